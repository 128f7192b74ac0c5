//! What is kept of the runs of tasks.
//!
//! Runs outlive their tasks, so they are records of the account. Their keys start with the time at which their graph
//! was first scheduled, which puts the oldest first and keeps the attempts and the tasks of one run together.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::catalog::{Catalog, Object, ObjectId};
use crate::storage::{Change, Record, Snapshot};
use crate::syntax::secrets::Redacted;
use crate::types::limits::{MAX_KEPT_TASK_RUNS, MAX_TASK_RUN_TEXT_BYTES, TASK_RETRY_DAYS};
use crate::types::time::NANOS_PER_DAY;
use crate::types::{Code, Error, ObjectName, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunState {
    Scheduled,
    Executing,
    Succeeded,
    Failed,
    FailedAndAutoSuspended,
    Cancelled,
    Skipped,
}

impl RunState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Scheduled => "SCHEDULED",
            Self::Executing => "EXECUTING",
            Self::Succeeded => "SUCCEEDED",
            Self::Failed => "FAILED",
            Self::FailedAndAutoSuspended => "FAILED_AND_AUTO_SUSPENDED",
            Self::Cancelled => "CANCELLED",
            Self::Skipped => "SKIPPED",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::FailedAndAutoSuspended)
    }

    /// Whether a retry runs it again.
    pub fn is_error(self) -> bool {
        self.is_failure() || self == Self::Cancelled
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Schedule,
    Trigger,
    ExecuteTask,
    ManualRetry,
    AutomaticRetry,
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Schedule => "SCHEDULE",
            Self::Trigger => "TRIGGER",
            Self::ExecuteTask => "EXECUTE_TASK",
            Self::ManualRetry => "MANUAL RETRY",
            Self::AutomaticRetry => "AUTOMATIC RETRY",
        }
    }
}

/// One attempt at running a graph, as all of its tasks' runs know it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    /// The root's public id.
    pub root_id: String,
    /// Shared with its retries.
    pub group: String,
    /// From 1.
    pub number: u32,
    pub origin: Origin,
    pub first_scheduled_on: i128,
    pub next_scheduled_on: Option<i128>,
    pub graph_version: u64,
    pub config: Option<String>,
}

impl Attempt {
    /// The id of a new group. That of a scheduled run is known ahead, since TASK_HISTORY shows the next one.
    pub fn group_for(root_id: &str, origin: Origin, scheduled_on: i128) -> String {
        match origin {
            Origin::Schedule => Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{root_id} {scheduled_on}").as_bytes()),
            _ => Uuid::new_v4(),
        }
        .to_string()
    }

    fn group_key(&self) -> String {
        format!("{}/{}/", time_key(self.first_scheduled_on), self.group)
    }

    fn key(&self) -> String {
        format!("{}{:06}", self.group_key(), self.number)
    }
}

fn time_key(nanos: i128) -> String {
    format!("{:016}", nanos / 1_000_000)
}

/// What the runs of a task and of a graph both have.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    /// For a graph, these three are its root's.
    pub task: ObjectId,
    pub name: ObjectName,
    pub owner: String,
    pub attempt: Attempt,
    pub state: RunState,
    pub scheduled_on: i128,
    pub started_on: Option<i128>,
    pub completed_on: Option<i128>,
    /// Its number and its message.
    pub error: Option<(i32, String)>,
}

impl Run {
    pub fn scheduled(catalog: &Catalog, task: &Object, attempt: Attempt, scheduled_on: i128) -> Self {
        let (name, owner, state) = (catalog.full_name(task), task.owner.clone(), RunState::Scheduled);
        Self {
            task: task.id,
            name,
            owner,
            attempt,
            state,
            scheduled_on,
            started_on: None,
            completed_on: None,
            error: None,
        }
    }

    pub fn start(&mut self, now: i128) {
        (self.state, self.started_on) = (RunState::Executing, Some(now));
    }

    pub fn end(&mut self, state: RunState, error: Option<&Error>, now: i128) {
        (self.state, self.completed_on) = (state, Some(now));
        self.error = error.map(|error| (error.code().number, shortened(&error.to_string())));
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskRun {
    pub run: Run,
    pub sql: String,
    pub condition: Option<String>,
    pub query_id: Option<String>,
    pub return_value: Option<String>,
}

impl Record for TaskRun {
    const KIND: &'static str = "task run";
}

impl TaskRun {
    pub fn scheduled(catalog: &Catalog, object: &Object, attempt: Attempt, scheduled_on: i128) -> Self {
        let task = object.as_task();
        Self {
            run: Run::scheduled(catalog, object, attempt, scheduled_on),
            sql: task.map(|task| shortened(&Redacted::new(&task.sql).text)).unwrap_or_default(),
            condition: task.and_then(|task| task.condition.as_ref()).map(|condition| shortened(&condition.text)),
            query_id: None,
            return_value: None,
        }
    }

    pub fn save(&self) -> Result<Change> {
        Change::put_record(ObjectId::NONE, format!("{}/{}", self.run.attempt.key(), self.run.task.0), self)
    }

    /// The latest run of each of these tasks that has had one.
    pub fn latest_of(snapshot: &Snapshot, tasks: impl IntoIterator<Item = ObjectId>) -> Result<HashMap<ObjectId, Run>> {
        let mut wanted: HashSet<_> = tasks.into_iter().collect();
        let task_in = |key: &str| key.rsplit('/').next()?.parse().ok().map(ObjectId);
        let keys = snapshot.record_keys::<Self>(ObjectId::NONE).rev();
        let latest = keys.filter(|key| task_in(key).is_some_and(|task| wanted.remove(&task)));
        let runs = latest.filter_map(|key| snapshot.record::<Self>(ObjectId::NONE, key).transpose());
        runs.map(|found| found.map(|Self { run, .. }| (run.task, run))).collect()
    }

    /// The runs of all attempts in the group of this one, earlier attempts first.
    pub fn in_group(snapshot: &Snapshot, attempt: &Attempt) -> Result<Vec<Self>> {
        let prefix = attempt.group_key();
        let keys = snapshot.record_keys::<Self>(ObjectId::NONE).filter(|key| key.starts_with(&prefix));
        keys.filter_map(|key| snapshot.record(ObjectId::NONE, key).transpose()).collect()
    }
}

/// A run whose root was skipped has none.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GraphRun {
    /// Its error is that of the first task to have one.
    pub run: Run,
    pub failed_task: Option<String>,
    pub fingerprint: String,
    pub previous_success: Option<Success>,
}

impl Record for GraphRun {
    const KIND: &'static str = "task graph run";
}

impl GraphRun {
    pub fn save(&self) -> Result<Change> {
        Change::put_record(ObjectId::NONE, self.run.attempt.key(), self)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Success {
    pub group: String,
    pub first_scheduled_on: i128,
}

/// What a root's next run needs to know of its earlier ones. It goes when the task does.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    pub graph_version: u64,
    pub fingerprint: String,
    pub version_set_on: Option<i128>,
    pub last_scheduled_on: Option<i128>,
    pub last_success: Option<Success>,
    /// Failed runs in a row, since the task was resumed on `counted_from`.
    pub failures: u64,
    pub counted_from: Option<i128>,
}

impl Record for Standing {
    const KIND: &'static str = "task standing";
}

impl Standing {
    pub fn of(snapshot: &Snapshot, root: ObjectId) -> Result<Self> {
        snapshot.record(root, "").map(Option::unwrap_or_default)
    }

    pub fn save(&self, root: ObjectId) -> Result<Change> {
        Change::put_record(root, "", self)
    }

    /// The version that a graph with this fingerprint runs as.
    pub fn version_for(&self, fingerprint: &str) -> u64 {
        self.graph_version + u64::from(self.fingerprint != fingerprint)
    }
}

fn shortened(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TASK_RUN_TEXT_BYTES)].to_owned()
}

/// Removes the runs that are too old or too many. It counts them all, so it is not for every commit.
pub fn forget_old_runs(snapshot: &Snapshot) -> Vec<Change> {
    fn removals<R: Record>(snapshot: &Snapshot) -> impl Iterator<Item = Change> {
        let cutoff = time_key(snapshot.time - i128::from(TASK_RETRY_DAYS * NANOS_PER_DAY));
        let excess = snapshot.record_keys::<R>(ObjectId::NONE).count().saturating_sub(MAX_KEPT_TASK_RUNS);
        let keys = snapshot.record_keys::<R>(ObjectId::NONE).enumerate();
        let old = keys.take_while(move |(index, key)| *index < excess || **key < *cutoff);
        old.map(|(_, key)| Change::remove_record::<R>(ObjectId::NONE, key))
    }
    removals::<TaskRun>(snapshot).chain(removals::<GraphRun>(snapshot)).collect()
}

/// Marks as failed the runs that the last process did not live to finish.
pub(in crate::engine) fn fail_interrupted_runs(snapshot: &Snapshot, now: i128) -> Result<Vec<Change>> {
    let error = Error::new(Code::CANCELED, "The run was interrupted because the server stopped.");
    let mut changes = Vec::new();
    for record in snapshot.records::<GraphRun>(ObjectId::NONE) {
        let (_, mut graph) = record?;
        if graph.run.state != RunState::Executing {
            continue;
        }
        for mut task in TaskRun::in_group(snapshot, &graph.run.attempt)? {
            if task.run.state == RunState::Executing {
                task.run.end(RunState::Failed, Some(&error), now);
                graph.failed_task.get_or_insert_with(|| task.run.name.name.clone());
                changes.push(task.save()?);
            }
        }
        graph.run.end(RunState::Failed, Some(&error), now);
        changes.push(graph.save()?);
    }
    Ok(changes)
}
