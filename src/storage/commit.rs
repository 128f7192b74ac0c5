//! The commit path.
//!
//! Callers build their drafts one at a time, each on the one before, under the `head` lock. That takes
//! microseconds. One thread then writes all the drafts that are waiting in a single SQLite transaction,
//! publishes the last one's snapshot, and only then answers their callers. Readers therefore never see a
//! version that a crash could undo, and many small commits share one sync.
//!
//! If that write fails, so does every draft built on it, and the head goes back to what is published.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::Instant;

use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts, IntCounter, exponential_buckets};
use tokio::sync::{oneshot, watch};

use super::change::Entry;
use super::data_file::DataFile;
use super::metadata::Metadata;
use super::table_data::Step;
use super::{Counters, Draft, Snapshot};
use crate::types::{Clock, Error, Result};

struct Waiting {
    draft: Draft,
    since: Instant,
    reply: oneshot::Sender<Result<()>>,
}

#[derive(Debug, Clone)]
pub struct CommitMetrics {
    pub seconds: Histogram,
    pub failures: IntCounter,
}

impl CommitMetrics {
    fn new() -> prometheus::Result<Self> {
        let seconds = HistogramOpts::new("thawdb_commit_seconds", "Time from a commit's start until it is durable.");
        Ok(Self {
            seconds: Histogram::with_opts(seconds.buckets(exponential_buckets(0.000_25, 2.0, 15)?))?,
            failures: IntCounter::new("thawdb_commit_failures_total", "Commits that could not be written.")?,
        })
    }
}

#[derive(Debug)]
pub(super) struct Committer {
    /// The newest draft's snapshot, durable or not.
    head: Arc<Mutex<Snapshot>>,
    queue: Option<Sender<Waiting>>,
    pub published: watch::Receiver<Arc<Snapshot>>,
    pub metrics: CommitMetrics,
    thread: Option<JoinHandle<()>>,
}

struct Writer {
    metadata: Arc<Mutex<Metadata>>,
    counters: Arc<Counters>,
    clock: Arc<Clock>,
    head: Arc<Mutex<Snapshot>>,
    queue: Receiver<Waiting>,
    publisher: watch::Sender<Arc<Snapshot>>,
    metrics: CommitMetrics,
}

impl Committer {
    pub fn start(
        metadata: Arc<Mutex<Metadata>>,
        snapshot: Snapshot,
        counters: Arc<Counters>,
        clock: Arc<Clock>,
    ) -> Result<Self> {
        let head = Arc::new(Mutex::new(snapshot.clone()));
        let (publisher, published) = watch::channel(Arc::new(snapshot));
        let (sender, queue) = channel();
        let metrics = CommitMetrics::new().map_err(Error::internal)?;
        let writer =
            Writer { metadata, counters, clock, head: Arc::clone(&head), queue, publisher, metrics: metrics.clone() };
        let thread = std::thread::Builder::new().name("commit".into()).spawn(move || writer.run());
        let thread = thread.map_err(|cause| Error::io("start the commit thread", cause))?;
        Ok(Self { head, queue: Some(sender), published, metrics, thread: Some(thread) })
    }

    /// Builds the next version and queues it. The future ends when it is durable.
    pub fn submit<T>(
        &self,
        now: i128,
        build: impl FnOnce(&mut Draft) -> Result<T>,
    ) -> Result<(T, impl Future<Output = Result<()>> + 'static)> {
        let stopped = || Error::internal("the commit thread has stopped");
        let (reply, durable) = oneshot::channel();
        let mut head = self.head.lock();
        let mut draft = Draft::on(&head, now);
        let built = build(&mut draft)?;
        *head = draft.snapshot.clone();
        self.queue
            .as_ref()
            .and_then(|queue| queue.send(Waiting { draft, since: Instant::now(), reply }).ok())
            .ok_or_else(stopped)?;
        Ok((built, async move { durable.await.unwrap_or_else(|_| Err(stopped())) }))
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.queue = None;
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the commit thread panicked");
        }
    }
}

impl Writer {
    fn run(mut self) {
        while let Ok(first) = self.queue.recv() {
            let mut group: Vec<_> = std::iter::once(first).chain(self.queue.try_iter()).collect();
            let outcome = self.write(&group);
            if let Err(error) = &outcome {
                tracing::error!("{error}");
                let mut head = self.head.lock();
                group.extend(self.queue.try_iter());
                *head = Snapshot::clone(&self.publisher.borrow());
                self.metrics.failures.inc_by(group.len() as u64);
            }
            for Waiting { draft, since, reply } in group {
                self.metrics.seconds.observe(since.elapsed().as_secs_f64());
                drop(draft);
                // A caller that has gone away needs no answer.
                reply.send(outcome.clone()).ok();
            }
        }
    }

    fn write(&mut self, group: &[Waiting]) -> Result<()> {
        let drafts = || group.iter().map(|waiting| &waiting.draft);
        let steps = || {
            drafts().flat_map(|draft| &draft.journal).filter_map(|entry| match entry {
                Entry::Table(_, step) => Some(step),
                _ => None,
            })
        };
        // Before the write: one that reports failure may yet have reached the disk. Start-up removes the rest.
        for step in steps() {
            if let Step::Place(placement) = step {
                placement.segment.file().into_iter().for_each(DataFile::retain);
            }
        }
        let counters = self.counters.take_unsaved();
        let mut metadata = self.metadata.lock();
        if let Err(error) = metadata.save(drafts(), &counters) {
            self.counters.keep_unsaved(counters);
            return Err(error);
        }
        for step in steps() {
            if let Step::Unplace(segment) = step {
                segment.file().into_iter().for_each(DataFile::release);
            }
        }
        if let Some(last) = drafts().next_back() {
            self.clock.run_ahead_by(last.snapshot.clock_offset_millis);
            self.publisher.send_replace(Arc::new(last.snapshot.clone()));
        }
        Ok(())
    }
}
