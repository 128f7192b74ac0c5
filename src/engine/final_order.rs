//! Keeps a result in the order of its ORDER BY.
//!
//! The select list is computed after the sort. DataFusion would deal the sorted batches out among the cores for that, and
//! gather them as they come. So its rule that adds such steps sees the plan only from the sort down.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::output_requirements::OutputRequirementExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;

use super::adapter::Plan;

#[derive(Debug)]
pub(super) struct BeneathFinalSort(pub Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for BeneathFinalSort {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        match follows_final_sort(&plan) {
            true => Ok(plan.map_children(|input| self.optimize(input, config).map(Transformed::yes))?.data),
            false => self.0.optimize(plan, config),
        }
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }
}

/// An earlier rule has put its mark on that sort.
fn follows_final_sort(node: &Plan) -> bool {
    let keeps_order = node.is::<ProjectionExec>()
        || node.is::<FilterExec>()
        || node.is::<GlobalLimitExec>()
        || node.is::<LocalLimitExec>();
    keeps_order
        && node.children().into_iter().all(|input| input.is::<OutputRequirementExec>() || follows_final_sort(input))
}
