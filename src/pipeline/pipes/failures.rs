//! What a pipe's ERROR_INTEGRATION is told of each file that failed.

use serde_json::json;
use uuid::Uuid;

use super::outbox;
use crate::catalog::{ACCOUNT, Object};
use crate::engine::Engine;
use crate::engine::pipes::iso_time;
use crate::engine::pipes::state::definition;
use crate::storage::{Change, FileLoad, Snapshot};
use crate::types::Result;

/// The changes that store a notice of each file.
pub fn notices(engine: &Engine, snapshot: &Snapshot, pipe: &Object, failed: &[&FileLoad]) -> Result<Vec<Change>> {
    let Some(integration) = pipe.option("ERROR_INTEGRATION").filter(|_| !failed.is_empty()) else {
        return Ok(Vec::new());
    };
    let payload = |load: &&FileLoad| {
        Ok(json!({
            "version": "1.0",
            "messageId": Uuid::new_v4().to_string(),
            "messageType": "INGEST_FAILED_FILE",
            "timestamp": iso_time(snapshot.time),
            "accountName": ACCOUNT,
            "pipeName": snapshot.catalog.full_name(pipe).to_string(),
            "tableName": definition(pipe)?.copy.table.to_string(),
            "stageLocation": load.stage_location,
            "messages": [{ "fileName": load.file_name, "firstError": load.first_error.as_ref().map(|it| &it.message) }],
        }))
    };
    outbox::store(engine, snapshot, pipe.id, integration, failed.iter().map(payload).collect::<Result<_>>()?)
}
