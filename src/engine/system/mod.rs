//! Functions and views that read or act on the server itself. Each is one entry in a table here.

mod abort_transaction;
mod clock;
mod compact;
mod copy_history;
mod diagnosis;
mod get_ddl;
mod information_schema;
mod pipe_usage;
mod pipes;
mod query_history;
mod refresh_history;
mod rejected_rows;
pub(super) mod result_scan;
mod safekeeping;
pub(super) mod stream_has_data;
mod tags;
mod tasks;

use futures::future::BoxFuture;

use super::access::roles;
use super::{Execution, running};
use crate::catalog::{ACCOUNTADMIN, Object};
use crate::functions::{Call, Typed};
use crate::syntax::parse_name;
use crate::types::limits::MAX_HISTORY_ROWS;
use crate::types::{Code, Error, ObjectName, Result, Rows, SqlType, Value, privilege};

/// Work with side effects. Its answer is the function's value.
pub(super) type Action = BoxFuture<'static, Result<String>>;

/// A scalar function whose arguments are constants.
#[derive(Clone, Copy)]
pub(super) enum SystemFunction {
    Read(fn(&Execution, &Call) -> Result<Typed>),
    /// Runs once, before the query that calls it.
    Act(fn(&Execution, &Call) -> Result<Action>),
}

pub(super) struct SystemTableFunction {
    pub name: &'static str,
    /// The names of its arguments, in order. A skipped one arrives as NULL.
    pub parameters: &'static [&'static str],
    pub rows: fn(&Execution, &Call) -> Result<Rows>,
}

/// Rows that it takes reading files to get.
pub(super) type Reading = BoxFuture<'static, Result<Rows>>;

/// A table function whose rows are read in a step of their own.
pub(super) struct ReadingFunction {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    pub read: fn(&Execution, &Call) -> Result<Reading>,
}

type AccountView = fn(&Execution) -> Result<Rows>;

/// A view of one database's INFORMATION_SCHEMA.
pub(super) type SystemView = fn(&Execution, &Object) -> Result<Rows>;

const FUNCTIONS: &[(&str, SystemFunction)] = &[
    ("CURRENT_AVAILABLE_ROLES", SystemFunction::Read(roles::current_available_roles)),
    ("CURRENT_SECONDARY_ROLES", SystemFunction::Read(roles::current_secondary_roles)),
    ("IS_DATABASE_ROLE_IN_SESSION", SystemFunction::Read(roles::is_database_role_in_session)),
    ("IS_GRANTED_TO_INVOKER_ROLE", SystemFunction::Read(roles::is_granted_to_invoker_role)),
    ("IS_ROLE_IN_SESSION", SystemFunction::Read(roles::is_role_in_session)),
    ("SYSTEM$GET_TAG", SystemFunction::Read(tags::get_tag)),
    ("SYSTEM$GET_TAG_ALLOWED_VALUES", SystemFunction::Read(tags::allowed_values)),
    ("GET_DDL", SystemFunction::Read(get_ddl::get_ddl)),
    ("SYSTEM$ABORT_TRANSACTION", SystemFunction::Act(abort_transaction::abort_transaction)),
    ("SYSTEM$CANCEL_ALL_QUERIES", SystemFunction::Act(running::cancel_all_queries)),
    ("SYSTEM$CANCEL_QUERY", SystemFunction::Act(running::cancel_query)),
    ("SYSTEM$PIPE_FORCE_RESUME", SystemFunction::Act(pipes::force_resume)),
    ("SYSTEM$PIPE_STATUS", SystemFunction::Read(pipes::pipe_status)),
    ("SYSTEM$STREAM_HAS_DATA", SystemFunction::Read(stream_has_data::has_data)),
    ("SYSTEM$CURRENT_USER_TASK_NAME", SystemFunction::Read(tasks::runtime::current_name)),
    ("SYSTEM$GET_PREDECESSOR_RETURN_VALUE", SystemFunction::Read(tasks::runtime::predecessor_return_value)),
    ("SYSTEM$GET_TASK_GRAPH_CONFIG", SystemFunction::Read(tasks::runtime::config)),
    ("SYSTEM$PREDECESSORS_STATE", SystemFunction::Read(tasks::runtime::predecessors_state)),
    ("SYSTEM$SET_RETURN_VALUE", SystemFunction::Act(tasks::runtime::set_return_value)),
    ("SYSTEM$TASK_COMPLETION_STATE", SystemFunction::Read(tasks::runtime::completion_state)),
    ("SYSTEM$TASK_DEPENDENTS_ENABLE", SystemFunction::Act(tasks::enable_dependents)),
    ("SYSTEM$TASK_RUNTIME_INFO", SystemFunction::Read(tasks::runtime::runtime_info)),
    ("SYSTEM$USER_TASK_CANCEL_ONGOING_EXECUTIONS", SystemFunction::Act(tasks::cancel)),
    ("SYSTEM$WAIT", SystemFunction::Act(clock::wait)),
    ("THAW$ADVANCE_CLOCK", SystemFunction::Act(clock::advance)),
    ("THAW$BACKUP", SystemFunction::Act(safekeeping::back_up)),
    ("THAW$COMPACT", SystemFunction::Act(compact::compact)),
    ("THAW$DETECT_FORMAT", SystemFunction::Act(super::load::detect_format)),
    ("THAW$SETTLE", SystemFunction::Act(clock::settle)),
    ("THAW$VERIFY", SystemFunction::Act(safekeeping::verify)),
];

const TABLE_FUNCTIONS: &[SystemTableFunction] = &[
    tags::ALL_COLUMNS,
    tags::REFERENCES,
    copy_history::COPY_HISTORY,
    pipe_usage::FUNCTION,
    query_history::ALL,
    query_history::BY_SESSION,
    query_history::BY_USER,
    refresh_history::REFRESH_HISTORY,
    rejected_rows::FUNCTION,
    super::overview::PIPELINE_GRAPH,
    tasks::DEPENDENTS,
    tasks::history::COMPLETE_GRAPHS,
    tasks::history::CURRENT_GRAPHS,
    tasks::history::TASK_HISTORY,
];

const READING_FUNCTIONS: &[ReadingFunction] = &[
    diagnosis::EXPLAIN_PIPE,
    diagnosis::EXPLAIN_TASK,
    super::load::INFER_SCHEMA,
    super::load::VALIDATE,
    pipes::VALIDATE_PIPE_LOAD,
];

const ACCOUNT_USAGE_VIEWS: &[(&str, AccountView)] = &[
    ("COPY_HISTORY", copy_history::account_copy_history),
    ("LOAD_HISTORY", copy_history::account_load_history),
    ("PIPES", information_schema::pipes::account_pipes),
    ("PIPE_USAGE_HISTORY", pipe_usage::view),
    ("COMPLETE_TASK_GRAPHS", tasks::history::account_graphs),
    ("TASK_HISTORY", tasks::history::account_tasks),
];

const VIEWS: &[(&str, SystemView)] = &[
    ("CHECK_CONSTRAINTS", information_schema::constraints::checks),
    ("COLUMNS", information_schema::relations::columns),
    ("DATABASES", information_schema::containers::databases),
    ("EXTERNAL_TABLES", information_schema::stages::external_tables),
    ("FUNCTIONS", information_schema::functions::functions),
    ("LOAD_HISTORY", copy_history::load_history),
    ("PIPES", information_schema::pipes::pipes),
    ("PROCEDURES", information_schema::procedures::procedures),
    ("REFERENTIAL_CONSTRAINTS", information_schema::constraints::foreign_keys),
    ("SCHEMATA", information_schema::containers::schemata),
    ("SEQUENCES", information_schema::sequences::sequences),
    ("STAGES", information_schema::stages::stages),
    ("TABLES", information_schema::relations::tables),
    ("TABLE_CONSTRAINTS", information_schema::constraints::keys),
    ("VIEWS", information_schema::relations::views),
];

pub(super) fn function(name: &str) -> Option<SystemFunction> {
    FUNCTIONS.iter().find(|(known, _)| *known == name).map(|(_, function)| *function)
}

pub(super) fn table_function(name: &str) -> Option<&'static SystemTableFunction> {
    TABLE_FUNCTIONS.iter().find(|function| function.name == name)
}

pub(super) fn reading_function(name: &str) -> Option<&'static ReadingFunction> {
    READING_FUNCTIONS.iter().find(|function| function.name == name)
}

/// A view of SNOWFLAKE.ACCOUNT_USAGE, which shows every object and so needs a grant of its own.
pub(super) fn account_usage(execution: &Execution, name: &str) -> Option<Result<Rows>> {
    let (rights, grants) = (execution.rights(), [privilege::IMPORTED_PRIVILEGES, "SNOWFLAKE.USAGE_VIEWER"]);
    if !rights.has_role(ACCOUNTADMIN) && !grants.iter().any(|privilege| rights.has_global(privilege)) {
        let text = "Database 'SNOWFLAKE' does not exist or not authorized.";
        return Some(Err(Error::compilation(Code::MISSING_OBJECT, text)));
    }
    ACCOUNT_USAGE_VIEWS.iter().find(|(known, _)| *known == name).map(|(_, rows)| rows(execution))
}

pub(super) fn view(name: &str) -> Option<SystemView> {
    VIEWS.iter().find(|(known, _)| *known == name).map(|(_, view)| *view)
}

/// The name that is a function's only argument.
fn required_name(call: &Call) -> Result<ObjectName> {
    let missing = || Error::compilation(Code::TOO_FEW_ARGUMENTS, format!("{} needs the name of an object.", call.name));
    parse_name(&call.constant_text(0)?.ok_or_else(missing)?, call.settings())
}

/// The argument that bounds a history's range of times, unless it is left out or NULL.
fn instant(call: &Call, index: usize) -> Result<Option<i128>> {
    let value = call.has(index).then(|| call.constant(index, SqlType::TIMESTAMP_LTZ)).transpose()?;
    Ok(value.and_then(|value| value.as_count()))
}

/// A BOOLEAN argument that is false if it is left out or NULL.
fn is_true(call: &Call, index: usize) -> Result<bool> {
    Ok(call.has(index) && call.constant(index, SqlType::Boolean)? == Value::Boolean(true))
}

/// The RESULT_LIMIT argument of a history function.
fn result_limit(call: &Call, index: usize, default: i64) -> Result<usize> {
    let limit = call.constant_integer(index)?.unwrap_or(default);
    usize::try_from(limit).ok().filter(|limit| (1..=MAX_HISTORY_ROWS).contains(limit)).ok_or_else(|| {
        Error::compilation(Code::INVALID_VALUE, format!("invalid value [{limit}] for parameter 'RESULT_LIMIT'"))
    })
}
