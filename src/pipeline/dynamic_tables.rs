//! Refreshes dynamic tables when they fall due.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::Service;
use crate::catalog::{Catalog, Object, ObjectId, Version};
use crate::engine::Engine;
use crate::engine::dynamic::Schedule;

#[derive(Default)]
pub struct DynamicTables {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What `tables` was worked out for.
    catalog: Catalog,
    /// What `due` was worked out for. `None` if it must be worked out again.
    version: Option<Version>,
    tables: Vec<Arc<Object>>,
    due: HashMap<ObjectId, i128>,
    /// When each table was last tried, so that one that fails waits for its next tick.
    tried: HashMap<ObjectId, i128>,
}

#[async_trait]
impl Service for DynamicTables {
    fn follow_commits(&self, engine: &Arc<Engine>) {
        let state = &mut *self.state.lock();
        let snapshot = engine.store.snapshot();
        if state.version.replace(snapshot.version) == Some(snapshot.version) {
            return;
        }
        if !state.catalog.is_copy_of(&snapshot.catalog) {
            let has_own_lag = |object: &&Arc<Object>| object.as_dynamic().is_some() && object.target_lag().is_some();
            let is_unaltered =
                |id: &ObjectId| state.catalog.get(*id).map(Arc::as_ptr) == snapshot.catalog.get(*id).map(Arc::as_ptr);
            state.due.retain(|id, _| is_unaltered(id));
            state.tried.retain(|id, _| snapshot.catalog.get(*id).is_some());
            state.tables = snapshot.catalog.objects().filter(has_own_lag).cloned().collect();
            state.catalog = snapshot.catalog.clone();
        }
        let mut schedule = Schedule::of(&snapshot);
        for table in &state.tables {
            // A later change does not put off a refresh that is already due.
            match schedule.due(table, state.tried.get(&table.id).copied().unwrap_or_default()) {
                Some(due) => _ = state.due.entry(table.id).and_modify(|known| *known = due.min(*known)).or_insert(due),
                None => _ = state.due.remove(&table.id),
            }
        }
    }

    fn next_due(&self) -> Option<i128> {
        self.state.lock().due.values().min().copied()
    }

    async fn run_due(&self, engine: &Arc<Engine>, now: i128) -> Vec<String> {
        let tables: Vec<_> = {
            let state = &mut *self.state.lock();
            let is_due = |table: &&Arc<Object>| state.due.get(&table.id).is_some_and(|due| *due <= now);
            let tables: Vec<_> = state.tables.iter().filter(is_due).cloned().collect();
            for table in &tables {
                state.due.remove(&table.id);
                state.tried.insert(table.id, now);
            }
            state.version = None;
            tables
        };
        if let Err(error) = engine.refresh_on_schedule(&tables).await {
            tracing::warn!("dynamic tables were not refreshed: {error}");
        }
        tables.iter().map(|table| table.name.clone()).collect()
    }
}
