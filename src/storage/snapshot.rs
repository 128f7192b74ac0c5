//! The store at one version.

use std::sync::{Arc, LazyLock};

use super::records::Records;
use super::{Dropped, LoadHistory, PipeFiles, TableData};
use crate::catalog::{Catalog, ObjectId, Version};

#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub version: Version,
    /// When the version was committed, in nanoseconds since 1970. It never goes back.
    pub time: i128,
    /// How far THAW$ADVANCE_CLOCK has moved the clock.
    pub clock_offset_millis: i64,
    pub catalog: Catalog,
    pub(super) dropped: imbl::OrdMap<ObjectId, Arc<Dropped>>,
    pub(super) tables: imbl::HashMap<ObjectId, TableData>,
    pub(super) load_histories: imbl::HashMap<ObjectId, LoadHistory>,
    pub(super) pipe_files: imbl::HashMap<ObjectId, PipeFiles>,
    pub(super) records: imbl::HashMap<ObjectId, Records>,
}

impl Snapshot {
    /// The table's rows; none if it has never been written to.
    pub fn table(&self, table: ObjectId) -> &TableData {
        static EMPTY: LazyLock<TableData> = LazyLock::new(TableData::default);
        self.tables.get(&table).unwrap_or(&EMPTY)
    }

    /// What an error calls a table.
    pub fn label(&self, table: ObjectId) -> String {
        if let Some(object) = self.catalog.get(table) {
            return self.catalog.full_name(object).to_string();
        }
        self.dropped_object(table).map_or_else(|| format!("number {}", table.0), |it| format!("{} (dropped)", it.name))
    }

    pub fn load_history(&self, table: ObjectId) -> &LoadHistory {
        static EMPTY: LazyLock<LoadHistory> = LazyLock::new(LoadHistory::default);
        self.load_histories.get(&table).unwrap_or(&EMPTY)
    }

    pub fn pipe_files(&self, pipe: ObjectId) -> &PipeFiles {
        static EMPTY: LazyLock<PipeFiles> = LazyLock::new(PipeFiles::default);
        self.pipe_files.get(&pipe).unwrap_or(&EMPTY)
    }
}
