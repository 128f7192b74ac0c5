//! The columns of tables, views and results: the rules for their names, and how DESC and SHOW list them.

use itertools::Itertools;
use serde_json::json;
use sqlparser::ast::{Expr, Query, SelectItem, SetExpr};

use super::listing::{Entry, Field, absent, database, flag, name, schema, tabulate, text};
use crate::catalog::{
    Column, ColumnDefault, ColumnId, ConstraintRule, Definition, Object, Sequence, Table, ViewColumn,
};
use crate::engine::{Execution, new_object};
use crate::types::limits::DEFAULT_VARCHAR_CHARS;
use crate::types::{Code, Error, Result, Rows, SqlType, Value, closest_name, quote_identifier, quote_literal};

const MISSING_SPECIFICATION: Code = Code::new(2022, "42601");
const DUPLICATE_COLUMN: Code = Code::new(2025, "42S21");
const WRONG_COLUMN_COUNT: Code = Code::new(2026, "42601");

/// What a default shows in place of a sequence that no longer exists.
pub(super) const DROPPED_SEQUENCE: &str = "#DROPPED_SEQUENCE";

pub fn check_distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    names.into_iter().duplicates().next().map_or(Ok(()), |name| {
        Err(Error::compilation(DUPLICATE_COLUMN, format!("duplicate column name '{}'", quote_identifier(name))))
    })
}

pub fn no_such_column<'a>(name: &str, known: impl IntoIterator<Item = &'a String>) -> Error {
    Error::positioned(Code::INVALID_IDENTIFIER, format!("invalid identifier '{}'", quote_identifier(name)))
        .suggesting(closest_name(name, known.into_iter().map(String::as_str)))
}

pub fn check_count(listed: usize, produced: usize) -> Result<()> {
    if listed == produced {
        return Ok(());
    }
    Err(Error::compilation(WRONG_COLUMN_COUNT, "Invalid column definition list")
        .with_hint(format!("It has {listed} columns, and the query has {produced}.")))
}

/// Without a list of columns, each item of the query needs a name of its own.
pub(super) fn check_named(query: &Query) -> Result<()> {
    let mut body = query.body.as_ref();
    let select = loop {
        body = match body {
            SetExpr::Select(select) => break select,
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return Ok(()),
        };
    };
    let is_unnamed = |item: &SelectItem| matches!(item, SelectItem::UnnamedExpr(expr) if !is_column(expr));
    if select.projection.iter().any(is_unnamed) {
        return Err(Error::compilation(MISSING_SPECIFICATION, "Missing column specification")
            .with_hint("Give each expression of the query a name with AS."));
    }
    Ok(())
}

fn is_column(expr: &Expr) -> bool {
    match expr {
        Expr::Nested(inner) => is_column(inner),
        _ => matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_)),
    }
}

/// The type that a result's column has once it is a table's or a view's.
pub fn declared_type(sql: SqlType) -> SqlType {
    match sql {
        SqlType::Null | SqlType::Varchar { length: 0 } => SqlType::VARCHAR,
        SqlType::Binary { length: 0 } => SqlType::BINARY,
        _ => sql,
    }
}

/// A column of a table or a view.
pub struct Listed {
    /// From 1.
    pub position: usize,
    pub column: Column,
}

pub fn columns_of(object: &Object) -> Vec<Listed> {
    let of_view = |(name, details): (&String, &ViewColumn)| Column {
        collation: details.collation.clone(),
        comment: details.comment.clone(),
        ..Column::new(ColumnId::default(), name.clone(), details.sql)
    };
    let columns = match &object.definition {
        Definition::Table(table) => table.columns.clone(),
        Definition::ExternalTable(table) => table.listed_columns(),
        Definition::View(view) => view.columns.iter().zip(&view.details).map(of_view).collect(),
        _ => Vec::new(),
    };
    (1..).zip(columns).map(|(position, column)| Listed { position, column }).collect()
}

impl Entry<'_, Listed> {
    /// What a column of an external table is computed from.
    fn expression(&self) -> Option<&str> {
        let Definition::ExternalTable(table) = &self.object.definition else { return None };
        Some(&table.columns.iter().find(|column| column.name == self.item.column.name)?.expression)
    }

    /// The default as SQL, unless the column is an identity.
    pub fn default_text(&self) -> Option<String> {
        match self.item.column.default.as_ref()? {
            ColumnDefault::Expression(text) => Some(text.clone()),
            ColumnDefault::Sequence(id) => {
                let name = self.catalog().get(*id).map(|sequence| self.catalog().full_name(sequence).to_string());
                Some(format!("{}.NEXTVAL", name.as_deref().unwrap_or(DROPPED_SEQUENCE)))
            }
            ColumnDefault::Identity(_) => None,
        }
    }

    pub fn identity(&self) -> Option<&Sequence> {
        match &self.item.column.default {
            Some(ColumnDefault::Identity(sequence)) => Some(sequence),
            _ => None,
        }
    }

    fn identity_text(&self) -> Option<String> {
        self.identity().map(|sequence| format!("IDENTITY {}", super::sequence::clauses(sequence).to_uppercase()))
    }

    fn is_in_key(&self, is_wanted: fn(&ConstraintRule) -> bool) -> Value<'static> {
        let mut keys = self.catalog().constraints(self.object).filter(|key| is_wanted(&key.rule));
        flag(keys.any(|key| key.columns().contains(&self.item.column.id)))
    }
}

/// `VARCHAR(10) COLLATE 'en-ci'`.
pub(super) fn type_text(column: &Column) -> String {
    let collate = column.collation.as_ref().map(|collation| format!(" COLLATE {}", quote_literal(collation)));
    format!("{}{}", column.sql, collate.unwrap_or_default())
}

/// The most bytes that a value of a string type takes, as Snowflake reports it.
pub fn byte_length(sql: SqlType) -> Option<u32> {
    match sql {
        SqlType::Varchar { length } => Some(length.saturating_mul(4).min(length.max(DEFAULT_VARCHAR_CHARS))),
        SqlType::Binary { length } => Some(length),
        _ => None,
    }
}

/// The name by which SHOW knows a type.
pub(super) fn storage_name(sql: SqlType) -> &'static str {
    match sql {
        SqlType::Number { .. } => "FIXED",
        SqlType::Float => "REAL",
        SqlType::Null | SqlType::Varchar { .. } => "TEXT",
        _ => sql.base_name(),
    }
}

fn type_json(column: &Column) -> String {
    let (sql, name, nullable) = (column.sql, storage_name(column.sql), column.nullable);
    let mut properties = match sql {
        SqlType::Number { precision, scale } => {
            json!({"type": name, "precision": precision, "scale": scale, "nullable": nullable})
        }
        SqlType::Time { precision } | SqlType::Timestamp { precision, .. } => {
            json!({"type": name, "precision": 0, "scale": precision, "nullable": nullable})
        }
        SqlType::Varchar { length } | SqlType::Binary { length } => {
            let (bytes, fixed) = (byte_length(sql), sql.is_binary());
            json!({"type": name, "length": length, "byteLength": bytes, "nullable": nullable, "fixed": fixed})
        }
        _ => json!({"type": name, "nullable": nullable}),
    };
    if let Some(collation) = &column.collation {
        properties["collation"] = json!(collation);
    }
    properties.to_string()
}

pub(super) const SHOW_FIELDS: &[Field<Listed>] = &[
    name("table_name"),
    schema("schema_name"),
    text("column_name", |entry| entry.item.column.name.as_str().into()),
    text("data_type", |entry| type_json(&entry.item.column).into()),
    text("null?", |entry| entry.item.column.nullable.to_string().into()),
    text("default", |entry| entry.default_text().unwrap_or_default().into()),
    text("kind", |entry| if entry.expression().is_some() { "VIRTUAL" } else { "COLUMN" }.into()),
    text("expression", |entry| entry.expression().unwrap_or_default().into()),
    text("comment", |entry| entry.item.column.comment.as_deref().unwrap_or_default().into()),
    database("database_name"),
    text("autoincrement", |entry| entry.identity_text().unwrap_or_default().into()),
    text("schema_evolution_record", |entry| entry.item.column.evolution_record.as_deref().into()),
];

const DESCRIBE_FIELDS: &[Field<Listed>] = &[
    text("name", |entry| entry.item.column.name.as_str().into()),
    text("type", |entry| type_text(&entry.item.column).into()),
    text("kind", |entry| if entry.expression().is_some() { "VIRTUAL" } else { "COLUMN" }.into()),
    text("null?", |entry| flag(entry.item.column.nullable)),
    text("default", |entry| entry.default_text().or_else(|| entry.identity_text()).into()),
    text("primary key", |entry| entry.is_in_key(|rule| matches!(rule, ConstraintRule::PrimaryKey(_)))),
    text("unique key", |entry| entry.is_in_key(|rule| matches!(rule, ConstraintRule::Unique(_)))),
    absent("check"),
    text("expression", |entry| entry.expression().into()),
    text("comment", |entry| entry.item.column.comment.as_deref().into()),
    absent("policy name"),
    absent("privacy domain"),
];

pub(super) fn describe(execution: &Execution, object: &Object) -> Result<Rows> {
    tabulate(DESCRIBE_FIELDS, &Entry::each(execution, [object], columns_of))
}

/// DESC RESULT describes a result as the table that it would make.
pub(super) fn describe_result(execution: &Execution, query_id: &str) -> Result<Rows> {
    let source = execution.source(format!("SELECT * FROM TABLE(RESULT_SCAN({query_id}))").into())?;
    let query = source.cursor().query()?;
    let result = execution.bind_now(&source, |binder| binder.query(&query))?.columns.into_iter();
    let columns =
        result.map(|column| Column::new(ColumnId::default(), column.name, declared_type(column.value_type.sql)));
    let table = Definition::Table(Table { columns: columns.collect(), ..Table::default() }.into());
    describe(execution, &new_object(&execution.engine.store, None, "", table))
}
