//! The plan node that reads segments.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use twox_hash::XxHash3_64;

use super::condition::{Condition, Test};
use super::groups::GroupScan;
use super::keys::JoinKeys;
use super::reader::RowGroup;

/// DataFusion's own guess for a filter that it knows nothing of.
const ROWS_PER_MATCH: usize = 5;

#[derive(Debug, Clone)]
pub struct SegmentScanExec {
    pub(super) scan: Arc<GroupScan>,
    /// The partitions take them in turn.
    pub(super) groups: Arc<[RowGroup]>,
    properties: Arc<PlanProperties>,
}

impl SegmentScanExec {
    pub(super) fn new(scan: Arc<GroupScan>, groups: Vec<RowGroup>, partitions: usize) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&scan.output.schema)),
            Partitioning::UnknownPartitioning(partitions.max(1)),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { scan, groups: groups.into(), properties: properties.into() }
    }

    /// The table's name.
    pub fn label(&self) -> &str {
        &self.scan.table.label
    }

    /// One of `count` shares of the rows. A row group falls in the same one for every query.
    pub fn share(&self, index: usize, count: usize) -> Self {
        let first = |group: &RowGroup| XxHash3_64::oneshot(&group.part.segment.id.0.to_le_bytes()) as usize % count;
        let groups = self.groups.iter().filter(|group| (first(group) + group.index) % count == index);
        Self { groups: groups.cloned().collect(), ..self.clone() }
    }

    pub(super) fn partition_count(&self) -> usize {
        self.properties.partitioning.partition_count()
    }

    /// Those of one partition, or of all.
    fn groups_of(&self, partition: Option<usize>) -> impl Iterator<Item = &RowGroup> {
        let (first, step) = partition.map_or((0, 1), |partition| (partition, self.partition_count()));
        self.groups.iter().skip(first).step_by(step)
    }

    /// The same scan, free to leave out the rows whose value in an output column is none of `keys`. It waits for them.
    pub fn among(&self, column: usize, keys: &Arc<JoinKeys>) -> Result<Self> {
        let mut scan = GroupScan::clone(&self.scan);
        scan.conditions
            .push(Condition { reader: scan.output.project(&[column])?, test: Test::Among(Arc::clone(keys)) });
        scan.conditions.sort_by_key(Condition::cost);
        Ok(Self { scan: scan.into(), ..self.clone() })
    }
}

impl DisplayAs for SegmentScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "SegmentScan: row_groups={}, conditions={}", self.groups.len(), self.scan.conditions.len())
    }
}

impl ExecutionPlan for SegmentScanExec {
    fn name(&self) -> &str {
        "SegmentScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let scan = Arc::clone(&self.scan);
        let read = move |group: RowGroup| {
            let scan = Arc::clone(&scan);
            async move {
                // Groups that are cached and give no rows would otherwise keep the thread from seeing a cancel.
                tokio::task::coop::consume_budget().await;
                scan.read(&group).await.map(stream::iter)
            }
        };
        let groups: Vec<_> = self.groups_of(Some(partition)).cloned().collect();
        let batches = stream::iter(groups).then(read).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(DataFusionError::from))))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let rows = self.groups_of(args.partition()).map(RowGroup::selected_rows).sum();
        let rows = match self.scan.conditions.len() {
            0 => Precision::Exact(rows),
            _ => Precision::Inexact(usize::div_ceil(rows, ROWS_PER_MATCH)),
        };
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }
}
