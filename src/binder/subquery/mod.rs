//! Subqueries in expressions. Each becomes a join, so DataFusion runs none itself.
//!
//! | Subquery                        | Join                                              |
//! |---------------------------------|---------------------------------------------------|
//! | EXISTS, IN or ANY as a filter   | semi; anti for NOT EXISTS                         |
//! | EXISTS elsewhere                | mark                                              |
//! | IN, ANY or ALL elsewhere        | marks for "one matches" and "one compares to NULL" |
//! | scalar                          | left, to its rows grouped by the outer columns    |

mod correlation;
mod push_down;

use std::sync::Arc;

use correlation::{Correlation, Flat};
use datafusion::common::Spans;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr::{Alias, Exists, SetComparison, SetQuantifier};
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, Operator, Subquery, binary_expr, lit};
use itertools::Itertools;
use sqlparser::ast;

use super::Binder;
use super::expr::if_else;
use super::plan::{self, column};
use super::scope::{Names, Relation};
use super::shared::{Variation, repeatable};
use crate::functions::core::compare::comparable_pair;
use crate::functions::{Kernel, Typed};
use crate::types::{Code, Error, Result, SqlType};

const UNSUPPORTED_SUBQUERY: Code = Code::new(2031, "42601");
const TOO_MANY_ROWS: Code = Code::new(90_150, "22000");

pub(super) fn unsupported_subquery() -> Error {
    Error::compilation(UNSUPPORTED_SUBQUERY, "Unsupported subquery type cannot be evaluated")
}

pub(super) fn is_subquery(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::SetComparison(_))
}

/// Whether `expr`, or a subquery in it, reads a column of `plan`.
pub(super) fn reads_columns_of(expr: &Expr, plan: &LogicalPlan) -> bool {
    plan::contains(expr, |part| match part {
        Expr::Column(own) | Expr::OuterReferenceColumn(_, own) => plan::has_column(plan, &own.name),
        Expr::ScalarSubquery(subquery)
        | Expr::Exists(Exists { subquery, .. })
        | Expr::SetComparison(SetComparison { subquery, .. }) => {
            let reads = |node: &LogicalPlan| Ok(node.expressions().iter().any(|inner| reads_columns_of(inner, plan)));
            subquery.subquery.exists(reads).unwrap_or(true)
        }
        _ => false,
    })
}

fn carrying(plan: LogicalPlan) -> Subquery {
    Subquery { subquery: Arc::new(plan), outer_ref_columns: Vec::new(), spans: Spans::new() }
}

/// Whether the plan yields exactly one row, whatever its input.
fn is_single_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_single_row(&projection.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::EmptyRelation(empty) => empty.produce_one_row,
        _ => false,
    }
}

/// Several values as the one operand that `SetComparison` has room for.
fn packed(values: Vec<Expr>) -> Expr {
    lit(true).in_list(values, false)
}

fn unpacked(operand: &Expr) -> &[Expr] {
    match operand {
        Expr::InList(packed) => &packed.list,
        _ => &[],
    }
}

impl Binder<'_> {
    pub(super) fn scalar_subquery(&self, query: &ast::Query, names: Names) -> Result<Typed> {
        let values = self.row_subquery(query, names)?;
        values
            .into_iter()
            .exactly_one()
            .map_err(|_| Error::semantic("Unsupported: Scalar subquery with multi-column SELECT clause."))
    }

    /// The columns of a subquery that has at most one row.
    pub(super) fn row_subquery(&self, query: &ast::Query, names: Names) -> Result<Vec<Typed>> {
        let Relation { plan, scope } = self.relation(query, names)?;
        let plan = if scope.columns.len() > 1 { repeatable(plan, Variation::Ties)? } else { plan };
        let scalar = |value: Typed| {
            let Relation { plan, scope } = match is_single_row(&plan) {
                true => self.project(plan.clone(), [(String::new(), value)])?,
                false => self.only_row(plan.clone(), value)?,
            };
            Ok(self.pending(scope.columns[0].value.with_expr(Expr::ScalarSubquery(carrying(plan)))))
        };
        scope.values().into_iter().map(scalar).collect()
    }

    /// The value in the plan's one row: NULL if it has none, and an error if it has more.
    fn only_row(&self, plan: LogicalPlan, value: Typed) -> Result<Relation> {
        let aggregates = [self.invoke("ANY_VALUE", vec![value.clone()])?, self.invoke("COUNT", Vec::new())?];
        let checked =
            Kernel::new("SINGLE_ROW", (), value.value_type, aggregates).with_nulls().map(|row| match row.count(1) {
                0 | 1 => Ok(row.value(0)),
                _ => Err(Error::new(TOO_MANY_ROWS, "Single-row subquery returns more than one row.")),
            })?;
        self.aggregate_by(plan, Vec::new(), vec![(String::new(), checked)])
    }

    pub(super) fn exists(&self, query: &ast::Query, names: Names) -> Result<Typed> {
        let subquery = carrying(self.relation(query, names)?.plan);
        Ok(self.pending(Typed::condition(Expr::Exists(Exists { subquery, negated: false }))))
    }

    /// `left operator ANY (query)`.
    pub(super) fn any_of(
        &self,
        left: Vec<Typed>,
        operator: Operator,
        query: &ast::Query,
        names: Names,
    ) -> Result<Typed> {
        let Relation { plan, scope } = self.relation(query, names)?;
        let (wanted, given) = (left.len(), scope.columns.len());
        if wanted != given || (wanted > 1 && operator != Operator::Eq) {
            return Err(Error::semantic(format!(
                "A comparison of {wanted} value(s) cannot be made with a subquery of {given} column(s)."
            )));
        }
        let (mut outer, mut inner) = (Vec::new(), Vec::new());
        for (operand, candidate) in left.into_iter().zip(scope.values()) {
            let (operand, candidate) = comparable_pair(operand, candidate, self.settings())?;
            outer.push(operand);
            inner.push(candidate.alias(self.context.fresh_name()));
        }
        let subquery = carrying(plan::project(plan, inner)?);
        let comparison =
            SetComparison { expr: packed(outer).into(), subquery, op: operator, quantifier: SetQuantifier::Any };
        Ok(self.pending(Typed::condition(Expr::SetComparison(comparison))))
    }

    /// `input` filtered by a condition that is just EXISTS, NOT EXISTS or ANY. `None` for any other.
    pub(super) fn semi_join(&self, input: &LogicalPlan, condition: &Expr) -> Result<Option<LogicalPlan>> {
        let (kind, condition) = match condition {
            Expr::Not(inner) => (JoinType::LeftAnti, inner.as_ref()),
            _ => (JoinType::LeftSemi, condition),
        };
        let Expr::Alias(Alias { expr, .. }) = condition else { return Ok(None) };
        match expr.as_ref() {
            Expr::Exists(exists) => {
                let (input, flat) = self.flattened(input.clone(), &exists.subquery)?;
                plan::join(input, kind, flat.rows, flat.conditions).map(Some)
            }
            Expr::SetComparison(any) if kind == JoinType::LeftSemi => {
                let mut operand = any.expr.as_ref().clone();
                let input = self.hoist(input.clone(), &mut [&mut operand])?;
                let (input, flat) = self.flattened(input, &any.subquery)?;
                let matches = comparisons(unpacked(&operand), any.op, &flat);
                plan::join(input, kind, flat.rows, [flat.conditions, matches].concat()).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// `input` with the subquery's value in a column called `name`.
    pub(super) fn join_subquery(&self, input: LogicalPlan, subquery: &Expr, name: &str) -> Result<LogicalPlan> {
        let kept = plan::columns_of(&input);
        let (joined, value) = match subquery {
            Expr::ScalarSubquery(scalar) => {
                Correlation::resolve(self, input, |correlation| correlation.join_single_row(&scalar.subquery))?.1
            }
            Expr::Exists(exists) => {
                let (input, Flat { rows, conditions, .. }) = self.flattened(input, &exists.subquery)?;
                self.mark(input, rows, conditions)?
            }
            Expr::SetComparison(any) => {
                let (input, flat) = self.flattened(input, &any.subquery)?;
                self.mark_any(input, unpacked(&any.expr), any.op, flat)?
            }
            _ => return Err(Error::internal("not a subquery")),
        };
        plan::project(joined, kept.into_iter().chain([value.alias(name)]).collect())
    }

    fn flattened(&self, input: LogicalPlan, subquery: &Subquery) -> Result<(LogicalPlan, Flat)> {
        Correlation::resolve(self, input, |correlation| correlation.flatten(&subquery.subquery))
    }

    /// `input` with a column that says whether any of `rows` meets the conditions.
    fn mark(&self, input: LogicalPlan, rows: LogicalPlan, conditions: Vec<Expr>) -> Result<(LogicalPlan, Expr)> {
        let (mut kept, name) = (plan::columns_of(&input), self.context.fresh_name());
        let rows = if conditions.is_empty() { plan::limit(rows, 0, Some(1))? } else { rows };
        // DataFusion keeps the first column of the right side, and panics if there is none.
        let filler = rows.schema().fields().is_empty().then(|| lit(true).alias(self.context.fresh_name()));
        let rows = plan::extend(rows, filler)?;
        kept.push(column("mark").alias(&name));
        Ok((plan::project(plan::join(input, JoinType::LeftMark, rows, conditions)?, kept)?, column(name)))
    }

    /// ANY in three-valued logic: TRUE if a row matches, else NULL if a comparison was NULL, else FALSE.
    fn mark_any(
        &self,
        input: LogicalPlan,
        left: &[Expr],
        operator: Operator,
        flat: Flat,
    ) -> Result<(LogicalPlan, Expr)> {
        let each = comparisons(left, operator, &flat);
        let Flat { rows, conditions, values } = flat;
        let rows = repeatable(rows, Variation::Ties)?;
        let with = |more: Vec<Expr>| [conditions.clone(), more].concat();
        let (input, matched) = self.mark(input, rows.clone(), with(each.clone()))?;
        let (input, unknown) = match (left, values.as_slice()) {
            // With one column this needs no comparison of every pair of rows.
            ([left], [value])
                if conditions.is_empty() && !value.contains_outer() && Correlation::reads_only(value, &rows) =>
            {
                let (input, has_null) =
                    self.mark(input, plan::filter(rows.clone(), [value.clone().is_null()])?, Vec::new())?;
                let (input, has_rows) = self.mark(input, rows, Vec::new())?;
                (input, has_null.or(has_rows.and(left.clone().is_null())))
            }
            _ => self.mark(
                input,
                rows,
                with(each.into_iter().reduce(Expr::and).map(Expr::is_null).into_iter().collect()),
            )?,
        };
        let otherwise = if_else(unknown, Typed::null(SqlType::Boolean)?.expr, Some(lit(false)));
        Ok((input, if_else(matched, lit(true), Some(otherwise))))
    }

    /// The two sides of a join whose right side may read the left's columns, and the conditions that pair them.
    pub(super) fn lateral(&self, left: LogicalPlan, right: &LogicalPlan) -> Result<([LogicalPlan; 2], Vec<Expr>)> {
        let (left, (right, conditions)) = Correlation::resolve(self, left, |correlation| correlation.unnest(right))?;
        Ok(([left, right], conditions))
    }
}

fn comparisons(left: &[Expr], operator: Operator, flat: &Flat) -> Vec<Expr> {
    left.iter().zip(&flat.values).map(|(left, right)| binary_expr(left.clone(), operator, right.clone())).collect()
}
