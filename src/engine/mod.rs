//! Runs statements: sessions, transactions, and one file for each kind of statement.
//!
//! A protocol opens a [`Session`] and hands it one statement at a time. Each becomes an [`Execution`], which
//! binds it against a snapshot, runs the plan, and stages the changes that its transaction then commits.

mod access;
mod adapter;
mod check;
mod client_requests;
mod copy;
mod describe;
mod direct;
mod dispatch;
mod dml;
pub mod dynamic;
mod execution;
mod executor;
mod explain;
mod fences;
mod final_order;
mod forgetting;
mod guards;
mod history;
mod host;
mod interrupt;
mod joins;
mod kept_result;
pub mod load;
mod locks;
mod login;
mod memory;
mod metrics;
mod objects;
mod outcome;
mod outline;
mod overview;
mod owner;
mod pauses;
pub mod pipes;
mod query;
mod request;
mod running;
mod scripting;
mod sealed_body;
mod session;
mod session_state;
mod session_statement;
mod shields;
mod stages;
mod system;
pub mod tasks;
mod transaction;
mod traps;
mod upkeep;
mod windows;
pub mod workers;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
pub use check::{Finding, Severity};
pub use describe::Description;
pub use execution::Execution;
pub use login::{ADMIN_USER, AdminPassword, Admission, Identity, Scram};
pub use outcome::{Outcome, RowStream};
pub use outline::{Outline, OutlineDetail, Outlined, Principal};
pub use request::{Answer, Bindings, Request, Standing};
pub use session::{CancelHandle, Login, Parameters, Progress, Session};
pub use stages::client_files::{Direction, Transfer};
pub use stages::registry::{RegistryRequest, Watched};
pub use stages::{Located, StagedUpload};
pub use system::stream_has_data::stream_has_data;
use tokio::runtime::Handle;
pub use upkeep::Compaction;

use crate::catalog::{ACCOUNTADMIN, Definition, Object, ObjectId, PUBLIC};
use crate::stage::{StageConfig, Stages, StorageConfig};
use crate::storage::{Change, Claims, Store};
use crate::types::limits::{DRAIN_POLL_INTERVAL, MIN_STATEMENT_THREADS, PLANNING_STACK_BYTES};
use crate::types::{Error, Result};

pub const DEFAULT_DATABASE: &str = "THAWDB";

#[derive(Debug, Clone, Default)]
pub struct EngineConfig {
    /// `None` keeps everything in a temporary folder.
    pub data_folder: Option<PathBuf>,
    /// Where the contents of its files are kept, if not in that folder.
    pub storage: Option<StorageConfig>,
    pub stages: StageConfig,
    /// Without one the server is open.
    pub admin_password: Option<AdminPassword>,
    /// The queue from which auto-ingest pipes on S3 get their events.
    pub sqs_queue: Option<url::Url>,
    /// How often other pipes on remote stages list them; `None` for never.
    pub poll_interval: Option<std::time::Duration>,
    pub test_clock: bool,
    /// The budget for queries and the cache of table data; `None` to go by the machine.
    pub memory_bytes: Option<usize>,
    pub workers: Vec<url::Url>,
    pub worker_link: workers::Link,
}

/// What runs by itself. `pipeline` implements it, so that statements can wait for it.
#[async_trait]
pub trait Background: Send + Sync {
    /// Looks for new work, and returns when none is due or running.
    async fn settle(&self) -> Result<()>;

    /// Moves the clock forward, running all that falls due on the way in time order, and settles.
    async fn advance_clock(&self, by_nanos: i128) -> Result<()>;

    /// Starts or queues a run of a task graph.
    fn execute_task(&self, request: tasks::RunRequest) -> Result<()>;

    /// Cancels the runs of a task, and for a root those of its graph. Returns how many there were.
    fn cancel_task(&self, task: ObjectId) -> usize;

    /// Tells it that files were put into an internal stage, which no commit does.
    fn files_staged(&self);
}

pub struct Engine {
    pub config: EngineConfig,
    pub store: Arc<Store>,
    pub stages: Stages,
    pub pipes: pipes::Activity,
    /// Statements run here, away from the sockets, so that a heavy one delays neither a login nor a cancel.
    pub runtime: Handle,
    pub background: OnceLock<Arc<dyn Background>>,
    executor: Arc<executor::Executor>,
    cluster: workers::Cluster,
    locks: Arc<locks::Locks>,
    logins: login::Logins,
    claims: Arc<Claims>,
    history: history::QueryHistory,
    /// It has been given over to a check of scripts, and computes no rows.
    only_checks: AtomicBool,
}

/// The runtime for [`Engine::open`]. Its threads have stacks deep enough for planning.
pub fn statement_runtime() -> Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(std::thread::available_parallelism().map_or(1, usize::from).max(MIN_STATEMENT_THREADS));
    builder.thread_name("statement").thread_stack_size(PLANNING_STACK_BYTES).enable_all();
    builder.build().map_err(|cause| Error::io("start the engine's threads", cause))
}

impl Engine {
    pub async fn open(config: EngineConfig, runtime: Handle) -> Result<Arc<Self>> {
        let budget = memory::Budget::new(config.memory_bytes);
        let storage = config.storage.as_ref().zip(config.data_folder.as_ref());
        let remote =
            storage.map(|(storage, folder)| storage.connect(&config.stages, folder, runtime.clone())).transpose()?;
        let store = Store::open(config.data_folder.as_deref(), remote, budget.cache_bytes)?;
        Self::start(config, store.into(), budget, runtime).await.map(Arc::new)
    }

    /// A worker's engine, which reaches the files of the server at `site` and has nothing else of it.
    async fn attach(site: &workers::Site, memory_bytes: Option<usize>, runtime: Handle) -> Result<Arc<Self>> {
        let budget = memory::Budget::new(memory_bytes);
        let connect =
            |folder: &_| site.storage.as_ref().map(|it| it.connect(&site.stages, folder, runtime.clone())).transpose();
        let store = Store::attach(&site.folder, connect, budget.cache_bytes)?;
        let config = EngineConfig { stages: site.stages.clone(), memory_bytes, ..EngineConfig::default() };
        let mut engine = Self::start(config, store.into(), budget, runtime).await?;
        engine.stages.attach(&site.folder.path, site.key.clone());
        Ok(engine.into())
    }

    async fn start(config: EngineConfig, store: Arc<Store>, budget: memory::Budget, runtime: Handle) -> Result<Self> {
        store.commit_changes(start_up_changes(&store)).await?;
        store.commit_changes(tasks::history::fail_interrupted_runs(&store.snapshot(), store.clock.now())?).await?;
        Ok(Self {
            cluster: workers::Cluster::new(config.workers.clone(), config.worker_link.clone())?,
            executor: executor::Executor::new(budget.query_bytes, &store.folder)?.into(),
            locks: Arc::default(),
            logins: login::Logins::open(&store, config.admin_password.as_ref()).await?,
            claims: Arc::default(),
            pipes: pipes::Activity::default(),
            stages: Stages::open(&store.folder, config.stages.clone(), Arc::clone(&store.clock), runtime.clone())?,
            history: history::QueryHistory::default(),
            background: OnceLock::new(),
            only_checks: AtomicBool::new(false),
            config,
            store,
            runtime,
        })
    }

    fn pipeline(&self) -> Result<&dyn Background> {
        self.background.get().map(AsRef::as_ref).ok_or_else(|| Error::internal("the pipeline was not started"))
    }

    /// Returns when the statements that are running now have ended. Whether there were any.
    pub async fn drain(&self) -> bool {
        let running = self.history.running.ids();
        while !self.history.running.ids().is_disjoint(&running) {
            tokio::time::sleep(DRAIN_POLL_INTERVAL).await;
        }
        !running.is_empty()
    }

    /// Returns when nothing in the background is due or running.
    pub async fn settle(&self) -> Result<()> {
        match self.background.get() {
            Some(background) => background.settle().await,
            None => Ok(()),
        }
    }
}

/// A new folder gets its roles and its first database. An old one loses the temporary objects of the sessions that a crash ended.
fn start_up_changes(store: &Store) -> Vec<Change> {
    let snapshot = store.snapshot();
    if snapshot.version.0 > 0 {
        let temporary = snapshot.temporary_objects();
        return temporary.map(|object| Change::Remove(object.id)).collect();
    }
    let database = new_object(store, None, DEFAULT_DATABASE, Definition::Database);
    let schema = new_object(store, Some(database.id), PUBLIC, Definition::Schema);
    access::new_account(store, vec![database, schema])
}

/// A permanent object with a new id and no options.
fn new_object(store: &Store, parent: Option<ObjectId>, name: &str, definition: Definition) -> Object {
    let now = store.clock.now();
    Object {
        id: store.new_object_id(),
        parent,
        name: name.to_owned(),
        created_on: now,
        altered_on: now,
        owner: ACCOUNTADMIN.to_owned(),
        grants: Default::default(),
        tags: Vec::new(),
        transient: false,
        session: None,
        options: Default::default(),
        definition,
    }
}
