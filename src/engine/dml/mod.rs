//! INSERT, UPDATE, DELETE, MERGE and TRUNCATE.

mod writer;

use std::sync::Arc;

use futures::TryStreamExt;
use itertools::Itertools;
use roaring::RoaringBitmap;
use writer::{Counts, TableWriter};

use super::load::RejectedRow;
use super::workers::Recipe;
use super::{Execution, Outcome};
use crate::binder::{Action, Binder, BoundDml, Dml, DmlKind, Reads};
use crate::catalog::{Object, ObjectKind};
use crate::storage::{Change, RecordLog, SegmentId, TableWrite};
use crate::syntax::Source;
use crate::types::{Error, ObjectName, Result, ResultColumn, Rows, ValueType};

pub(super) async fn run(execution: &mut Execution, source: &Source, dml: Dml<'_>) -> Result<Outcome> {
    let (bound, counts) = write(execution, source, Recipe::of_statement(source), |binder| binder.dml(dml)).await?;
    let total = |count: fn(&Counts) -> u64| counts.iter().map(count).sum::<u64>();
    let (inserted, updated, deleted) = (total(|c| c.inserted), total(|c| c.updated), total(|c| c.deleted));
    let count_of = |action: &Action| match action {
        Action::Insert => ("number of rows inserted".to_owned(), inserted),
        Action::Update => ("number of rows updated".to_owned(), updated),
        Action::Delete => ("number of rows deleted".to_owned(), deleted),
    };
    let (command, cells) = match &bound.kind {
        DmlKind::Insert => ("INSERT", vec![count_of(&Action::Insert)]),
        DmlKind::MultiTableInsert => {
            let tables = bound.targets.iter().zip(&counts);
            (
                "INSERT",
                tables
                    .map(|(table, counts)| (format!("number of rows inserted into {}", table.name), counts.inserted))
                    .collect(),
            )
        }
        DmlKind::Update => {
            let multi_joined = ("number of multi-joined rows updated".to_owned(), total(|c| c.multi_joined));
            ("UPDATE", vec![count_of(&Action::Update), multi_joined])
        }
        DmlKind::Delete => ("DELETE", vec![count_of(&Action::Delete)]),
        DmlKind::Merge(actions) => ("MERGE", actions.iter().map(count_of).collect()),
    };
    let columns = cells.iter().map(|(name, _)| ResultColumn::new(name, ValueType::I64)).collect();
    let summary = Rows::from_values(columns, [cells.iter().map(|(_, count)| (*count).into()).collect()])?;
    Ok(Outcome::Done { command: command.into(), count: Some(inserted + updated + deleted), summary })
}

struct Written {
    kind: DmlKind,
    targets: Vec<Arc<Object>>,
}

/// Binds under the locks that the statement needs, runs it, and stages its writes and its streams' offsets.
async fn write(
    execution: &mut Execution,
    source: &Source,
    recipe: Recipe,
    bind: impl Fn(&Binder) -> Result<BoundDml> + Sync,
) -> Result<(Written, Vec<Counts>)> {
    let (bound, reads) = bind_locked(execution, source, &bind).await?;
    let (kind, targets) = (bound.kind.clone(), bound.targets.clone());
    let (writes, counts) = execution.write_rows(bound, &reads, recipe).await?;
    let to = execution.stream_horizon();
    let offsets = reads.streams.into_iter().map(|(stream, from)| Change::Consume { stream, from, to });
    execution.stage(writes.into_iter().map(Change::Write).chain(offsets));
    Ok((Written { kind, targets }, counts))
}

/// Only binding tells which locks are needed, and a plan is valid only if it was bound under them.
async fn bind_locked(
    execution: &mut Execution,
    source: &Source,
    bind: &(impl Fn(&Binder) -> Result<BoundDml> + Sync),
) -> Result<(BoundDml, Reads)> {
    loop {
        let (bound, reads) = execution.bind(source, bind).await?;
        let deletes = bound.overwrite || !matches!(bound.kind, DmlKind::Insert | DmlKind::MultiTableInsert);
        let tables = bound.targets.iter().filter(|_| deletes).map(|table| table.id);
        if !execution.lock(tables.chain(reads.streams.keys().copied()).collect()).await? {
            return Ok((bound, reads));
        }
    }
}

fn every_row(execution: &Execution, table: crate::catalog::ObjectId) -> Vec<(SegmentId, RoaringBitmap)> {
    execution.snapshot.table(table).parts().iter().map(|part| (part.segment.id, part.positions())).collect()
}

pub(super) async fn truncate(execution: &mut Execution, name: &ObjectName, if_exists: bool) -> Result<Outcome> {
    let table = loop {
        let resolver = execution.resolver("TRUNCATE");
        if if_exists && resolver.find(ObjectKind::Table, name)?.is_none() {
            return Outcome::executed("TRUNCATE TABLE");
        }
        let table = Arc::clone(resolver.get(ObjectKind::Table, name)?);
        if !execution.lock(vec![table.id]).await? {
            break table;
        }
    };
    let definition = table.as_table().cloned().ok_or_else(|| Error::internal("not a table"))?;
    let deleted = every_row(execution, table.id);
    if !deleted.is_empty() {
        execution.stage([Change::Write(TableWrite { table: table.id, definition, added: Vec::new(), deleted })]);
    }
    let forget = execution.snapshot.load_history(table.id).forget_all();
    execution.stage(forget.map(|forget| Change::History(table.id, forget)));
    execution.stage(RecordLog::clearing::<RejectedRow>(&execution.snapshot, table.id).map(Change::Log));
    Outcome::executed("TRUNCATE TABLE")
}

impl Execution {
    /// Runs the statement's query and writes its rows. Nothing is staged yet.
    pub(super) async fn write_rows(
        &mut self,
        bound: BoundDml,
        reads: &Reads,
        recipe: Recipe,
    ) -> Result<(Vec<TableWrite>, Vec<Counts>)> {
        let BoundDml { kind, targets, overwrite, rows } = bound;
        let mut writers =
            targets.iter().map(|table| TableWriter::new(self, table, &kind)).collect::<Result<Vec<_>>>()?;
        let mut rows = self.start_shared(rows, reads, recipe).await?;
        let consume = async {
            while let Some(batch) = rows.batches.try_next().await? {
                writer::route(&batch, &kind, &mut writers)?;
            }
            Ok(())
        };
        self.interrupt.guard(consume).await?;
        let ambiguous = writers.iter().find_map(TableWriter::ambiguous_row);
        if let Some(row) = ambiguous {
            return Err(writer::duplicate_row_error(self, row).await?);
        }
        let (mut writes, counts): (Vec<_>, Vec<_>) =
            writers.into_iter().map(TableWriter::finish).process_results(|done| done.unzip())?;
        if overwrite {
            writes.iter_mut().for_each(|write| write.deleted = every_row(self, write.table));
        }
        writes.retain(|write| !write.added.is_empty() || !write.deleted.is_empty());
        Ok((writes, counts))
    }

    /// Stages the rows of `query` as the first contents of `table`, which the caller creates in the same commit.
    pub async fn fill_new_table(
        &mut self,
        source: &Source,
        table: &Arc<Object>,
        query: &sqlparser::ast::Query,
    ) -> Result<()> {
        let recipe = Recipe::Fill(Arc::clone(source.text()), Arc::clone(table));
        write(self, source, recipe, |binder| binder.fill(table, query)).await.map(drop)
    }
}
