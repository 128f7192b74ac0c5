//! Runs the store's upkeep in the background: compaction soon after a write, expiry as the clock moves.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use tokio::sync::{Mutex, Notify};

use super::Service;
use crate::catalog::{ObjectId, Version};
use crate::engine::load::blocking;
use crate::engine::{Compaction, Engine};
use crate::storage::Effort;
use crate::types::limits::{COMPACTION_LOCK_WAIT, EXPIRY_INTERVAL, UPKEEP_PAUSE};
use crate::types::{Error, Result, Settings};

#[derive(Default)]
pub struct Upkeep {
    committed: Notify,
    /// When history was last expired, on the engine's clock.
    expired_on: Mutex<i128>,
}

impl Upkeep {
    pub fn start(engine: &Arc<Engine>) -> Arc<Self> {
        let upkeep = Arc::new(Self::default());
        engine.runtime.spawn(Arc::clone(&upkeep).run(Arc::downgrade(engine)));
        upkeep
    }

    async fn run(self: Arc<Self>, engine: Weak<Engine>) {
        let mut compacted = HashMap::new();
        loop {
            tokio::time::sleep(UPKEEP_PAUSE).await;
            let Some(engine) = engine.upgrade() else { return };
            let outcome = self.expire_if_due(&engine).await.and(compact_changed_tables(&engine, &mut compacted).await);
            outcome.unwrap_or_else(|error| tracing::warn!("upkeep will be tried again: {error}"));
            engine.store.trim_cache();
            delete_discarded(&engine)
                .await
                .unwrap_or_else(|error| tracing::warn!("upkeep will be tried again: {error}"));
            drop(engine);
            tokio::time::timeout(EXPIRY_INTERVAL, self.committed.notified()).await.ok();
        }
    }

    async fn expire_if_due(&self, engine: &Engine) -> Result<()> {
        let (mut expired_on, now) = (self.expired_on.lock().await, engine.store.clock.now());
        if now - *expired_on < EXPIRY_INTERVAL.as_nanos().cast_signed() {
            return Ok(());
        }
        *expired_on = now;
        engine.expire_history().await
    }
}

async fn delete_discarded(engine: &Engine) -> Result<()> {
    let Some(storage) = engine.store.folder.remote.clone() else { return Ok(()) };
    blocking(move |_| storage.delete_discarded().map_err(|cause| Error::io("delete from the storage", cause))).await
}

/// `compacted` holds each table's last write and first version as of when it needed nothing more.
async fn compact_changed_tables(engine: &Engine, compacted: &mut HashMap<ObjectId, (Version, Version)>) -> Result<()> {
    let (snapshot, mut outcome) = (engine.store.snapshot(), Ok(()));
    compacted.retain(|table, _| snapshot.catalog.get(*table).is_some());
    for table in snapshot.catalog.objects().map(|object| object.id) {
        let data = snapshot.table(table);
        let Some(state) = data.last_write().map(|written| (written, data.history_start())) else { continue };
        if compacted.get(&table) == Some(&state) || engine.locks_idly(table) {
            continue;
        }
        match engine.compact(table, Effort::Routine, Settings::default().inline_rows, COMPACTION_LOCK_WAIT).await {
            Ok(Compaction::Done(0)) => drop(compacted.insert(table, state)),
            // One merge can make room for the next.
            Ok(Compaction::Done(_) | Compaction::Locked) => {}
            Err(error) => {
                compacted.insert(table, state);
                outcome = Err(error);
            }
        }
    }
    outcome
}

#[async_trait]
impl Service for Upkeep {
    fn follow_commits(&self, _: &Arc<Engine>) {
        self.committed.notify_one();
    }
}
