//! Keeps DataFusion from relying, after an outer join, a union or an aggregate, on what is no longer true.
//!
//! It remembers that a column is constant, or equal to an expression, even when a join pads that column with NULLs.
//! It would then skip sorting by the column, or group by it as if it were sorted. It also leaves such a column out when
//! it sorts one input of a union, and then finds the union unsorted. And it takes a group's key to stay at its position
//! through a projection, so it drops the sort keys after whichever column lands there. A node in those places passes the
//! rows on and claims to know nothing of them.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Statistics, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

/// It must run before any rule that reads what a plan knows of its rows.
#[derive(Debug)]
pub(super) struct AddForgetting;

impl PhysicalOptimizerRule for AddForgetting {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let needs_order = |node: &Arc<dyn ExecutionPlan>| node.required_input_ordering().iter().any(Option::is_some);
        let sorts = plan.exists(|node| Ok(node.is::<SortExec>() || needs_order(node)))?;
        let guarded = plan.transform_up(|node| {
            if sorts && node.is::<UnionExec>() {
                return node.map_children(|input| Ok(Transformed::yes(Forget::above(input))));
            }
            let kind = (node.downcast_ref::<HashJoinExec>().map(|join| *join.join_type()))
                .or_else(|| node.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type()))
                .or_else(|| node.downcast_ref::<SortMergeJoinExec>().map(SortMergeJoinExec::join_type));
            let ends_groups =
                node.downcast_ref::<AggregateExec>().is_some_and(|it| *it.mode() != AggregateMode::Partial);
            Ok(if kind.is_some_and(JoinType::is_outer) || (sorts && ends_groups) {
                Transformed::yes(Forget::above(node))
            } else {
                Transformed::no(node)
            })
        });
        Ok(guarded?.data)
    }

    fn name(&self) -> &str {
        "add_forgetting"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[derive(Debug)]
pub(super) struct Forget {
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl Forget {
    pub fn above(input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let nothing_known = EquivalenceProperties::new(input.schema());
        Arc::new(Self {
            properties: PlanProperties::clone(input.properties()).with_eq_properties(nothing_known).into(),
            input,
        })
    }
}

impl DisplayAs for Forget {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Forget {
    fn name(&self) -> &str {
        "Forget"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        children.pop().map(Self::above).ok_or_else(|| internal_datafusion_err!("Forget needs an input"))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(&self, inputs: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        Ok(inputs.first().map_or_else(|| Arc::new(Statistics::new_unknown(&self.schema())), Arc::clone))
    }
}
