//! EXECUTE TASK.

use futures::TryFutureExt;
use serde_json::Value as Json;
use tokio::sync::oneshot;

use super::history::{GraphRun, RunState};
use super::options::parse_config;
use super::{RunRequest, waiting};
use crate::catalog::{Object, ObjectId, ObjectKind, TaskGraph};
use crate::engine::objects::task::links::check_runnable;
use crate::engine::{Execution, Outcome};
use crate::syntax::ddl::{ExecuteMode, ExecuteTask};
use crate::types::limits::TASK_RETRY_DAYS;
use crate::types::time::NANOS_PER_DAY;
use crate::types::{Code, Error, Result, ResultColumn, Rows, SqlType};

const COMMAND: &str = "EXECUTE TASK";
const CANNOT_EXECUTE: Code = Code::new(91_456, "22000");

pub(in crate::engine) fn columns(statement: &ExecuteTask) -> Option<Vec<ResultColumn>> {
    let columns = ["MESSAGE", "GRAPH_RUN_GROUP_ID", "STATUS"].map(|name| ResultColumn::new(name, SqlType::VARCHAR));
    matches!(statement.mode, ExecuteMode::Run { awaits: true, .. }).then(|| columns.into())
}

pub(in crate::engine) async fn run(execution: &Execution, statement: &ExecuteTask) -> Result<Outcome> {
    let catalog = &execution.snapshot.catalog;
    let root = execution.resolver(COMMAND).get(ObjectKind::Task, &statement.name)?;
    let (name, graph) = (catalog.full_name(root), TaskGraph::from(catalog, root));
    if !root.as_task().is_some_and(|task| task.is_root(catalog)) {
        let text = format!(
            "Execute task cannot be called on non-root task {name}. \
             Call EXECUTE TASK on the root task of its graph instead."
        );
        return Err(Error::new(CANNOT_EXECUTE, text));
    }
    check_runnable(execution, &graph)?;
    let mut request = RunRequest::new(root.id);
    match &statement.mode {
        ExecuteMode::Run { config, .. } => {
            request.config = config.as_ref().map(|it| merged_config(root, it)).transpose()?
        }
        ExecuteMode::Retry(group) => request.retry_of = Some(run_to_retry(execution, &graph, group.as_deref())?),
    }
    let Some(columns) = columns(statement) else {
        // A retry never waits: it starts at once or is refused.
        if request.retry_of.is_none() {
            request = waiting::store(&execution.engine.store, request).await?;
        }
        execution.engine.pipeline()?.execute_task(request)?;
        return Outcome::status(COMMAND, format!("Task {} is scheduled to run immediately.", root.name));
    };
    let (ended, ending) = oneshot::channel();
    execution.engine.pipeline()?.execute_task(RunRequest { ended: Some(ended), ..request })?;
    let GraphRun { run, failed_task, .. } = execution.interrupt.guard(ending.map_err(|_| Error::canceled())).await?;
    let (group, state) = (run.attempt.group, run.state);
    if state.is_error() {
        let verb = if state == RunState::Cancelled { "was canceled" } else { "failed" };
        let (task, message) = (failed_task.unwrap_or_default(), run.error.unwrap_or_default().1);
        let text = format!("Task graph '{name}' {verb}. Graph run group ID: {group}. Task {task}: {message}");
        return Err(Error::new(CANNOT_EXECUTE, text));
    }
    let message =
        format!("Task graph '{name}' {}.", if state == RunState::Skipped { "was skipped" } else { "completed" });
    Ok(Rows::from_values(columns, [vec![message.into(), group.into(), state.name().into()]])?.into())
}

/// The root's CONFIG, with the fields of `overrides` in place of its own at every depth.
fn merged_config(root: &Object, overrides: &str) -> Result<String> {
    fn merge(config: &mut Json, overrides: Json) {
        match (config, overrides) {
            (Json::Object(fields), Json::Object(overrides)) => {
                overrides.into_iter().for_each(|(name, value)| merge(fields.entry(name).or_insert(Json::Null), value));
            }
            (config, value) => *config = value,
        }
    }
    let mut config = parse_config(root.option("CONFIG").unwrap_or("{}"))?;
    merge(&mut config, parse_config(overrides)?);
    Ok(config.to_string())
}

/// The last attempt of the group, or else of the graph's latest run.
pub(in crate::engine) fn run_to_retry(
    execution: &Execution,
    graph: &TaskGraph,
    group: Option<&str>,
) -> Result<GraphRun> {
    let refused = |reason: &str| {
        Error::new(
            CANNOT_EXECUTE,
            format!("Cannot perform retry of the graph with root task {}: {reason}.", graph.root().name),
        )
    };
    let runs = execution.snapshot.records::<GraphRun>(ObjectId::NONE).rev().map(|record| record.map(|(_, run)| run));
    let is_wanted =
        |found: &GraphRun| found.run.task == graph.root().id && group.is_none_or(|it| it == found.run.attempt.group);
    let latest = itertools::process_results(runs, |mut runs| runs.find(is_wanted))?;
    let latest = latest.ok_or_else(|| refused("no suitable run to retry"))?;
    let age = execution.environment().now - latest.run.attempt.first_scheduled_on;
    match latest.run.state {
        RunState::Executing => Err(refused("its run is still in progress")),
        state if !state.is_error() => Err(refused("its run had no failures")),
        _ if latest.fingerprint != graph.fingerprint() => Err(refused("it has been modified since that run")),
        _ if age > i128::from(TASK_RETRY_DAYS * NANOS_PER_DAY) => Err(refused("its run is too old")),
        _ => Ok(latest),
    }
}
