//! A worker: it binds the statements that a server briefs it on, runs their stages, and loads files. It commits nothing.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use datafusion::common::exec_datafusion_err;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion_distributed::{
    BroadcastExec, DistributedExt, WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse, WorkerQueryContext,
    WorkerSessionBuilder,
};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tonic::service::Routes;

use super::brief::{Brief, only_statement};
use super::codec::Codec;
use super::functions::Functions;
use super::load::LoadOrder;
use super::query::{QueryOrder, STATEMENT_HEADER};
use super::{Link, Site, remote_error};
use crate::engine::adapter::Plan;
use crate::engine::joins::with_key_filters;
use crate::engine::load::{Loader, blocking};
use crate::engine::session::containing_panics;
use crate::engine::{Engine, Execution, Progress};
use crate::syntax::Statement;
use crate::types::{Error, Result};

#[derive(Clone)]
pub struct Worker(Arc<State>);

struct State {
    link: Link,
    memory_bytes: Option<usize>,
    /// For the run of the server that spoke last.
    attached: tokio::sync::Mutex<Option<(u128, Arc<Engine>)>>,
    statements: Mutex<HashMap<u128, Arc<Briefed>>>,
    mishaps: AtomicU64,
    temporary_folders: Mutex<Vec<PathBuf>>,
}

struct Briefed {
    engine: Arc<Engine>,
    functions: Functions,
    codec: Codec,
    earlier_mishaps: u64,
}

/// Dropping it makes the worker forget the statement.
pub struct HeldStatement(Worker, u128);

impl Drop for HeldStatement {
    fn drop(&mut self) {
        let _forgotten = self.0.0.statements.lock().remove(&self.1);
    }
}

impl Worker {
    pub fn new(link: Link, memory_bytes: Option<usize>) -> Self {
        let (attached, statements, mishaps, temporary_folders) = Default::default();
        Self(State { link, memory_bytes, attached, statements, mishaps, temporary_folders }.into())
    }

    pub fn link(&self) -> &Link {
        &self.0.link
    }

    /// The gRPC service that runs stages.
    pub fn stage_routes(&self) -> Routes {
        Routes::new(datafusion_distributed::Worker::from_session_builder(self.clone()).into_worker_server())
    }

    /// For a panic or a shutdown, either of which may cut short the rows of any running statement.
    pub fn record_mishap(&self) {
        self.0.mishaps.fetch_add(1, Ordering::SeqCst);
    }

    /// For the end of the process. The transport may hold on to a stage, and so to its engine, beyond that.
    pub fn remove_temporary_folders(&self) {
        for folder in self.0.temporary_folders.lock().drain(..) {
            std::fs::remove_dir_all(folder).ok();
        }
    }

    pub fn confirm(&self, statement: u128) -> Result<()> {
        let earlier = self.0.statements.lock().get(&statement).map(|briefed| briefed.earlier_mishaps);
        match earlier == Some(self.0.mishaps.load(Ordering::SeqCst)) {
            true => Ok(()),
            false => Err(Error::io("vouch for the rows", "the worker was interrupted")),
        }
    }

    /// The outer error means that the worker can do nothing for this server, and the inner that it cannot do this.
    pub async fn take_query(&self, statement: u128, order: &[u8]) -> Result<Result<HeldStatement>> {
        let QueryOrder { brief, recipe, size, functions: needed } = parse(order)?;
        let (earlier_mishaps, tables) = (self.0.mishaps.load(Ordering::SeqCst), brief.snapshot.tables());
        let execution = self.execution(brief).await?;
        let take = async {
            let (engine, bound) = (Arc::clone(&execution.engine), recipe.bind(&execution)?);
            let functions = Functions::of(&engine.executor.finished(&bound.plan, size).await?.0)?.for_workers();
            if let Some(missing) = needed.difference(&functions.names()).next() {
                return Err(Error::unsupported(format!("{missing}, which the worker binds in another way")));
            }
            let codec =
                Codec { store: Arc::clone(&engine.store), segments: execution.snapshot.segments_of(&tables).into() };
            self.0.statements.lock().insert(statement, Briefed { engine, functions, codec, earlier_mishaps }.into());
            Ok(HeldStatement(self.clone(), statement))
        };
        Ok(containing_panics(take).await)
    }

    /// Describes the table files that it wrote. Its errors are as for [`Self::take_query`].
    pub async fn load(&self, order: &[u8]) -> Result<Result<Vec<u8>>> {
        let LoadOrder { brief, text, files } = parse(order)?;
        let execution = self.execution(brief).await?;
        let load = async {
            let (_, Statement::Copy(copy)) = only_statement(&execution, &text)? else {
                return Err(Error::unsupported("this statement on a worker"));
            };
            let (loader, remote) = (Loader::for_copy(&execution, &copy)?, execution.engine.store.folder.remote.clone());
            let share = blocking(move |canceled| {
                let loaded = loader.load(&files, &Progress::default(), canceled);
                if let Some(Err(cause)) = remote.map(|remote| remote.delete_discarded()) {
                    tracing::warn!("objects are left for the server's next start to remove: {cause}");
                }
                loader.hand_over(loaded?, &copy)
            });
            serde_json::to_vec(&share.await?).map_err(Error::internal)
        };
        Ok(containing_panics(load).await)
    }

    async fn execution(&self, brief: Brief) -> Result<Execution> {
        let engine = self.engine(&brief.site).await?;
        brief.into_execution(&engine).await
    }

    async fn engine(&self, site: &Site) -> Result<Arc<Engine>> {
        let mut attached = self.0.attached.lock().await;
        if let Some((_, engine)) = attached.as_ref().filter(|(run, _)| *run == site.run) {
            return Ok(Arc::clone(engine));
        }
        let engine = Engine::attach(site, self.0.memory_bytes, Handle::current()).await?;
        tracing::info!("working for the server of {}", site.folder.path.display());
        let mut folders = self.0.temporary_folders.lock();
        folders.retain(|folder| folder.exists());
        folders.push(engine.store.folder.path().to_owned());
        *attached = Some((site.run, Arc::clone(&engine)));
        Ok(engine)
    }
}

fn parse<T: serde::de::DeserializeOwned>(order: &[u8]) -> Result<T> {
    serde_json::from_slice(order).map_err(|cause| Error::io("read the server's request", cause))
}

#[async_trait]
impl WorkerSessionBuilder for Worker {
    async fn build_session_state(&self, context: WorkerQueryContext) -> DataFusionResult<SessionState> {
        let WorkerQueryContext { mut builder, headers } = context;
        let statement = headers.get(STATEMENT_HEADER).and_then(|id| id.to_str().ok()?.parse().ok());
        let briefed = statement.and_then(|statement| self.0.statements.lock().get(&statement).cloned());
        let briefed = briefed.ok_or_else(|| exec_datafusion_err!("the worker does not know the statement"))?;
        let own = briefed.engine.executor.for_stages();
        builder.config().get_or_insert_default().options_mut().execution = own.config_options().execution.clone();
        briefed.functions.register(&mut builder);
        let builder = builder
            .with_runtime_env(Arc::clone(own.runtime_env()))
            .with_distributed_user_codec(briefed.codec.clone())
            .with_distributed_channel_resolver(self.0.link.clone())
            .with_distributed_worker_plan_rewrite_handler(complete_stage);
        Ok(builder.build())
    }
}

/// Adds the nodes that work only within one process.
fn complete_stage(event: WorkerPlanRewriteEvent) -> DataFusionResult<WorkerPlanRewriteEventResponse> {
    let complete =
        |plan: Plan| -> DataFusionResult<_> { Ok(Transformed::yes(remote_error::reporting(with_key_filters(plan)?))) };
    // A node that deals out the stage's rows must stay on top, where it is replaced when they are asked for.
    let deals_rows = event.plan.is::<RepartitionExec>() || event.plan.is::<BroadcastExec>();
    let plan = Arc::clone(&event.plan);
    Ok(WorkerPlanRewriteEventResponse::new(if deals_rows { plan.map_children(complete) } else { complete(plan) }?.data))
}
