//! What names mean.
//!
//! A [`Scope`] lists the columns of one relation under the names that users know. Each maps to an expression
//! over generated column names, so case, duplicates, `$1`, USING and hidden columns are settled here and
//! DataFusion never sees them. For `FROM a JOIN b USING (id)`:
//!
//! | Name | Qualifier | Visibility  | Value |
//! |------|-----------|-------------|-------|
//! | ID   |           | Everywhere  | `c0`  |
//! | ID   | A         | IfQualified | `c0`  |
//! | ID   | B         | IfQualified | `c1`  |
//!
//! [`Names`] is everything that one expression can see: its scope, the select list's aliases, and the
//! queries around it. Both are immutable; a clause that sees more makes a new one.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use sqlparser::ast;

use super::query::Cte;
use crate::functions::Typed;
use crate::types::{Code, Error, ObjectName, Result};

const AMBIGUOUS_COLUMN: Code = Code::new(2028, "42601");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Visibility {
    Everywhere,
    /// One side's copy of a USING column.
    IfQualified,
    /// A pseudocolumn, which `*` leaves out.
    IfNamed,
}

#[derive(Debug, Clone)]
pub(super) struct ScopeColumn {
    pub qualifier: Option<Arc<ObjectName>>,
    pub name: String,
    pub value: Typed,
    pub visibility: Visibility,
}

impl ScopeColumn {
    pub fn new(name: impl Into<String>, value: Typed) -> Self {
        Self { qualifier: None, name: name.into(), value, visibility: Visibility::Everywhere }
    }

    pub fn named_value(&self) -> (String, Typed) {
        (self.name.clone(), self.value.clone())
    }

    /// Whether `t`, `schema.t` or `database.schema.t` names this column's table.
    fn is_in(&self, table: &[String]) -> bool {
        let Some(own) = &self.qualifier else { return false };
        let own = [Some(&own.name), own.schema.as_ref(), own.database.as_ref()];
        table.len() <= own.len() && table.iter().rev().zip(own).all(|(written, own)| Some(written) == own)
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Scope {
    pub columns: Vec<ScopeColumn>,
    /// Syntax that is bound already: the operators of CONNECT BY and MATCH_RECOGNIZE, and a script's variables.
    pub computed: Vec<(ast::Expr, Typed)>,
}

impl FromIterator<ScopeColumn> for Scope {
    fn from_iter<Columns: IntoIterator<Item = ScopeColumn>>(columns: Columns) -> Self {
        Self { columns: columns.into_iter().collect(), computed: Vec::new() }
    }
}

impl Scope {
    /// What `*` stands for.
    pub fn starred(&self) -> impl Iterator<Item = &ScopeColumn> {
        self.columns.iter().filter(|column| column.visibility == Visibility::Everywhere)
    }

    /// What `table.*` stands for, or `*` if `table` is empty.
    pub fn starred_in<'s>(&'s self, table: &[String]) -> Vec<&'s ScopeColumn> {
        if table.is_empty() {
            return self.starred().collect();
        }
        self.columns.iter().filter(|column| column.is_in(table) && column.visibility != Visibility::IfNamed).collect()
    }

    pub fn find(&self, table: &[String], name: &str) -> Result<Option<&ScopeColumn>> {
        let mut found = self.columns.iter().filter(|column| {
            column.name == name
                && if table.is_empty() { column.visibility != Visibility::IfQualified } else { column.is_in(table) }
        });
        match found.next() {
            Some(first) if found.any(|other| other.value != first.value) => {
                Err(Error::compilation(AMBIGUOUS_COLUMN, format!("ambiguous column name '{name}'")))
            }
            first => Ok(first),
        }
    }

    pub fn qualified(mut self, table: ObjectName) -> Self {
        let table = Arc::new(table);
        self.columns.iter_mut().for_each(|column| column.qualifier = Some(Arc::clone(&table)));
        self
    }

    pub fn joined(&self, right: &Self) -> Self {
        self.columns.iter().chain(&right.columns).cloned().collect()
    }

    pub fn values(&self) -> Vec<Typed> {
        self.starred().map(|column| column.value.clone()).collect()
    }
}

/// A plan, with the names of its columns.
#[derive(Debug, Clone)]
pub(super) struct Relation {
    pub plan: LogicalPlan,
    pub scope: Scope,
}

/// `expr AS name` in a select list. It is bound when first used, which may be in a join condition.
#[derive(Debug)]
pub(super) struct SelectAlias<'s> {
    pub name: String,
    pub expr: &'s ast::Expr,
    pub value: OnceCell<Typed>,
}

/// How a scope relates to the one around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    /// The names around it belong to an outer query.
    Query,
    /// A lambda's parameters. The names around it belong to the same row.
    Lambda,
    /// A function's parameters, which win over the columns of any query in its body.
    Parameters,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Names<'s> {
    pub scope: &'s Scope,
    pub level: Level,
    /// Looked at before `scope`, as ORDER BY does with the select list.
    pub preferred: Option<&'s Scope>,
    /// Looked at after `scope`: a column wins over an alias.
    pub aliases: &'s [SelectAlias<'s>],
    /// Innermost last.
    pub ctes: &'s [Cte],
    pub outer: Option<&'s Names<'s>>,
    /// Set by an aggregate call. Its query aggregates even if the call is folded away: `IFF(TRUE, 0, COUNT(*))`.
    pub aggregates: Option<&'s Cell<bool>>,
}

impl<'s> Names<'s> {
    pub const NONE: Names<'static> = Names {
        scope: &Scope { columns: Vec::new(), computed: Vec::new() },
        level: Level::Query,
        preferred: None,
        aliases: &[],
        ctes: &[],
        outer: None,
        aggregates: None,
    };

    /// The names of a query that reads `scope` and stands within these.
    pub fn inner(&'s self, scope: &'s Scope) -> Self {
        Self { scope, ctes: self.ctes, outer: Some(self), ..Names::NONE }
    }

    /// The same query's names, once it reads another scope.
    pub fn reading(self, scope: &'s Scope) -> Self {
        Self { scope, ..self }
    }

    /// This level and those around it, each with whether a query boundary lies before it.
    pub fn levels(&'s self) -> impl Iterator<Item = (&'s Self, bool)> {
        std::iter::successors(Some((self, false)), |(names, is_outer)| {
            Some((names.outer?, *is_outer || names.level == Level::Query))
        })
    }
}
