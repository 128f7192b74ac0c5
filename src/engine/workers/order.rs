//! Keeps rows in order across a shuffle.
//!
//! A plan may rely on a repartition to keep its rows sorted. A shuffle claims to do the same, but mixes the rows of its
//! tasks as they come.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::OrderingRequirements;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};

use crate::engine::adapter::Plan;
use crate::engine::forgetting::Forget;

/// After each repartition that may become a shuffle, the plan knows only what a worker will, and sorts again.
pub(super) fn sorted_after_shuffles(plan: Plan) -> Result<Plan> {
    let rewritten = plan.transform_up(|node| {
        if !(node.is::<RepartitionExec>() && matches!(node.output_partitioning(), Partitioning::Hash(..))) {
            return Ok(Transformed::no(node));
        }
        let (order, received) = (node.output_ordering().cloned(), Forget::above(node));
        Ok(Transformed::yes(match order {
            Some(order) => Arc::new(SortExec::new(order, received).with_preserve_partitioning(true)),
            None => received,
        }))
    });
    Ok(rewritten?.data)
}

/// Whether some node needs its input in an order that this no longer has.
pub(super) fn lacks_order(plan: &Plan) -> Result<bool> {
    plan.exists(|node| {
        for (input, needed) in node.children().into_iter().zip(node.required_input_ordering()) {
            if let Some(needed) = needed.map(OrderingRequirements::into_single)
                && !input.equivalence_properties().ordering_satisfy_requirement(needed)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    })
}
