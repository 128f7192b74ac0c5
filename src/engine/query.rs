//! SELECT.

use futures::{FutureExt, StreamExt, TryStreamExt};
use sqlparser::ast::Query;

use super::executor::Size;
use super::workers::{self, Recipe};
use super::{Execution, Outcome, RowStream};
use crate::binder::{BoundQuery, Reads};
use crate::syntax::Source;
use crate::types::{Result, Rows};

pub(super) async fn run(execution: &mut Execution, source: &Source, query: &Query) -> Result<Outcome> {
    let (bound, reads) = execution.bind_with_effects(source, |binder| binder.query(query)).await?;
    let mut rows = execution.start_shared(bound, &reads, Recipe::of_statement(source)).await?;
    if reads.uses_sequences {
        // A value must be on the disk before a client sees it, or a restart could give it out again.
        let store = execution.engine.store.clone();
        let saved = move |batch| {
            let store = store.clone();
            async move { store.commit_changes([]).await.map(|()| batch) }
        };
        rows.batches = rows.batches.and_then(saved).boxed();
    }
    Ok(Outcome::Rows(rows))
}

impl Execution {
    /// Starts a bound query.
    pub async fn start(&self, query: BoundQuery, reads: &Reads) -> Result<RowStream> {
        if self.engine.only_checks() && !super::check::is_one_row(&query.plan) {
            return Ok(Rows { columns: query.columns, batches: Vec::new() }.into());
        }
        let batches = self.interrupt.guard(self.engine.executor.run(&query.plan, self.size_of(reads))).await?;
        Ok(RowStream { columns: query.columns, batches })
    }

    /// The same, on workers if there are any and it is large. `recipe` says how it was bound.
    pub(super) async fn start_shared(&self, query: BoundQuery, reads: &Reads, recipe: Recipe) -> Result<RowStream> {
        if self.engine.cluster.has_workers()
            // Boxed, as every statement would otherwise carry its large future.
            && let Some(batches) = self.interrupt.guard(workers::run(self, &query.plan, reads, recipe).boxed().map(Ok)).await?
        {
            return Ok(RowStream { columns: query.columns, batches });
        }
        self.start(query, reads).await
    }

    pub(super) fn size_of(&self, reads: &Reads) -> Size {
        let is_small = reads.input_rows < self.settings().large_query_rows || reads.needs_row_order;
        match () {
            () if is_small => Size::Small,
            () if self.settings().sort_joins => Size::BeyondMemory,
            () => Size::Large,
        }
    }

    /// Runs a bound query whose result is small.
    pub async fn collect(&self, query: BoundQuery, reads: &Reads) -> Result<Rows> {
        let rows = self.interrupt.guard(self.start(query, reads).await?.collect()).await?;
        if reads.uses_sequences {
            // As for a SELECT: a variable may pass the value on.
            self.engine.store.commit_changes([]).await?;
        }
        Ok(rows)
    }

    /// Runs the text of a query whose result is small.
    pub async fn select(&mut self, sql: &str) -> Result<Rows> {
        let source = self.source(sql.into())?;
        let query = source.cursor().query()?;
        let (bound, reads) = self.bind(&source, |binder| binder.query(&query)).await?;
        self.collect(bound, &reads).await
    }
}
