//! Brings the registry of a directory table or an external table into line with the files that are there.
//!
//! A refresh takes the registry's table lock first and only then looks at the files, so one that looked earlier can
//! never undo one that looked later. A changed file is one row deleted and another inserted.

mod watched;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
pub use watched::{Watched, directory_option};

use crate::binder::no_directory;
use crate::catalog::{Definition, Object, RegistryColumn};
use crate::engine::load::{blocking, unless_canceled};
use crate::engine::{Engine, Execution, new_object};
use crate::stage::StagedFile;
use crate::storage::{Change, Record, SegmentId, SegmentWriter, Snapshot, TableWrite};
use crate::types::limits::{AUTO_REFRESH_LOCK_SECONDS, BATCH_ROWS};
use crate::types::time::NANOS_PER_MILLI;
use crate::types::{Error, Result, ResultColumn, Rows, SqlType, TimestampTz, Value};

/// Paths continue the watched location's.
pub enum RegistryRequest {
    /// Registers what is there and unregisters what is not, but leaves alone the files that are not complete yet.
    Refresh {
        is_complete: Box<dyn Fn(&StagedFile) -> bool + Send>,
    },
    Add(Vec<String>),
    Remove(Vec<String>),
    RemoveAll,
}

impl RegistryRequest {
    pub fn refresh() -> Self {
        Self::Refresh { is_complete: Box::new(|_| true) }
    }
}

#[derive(Serialize, Deserialize)]
struct Refreshed {
    on: i128,
}

impl Record for Refreshed {
    const KIND: &'static str = "files refreshed";
}

/// When the files of a stage or an external table were last looked at, in nanoseconds since 1970.
pub fn refreshed_on(snapshot: &Snapshot, owner: &Object) -> Option<i128> {
    Some(snapshot.record::<Refreshed>(snapshot.catalog.registry_of(owner)?.id, "").ok()??.on)
}

pub fn columns() -> Vec<ResultColumn> {
    ["file", "status", "description"].map(|name| ResultColumn::new(name, SqlType::VARCHAR)).into()
}

/// An empty registry for a stage or an external table.
pub fn new_registry(engine: &Engine, owner: &Object) -> Arc<Object> {
    new_object(&engine.store, Some(owner.id), "FILES", Definition::Table(RegistryColumn::table().into())).into()
}

/// A row of the registry.
struct Registered {
    md5: String,
    stamp: String,
    modified: i128,
    segment: SegmentId,
    position: u32,
}

/// What one request does to the registry.
struct Update {
    watched: Watched,
    /// By name.
    known: BTreeMap<String, Registered>,
    now: i128,
    added: Vec<Vec<Value<'static>>>,
    deleted: BTreeMap<SegmentId, RoaringBitmap>,
    report: Vec<Vec<Value<'static>>>,
}

impl Execution {
    /// A session for a refresh that nobody asked for, or `None` while an open transaction has the registry. It waits
    /// only briefly for the lock, as that transaction may in turn wait for it in THAW$SETTLE.
    pub fn for_automatic_refresh(engine: &Arc<Engine>, owner: &Object) -> Result<Option<Self>> {
        if engine.store.snapshot().catalog.registry_of(owner).is_none_or(|registry| engine.locks_idly(registry.id)) {
            return Ok(None);
        }
        let mut execution = Self::as_owner(engine, owner, CancellationToken::new())?;
        Arc::make_mut(&mut execution.session.environment.settings).lock_timeout_seconds = AUTO_REFRESH_LOCK_SECONDS;
        Ok(Some(execution))
    }

    /// Stages the changes to the owner's registry, and returns a row for each file that they concern.
    pub async fn update_registry(
        &mut self,
        owner: &Object,
        watched: Watched,
        request: RegistryRequest,
    ) -> Result<Rows> {
        let registry = Arc::clone(self.snapshot.catalog.registry_of(owner).ok_or_else(|| no_directory(owner))?);
        self.lock(vec![registry.id]).await?;
        let (query, reads) = self.bind_now_with_reads(&self.source("".into())?, |it| it.registered_files(&registry))?;
        let known =
            self.collect(query, &reads).await?.values()?.iter().map(|row| Registered::from_row(row)).try_collect()?;
        self.write_registry(&registry, watched, known, request).await
    }

    /// Stages a new registry, for an owner that the same commit stores. It holds the `watched` files.
    pub(in crate::engine) async fn create_registry(
        &mut self,
        registry: Arc<Object>,
        watched: Option<Watched>,
    ) -> Result<()> {
        self.stage([Change::Put(Arc::clone(&registry))]);
        match watched {
            Some(watched) => {
                self.write_registry(&registry, watched, BTreeMap::new(), RegistryRequest::refresh()).await.map(drop)
            }
            None => Ok(()),
        }
    }

    async fn write_registry(
        &mut self,
        registry: &Object,
        watched: Watched,
        known: BTreeMap<String, Registered>,
        request: RegistryRequest,
    ) -> Result<Rows> {
        let (table, now) = (registry.id, self.environment().now);
        let definition = Arc::clone(registry.as_table().ok_or_else(|| Error::internal("a registry is not a table"))?);
        let mut writer = SegmentWriter::for_inserts(
            Arc::clone(&self.engine.store),
            Arc::clone(&definition),
            self.settings().inline_rows,
        );
        let mut update =
            Update { watched, known, now, added: Vec::new(), deleted: BTreeMap::new(), report: Vec::new() };
        let written = blocking(move |canceled| {
            update.apply(request, canceled)?;
            let stored =
                definition.columns.iter().map(|column| ResultColumn::new(&column.name, column.sql)).collect_vec();
            for rows in update.added.chunks(BATCH_ROWS) {
                let rows = Rows::from_values(stored.clone(), rows.iter().cloned())?;
                rows.batches.iter().try_for_each(|batch| writer.write(batch.columns()))?;
            }
            let write = TableWrite {
                table,
                definition,
                added: writer.finish()?,
                deleted: update.deleted.into_iter().collect(),
            };
            Ok((write, Rows::from_values(columns(), update.report)?))
        });
        let (write, report) = self.interrupt.guard(written).await?;
        let has_changes = !write.added.is_empty() || !write.deleted.is_empty();
        let refreshed = Change::put_record(table, "", &Refreshed { on: now })?;
        self.stage(has_changes.then_some(Change::Write(write)).into_iter().chain([refreshed]));
        Ok(report)
    }
}

impl Registered {
    fn from_row(row: &[Value]) -> Result<(String, Self)> {
        let text = |column: RegistryColumn| row[column as usize].as_text().unwrap_or_default().to_owned();
        let ([.., Value::Number(segment), Value::Number(position)], Value::TimestampTz(modified)) =
            (row, &row[RegistryColumn::LastModified as usize])
        else {
            return Err(Error::internal("a row of a registry is malformed"));
        };
        let (md5, stamp) = (text(RegistryColumn::Md5), text(RegistryColumn::Stamp));
        let (segment, position) = (SegmentId(*segment as u64), *position as u32);
        Ok((text(RegistryColumn::Name), Self { md5, stamp, modified: modified.utc, segment, position }))
    }
}

impl Update {
    fn apply(&mut self, request: RegistryRequest, canceled: &CancellationToken) -> Result<()> {
        let location = self.watched.location.clone();
        let stored_paths = |paths: Vec<String>| paths.into_iter().unique().map(|path| location.path_in_folder(&path));
        match request {
            RegistryRequest::Refresh { is_complete } => {
                for file in self.watched.list()? {
                    unless_canceled(canceled)?;
                    let known = self.known.remove(self.watched.name(&file.stored_path));
                    if is_complete(&file) {
                        self.register(&file, known)?;
                    }
                }
                self.unregister_the_rest();
            }
            RegistryRequest::Add(paths) => stored_paths(paths).try_for_each(|path| self.add(&path))?,
            RegistryRequest::Remove(paths) => stored_paths(paths).for_each(|path| self.remove(&path)),
            RegistryRequest::RemoveAll => self.unregister_the_rest(),
        }
        Ok(())
    }

    fn add(&mut self, stored_path: &str) -> Result<()> {
        let name = self.watched.name(stored_path);
        let (file, known) = (self.watched.location.look_up(stored_path)?, self.known.remove(name));
        match file.map(|file| self.register(&file, known)).transpose()? {
            Some(true) => {}
            Some(false) => self.report(name, "REGISTER_SKIPPED", "File was already registered."),
            None => self.report(name, "REGISTER_FAILED", "File was not found."),
        }
        Ok(())
    }

    fn remove(&mut self, stored_path: &str) {
        let name = self.watched.name(stored_path);
        match self.known.remove(name) {
            Some(known) => self.unregister(name, &known),
            None => self.report(name, "UNREGISTER_FAILED", "File was not registered."),
        }
    }

    /// Returns whether the file is new or has changed.
    fn register(&mut self, file: &StagedFile, known: Option<Registered>) -> Result<bool> {
        let stamp = serde_json::to_string(&file.stamp).map_err(Error::internal)?;
        if known.as_ref().is_some_and(|known| known.stamp == stamp) {
            return Ok(false);
        }
        let md5 = match self.watched.location.md5(file) {
            Ok(md5) => md5,
            // It is being written, or has just gone. The next refresh sees what comes of that.
            Err(_) if self.watched.location.look_up(&file.stored_path)?.as_ref() != Some(file) => return Ok(false),
            Err(error) => return Err(error),
        };
        let modified = i128::from(file.stamp.modified) / NANOS_PER_MILLI * NANOS_PER_MILLI;
        let is_same =
            |known: &Registered| known.md5 == md5 && (known.modified == modified || !self.watched.minds_rewrites());
        if known.as_ref().is_some_and(is_same) {
            return Ok(false);
        }
        let name = self.watched.name(&file.stored_path);
        self.report(
            name,
            if known.is_some() { "REGISTERED_UPDATE" } else { "REGISTERED_NEW" },
            "File registered successfully.",
        );
        known.iter().for_each(|known| self.delete(known));
        let (modified, now) =
            (TimestampTz { utc: modified, offset: 0 }, Value::Timestamp(self.now - self.now % NANOS_PER_MILLI));
        self.added.push(vec![
            name.to_owned().into(),
            file.stamp.size.into(),
            modified.into(),
            md5.into(),
            now,
            stamp.into(),
        ]);
        Ok(true)
    }

    /// Unregisters the watched files that are still in `known`.
    fn unregister_the_rest(&mut self) {
        for (name, known) in std::mem::take(&mut self.known) {
            if name.starts_with(&self.watched.prefix) {
                self.unregister(&name, &known);
            }
        }
    }

    fn unregister(&mut self, name: &str, known: &Registered) {
        self.delete(known);
        self.report(name, "UNREGISTERED", "File unregistered successfully.");
    }

    fn delete(&mut self, known: &Registered) {
        self.deleted.entry(known.segment).or_default().insert(known.position);
    }

    fn report(&mut self, name: &str, status: &'static str, description: &'static str) {
        self.report.push(vec![name.to_owned().into(), status.into(), description.into()]);
    }
}
