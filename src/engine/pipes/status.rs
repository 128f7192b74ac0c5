//! The document that SYSTEM$PIPE_STATUS returns.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::activity::Recent;
use super::state::{Stop, definition, is_paused, stop};
use super::{Source, Step, Trouble, channels, iso_time, without_nulls};
use crate::catalog::{Object, ObjectKind};
use crate::engine::Engine;
use crate::engine::load::Loader;
use crate::stage::ACCESS_DENIED;
use crate::storage::{Record, Snapshot};
use crate::types::{Code, Error, Result};

/// The last file that gave the pipe's table rows. A pipe has one such record, under the empty key.
#[derive(Debug, Serialize, Deserialize)]
pub struct LastIngested {
    pub on: i128,
    pub file_name: String,
}

impl Record for LastIngested {
    const KIND: &'static str = "last ingested";
}

/// Why the pipe cannot load just now, whatever its files hold.
pub fn defect(engine: &Engine, snapshot: &Snapshot, object: &Object) -> Option<Stop> {
    let pipe = object.as_pipe()?;
    stop(&snapshot.catalog, pipe).or_else(|| {
        let error = match pipe.is_streaming() {
            true => channels::importer(engine, snapshot, object).err()?,
            false => Loader::for_pipe(engine, snapshot, object).err()?,
        };
        let lacks_format =
            error.code() == Code::MISSING_OBJECT && error.text().starts_with(ObjectKind::FileFormat.title());
        Some(Stop {
            state: if lacks_format { "STOPPED_FILE_FORMAT_DROPPED" } else { "STALLED_COMPILATION_ERROR" },
            error,
        })
    })
}

/// The fault that the pipe met when it last loaded or looked for files.
pub fn stall(engine: &Engine, object: &Object) -> Option<Trouble> {
    let mut troubles = engine.pipes.of(object.id).troubles;
    troubles.remove(&Step::Loading).or(troubles.remove(&Step::Listing))
}

fn stalled_state(error: &Error) -> &'static str {
    match error.code() {
        Code::INTERNAL => "STALLED_INTERNAL_ERROR",
        ACCESS_DENIED => "STALLED_STAGE_PERMISSION_ERROR",
        _ => "STALLED_EXECUTION_ERROR",
    }
}

/// `channel` is its notification channel, as the caller may see it.
pub fn status(
    engine: &Engine,
    snapshot: &Snapshot,
    object: &Object,
    channel: Option<String>,
) -> Result<serde_json::Value> {
    let Recent { troubles, received_on, forwarded, pulled_on } = engine.pipes.of(object.id);
    let stall = stall(engine, object);
    let stall = stall.as_ref();
    let halt = defect(engine, snapshot, object)
        .or_else(|| stall.map(|stall| Stop { state: stalled_state(&stall.error), error: stall.error.clone() }));
    let state = match &halt {
        Some(halt) if halt.state.starts_with("STOPPED") => halt.state,
        _ if is_paused(&snapshot.catalog, object) => "PAUSED",
        Some(halt) => halt.state,
        None => "RUNNING",
    };
    let files = snapshot.pipe_files(object.id);
    let oldest = files.queue().next();
    let source = oldest.and_then(|_| Source::of(engine, &snapshot.catalog, definition(object).ok()?).ok());
    let ingested = snapshot.record::<LastIngested>(object.id, "")?;
    let (receiving, notifying) = (troubles.get(&Step::Receiving), troubles.get(&Step::Notifying));
    let time = |trouble: Option<&Trouble>| trouble.map(|trouble| iso_time(trouble.on));
    let text = |trouble: Option<&Trouble>| trouble.map(|trouble| trouble.error.to_string());
    Ok(without_nulls(json!({
        "executionState": state,
        "oldestPendingFilePath": oldest.map(|(_, path)| source.map_or(path, |it| it.location.path_in_stage(path))),
        "oldestFileTimestamp": oldest.map(|(received_on, _)| iso_time(received_on)),
        "pendingFileCount": files.queue_length(),
        "lastPipeErrorTimestamp": time(stall),
        "lastPipeFaultTimestamp": time(notifying),
        "lastIngestedTimestamp": ingested.as_ref().map(|last| iso_time(last.on)),
        "lastIngestedFilePath": ingested.as_ref().map(|last| &last.file_name),
        "notificationChannelName": channel,
        "lastReceivedMessageTimestamp": received_on.map(iso_time),
        "lastForwardedMessageTimestamp": forwarded.as_ref().map(|(on, _)| iso_time(*on)),
        "channelErrorMessage": text(receiving),
        "lastErrorRecordTimestamp": time(receiving),
        "error": halt.map(|halt| halt.error.to_string()),
        "fault": text(notifying),
        "lastPulledFromChannelTimestamp": pulled_on.map(iso_time),
        "lastForwardedFilePath": forwarded.as_ref().map(|(_, path)| path),
    })))
}
