//! USE, SET, UNSET, ALTER SESSION, BEGIN, COMMIT, ROLLBACK and savepoints.

use std::sync::Arc;

use sqlparser::ast::Expr;

use super::access::roles;
use super::{Execution, Outcome};
use crate::catalog::{INFORMATION_SCHEMA, ObjectKind};
use crate::functions::Typed;
use crate::syntax::options::{OptionValue, invalid_value};
use crate::syntax::{SessionStatement, Source, UseTarget};
use crate::types::limits::MAX_VARIABLE_BYTES;
use crate::types::number::Decimal;
use crate::types::{Code, Error, Result, Settings, SqlType, Value};

pub(super) async fn run(execution: &mut Execution, source: &Source, statement: &SessionStatement) -> Result<Outcome> {
    let command = match statement {
        SessionStatement::Use(target) => use_object(execution, target).map(|()| "USE")?,
        SessionStatement::SetVariables { names, values } => {
            set_variables(execution, source, names, values).await.map(|()| "SET")?
        }
        SessionStatement::UnsetVariables(names) => unset_variables(execution, names).map(|()| "UNSET")?,
        SessionStatement::SetParameters(values) => set_parameters(execution, values).await.map(|()| "ALTER SESSION")?,
        SessionStatement::Begin => {
            execution.begin();
            "BEGIN"
        }
        SessionStatement::Commit => execution.commit().await.map(|()| "COMMIT")?,
        SessionStatement::Rollback => {
            execution.roll_back();
            "ROLLBACK"
        }
        SessionStatement::Savepoint(name) => execution.set_savepoint(name).map(|()| "SAVEPOINT")?,
        SessionStatement::RollbackTo(name) => execution.roll_back_to(name).map(|()| "ROLLBACK")?,
        SessionStatement::Release(name) => execution.release_savepoint(name).map(|()| "RELEASE")?,
    };
    Outcome::executed(command)
}

fn use_object(execution: &mut Execution, target: &UseTarget) -> Result<()> {
    let snapshot = Arc::clone(&execution.snapshot);
    let resolver = execution.resolver("USE");
    let cannot_use = |cause: Error| {
        Error::compilation(Code::CANNOT_USE, "Object does not exist, or operation cannot be performed.")
            .with_hint(cause.hint().map_or_else(|| cause.text().to_owned(), str::to_owned))
    };
    let (database, schema) = match target {
        UseTarget::Role(name) => return roles::use_role(execution, name),
        UseTarget::SecondaryRoles(names) => return roles::use_secondary_roles(execution, names.as_deref()),
        UseTarget::Warehouse(name) => {
            let name = resolver.get(ObjectKind::Warehouse, name).map_err(cannot_use)?.name.clone();
            execution.session.environment.warehouse = Some(name);
            return Ok(());
        }
        UseTarget::Database(name) => (resolver.database(Some(name)).map_err(cannot_use)?, None),
        UseTarget::Schema(name) => {
            if name.name != INFORMATION_SCHEMA {
                resolver.get(ObjectKind::Schema, name).map_err(cannot_use)?;
            }
            (resolver.database(name.schema.as_deref()).map_err(cannot_use)?, Some(name.name.clone()))
        }
    };
    let database = Arc::clone(database);
    execution.session.use_database(&snapshot, &database);
    if schema.is_some() {
        execution.session.environment.schema = schema;
    }
    Ok(())
}

async fn set_variables(execution: &mut Execution, source: &Source, names: &[String], values: &[Expr]) -> Result<()> {
    let (query, reads) = execution.bind(source, |binder| binder.row_of(values, names.len())).await?;
    if reads.uses_clock {
        execution.engine.store.close_millisecond(execution.environment().now);
    }
    let rows = execution.collect(query, &reads).await?;
    let row = rows.values()?.pop().unwrap_or_default();
    let constants =
        names.iter().zip(row).zip(&rows.columns).map(|((name, value), column)| constant(name, &value, column.sql()));
    let constants = constants.collect::<Result<Vec<_>>>()?;
    let session = &mut *execution.session;
    let now = session.environment.now;
    for (name, constant) in names.iter().zip(constants) {
        session.environment.variables.insert(name.clone(), constant);
        session.variable_times.entry(name.clone()).or_insert((now, now)).1 = now;
    }
    Ok(())
}

/// A variable has the type of its value, as a literal does.
fn constant(name: &str, value: &Value, sql: SqlType) -> Result<Typed> {
    match value {
        Value::Text(text) if text.len() > MAX_VARIABLE_BYTES => Err(Error::bad_data(format!(
            "Assignment to '{name}' not done because value exceeds size limit for variables. \
             Its size is {}; the limit is {MAX_VARIABLE_BYTES} (internal storage size in bytes).",
            text.len()
        ))),
        Value::Text(text) => Ok(Typed::text(text.as_ref())),
        Value::Number(digits) => Typed::literal(value, Decimal { digits: *digits, scale: sql.scale() }.sql_type()),
        _ => Typed::literal(value, sql),
    }
}

fn unset_variables(execution: &mut Execution, names: &[String]) -> Result<()> {
    let session = &mut *execution.session;
    if let Some(missing) = names.iter().find(|name| !session.environment.variables.contains_key(*name)) {
        return Err(crate::binder::missing_variable(missing));
    }
    for name in names {
        session.environment.variables.remove(name);
        session.variable_times.remove(name);
    }
    Ok(())
}

async fn set_parameters(execution: &mut Execution, values: &[(String, Option<OptionValue>)]) -> Result<()> {
    let mut settings = Settings::clone(execution.settings());
    let defaults =
        super::login::default_settings(&execution.snapshot.catalog, execution.user().map(AsRef::as_ref))?.parameters();
    for (name, value) in values {
        let text = value.as_ref().map(|value| value.as_str().ok_or_else(|| invalid_value(name, value))).transpose()?;
        settings.set(name, text.or_else(|| Some(&defaults.iter().find(|it| it.name == name)?.value)))?;
    }
    if values.iter().any(|(name, _)| name == "AUTOCOMMIT") {
        execution.commit().await?;
    }
    execution.session.environment.settings = Arc::new(settings);
    Ok(())
}
