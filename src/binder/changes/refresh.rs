//! The query that refreshes a dynamic table. Its rows are those of a MERGE, which `binder::dml` describes.
//!
//! Every refresh compares some new rows with some stored ones by identity, and writes only those that differ:
//!
//! | Refresh               | New rows                       | Stored rows                  |
//! |-----------------------|--------------------------------|------------------------------|
//! | incremental           | those that arrived             | those whose identity is gone |
//! | first, or reinitialize | all                           | all                          |
//! | full                  | all, identified by their values | all                         |

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, lit};
use itertools::Itertools;

use super::constructs::{constructs_of, shows_time};
use super::identity::digest;
use super::repeatable::{Reach, is_repeatable};
use super::{Parts, Refresh, Splitter, is_empty, rows_scanned};
use crate::binder::expr::if_else;
use crate::binder::from::{ROW_SEQUENCE, Scanned};
use crate::binder::plan::{self, column};
use crate::binder::scope::{Names, Relation};
use crate::binder::{Action, Binder, BoundDml, BoundQuery, DmlKind};
use crate::catalog::{Object, ObjectId, Version};
use crate::functions::core::cast::cast;
use crate::functions::{Kernel, Typed};
use crate::storage::{Frontier, Interval};
use crate::types::{Error, Result, SqlType, ValueType};

/// What binding a dynamic table's query tells of it.
pub struct Analysis {
    pub query: BoundQuery,
    /// The tables, views and functions that it reads.
    pub sources: Vec<ObjectId>,
    pub uses_clock: bool,
    /// Why it cannot be refreshed incrementally.
    pub obstacle: Option<String>,
}

/// Rows to store, before they are compared with those that are stored.
pub(super) struct NewRows {
    pub plan: LogicalPlan,
    pub identity: Expr,
    /// See `totals`.
    pub totals: Expr,
    pub replaces: Replaces,
}

/// The stored rows that new ones take the place of.
pub(super) enum Replaces {
    All,
    /// Those whose identities are in this plan's one column.
    Listed(Box<LogicalPlan>),
    /// Each new row has met its stored one, and has the action, segment, position and row id that write it.
    Paired(Box<[Expr; 4]>),
}

impl Binder<'_> {
    /// Binds the table's query with its base tables as they were at `base`, and other dynamic tables as they are.
    fn dynamic_query(&self, table: &Object, base: Version) -> Result<(Relation, Box<sqlparser::ast::Query>)> {
        let dynamic = table.as_dynamic().ok_or_else(|| Error::internal("not a dynamic table"))?;
        self.context.refresh_base.set(Some(base));
        self.within(table, &dynamic.query, |binder, source| {
            let query = source.cursor().query()?;
            Ok((binder.relation(&query, Names::NONE)?, query))
        })
    }

    /// The `sources` of its [`Analysis`], for less work.
    pub fn dynamic_sources(&self, table: &Object, base: Version) -> Result<Vec<ObjectId>> {
        self.dynamic_query(table, base)?;
        Ok(self.context.reads.borrow().objects.iter().copied().unique().collect())
    }

    pub fn analyse_dynamic(&self, table: &Object, base: Version) -> Result<Analysis> {
        let (relation, query) = self.dynamic_query(table, base)?;
        if self.context.reads.borrow().uses_files {
            return Err(Error::semantic("Dynamic tables do not support queries with stages or external tables."));
        }
        let catalog = &self.context.snapshot.catalog;
        let (sources, uses_clock) = {
            let reads = self.context.reads.borrow();
            (reads.objects.iter().copied().unique().collect_vec(), reads.uses_clock)
        };
        let constructs = [constructs_of(&query), self.constructs_in(&sources)?].concat();
        let worst = constructs.into_iter().max_by_key(|construct| construct.refresh);
        if let Some(construct) = worst.filter(|construct| construct.refresh == Refresh::Impossible) {
            return Err(Error::semantic(format!("Dynamic tables do not support queries with {}.", construct.name)));
        }
        let is_full =
            |id: &&ObjectId| catalog.get(**id).and_then(|it| it.as_dynamic()).is_some_and(|it| !it.is_incremental);
        let obstacle = (worst.filter(|construct| construct.refresh == Refresh::Full).map(|construct| construct.name))
            .or(is_volatile(&relation.plan)?.then_some("non-deterministic functions or sequences"))
            .or(uses_seq(&relation.plan).then_some("the SEQ column of FLATTEN"))
            .or(shows_time(&query).then_some("the current time in the select list"))
            .or(sources.iter().find(is_full).map(|_| "an upstream dynamic table that is refreshed in full"))
            .map(super::untrackable)
            .or_else(|| self.rehearse(&relation.plan).err())
            .map(|error| error.text().to_owned());
        Ok(Analysis { query: self.finish(relation)?, sources, uses_clock, obstacle })
    }

    /// Splits the plan as if nothing had changed, which finds the nodes that cannot be split.
    fn rehearse(&self, plan: &LogicalPlan) -> Result<()> {
        Splitter { binder: self, tables: &|_| Ok(Parts::default()) }.split(plan).map(drop)
    }

    /// Brings the table from `since`, or from whatever it holds, up to `base`.
    pub fn refresh(&self, table: &Arc<Object>, base: Version, since: Option<&Frontier>) -> Result<BoundDml> {
        let Relation { plan, scope } = self.dynamic_query(table, base)?.0;
        let definition = table.as_table().ok_or_else(|| Error::internal("not a table"))?;
        let stored_as = |(value, stored): (Typed, &crate::catalog::Column)| cast(value, stored.sql, self.settings());
        let values: Vec<_> = scope.values().into_iter().zip(&definition.columns).map(stored_as).try_collect()?;
        let new_rows = match table.as_dynamic().is_some_and(|dynamic| dynamic.is_incremental) {
            true => self.changed_rows(table, &plan, base, since)?,
            false => self.identified_by_value(plan, &values)?,
        };
        let bound = self.differences(table, new_rows, values)?;
        self.context.reads.borrow_mut().input_rows = rows_scanned(&bound.rows.plan)?;
        Ok(bound)
    }

    fn changed_rows(
        &self,
        table: &Object,
        plan: &LogicalPlan,
        base: Version,
        since: Option<&Frontier>,
    ) -> Result<NewRows> {
        if since.is_some() && !is_repeatable(plan) {
            return Err(super::untrackable("rows that depend on the order of other rows"));
        }
        let snapshot = self.context.snapshot;
        let tables = |id| {
            let (data, through) = (snapshot.table(id), snapshot.version_to_refresh_from(id, base));
            let Some(frontier) = since else { return Ok(Parts { kept: data.parts_at(through), ..Parts::default() }) };
            let after = frontier.version_of(id).ok_or_else(|| Error::internal("a source is not in the frontier"))?;
            let interval = Interval { after, through };
            Ok(Parts { kept: data.kept(interval), gone: data.gone(interval), arrived: data.arrived(interval) })
        };
        let splitter = Splitter { binder: self, tables: &tables };
        if let Some(rows) = splitter.running_totals(plan, since.map(|_| table))? {
            return Ok(rows);
        }
        let split = splitter.split(plan)?;
        let (identity, Parts { kept, gone, arrived }) = (digest(vec![column(&split.id)]), split.parts);
        Ok(match since {
            None => NewRows { plan: kept, identity, totals: no_totals(), replaces: Replaces::All },
            Some(_) => {
                let ids = plan::project(gone.clone(), vec![identity.clone().alias(self.context.fresh_name())])?;
                NewRows {
                    plan: arrived,
                    identity,
                    totals: no_totals(),
                    replaces: Replaces::Listed(super::empty_if(is_empty(&gone), ids).into()),
                }
            }
        })
    }

    /// Equal rows are told apart by a number.
    fn identified_by_value(&self, rows: LogicalPlan, values: &[Typed]) -> Result<NewRows> {
        let (content, number) = (self.context.fresh_name(), self.context.fresh_name());
        let rows =
            plan::extend(rows, [digest(values.iter().map(|value| value.expr.clone()).collect()).alias(&content)])?;
        let numbering = plan::running(row_number_udwf(), Vec::new(), vec![column(&content)], Vec::new());
        let number_as_count = datafusion::logical_expr::cast(column(&number), arrow::datatypes::DataType::Int64);
        Ok(NewRows {
            plan: plan::window(rows, vec![numbering.alias(&number)])?,
            identity: digest(vec![column(content), number_as_count]),
            totals: no_totals(),
            replaces: Replaces::All,
        })
    }

    /// A table's rows with its hidden columns, identity and totals, last.
    pub(super) fn stored_with_hidden(&self, table: &Object) -> Result<(Scanned, [Expr; 2])> {
        let definition = table.as_table().ok_or_else(|| Error::internal("not a table"))?;
        let scanned =
            self.scan_columns(table, definition.stored_columns(), self.context.snapshot.table(table.id).parts())?;
        let hidden = scanned.relation.scope.values().into_iter().skip(definition.columns.len()).map(|value| value.expr);
        let hidden =
            hidden.collect_array().ok_or_else(|| Error::internal("a dynamic table lacks its hidden columns"))?;
        Ok((scanned, hidden))
    }

    fn differences(&self, table: &Arc<Object>, new_rows: NewRows, mut values: Vec<Typed>) -> Result<BoundDml> {
        values.extend([new_rows.identity, new_rows.totals].map(|expr| Typed::new(expr, SqlType::BINARY)));
        let listed = match new_rows.replaces {
            Replaces::Paired(pairing) => return self.merge_of(table, new_rows.plan, *pairing, values),
            Replaces::Listed(identities) => Some(*identities),
            Replaces::All => None,
        };
        let new = self.project(new_rows.plan, values.into_iter().map(|value| (String::new(), value)))?;
        let new_values = new.scope.values();
        let new_identity = new_values[new_values.len() - 2].expr.clone();
        let (Scanned { relation: mut stored, segment, position, row_id }, [identity, _]) =
            self.stored_with_hidden(table)?;
        if let Some(listed) = listed {
            let is_listed = plan::columns_of(&listed).into_iter().map(|other| identity.clone().eq(other)).collect_vec();
            stored.plan = super::joins::joined(stored.plan, JoinType::LeftSemi, listed, &is_listed)?;
        }
        let content = |values: &[Typed]| digest(values.iter().map(|value| value.expr.clone()).collect());
        let differs = content(&stored.scope.values()).not_eq(content(&new_values));
        let pairs = plan::join(stored.plan, JoinType::Full, new.plan, [identity.clone().eq(new_identity.clone())])?;
        let action = merge_action(identity.is_null(), new_identity.is_null());
        self.merge_of(table, plan::filter(pairs, [differs])?, [action, segment, position, row_id], new_values)
    }

    fn merge_of(
        &self,
        table: &Arc<Object>,
        rows: LogicalPlan,
        pairing: [Expr; 4],
        values: Vec<Typed>,
    ) -> Result<BoundDml> {
        let [action, segment, position, row_id] = pairing.map(|expr| Typed::new(expr, ValueType::I64));
        let outputs = [action, segment, position].into_iter().chain(values).chain([row_id]).collect();
        let kind = DmlKind::Merge(vec![Action::Insert, Action::Update, Action::Delete]);
        self.bound_dml(kind, vec![Arc::clone(table)], rows, outputs)
    }
}

fn merge_action(is_new: Expr, is_gone: Expr) -> Expr {
    let [insert, update, delete] = [Action::Insert, Action::Update, Action::Delete].map(|action| lit(action as i64));
    if_else(is_new, insert, Some(if_else(is_gone, delete, Some(update))))
}

fn no_totals() -> Expr {
    lit(ScalarValue::BinaryView(None))
}

fn numbers_rows(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if call.name().starts_with(ROW_SEQUENCE))
}

/// FLATTEN's SEQ numbers the input rows of one run of the query. It is harmless as long as nothing reads it.
fn uses_seq(plan: &LogicalPlan) -> bool {
    let reach = Reach::of(plan, &|expr, _| plan::contains(expr, numbers_rows));
    reach.decides || reach.is_in_result_of(plan)
}

/// Whether computing the plan again could give other values.
fn is_volatile(plan: &LogicalPlan) -> Result<bool> {
    let is_volatile = |part: &Expr| Kernel::varies(part) && !numbers_rows(part);
    let found = plan.apply(|node| {
        let has_one = node.expressions().iter().any(|expr| plan::contains(expr, is_volatile));
        Ok(if has_one { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    Ok(found? == TreeNodeRecursion::Stop)
}
