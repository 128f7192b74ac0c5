//! INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY.

use std::cmp::Reverse;

use itertools::Itertools;

use super::SystemTableFunction;
use crate::catalog::{Object, ObjectKind};
use crate::engine::Execution;
use crate::engine::dynamic::{Run, RunState, Trigger};
use crate::engine::objects::listing::{
    Entry, Field, absent, database, instant, name, number, schema, tabulate, text, timestamp,
};
use crate::functions::{Call, document};
use crate::syntax::parse_name;
use crate::types::limits::DEFAULT_HISTORY_ROWS;
use crate::types::time::NANOS_PER_SECOND;
use crate::types::{Result, Rows, SqlType, Value};

pub(super) const REFRESH_HISTORY: SystemTableFunction = SystemTableFunction {
    name: "DYNAMIC_TABLE_REFRESH_HISTORY",
    parameters: &["DATA_TIMESTAMP_START", "DATA_TIMESTAMP_END", "RESULT_LIMIT", "NAME", "NAME_PREFIX", "ERROR_ONLY"],
    rows,
};

const FIELDS: &[Field<Run>] = &[
    name("NAME"),
    schema("SCHEMA_NAME"),
    database("DATABASE_NAME"),
    text("STATE", |entry| match entry.item.state {
        RunState::Succeeded => "SUCCEEDED".into(),
        RunState::Failed { .. } => "FAILED".into(),
        RunState::UpstreamFailed => "UPSTREAM_FAILED".into(),
    }),
    text("STATE_CODE", |entry| match entry.item.state {
        RunState::Succeeded => "SUCCESS".into(),
        RunState::Failed { code, .. } => format!("{code:06}").into(),
        RunState::UpstreamFailed => "UPSTREAM_FAILURE".into(),
    }),
    text("STATE_MESSAGE", |entry| match &entry.item.state {
        RunState::Succeeded => Value::Null,
        RunState::Failed { message, .. } => message.as_str().into(),
        RunState::UpstreamFailed => "Skipped refreshing because an input dynamic table failed.".into(),
    }),
    text("QUERY_ID", |entry| unless_empty(&entry.item.query_id)),
    timestamp("DATA_TIMESTAMP", |entry| instant(entry.item.data_timestamp)),
    timestamp("REFRESH_START_TIME", |entry| instant(entry.item.started)),
    timestamp("REFRESH_END_TIME", |entry| instant(entry.item.ended)),
    timestamp("COMPLETION_TARGET", |entry| {
        entry.item.target_lag.map_or(Value::Null, |lag| instant(entry.item.data_timestamp + lag))
    }),
    text("QUALIFIED_NAME", |entry| entry.catalog().full_name(entry.object).to_string().into()),
    absent("LAST_COMPLETED_DEPENDENCY"),
    Field::new("STATISTICS", SqlType::Object, |entry| {
        let Run { inserted, deleted, .. } = entry.item;
        let counts = [("numCopiedRows", 0), ("numDeletedRows", deleted), ("numInsertedRows", inserted)];
        document::object(counts.map(|(name, count)| (name, count.into()))).unwrap_or(Value::Null)
    }),
    text("REFRESH_ACTION", |entry| unless_empty(&entry.item.action)),
    text("REINIT_REASON", |entry| entry.item.reinitialized_because.as_deref().into()),
    text("REFRESH_TRIGGER", |entry| match entry.item.trigger {
        Trigger::Scheduled => "SCHEDULED".into(),
        Trigger::Manual => "MANUAL".into(),
        Trigger::Creation => "CREATION".into(),
    }),
    number("TARGET_LAG_SEC", |entry| {
        entry.item.target_lag.map_or(Value::Null, |lag| Value::Number(lag / i128::from(NANOS_PER_SECOND)))
    }),
    timestamp("GRAPH_HISTORY_VALID_FROM", |entry| instant(entry.object.altered_on)),
    absent("INPUTS_WITH_CHANGED_DATA"),
];

fn unless_empty(text: &str) -> Value<'_> {
    Some(text).filter(|text| !text.is_empty()).into()
}

fn rows(execution: &Execution, call: &Call) -> Result<Rows> {
    let range = super::instant(call, 0)?.unwrap_or(i128::MIN)..=super::instant(call, 1)?.unwrap_or(i128::MAX);
    let limit = super::result_limit(call, 2, DEFAULT_HISTORY_ROWS)?;
    let wanted = call.constant_text(3)?.map(|name| parse_name(&name, call.settings())).transpose()?;
    let prefix = call.constant_text(4)?.unwrap_or_default().to_uppercase();
    let only_errors = super::is_true(call, 5)?;
    let (snapshot, resolver) = (&execution.snapshot, execution.resolver("MONITOR"));
    let is_wanted = |table: &&Object| {
        let full = snapshot.catalog.full_name(table);
        let is_named = wanted.as_ref().is_none_or(|wanted| {
            let parts = [(&wanted.database, &full.database), (&wanted.schema, &full.schema)];
            wanted.name == full.name && parts.iter().all(|(wanted, own)| wanted.is_none() || wanted == own)
        });
        is_named && full.to_string().to_uppercase().starts_with(&prefix) && resolver.check(table).is_ok()
    };
    let tables =
        snapshot.catalog.objects().map(AsRef::as_ref).filter(|it: &&Object| it.kind() == ObjectKind::DynamicTable);
    let mut entries = Vec::new();
    for object in tables.filter(is_wanted) {
        let runs: Vec<_> = snapshot.records::<Run>(object.id).rev().map_ok(|(_, run)| run).try_collect()?;
        let runs = runs.into_iter().filter(|run| range.contains(&run.data_timestamp));
        let runs = runs.filter(|run| !only_errors || run.state != RunState::Succeeded);
        entries.extend(runs.take(limit).map(|item| Entry { execution, object, item }));
    }
    entries.sort_by_key(|entry| Reverse(entry.item.data_timestamp));
    entries.truncate(limit);
    tabulate(FIELDS, &entries)
}
