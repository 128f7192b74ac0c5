//! ASOF JOIN, at the cost of a sort.
//!
//! Both sides go into one list, ordered by time within each key. Every right row starts a *run*, which lasts
//! until the next right row, and each left row takes its values from the first row of its run.

use datafusion::common::ScalarValue;
use datafusion::functions_window::nth_value::first_value_udwf;
use datafusion::logical_expr::expr::Sort;

use datafusion::logical_expr::{BinaryExpr, Expr, JoinType, LogicalPlan, Operator, WindowFrame, lit};
use itertools::Itertools;
use sqlparser::ast::{self, JoinConstraint};

use crate::binder::Binder;
use crate::binder::hoist::is_pending;
use crate::binder::plan::{self, column, contains};
use crate::binder::scope::{Names, Relation};
use crate::binder::subquery::reads_columns_of;
use crate::functions::{Call, Typed, Window};
use crate::types::{Code, Error, Result};

const INVALID_MATCH: Code = Code::new(10_002, "42601");
const INVALID_ON: Code = Code::new(10_010, "42601");

/// A comparison between an expression over the left side and one over the right.
struct Pair {
    sides: [Expr; 2],
    operator: Operator,
}

impl Pair {
    fn of(condition: Expr, left: &LogicalPlan, right: &LogicalPlan) -> Option<Self> {
        let Expr::BinaryExpr(BinaryExpr { left: first, op: operator, right: second }) = condition else { return None };
        let fits = |own: &Expr, other: &Expr| !reads_columns_of(own, right) && !reads_columns_of(other, left);
        match (*first, *second) {
            (first, second) if contains(&first, is_pending) || contains(&second, is_pending) => None,
            (first, second) if fits(&first, &second) => Some(Self { sides: [first, second], operator }),
            (first, second) if operator == Operator::Eq && fits(&second, &first) => {
                Some(Self { sides: [second, first], operator })
            }
            _ => None,
        }
    }
}

impl Binder<'_> {
    pub(super) fn asof_join(
        &self,
        left: Relation,
        right: Relation,
        matching: &ast::Expr,
        constraint: &JoinConstraint,
        names: Names,
    ) -> Result<Relation> {
        let (scope, conditions) = self.join_scope(&left.scope, JoinType::Left, &right.scope, constraint, names)?;
        let time =
            Pair::of(self.row_condition(matching, names.reading(&scope), "MATCH_CONDITION")?, &left.plan, &right.plan);
        let time = time.filter(|time| matches!(time.operator, Operator::Gt | Operator::GtEq | Operator::Lt | Operator::LtEq)).ok_or_else(|| {
            let text = "MATCH_CONDITION clause is invalid: The left side allows only column references from the left side table, \
                        the right side only from the right side table, and the operator must be one of >=, <=, > and <.";
            Error::compilation(INVALID_MATCH, text)
        })?;
        let key = |condition| Pair::of(condition, &left.plan, &right.plan).filter(|pair| pair.operator == Operator::Eq);
        let keys =
            conditions.into_iter().flat_map(plan::conjuncts).map(key).collect::<Option<Vec<_>>>().ok_or_else(|| {
                Error::compilation(
                    INVALID_ON,
                    "ON clause for ASOF JOIN must contain conjunctions of equality conditions only.",
                )
            })?;
        Ok(Relation { plan: self.closest_rows([left.plan, right.plan], time, keys)?, scope })
    }

    fn closest_rows(&self, sides: [LogicalPlan; 2], time: Pair, keys: Vec<Pair>) -> Result<LogicalPlan> {
        let fresh = || self.context.fresh_name();
        let (is_left, run, operator) = (fresh(), fresh(), time.operator);
        let compared = std::iter::once(time).chain(keys).map(|pair| (pair.sides, fresh())).collect_vec();
        let carried = sides[1].schema().fields().iter().map(|field| (field.name().clone(), fresh())).collect_vec();
        let branch = |own: usize| {
            let mut exprs = vec![lit(own == 0).alias(&is_left)];
            exprs.extend(compared.iter().map(|(sides, name)| sides[own].clone().alias(name)));
            for (side, plan) in sides.iter().enumerate() {
                for (index, field) in plan.schema().fields().iter().enumerate() {
                    let value =
                        if side == own { column(field.name()) } else { lit(ScalarValue::try_from(field.data_type())?) };
                    exprs.push(value.alias(if side == 0 { field.name() } else { &carried[index].1 }));
                }
            }
            // A right row with a NULL to compare matches nothing.
            let comparable = compared.iter().filter(|_| own == 1).map(|(sides, _)| sides[1].clone().is_not_null());
            plan::project(plan::filter(sides[own].clone(), comparable)?, exprs)
        };
        let rows = plan::union(vec![branch(0)?, branch(1)?])?;

        let mut partition_by = compared[1..].iter().map(|(_, name)| column(name)).collect_vec();
        let order_by = vec![
            Sort::new(column(&compared[0].1), matches!(operator, Operator::Gt | Operator::GtEq), true),
            Sort::new(column(&is_left), matches!(operator, Operator::GtEq | Operator::LtEq), true),
        ];
        let so_far = Window { partition_by: partition_by.clone(), order_by, frame: Some(WindowFrame::new(Some(true))) };
        let count = Call::new("COUNT_IF", vec![Typed::condition(!column(&is_left))], self.environment).over(so_far);
        let mut runs = count.build()?.expr;
        let rows = plan::extend(self.hoist(rows, &mut [&mut runs])?, [runs.alias(&run)])?;

        partition_by.push(column(run));
        let first = |(name, stored): &(String, String)| {
            plan::running(
                first_value_udwf(),
                vec![column(stored)],
                partition_by.clone(),
                vec![column(&is_left).sort(true, true)],
            )
            .alias(name)
        };
        let rows = plan::filter(plan::window(rows, carried.iter().map(first).collect())?, [column(&is_left)])?;
        plan::project(rows, sides.iter().flat_map(plan::columns_of).collect())
    }
}
