//! INSERT into one table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use itertools::{Itertools, izip};
use sqlparser::ast::{self, Insert, Query, SetExpr, TableObject};

use super::row::{Destination, check_count, is_default};
use super::{BoundDml, DmlKind};
use crate::binder::expr::shown;
use crate::binder::scope::{Names, Relation};
use crate::binder::{Binder, located, refuse};
use crate::catalog::Object;
use crate::types::{Code, ColumnBuilder, Error, Result, ResultColumn, Rows, Value};

const INVALID_IN_VALUES: Code = Code::new(2014, "22000");

impl Binder<'_> {
    pub(super) fn insert(&self, insert: &Insert) -> Result<BoundDml> {
        refuse_foreign_clauses(insert)?;
        let query = insert.source.as_deref().ok_or_else(|| Error::unsupported("INSERT without VALUES or a query"))?;
        let bound = match (&insert.multi_table_insert_type, &insert.table) {
            (Some(_), _) => self.multi_table_insert(insert, query)?,
            (None, TableObject::TableName(name)) => {
                let columns = insert
                    .columns
                    .iter()
                    .map(|column| Ok(self.object_name(column)?.name))
                    .collect::<Result<Vec<_>>>()?;
                self.insert_into(&self.target(name, "INSERT")?, &columns, query)?
            }
            (None, other) => return Err(Error::unsupported(format!("INSERT INTO {other}"))),
        };
        Ok(BoundDml { overwrite: insert.overwrite, ..bound })
    }

    /// The rows of `query` as the first contents of a table that is not in the catalog yet.
    pub fn fill(&self, table: &Arc<Object>, query: &Query) -> Result<BoundDml> {
        self.insert_into(table, &[], query)
    }

    fn insert_into(&self, table: &Arc<Object>, columns: &[String], query: &Query) -> Result<BoundDml> {
        let destination = Destination::new(self, table)?;
        let mut positions = destination.positions(columns)?;
        let is_bare =
            query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
        let Relation { plan, scope } = match query.body.as_ref() {
            SetExpr::Values(values) if is_bare => self.inserted_values(destination, &mut positions, values)?,
            _ => self.relation(query, Names::NONE)?,
        };
        let row = destination.checked(destination.row_from(&positions, scope.values())?)?;
        self.bound_dml(DmlKind::Insert, vec![Arc::clone(table)], plan, row)
    }

    /// Each value is converted to its column by itself, so the rows need no type in common.
    fn inserted_values(
        &self,
        destination: Destination,
        positions: &mut Vec<usize>,
        values: &ast::Values,
    ) -> Result<Relation> {
        if let Some(batches) = self.source.rows_set_aside(values) {
            return self.long_values(destination, positions, batches);
        }
        let has_defaults = self.written_rows(values)?.flatten().any(is_default);
        let mut rows = Vec::new();
        for written in self.written_rows(values)? {
            check_count(positions.len(), written.len())?;
            let mut row = vec![None; destination.table.columns.len()];
            for (position, expr) in positions.iter().zip(written).filter(|(_, expr)| !is_default(expr)) {
                self.infer_parameter(expr, destination.table.columns[*position].sql);
                let value = self.row_expr(expr, Names::NONE, "VALUES")?;
                if value.sql().is_semi_structured()
                    && !matches!(expr, ast::Expr::Value(_) | ast::Expr::Subquery(_))
                    && !is_null(&value)
                {
                    let error = Error::compilation(
                        INVALID_IN_VALUES,
                        format!("Invalid expression [{}] in VALUES clause", shown(expr)),
                    );
                    return Err(located(error.with_hint("Use INSERT ... SELECT for semi-structured values."), expr));
                }
                row[*position] = Some(destination.stored(*position, value)?);
            }
            rows.push(match has_defaults {
                true => destination.with_defaults(row)?,
                false => positions.iter().filter_map(|position| row[*position].take()).collect(),
            });
        }
        if has_defaults {
            *positions = destination.positions(&[])?;
        }
        self.rows_relation(rows)
    }

    /// A long list straight as columns, since an expression for each value takes many times the memory.
    fn long_values(
        &self,
        destination: Destination,
        positions: &[usize],
        written: impl Iterator<Item = Result<ast::Values>>,
    ) -> Result<Relation> {
        let types = positions.iter().map(|position| destination.table.columns[*position].sql).collect_vec();
        let mut batches = Vec::new();
        for values in written {
            let rows = values?.rows;
            let mut columns = types.iter().map(|sql| ColumnBuilder::new(*sql, rows.len())).collect_vec();
            for row in rows.iter().map(|row| row.as_slice()) {
                check_count(positions.len(), row.len())?;
                for (cell, position, column) in izip!(row, positions, &mut columns) {
                    column.push(&self.stored_literal(destination, *position, cell)?)?;
                }
            }
            batches.push(RecordBatch::try_from_iter(columns.iter_mut().map(|column| ("", column.finish())))?);
        }
        self.constant_rows(&Rows {
            columns: types.into_iter().map(|sql| ResultColumn::new("", sql)).collect(),
            batches,
        })
    }

    fn stored_literal(&self, destination: Destination, position: usize, cell: &ast::Expr) -> Result<Value<'static>> {
        let literal = self.expr(cell, Names::NONE)?;
        let value = literal.constant().ok_or_else(|| Error::internal("a literal that is not a constant"))?;
        destination.stored_constant(position, value, literal.sql())
    }
}

fn is_null(value: &crate::functions::Typed) -> bool {
    value.constant().is_some_and(|constant| constant.is_null())
}

fn refuse_foreign_clauses(insert: &Insert) -> Result<()> {
    let Insert {
        insert_token: _,
        optimizer_hints: _,
        or,
        ignore,
        into: _,
        table: _,
        table_alias,
        columns: _,
        overwrite: _,
        source: _,
        assignments,
        partitioned,
        after_columns,
        has_table_keyword,
        on,
        returning,
        output,
        replace_into,
        priority,
        insert_alias,
        settings,
        format_clause,
        multi_table_insert_type: _,
        multi_table_into_clauses: _,
        multi_table_when_clauses: _,
        multi_table_else_clause: _,
    } = insert;
    refuse(&[
        (on.is_some(), "ON CONFLICT"),
        (returning.is_some() || output.is_some(), "RETURNING"),
        (partitioned.is_some() || !after_columns.is_empty(), "INSERT with PARTITION"),
        (table_alias.is_some() || insert_alias.is_some(), "an alias in INSERT"),
        (
            or.is_some() || *ignore || *replace_into || priority.is_some() || *has_table_keyword,
            "this modifier of INSERT",
        ),
        (!assignments.is_empty() || settings.is_some() || format_clause.is_some(), "this form of INSERT"),
    ])
}
