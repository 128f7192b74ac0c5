//! Refreshes dynamic tables.
//!
//! A refresh covers a table and every dynamic table upstream of it. It locks them all, picks one version of the store,
//! and brings each in turn to that version, upstream first. So a table that reads both a base table and a dynamic table
//! over it sees the two at one moment. Each table commits by itself, with its frontier and its line of history.

mod history;
mod schedule;
mod step;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

pub use history::{Run, RunState, Trigger};
pub use schedule::{Schedule, current_as_of, is_suspended};
pub(super) use step::{Step, Target, with_columns_of};
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::interrupt::Interrupt;
use super::locks::HeldLocks;
use crate::catalog::{Object, ObjectId};
use crate::storage::Snapshot;
use crate::types::limits::MAX_NESTING_DEPTH;
use crate::types::{Error, Result};

/// Some dynamic tables with those upstream of them, each after those that it reads.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<(Arc<Object>, Vec<ObjectId>)>,
}

impl Graph {
    pub fn of(engine: &Arc<Engine>, tables: &[Arc<Object>]) -> Result<Self> {
        let (mut graph, snapshot) = (Self::default(), engine.store.snapshot());
        tables.iter().try_for_each(|table| graph.add(engine, &snapshot, table, &mut Vec::new()))?;
        Ok(graph)
    }

    fn add(
        &mut self,
        engine: &Arc<Engine>,
        snapshot: &Snapshot,
        table: &Arc<Object>,
        path: &mut Vec<ObjectId>,
    ) -> Result<()> {
        if self.nodes.iter().any(|(known, _)| known.id == table.id) {
            return Ok(());
        }
        if path.contains(&table.id) || path.len() > MAX_NESTING_DEPTH {
            return Err(Error::semantic(format!(
                "Dynamic table '{}' reads itself, directly or through others.",
                table.name
            )));
        }
        // A query that no longer binds has no sources. Its own refresh reports why.
        let step = Step::new(engine, table, Target::now(engine), None);
        let sources = step.and_then(|step| step.sources()).unwrap_or_default();
        let upstream = sources.iter().filter_map(|id| snapshot.catalog.get(*id));
        let upstream: Vec<_> = upstream
            .filter(|it| it.as_dynamic().is_some() && !it.is_unscheduled() && !table.is_unscheduled())
            .collect();
        path.push(table.id);
        upstream.iter().try_for_each(|source| self.add(engine, snapshot, source, path))?;
        path.pop();
        self.nodes.push((Arc::clone(table), upstream.iter().map(|source| source.id).collect()));
        Ok(())
    }

    /// Refreshes every table. A failure is that table's outcome, and holds back only those downstream of it.
    pub async fn refresh(&self, engine: &Arc<Engine>, trigger: Trigger, interrupt: &Interrupt) -> Result<Refreshed> {
        let mut locks = engine.locks.holder(engine.store.counters.ids(1));
        let mut ids: Vec<_> = self.nodes.iter().map(|(table, _)| table.id).collect();
        ids.sort();
        for id in ids {
            interrupt.guard(locks.acquire(id, Duration::MAX)).await?;
        }
        let (target, mut failed, mut runs) = (Target::now(engine), HashSet::new(), Vec::new());
        for (table, upstream) in &self.nodes {
            // As it is now that it is locked.
            let Some(table) = engine.store.snapshot().catalog.get(table.id).cloned() else { continue };
            let mut run = Run::new(&table, trigger, target.time, engine.store.clock.now());
            let outcome = match upstream.iter().any(|source| failed.contains(source)) {
                true => Err(None),
                false => Self::refresh_one(engine, &table, target, interrupt, &mut run).await.map_err(Some),
            };
            if let Err(error) = &outcome {
                failed.insert(table.id);
                run.fail(error.as_ref(), engine.store.clock.now());
                engine.store.commit(|draft| run.record_failure(draft, table.id)).await?;
            }
            runs.push((table, run, outcome.err().flatten()));
        }
        Ok(Refreshed { target, runs, _locks: locks })
    }

    async fn refresh_one(
        engine: &Arc<Engine>,
        table: &Arc<Object>,
        target: Target,
        interrupt: &Interrupt,
        run: &mut Run,
    ) -> Result<()> {
        let (after, changes) = Step::new(engine, table, target, Some(interrupt))?.run(run).await?;
        let evolved = (after != *table).then(|| crate::storage::Change::Replace { before: Arc::clone(table), after });
        engine.store.commit_changes(evolved.into_iter().chain(changes)).await
    }
}

/// The tables stay at the target for as long as this is held.
pub(super) struct Refreshed {
    pub target: Target,
    pub runs: Vec<(Arc<Object>, Run, Option<Error>)>,
    _locks: HeldLocks,
}

impl Refreshed {
    /// The first failure, as the error of the statement that asked for the refresh.
    pub fn check(&self) -> Result<()> {
        let failure = self.runs.iter().find_map(|(table, _, error)| Some((table, error.as_ref()?)));
        failure.map_or(Ok(()), |(table, error)| {
            Err(error
                .clone()
                .with_hint(format!("The refresh of dynamic table {} failed. It keeps its contents.", table.name)))
        })
    }
}

impl Engine {
    /// Runs a scheduled refresh. Failures of single tables go to their history.
    pub async fn refresh_on_schedule(self: &Arc<Self>, tables: &[Arc<Object>]) -> Result<()> {
        let interrupt =
            Interrupt::new(CancellationToken::new(), crate::types::Settings::default().statement_timeout_seconds);
        Graph::of(self, tables)?.refresh(self, Trigger::Scheduled, &interrupt).await.map(drop)
    }
}
