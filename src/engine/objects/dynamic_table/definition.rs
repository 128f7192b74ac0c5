//! Works out a dynamic table from its CREATE, and checks its schedule.

use std::sync::Arc;

use super::edited;
use crate::catalog::{DeclaredColumn, Dynamic, Object, ObjectId, ObjectKind, TARGET_LAG, lag_seconds};
use crate::engine::Execution;
use crate::engine::dynamic::{Step, Target, with_columns_of};
use crate::engine::objects::{columns, wrong_kind};
use crate::syntax::ddl::{Body, Create};
use crate::syntax::options::{OptionValue, invalid_value};
use crate::syntax::{parse_name, spell};
use crate::types::{Error, Result};

pub(in crate::engine) const SNOWFLAKE_MIN_LAG_SECONDS: i64 = 60;

/// Session parameters that are about the session, and not about what a query means.
const NOT_INHERITED: &[&str] = &["AUTOCOMMIT", "LOCK_TIMEOUT", "QUERY_TAG", "STATEMENT_TIMEOUT_IN_SECONDS"];

/// The object with the statement's query, its columns and its refresh mode; and what that query reads.
pub(super) fn analysed(execution: &Execution, create: &Create, object: Object) -> Result<(Object, Vec<Arc<Object>>)> {
    let Body::DynamicTable(body) = &create.body else { return Err(wrong_kind()) };
    if body.columns.is_empty() {
        columns::check_named(&body.query)?;
    }
    let parameters = execution.settings().parameters().into_iter();
    let parameters = parameters.filter(|it| it.value != it.default && !NOT_INHERITED.contains(&it.name));
    let declared = body.columns.iter().map(|it| DeclaredColumn {
        name: it.name.clone(),
        sql: it.sql,
        comment: it.comment.clone(),
    });
    let mut dynamic = Dynamic {
        query: body.query_text.clone(),
        text: create.text.clone(),
        declared: declared.collect(),
        parameters: parameters.map(|parameter| (parameter.name.to_owned(), parameter.value)).collect(),
        ..Dynamic::default()
    };
    let with = |dynamic: &Dynamic| {
        edited(object.clone(), |table| {
            (table.dynamic, table.cluster_by) = (Some(dynamic.clone().into()), body.cluster_by.clone());
            Ok(())
        })
    };
    let engine = &execution.engine;
    let analysis = Step::new(engine, &with(&dynamic)?.into(), Target::now(engine), None)?.analyse()?;
    match (object.option("REFRESH_MODE").unwrap_or("AUTO"), &analysis.obstacle) {
        ("FULL", _) => {}
        (_, None) => dynamic.is_incremental = true,
        ("AUTO", Some(obstacle)) => dynamic.mode_reason = Some(obstacle.clone()),
        (_, Some(obstacle)) => return Err(Error::semantic(obstacle).with_hint("Use REFRESH_MODE = FULL or AUTO.")),
    }
    let mut object = with_columns_of(&with(&dynamic)?, &analysis)?;
    check_schedule(execution, &mut object, &analysis.sources)?;
    execution.bind_now(&execution.source("".into())?, |binder| binder.check_table(&object.clone().into()))?;
    let catalog = &execution.snapshot.catalog;
    Ok((object, analysis.sources.iter().filter_map(|id| catalog.get(*id).cloned()).collect()))
}

/// Checks the warehouses, which it stores by their own names, and the lag against those of the tables next to it.
pub(super) fn check_schedule(execution: &Execution, object: &mut Object, sources: &[ObjectId]) -> Result<()> {
    for option in ["WAREHOUSE", "INITIALIZATION_WAREHOUSE"] {
        if let Some(value) = object.options.get_mut(option) {
            let name = parse_name(value.as_str().ok_or_else(|| invalid_value(option, value))?, execution.settings())?;
            let warehouse = execution.resolver("USE").get(ObjectKind::Warehouse, &name)?;
            *value = OptionValue::Bare(spell(&warehouse.name));
        }
    }
    if object.option(TARGET_LAG).and_then(lag_seconds).is_some_and(|seconds| seconds < SNOWFLAKE_MIN_LAG_SECONDS) {
        execution.notice("Snowflake does not allow a TARGET_LAG below 1 minute.");
    }
    let (snapshot, object) = (&execution.snapshot, &*object);
    let upstream = sources.iter().filter_map(|id| snapshot.catalog.get(*id)).map(|source| (object, source.as_ref()));
    let reads_it = |other: &&Arc<Object>| {
        other.as_dynamic().is_some()
            && snapshot.frontier(other.id).is_ok_and(|it| it.is_some_and(|it| it.version_of(object.id).is_some()))
    };
    let downstream = snapshot.catalog.objects().filter(reads_it).map(|reader| (reader.as_ref(), object));
    let is_too_eager =
        |(reader, source): &(&Object, &Object)| reader.target_lag().is_some_and(|lag| source.target_lag() > Some(lag));
    upstream.chain(downstream).find(is_too_eager).map_or(Ok(()), |(reader, source)| {
        Err(Error::semantic(format!(
            "Dynamic table '{}' must have a lag at least as large as that of '{}', which it reads.",
            reader.name, source.name
        )))
    })
}
