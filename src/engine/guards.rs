//! Lets a condition guard those after it, as in `WHERE n <> 0 AND total / n > 1`.
//!
//! DataFusion evaluates both sides of AND and OR for every row, and it merges the filters of a query with those of
//! its subqueries and views. A function would then fail on rows that the user has already ruled out. So once the plan
//! is optimized, each condition that calls a function sees only the rows that are still undecided. Where NULL
//! and FALSE must stay apart, as in a select list, [`guard_values`] does that.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::utils::split_binary_owned;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, LogicalPlan, Operator, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};

use crate::functions::core::guard::{calls_a_function, guard_values};

#[derive(Debug)]
pub(super) struct GuardingPlanner;

#[async_trait]
impl QueryPlanner for GuardingPlanner {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        DefaultPhysicalPlanner::default().create_physical_plan(&with_guards(plan.clone())?, session).await
    }
}

pub(super) fn with_guards(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(plan.transform_up(guard_node)?.data)
}

fn guard_node(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let schemas: Vec<_> = node.inputs().into_iter().map(|input| Arc::clone(input.schema())).collect();
    let inputs: Vec<_> = schemas.iter().map(AsRef::as_ref).collect();
    let guard_value = |value: Expr| value.transform_up(guard_case)?.transform_data(|it| guard_values(it, &inputs));
    let guard_condition = |condition: Expr| {
        Ok(Transformed::yes(guard_values(guarded(condition.transform_up(guard_case)?.data), &inputs)?.data))
    };
    match node {
        LogicalPlan::Filter(_) => node.map_expressions(guard_condition),
        LogicalPlan::Join(mut join) => {
            join.filter = join.filter.map(guard_condition).transpose()?.map(|filter| filter.data);
            let guard_keys = |(left, right)| Ok((guard_value(left)?.data, guard_value(right)?.data));
            join.on = join.on.into_iter().map(guard_keys).collect::<Result<_>>()?;
            Ok(Transformed::yes(LogicalPlan::Join(join)))
        }
        LogicalPlan::Sort(_) => node.map_expressions(guard_value),
        _ => node.map_expressions(|expr| match expr {
            Expr::Alias(_) => guard_value(expr),
            // It is named by its text, which must not change.
            _ => Ok(Transformed::no(expr)),
        }),
    }
}

fn guard_case(expr: Expr) -> Result<Transformed<Expr>> {
    let Case { expr: _, when_then_expr, else_expr } = match expr {
        Expr::Case(case) if case.expr.as_deref().is_none_or(|operand| *operand == lit(true)) => case,
        other => return Ok(Transformed::no(other)),
    };
    let branches = when_then_expr.into_iter().map(|(when, then)| (guarded(*when).into(), then));
    Ok(Transformed::yes(Expr::Case(Case::new(None, branches.collect(), else_expr))))
}

/// A condition that is true for the same rows, though it may be false where the original is NULL.
fn guarded(condition: Expr) -> Expr {
    let (operator, join): (_, fn(Expr, Expr) -> Expr) = match &condition {
        _ if !calls_a_function(&condition) => return condition,
        Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) => (Operator::And, Expr::and),
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) => (Operator::Or, Expr::or),
        _ => return condition,
    };
    // What calls no function is cheap and cannot fail, so it all goes first.
    let (calling, plain): (Vec<_>, Vec<_>) =
        split_binary_owned(condition, operator).into_iter().partition(calls_a_function);
    let mut steps: Vec<_> =
        plain.into_iter().reduce(join).into_iter().chain(calling.into_iter().map(guarded)).collect();
    let last = steps.pop().map(Box::new);
    let decides = |step: Expr| match operator {
        Operator::And => (step.is_not_true().into(), lit(false).into()),
        _ => (step.into(), lit(true).into()),
    };
    Expr::Case(Case::new(None, steps.into_iter().map(decides).collect(), last))
}
