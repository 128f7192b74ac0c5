//! Finds the files that have arrived in one pipe's stage, and queues them.
//!
//! | Stage    | It looks                                                                      |
//! |----------|-------------------------------------------------------------------------------|
//! | Mounted  | at each file that the watcher points to, and now and then at the whole folder |
//! | Internal | after each upload                                                             |
//! | Remote   | every `--poll-interval`, unless the SQS queue feeds the pipe                  |

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::arrivals::{Arrivals, Sorted};
use super::watcher::{Activity, Hints, Watcher};
use super::worker::{Backoff, Job, Next};
use crate::catalog::{Catalog, Object, ObjectId};
use crate::engine::Engine;
use crate::engine::load::blocking;
use crate::engine::pipes::state::{auto_ingests, definition, history_days};
use crate::engine::pipes::{Source, Step, is_hidden, notification, queue};
use crate::stage::StagedFile;
use crate::storage::{Change, PipeFile, PipeFiles, Snapshot};
use crate::types::Result;
use crate::types::limits::{FILE_RESCAN_INTERVAL, FILE_RESCAN_REST_FACTOR, LONGEST_FILE_RESCAN_INTERVAL};
use crate::types::time::{NANOS_PER_HOUR, midnight};

pub struct Finder {
    scanner: Scanner,
    arrivals: Arrivals,
    /// With the catalog that it was made for.
    source: Option<(Catalog, Arc<Source>)>,
    next_listing: Instant,
    backoff: Backoff,
}

/// The part of a finder that goes to a blocking thread.
#[derive(Clone)]
struct Scanner {
    pipe: ObjectId,
    watcher: Arc<Watcher>,
    hints: Arc<Hints>,
}

impl Job for Finder {
    async fn round(&mut self, engine: &Arc<Engine>, is_settling: bool) -> Next {
        let outcome = self.look(engine, is_settling).await;
        engine.report_pipe_step(self.scanner.pipe, Step::Listing, outcome.as_ref().err());
        outcome.inspect(|_| self.backoff.reset()).unwrap_or_else(|_| {
            // The hints that it took are gone.
            self.next_listing = Instant::now();
            Next::After(self.backoff.after_failure())
        })
    }
}

impl Finder {
    pub fn new(pipe: ObjectId, watcher: Arc<Watcher>, hints: Arc<Hints>) -> Self {
        Self {
            scanner: Scanner { pipe, watcher, hints },
            arrivals: Arrivals::default(),
            source: None,
            next_listing: Instant::now(),
            backoff: Backoff::default(),
        }
    }

    async fn look(&mut self, engine: &Arc<Engine>, is_settling: bool) -> Result<Next> {
        let snapshot = engine.store.snapshot();
        let Some(object) = snapshot.catalog.get(self.scanner.pipe).cloned() else { return Ok(Next::WhenWoken) };
        if self.forget_old_paths(engine, &snapshot, &object).await? {
            return Ok(Next::Unsettled(Duration::ZERO));
        }
        if !auto_ingests(&object) {
            return Ok(Next::After(LONGEST_FILE_RESCAN_INTERVAL));
        }
        let source = self.source(engine, &snapshot.catalog, &object)?;
        let poll_interval = engine.config.poll_interval.filter(|_| notification::queue_of(engine, &object).is_none());
        let is_remote = source.location.is_remote();
        if is_remote && poll_interval.is_none() {
            return Ok(Next::After(LONGEST_FILE_RESCAN_INTERVAL));
        }
        let hinted = self.scanner.hints.take().filter(|_| !is_settling && Instant::now() < self.next_listing);
        let (lists_all, scanner, mut arrivals) =
            (hinted.is_none(), self.scanner.clone(), std::mem::take(&mut self.arrivals));
        let scan = blocking(move |_| {
            let start = Instant::now();
            let sorted = scanner.scan(&source, snapshot.pipe_files(scanner.pipe), hinted, &mut arrivals)?;
            Ok((sorted, arrivals, start.elapsed()))
        });
        let (sorted, arrivals, took) = scan.await?;
        self.arrivals = arrivals;
        if lists_all {
            self.next_listing =
                Instant::now() + poll_interval.filter(|_| is_remote).unwrap_or_else(|| self.rest_after(took));
        }
        queue::arrived(&engine.store, object.id, sorted.complete).await?;
        let until_listing = self.next_listing.saturating_duration_since(Instant::now());
        Ok(sorted.look_again_in.map_or(Next::After(until_listing), Next::Unsettled))
    }

    /// Listings only back up the watcher, so those of all pipes together get a small share of one core.
    fn rest_after(&self, listing: Duration) -> Duration {
        let pipes = u32::try_from(self.scanner.watcher.pipe_count()).unwrap_or(u32::MAX).max(1);
        let rest = listing.saturating_mul(FILE_RESCAN_REST_FACTOR).saturating_mul(pipes);
        rest.clamp(FILE_RESCAN_INTERVAL, LONGEST_FILE_RESCAN_INTERVAL)
    }

    fn source(&mut self, engine: &Engine, catalog: &Catalog, object: &Object) -> Result<Arc<Source>> {
        let source = match self.source.take() {
            Some((made_for, source)) if made_for.is_copy_of(catalog) => source,
            _ => Arc::new(Source::of(engine, catalog, definition(object)?)?),
        };
        self.source = Some((catalog.clone(), Arc::clone(&source)));
        Ok(source)
    }

    /// Forgets the paths that were taken longer ago than the pipe's history lasts, and says whether there were any.
    /// A file that is still there counts as seen, or the next listing would load it again.
    async fn forget_old_paths(&mut self, engine: &Engine, snapshot: &Snapshot, object: &Object) -> Result<bool> {
        let earliest = engine.store.clock.now() - midnight(history_days(&snapshot.catalog, object));
        // In whole hours, since it takes a listing.
        let earliest = earliest - earliest.rem_euclid(NANOS_PER_HOUR.into());
        let old = snapshot.pipe_files(object.id).done().take_while(|(finished_on, _)| *finished_on < earliest);
        let old: HashMap<_, _> = old.map(|(finished_on, path)| (path.to_owned(), finished_on)).collect();
        if old.is_empty() {
            return Ok(false);
        }
        let source = self.source(engine, &snapshot.catalog, object)?;
        let changes = blocking(move |_| {
            let remaining = source.list(|path| old.contains_key(path))?.into_iter().filter_map(|file| {
                let present = PipeFile::Present { seen_on: *old.get(&file.stored_path)?, stamp: file.stamp };
                Some((file.stored_path, present))
            });
            Ok(old.keys().map(|path| (path.clone(), PipeFile::Forgotten)).chain(remaining).collect())
        });
        let change = Change::PipeFiles(object.id, changes.await?);
        engine.store.commit_changes([change]).await.map(|()| true)
    }
}

impl Scanner {
    /// Sorts the files that the pipe has not seen as they are now: the `hinted` ones, or else all.
    fn scan(
        &self,
        source: &Source,
        known: &PipeFiles,
        hinted: Option<HashSet<String>>,
        arrivals: &mut Arrivals,
    ) -> Result<Sorted> {
        let location = &source.location;
        if location.is_internal() || location.is_remote() {
            let mut complete = if hinted.is_some() { Vec::new() } else { source.list(|path| known.can_queue(path))? };
            complete.retain(|file| self.is_new(file, known, None));
            return Ok(Sorted { complete, look_again_in: None });
        }
        let Some(root) = location.mounted_folder() else { return Ok(Sorted::default()) };
        let is_wanted = |path: &str| known.can_queue(path) && !is_hidden(path);
        let mut files = match hinted {
            Some(hinted) => {
                let paths = hinted.iter().map(|rest| location.stored_path(rest)).chain(arrivals.waiting().cloned());
                let paths: HashSet<_> = paths.filter(|path| is_wanted(path) && source.matches(path)).collect();
                paths.iter().filter_map(|path| location.find(path).ok()).collect()
            }
            None => {
                // Before the listing, so that no file arrives unseen by both.
                self.watcher.watch(self.pipe, &root, location.key_of(&location.stored_path("")), &self.hints);
                source.list(is_wanted)?
            }
        };
        files.retain(|file| self.is_new(file, known, Some(&root.join(location.key_of(&file.stored_path)))));
        Ok(arrivals.sort(files, location, &root, &self.watcher))
    }

    /// A file that the pipe passed over arrives anew when it is written again, or moved into its place again.
    fn is_new(&self, file: &StagedFile, known: &PipeFiles, local_path: Option<&Path>) -> bool {
        let Some(PipeFile::Present { stamp, .. }) = known.get(&file.stored_path) else { return true };
        let was_moved_in =
            || matches!(local_path.and_then(|path| self.watcher.activity(path)), Some((Activity::MovedIn, _)));
        file.stamp.was_written_since(stamp) || (file.stamp != stamp && was_moved_in())
    }
}
