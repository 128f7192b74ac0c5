//! Reads one file on as many cores as are idle.
//!
//! Each thread takes the file's next block, parses it, shapes it and adds it to a [`Stretch`]. Whoever fills that
//! encodes it into rows of its own. Only cutting blocks and adding up their counts is done under a lock. The counts
//! and the first error are the same however many threads took part; the order of the rows is not.

use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::thread::{self, Scope, ScopedJoinHandle};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::doubts::Doubts;
use super::file_rows::{FileRows, PendingRows};
use super::metadata::FileFacts;
use super::rejected::{FirstBadRows, Rejections};
use super::stretch::Stretch;
use super::{Importer, unless_canceled};
use crate::engine::Progress;
use crate::formats::{Block, Chunk, Reader, RowError};
use crate::syntax::copy::OnError;
use crate::types::limits::{LOAD_BYTES_PER_THREAD, MAX_LOAD_THREADS, PLANNING_STACK_BYTES};
use crate::types::{Code, Error, Result};

/// What the threads of one load share.
pub(super) struct Run<'a> {
    pub progress: &'a Progress,
    pub stop: CancellationToken,
    /// The first file that gave rows of nothing but NULL.
    pub valueless_file: OnceLock<String>,
    /// The first file with a field that only its padding keeps from a column, and that field.
    pub padded_field: OnceLock<(String, String)>,
    pub rejections: Mutex<Rejections>,
    pub doubts: Doubts,
    idle_cores: AtomicIsize,
}

/// What has been read of a file.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub bytes_parsed: u64,
    pub rows_parsed: u64,
    pub good_rows: u64,
    pub errors_seen: u64,
    pub first_error: Option<RowError>,
    pub last_error: Option<RowError>,
    pub bad_rows: FirstBadRows,
    /// Whether the file could not be read to its end.
    pub is_broken: bool,
    /// Whether anything was read that is not NULL.
    pub has_values: bool,
}

struct Reading<'a, 'r> {
    importer: &'a Importer,
    facts: &'a FileFacts,
    run: &'a Run<'a>,
    blocks: Mutex<Reader<'r>>,
    tally: Mutex<Tally>,
    /// `None` while one thread reads alone.
    gathered: Mutex<Option<Stretch>>,
}

pub(super) fn cores() -> usize {
    // Asking reads several files, and a channel loads many times a second.
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    MAX_LOAD_THREADS.min(*CORES)
}

/// A transformation recurses as deeply as it did when it was planned.
pub(super) fn spawn<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    work: impl FnOnce() -> T + Send + 's,
) -> Result<ScopedJoinHandle<'s, T>> {
    let builder = thread::Builder::new().name("load".into()).stack_size(PLANNING_STACK_BYTES);
    builder.spawn_scoped(scope, work).map_err(|cause| Error::io("start a thread", cause))
}

pub(super) fn joined<T>(thread: ScopedJoinHandle<Result<T>>) -> Result<T> {
    thread.join().map_err(|_| Error::internal("a load panicked"))?
}

impl<'a> Run<'a> {
    /// `threads` are at work from the start.
    pub fn new(threads: usize, progress: &'a Progress, canceled: &CancellationToken) -> Self {
        Self {
            progress,
            stop: canceled.child_token(),
            valueless_file: OnceLock::new(),
            padded_field: OnceLock::new(),
            rejections: Mutex::default(),
            doubts: Doubts::default(),
            idle_cores: (cores() as isize - threads as isize).into(),
        }
    }

    pub fn release_core(&self) {
        self.idle_cores.fetch_add(1, Ordering::Relaxed);
    }

    fn take_core(&self) -> bool {
        self.idle_cores.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |idle| (idle > 0).then(|| idle - 1)).is_ok()
    }
}

impl Tally {
    /// Whether the whole file, now read, keeps its good rows.
    pub fn passes(&self, on_error: OnError) -> bool {
        let is_tolerable = self.errors_seen < on_error.error_limit(self.rows_parsed) && self.good_rows > 0;
        !self.is_broken && (self.errors_seen == 0 || is_tolerable)
    }

    /// Whether the file has failed, whatever the rest of it holds.
    fn is_lost(&self, on_error: OnError) -> bool {
        let has_fixed_limit = matches!(on_error, OnError::AbortStatement | OnError::SkipFile(_));
        self.is_broken || (has_fixed_limit && self.errors_seen >= on_error.error_limit(0))
    }

    fn add_errors(&mut self, errors: &[RowError]) {
        self.errors_seen += errors.len() as u64;
        self.bad_rows.add(errors);
        self.first_error = self.first_error.iter().chain(errors.first()).min_by_key(|error| error.row).cloned();
        self.last_error = self.last_error.iter().chain(errors.last()).max_by_key(|error| error.row).cloned();
    }
}

impl Importer {
    /// Reads to the end even when the file has failed, since its rows and errors are still counted. Under
    /// ABORT_STATEMENT it stops at the first error. The rows are empty unless the file passes.
    pub(super) fn read(&self, blocks: Reader, facts: &FileFacts, run: &Run) -> Result<(Tally, FileRows)> {
        let (tally, gathered) = Default::default();
        let reading = Reading { importer: self, facts, run, blocks: blocks.into(), tally, gathered };
        let rows = thread::scope(|scope| {
            let mut helpers = Vec::new();
            let own = reading.work(&mut || {
                while reading.tally.lock().bytes_parsed >= LOAD_BYTES_PER_THREAD && run.take_core() {
                    reading.gathered.lock().get_or_insert_default();
                    helpers.push(spawn(scope, || reading.work(&mut || ()).inspect(|_| run.release_core())));
                }
            });
            let mut outcomes: Vec<_> = helpers.into_iter().map(|helper| joined(helper?)).chain([own]).collect();
            outcomes.sort_by_key(|outcome| outcome.as_ref().is_err_and(|error| error.code() == Code::CANCELED));
            outcomes.into_iter().collect::<Result<FileRows>>()
        })?;
        let tally = reading.tally.into_inner();
        let rows = if tally.passes(self.on_error) { rows } else { FileRows::default() };
        Ok((tally, rows))
    }
}

impl Reading<'_, '_> {
    /// Takes blocks until there are none. `recruit` is called whenever one has been found.
    fn work(&self, recruit: &mut dyn FnMut()) -> Result<FileRows> {
        let mut rows = PendingRows::new(self.importer);
        let mut take_blocks = || {
            while let Some(block) = self.next_block()? {
                recruit();
                self.take(block, &mut rows)?;
            }
            let rest = self.gathered.lock().as_mut().map(std::mem::take);
            rest.filter(|_| !self.is_lost()).map_or(Ok(()), |rest| rows.push(rest))
        };
        take_blocks().inspect_err(|_: &Error| self.run.stop.cancel())?;
        if self.is_lost() { Ok(FileRows::default()) } else { rows.finish() }
    }

    fn next_block(&self) -> Result<Option<Block<'_>>> {
        unless_canceled(&self.run.stop)?;
        let is_aborted = self.importer.on_error == OnError::AbortStatement && self.is_lost();
        Ok(if is_aborted { None } else { self.blocks.lock().next() })
    }

    fn take(&self, block: Block, rows: &mut PendingRows) -> Result<()> {
        let chunk = match block.parse() {
            Ok(chunk) => chunk,
            Err(error) => {
                let mut tally = self.tally.lock();
                (tally.is_broken, tally.rows_parsed) = (true, tally.rows_parsed + 1);
                tally.add_errors(&[error]);
                return Ok(());
            }
        };
        let Chunk { rows_before, rows_parsed, end_offset, rows: all_rows, .. } = chunk;
        let has_values = chunk.columns.iter().any(|column| column.null_count() < column.len());
        let (columns, errors) = self.importer.shape.apply(chunk, self.facts)?;
        let good_rows = (all_rows - errors.len()) as u64;
        let mut tally = self.tally.lock();
        tally.bytes_parsed = tally.bytes_parsed.max(end_offset);
        (tally.rows_parsed, tally.good_rows) = (tally.rows_parsed + rows_parsed, tally.good_rows + good_rows);
        tally.has_values |= has_values;
        tally.add_errors(&errors);
        drop(tally);
        self.run.progress.rows.fetch_add(good_rows, Ordering::Relaxed);
        if self.is_lost() {
            return Ok(());
        }
        let block = Stretch::of_block(rows_before, columns);
        let ready = match &mut *self.gathered.lock() {
            Some(gathered) => gathered.gather(block),
            None => Some(block),
        };
        ready.map_or(Ok(()), |ready| rows.push(ready))
    }

    fn is_lost(&self) -> bool {
        self.tally.lock().is_lost(self.importer.on_error)
    }
}
