//! Saves commits to the SQLite file, and reads the store back from it. `schema.sql` has its tables.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row, params};
use uuid::Uuid;

use super::change::Entry;
use super::folder::METADATA_FILE;
use super::{Change, Counters, DataFolder, Draft, Snapshot, dropped, load_history, pipe_files, records, saved_tables};
use crate::catalog::{ObjectId, Version};
use crate::types::limits::QUERY_ID_DAYS;
use crate::types::time::NANOS_PER_DAY;
use crate::types::{Error, Result};

/// SQLite, JSON, Arrow or a bitmap failed; the caller says while doing what.
pub(super) type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Debug)]
pub(super) struct Metadata {
    connection: Connection,
}

/// An id or a version, which SQLite holds as a signed integer.
pub(super) fn unsigned(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

impl Metadata {
    pub fn open(folder: &DataFolder) -> Result<Self> {
        let open = || -> Fallible<Connection> {
            let connection = Connection::open(folder.metadata())?;
            // The folder is locked already, and exclusive mode spares SQLite its own locking per commit.
            connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
            connection.pragma_update(None, "synchronous", if folder.is_durable() { "FULL" } else { "OFF" })?;
            connection.pragma_update(None, "journal_mode", "WAL")?;
            connection.pragma_update(None, "foreign_keys", true)?;
            connection.execute_batch(concat!("BEGIN;", include_str!("schema.sql"), "COMMIT;"))?;
            Ok(connection)
        };
        let connection =
            open().map_err(|cause| Error::io(format_args!("open {}", folder.metadata().display()), cause))?;
        Ok(Self { connection })
    }

    pub fn load(&self, folder: &DataFolder) -> Result<(Snapshot, Counters)> {
        let load = || -> Fallible<_> { Ok((self.load_snapshot(folder)?, self.load_counters()?)) };
        load().map_err(|cause| Error::io(format_args!("read {}", folder.metadata().display()), cause))
    }

    /// Writes the drafts and the counters in one transaction.
    pub fn save<'a>(
        &mut self,
        drafts: impl Iterator<Item = &'a Draft>,
        counters: &HashMap<ObjectId, i128>,
    ) -> Result<()> {
        let save = || -> Fallible<()> {
            let transaction = self.connection.transaction()?;
            for draft in drafts {
                save_draft(&transaction, draft)?;
            }
            for (id, next) in counters {
                let mut statement = transaction.prepare_cached("INSERT OR REPLACE INTO counters VALUES (?, ?)")?;
                statement.execute(params![id.0.cast_signed(), next.to_string()])?;
            }
            Ok(transaction.commit()?)
        };
        save().map_err(|cause| Error::io("write the commit to disk", cause))
    }

    /// Reads it all again from the disk.
    pub fn verify(&self, folder: &DataFolder) -> Result<()> {
        let check = || -> Fallible<()> {
            self.connection.execute_batch("PRAGMA shrink_memory")?;
            let verdict: String = self.connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
            if verdict == "ok" { self.load_snapshot(folder).map(drop) } else { Err(verdict.into()) }
        };
        check().map_err(|cause| Error::io(format_args!("read {METADATA_FILE}"), cause))
    }

    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let copy = || -> Fallible<()> {
            self.connection.execute("VACUUM INTO ?", [path.to_str().ok_or("its path is not UTF-8")?])?;
            Ok(())
        };
        copy().map_err(|cause| Error::io(format_args!("copy {METADATA_FILE}"), cause))
    }

    pub fn commit_of(&self, statement: Uuid) -> Result<Option<Version>> {
        let query = "SELECT version FROM statements WHERE id = ? ORDER BY version DESC LIMIT 1";
        let found = self.connection.query_row(query, [&statement.as_bytes()[..]], |row| unsigned(row, 0).map(Version));
        found.optional().map_err(|cause| Error::io("look up the statement", cause))
    }

    fn load_counters(&self) -> Fallible<Counters> {
        let next = select(&self.connection, "SELECT id, next FROM counters", [], |row| {
            Ok((ObjectId(unsigned(row, 0)?), row.get::<_, String>(1)?.parse()?))
        })?;
        Ok(Counters::restore(next.into_iter().collect()))
    }

    fn load_snapshot(&self, folder: &DataFolder) -> Fallible<Snapshot> {
        let head = self.connection.query_row("SELECT version, clock_offset_millis FROM head", [], |row| {
            let version = Version(unsigned(row, 0)?);
            Ok(Snapshot { version, time: version.time(), clock_offset_millis: row.get(1)?, ..Snapshot::default() })
        });
        let mut snapshot = head.optional()?.unwrap_or_default();
        select(&self.connection, "SELECT json FROM objects", [], |row| {
            snapshot.catalog.put(serde_json::from_str(row.get_ref(0)?.as_str()?)?);
            Ok(())
        })?;
        dropped::load(&self.connection, &mut snapshot)?;
        snapshot.tables = saved_tables::load(&self.connection, folder, &snapshot)?;
        snapshot.load_histories = load_history::load(&self.connection)?;
        snapshot.pipe_files = pipe_files::load(&self.connection)?;
        snapshot.records = records::load(&self.connection)?;
        Ok(snapshot)
    }
}

pub(super) fn select<T>(
    connection: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
    read: impl FnMut(&Row) -> Fallible<T>,
) -> Fallible<Vec<T>> {
    connection.prepare_cached(query)?.query_and_then(parameters, read)?.collect()
}

fn save_draft(connection: &Connection, draft: &Draft) -> Fallible<()> {
    let snapshot = &draft.snapshot;
    for entry in &draft.journal {
        match entry {
            Entry::Change(change) => save_change(connection, change, snapshot.version)?,
            Entry::Table(table, step) => saved_tables::save(connection, *table, step)?,
            Entry::Dropped(dropped) => dropped::save(connection, dropped)?,
        }
    }
    let mut head = connection.prepare_cached("INSERT OR REPLACE INTO head VALUES (1, ?, ?)")?;
    head.execute([snapshot.version.0.cast_signed(), snapshot.clock_offset_millis])?;
    Ok(())
}

fn save_change(connection: &Connection, change: &Change, version: Version) -> Fallible<()> {
    match change {
        Change::Put(object) => {
            // Not INSERT OR REPLACE, which would delete what the object holds along with its old row.
            let upsert = "INSERT INTO objects VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json";
            let row = params![object.id.0.cast_signed(), serde_json::to_string(object)?];
            connection.prepare_cached(upsert)?.execute(row)?;
        }
        Change::Remove(id) => {
            connection.prepare_cached("DELETE FROM objects WHERE id = ?")?.execute([id.0.cast_signed()])?;
        }
        Change::Undrop(id) => {
            connection.prepare_cached("DELETE FROM dropped WHERE id = ?")?.execute([id.0.cast_signed()])?;
        }
        Change::Statement(id) => {
            let oldest = Version::at(version.time() - i128::from(QUERY_ID_DAYS) * i128::from(NANOS_PER_DAY));
            connection.prepare_cached("DELETE FROM statements WHERE version < ?")?.execute([oldest.0.cast_signed()])?;
            let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO statements VALUES (?, ?)")?;
            insert.execute(params![version.0.cast_signed(), &id.as_bytes()[..]])?;
        }
        Change::History(table, change) => load_history::save(connection, *table, change)?,
        Change::PipeFiles(pipe, files) => pipe_files::save(connection, *pipe, files)?,
        Change::Record(change) => records::save(connection, change)?,
        // The journal has these as other entries, or the head has them.
        Change::Replace { .. }
        | Change::Drop { .. }
        | Change::Write(_)
        | Change::Clone { .. }
        | Change::Move(_)
        | Change::Expire(..)
        | Change::Log(_)
        | Change::Consume { .. }
        | Change::AdvanceClock { .. } => {}
    }
    Ok(())
}
