//! How the result of a query changes when its tables do. Streams, CHANGES and dynamic tables all read it from here.
//!
//! Storage sorts a table's rows over an interval into those that were *kept*, are *gone*, or have *arrived*. This
//! module carries that split up through a plan, node by node, keeping two equations true:
//!
//! ```text
//! old result = kept + gone            new result = kept + arrived
//! ```
//!
//! Every row has an identity, unique within each result: a table row's id, a digest of the two identities that a join
//! paired, a digest of a group's keys. A row that is both gone and arrived under one identity was updated, or else
//! recomputed to the same values.
//!
//! For `a JOIN b` the rows that arrived are `arrived(a) JOIN new(b)` and `kept(a) JOIN arrived(b)`. A part that is
//! known to be empty removes the terms that it is in, so a table that did not change adds no work of its own.

mod constructs;
mod groups;
mod identity;
mod joins;
mod marked;
mod records;
mod refresh;
mod repeatable;
mod totals;

use std::any::Any;
use std::sync::Arc;

use constructs::Refresh;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{EmptyRelation, Expr, FetchType, LogicalPlan, Unnest, Values, lit};
use identity::digest;
use itertools::Itertools;
pub use refresh::Analysis;

use super::Binder;
use super::plan::{self, column};
use super::routine::MORE_ROWS_THAN_ANY_VIEW;
use crate::catalog::ObjectId;
use crate::storage::{ScanPart, TableScan};
use crate::types::limits::MAX_CHANGE_PLAN_NODES;
use crate::types::{Error, Result};

/// Three sets of rows with the same columns.
#[derive(Debug, Clone, Default)]
struct Parts<T> {
    kept: T,
    gone: T,
    arrived: T,
}

impl<T> Parts<T> {
    fn map<U>(self, mut change: impl FnMut(T) -> Result<U>) -> Result<Parts<U>> {
        Ok(Parts { kept: change(self.kept)?, gone: change(self.gone)?, arrived: change(self.arrived)? })
    }
}

/// The parts of a plan's result. Each has the plan's columns and the column `id`.
#[derive(Debug, Clone)]
struct Split {
    parts: Parts<LogicalPlan>,
    id: String,
}

impl Split {
    fn unchanging(rows: LogicalPlan, id: String) -> Self {
        Self { parts: Parts { gone: nothing_like(&rows), arrived: nothing_like(&rows), kept: rows }, id }
    }

    fn is_unchanged(&self) -> bool {
        is_empty(&self.parts.gone) && is_empty(&self.parts.arrived)
    }

    fn old(&self) -> Result<LogicalPlan> {
        both(self.parts.kept.clone(), self.parts.gone.clone())
    }

    fn current(&self) -> Result<LogicalPlan> {
        both(self.parts.kept.clone(), self.parts.arrived.clone())
    }

    fn changed(&self) -> Result<LogicalPlan> {
        both(self.parts.gone.clone(), self.parts.arrived.clone())
    }

    /// Applies a step that makes no rows of no rows.
    fn map(self, id: String, step: impl Fn(LogicalPlan) -> Result<LogicalPlan>) -> Result<Self> {
        let parts = self.parts.map(|part| Ok(empty_if(is_empty(&part), step(part)?)))?;
        Ok(Self { parts, id })
    }
}

fn is_empty(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, .. }))
}

fn nothing_like(plan: &LogicalPlan) -> LogicalPlan {
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema: Arc::clone(plan.schema()) })
}

fn empty_if(is_empty: bool, plan: LogicalPlan) -> LogicalPlan {
    if is_empty { nothing_like(&plan) } else { plan }
}

fn both(first: LogicalPlan, second: LogicalPlan) -> Result<LogicalPlan> {
    match (is_empty(&first), is_empty(&second)) {
        (_, true) => Ok(first),
        (true, false) => Ok(second),
        (false, false) => plan::union(vec![first, second]),
    }
}

fn untrackable(what: &str) -> Error {
    Error::semantic(format!("Change tracking is not supported on queries with {what}."))
}

/// Gives the parts of each table that a plan reads.
type TableParts<'a> = &'a dyn Fn(ObjectId) -> Result<Parts<Vec<ScanPart>>>;

struct Splitter<'a> {
    binder: &'a Binder<'a>,
    tables: TableParts<'a>,
}

impl Splitter<'_> {
    fn split(&self, node: &LogicalPlan) -> Result<Split> {
        let split = match node {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::Projection(projection) => {
                let input = self.split(&projection.input)?;
                // Renamed, since a CTE that is joined to itself is one plan on both sides.
                let (carried, id) = (column(&input.id), self.fresh_name());
                let exprs = [projection.expr.clone(), vec![carried.alias(&id)]].concat();
                input.map(id, |rows| plan::project(rows, exprs.clone()))
            }
            LogicalPlan::Filter(filter) => {
                let input = self.split(&filter.input)?;
                let id = input.id.clone();
                input.map(id, |rows| plan::filter(rows, [filter.predicate.clone()]))
            }
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => self.split(&sort.input),
            // It keeps filters out of a secure view, and takes no row away.
            LogicalPlan::Limit(limit)
                if matches!(limit.get_fetch_type(), Ok(FetchType::Literal(Some(MORE_ROWS_THAN_ANY_VIEW)))) =>
            {
                let input = self.split(&limit.input)?;
                let id = input.id.clone();
                input.map(id, |rows| plan::limit(rows, 0, Some(MORE_ROWS_THAN_ANY_VIEW)))
            }
            LogicalPlan::Union(union) => self.union(&union.inputs),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Values(values) => self.values(values),
            LogicalPlan::EmptyRelation(_) => {
                let id = self.fresh_name();
                Ok(Split::unchanging(plan::extend(node.clone(), [lit(0_i64).alias(&id)])?, id))
            }
            LogicalPlan::RecursiveQuery(_) => Err(untrackable("recursion")),
            _ => Err(untrackable("LIMIT")),
        }?;
        // Each level of grouping reads its input several times, so deep nesting multiplies.
        if is_too_large(&split.parts.arrived) || is_too_large(&split.parts.gone) {
            return Err(untrackable("this many levels of joins, groups and windows"));
        }
        Ok(split)
    }

    fn fresh_name(&self) -> String {
        self.binder.context.fresh_name()
    }

    fn scan(&self, node: &datafusion::logical_expr::TableScan) -> Result<Split> {
        let scan = table_scan(node)?;
        let id = scan.row_id_name().ok_or_else(|| Error::internal("a scan without row ids"))?.to_owned();
        let parts = (self.tables)(scan.table)?.map(|parts| {
            let (has_none, source) = (parts.is_empty(), provider_as_source(Arc::new(scan.with_parts(parts))));
            let rows = LogicalPlan::TableScan(datafusion::logical_expr::TableScan { source, ..node.clone() });
            Ok(empty_if(has_none, rows))
        })?;
        Ok(Split { parts, id })
    }

    fn union(&self, inputs: &[Arc<LogicalPlan>]) -> Result<Split> {
        let (id, mut all) = (self.fresh_name(), Parts::<Vec<_>>::default());
        for (number, input) in inputs.iter().enumerate() {
            let branch = self.split(input)?;
            let identity = digest(vec![lit(number as i64), column(&branch.id)]).alias(&id);
            let exprs = [plan::columns_of(input), vec![identity]].concat();
            let Parts { kept, gone, arrived } =
                branch.map(id.clone(), |rows| plan::project(rows, exprs.clone()))?.parts;
            all.kept.push(kept);
            all.gone.push(gone);
            all.arrived.push(arrived);
        }
        let parts = all.map(|mut branches| {
            let (empty, full): (Vec<_>, Vec<_>) = branches.drain(..).partition(is_empty);
            plan::union(if full.is_empty() { empty.into_iter().take(1).collect() } else { full })
        })?;
        Ok(Split { parts, id })
    }

    fn unnest(&self, node: &Unnest) -> Result<Split> {
        let (input, id) = (self.split(&node.input)?, self.fresh_name());
        let places = node.exec_columns.iter().map(|item| identity::place_in_list(Expr::Column(item.clone())));
        let identity = digest([column(&input.id)].into_iter().chain(places).collect()).alias(&id);
        input.map(id, |rows| {
            let items = plan::unnest(rows, node.exec_columns.clone(), node.options.clone())?;
            plan::extend(items, [identity.clone()])
        })
    }

    fn values(&self, node: &Values) -> Result<Split> {
        let id = self.fresh_name();
        let numbered = node.values.iter().enumerate().map(|(at, row)| [&row[..], &[lit(at as i64)]].concat());
        let number = arrow::datatypes::Field::new(&id, arrow::datatypes::DataType::Int64, true);
        let schema = node.schema.join(&DFSchema::try_from(arrow::datatypes::Schema::new(vec![number]))?)?;
        Ok(Split::unchanging(LogicalPlan::Values(Values { schema: schema.into(), values: numbered.collect() }), id))
    }
}

fn table_scan(node: &datafusion::logical_expr::TableScan) -> Result<Arc<TableScan>> {
    let provider: Arc<dyn Any + Send + Sync> = source_as_provider(&node.source)?;
    provider.downcast().map_err(|_| untrackable("a source that is not a table"))
}

fn is_too_large(plan: &LogicalPlan) -> bool {
    let mut nodes = 0;
    let counted = plan.apply(|_| {
        nodes += 1;
        Ok(if nodes > MAX_CHANGE_PLAN_NODES { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    counted.is_err() || nodes > MAX_CHANGE_PLAN_NODES
}

/// The table rows that a plan reads.
fn rows_scanned(plan: &LogicalPlan) -> Result<u64> {
    let mut rows = 0;
    plan.apply(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            rows += source_as_provider(&scan.source)?.downcast_ref::<TableScan>().map_or(0, TableScan::row_count);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(rows)
}

/// The plan's columns but for these.
fn columns_except(plan: &LogicalPlan, names: &[&str]) -> Vec<Expr> {
    let is_wanted = |own: &Column| !names.contains(&own.name.as_str());
    plan.schema().columns().into_iter().filter(is_wanted).map(Expr::Column).collect_vec()
}
