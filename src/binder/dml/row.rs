//! A row on its way into a table: conversions, defaults and CHECK constraints.

use std::sync::Arc;

use arrow::array::AsArray;
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use crate::binder::from::collated;
use crate::binder::scope::{Names, Scope, ScopeColumn};
use crate::binder::{Binder, invalid_identifier};
use crate::catalog::{Column, ColumnDefault, Definition, Object, Table};
use crate::functions::core::cast::{assign, check_assignable, failed_on_column};
use crate::functions::{Kernel, Typed};
use crate::types::convert::convert;
use crate::types::{Code, Error, Result, SqlType, Value, closest_name, quote_identifier};

const VALUE_COUNT: Code = Code::new(2020, "21S01");
const DUPLICATE_COLUMN: Code = Code::new(2025, "42S21");
const CHECK_VIOLATED: Code = Code::new(1185, "23514");

/// A table, as the place that rows go.
#[derive(Clone, Copy)]
pub(super) struct Destination<'a> {
    binder: &'a Binder<'a>,
    object: &'a Object,
    pub table: &'a Table,
}

pub(super) fn is_default(expr: &ast::Expr) -> bool {
    matches!(expr, ast::Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("DEFAULT"))
}

pub(super) fn check_count(expected: usize, got: usize) -> Result<()> {
    if expected == got {
        return Ok(());
    }
    Err(Error::compilation(
        VALUE_COUNT,
        format!("Insert value list does not match column list expecting {expected} but got {got}"),
    ))
}

impl<'a> Destination<'a> {
    pub fn new(binder: &'a Binder<'a>, object: &'a Object) -> Result<Self> {
        Ok(Self { binder, object, table: object.as_table().ok_or_else(|| Error::internal("not a table"))? })
    }

    /// The positions of the named columns; of all, if none is named.
    pub fn positions(&self, names: &[String]) -> Result<Vec<usize>> {
        let columns = &self.table.columns;
        let mut positions = Vec::new();
        for name in names {
            let position = columns.iter().position(|column| column.name == *name).ok_or_else(|| {
                invalid_identifier(quote_identifier(name))
                    .suggesting(closest_name(name, columns.iter().map(|column| column.name.as_str())))
            })?;
            if positions.contains(&position) {
                return Err(Error::compilation(DUPLICATE_COLUMN, format!("duplicate column name '{name}'")));
            }
            positions.push(position);
        }
        Ok(if names.is_empty() { (0..columns.len()).collect() } else { positions })
    }

    /// The value as the column at `position` stores it.
    pub fn stored(&self, position: usize, value: Typed) -> Result<Typed> {
        let column = &self.table.columns[position];
        assign(value.with_collation(None), column.sql, &self.object.name, &column.name, self.binder.settings())
    }

    /// The same for a constant of type `source`, at once.
    pub fn stored_constant<'v>(&self, position: usize, value: Value<'v>, source: SqlType) -> Result<Value<'v>> {
        let column = &self.table.columns[position];
        check_assignable(source, column.sql, &column.name)?;
        convert(value, source, column.sql, self.binder.settings())
            .map_err(|error| failed_on_column(error, &self.object.name, &column.name))
    }

    /// What was written for a column, as it is stored. `None` for DEFAULT.
    pub fn written(&self, position: usize, expr: &ast::Expr, names: Names, clause: &str) -> Result<Option<Typed>> {
        if is_default(expr) {
            return Ok(None);
        }
        self.binder.infer_parameter(expr, self.table.columns[position].sql);
        self.stored(position, self.binder.row_expr(expr, names, clause)?).map(Some)
    }

    /// A whole row from expressions for some of its columns.
    pub fn written_row(&self, positions: &[usize], exprs: &[ast::Expr], names: Names) -> Result<Vec<Typed>> {
        check_count(positions.len(), exprs.len())?;
        let mut row = vec![None; self.table.columns.len()];
        for (position, expr) in positions.iter().zip(exprs) {
            row[*position] = self.written(*position, expr, names, "VALUES")?;
        }
        self.with_defaults(row)
    }

    /// A whole row from values for some of its columns.
    pub fn row_from(&self, positions: &[usize], values: Vec<Typed>) -> Result<Vec<Typed>> {
        check_count(positions.len(), values.len())?;
        let mut row = vec![None; self.table.columns.len()];
        for (position, value) in positions.iter().zip(values) {
            row[*position] = Some(self.stored(*position, value)?);
        }
        self.with_defaults(row)
    }

    /// Fills the gaps. A default may read the given values, and the defaults before it.
    pub fn with_defaults(&self, mut row: Vec<Option<Typed>>) -> Result<Vec<Typed>> {
        for (position, column) in self.table.columns.iter().enumerate() {
            if row[position].is_none() {
                row[position] = Some(self.stored(position, self.default_of(column, &row)?)?);
            }
        }
        Ok(row.into_iter().flatten().collect())
    }

    fn default_of(&self, column: &Column, row: &[Option<Typed>]) -> Result<Typed> {
        match &column.default {
            None => Typed::null(column.sql),
            Some(ColumnDefault::Expression(text)) => self.over_row(text, row.iter().map(Option::as_ref), "DEFAULT"),
            Some(ColumnDefault::Identity(sequence)) => self.binder.next_value(*sequence),
            Some(ColumnDefault::Sequence(id)) => {
                match self.binder.context.snapshot.catalog.get(*id).map(|object| &object.definition) {
                    Some(Definition::Sequence(sequence)) => self.binder.next_value(*sequence),
                    _ => {
                        let (table, column) = (&self.object.name, &column.name);
                        let text = format!(
                            "Sequence used as a default value in table '{table}' column '{column}' was not found or could not be accessed."
                        );
                        Err(Error::compilation(Code::MISSING_OBJECT, text))
                    }
                }
            }
        }
    }

    /// Binds a stored expression, with the row's values as the table's columns.
    fn over_row<'v>(&self, text: &str, row: impl Iterator<Item = Option<&'v Typed>>, clause: &str) -> Result<Typed> {
        let known = self.table.columns.iter().zip(row).filter_map(|(column, value)| Some((column, value?.clone())));
        let scope = known
            .map(|(column, value)| Ok(ScopeColumn::new(&column.name, collated(value, column)?)))
            .collect::<Result<Scope>>()?;
        self.binder.within(self.object, text, |binder, source| {
            binder.row_expr(&source.expression()?, Names::NONE.reading(&scope), clause)
        })
    }

    /// The same row, which fails when it is computed if it breaks a CHECK constraint.
    pub fn checked(&self, mut row: Vec<Typed>) -> Result<Vec<Typed>> {
        let table = self.binder.context.snapshot.catalog.full_name(self.object);
        let bind = |text| {
            let condition = self.over_row(text, row.iter().map(Some), "CHECK")?;
            crate::functions::core::coercion::condition(condition, self.binder.settings())
        };
        let conditions = self.table.checks().map(|(_, text)| bind(text)).collect::<Result<Vec<_>>>()?;
        for ((name, text), condition) in self.table.checks().zip(conditions) {
            let text = format!(
                "Operation on table {table} failed because CHECK constraint {name}, which requires that {text}, was violated"
            );
            row[0] = Kernel::new("CHECK", text.clone(), row[0].value_type, [row[0].clone(), condition]).arrays(
                move |args, rows| match args[1].to_array(rows)?.as_boolean().false_count() {
                    0 => Ok(args[0].to_array(rows)?),
                    _ => Err(Error::new(CHECK_VIOLATED, text.clone())),
                },
            )?;
        }
        Ok(row)
    }
}

impl Binder<'_> {
    /// Checks the defaults, CHECK constraints and clustering keys of a table, which need not be in the catalog yet.
    pub fn check_table(&self, object: &Arc<Object>) -> Result<()> {
        let destination = Destination::new(self, object)?;
        let row = self.scan(object, Vec::new())?.relation.scope.values();
        let has_subquery =
            |value: &Typed| crate::binder::plan::contains(&value.expr, crate::binder::subquery::is_subquery);
        let mut bound = destination.checked(row.clone())?;
        if bound.iter().any(|value| Expr::is_volatile(&value.expr)) {
            return Err(Error::semantic("A CHECK constraint may not call a function whose result can change."));
        }
        let given = destination
            .table
            .columns
            .iter()
            .zip(&row)
            .map(|(column, value)| column.default.is_none().then(|| value.clone()));
        bound.extend(destination.with_defaults(given.collect())?);
        for key in &destination.table.cluster_by {
            bound.push(destination.over_row(key, row.iter().map(Some), "CLUSTER BY")?);
        }
        if bound.iter().any(has_subquery) {
            Err(Error::semantic("A table's definition may not contain a subquery."))
        } else {
            Ok(())
        }
    }
}
