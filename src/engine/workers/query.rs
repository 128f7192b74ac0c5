//! The server's side of a query that workers share.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use bytes::Bytes;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion_distributed::{DistributedExt, RouteTasksEvent, RouteTasksEventResponse, WorkerResolver};
use futures::future::{join_all, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use url::Url;
use uuid::Uuid;

use super::brief::Brief;
use super::cluster::Fate;
use super::link::{Refusal, STATEMENTS_PATH};
use super::planner::Spread;
use super::{Recipe, remote_error};
use crate::binder::Reads;
use crate::engine::executor::{Batches, Size};
use crate::engine::{Engine, Execution};
use crate::types::{Code, Error, Result};

/// Tells a worker which statement a stage is of.
pub(super) const STATEMENT_HEADER: HeaderName = HeaderName::from_static("thawdb-statement");

/// Errors that the server might not meet by itself.
const WORTH_A_RETRY: [Code; 3] = [Code::IO, Code::OUT_OF_MEMORY, Code::INTERNAL];

#[derive(Serialize, Deserialize)]
pub(super) struct QueryOrder {
    pub brief: Brief,
    pub recipe: Recipe,
    pub size: Size,
    pub functions: BTreeSet<String>,
}

/// The workers that have taken a statement. They forget it when this is dropped.
struct Team {
    engine: Arc<Engine>,
    statement: u128,
    members: Vec<Url>,
    _open_answers: Vec<Body>,
}

/// The rows of a plan, or `None` if the server is to compute them alone.
pub(in crate::engine) async fn run(
    execution: &Execution,
    plan: &LogicalPlan,
    reads: &Reads,
    recipe: Recipe,
) -> Option<Batches> {
    let cluster = &execution.engine.cluster;
    if execution.size_of(reads) == Size::Small {
        return None;
    }
    let workers = cluster.present();
    if workers.is_empty() {
        return cluster.give_up(Fate::Kept, "no worker is present");
    }
    let mut batches = match start(execution, plan, reads, recipe, workers).await {
        Ok(batches) => batches.fuse(),
        Err(reason) => return cluster.give_up(Fate::Kept, reason),
    };
    // Until a batch is passed on, all can start again. A second item tells whether a result of one batch is whole.
    let mut first = Vec::new();
    while first.len() < 2
        && let Some(batch) = batches.next().await
    {
        match batch {
            Err(error) if WORTH_A_RETRY.contains(&error.code()) => return cluster.give_up(Fate::Redone, error),
            Err(error) => {
                cluster.count(Fate::Spread);
                return Some(stream::iter([Err(error)]).boxed());
            }
            Ok(batch) => first.push(Ok(batch)),
        }
    }
    cluster.count(Fate::Spread);
    Some(stream::iter(first).chain(batches).boxed())
}

async fn start(
    execution: &Execution,
    plan: &LogicalPlan,
    reads: &Reads,
    recipe: Recipe,
    workers: Vec<Url>,
) -> Result<Batches> {
    let cluster = &execution.engine.cluster;
    let Spread { plan, state, functions, tables } = Spread::of(execution, plan, reads, workers.len()).await?;
    let brief = Brief::of(execution, cluster.run, &tables)?;
    let order = QueryOrder { brief, recipe, size: execution.size_of(reads), functions };
    let team = Team::gather(&execution.engine, workers, serde_json::to_vec(&order).map_err(Error::internal)?).await?;

    let (members, id) = (Members(team.members.clone()), HeaderValue::try_from(team.statement.to_string()));
    let config = (state.config().clone())
        .with_distributed_passthrough_headers(HeaderMap::from_iter([(STATEMENT_HEADER, id.map_err(Error::internal)?)]))?
        .with_distributed_channel_resolver(cluster.link.clone())
        .with_distributed_worker_resolver(members.clone())
        .with_distributed_route_tasks_handler(move |stage: RouteTasksEvent| members.in_turn(stage.task_count).map(Ok));
    let batches = execute_stream(plan, TaskContext::from(&state).with_session_config(config).into())?;
    let verdict = stream::once(team.confirm()).filter_map(async |verdict| verdict.err().map(Err));
    Ok(batches.map_err(remote_error::received).chain(verdict).boxed())
}

impl Team {
    async fn gather(engine: &Arc<Engine>, workers: Vec<Url>, order: Vec<u8>) -> Result<Self> {
        let (statement, order) = (Uuid::new_v4().as_u128(), Bytes::from(order));
        let path = format!("{STATEMENTS_PATH}/{statement}");
        let answers =
            join_all(workers.iter().map(|url| engine.cluster.send(url, Method::PUT, &path, order.clone()))).await;
        let (mut members, mut open_answers) = (Vec::new(), Vec::new());
        for (url, answer) in workers.into_iter().zip(answers) {
            match answer {
                Ok(body) => {
                    members.push(url);
                    open_answers.push(body);
                }
                Err(Refusal::Statement(reason)) => return Err(Error::new(Code::UNSUPPORTED, reason)),
                Err(Refusal::Worker(_)) => {}
            }
        }
        if members.is_empty() {
            return Err(Error::io("spread it", "no worker answers"));
        }
        Ok(Self { engine: Arc::clone(engine), statement, members, _open_answers: open_answers })
    }

    /// Fails unless every worker is still there, and none has panicked.
    async fn confirm(self) -> Result<()> {
        let (cluster, path) = (&self.engine.cluster, format!("{STATEMENTS_PATH}/{}", self.statement));
        let answers = self.members.iter().map(|url| cluster.send(url, Method::GET, &path, Bytes::new()));
        try_join_all(answers).await.map(drop).map_err(remote_error::lost)
    }
}

#[derive(Clone)]
struct Members(Vec<Url>);

impl Members {
    /// The same share of a table goes to the same worker each time, and so meets its cache. A lone task may go anywhere.
    fn in_turn(&self, tasks: usize) -> Option<RouteTasksEventResponse> {
        (tasks > 1).then(|| RouteTasksEventResponse::new(self.0.iter().cycle().take(tasks).cloned().collect()))
    }
}

impl WorkerResolver for Members {
    fn get_urls(&self) -> DataFusionResult<Vec<Url>> {
        Ok(self.0.clone())
    }
}
