//! EXPLAIN: the optimized plan, in the shapes that Snowflake gives.

use std::collections::HashMap;
use std::sync::LazyLock;

use datafusion::logical_expr::{Expr, LogicalPlan};
use futures::FutureExt;
use itertools::Itertools;
use regex::{Captures, Regex};

use super::workers::{NetworkStage, network_stages};
use super::{Execution, Outcome};
use crate::binder::Dml;
use crate::syntax::{Source, Statement};
use crate::types::{Error, Result, ResultColumn, Rows, SqlType, Value};

struct Operation {
    id: usize,
    parent: Option<usize>,
    depth: usize,
    name: String,
    object: Option<String>,
    expressions: Option<String>,
}

pub(super) fn columns(format: Option<&str>) -> Result<Vec<ResultColumn>> {
    let (number, text) = (SqlType::INTEGER, SqlType::VARCHAR);
    let columns: &[_] = match format {
        None | Some("TABULAR") => &[
            ("step", number),
            ("id", number),
            ("parentOperators", text),
            ("operation", text),
            ("objects", text),
            ("alias", text),
            ("expressions", text),
            ("partitionsTotal", number),
            ("partitionsAssigned", number),
            ("bytesAssigned", number),
        ],
        Some("TEXT" | "JSON") => &[("content", text)],
        Some(other) => return Err(Error::unsupported(format!("EXPLAIN USING {other}"))),
    };
    Ok(columns.iter().map(|(name, sql)| ResultColumn::new(*name, *sql)).collect())
}

pub(super) async fn run(
    execution: &mut Execution,
    source: &Source,
    format: Option<&str>,
    statement: &Statement,
) -> Result<Outcome> {
    let columns = columns(format)?;
    let (query, reads) = match (statement, Dml::of(statement)) {
        (Statement::Query(query), _) => execution.bind(source, |binder| binder.query(query)).await?,
        (_, Some(dml)) => execution.bind(source, |binder| Ok(binder.dml(dml)?.rows)).await?,
        _ => return Err(Error::unsupported("EXPLAIN of a statement other than a query or DML")),
    };
    let mut operations =
        vec![Operation { id: 0, parent: None, depth: 0, name: "Result".into(), object: None, expressions: None }];
    let plan = execution.engine.executor.optimize(&query.plan, execution.size_of(&reads)).await?;
    let stages = network_stages(execution, &query.plan, &reads).boxed().await;
    let mut labels = reads.column_labels;
    label_computed_columns(&plan, &mut labels);
    list(&plan, 0, &labels, &mut operations);
    list_stages(stages, 0, &mut operations);
    let mut objects = reads.objects.iter().filter_map(|id| execution.snapshot.catalog.get(*id));
    if objects.any(|object| execution.rights().is_secret(object)) {
        operations.iter_mut().for_each(|operation| (operation.object, operation.expressions) = (None, None));
    }
    let rows = match format {
        Some("TEXT") => vec![vec![operations.iter().map(as_text).join("\n").into()]],
        Some("JSON") => {
            let plan = serde_json::json!({ "Operations": [operations.iter().map(as_json).collect_vec()] });
            vec![vec![plan.to_string().into()]]
        }
        _ => operations.into_iter().map(as_row).collect(),
    };
    Ok(Rows::from_values(columns, rows)?.into())
}

/// What users call each column that has a generated name.
type Labels = HashMap<String, String>;

/// A column that users cannot name goes by the expression that it holds.
fn label_computed_columns(plan: &LogicalPlan, labels: &mut Labels) {
    plan.inputs().into_iter().for_each(|input| label_computed_columns(input, labels));
    for expr in plan.expressions() {
        if let Expr::Alias(alias) = expr
            && labels.get(&alias.name).is_none_or(String::is_empty)
        {
            labels.insert(alias.name, in_user_names(&text_of(&alias.expr), None, labels));
        }
    }
}

fn text_of(expr: &Expr) -> String {
    expr.clone().unalias_nested().data.human_display().to_string()
}

fn list(plan: &LogicalPlan, parent: usize, labels: &Labels, operations: &mut Vec<Operation>) {
    let name = match plan {
        LogicalPlan::Join(join) => format!("{}Join", join.join_type),
        LogicalPlan::Union(_) => "UnionAll".to_owned(),
        LogicalPlan::Window(_) => "WindowFunction".to_owned(),
        LogicalPlan::Unnest(_) => "Flatten".to_owned(),
        other => other.display().to_string().chars().take_while(char::is_ascii_alphabetic).collect(),
    };
    let mut id = parent;
    let mut add = |name: String, object: Option<&str>, table: Option<&str>, expressions: Vec<String>| {
        let expressions = Some(in_user_names(&expressions.join(", "), table, labels)).filter(|text| !text.is_empty());
        let (object, depth) = (object.map(str::to_owned), operations[id].depth + 1);
        operations.push(Operation { id: operations.len(), parent: Some(id), depth, name, object, expressions });
        id = operations.len() - 1;
    };
    match plan {
        LogicalPlan::Projection(_) => {}
        LogicalPlan::TableScan(scan) => {
            let table = Some(scan.table_name.table());
            if !scan.filters.is_empty() {
                add("Filter".into(), None, table, scan.filters.iter().map(text_of).collect());
            }
            add(name, table, table, scan.projected_schema.field_names());
        }
        LogicalPlan::Join(join) => {
            let keys = join.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
            add(name, None, None, keys.chain(join.filter.clone()).map(|condition| text_of(&condition)).collect());
        }
        _ => add(name, None, None, plan.expressions().iter().map(text_of).collect()),
    }
    plan.inputs().into_iter().for_each(|input| list(input, id, labels, operations));
}

/// Each stage goes beneath the one that reads its rows.
fn list_stages(stages: Vec<NetworkStage>, parent: usize, operations: &mut Vec<Operation>) {
    for NetworkStage { number, transfer: name, tasks, tables, inputs } in stages {
        let (id, depth) = (operations.len(), operations[parent].depth + 1);
        let object = Some(tables.join(", ")).filter(|tables| !tables.is_empty());
        let expressions = Some(format!("stage {number}, {tasks} {}", if tasks == 1 { "task" } else { "tasks" }));
        operations.push(Operation { id, parent: Some(parent), depth, name, object, expressions });
        list_stages(inputs, id, operations);
    }
}

/// Puts back the names of columns and functions in place of the generated ones.
fn in_user_names(text: &str, table: Option<&str>, labels: &Labels) -> String {
    static GENERATED: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\b(c|__common_expr_)\d+\b|#[0-9a-f]{8,}").ok());
    let text = table.map_or_else(|| text.to_owned(), |table| text.replace(&format!("{table}."), ""));
    let name = |found: &Captures| match &found[0] {
        suffix if suffix.starts_with('#') => String::new(),
        column => labels.get(column).cloned().unwrap_or_else(|| "?".to_owned()),
    };
    GENERATED.as_ref().map_or(text.clone(), |pattern| pattern.replace_all(&text, name).into_owned())
}

fn as_row(operation: Operation) -> Vec<Value<'static>> {
    let Operation { id, parent, depth: _, name, object, expressions } = operation;
    let parent = parent.map(|parent| format!("[{parent}]"));
    let mut row = vec![1.into(), id.into(), parent.into(), name.into(), object.into(), Value::Null, expressions.into()];
    row.resize(10, Value::Null);
    row
}

fn as_text(operation: &Operation) -> String {
    let details = operation.object.iter().chain(&operation.expressions).join("  ");
    let line = format!("1:{:<4}{}->{}  {details}", operation.id, "  ".repeat(operation.depth), operation.name);
    line.trim_end().to_owned()
}

fn as_json(operation: &Operation) -> serde_json::Value {
    serde_json::json!({
        "id": operation.id,
        "parentOperators": operation.parent.as_slice(),
        "operation": operation.name,
        "objects": operation.object.as_slice(),
        "expressions": operation.expressions.as_slice(),
    })
}
