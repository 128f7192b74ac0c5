//! Runs the pipes that take files.
//!
//! Each has two workers of its own, so that no pipe holds up another: a [`Finder`] puts files into its queue, and
//! a [`Drain`] loads the queue. Two more serve all pipes: one reads the SQS queue, and one delivers the notices
//! in the [`outbox`], including those of tasks. Whatever must not be lost is in commits, so after a failure or a crash
//! each simply starts its round again.

mod arrivals;
mod drain;
pub mod events;
mod failures;
mod finder;
mod integrations;
pub mod outbound;
pub(super) mod outbox;
mod sqs;
mod watcher;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use drain::Drain;
use finder::Finder;
use futures::future::join_all;
use parking_lot::Mutex;
use watcher::{Hints, Watcher};
use worker::Worker;

use super::Service;
use crate::catalog::{Catalog, ObjectId, Pipe};
use crate::engine::Engine;
use crate::types::Result;

pub struct Pipes {
    watcher: Arc<Watcher>,
    running: Mutex<Running>,
    sqs: Worker,
    courier: Worker,
}

#[derive(Default)]
struct Running {
    /// The catalog that `pipes` was made for.
    catalog: Catalog,
    pipes: HashMap<ObjectId, RunningPipe>,
}

struct RunningPipe {
    is_internal: bool,
    hints: Arc<Hints>,
    finder: Worker,
    drain: Worker,
}

impl Pipes {
    pub fn start(engine: &Arc<Engine>) -> Arc<Self> {
        Arc::new(Self {
            watcher: Watcher::new(engine.store.folder.path()).into(),
            running: Mutex::default(),
            sqs: Worker::start(engine, Arc::default(), sqs::Consumer::default()),
            courier: Worker::start(engine, Arc::default(), outbox::Courier::default()),
        })
    }

    pub fn files_staged(&self) {
        let running = self.running.lock();
        running.pipes.values().filter(|pipe| pipe.is_internal).for_each(|pipe| pipe.hints.add_everything());
    }

    fn start_pipe(&self, engine: &Arc<Engine>, id: ObjectId, pipe: &Pipe) -> RunningPipe {
        let hints = Arc::new(Hints::default());
        let finder = Finder::new(id, Arc::clone(&self.watcher), Arc::clone(&hints));
        RunningPipe {
            is_internal: pipe.stage_url.is_none(),
            finder: Worker::start(engine, Arc::clone(&hints.wake), finder),
            drain: Worker::start(engine, Arc::default(), Drain::new(id, Arc::clone(&self.watcher))),
            hints,
        }
    }
}

#[async_trait]
impl Service for Pipes {
    /// Starts and stops pipes to match the newest version, and wakes those with work.
    fn follow_commits(&self, engine: &Arc<Engine>) {
        let mut running = self.running.lock();
        let snapshot = engine.store.snapshot();
        let catalog = &snapshot.catalog;
        if !running.catalog.is_copy_of(catalog) {
            running.pipes.retain(|id, _| catalog.get(*id).is_some());
            engine.pipes.forget_unless(|id| catalog.get(id).is_some());
            let pipes = catalog.objects().filter_map(|object| Some((object.id, object.as_pipe()?)));
            for (id, pipe) in pipes.filter(|(_, pipe)| !pipe.is_streaming()) {
                running.pipes.entry(id).or_insert_with(|| {
                    self.sqs.wake();
                    self.start_pipe(engine, id, pipe)
                });
            }
            running.catalog = catalog.clone();
        }
        let waiting = running.pipes.iter().filter(|(id, _)| snapshot.pipe_files(**id).queue_length() > 0);
        waiting.for_each(|(_, pipe)| pipe.drain.wake());
        if outbox::any_waiting(&snapshot) {
            self.courier.wake();
        }
    }

    async fn settle(&self, _: &Arc<Engine>) -> Result<()> {
        self.sqs.settle().await;
        self.watcher.catch_up().await;
        let settle_pipe = |pipe: &RunningPipe| {
            let (found, loaded) = (pipe.finder.settle(), pipe.drain.settle());
            async {
                found.await;
                loaded.await;
            }
        };
        let pipes: Vec<_> = self.running.lock().pipes.values().map(settle_pipe).collect();
        join_all(pipes).await;
        self.courier.settle().await;
        Ok(())
    }
}
