//! Tables, views, CTEs and system views, by name.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::catalog::MemTable;
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use sqlparser::ast;

use crate::binder::Binder;
use crate::binder::plan::{self, column};
use crate::binder::scope::{Names, Relation, Scope, ScopeColumn, Visibility};
use crate::catalog::{Column, Definition, INFORMATION_SCHEMA, Object};
use crate::functions::{Typed, collation};
use crate::storage::{ScanColumn, ScanPart, TableScan};
use crate::syntax::parse_name;
use crate::types::{Code, Error, ObjectName, Result, Rows, SqlType, ValueType};

/// A table's rows, with the hidden columns that say which each row is and where it is stored.
pub(in crate::binder) struct Scanned {
    pub relation: Relation,
    pub segment: Expr,
    pub position: Expr,
    pub row_id: Expr,
}

impl Binder<'_> {
    pub(super) fn named_table(&self, name: &ast::ObjectName, names: Names) -> Result<Relation> {
        let sigil = name.0.first().and_then(|part| part.as_ident()).filter(|first| first.quote_style.is_none());
        match sigil.map(|first| first.value.as_str()) {
            Some(text) if let Some(Ok(steps)) = text.strip_prefix('$').map(str::parse) => {
                let rows = self.context.host.piped_result(steps);
                self.constant_rows(
                    &rows
                        .ok_or_else(|| Error::semantic(format!("{text} names no earlier statement of a ->> chain.")))?,
                )
            }
            _ => self.table(&self.object_name(name)?, names),
        }
    }

    /// `TABLE('name')` or `TABLE($variable)`.
    pub(super) fn table_literal(&self, expr: &ast::Expr, names: Names) -> Result<Relation> {
        let name = self.expr(expr, Names::NONE)?.constant();
        let name = name.as_ref().and_then(|name| name.as_text());
        self.table(
            &parse_name(
                name.ok_or_else(|| Error::semantic("TABLE() takes a name or a table function."))?,
                self.settings(),
            )?,
            names,
        )
    }

    fn table(&self, name: &ObjectName, names: Names) -> Result<Relation> {
        let qualified = |relation: Relation, name| Relation { scope: relation.scope.qualified(name), ..relation };
        if let Some(cte) = names.ctes.iter().rfind(|cte| name.schema.is_none() && cte.name == name.name) {
            self.context.reads.borrow_mut().streams.extend(&cte.streams);
            // Fresh columns, as one CTE may be joined to itself.
            let rows =
                self.project(cte.relation.plan.clone(), cte.relation.scope.starred().map(ScopeColumn::named_value))?;
            return Ok(qualified(rows, name.clone()));
        }
        if (name.database.as_deref(), name.schema.as_deref()) == (Some("SNOWFLAKE"), Some("ACCOUNT_USAGE")) {
            let rows = self.context.host.account_usage(&name.name).ok_or_else(|| Error::unsupported(name))??;
            return Ok(qualified(self.system_rows(name, &rows)?, name.clone()));
        }
        let resolver = self.resolver("SELECT");
        if name.schema.as_deref().or(resolver.schema) == Some(INFORMATION_SCHEMA) {
            let database = resolver.database(name.database.as_deref())?;
            let missing = || {
                Error::compilation(Code::MISSING_RELATION, format!("Object '{name}' does not exist or not authorized."))
            };
            let rows = self.context.host.information_schema(database, &name.name).ok_or_else(missing)??;
            let name = ObjectName {
                database: Some(database.name.clone()),
                schema: Some(INFORMATION_SCHEMA.into()),
                ..name.clone()
            };
            return Ok(qualified(self.constant_rows(&rows)?, name));
        }
        match resolver.relation(name) {
            Ok(object) => Ok(qualified(self.object_relation(object)?, resolver.catalog.full_name(object))),
            Err(_) if *name == ObjectName::bare("DUAL") => self.rows_relation(vec![vec![Typed::null(SqlType::Null)?]]),
            Err(error) => Err(error),
        }
    }

    pub(in crate::binder) fn object_relation(&self, object: &Object) -> Result<Relation> {
        self.shielded(object, self.unshielded_relation(object)?)
    }

    pub(in crate::binder) fn unshielded_relation(&self, object: &Object) -> Result<Relation> {
        self.context.reads.borrow_mut().objects.push(object.id);
        match &object.definition {
            Definition::View(view) => self.view(object, view),
            Definition::Stream(stream) => self.stream(object, stream),
            Definition::ExternalTable(table) => self.external_table(object, table),
            Definition::Stage => self.directory(object),
            _ => Ok(self.scan(object, self.visible_parts(object)?)?.relation),
        }
    }

    pub(in crate::binder) fn scan(&self, object: &Object, parts: Vec<ScanPart>) -> Result<Scanned> {
        self.scan_columns(object, &object.as_table().ok_or_else(|| Error::internal("not a table"))?.columns, parts)
    }

    pub(in crate::binder) fn scan_columns<'c>(
        &self,
        object: &Object,
        wanted: impl IntoIterator<Item = &'c Column>,
        parts: Vec<ScanPart>,
    ) -> Result<Scanned> {
        let data = self.context.snapshot.table(object.id);
        let (mut scanned, mut columns) = (Vec::new(), Vec::new());
        for stored in wanted {
            let initial = Typed::literal(&stored.initial, stored.sql)?.held_as(data.value_type(stored));
            let initial = if self.settings().wide_numbers { initial.widened() } else { initial };
            let (Expr::Literal(scalar, _), value_type) = (initial.expr, initial.value_type) else {
                return Err(Error::internal("a column's initial value is not a literal"));
            };
            let name = self.context.column_name(&stored.name, value_type);
            scanned.push((
                ScanColumn::Data { id: stored.id, initial: scalar },
                Field::new(&name, value_type.arrow(), true),
            ));
            columns.push(ScopeColumn::new(&stored.name, collated(Typed::new(column(name), value_type), stored)?));
        }
        let [segment, position, row_id] =
            [ScanColumn::Segment, ScanColumn::Position, ScanColumn::RowId].map(|hidden| {
                let name = self.context.fresh_name();
                scanned.push((hidden, Field::new(&name, ValueType::I64.arrow(), true)));
                column(name)
            });
        self.context.reads.borrow_mut().input_rows += parts.iter().map(ScanPart::row_count).sum::<u64>();
        let label = self.context.snapshot.catalog.full_name(object).to_string();
        let plan = plan::scan(&label, TableScan::new(self.context.store, (object.id, &label), parts, scanned))?;
        Ok(Scanned { relation: Relation { plan, scope: columns.into_iter().collect() }, segment, position, row_id })
    }

    /// The rows of a system view or function. Tutorials call COPY_HISTORY's first error ERROR_MESSAGE.
    pub(super) fn system_rows(&self, name: &ObjectName, rows: &Rows) -> Result<Relation> {
        let mut relation = self.constant_rows(rows)?;
        let message = relation.scope.find(&[], "FIRST_ERROR_MESSAGE")?.filter(|_| name.name == "COPY_HISTORY").cloned();
        let alias = |column| ScopeColumn { name: "ERROR_MESSAGE".into(), visibility: Visibility::IfNamed, ..column };
        relation.scope.columns.extend(message.map(alias));
        Ok(relation)
    }

    /// Rows that the engine has in memory.
    pub(in crate::binder) fn constant_rows(&self, rows: &Rows) -> Result<Relation> {
        let names = rows.columns.iter().map(|own| self.context.column_name(&own.name, own.value_type)).collect_vec();
        let fields = rows.columns.iter().zip(&names).map(|(own, name)| Field::new(name, own.value_type.arrow(), true));
        let schema = Arc::new(Schema::new(fields.collect_vec()));
        let table = MemTable::try_new(Arc::clone(&schema), vec![rows.batches_under(&schema)?])?;
        let scope = rows
            .columns
            .iter()
            .zip(names)
            .map(|(own, name)| ScopeColumn::new(&own.name, Typed::new(column(name), own.value_type)));
        Ok(Relation { plan: plan::scan("RESULT", table)?, scope: scope.collect::<Scope>() })
    }
}

/// The value under its column's collation.
pub(in crate::binder) fn collated(value: Typed, column: &Column) -> Result<Typed> {
    let collation =
        column.collation.as_deref().map(|specification| collation::parse(specification, false)).transpose()?;
    Ok(value.with_collation(collation.flatten()))
}
