//! Statements to DataFusion plans: a pure function of the statement and a snapshot.
//!
//! The binder resolves every name, gives every expression its Snowflake type and inserts every cast, so
//! DataFusion only optimizes and executes. Each column of a plan has a generated name that is unique in the
//! statement, and a [`scope::Scope`] maps what users write to those names.
//!
//! sqlparser's structs are destructured without `..`, so that no clause can be dropped unseen.

mod changes;
mod context;
mod dml;
mod expr;
mod from;
mod hoist;
mod load_history;
mod plan;
mod query;
mod routine;
mod scope;
mod scripting;
mod shared;
mod subquery;

use std::sync::Arc;

pub use changes::Analysis;
pub use context::{Argument, BindContext, Host, Reads, missing_variable, read_source};
use datafusion::logical_expr::LogicalPlan;
pub use dml::{Action, BoundDml, Dml, DmlKind, Given};
pub use from::{StageQuery, StagedRelation, is_stage, no_directory, not_initialized};
use scope::{Names, Relation};
pub use scripting::conversion_cost;
use sqlparser::ast::{self, Ident, ObjectNamePart};

use crate::catalog::{Object, ObjectId, Resolver};
use crate::functions::core::cast::cast;
use crate::functions::{Environment, Typed};
use crate::storage::ScanPart;
use crate::syntax::{Source, fold};
use crate::types::{Code, Error, ObjectName, Result, ResultColumn, Settings, SqlType};

pub struct BoundQuery {
    pub plan: LogicalPlan,
    pub columns: Vec<ResultColumn>,
    /// The collation of each column.
    pub collations: Vec<Option<String>>,
}

/// Binds one text: a statement, or the body of a view or function that it uses.
#[derive(Clone, Copy)]
pub struct Binder<'a> {
    context: &'a BindContext<'a>,
    environment: &'a Environment,
    source: &'a Source,
    /// How many views and functions are being expanded around this text.
    depth: usize,
}

impl<'a> Binder<'a> {
    pub fn new(context: &'a BindContext<'a>, environment: &'a Environment, source: &'a Source) -> Self {
        Self { context, environment, source, depth: 0 }
    }

    pub fn query(&self, query: &ast::Query) -> Result<BoundQuery> {
        self.finish(self.relation(query, Names::NONE)?)
    }

    /// `SELECT *` from a table, view or stream, which need not be in the catalog yet.
    pub fn contents(&self, object: &Arc<Object>) -> Result<BoundQuery> {
        self.finish(self.object_relation(object)?)
    }

    /// Some of a table's stored rows.
    pub fn stored_rows(&self, table: ObjectId, parts: Vec<ScanPart>) -> Result<BoundQuery> {
        let table = self.context.snapshot.catalog.get(table).ok_or_else(|| Error::internal("no such table"))?;
        self.finish(self.scan(table, parts)?.relation)
    }

    /// The one row that SET assigns to `count` variables: expressions, or a subquery with that many columns.
    pub fn row_of(&self, values: &[ast::Expr], count: usize) -> Result<BoundQuery> {
        let values = match values {
            [ast::Expr::Subquery(query)] if count > 1 => self.row_subquery(query, Names::NONE)?,
            _ => values.iter().map(|value| self.row_expr(value, Names::NONE, "SET")).collect::<Result<_>>()?,
        };
        if values.len() != count {
            return Err(Error::semantic(format!("SET assigns {} values to {count} variables", values.len())));
        }
        self.finish(self.project(plan::one_row(), values.into_iter().map(|value| (String::new(), value)))?)
    }

    /// An expression that reads no column, as type `sql`.
    pub fn standalone(&self, expr: &ast::Expr, sql: SqlType) -> Result<Typed> {
        cast(self.row_expr(expr, Names::NONE, "this")?, sql, self.settings())
    }

    fn finish(&self, relation: Relation) -> Result<BoundQuery> {
        let Relation { plan, scope } =
            self.project(relation.plan, relation.scope.starred().map(|column| column.named_value()))?;
        let columns = scope.columns.iter().map(|column| ResultColumn::new(&column.name, column.value.value_type));
        let collation = |value: &Typed| value.collation.as_ref().map(|collation| collation.specification.to_string());
        let collations = scope.columns.iter().map(|column| collation(&column.value)).collect();
        Ok(BoundQuery { plan, columns: columns.collect(), collations })
    }

    fn settings(&self) -> &'a Arc<Settings> {
        &self.environment.settings
    }

    fn resolver(&self, operation: &'a str) -> Resolver<'a> {
        self.environment.resolver(&self.context.snapshot.catalog, operation)
    }

    fn name(&self, identifier: &Ident) -> String {
        fold(identifier, self.settings())
    }

    fn name_parts(&self, name: &ast::ObjectName) -> Result<Vec<String>> {
        let part = |part: &ObjectNamePart| match part.as_ident() {
            Some(identifier) if identifier.quote_style != Some('\'') => Ok(self.name(identifier)),
            _ => Err(invalid_identifier(name)),
        };
        name.0.iter().map(part).collect()
    }

    fn object_name(&self, name: &ast::ObjectName) -> Result<ObjectName> {
        ObjectName::from_parts(self.name_parts(name)?).ok_or_else(|| invalid_identifier(name))
    }
}

fn invalid_identifier(name: impl std::fmt::Display) -> Error {
    Error::positioned(Code::INVALID_IDENTIFIER, format!("invalid identifier '{name}'"))
}

/// Refuses, by name, the first of these clauses that is present.
fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(is_present, _)| *is_present).map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
}

/// Places an error at a piece of syntax, unless it already has a more exact place.
fn located(error: Error, syntax: &impl ast::Spanned) -> Error {
    if error.position().is_some() {
        return error;
    }
    match syntax.span().start {
        start if start.line == 0 => error,
        start => error.at(crate::syntax::position_of(start)),
    }
}
