//! DataFusion, set up as an optimizer and executor for plans that the binder has fully typed.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::Optimizer;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::direct;
use super::fences::{EliminateNearOuterJoin, fenced};
use super::final_order::BeneathFinalSort;
use super::forgetting::AddForgetting;
use super::guards::GuardingPlanner;
use super::joins::{Ordered, PushDownFilters, has_join, ordered, with_key_filters};
use super::memory::QueryPool;
use super::pauses::AddPauses;
use super::shields::Shields;
use super::windows::{CountWindowInput, with_plain_text_in_windows};
use crate::storage::DataFolder;
use crate::types::limits::{BATCH_ROWS, MAX_SPILL_BYTES};
use crate::types::{Code, Error, Result};

pub(super) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// One core builds a join's hash table and all share it, unless its rows times the cores that would wait pass this.
/// Then both sides are split among the cores.
const SHARED_BUILD_COST: f64 = 8e6;
/// Integer keys within this range are looked up in an array and not hashed, however sparse: it takes 32 MiB at most.
const DIRECT_LOOKUP_RANGE: usize = 8 << 20;

/// The rules that have work to do. The binder has already turned subqueries and DISTINCT into joins and groups.
const OPTIMIZER_RULES: &[&str] = &[
    "optimize_unions",
    "simplify_expressions",
    "eliminate_join",
    "extract_equijoin_predicate",
    "eliminate_duplicated_expr",
    "eliminate_filter",
    "eliminate_cross_join",
    "eliminate_limit",
    "eliminate_outer_join",
    "push_down_limit",
    "push_down_filter",
    "common_sub_expression_eliminate",
    "optimize_projections",
];

/// Rules for the physical plan that cost a small query more than they save it.
const RULES_FOR_LARGE_INPUT: &[&str] =
    &["ProjectionPushdown", "LimitedDistinctAggregation", "LimitAggregation", "PushdownSort", "TopKRepartition"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Size {
    /// It runs on one thread, with its joins in the order that they are written.
    Small,
    Large,
    /// Its joins sort both sides, which can spill to the disk as a hash table cannot.
    BeyondMemory,
}

/// DataFusion under each of the settings that plans need.
pub(super) struct Executor {
    serial: SessionState,
    parallel: SessionState,
    /// These two take the sides of each join as they are given.
    shared_joins: SessionState,
    split_joins: SessionState,
    sorted_joins: SessionState,
}

impl Executor {
    pub fn new(memory_bytes: usize, folder: &DataFolder) -> Result<Self> {
        let scratch = folder.scratch_folder().map_err(|cause| Error::io("make a folder to spill to", cause))?;
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(QueryPool::new(memory_bytes)))
            .with_temp_file_path(scratch);
        let runtime = runtime.with_max_temp_directory_size(MAX_SPILL_BYTES).build_arc()?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let ordered_joins = |splits: bool| {
            let mut config = config(cores).with_repartition_joins(splits);
            config.options_mut().optimizer.join_reordering = false;
            config.options_mut().execution.perfect_hash_join_small_build_threshold =
                DIRECT_LOOKUP_RANGE.min(memory_bytes / 256);
            state(&runtime, config, Size::Large)
        };
        // DataFusion merges sorted sides only in a plan of several partitions.
        let sorted_joins = config(cores.max(2)).set_bool("datafusion.optimizer.prefer_hash_join", false);
        let [parallel, sorted_joins] = [config(cores), sorted_joins].map(|it| state(&runtime, it, Size::Large));
        let serial = state(&runtime, config(1), Size::Small);
        Ok(Self {
            serial,
            parallel,
            shared_joins: ordered_joins(false),
            split_joins: ordered_joins(true),
            sorted_joins,
        })
    }

    pub fn reserved_bytes(&self) -> usize {
        self.serial.runtime_env().memory_pool.reserved()
    }

    /// The plan as it would run.
    pub async fn optimize(&self, plan: &LogicalPlan, size: Size) -> Result<LogicalPlan> {
        Ok(self.prepare(plan, size).await?.0)
    }

    /// A plan whose joins run out of memory before its first row starts again, with joins that spill.
    pub async fn run(self: &Arc<Self>, plan: &LogicalPlan, size: Size) -> Result<Batches> {
        if let Some(batch) = direct::evaluate(plan, &self.serial)? {
            return Ok(stream::iter([Ok(batch)]).boxed());
        }
        let batches = self.start(plan, size).await?;
        if size != Size::Large || !has_join(plan)? {
            return Ok(batches);
        }
        let (executor, plan) = (Arc::clone(self), plan.clone());
        let attempt = async move {
            let mut batches = batches.fuse();
            match batches.next().await {
                Some(Err(error)) if error.code() == Code::OUT_OF_MEMORY => {
                    drop(batches);
                    executor.start(&plan, Size::BeyondMemory).await
                }
                first => Ok(stream::iter(first).chain(batches).boxed()),
            }
        };
        Ok(attempt.try_flatten_stream().boxed())
    }

    /// The plan with all but its guards, and the settings to run it under.
    pub async fn finished(&self, plan: &LogicalPlan, size: Size) -> Result<(LogicalPlan, &SessionState)> {
        let (plan, state) = self.prepare(plan, size).await?;
        Ok((with_plain_text_in_windows(plan)?, state))
    }

    /// The settings that a worker runs a server's plans under.
    pub fn for_stages(&self) -> &SessionState {
        &self.shared_joins
    }

    async fn start(&self, plan: &LogicalPlan, size: Size) -> Result<Batches> {
        let (plan, state) = self.finished(plan, size).await?;
        let mut physical = state.query_planner().create_physical_plan(&plan, state).await?;
        // Only a plan whose joins were ordered is known to have no recursion, which would run them again.
        if !state.config_options().optimizer.join_reordering {
            physical = with_key_filters(physical)?;
        }
        tracing::debug!("{}", datafusion::physical_plan::displayable(physical.as_ref()).indent(false));
        Ok(execute_stream(physical, state.task_ctx())?.map_err(Error::from).boxed())
    }

    async fn prepare(&self, plan: &LogicalPlan, size: Size) -> Result<(LogicalPlan, &SessionState)> {
        let plan = self.serial.optimize(&fenced(plan.clone())?)?;
        if size == Size::Small {
            return Ok((plan, &self.serial));
        }
        let cores = self.parallel.config().target_partitions() as f64;
        Ok(match ordered(&plan, &self.parallel).await? {
            ordered if size == Size::BeyondMemory => (ordered.map_or(plan, |ordered| ordered.plan), &self.sorted_joins),
            Some(Ordered { plan, largest_build }) if largest_build * (cores - 1.0) > SHARED_BUILD_COST => {
                (plan, &self.split_joins)
            }
            Some(Ordered { plan, .. }) => (plan, &self.shared_joins),
            None => (plan, &self.parallel),
        })
    }
}

fn config(partitions: usize) -> SessionConfig {
    let mut config = SessionConfig::new().with_target_partitions(partitions).with_batch_size(BATCH_ROWS);
    // Only the logical plan can prove that some CASEs are never NULL, and the check takes that for a mismatch.
    config.options_mut().execution.skip_physical_aggregate_schema_check = true;
    // A union that DataFusion has made an interleave fails to plan when a later rule repartitions one of its inputs.
    config.options_mut().optimizer.prefer_existing_union = true;
    config
}

fn state(runtime: &Arc<RuntimeEnv>, config: SessionConfig, size: Size) -> SessionState {
    let mut rules = Optimizer::new().rules;
    rules.retain(|rule| OPTIMIZER_RULES.contains(&rule.name()));
    for rule in &mut rules {
        match rule.name() {
            "eliminate_outer_join" => *rule = Arc::new(EliminateNearOuterJoin),
            "push_down_filter" => *rule = Arc::new(PushDownFilters),
            _ => {}
        }
    }
    rules.insert(0, Arc::new(Shields));
    let mut physical_rules = PhysicalOptimizer::new().rules;
    // Our scans get their filters from the logical plan.
    physical_rules.retain(|rule| !rule.name().starts_with("FilterPushdown"));
    physical_rules.retain(|rule| size != Size::Small || !RULES_FOR_LARGE_INPUT.contains(&rule.name()));
    for rule in physical_rules.iter_mut().filter(|rule| rule.name() == "EnsureRequirements") {
        *rule = Arc::new(BeneathFinalSort(Arc::clone(rule)));
    }
    physical_rules.insert(0, Arc::new(AddForgetting));
    physical_rules.extend([Arc::new(AddPauses) as _, Arc::new(CountWindowInput) as _]);
    SessionStateBuilder::new()
        .with_config(config.with_create_default_catalog_and_schema(false))
        .with_runtime_env(Arc::clone(runtime))
        .with_analyzer_rules(Vec::new())
        .with_optimizer_rules(rules)
        .with_query_planner(Arc::new(GuardingPlanner))
        .with_physical_optimizer_rules(physical_rules)
        .build()
}
