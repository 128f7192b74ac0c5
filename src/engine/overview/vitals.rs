//! How one object of a pipeline is doing.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::millis;
use crate::catalog::{Definition, Object, ObjectId, Pipe, Stream, StreamMode, TARGET_LAG, Task, Version};
use crate::engine::pipes::state::{auto_ingests, loads_of};
use crate::engine::pipes::{channels, status};
use crate::engine::tasks::history::{RunState, TaskRun};
use crate::engine::{Execution, dynamic};
use crate::storage::{FileLoad, Interval, ScanPart, Snapshot};
use crate::types::Result;
use crate::types::limits::{GRAPH_FAILURE_WINDOW, MAX_GRAPH_RUNS};
use crate::types::time::NANOS_PER_SECOND;

/// What does not apply to the object, or is not the session's to know, is `None`.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Vitals {
    pub state: Option<String>,
    /// A stage's URL, or what sets the object going.
    pub setting: Option<String>,
    pub rows: Option<u64>,
    /// Queued files for a pipe, and otherwise changed rows that have not been read yet.
    pub backlog: Option<u64>,
    /// In seconds, like the target: the age of the backlog, or of a dynamic table's data.
    pub lag: Option<u64>,
    pub target_lag: Option<u64>,
    /// Files that have lately had errors, or runs that have failed since the last success.
    pub failures: Option<u64>,
    /// Why it has stopped, or else the latest of the failures.
    pub problem: Option<String>,
    pub last_active: Option<i64>,
}

pub(super) struct Reader<'a> {
    execution: &'a Execution,
    snapshot: &'a Snapshot,
    now: i128,
    /// The keys of each task's runs, newest first.
    task_runs: HashMap<ObjectId, Vec<&'a str>>,
}

fn seconds(nanos: i128) -> u64 {
    u64::try_from(nanos / i128::from(NANOS_PER_SECOND)).unwrap_or_default()
}

fn count(parts: Vec<ScanPart>) -> u64 {
    parts.iter().map(ScanPart::row_count).sum()
}

impl<'a> Reader<'a> {
    pub fn new(execution: &'a Execution) -> Self {
        let snapshot = &*execution.snapshot;
        let with_task = |key: &'a str| Some((ObjectId(key.rsplit('/').next()?.parse().ok()?), key));
        let task_runs = snapshot.record_keys::<TaskRun>(ObjectId::NONE).rev().filter_map(with_task).into_group_map();
        Self { execution, snapshot, now: execution.environment().now, task_runs }
    }

    pub fn of(&self, object: &Object) -> Result<Vitals> {
        let may = |operation| self.execution.resolver(operation).check(object).is_ok();
        Ok(match &object.definition {
            Definition::Stage => Vitals { setting: object.option("URL").map(str::to_owned), ..Vitals::default() },
            Definition::Pipe(pipe) if may("MONITOR") => self.pipe(object, pipe)?,
            Definition::Stream(stream) if may("SELECT") => self.stream(object, stream),
            Definition::Task(task) => self.task(object, task, may("MONITOR"))?,
            Definition::Table(table) if table.dynamic.is_some() => self.dynamic_table(object, may("MONITOR"))?,
            Definition::Table(_) => {
                let copied = self.snapshot.load_history(object.id).loads().filter(|load| load.pipe.is_none());
                let (failures, problem) = self.faulty_files(copied);
                Vitals { failures, problem, ..self.table(object) }
            }
            _ => Vitals::default(),
        })
    }

    fn is_recent(&self, time: i128) -> bool {
        self.now - time <= GRAPH_FAILURE_WINDOW.as_nanos().cast_signed()
    }

    /// How many files had errors in their latest load, if that was recent, and the last of those errors.
    fn faulty_files<'l>(&self, loads: impl Iterator<Item = &'l Arc<FileLoad>>) -> (Option<u64>, Option<String>) {
        let mut faulty = HashMap::new();
        for load in loads.filter(|load| self.is_recent(load.loaded_on) && !load.is_forgotten) {
            match &load.first_error {
                Some(error) => faulty.insert(&load.stored_path, (load, error)),
                None => faulty.remove(&load.stored_path),
            };
        }
        let latest = faulty.values().max_by_key(|(load, _)| load.id);
        (Some(faulty.len() as u64), latest.map(|(load, error)| format!("{}: {}", load.file_name, error.message)))
    }

    fn table(&self, object: &Object) -> Vitals {
        let data = self.snapshot.table(object.id);
        let last_active = data.last_write().map(|_| millis(data.written_on()));
        Vitals { rows: Some(data.row_count()), last_active, ..Vitals::default() }
    }

    fn pipe(&self, object: &Object, pipe: &Pipe) -> Result<Vitals> {
        let status = status::status(&self.execution.engine, self.snapshot, object, None)?;
        let text = |name: &str| status[name].as_str().map(str::to_owned);
        let (files, channels) =
            (self.snapshot.pipe_files(object.id), channels::all(self.snapshot, object.id, self.now)?);
        let rejections = channels.iter().filter_map(|(_, channel)| channel.last_error.as_ref());
        let rejections = rejections.filter(|error| self.is_recent(error.on)).collect_vec();
        let rejection = rejections.iter().max_by_key(|error| error.on).map(|error| error.message.clone());
        let (failures, file_error) = self.faulty_files(loads_of(self.snapshot, object));
        let setting = match pipe.is_streaming() {
            true => "STREAMING",
            false if auto_ingests(object) => "AUTO_INGEST",
            false => "MANUAL",
        };
        Ok(Vitals {
            state: text("executionState"),
            setting: Some(setting.to_owned()),
            backlog: Some(files.queue_length() as u64),
            lag: files.queue().next().map(|(received_on, _)| seconds(self.now - received_on)),
            failures: failures.map(|files| files + rejections.len() as u64),
            problem: text("error").or(text("channelErrorMessage")).or(file_error).or(rejection),
            last_active: loads_of(self.snapshot, object).last().map(|load| millis(load.loaded_on)),
            ..Vitals::default()
        })
    }

    /// An update counts twice, as it does in a stream.
    fn changes(&self, table: ObjectId, after: Version, mode: StreamMode) -> u64 {
        let (data, interval) = (self.snapshot.table(table), Interval { after, through: self.snapshot.version });
        match mode {
            _ if data.last_write().is_none_or(|last| last <= after) => 0,
            StreamMode::Standard => count(data.arrived(interval)) + count(data.gone(interval)),
            StreamMode::AppendOnly => count(data.appended(interval)),
        }
    }

    fn can_see(&self, id: ObjectId) -> bool {
        let catalog = &self.snapshot.catalog;
        let object = catalog.get(id).and_then(|it| if catalog.is_registry(it) { catalog.parent(it) } else { Some(it) });
        object.is_some_and(|object| self.execution.rights().can_see(object))
    }

    fn stream(&self, object: &Object, stream: &Stream) -> Vitals {
        if let Err(error) = self.snapshot.stream_source(object, stream, self.now) {
            // That error would name a source that the session may never have seen.
            let is_orphan = stream.reads.iter().any(|id| self.snapshot.catalog.get(*id).is_none());
            let problem = if is_orphan { "Its source was dropped.".to_owned() } else { error.to_string() };
            return Vitals { state: Some("STALE".into()), problem: Some(problem), ..Vitals::default() };
        }
        let tables = self.snapshot.stream_tables(stream).map(|table| table.id).collect_vec();
        if !tables.iter().all(|table| self.can_see(*table)) {
            return Vitals::default();
        }
        let unread = |table: &ObjectId| match stream.shows_initial_rows {
            true => count(self.snapshot.table(*table).parts_at(stream.offset)),
            false => 0,
        } + self.changes(*table, stream.offset, stream.mode);
        let backlog: u64 = tables.iter().map(unread).sum();
        let writes = tables.iter().filter_map(|table| self.snapshot.table(*table).first_write_after(stream.offset));
        let lag = writes.min().filter(|_| backlog > 0).map(|oldest| seconds(self.now - oldest.time()));
        Vitals { backlog: Some(backlog), lag, ..Vitals::default() }
    }

    fn task(&self, object: &Object, task: &Task, may_monitor: bool) -> Result<Vitals> {
        let catalog = &self.snapshot.catalog;
        let trigger = match (task.is_root(catalog), &task.condition) {
            (false, _) => "AFTER",
            (true, Some(_)) => "TRIGGERED",
            (true, None) => "MANUAL",
        };
        let mut vitals = Vitals {
            state: Some(if task.is_started(catalog) { "STARTED" } else { "SUSPENDED" }.into()),
            setting: Some(object.option("SCHEDULE").unwrap_or(trigger).to_owned()),
            ..Vitals::default()
        };
        if !may_monitor {
            return Ok(vitals);
        }
        let mut failures = 0;
        for key in self.task_runs.get(&object.id).into_iter().flatten().take(MAX_GRAPH_RUNS) {
            let Some(TaskRun { run, .. }) = self.snapshot.record(ObjectId::NONE, key)? else { continue };
            if run.state != RunState::Skipped {
                vitals.last_active = vitals.last_active.or(run.completed_on.map(millis));
            }
            match run.state {
                RunState::Succeeded => break,
                RunState::Executing => vitals.state = Some(run.state.name().into()),
                state if state.is_failure() => {
                    failures += 1;
                    vitals.problem = vitals.problem.or(run.error.map(|(_, message)| message));
                }
                _ => {}
            }
        }
        Ok(Vitals { failures: Some(failures), ..vitals })
    }

    fn dynamic_table(&self, object: &Object, may_monitor: bool) -> Result<Vitals> {
        let mut vitals = Vitals {
            state: Some(if dynamic::is_suspended(self.snapshot, object) { "SUSPENDED" } else { "ACTIVE" }.into()),
            setting: object.option(TARGET_LAG).map(str::to_owned),
            lag: dynamic::current_as_of(self.snapshot, object, self.now).map(|time| seconds(self.now - time)),
            target_lag: object.target_lag().map(seconds),
            ..self.table(object)
        };
        if !may_monitor {
            return Ok(vitals);
        }
        let sources = self.snapshot.frontier(object.id)?.map(|frontier| frontier.sources);
        vitals.backlog = sources
            .filter(|sources| sources.iter().all(|(id, _)| self.can_see(*id)))
            .map(|sources| sources.iter().map(|(id, read)| self.changes(*id, *read, StreamMode::Standard)).sum());
        let mut failures = 0;
        for record in self.snapshot.records::<dynamic::Run>(object.id).rev().take(MAX_GRAPH_RUNS) {
            let message = match record?.1.state {
                dynamic::RunState::Succeeded => break,
                dynamic::RunState::Failed { message, .. } => message,
                dynamic::RunState::UpstreamFailed => "A dynamic table that it reads failed to refresh.".to_owned(),
            };
            failures += 1;
            vitals.problem.get_or_insert(message);
        }
        Ok(Vitals { failures: Some(failures), ..vitals })
    }
}
