//! One statement while it runs.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::interrupt::Interrupt;
use super::scripting::ScriptState;
use super::session_state::SessionState;
use super::tasks::TaskContext;
use super::{Engine, Parameters, Progress};
use crate::binder::Argument;
use crate::catalog::{ObjectKind, Resolver, Version};
use crate::functions::Environment;
use crate::storage::Snapshot;
use crate::syntax::Source;
use crate::types::limits::MAX_UNREAD_NOTICES;
use crate::types::{Result, Rows, Settings};

pub struct Execution {
    pub engine: Arc<Engine>,
    pub session: OwnedMutexGuard<SessionState>,
    /// What the statement reads: the newest version when it started, with its transaction's own writes.
    pub snapshot: Arc<Snapshot>,
    /// The newest commit in `snapshot`.
    pub(super) read_version: Version,
    pub query_id: String,
    pub interrupt: Interrupt,
    pub(super) parameters: Parameters,
    /// The parameters as the binder takes them.
    pub(super) arguments: Vec<Argument>,
    /// The results of the earlier statements of a `->>` chain.
    pub(super) piped: Vec<Rows>,
    /// The client asked for the statement's shape, so nothing may take effect.
    pub(super) describes_only: bool,
    pub(super) script: ScriptState,
    /// The run of a task that it is part of.
    pub(super) task: Option<Arc<TaskContext>>,
}

impl Execution {
    pub(super) fn new(
        engine: Arc<Engine>,
        mut session: OwnedMutexGuard<SessionState>,
        text: Arc<str>,
        parameters: Parameters,
        token: CancellationToken,
    ) -> Self {
        let (snapshot, id) = (engine.store.snapshot(), Uuid::new_v4());
        let environment = &mut session.environment;
        environment.now = engine.store.clock.now().max(snapshot.time);
        environment.statement_text = text;
        environment.random_seed = id.as_u64_pair().0;
        let interrupt = Interrupt::new(token, timeout_seconds(environment, &snapshot));
        let arguments = parameters.values.iter().map(|(value, sql)| Argument::Value(value.clone(), *sql)).collect();
        Self {
            engine,
            session,
            read_version: snapshot.version,
            snapshot,
            query_id: id.to_string(),
            interrupt,
            parameters,
            arguments,
            piped: Vec::new(),
            describes_only: false,
            script: ScriptState::default(),
            task: None,
        }
    }

    pub fn environment(&self) -> &Environment {
        &self.session.environment
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.environment().settings
    }

    /// Resolves names as this session does. `operation` decides which privileges it takes: `CREATE TABLE`, `COPY`.
    pub fn resolver<'a>(&'a self, operation: &'a str) -> Resolver<'a> {
        self.resolver_in(&self.snapshot, operation)
    }

    /// The same against another version, such as a draft's.
    pub fn resolver_in<'a>(&'a self, snapshot: &'a Snapshot, operation: &'a str) -> Resolver<'a> {
        self.environment().resolver(&snapshot.catalog, operation)
    }

    /// Reads SQL under this session's parameters and variables.
    pub fn source(&self, text: Arc<str>) -> Result<Source> {
        crate::binder::read_source(text, self.environment(), self.parameters.placeholders, &self.arguments)
    }

    /// Tells the client something that is not an error.
    pub fn notice(&self, text: impl Into<String>) {
        let mut notices = self.session.signals.notices.lock();
        if notices.len() < MAX_UNREAD_NOTICES {
            notices.push(text.into());
        }
    }

    pub fn progress(&self) -> &Arc<Progress> {
        &self.session.signals.progress
    }
}

/// The shorter of the session's limit and its warehouse's. 0 means none.
pub(super) fn timeout_seconds(environment: &Environment, snapshot: &Snapshot) -> u64 {
    let warehouse =
        environment.warehouse.as_ref().and_then(|it| snapshot.catalog.account_object(ObjectKind::Warehouse, it));
    let own = warehouse.and_then(|warehouse| warehouse.option("STATEMENT_TIMEOUT_IN_SECONDS")?.parse().ok());
    own.into_iter().chain([environment.settings.statement_timeout_seconds]).filter(|it| *it > 0).min().unwrap_or(0)
}

impl Drop for Execution {
    fn drop(&mut self) {
        // Only a panic leaves a statement's own transaction open.
        self.session.transaction.take_if(|transaction| !transaction.spans_statements);
        let signals = &self.session.signals;
        signals.in_transaction.store(self.session.transaction.is_some(), Ordering::Release);
        *signals.settings.lock() = Arc::clone(self.settings());
        for counter in [&signals.progress.total_bytes, &signals.progress.read_bytes, &signals.progress.rows] {
            counter.store(0, Ordering::Relaxed);
        }
    }
}
