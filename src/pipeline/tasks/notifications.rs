//! What a root's ERROR_INTEGRATION and SUCCESS_INTEGRATION are told. A notice is stored in the commit that records
//! its run, and delivered with those of pipes.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::catalog::{ACCOUNT, Object, Task};
use crate::engine::Engine;
use crate::engine::pipes::iso_time;
use crate::engine::tasks::history::{Run, TaskRun};
use crate::pipeline::pipes::outbox;
use crate::storage::{Change, Snapshot};
use crate::types::Result;

/// The changes that report a task's failure, if its root asks for that.
pub(super) fn task_failed(
    engine: &Engine,
    snapshot: &Snapshot,
    root: &Object,
    failed: &TaskRun,
) -> Result<Vec<Change>> {
    let Some(integration) = root.option("ERROR_INTEGRATION") else { return Ok(Vec::new()) };
    let (run, error) = (&failed.run, failed.run.error.as_ref());
    let mut payload = payload("USER_TASK_FAILED", snapshot, root, run, failed.query_id.as_deref());
    payload["taskName"] = run.name.to_string().into();
    payload["taskId"] = snapshot.catalog.get(run.task).map(|task| Task::public_id(task)).into();
    let message = &mut payload["messages"][0];
    message["completedTime"] = run.completed_on.map(iso_time).into();
    message["errorCode"] = error.map(|(number, _)| format!("{number:06}")).into();
    message["errorMessage"] = error.map(|(_, text)| text.as_str()).into();
    outbox::store(engine, &engine.store.snapshot(), root.id, integration, vec![payload])
}

/// The same for the success of a graph of several tasks. `query_id` is that of its root.
pub(super) fn graph_succeeded(
    engine: &Engine,
    snapshot: &Snapshot,
    root: &Object,
    run: &Run,
    query_id: Option<&str>,
) -> Result<Vec<Change>> {
    let Some(integration) = root.option("SUCCESS_INTEGRATION") else { return Ok(Vec::new()) };
    let mut payload = payload("GRAPH_SUCCEEDED", snapshot, root, run, query_id);
    payload["messages"][0]["graphCompletionTime"] = run.completed_on.map(iso_time).into();
    payload["messages"][0]["attemptNumber"] = run.attempt.number.into();
    outbox::store(engine, &engine.store.snapshot(), root.id, integration, vec![payload])
}

fn payload(kind: &str, snapshot: &Snapshot, root: &Object, run: &Run, query_id: Option<&str>) -> Value {
    json!({
        "version": "1.0",
        "messageId": Uuid::new_v4().to_string(),
        "messageType": kind,
        "timestamp": run.completed_on.map(iso_time),
        "accountName": ACCOUNT,
        "rootTaskName": snapshot.catalog.full_name(root).to_string(),
        "rootTaskId": run.attempt.root_id,
        "messages": [{
            "runId": iso_time(run.attempt.first_scheduled_on),
            "scheduledTime": iso_time(run.scheduled_on),
            "queryStartTime": run.started_on.map(iso_time),
            "queryId": query_id,
        }],
    })
}
