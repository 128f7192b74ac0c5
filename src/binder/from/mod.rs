//! The FROM clause.

mod asof;
mod file_streams;
mod files;
mod generator;
mod join;
mod match_recognize;
mod outer_join_marks;
mod pivot;
mod resample;
mod sample;
mod stage;
mod table;
mod table_function;
mod time_travel;
mod unload;

use datafusion::logical_expr::JoinType;
pub use files::no_directory;
use sqlparser::ast::{
    self, JoinConstraint, JoinOperator, TableAlias, TableAliasColumnDef, TableFactor, TableWithJoins,
};
pub use stage::{StageQuery, StagedRelation, is_stage};
pub(super) use table::{Scanned, collated};
pub(super) use table_function::ROW_SEQUENCE;
pub use time_travel::not_initialized;

use super::scope::{Names, Relation, Scope, Visibility};
use super::{Binder, located, plan, refuse};
use crate::syntax::table_clause::TableClause;
use crate::types::{Error, ObjectName, Result};

impl Binder<'_> {
    /// The joined rows, and the parts of WHERE that are left once `(+)` has taken its join conditions.
    pub(super) fn from<'q>(
        &self,
        items: &[TableWithJoins],
        selection: Option<&'q ast::Expr>,
        names: Names,
    ) -> Result<(Relation, Vec<&'q ast::Expr>)> {
        if let Some(selection) = selection.filter(|selection| outer_join_marks::has_mark(selection)) {
            return self.marked_outer_joins(items, selection, names);
        }
        let nothing = Relation { plan: plan::one_row(), scope: Scope::default() };
        Ok((self.with_items(nothing, items, names)?, selection.into_iter().collect()))
    }

    /// `left, item, item, ...`.
    fn with_items(&self, left: Relation, items: &[TableWithJoins], names: Names) -> Result<Relation> {
        items.iter().try_fold(left, |left, item| {
            // Joins run left to right across commas, so that a condition can name any table before it. Those
            // for which that would change the rows are done first.
            if !left.scope.columns.is_empty()
                && !table_function::is_lateral(&item.relation)
                && item.joins.iter().any(binds_before_comma)
            {
                let right = self.joined_item(item, names)?;
                return self.join_relations(left, JoinType::Inner, right, &JoinConstraint::None, names);
            }
            let first = self.join_factor(left, JoinType::Inner, &item.relation, &JoinConstraint::None, names)?;
            item.joins.iter().try_fold(first, |left, join| self.join(left, join, names))
        })
    }

    fn joined_item(&self, item: &TableWithJoins, names: Names) -> Result<Relation> {
        Ok(self.from(std::slice::from_ref(item), None, names)?.0)
    }

    /// A table or subquery that reads nothing to its left. `names` are those of the query that it is in.
    pub(super) fn factor(&self, factor: &TableFactor, names: Names) -> Result<Relation> {
        self.unlocated_factor(factor, names).map_err(|error| located(error, factor))
    }

    fn unlocated_factor(&self, factor: &TableFactor, names: Names) -> Result<Relation> {
        let outer = Names { ctes: names.ctes, ..*names.outer.unwrap_or(&Names::NONE) };
        match factor {
            _ if stage::is_stage(factor) => self.stage(factor),
            _ if table_function::is_call(factor) => {
                self.joined_item(&TableWithJoins { relation: factor.clone(), joins: Vec::new() }, names)
            }
            TableFactor::Table {
                name,
                alias,
                args: _,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_hints,
            } => {
                refuse(&[
                    (!with_hints.is_empty() || !index_hints.is_empty() || !partitions.is_empty(), "table hints"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (json_path.is_some(), "a path after a table name"),
                ])?;
                let table = match version {
                    Some(version) => self.versioned_table(name, version, names)?,
                    None => self.named_table(name, names).inspect(|table| self.note_history_view(table))?,
                };
                self.sampled(self.aliased(table, alias.as_ref())?, sample.as_ref())
            }
            TableFactor::Derived { lateral: _, subquery, alias, sample } => {
                self.sampled(self.aliased(self.relation(subquery, outer)?, alias.as_ref())?, sample.as_ref())
            }
            TableFactor::TableFunction { expr, alias } => {
                self.aliased(self.table_literal(expr, names)?, alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                self.aliased(self.joined_item(table_with_joins, names)?, alias.as_ref())
            }
            TableFactor::Pivot { table, aggregate_functions, value_column, value_source, default_on_null, alias } => {
                let source = self.factor(table, names)?;
                let pivoted = self.pivot(
                    source,
                    aggregate_functions,
                    value_column,
                    value_source,
                    default_on_null.as_ref(),
                    outer,
                )?;
                self.aliased(pivoted, alias.as_ref())
            }
            TableFactor::Unpivot { table, value, alias, .. }
                if let Some(clause) = TableClause::behind(value, self.source) =>
            {
                let source = self.factor(table, names)?;
                let rows = match clause? {
                    TableClause::MatchRecognize(clause) => self.match_recognize(source, *clause, outer)?,
                    TableClause::Resample(clause) => self.resample(source, &clause)?,
                };
                self.aliased(rows, alias.as_ref())
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let keeps_nulls = *null_inclusion == Some(ast::NullInclusion::IncludeNulls);
                self.aliased(
                    self.unpivot(self.factor(table, names)?, value, name, columns, keeps_nulls)?,
                    alias.as_ref(),
                )
            }
            other => Err(Error::unsupported(other)),
        }
    }

    /// Applies `AS name (column, ...)`.
    pub(super) fn aliased(&self, mut relation: Relation, alias: Option<&TableAlias>) -> Result<Relation> {
        let Some(TableAlias { explicit: _, name, columns, at }) = alias else { return Ok(relation) };
        refuse(&[(at.is_some(), "AT after an alias")])?;
        let scope = &mut relation.scope;
        scope.columns.retain(|column| column.visibility != Visibility::IfQualified);
        if columns.len() > scope.columns.len() {
            let (name, given, has) = (self.name(name), columns.len(), scope.columns.len());
            return Err(Error::semantic(format!("Alias {name} names {given} column(s), but its table has {has}.")));
        }
        for (column, TableAliasColumnDef { name, data_type }) in scope.columns.iter_mut().zip(columns) {
            refuse(&[(data_type.is_some(), "a type in an alias")])?;
            column.name = self.name(name);
        }
        Ok(Relation { scope: relation.scope.qualified(ObjectName::bare(self.name(name))), ..relation })
    }
}

fn binds_before_comma(join: &ast::Join) -> bool {
    let constraint = join::kind_of(&join.join_operator);
    matches!(join.join_operator, JoinOperator::AsOf { .. })
        || matches!(
            constraint,
            Some((JoinType::Right | JoinType::Full, _) | (_, JoinConstraint::Natural | JoinConstraint::Using(_)))
        )
}
