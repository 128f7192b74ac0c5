//! Tells scans which keys a join can match, so that they drop other rows before reading the rest of their columns.
//!
//! A hash join reads its whole left side first. Its keys are collected on the way, and the scans that the right
//! side's key comes from wait for them. The key is followed down only through nodes for which dropping a row early
//! changes nothing but rows with that same key, all of which the join would drop.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, NullEquality, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{TryStreamExt, stream};

use crate::engine::adapter::Adapter;
use crate::engine::forgetting::Forget;
use crate::storage::{JoinKeys, KeySet, SegmentScanExec};
use crate::types::limits::MAX_FILTERING_KEYS;

type Plan = Arc<dyn ExecutionPlan>;

/// `plan` must be final, and must run only once.
pub(in crate::engine) fn with_key_filters(plan: Plan) -> Result<Plan> {
    let filtered = plan.transform_up(|node| {
        let Some(join) = node.downcast_ref::<HashJoinExec>().filter(|join| drops_unmatched_right_rows(join)) else {
            return Ok(Transformed::no(node));
        };
        let (mut left, mut right) = (Arc::clone(join.left()), Arc::clone(join.right()));
        for (own, other) in join.on() {
            // Equal floats can differ in their bits.
            let is_exact = !own.data_type(&left.schema())?.is_floating();
            let Some(column) = position(other).filter(|_| is_exact && !is_volatile(own)) else { continue };
            let keys = Arc::new(JoinKeys::new());
            let filtered = among(right, column, &keys)?;
            if filtered.transformed {
                left = Arc::new(CollectKeys { input: left, key: Arc::clone(own), keys });
            }
            right = filtered.data;
        }
        join.builder().with_new_children(vec![left, right])?.build_exec().map(Transformed::yes)
    });
    Ok(filtered?.data)
}

fn drops_unmatched_right_rows(join: &HashJoinExec) -> bool {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, RightSemi};
    matches!(join.join_type(), Inner | Left | LeftSemi | LeftAnti | LeftMark | RightSemi)
        && *join.partition_mode() == PartitionMode::CollectLeft
        && join.null_equality() == NullEquality::NullEqualsNothing
        && !join.null_aware
}

fn position(expr: &Arc<dyn PhysicalExpr>) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

/// The plan, free to leave out the rows whose `column` is none of `keys`.
fn among(plan: Plan, column: usize, keys: &Arc<JoinKeys>) -> Result<Transformed<Plan>> {
    if let Some(scan) = plan.downcast_ref::<SegmentScanExec>() {
        return Ok(Transformed::yes(Arc::new(scan.among(column, keys)?)));
    }
    let mut sources = sources(&plan, column).into_iter();
    plan.map_children(|input| match sources.next().flatten() {
        Some(column) => among(input, column, keys),
        None => Ok(Transformed::no(input)),
    })
}

/// For each input of the node, the column that may be filtered in place of its own `column`.
fn sources(node: &Plan, column: usize) -> Vec<Option<usize>> {
    if node.fetch().is_some() {
        Vec::new()
    } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let numbers_rows = projection.expr().iter().any(|own| is_volatile(&own.expr));
        vec![position(&projection.expr()[column].expr).filter(|_| !numbers_rows)]
    } else if let Some(filter) = node.downcast_ref::<FilterExec>().filter(|it| !is_volatile(it.predicate())) {
        vec![Some(filter.projection().as_ref().map_or(column, |chosen| chosen[column]))]
    } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let is_plain = !aggregate.group_expr().has_grouping_set() && aggregate.limit_options().is_none();
        vec![aggregate.group_expr().expr().get(column).and_then(|(key, _)| position(key)).filter(|_| is_plain)]
    } else if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        join_sources(join, join.projection.as_ref().map_or(column, |chosen| chosen[column])).into()
    } else if passes_rows_on(node) {
        vec![Some(column); node.children().len()]
    } else {
        Vec::new()
    }
}

fn passes_rows_on(node: &Plan) -> bool {
    node.is::<RepartitionExec>()
        || node.is::<CoalescePartitionsExec>()
        || node.is::<CooperativeExec>()
        || node.is::<UnionExec>()
        || node.is::<Forget>()
        || node.is::<Adapter>()
        || node.is::<CollectKeys>()
}

fn join_sources(join: &HashJoinExec, column: usize) -> [Option<usize>; 2] {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, Right, RightAnti, RightMark, RightSemi};
    let [left_width, right_width] = [join.left(), join.right()].map(|side| side.schema().fields().len());
    // A side that the join pads with NULLs is left alone.
    let (side, column) = match join.join_type() {
        Inner | Left | LeftSemi | LeftAnti | LeftMark if column < left_width => (0, column),
        Inner | Right if column >= left_width => (1, column - left_width),
        RightSemi | RightAnti | RightMark if column < right_width => (1, column),
        _ => return [None; 2],
    };
    let mut pairs = join.on().iter().map(|(left, right)| [position(left), position(right)]);
    let equated =
        pairs.find(|pair| pair[side] == Some(column) && matches!(join.join_type(), Inner | LeftSemi | RightSemi));
    equated.unwrap_or_else(|| [0, 1].map(|own| (own == side).then_some(column)))
}

/// Passes on the one partition of its input, and sets `keys` when that ends.
#[derive(Debug)]
struct CollectKeys {
    input: Plan,
    key: Arc<dyn PhysicalExpr>,
    keys: Arc<JoinKeys>,
}

/// Adds the batch's keys, unless there are too many already.
fn collect(numbers: &mut Vec<i64>, key: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<()> {
    if numbers.len() <= MAX_FILTERING_KEYS {
        let keys = key.evaluate(batch)?.into_array(batch.num_rows())?;
        let all = KeySet::numbers(&keys)?;
        match keys.nulls() {
            Some(nulls) => numbers.extend(nulls.valid_indices().map(|row| all[row])),
            None => numbers.extend_from_slice(&all),
        }
    }
    Ok(())
}

impl DisplayAs for CollectKeys {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.name(), self.key)
    }
}

impl ExecutionPlan for CollectKeys {
    fn name(&self) -> &str {
        "CollectKeys"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        visit(&self.key)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("CollectKeys needs an input"))?;
        Ok(Arc::new(Self { input, key: Arc::clone(&self.key), keys: Arc::clone(&self.keys) }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let start =
            (self.input.execute(partition, context)?, Vec::new(), Arc::clone(&self.key), Arc::clone(&self.keys));
        let batches = stream::try_unfold(start, |(mut input, mut numbers, key, keys)| async move {
            let Some(batch) = input.try_next().await? else {
                let set = (numbers.len() <= MAX_FILTERING_KEYS).then(|| KeySet::new(&numbers));
                return keys.set(set).map(|()| None).map_err(|_| internal_datafusion_err!("a join ran twice"));
            };
            collect(&mut numbers, &key, &batch)?;
            Ok(Some((batch, (input, numbers, key, keys))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
