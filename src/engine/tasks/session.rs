//! The session in which a task's condition is tested and its body runs.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::history::{GraphRun, RunState};
use super::options;
use crate::catalog::{Catalog, Object, ObjectKind, Rights};
use crate::engine::interrupt::Interrupt;
use crate::engine::scripting::drain;
use crate::engine::session::containing_panics;
use crate::engine::{Engine, Execution, Parameters};
use crate::storage::Snapshot;
use crate::types::privilege::{EXECUTE_MANAGED_TASK, EXECUTE_TASK, USAGE};
use crate::types::{Code, Error, Result, Settings, Value};

const CANNOT_RUN: Code = Code::new(91_089, "23001");

/// How a task's latest run in a graph run ended.
#[derive(Debug, Clone)]
pub struct Ending {
    pub state: RunState,
    pub return_value: Option<String>,
}

/// One run of one task, as the system functions in it see it.
#[derive(Debug)]
pub struct TaskContext {
    pub task: Arc<Object>,
    pub graph: GraphRun,
    /// The names of its predecessors that are not suspended.
    pub predecessors: Vec<String>,
    /// The tasks that have ended before it, by name.
    pub endings: imbl::HashMap<String, Ending>,
    pub return_value: Mutex<Option<String>>,
}

impl TaskContext {
    /// Whether the WHEN clause, if there is one, is true of `snapshot`.
    pub async fn condition_holds(self: &Arc<Self>, engine: &Arc<Engine>, snapshot: Arc<Snapshot>) -> Result<bool> {
        if self.task.as_task().is_none_or(|task| task.condition.is_none()) {
            return Ok(true);
        }
        let mut execution = self.open(engine, CancellationToken::new())?;
        (execution.read_version, execution.snapshot) = (snapshot.version, snapshot);
        execution.condition_holds(&self.task).await
    }

    pub async fn run_body(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        query_id: Uuid,
        cancel: CancellationToken,
    ) -> Result<()> {
        let body = self.task.as_task().map(|task| engine.open_body(&task.sql, task.sealed_sql.as_deref()));
        let sql = body.transpose()?.unwrap_or_default();
        let mut execution = self.open(engine, cancel)?;
        let run = async { drain(execution.nested(&sql, Parameters::default(), query_id).await?).await };
        let outcome = containing_panics(run).await;
        let is_incomplete = execution.session.transaction.is_some();
        let closed = execution.session.close(engine).await;
        outcome?;
        if is_incomplete {
            return Err(Error::bad_data("The task left a transaction open, and it was rolled back.")
                .with_hint("End each BEGIN TRANSACTION with COMMIT."));
        }
        closed
    }

    fn open(self: &Arc<Self>, engine: &Arc<Engine>, cancel: CancellationToken) -> Result<Execution> {
        check_privileges(&engine.store.snapshot().catalog, &self.task)?;
        let mut execution = Execution::as_owner(engine, &self.task, cancel.clone())?;
        let settings = options::settings(&self.task.options, Settings::clone(execution.settings()))?;
        execution.interrupt = Interrupt::new(cancel, settings.statement_timeout_seconds);
        execution.session.environment.settings = Arc::new(Settings { autocommit: true, ..settings });
        execution.session.environment.warehouse = self.task.option("WAREHOUSE").map(str::to_owned);
        execution.task = Some(Arc::clone(self));
        Ok(execution)
    }
}

impl Execution {
    /// Whether the task's WHEN clause, if it has one, is true.
    pub(in crate::engine) async fn condition_holds(&mut self, task: &Object) -> Result<bool> {
        let Some(condition) = task.as_task().and_then(|task| task.condition.as_ref()) else { return Ok(true) };
        let rows = containing_panics(self.select(&format!("SELECT ({})::BOOLEAN", condition.text))).await?;
        Ok(rows.values()? == [[Value::Boolean(true)]])
    }
}

/// What the owner needs is checked when a task is resumed or executed, and again before each run.
pub(in crate::engine) fn check_privileges(catalog: &Catalog, task: &Object) -> Result<()> {
    let rights = Rights::of_role(catalog, &task.owner);
    let can_use = |name| catalog.account_object(ObjectKind::Warehouse, name).is_some_and(|it| rights.has(it, USAGE));
    let missing = match task.option("WAREHOUSE") {
        _ if !rights.has_global(EXECUTE_TASK) => format!("{EXECUTE_TASK} privilege"),
        None if !rights.has_global(EXECUTE_MANAGED_TASK) => format!("{EXECUTE_MANAGED_TASK} privilege"),
        Some(warehouse) if !can_use(warehouse) => format!("{USAGE} privilege on the task's warehouse"),
        _ => return Ok(()),
    };
    Err(Error::new(CANNOT_RUN, format!("Cannot execute task, {missing} must be granted to owner role"))
        .with_hint(format!("Task {} is owned by {}.", task.name, task.owner)))
}
