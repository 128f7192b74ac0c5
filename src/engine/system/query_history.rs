//! INFORMATION_SCHEMA.QUERY_HISTORY and its variants.

use super::SystemTableFunction;
use crate::engine::Execution;
use crate::engine::history::QueryRecord;
use crate::functions::Call;
use crate::types::limits::DEFAULT_HISTORY_ROWS;
use crate::types::{Error, Result, ResultColumn, Rows, SqlType, Value};

pub(super) const ALL: SystemTableFunction = SystemTableFunction {
    name: "QUERY_HISTORY",
    parameters: &["END_TIME_RANGE_START", "END_TIME_RANGE_END", "RESULT_LIMIT"],
    rows: |execution, call| rows(execution, call, 0, |_| true),
};

pub(super) const BY_SESSION: SystemTableFunction = SystemTableFunction {
    name: "QUERY_HISTORY_BY_SESSION",
    parameters: &["SESSION_ID", "END_TIME_RANGE_START", "END_TIME_RANGE_END", "RESULT_LIMIT"],
    rows: |execution, call| {
        let session = call.constant_integer(0)?.map_or(call.environment.session_id, i64::cast_unsigned);
        rows(execution, call, 1, |record| record.session_id == session)
    },
};

pub(super) const BY_USER: SystemTableFunction = SystemTableFunction {
    name: "QUERY_HISTORY_BY_USER",
    parameters: &["USER_NAME", "END_TIME_RANGE_START", "END_TIME_RANGE_END", "RESULT_LIMIT"],
    rows: |execution, call| {
        let named = call.constant_text(0)?.map(|name| crate::syntax::parse_name(&name, call.settings())).transpose()?;
        let user = named.map_or_else(|| call.environment.user.clone(), |name| name.name);
        rows(execution, call, 1, |record| record.user == user)
    },
};

type Cell = for<'a> fn(&'a QueryRecord) -> Value<'a>;

const COLUMNS: &[(&str, SqlType, Cell)] = &[
    ("QUERY_ID", SqlType::VARCHAR, |query| query.id.as_str().into()),
    ("QUERY_TEXT", SqlType::VARCHAR, |query| query.text.as_str().into()),
    ("DATABASE_NAME", SqlType::VARCHAR, |query| query.database.as_deref().into()),
    ("SCHEMA_NAME", SqlType::VARCHAR, |query| query.schema.as_deref().into()),
    ("QUERY_TYPE", SqlType::VARCHAR, |query| query_type(query).into()),
    ("SESSION_ID", SqlType::INTEGER, |query| query.session_id.into()),
    ("USER_NAME", SqlType::VARCHAR, |query| query.user.as_str().into()),
    ("ROLE_NAME", SqlType::VARCHAR, |query| query.role.as_str().into()),
    ("WAREHOUSE_NAME", SqlType::VARCHAR, |_| Value::Null),
    ("WAREHOUSE_SIZE", SqlType::VARCHAR, |_| Value::Null),
    ("QUERY_TAG", SqlType::VARCHAR, |query| query.tag.as_str().into()),
    ("EXECUTION_STATUS", SqlType::VARCHAR, |query| {
        if query.error.is_some() { "FAILED_WITH_ERROR" } else { "SUCCESS" }.into()
    }),
    ("ERROR_CODE", SqlType::INTEGER, |query| query.error.as_ref().map(|error| error.code().number).into()),
    ("ERROR_MESSAGE", SqlType::VARCHAR, |query| query.error.as_ref().map(Error::to_string).into()),
    ("START_TIME", SqlType::TIMESTAMP_LTZ, |query| Value::Timestamp(query.started)),
    ("END_TIME", SqlType::TIMESTAMP_LTZ, |query| Value::Timestamp(query.ended)),
    ("TOTAL_ELAPSED_TIME", SqlType::INTEGER, |query| Value::Number((query.ended - query.started) / 1_000_000)),
    ("ROWS_PRODUCED", SqlType::INTEGER, |query| query.rows_produced.into()),
];

fn query_type(query: &QueryRecord) -> String {
    if let Some(command) = &query.command {
        return command.replace(' ', "_");
    }
    match crate::syntax::first_word(&query.text).as_deref() {
        _ if query.error.is_some() => "UNKNOWN",
        Some("DESC") => "DESCRIBE",
        Some("LIST" | "LS") => "LIST_FILES",
        Some("PUT") => "PUT_FILES",
        Some("REMOVE" | "RM") => "REMOVE_FILES",
        Some("WITH") | None => "SELECT",
        Some(word) => word,
    }
    .to_owned()
}

/// `first` is the position of END_TIME_RANGE_START among the arguments.
fn rows(execution: &Execution, call: &Call, first: usize, wanted: impl Fn(&QueryRecord) -> bool) -> Result<Rows> {
    let instant = |index| super::instant(call, index);
    let range = instant(first)?.unwrap_or(i128::MIN)..=instant(first + 1)?.unwrap_or(i128::MAX);
    let limit = super::result_limit(call, first + 2, DEFAULT_HISTORY_ROWS)?;
    let records = execution
        .engine
        .history
        .latest(limit, |record| range.contains(&record.ended) && wanted(record) && execution.may_see_statement(record));
    let columns = COLUMNS.iter().map(|(name, sql, _)| ResultColumn::new(*name, *sql)).collect();
    Rows::from_values(columns, records.iter().map(|record| COLUMNS.iter().map(|(_, _, cell)| cell(record)).collect()))
}
