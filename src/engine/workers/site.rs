//! Where a server's data is, and how it is reached. Workers have no flags for that.

use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::stage::{MasterKey, StageConfig, StorageConfig};
use crate::storage::SharedFolder;
use crate::types::{Error, Result};

#[derive(Serialize, Deserialize)]
pub(in crate::engine) struct Site {
    /// New at each start of a server. Only within one run does a segment's id stand for the same rows.
    pub run: u128,
    pub folder: SharedFolder,
    pub storage: Option<StorageConfig>,
    pub stages: StageConfig,
    pub key: MasterKey,
    pub clock_offset_millis: i64,
}

impl Site {
    pub fn of(engine: &Engine, run: u128) -> Result<Self> {
        Ok(Self {
            run,
            folder: engine.store.folder.shared(),
            storage: engine.config.storage.clone(),
            stages: engine.config.stages.for_workers().map_err(|cause| Error::io("find the working folder", cause))?,
            key: engine.stages.key.clone(),
            clock_offset_millis: engine.store.clock.offset_millis(),
        })
    }
}
