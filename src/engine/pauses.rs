//! Makes joins and FLATTEN pause now and then, so that a cancel or a timeout is seen.
//!
//! DataFusion pauses only after a number of batches from a scan, but a join can make endless work of a few.

use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::unnest::UnnestExec;
use futures::{StreamExt, stream};

use super::adapter::{Adapter, Plan};
use crate::types::limits::WORK_BETWEEN_PAUSES;

#[derive(Debug)]
pub(super) struct AddPauses;

impl PhysicalOptimizerRule for AddPauses {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let pause_above = |input: Plan| match input.is::<Adapter>() {
            true => Ok(Transformed::no(input)),
            false => Ok(Transformed::yes(pausing(input))),
        };
        let paused = plan.transform_up(|node| {
            let is_join = node.is::<HashJoinExec>()
                || node.is::<CrossJoinExec>()
                || node.is::<NestedLoopJoinExec>()
                || node.is::<SortMergeJoinExec>();
            match is_join || node.is::<UnnestExec>() {
                // Beneath it too, for a join whose filter lets nothing through.
                true => pause_above(node.map_children(pause_above)?.data),
                false => Ok(Transformed::no(node)),
            }
        });
        Ok(paused?.data)
    }

    fn name(&self) -> &str {
        "add_pauses"
    }

    fn schema_check(&self) -> bool {
        false
    }
}

pub(super) const PAUSE: &str = "Pause";

pub(super) fn pausing(input: Plan) -> Plan {
    Arc::new(Adapter { name: PAUSE, input, adapt: with_pauses })
}

fn with_pauses(mut input: SendableRecordBatchStream, _: &TaskContext) -> SendableRecordBatchStream {
    let (schema, mut busy_since) = (input.schema(), None);
    let batches = stream::poll_fn(move |context| {
        let next = if busy_since.get_or_insert_with(Instant::now).elapsed() < WORK_BETWEEN_PAUSES {
            input.poll_next_unpin(context)
        } else {
            context.waker().wake_by_ref();
            Poll::Pending
        };
        busy_since = busy_since.filter(|_| next.is_ready());
        next
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}
