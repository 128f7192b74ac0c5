//! Which files have been loaded into each table.
//!
//! A file is kept from loading twice in two steps. A COPY first takes a [`Claim`](super::Claim) on it, which
//! lives in memory and makes other COPYs pass it over, and only then looks at the history. Its transaction holds the
//! claim until its commit is visible, or it rolls back. The commit then checks the history again.
//!
//! A load stops counting after 64 days or a TRUNCATE, but is kept a year for ACCOUNT_USAGE.

use std::sync::Arc;

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::Stamp;
use super::change::conflict;
use super::metadata::{Fallible, select, unsigned};
use crate::catalog::ObjectId;
use crate::types::limits::{ACCOUNT_LOAD_HISTORY_DAYS, LOAD_METADATA_DAYS};
use crate::types::time::midnight;
use crate::types::{ObjectName, Result};

/// The bytes that a file held when it was read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Content {
    pub stamp: Stamp,
    /// MD5 in an internal stage, XXH3-128 in a mounted folder, and the ETag in a cloud store.
    pub checksum: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoadStatus {
    Loaded,
    PartiallyLoaded,
    Failed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FirstError {
    pub message: String,
    /// The line and the character, unless the error is about the file as a whole.
    pub place: Option<(u64, u64)>,
    pub column: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct PipeReceipt {
    pub pipe: ObjectId,
    pub received_on: i128,
}

/// One attempt to load one file. It is stored as JSON, so its field names are part of the data format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileLoad {
    pub id: u64,
    pub stored_path: String,
    pub stage_location: String,
    /// Its path within the stage.
    pub file_name: String,
    /// `None` if it could not be read.
    pub content: Option<Content>,
    /// Nanoseconds since 1970.
    pub loaded_on: i128,
    pub status: LoadStatus,
    /// After decompression if the file is text, and otherwise as stored.
    pub bytes_parsed: u64,
    pub rows_parsed: u64,
    pub rows_loaded: u64,
    pub errors_seen: u64,
    pub error_limit: u64,
    pub first_error: Option<FirstError>,
    pub pipe: Option<PipeReceipt>,
    /// What its pipe was called at the time.
    pub pipe_name: Option<ObjectName>,
    /// Whether the table has been truncated since.
    pub is_forgotten: bool,
}

impl FileLoad {
    /// What COPY must not load again because of this load: it tries failed files again, and sees no pipe's.
    fn copied_content(&self) -> Option<&Content> {
        self.content.as_ref().filter(|_| self.status != LoadStatus::Failed && self.pipe.is_none() && !self.is_forgotten)
    }

    /// Whether COPY still knows for certain that it happened.
    pub fn is_remembered(&self, now: i128) -> bool {
        now - self.loaded_on <= midnight(LOAD_METADATA_DAYS)
    }
}

#[derive(Debug, Clone)]
pub enum HistoryChange {
    /// Adds loads, or replaces those with their ids.
    Record {
        loads: Vec<Arc<FileLoad>>,
        /// Whether the files may have been loaded before.
        forced: bool,
    },
    Remove(Vec<u64>),
}

#[derive(Debug, Clone, Default)]
pub struct LoadHistory {
    loads: imbl::OrdMap<u64, Arc<FileLoad>>,
    by_path: imbl::HashMap<String, Vec<Arc<FileLoad>>>,
}

impl LoadHistory {
    /// Every load by a COPY or a pipe, oldest first.
    pub fn loads(&self) -> impl Iterator<Item = &Arc<FileLoad>> {
        self.loads.values()
    }

    /// Each time that COPY has loaded the file at this path, with what it held.
    pub fn copied(&self, stored_path: &str) -> impl Iterator<Item = (&FileLoad, &Content)> {
        self.by_path.get(stored_path).into_iter().flatten().filter_map(|load| Some((&**load, load.copied_content()?)))
    }

    /// What TRUNCATE does to it. It names the loads, since a COPY that commits while a TRUNCATE runs keeps its rows
    /// and so its history.
    pub fn forget_all(&self) -> Option<HistoryChange> {
        let current = self.loads().filter(|load| !load.is_forgotten);
        let loads: Vec<_> =
            current.map(|load| FileLoad { is_forgotten: true, ..FileLoad::clone(load) }.into()).collect();
        (!loads.is_empty()).then_some(HistoryChange::Record { loads, forced: true })
    }

    /// Drops what no view shows any more, except the loads by which COPY can tell that a file is an old one.
    pub fn expire(&self, now: i128) -> Option<HistoryChange> {
        let old = self.loads().take_while(|load| now - load.loaded_on > midnight(ACCOUNT_LOAD_HISTORY_DAYS));
        let ids: Vec<_> = old.filter(|load| load.copied_content().is_none()).map(|load| load.id).collect();
        (!ids.is_empty()).then_some(HistoryChange::Remove(ids))
    }

    pub fn contains(&self, load: &FileLoad) -> bool {
        self.loads.contains_key(&load.id)
    }

    pub(super) fn apply(&mut self, change: &HistoryChange) -> Result<()> {
        match change {
            HistoryChange::Record { loads, forced } => {
                for load in loads {
                    let was_copied = |new: &Content| {
                        let mut earlier = self.copied(&load.stored_path);
                        earlier
                            .any(|(old, content)| old.is_remembered(load.loaded_on) && content.checksum == new.checksum)
                    };
                    if !forced && load.copied_content().is_some_and(was_copied) {
                        return Err(conflict(&format!("another statement loaded '{}'", load.file_name)));
                    }
                    self.remove(load.id);
                    self.insert(Arc::clone(load));
                }
            }
            HistoryChange::Remove(ids) => ids.iter().for_each(|id| self.remove(*id)),
        }
        Ok(())
    }

    fn insert(&mut self, load: Arc<FileLoad>) {
        if load.copied_content().is_some() {
            self.by_path.entry(load.stored_path.clone()).or_default().push(Arc::clone(&load));
        }
        self.loads.insert(load.id, load);
    }

    fn remove(&mut self, id: u64) {
        let Some(load) = self.loads.remove(&id) else { return };
        let mut others = self.by_path.remove(&load.stored_path).unwrap_or_default();
        others.retain(|other| other.id != id);
        if !others.is_empty() {
            self.by_path.insert(load.stored_path.clone(), others);
        }
    }
}

pub(super) fn save(connection: &Connection, table: ObjectId, change: &HistoryChange) -> Fallible<()> {
    match change {
        HistoryChange::Record { loads, .. } => {
            let mut insert = connection.prepare_cached("INSERT OR REPLACE INTO file_loads VALUES (?, ?, ?)")?;
            for load in loads {
                insert.execute(params![load.id.cast_signed(), table.0.cast_signed(), serde_json::to_string(load)?])?;
            }
        }
        HistoryChange::Remove(ids) => {
            let mut delete = connection.prepare_cached("DELETE FROM file_loads WHERE id = ?")?;
            for id in ids {
                delete.execute([id.cast_signed()])?;
            }
        }
    }
    Ok(())
}

pub(super) fn load(connection: &Connection) -> Fallible<imbl::HashMap<ObjectId, LoadHistory>> {
    let mut histories = imbl::HashMap::<_, LoadHistory>::new();
    select(connection, "SELECT table_id, json FROM file_loads", [], |row| {
        let load = serde_json::from_str(row.get_ref(1)?.as_str()?)?;
        histories.entry(ObjectId(unsigned(row, 0)?)).or_default().insert(load);
        Ok(())
    })?;
    Ok(histories)
}
