//! Evaluates a script's expressions and runs its SQL statements, with its variables bound.

use std::mem::replace;

use sqlparser::ast::Expr;
use uuid::Uuid;

use super::nested::{drain, keep};
use super::variables::{Datum, Variables, row_at, undeclared};
use crate::binder::{Argument, read_source};
use crate::engine::{Execution, Outcome, Parameters};
use crate::syntax::scripting::Fragment;
use crate::syntax::{Placeholders, Source, first_word};
use crate::types::number::Decimal;
use crate::types::{Error, Result, Rows, SqlType, Value, quote_literal};

/// The statements in which a parameter can stand wherever a variable can. In the others an option's value must be a
/// literal, and a view's text must make sense after the script has ended.
const TAKE_PARAMETERS: &[&str] = &["SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE", "CALL", "EXECUTE", "SET"];

/// A fragment with `:n` in place of each `:variable`.
struct Bound {
    text: String,
    values: Vec<Datum>,
    /// The variable that each value came from.
    names: Vec<Option<String>>,
}

fn bind(variables: &Variables, fragment: &Fragment, mut using: Vec<Datum>, prefers_literals: bool) -> Result<Bound> {
    if using.len() < fragment.placeholders {
        return Err(Error::semantic("Bind variable ? not set.").with_hint("OPEN ... USING gives a cursor its values."));
    }
    let mut names = vec![None; using.len()];
    let text = fragment.bind(|binding| {
        let Some(value) = variables.value(std::slice::from_ref(&binding.name)) else {
            return if binding.may_be_path { Ok(None) } else { Err(undeclared(&binding.name)) };
        };
        if let Some(literal) = literal(value).filter(|_| prefers_literals) {
            return Ok(Some(literal));
        }
        using.push(value.clone());
        names.push(Some(binding.name.clone()));
        Ok(Some(format!(":{}", using.len())))
    })?;
    Ok(Bound { text, values: using, names })
}

fn literal(datum: &Datum) -> Option<String> {
    match &datum.value {
        Value::Text(text) => Some(quote_literal(text)),
        Value::Boolean(flag) => Some(flag.to_string()),
        // The space keeps `1-:n` from becoming a comment.
        Value::Number(digits) => Some(format!(" {}", Decimal { digits: *digits, scale: datum.sql.scale() })),
        _ => None,
    }
}

pub(super) fn parameters(values: Vec<Datum>) -> Parameters {
    let values = values.into_iter().map(|datum| (datum.value, datum.sql)).collect();
    Parameters { placeholders: Placeholders::None, values }
}

/// The values of expressions that were parsed from `source`.
pub(super) async fn values(execution: &mut Execution, source: &Source, exprs: &[&Expr]) -> Result<Vec<Datum>> {
    if exprs.is_empty() {
        return Ok(Vec::new());
    }
    let variables = std::mem::take(&mut execution.script.variables);
    let names = |parts: &[String]| variables.value(parts).map(Datum::typed);
    let bound = execution.bind_with_effects(source, |binder| binder.script_row(exprs, &names)).await;
    execution.script.variables = variables;
    let (query, reads) = bound?;
    let rows = execution.collect(query, &reads).await?;
    row_at(&rows, 0)?.ok_or_else(|| Error::internal("an expression has no value"))
}

pub(super) async fn value(execution: &mut Execution, source: &Source, expr: &Expr) -> Result<Datum> {
    Ok(values(execution, source, &[expr]).await?.pop().unwrap_or_else(Datum::null))
}

pub(super) async fn expression(execution: &mut Execution, fragment: &Fragment) -> Result<Datum> {
    let Bound { text, values, .. } = bind(&execution.script.variables, fragment, Vec::new(), false)?;
    text_value(execution, text, values).await
}

/// Whether `operand` equals the expression, as a simple CASE asks.
pub(super) async fn equals(execution: &mut Execution, operand: &Datum, fragment: &Fragment) -> Result<Datum> {
    let Bound { text, values, .. } = bind(&execution.script.variables, fragment, vec![operand.clone()], false)?;
    text_value(execution, format!(":1 = ({text})"), values).await
}

pub(super) async fn text_value(execution: &mut Execution, text: String, values: Vec<Datum>) -> Result<Datum> {
    execution.move_to_now(Uuid::new_v4());
    execution.refresh_snapshot()?;
    let arguments: Vec<_> = values.into_iter().map(|datum| Argument::Value(datum.value, datum.sql)).collect();
    let source = read_source(text.into(), execution.environment(), Placeholders::None, &arguments)?;
    let expr = source.expression()?;
    let outer = replace(&mut execution.arguments, arguments);
    let value = value(execution, &source, &expr).await;
    execution.arguments = outer;
    value
}

pub(super) fn is_true(execution: &Execution, condition: Datum) -> Result<bool> {
    Ok(condition.converted(SqlType::Boolean, execution.settings())?.value == Value::Boolean(true))
}

/// Runs a statement whose rows nothing reads.
pub(super) async fn statement(execution: &mut Execution, fragment: &Fragment) -> Result<()> {
    let (outcome, changed) = start(execution, fragment, Vec::new()).await?;
    let produced = drain(outcome).await?;
    execution.script.variables.set_built_in("ACTIVITY_COUNT", changed.unwrap_or(produced).into());
    Ok(())
}

pub(super) async fn rows(execution: &mut Execution, fragment: &Fragment, using: Vec<Datum>) -> Result<Rows> {
    let (outcome, changed) = start(execution, fragment, using).await?;
    let rows = keep(outcome).await?;
    execution.script.variables.set_built_in("ACTIVITY_COUNT", changed.unwrap_or(rows.row_count() as u64).into());
    Ok(rows)
}

/// Also returns how many rows the statement changed, if it is DML.
async fn start(execution: &mut Execution, fragment: &Fragment, using: Vec<Datum>) -> Result<(Outcome, Option<u64>)> {
    let word = first_word(&fragment.text);
    let prefers_literals = word.as_deref().is_some_and(|word| !TAKE_PARAMETERS.contains(&word));
    let Bound { text, values, names } = bind(&execution.script.variables, fragment, using, prefers_literals)?;
    let query_id = Uuid::new_v4();
    execution.script.variables.bound = names;
    execution.script.variables.set_built_in("SQLID", query_id.to_string().into());
    let outcome = execution.nested(&text, parameters(values), query_id).await?;
    let (outcome, changed) = match outcome {
        Outcome::Done { ref command, count, .. } if !command.starts_with("TRUNCATE") => (outcome, count),
        Outcome::Rows(_) if word.as_deref() == Some("COPY") => {
            let report = keep(outcome).await?;
            let copied = rows_copied(&report)?;
            (report.into(), Some(copied))
        }
        _ => (outcome, None),
    };
    let variables = &mut execution.script.variables;
    variables.set_built_in("SQLROWCOUNT", changed.into());
    variables.set_built_in("SQLFOUND", changed.map(|rows| rows > 0).into());
    variables.set_built_in("SQLNOTFOUND", changed.map(|rows| rows == 0).into());
    Ok((outcome, changed))
}

/// The total of a COPY's report, which has no such column if it found nothing to do.
fn rows_copied(report: &Rows) -> Result<u64> {
    let column = report.columns.iter().position(|column| matches!(&*column.name, "rows_loaded" | "rows_unloaded"));
    let counts = report.values()?.into_iter().filter_map(|row| row[column?].as_count());
    Ok(counts.sum::<i128>().try_into().unwrap_or_default())
}
