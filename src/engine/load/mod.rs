//! The loader that COPY, pipes and channels share: bytes in, segments and load history out.
//!
//! It commits nothing. Its caller puts both into one commit, and until then the segments are files that dropping
//! them deletes.
//!
//! | Part | Job |
//! |---|---|
//! | [`Loader`] | takes the files of a stage, several at once, and records each in load history |
//! | [`Importer`] | reads one file or buffer, on every idle core, and judges it by ON_ERROR |
//! | [`Shape`](shape::Shape) | makes the table's rows of what was read: metadata, transformation, defaults |
//! | [`FileScan`] | shows files to a query |
//!
//! Whether a file's rows may be kept is known only at its end, so they wait in [`FileRows`](file_rows::FileRows).
//! Those of small files then join in one segment for the thread, and a large file gets segments of its own.

mod detect_format;
mod doubts;
mod evolve;
mod file;
mod file_rows;
mod functions;
mod importer;
mod infer;
mod mapping;
mod metadata;
mod options;
mod plan;
mod projection;
mod reading;
mod rejected;
mod scan;
mod shape;
mod shares;
mod stretch;
mod validate;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

pub(super) use detect_format::detect_format;
use doubts::Doubts;
pub use importer::{Imported, Importer};
pub(super) use infer::{INFER_SCHEMA, template_columns};
pub use options::{check_table_defaults, chosen_format, copy_options, file_format, format_options, qualify_format};
use reading::{Run, joined, spawn};
use rejected::Rejections;
pub use rejected::{RejectedRow, Route};
pub(super) use scan::staged_files;
pub use scan::{FileScan, Files};
use serde::{Deserialize, Serialize};
pub use shares::LoadedShare;
use tokio_util::sync::CancellationToken;
pub(super) use validate::{CopyJob, VALIDATE, error_columns};

use super::Progress;
use crate::catalog::ObjectId;
use crate::stage::{Location, Pattern, StagedFile};
use crate::storage::{Change, FileLoad, HistoryChange, LoadHistory, PipeReceipt, Segment, Snapshot, Stamp};
use crate::types::limits::{LOAD_BYTES_PER_THREAD, LOAD_FILES_PER_THREAD, LOAD_METADATA_DAYS, MAX_LOAD_THREADS};
use crate::types::time::midnight;
use crate::types::{Code, Error, ObjectName, Result};

/// A COPY with its names resolved and its options settled.
pub struct Loader {
    pub table: ObjectId,
    pub location: Location,
    pub pattern: Option<Pattern>,
    /// Whether files are loaded even if they have been before.
    pub force: bool,
    pub importer: Importer,
    pipe_name: Option<ObjectName>,
}

/// A file to load, which may turn out not to exist.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub stored_path: String,
    /// How it was last seen, if it was found.
    pub stamp: Option<Stamp>,
    pub pipe: Option<PipeReceipt>,
}

impl Candidate {
    pub fn size(&self) -> u64 {
        self.stamp.map_or(0, |stamp| stamp.size)
    }
}

#[derive(Default)]
pub struct Loaded {
    /// One for each candidate, by stored path.
    pub loads: Vec<Arc<FileLoad>>,
    /// A file that gave rows of nothing but NULL.
    pub valueless_file: Option<String>,
    /// A file, and a field of it that only its padding kept from a column.
    pub padded_field: Option<(String, String)>,
    pub doubts: Doubts,
    /// What workers made of their doubts.
    pub notices: Vec<String>,
    segments: Vec<Arc<Segment>>,
    rejected: Rejections,
    /// Adds the rejected rows.
    rejections: Option<Change>,
    /// The importer that wrote the segments, if the files made the table evolve.
    evolved: Option<Importer>,
}

impl Loaded {
    fn append(&mut self, other: Self) {
        self.loads.extend(other.loads);
        self.segments.extend(other.segments);
        self.notices.extend(other.notices);
        self.rejected.append(other.rejected);
        self.valueless_file = self.valueless_file.take().or(other.valueless_file);
        self.padded_field = self.padded_field.take().or(other.padded_field);
    }

    fn finish(mut self, table: ObjectId) -> Result<Self> {
        self.loads.sort_by(|a, b| a.stored_path.cmp(&b.stored_path));
        Ok(Self { rejections: self.rejected.change(table)?, ..self })
    }
}

/// What load history says of a file as it is now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    New,
    Loaded,
    PartiallyLoaded,
    /// It is too old for Snowflake to know whether it was loaded.
    Uncertain,
}

/// Runs `work` on a thread that may block. Its token is canceled if the future is dropped.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce(&CancellationToken) -> Result<T> + Send + 'static,
) -> Result<T> {
    let abandoned = CancellationToken::new();
    let _cancel_on_drop = abandoned.clone().drop_guard();
    match tokio::task::spawn_blocking(move || work(&abandoned)).await {
        Err(error) if error.is_cancelled() => Err(Error::canceled()),
        joined => joined.map_err(Error::internal)?,
    }
}

pub fn unless_canceled(token: &CancellationToken) -> Result<()> {
    if token.is_cancelled() { Err(Error::canceled()) } else { Ok(()) }
}

impl Loader {
    /// This reads the file only if it was loaded and has been touched since.
    fn standing(&self, history: &LoadHistory, file: &StagedFile) -> Standing {
        let now = self.importer.store.clock.now();
        let remembered = || history.copied(&file.stored_path).filter(move |(load, _)| load.is_remembered(now));
        let same_content = || {
            let checksum = remembered().next().and_then(|_| self.location.checksum(file).ok())?;
            remembered().filter(|(_, content)| content.checksum == checksum).last()
        };
        match remembered().filter(|(_, content)| content.stamp == file.stamp).last().or_else(same_content) {
            Some((load, _)) if load.errors_seen > 0 => Standing::PartiallyLoaded,
            Some(_) => Standing::Loaded,
            None if self.is_uncertain(history, file, now) => Standing::Uncertain,
            None => Standing::New,
        }
    }

    /// Whether both the file and the table's first load are too old. Only an internal stage keeps time by our clock,
    /// so any other file is known to be old only from a load of it.
    fn is_uncertain(&self, history: &LoadHistory, file: &StagedFile, now: i128) -> bool {
        if self.location.is_internal() {
            let first = || history.loads().find(|load| load.pipe.is_none() && !load.is_forgotten);
            return now - i128::from(file.stamp.modified) > midnight(LOAD_METADATA_DAYS)
                && first().is_some_and(|first| !first.is_remembered(now));
        }
        let mut earlier = history.copied(&file.stored_path);
        earlier.any(|(load, content)| !load.is_remembered(now) && !file.stamp.was_written_since(content.stamp))
    }

    /// The standing of a file that has just been claimed. `own` has the transaction's writes, and `newest` the load
    /// of whoever held the claim before, which counts unless `own` knows of it: a TRUNCATE there has then undone it.
    pub fn standing_in(&self, own: &Snapshot, newest: &Snapshot, file: &StagedFile) -> Standing {
        let (own, newest) = (own.load_history(self.table), newest.load_history(self.table));
        let is_stale = newest.copied(&file.stored_path).any(|(load, _)| !own.contains(load));
        match self.standing(own, file) {
            Standing::New | Standing::Uncertain if is_stale => self.standing(newest, file),
            standing => standing,
        }
    }

    /// Whether COPY has loaded the file as it is now.
    pub fn was_copied(&self, history: &LoadHistory, file: &StagedFile) -> bool {
        matches!(self.standing(history, file), Standing::Loaded | Standing::PartiallyLoaded)
    }

    pub fn reads_csv(&self) -> bool {
        self.importer.format.as_csv().is_some()
    }

    /// Blocks until every file is read. A file's own faults are an error only under ABORT_STATEMENT.
    pub fn load(&self, files: &[Candidate], progress: &Progress, canceled: &CancellationToken) -> Result<Loaded> {
        let bytes = files.iter().map(Candidate::size).sum::<u64>();
        progress.total_bytes.store(bytes, Ordering::Relaxed);
        let evolved = self.evolved_for(files, canceled)?;
        let importer = evolved.as_ref().unwrap_or(&self.importer);
        // A remote store keeps a thread waiting more than working.
        let worthwhile = (bytes.div_ceil(LOAD_BYTES_PER_THREAD) as usize).max(files.len() / LOAD_FILES_PER_THREAD);
        let threads = if self.location.is_remote() { MAX_LOAD_THREADS } else { worthwhile.min(reading::cores()) };
        let threads = threads.min(files.len()).max(1);
        let (mut run, next) = (Run::new(threads, progress, canceled), AtomicUsize::new(0));
        // A pipe has nobody to tell.
        if self.pipe_name.is_none() {
            run.doubts = Doubts::wanted();
        }
        let work = || {
            let files = std::iter::from_fn(|| files.get(next.fetch_add(1, Ordering::Relaxed)));
            self.work(importer, files, &run).inspect_err(|_| run.stop.cancel())
        };
        let mut outcomes: Vec<_> = thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| spawn(scope, work)).collect();
            std::iter::once(work()).chain(others.into_iter().map(|other| joined(other?))).collect()
        });
        // The threads that were stopped by another's error must not hide it.
        outcomes.sort_by_key(|outcome| outcome.as_ref().is_err_and(|error| error.code() == Code::CANCELED));
        let (valueless_file, padded_field) = (run.valueless_file.into_inner(), run.padded_field.into_inner());
        let rejected = run.rejections.into_inner();
        let mut all =
            Loaded { rejected, evolved, valueless_file, padded_field, doubts: run.doubts, ..Loaded::default() };
        for outcome in outcomes {
            all.append(outcome?);
        }
        all.finish(self.table)
    }

    /// The changes that add the rows and record the files.
    pub fn changes(&self, Loaded { loads, segments, rejections, evolved, .. }: Loaded) -> Vec<Change> {
        let store = &self.importer.store;
        let expiry = store.snapshot().load_history(self.table).expire(store.clock.now());
        let record = (!loads.is_empty()).then_some(HistoryChange::Record { loads, forced: self.force });
        let history = record.into_iter().flat_map(|record| expiry.clone().into_iter().chain([record]));
        let mut changes = self.importer.changes(evolved.as_ref(), segments);
        changes.extend(history.map(|change| Change::History(self.table, change)).chain(rejections));
        changes
    }

    fn work<'f>(&self, importer: &Importer, files: impl Iterator<Item = &'f Candidate>, run: &Run) -> Result<Loaded> {
        let (mut loaded, mut shared_writer) = (Loaded::default(), importer.writer());
        for file in files {
            let (load, rows) = self.load_file(importer, file, run)?;
            loaded.segments.extend(rows.keep(&mut shared_writer)?);
            loaded.loads.push(load.into());
        }
        run.release_core();
        loaded.segments.extend(shared_writer.finish()?);
        Ok(loaded)
    }
}
