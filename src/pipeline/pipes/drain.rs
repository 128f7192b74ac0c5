//! Loads one pipe's queue, a batch of files to a commit.
//!
//! A file that is missing or holds bad data *fails*: that goes into its history, and the pipe is done with it. When
//! the store or the disk is at fault the file stays queued instead. It is then tried again on its own, behind all
//! other files, so that one which never becomes readable delays nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::failures;
use super::watcher::{Activity, Watcher};
use super::worker::{Backoff, Job, Next};
use crate::catalog::{Catalog, Object, ObjectId};
use crate::engine::load::{Candidate, Loader, blocking};
use crate::engine::pipes::Step;
use crate::engine::pipes::state::{is_paused, stop};
use crate::engine::pipes::status::LastIngested;
use crate::engine::pipes::usage::{self, Amounts};
use crate::engine::{Engine, Progress};
use crate::stage::Location;
use crate::storage::{Change, Draft, FileLoad, LoadStatus, PipeFile, PipeReceipt, Snapshot, Stamp};
use crate::types::limits::{
    FILE_QUIET_PERIOD, MAX_BYTES_PER_PIPE_COMMIT, MAX_FILES_PER_PIPE_COMMIT, PIPE_ATTEMPTS_BEFORE_BACKOFF,
    PIPE_GATHER_TIME,
};
use crate::types::{Error, Result};

pub struct Drain {
    pipe: ObjectId,
    watcher: Arc<Watcher>,
    /// How often each queued file has met a fault, by stored path.
    troubled: HashMap<String, u32>,
    /// Rounds in a row that met a fault and loaded nothing.
    fruitless_rounds: u32,
    backoff: Backoff,
    stall: Option<Stall>,
}

/// Every commit wakes a pipe that has files queued. It tries again early only if one of these has changed.
struct Stall {
    until: Instant,
    catalog: Catalog,
    queue_length: usize,
}

/// What came of reading a batch.
#[derive(Default)]
struct Batch {
    loads: Vec<Arc<FileLoad>>,
    /// They add the rows and the history.
    changes: Vec<Change>,
    /// The stored paths of the files that met `fault`.
    troubled: Vec<String>,
    fault: Option<Error>,
}

impl Job for Drain {
    async fn round(&mut self, engine: &Arc<Engine>, is_settling: bool) -> Next {
        let snapshot = engine.store.snapshot();
        let (catalog, queue_length) = (snapshot.catalog.clone(), snapshot.pipe_files(self.pipe).queue_length());
        let is_runnable = |object: &&Arc<Object>| {
            !is_paused(&catalog, object) && object.as_pipe().is_some_and(|pipe| stop(&catalog, pipe).is_none())
        };
        let Some(object) = catalog.get(self.pipe).filter(is_runnable).filter(|_| queue_length > 0).cloned() else {
            return Next::WhenWoken;
        };
        let unchanged = |stall: &&Stall| stall.catalog.is_copy_of(&catalog) && stall.queue_length == queue_length;
        let wait = self.stall.as_ref().filter(unchanged).and_then(|it| it.until.checked_duration_since(Instant::now()));
        if let Some(wait) = wait.filter(|_| !is_settling) {
            return Next::After(wait);
        }
        let (loaded, fault) = self.load_batch(engine, snapshot, object).await.unwrap_or_else(|error| (0, Some(error)));
        if fault.is_some() || self.troubled.is_empty() {
            engine.report_pipe_step(self.pipe, Step::Loading, fault.as_ref());
        }
        self.stall = None;
        if loaded > 0 {
            self.fruitless_rounds = 0;
            self.backoff.reset();
            return Next::Unsettled(Duration::ZERO);
        }
        if fault.is_none() {
            // Its files are being written to.
            return Next::After(FILE_QUIET_PERIOD);
        }
        self.fruitless_rounds += 1;
        if self.fruitless_rounds < PIPE_ATTEMPTS_BEFORE_BACKOFF {
            return Next::Unsettled(Duration::ZERO);
        }
        let wait = self.backoff.after_failure();
        self.stall = Some(Stall { until: Instant::now() + wait, catalog, queue_length });
        Next::After(wait)
    }
}

impl Drain {
    pub fn new(pipe: ObjectId, watcher: Arc<Watcher>) -> Self {
        Self { pipe, watcher, troubled: HashMap::new(), fruitless_rounds: 0, backoff: Backoff::default(), stall: None }
    }

    /// Returns how many files left the queue, and the fault that kept others in it.
    async fn load_batch(
        &mut self,
        engine: &Arc<Engine>,
        snapshot: Arc<Snapshot>,
        object: Arc<Object>,
    ) -> Result<(usize, Option<Error>)> {
        let (shared, pipe, watcher) = (Arc::clone(engine), Arc::clone(&object), Arc::clone(&self.watcher));
        let troubled = self.troubled.clone();
        let reading = blocking(move |canceled| {
            let loader = Loader::for_pipe(&shared, &snapshot, &pipe)?;
            let files = choose(&snapshot, pipe.id, &loader.location, &watcher, &troubled);
            Ok(read(&loader, files, canceled))
        });
        let Batch { loads, changes, troubled, fault } = reading.await?;
        troubled.into_iter().for_each(|stored_path| *self.troubled.entry(stored_path).or_default() += 1);
        if !loads.is_empty() {
            engine.store.commit(|draft| finish(engine, draft, &object, &loads, changes)).await?;
            loads.iter().for_each(|load| _ = self.troubled.remove(&load.stored_path));
        }
        Ok((loads.len(), fault))
    }
}

/// The oldest files that have met no fault, or else the one that has met the fewest. None that is being written.
fn choose<'a>(
    snapshot: &'a Snapshot,
    pipe: ObjectId,
    location: &Location,
    watcher: &Watcher,
    troubled: &HashMap<String, u32>,
) -> Vec<(PipeReceipt, &'a str)> {
    let root = location.mounted_folder();
    let activity = |stored_path: &str| watcher.activity(&root.as_ref()?.join(location.key_of(stored_path)));
    let ready = || {
        snapshot.pipe_files(pipe).queue().filter(|(_, path)| !matches!(activity(path), Some((Activity::Written, _))))
    };
    let mut files: Vec<_> =
        ready().filter(|(_, path)| !troubled.contains_key(*path)).take(MAX_FILES_PER_PIPE_COMMIT).collect();
    if files.is_empty() {
        files.extend(ready().min_by_key(|(_, path)| troubled.get(*path)));
    }
    files.into_iter().map(|(received_on, path)| (PipeReceipt { pipe, received_on }, path)).collect()
}

/// `None` if the file does not exist.
fn stamp(location: &Location, stored_path: &str) -> Result<Option<Stamp>> {
    Ok(location.look_up(stored_path)?.map(|file| file.stamp))
}

/// Reads as many of the files as suit one commit.
fn read(loader: &Loader, files: Vec<(PipeReceipt, &str)>, canceled: &CancellationToken) -> Batch {
    let (location, start) = (&loader.location, Instant::now());
    let (mut batch, mut candidates, mut bytes) = (Batch::default(), Vec::new(), 0);
    for (receipt, stored_path) in files {
        match stamp(location, stored_path) {
            Ok(stamp) => {
                bytes += stamp.map_or(0, |stamp| stamp.size);
                candidates.push(Candidate { stored_path: stored_path.to_owned(), stamp, pipe: Some(receipt) });
            }
            Err(error) => batch.blame([stored_path], error),
        }
        if batch.fault.is_some() || bytes >= MAX_BYTES_PER_PIPE_COMMIT || start.elapsed() >= PIPE_GATHER_TIME {
            break;
        }
    }
    match loader.load(&candidates, &Progress::default(), canceled) {
        Ok(mut loaded) => {
            loaded.loads.retain(|load| load.content.is_some() || batch.accepts_unread(load, location, &candidates));
            batch.loads = loaded.loads.clone();
            batch.changes = loader.changes(loaded);
        }
        Err(error) => batch.blame(candidates.iter().map(|file| file.stored_path.as_str()), error),
    }
    batch
}

impl Batch {
    fn blame<'a>(&mut self, stored_paths: impl IntoIterator<Item = &'a str>, fault: Error) {
        self.troubled.extend(stored_paths.into_iter().map(str::to_owned));
        self.fault = Some(fault);
    }

    /// Whether a file that could not be read, and so gave no rows, has failed for good.
    fn accepts_unread(&mut self, load: &FileLoad, location: &Location, candidates: &[Candidate]) -> bool {
        let before = candidates.iter().find(|file| file.stored_path == load.stored_path).and_then(|file| file.stamp);
        let fault = match stamp(location, &load.stored_path) {
            Ok(now) if now != before => return false,
            Ok(now) if now.is_none() || !location.is_fetched() => return true,
            Ok(_) => Error::bad_data(load.first_error.as_ref().map_or("", |error| &error.message)),
            Err(error) => error,
        };
        self.blame([load.stored_path.as_str()], fault);
        false
    }
}

/// Adds the rows, and with them all that follows from their files being done.
fn finish(
    engine: &Engine,
    draft: &mut Draft,
    pipe: &Object,
    loads: &[Arc<FileLoad>],
    mut changes: Vec<Change>,
) -> Result<()> {
    let now = draft.snapshot().time;
    let done = loads.iter().map(|load| (load.stored_path.clone(), PipeFile::Done { finished_on: now }));
    changes.push(Change::PipeFiles(pipe.id, done.collect()));
    let (failed, inserted): (Vec<_>, Vec<_>) =
        loads.iter().map(Arc::as_ref).partition(|load| load.status == LoadStatus::Failed);
    if let Some(last) = inserted.last() {
        changes.push(Change::put_record(pipe.id, "", &LastIngested { on: now, file_name: last.file_name.clone() })?);
    }
    changes.extend(failures::notices(engine, draft.snapshot(), pipe, &failed)?);
    changes.into_iter().try_for_each(|change| draft.apply(change))?;
    let amounts = Amounts {
        files_inserted: inserted.len() as u64,
        bytes_inserted: inserted
            .iter()
            .filter_map(|load| load.content.as_ref())
            .map(|content| content.stamp.size)
            .sum(),
        bytes_billed: loads.iter().map(|load| load.bytes_parsed).sum(),
    };
    usage::add(draft, pipe, amounts)
}
