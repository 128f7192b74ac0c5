//! One refresh of one dynamic table.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Run;
use crate::binder::{Analysis, not_initialized};
use crate::catalog::{Column, ColumnId, Definition, Dynamic, Object, ObjectId, Table, Version};
use crate::engine::interrupt::Interrupt;
use crate::engine::objects::columns;
use crate::engine::workers::Recipe;
use crate::engine::{Engine, Execution};
use crate::storage::{Change, Frontier, Interval};
use crate::types::{Error, Result, Settings};

/// The moment that a refresh brings its tables to.
#[derive(Debug, Clone, Copy)]
pub(in crate::engine) struct Target {
    pub version: Version,
    pub time: i128,
}

impl Target {
    pub fn now(engine: &Engine) -> Self {
        let snapshot = engine.store.snapshot();
        Self { version: snapshot.version, time: engine.store.clock.now().max(snapshot.time) }
    }
}

pub(in crate::engine) struct Step {
    execution: Execution,
    table: Arc<Object>,
    target: Target,
}

fn dynamic_of(table: &Object) -> Result<&Dynamic> {
    table.as_dynamic().ok_or_else(|| Error::internal("not a dynamic table"))
}

impl Step {
    /// The table need not be in the catalog yet.
    pub fn new(
        engine: &Arc<Engine>,
        table: &Arc<Object>,
        target: Target,
        interrupt: Option<&Interrupt>,
    ) -> Result<Self> {
        let mut execution = Execution::as_owner(engine, table, CancellationToken::new())?;
        let mut settings = Settings::default();
        dynamic_of(table)?.parameters.iter().try_for_each(|(name, value)| settings.set(name, Some(value)))?;
        let environment = &mut execution.session.environment;
        (environment.settings, environment.now) = (settings.into(), target.time);
        if let Some(interrupt) = interrupt {
            execution.interrupt = interrupt.clone();
        }
        Ok(Self { execution, table: Arc::clone(table), target })
    }

    pub fn sources(&self) -> Result<Vec<ObjectId>> {
        let source = self.execution.source("".into())?;
        self.execution.bind_now(&source, |binder| binder.dynamic_sources(&self.table, self.target.version))
    }

    pub fn analyse(&self) -> Result<Analysis> {
        let source = self.execution.source("".into())?;
        self.execution.bind_now(&source, |binder| binder.analyse_dynamic(&self.table, self.target.version))
    }

    /// The table with the columns that its query now has, and the changes that refresh it.
    pub async fn run(mut self, run: &mut Run) -> Result<(Arc<Object>, Vec<Change>)> {
        let analysis = self.analyse()?;
        self.check_initialized(&analysis.sources)?;
        let (table, snapshot) =
            (Arc::new(with_columns_of(&self.table, &analysis)?), Arc::clone(&self.execution.snapshot));
        let read_up_to = |id: &ObjectId| (*id, snapshot.version_to_refresh_from(*id, self.target.version));
        let frontier = Frontier {
            data_timestamp: self.target.time,
            sources: analysis.sources.iter().map(read_up_to).collect(),
            signature: snapshot.signature(&table, &analysis.sources),
            uses_clock: analysis.uses_clock,
        };
        let previous = snapshot.frontier(table.id)?;
        run.reinitialized_because = previous.as_ref().and_then(|old| self.obstacle(old, &frontier)).map(str::to_owned);
        let since = previous.as_ref().filter(|_| run.reinitialized_because.is_none());
        let has_changed = |(id, through): &(_, Version)| {
            let after = since.and_then(|since| since.version_of(*id));
            after.is_none_or(|after| snapshot.table(*id).was_written(Interval { after, through: *through }))
        };
        let mut changes = vec![frontier.saved_for(table.id)?];
        if since.is_none() || frontier.uses_clock || frontier.sources.iter().any(has_changed) {
            let is_incremental = dynamic_of(&table)?.is_incremental;
            if let Some(obstacle) = analysis.obstacle.as_ref().filter(|_| is_incremental) {
                return Err(
                    Error::semantic(obstacle).with_hint("Create the dynamic table again with REFRESH_MODE = FULL.")
                );
            }
            // The old result cannot be computed again once the time in its filters has moved.
            let since = since.filter(|_| !frontier.uses_clock);
            let (change, was_incremental) = self.write(&table, since, run).await?;
            changes.extend(change);
            run.action = match () {
                () if run.reinitialized_because.is_some() => "REINITIALIZE",
                () if is_incremental && (was_incremental || previous.is_none()) => "INCREMENTAL",
                () => "FULL",
            }
            .to_owned();
        }
        (run.query_id, run.ended) = (self.execution.query_id.clone(), self.execution.engine.store.clock.now());
        changes.extend(self.execution.statement_mark());
        changes.extend(run.record(&snapshot, table.id)?);
        Ok((table, changes))
    }

    fn check_initialized(&self, sources: &[ObjectId]) -> Result<()> {
        let snapshot = &self.execution.snapshot;
        let mut sources = sources.iter().filter_map(|id| snapshot.catalog.get(*id));
        let empty = sources.find(|source| source.as_dynamic().is_some() && !snapshot.is_initialized(source.id));
        empty.map_or(Ok(()), |source| Err(not_initialized(source)))
    }

    /// Why the stored rows cannot be brought up to date from the change log.
    fn obstacle(&self, old: &Frontier, new: &Frontier) -> Option<&'static str> {
        let has_expired = |(id, version): &(_, Version)| self.execution.snapshot.table(*id).history_start() > *version;
        if old.signature != new.signature {
            Some("The table's definition, or that of something it reads, has changed.")
        } else {
            old.sources.iter().any(has_expired).then_some("The changes to a base table have expired.")
        }
    }

    /// Also returns whether it worked from the changes alone.
    async fn write(
        &mut self,
        table: &Arc<Object>,
        since: Option<&Frontier>,
        run: &mut Run,
    ) -> Result<(Option<Change>, bool)> {
        let (source, version) = (self.execution.source("".into())?, self.target.version);
        let bind = |since| self.execution.bind_now_with_reads(&source, |binder| binder.refresh(table, version, since));
        // A query whose old result cannot be computed again, or that is nested too deeply, still has a new one.
        let (was_incremental, (bound, reads)) = match since.map(|since| bind(Some(since))) {
            Some(Ok(bound)) => (true, bound),
            _ => (false, bind(None)?),
        };
        let since = since.filter(|_| was_incremental).cloned();
        let recipe = Recipe::Refresh { table: Arc::clone(table), base: version, since };
        let (writes, counts) = self.execution.write_rows(bound, &reads, recipe).await?;
        for counts in counts {
            (run.inserted, run.deleted) = (counts.inserted + counts.updated, counts.deleted + counts.updated);
        }
        Ok((writes.into_iter().next().map(Change::Write), was_incremental))
    }
}

/// A column keeps its id, and so its stored values, for as long as it keeps its name and type.
pub(in crate::engine) fn with_columns_of(object: &Object, analysis: &Analysis) -> Result<Object> {
    let (old, declared) =
        (object.as_table().ok_or_else(|| Error::internal("not a table"))?, &dynamic_of(object)?.declared);
    let results = &analysis.query.columns;
    if !declared.is_empty() {
        columns::check_count(declared.len(), results.len())?;
    }
    let mut table = Table { columns: Vec::new(), ..Table::clone(old) };
    for (index, (result, collation)) in results.iter().zip(&analysis.query.collations).enumerate() {
        let declared = declared.get(index);
        let name = declared.map_or(&result.name, |declared| &declared.name);
        let sql = declared.and_then(|declared| declared.sql).unwrap_or_else(|| columns::declared_type(result.sql()));
        let column = old.column(name).filter(|old| old.sql == sql).cloned().unwrap_or_else(|| {
            let id = table.next_column_id;
            table.next_column_id = ColumnId(id.0 + 1);
            Column {
                comment: declared.and_then(|declared| declared.comment.clone()),
                ..Column::new(id, name.clone(), sql)
            }
        });
        table.columns.push(Column { collation: collation.clone().filter(|_| sql.is_text()), ..column });
    }
    columns::check_distinct(table.columns.iter().map(|column| &column.name))?;
    let is_same = table == **old;
    Ok(Object { definition: Definition::Table(if is_same { Arc::clone(old) } else { table.into() }), ..object.clone() })
}
