//! TASK_HISTORY, COMPLETE_TASK_GRAPHS and CURRENT_TASK_GRAPHS, and the views of ACCOUNT_USAGE with those names.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;

use crate::catalog::{Object, ObjectId, Task};
use crate::engine::Execution;
use crate::engine::objects::listing::INSTANT;
use crate::engine::system::{SystemTableFunction, instant, is_true, result_limit};
use crate::engine::tasks::history::{Attempt, GraphRun, Origin, Run, RunState, Standing, TaskRun};
use crate::engine::tasks::schedule::Schedule;
use crate::functions::Call;
use crate::storage::Record;
use crate::syntax::parse_name;
use crate::types::limits::{DEFAULT_HISTORY_ROWS, TASK_HISTORY_DAYS};
use crate::types::privilege::MONITOR_EXECUTION;
use crate::types::time::{NANOS_PER_DAY, NANOS_PER_HOUR};
use crate::types::{Code, Error, Result, ResultColumn, Rows, SqlType, Value};

/// How far ahead a scheduled run is shown.
const LOOKAHEAD: i128 = 8 * NANOS_PER_DAY as i128;
const TEXT: SqlType = SqlType::VARCHAR;

pub const TASK_HISTORY: SystemTableFunction = SystemTableFunction {
    name: "TASK_HISTORY",
    parameters: &[
        "SCHEDULED_TIME_RANGE_START",
        "SCHEDULED_TIME_RANGE_END",
        "RESULT_LIMIT",
        "TASK_NAME",
        "ERROR_ONLY",
        "ROOT_TASK_ID",
        "DATABASE_NAME",
        "SCHEMA_NAME",
        "GRAPH_RUN_GROUP_ID",
    ],
    rows: task_history,
};

pub const COMPLETE_GRAPHS: SystemTableFunction = SystemTableFunction {
    name: "COMPLETE_TASK_GRAPHS",
    parameters: &["RESULT_LIMIT", "ROOT_TASK_NAME", "ERROR_ONLY"],
    rows: |execution, call| {
        let (since, errors_only) = (call.environment.now - i128::from(NANOS_PER_HOUR), is_true(call, 2)?);
        let mut runs = stored::<GraphRun>(execution)?;
        runs.retain(|it| it.run.completed_on > Some(since) && (!errors_only || it.run.state.is_error()));
        runs.sort_by_key(|it| Reverse(it.run.completed_on));
        graphs(execution, call, runs, &[])
    },
};

pub const CURRENT_GRAPHS: SystemTableFunction = SystemTableFunction {
    name: "CURRENT_TASK_GRAPHS",
    parameters: &["RESULT_LIMIT", "ROOT_TASK_NAME"],
    rows: |execution, call| {
        let mut runs = stored::<GraphRun>(execution)?;
        runs.retain(|it| it.run.state == RunState::Executing);
        let graph = |next: TaskRun| GraphRun {
            run: next.run,
            failed_task: None,
            fingerprint: String::new(),
            previous_success: None,
        };
        runs.extend(upcoming(execution).map(graph));
        runs.sort_by_key(|it| Reverse(it.run.scheduled_on));
        graphs(execution, call, runs, &["COMPLETED_TIME"])
    },
};

type Column<T> = (&'static str, SqlType, for<'a> fn(&'a T) -> Value<'a>);

/// The columns of a run of a task or of a graph, either of which has a field `run`.
macro_rules! columns {
    ([$($first:expr,)*] [$($second:expr,)*] [$($third:expr,)*] [$($fourth:expr,)*] [$($last:expr,)*]) => {
        &[
            $($first,)*
            ("DATABASE_NAME", TEXT, |it| it.run.name.database.as_deref().into()),
            ("SCHEMA_NAME", TEXT, |it| it.run.name.schema.as_deref().into()),
            $($second,)*
            ("SCHEDULED_TIME", INSTANT, |it| Value::Timestamp(it.run.scheduled_on)),
            ("QUERY_START_TIME", INSTANT, |it| it.run.started_on.map(Value::Timestamp).into()),
            ("NEXT_SCHEDULED_TIME", INSTANT, |it| it.run.attempt.next_scheduled_on.map(Value::Timestamp).into()),
            ("COMPLETED_TIME", INSTANT, |it| it.run.completed_on.map(Value::Timestamp).into()),
            ("ROOT_TASK_ID", TEXT, |it| it.run.attempt.root_id.as_str().into()),
            ("GRAPH_VERSION", SqlType::INTEGER, |it| it.run.attempt.graph_version.into()),
            ("RUN_ID", SqlType::INTEGER, |it| Value::Number(it.run.attempt.first_scheduled_on / 1_000_000)),
            $($third,)*
            ("ATTEMPT_NUMBER", SqlType::INTEGER, |it| it.run.attempt.number.into()),
            ("CONFIG", TEXT, |it| it.run.attempt.config.as_deref().into()),
            $($fourth,)*
            ("GRAPH_RUN_GROUP_ID", TEXT, |it| it.run.attempt.group.as_str().into()),
            ("BACKFILL_INFO", SqlType::Object, |_| Value::Null),
            $($last,)*
        ]
    };
}

const TASK_COLUMNS: &[Column<TaskRun>] = columns!(
    [
        ("QUERY_ID", TEXT, |it| it.query_id.as_deref().into()),
        ("NAME", TEXT, |it| it.run.name.name.as_str().into()),
    ] [
        ("QUERY_TEXT", TEXT, |it| it.sql.as_str().into()),
        ("CONDITION_TEXT", TEXT, |it| it.condition.as_deref().into()),
        ("STATE", TEXT, |it| it.run.state.name().into()),
        ("ERROR_CODE", SqlType::INTEGER, |it| it.run.error.as_ref().map(|error| error.0).into()),
        ("ERROR_MESSAGE", TEXT, |it| it.run.error.as_ref().map(|error| error.1.as_str()).into()),
    ] [
        ("RETURN_VALUE", TEXT, |it| it.return_value.as_deref().into()),
        ("SCHEDULED_FROM", TEXT, |it| it.run.attempt.origin.name().into()),
    ] [
        ("QUERY_HASH", TEXT, |_| Value::Null),
        ("QUERY_HASH_VERSION", SqlType::INTEGER, |_| Value::Null),
        ("QUERY_PARAMETERIZED_HASH", TEXT, |_| Value::Null),
        ("QUERY_PARAMETERIZED_HASH_VERSION", SqlType::INTEGER, |_| Value::Null),
    ] [
        ("SPCS_JOB_ID", SqlType::INTEGER, |_| Value::Null),
        ("GRAPH_ID", TEXT, |_| Value::Null),
    ]
);

const GRAPH_COLUMNS: &[Column<GraphRun>] = columns!(
    [
        ("ROOT_TASK_NAME", TEXT, |it| it.run.name.name.as_str().into()),
    ] [
        ("STATE", TEXT, |it| it.run.state.name().into()),
        ("SCHEDULED_FROM", TEXT, |it| it.run.attempt.origin.name().into()),
        ("FIRST_ERROR_TASK_NAME", TEXT, |it| it.failed_task.as_deref().into()),
        ("FIRST_ERROR_CODE", SqlType::INTEGER, |it| it.run.error.as_ref().map(|error| error.0).into()),
        ("FIRST_ERROR_MESSAGE", TEXT, |it| it.run.error.as_ref().map(|error| error.1.as_str()).into()),
    ] [] [] [
        ("GRAPH_ID", TEXT, |_| Value::Null),
        ("GRAPH_NAME", TEXT, |_| Value::Null),
    ]
);

pub fn account_tasks(execution: &Execution) -> Result<Rows> {
    let mut runs = stored::<TaskRun>(execution)?;
    runs.retain(|it| it.run.completed_on.is_some() && is_visible(execution, &it.run));
    table(&TASK_COLUMNS.iter().filter(|(name, ..)| *name != "NEXT_SCHEDULED_TIME").collect_vec(), &runs)
}

pub fn account_graphs(execution: &Execution) -> Result<Rows> {
    let mut runs = stored::<GraphRun>(execution)?;
    runs.retain(|it| it.run.completed_on.is_some() && is_visible(execution, &it.run));
    table(&GRAPH_COLUMNS.iter().collect_vec(), &runs)
}

fn table<T>(columns: &[&Column<T>], runs: &[T]) -> Result<Rows> {
    let header = columns.iter().map(|(name, sql, _)| ResultColumn::new(*name, *sql)).collect();
    Rows::from_values(header, runs.iter().map(|run| columns.iter().map(|(_, _, cell)| cell(run)).collect()))
}

/// Newest first.
fn stored<R: Record>(execution: &Execution) -> Result<Vec<R>> {
    execution.snapshot.records::<R>(ObjectId::NONE).rev().map_ok(|(_, run)| run).collect()
}

/// The next run of each started root that has a schedule.
fn upcoming(execution: &Execution) -> impl Iterator<Item = TaskRun> {
    let (snapshot, now) = (&execution.snapshot, execution.environment().now);
    let next_run = move |object: &Arc<Object>| {
        let (resumed_on, schedule) = (object.as_task()?.resumed_on?, Schedule::of(object)?);
        let due = schedule.next_after(now, resumed_on).filter(|due| *due <= now + LOOKAHEAD)?;
        let root_id = Task::public_id(object);
        let standing = Standing::of(snapshot, object.id).unwrap_or_default();
        let attempt = Attempt {
            group: Attempt::group_for(&root_id, Origin::Schedule, due),
            root_id,
            number: 1,
            origin: Origin::Schedule,
            first_scheduled_on: due,
            next_scheduled_on: schedule.next_after(due, resumed_on),
            graph_version: standing.graph_version.max(1),
            config: object.option("CONFIG").map(str::to_owned),
        };
        Some(TaskRun::scheduled(&snapshot.catalog, object, attempt, due))
    };
    snapshot.catalog.objects().filter_map(next_run)
}

fn is_visible(execution: &Execution, run: &Run) -> bool {
    match execution.snapshot.catalog.get(run.task) {
        Some(task) => execution.resolver("MONITOR").check(task).is_ok(),
        None => execution.rights().has_role(&run.owner) || execution.rights().has_global(MONITOR_EXECUTION),
    }
}

/// Tests a task's bare name against an argument, in any case.
fn name_filter(call: &Call, index: usize) -> Result<impl Fn(&Run) -> bool> {
    let wanted = call.constant_text(index)?.map(|name| name.trim_matches('"').to_uppercase());
    Ok(move |run: &Run| wanted.as_ref().is_none_or(|wanted| *wanted == run.name.name.to_uppercase()))
}

fn task_history(execution: &Execution, call: &Call) -> Result<Rows> {
    let earliest = call.environment.now - i128::from(TASK_HISTORY_DAYS * NANOS_PER_DAY);
    let (start, end) = (instant(call, 0)?, instant(call, 1)?.unwrap_or(i128::MAX));
    // Days are counted on a wall clock, so seven of them can be an hour longer.
    if start.is_some_and(|start| start < earliest - i128::from(NANOS_PER_HOUR)) {
        let text = format!("Cannot retrieve data from more than {TASK_HISTORY_DAYS} days ago.");
        return Err(Error::new(Code::INVALID_VALUE, text));
    }
    let container =
        |index| call.constant_text(index)?.map(|name| Ok(parse_name(&name, call.settings())?.name)).transpose();
    let (database, schema): (Result<_>, Result<_>) = (container(6), container(7));
    let filters = [database?, schema?, call.constant_text(5)?, call.constant_text(8)?];
    if filters[0].is_none() && filters[1].is_some() {
        return Err(Error::semantic("TASK_HISTORY needs DATABASE_NAME when it is given SCHEMA_NAME."));
    }
    let (has_name, errors_only) = (name_filter(call, 3)?, is_true(call, 4)?);
    let mut runs: Vec<_> = upcoming(execution).chain(stored::<TaskRun>(execution)?).collect();
    runs.retain(|TaskRun { run, .. }| {
        let own = [
            run.name.database.as_ref(),
            run.name.schema.as_ref(),
            Some(&run.attempt.root_id),
            Some(&run.attempt.group),
        ];
        (start.unwrap_or(earliest)..=end).contains(&run.scheduled_on)
            && filters.iter().zip(own).all(|(wanted, own)| wanted.is_none() || wanted.as_ref() == own)
            && (!errors_only || run.state.is_error())
            && has_name(run)
            && is_visible(execution, run)
    });
    runs.sort_by_key(|it| Reverse(it.run.scheduled_on));
    runs.truncate(result_limit(call, 2, DEFAULT_HISTORY_ROWS)?);
    table(&TASK_COLUMNS.iter().collect_vec(), &runs)
}

fn graphs(execution: &Execution, call: &Call, mut runs: Vec<GraphRun>, left_out: &[&str]) -> Result<Rows> {
    let has_name = name_filter(call, 1)?;
    runs.retain(|it| has_name(&it.run) && is_visible(execution, &it.run));
    runs.truncate(result_limit(call, 0, 1000)?);
    table(&GRAPH_COLUMNS.iter().filter(|(name, ..)| !left_out.contains(name)).collect_vec(), &runs)
}
