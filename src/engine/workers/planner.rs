//! Has `datafusion-distributed` cut a plan into stages, if the plan can travel.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{MemTable, Session};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::displayable;
use datafusion_distributed::{
    BroadcastExec, DesiredTaskCountEvent, DesiredTaskCountEventResponse, DistributedExec, DistributedExt,
    DistributedLeafExec, NetworkBoundaryExt, ScaleUpLeafNodeEvent, ScaleUpLeafNodeEventResponse,
    SessionStateBuilderExt,
};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};

use super::codec::Codec;
use super::functions::Functions;
use super::order::{lacks_order, sorted_after_shuffles};
use super::remote_error;
use crate::binder::Reads;
use crate::catalog::{Definition, ObjectId};
use crate::engine::Execution;
use crate::engine::adapter::Plan;
use crate::engine::executor::Size;
use crate::engine::pauses::AddPauses;
use crate::functions::Kernel;
use crate::storage::{EveryPartition, SegmentScanExec, TableScan};
use crate::types::{Error, Result};

/// A plan in stages.
pub(super) struct Spread {
    pub plan: Plan,
    pub state: SessionState,
    /// What workers must know.
    pub functions: BTreeSet<String>,
    pub tables: BTreeSet<ObjectId>,
}

/// The work beneath one network boundary, for EXPLAIN.
pub(in crate::engine) struct NetworkStage {
    pub number: usize,
    /// How its rows are sent: NetworkShuffle, NetworkBroadcast or NetworkCoalesce.
    pub transfer: String,
    pub tasks: usize,
    pub tables: Vec<String>,
    pub inputs: Vec<Self>,
}

/// The stages whose rows the server would read. There are none if the statement would stay on the server.
pub(in crate::engine) async fn network_stages(
    execution: &Execution,
    plan: &LogicalPlan,
    reads: &Reads,
) -> Vec<NetworkStage> {
    fn list(node: &Plan, tables: &mut Vec<String>, stages: &mut Vec<NetworkStage>) {
        let leaf = node.downcast_ref::<DistributedLeafExec>().map_or(node, DistributedLeafExec::original);
        tables.extend(leaf.downcast_ref::<SegmentScanExec>().map(|scan| scan.label().to_owned()));
        let Some(stage) = node.as_network_boundary().map(|boundary| boundary.input_stage()) else {
            return node.children().into_iter().for_each(|input| list(input, tables, stages));
        };
        let (transfer, mut tables, mut inputs) = (node.name().trim_end_matches("Exec").into(), Vec::new(), Vec::new());
        node.children().into_iter().for_each(|input| list(input, &mut tables, &mut inputs));
        stages.push(NetworkStage { number: stage.num(), transfer, tasks: stage.task_count(), tables, inputs });
    }
    let (workers, mut stages) = (execution.engine.cluster.present().len(), Vec::new());
    if workers > 0
        && execution.size_of(reads) != Size::Small
        && let Ok(spread) = Spread::of(execution, plan, reads, workers).await
    {
        list(&spread.plan, &mut Vec::new(), &mut stages);
    }
    stages
}

impl Spread {
    /// The error says why the plan stays on the server.
    pub async fn of(execution: &Execution, plan: &LogicalPlan, reads: &Reads, workers: usize) -> Result<Self> {
        let tables = tables_of(execution, plan, reads)?;
        let (plan, state) = execution.engine.executor.finished(plan, execution.size_of(reads)).await?;
        let (functions, store) = (Functions::of(&plan)?, Arc::clone(&execution.engine.store));
        let codec = Codec { store, segments: execution.snapshot.segments_of(&tables).into() };
        let state = with_every_partition(state, &functions);
        let whole = sorted_after_shuffles(state.query_planner().create_physical_plan(&plan, &state).await?);
        let whole = whole.map_err(|cause| Error::unsupported(cause.message()))?;
        check_round_trip(&completed(Arc::clone(&whole), &state)?, &codec, &state).map_err(Error::unsupported)?;

        // One task would be no stage, so a lone worker gets two.
        let tasks = workers.max(2);
        let state = SessionStateBuilder::new_from_existing(state)
            .with_query_planner(Arc::new(Planned(whole)))
            .with_distributed_planner()
            .with_distributed_user_codec(codec)
            .with_distributed_max_tasks_per_stage(tasks)?
            .with_distributed_metrics_collection(false)?
            .with_distributed_desired_task_count_handler(move |event: DesiredTaskCountEvent| {
                task_count(event.plan, tasks)
            })
            .with_distributed_scale_up_leaf_node_handler(share_scan)
            .build();
        let staged = state.query_planner().create_physical_plan(&plan, &state).await?;
        if !staged.is::<DistributedExec>() {
            return Err(Error::unsupported("a plan of one stage"));
        }
        if staged.exists(|node| Ok(node.is_network_boundary() && node.exists(counts_or_draws)?))? {
            return Err(Error::unsupported("a function that counts or draws, beneath a network boundary"));
        }
        if lacks_order(&staged)? {
            return Err(Error::unsupported("a plan that relies on what a shuffle loses"));
        }
        let plan = completed(staged, &state)?;
        tracing::debug!("{}", displayable(plan.as_ref()).indent(false));
        Ok(Self { plan, state, functions: functions.for_workers().names(), tables })
    }
}

/// The tables whose rows the binder looks at. It fails if the plan reads what only the server has.
fn tables_of(execution: &Execution, plan: &LogicalPlan, reads: &Reads) -> Result<BTreeSet<ObjectId>> {
    let mut tables: BTreeSet<_> = reads.objects.iter().copied().collect();
    for stream in reads.streams.keys().filter_map(|id| execution.snapshot.catalog.get(*id)) {
        if let Definition::Stream(stream) = &stream.definition {
            tables.extend(&stream.reads);
        }
    }
    plan.apply(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            let provider = source_as_provider(&scan.source)?;
            match provider.downcast_ref::<TableScan>() {
                Some(scan) => _ = tables.insert(scan.table),
                None if provider.is::<MemTable>() => {}
                None => return Err(Error::unsupported(format!("a scan of {}", scan.table_name)).into()),
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(tables)
}

/// A plan of one partition has no place for a network boundary. Pauses come later, as they would hide a join's inputs.
fn with_every_partition(state: &SessionState, functions: &Functions) -> SessionState {
    let config = state.config().clone().with_extension(Arc::new(EveryPartition));
    let config = config.with_target_partitions(state.config().target_partitions().max(2));
    let rules = state.physical_optimizers().iter().filter(|rule| rule.name() != AddPauses.name()).cloned();
    let mut builder = SessionStateBuilder::new_from_existing(state.clone())
        .with_config(config)
        .with_physical_optimizer_rules(rules.collect());
    functions.register(&mut builder);
    builder.build()
}

fn completed(plan: Plan, state: &SessionState) -> DataFusionResult<Plan> {
    let reported = plan.transform_up(|node| match node.is::<BroadcastExec>() {
        true => node.map_children(|input| Ok(Transformed::yes(remote_error::reporting(input)))),
        false => Ok(Transformed::no(node)),
    });
    AddPauses.optimize(reported?.data, state.config_options())
}

/// DataFusion's encoding leaves out some details without a word, and refuses deep plans only when it decodes them.
fn check_round_trip(plan: &Plan, codec: &Codec, state: &SessionState) -> Result<(), String> {
    let decoded = physical_plan_to_bytes_with_extension_codec(Arc::clone(plan), codec)
        .and_then(|bytes| physical_plan_from_bytes_with_extension_codec(&bytes, &state.task_ctx(), codec));
    let [sent, received] = [plan, &decoded.map_err(|cause| cause.to_string())?]
        .map(|plan| displayable(plan.as_ref()).indent(true).to_string());
    match sent.lines().zip(received.lines()).find(|(sent, received)| sent != received) {
        Some((sent, received)) => Err(format!("{} that arrives as {}", sent.trim(), received.trim())),
        None => Ok(()),
    }
}

/// Gives the distributing planner a plan that is made already.
#[derive(Debug)]
struct Planned(Plan);

#[async_trait]
impl QueryPlanner for Planned {
    async fn create_physical_plan(&self, _: &LogicalPlan, _: &dyn Session) -> DataFusionResult<Plan> {
        Ok(Arc::clone(&self.0))
    }
}

fn counts_or_draws(node: &Plan) -> DataFusionResult<bool> {
    let is_such = |part: &Arc<dyn PhysicalExpr>| {
        Ok(part.downcast_ref::<ScalarFunctionExpr>().is_some_and(|call| Kernel::counts_or_draws(call.fun())))
    };
    let end = node.apply_expressions(&mut |expr| {
        Ok(if expr.exists(is_such)? { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    Ok(end? == TreeNodeRecursion::Stop)
}

fn task_count(node: &Plan, tasks: usize) -> Option<DataFusionResult<DesiredTaskCountEventResponse>> {
    match counts_or_draws(node) {
        // One task merges into the server's own stage, if it feeds that.
        Ok(true) => Some(Ok(DesiredTaskCountEventResponse::maximum(1))),
        Ok(false) => node.is::<SegmentScanExec>().then(|| Ok(DesiredTaskCountEventResponse::desired(tasks))),
        Err(cause) => Some(Err(cause)),
    }
}

fn share_scan(event: ScaleUpLeafNodeEvent) -> Option<DataFusionResult<ScaleUpLeafNodeEventResponse>> {
    let scan = event.plan.downcast_ref::<SegmentScanExec>()?;
    let shares = (0..event.task_count).map(|task| Arc::new(scan.share(task, event.task_count)) as Plan);
    let leaf = DistributedLeafExec::try_new(Arc::clone(event.plan), shares);
    Some(leaf.map(|leaf| ScaleUpLeafNodeEventResponse::new(Arc::new(leaf))))
}
