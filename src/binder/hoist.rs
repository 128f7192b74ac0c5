//! Moves out of an expression the parts that need a plan node of their own.
//!
//! While a clause is bound, its subqueries, window functions and volatile calls stay in the expression, so
//! that aliases can copy it and GROUP BY can match it. A subquery or volatile call is wrapped in an alias with
//! the name of the column that it will become. However often it is copied it is then computed once, and
//! `CASE WHEN r < 5 THEN r END` sees one value of a random `r`.

use std::collections::HashMap;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::Alias;

use datafusion::logical_expr::{Expr, LogicalPlan};
use itertools::Itertools;

use super::Binder;
use super::plan::{self, column, contains};
use super::scope::{Relation, ScopeColumn};
use crate::functions::Typed;
use crate::types::Result;

pub(super) fn is_pending(expr: &Expr) -> bool {
    matches!(expr, Expr::Alias(_) | Expr::WindowFunction(_))
}

impl Binder<'_> {
    /// Marks a value to be computed once per row, in a column of its own.
    pub(super) fn pending(&self, value: Typed) -> Typed {
        let name = self.context.column_name("", value.value_type);
        Typed { expr: Expr::Alias(Alias::new(value.expr, None::<&str>, name)), ..value }
    }

    /// Adds to `input` what the expressions need, innermost first, and makes them read it from there.
    pub(super) fn hoist(&self, mut input: LogicalPlan, exprs: &mut [&mut Expr]) -> Result<LogicalPlan> {
        loop {
            let mut innermost = Vec::new();
            for expr in exprs.iter() {
                collect_innermost(expr, &input, &mut innermost);
            }
            if innermost.is_empty() {
                return Ok(input);
            }
            let mut columns = HashMap::new();
            input = self.compute(input, innermost.into_iter().unique(), &mut columns)?;
            for expr in exprs.iter_mut() {
                **expr = substitute(std::mem::take(*expr), |part| columns.get(part).cloned())?;
            }
        }
    }

    fn compute(
        &self,
        mut input: LogicalPlan,
        parts: impl Iterator<Item = Expr>,
        columns: &mut HashMap<Expr, Expr>,
    ) -> Result<LogicalPlan> {
        let (mut volatile, mut windows) = (Vec::new(), Vec::<(_, Vec<Expr>)>::new());
        for part in parts {
            let name = match &part {
                Expr::Alias(Alias { name, .. }) if plan::has_column(&input, name) => name.clone(),
                Expr::Alias(Alias { expr, name, .. }) if super::subquery::is_subquery(expr) => {
                    input = self.join_subquery(input, expr, name)?;
                    name.clone()
                }
                Expr::Alias(Alias { name, .. }) => {
                    volatile.push(part.clone());
                    name.clone()
                }
                _ => {
                    let Expr::WindowFunction(call) = &part else { continue };
                    let (order, name) =
                        ((call.params.partition_by.clone(), call.params.order_by.clone()), self.context.fresh_name());
                    match windows.iter_mut().find(|(known, _)| *known == order) {
                        Some((_, calls)) => calls.push(part.clone().alias(&name)),
                        None => windows.push((order, vec![part.clone().alias(&name)])),
                    }
                    name
                }
            };
            columns.insert(part, column(name));
        }
        windows.into_iter().try_fold(plan::extend(input, volatile)?, |input, (_, calls)| plan::window(input, calls))
    }

    /// Keeps the rows for which the condition holds.
    pub(super) fn keep_where(&self, input: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
        // Plain conditions go first, where they can become the joins of a FROM list.
        let (pending, plain): (Vec<_>, Vec<_>) =
            plan::conjuncts(condition).into_iter().partition(|part| contains(part, is_pending));
        pending.into_iter().try_fold(plan::filter(input, plain)?, |input, mut condition| {
            match self.semi_join(&input, &condition)? {
                Some(joined) => Ok(joined),
                None => plan::filter(self.hoist(input, &mut [&mut condition])?, [condition]),
            }
        })
    }

    /// A relation of exactly these values, each in a column of its own.
    pub(super) fn project(
        &self,
        input: LogicalPlan,
        values: impl IntoIterator<Item = (String, Typed)>,
    ) -> Result<Relation> {
        let mut values = values.into_iter().collect_vec();
        let input = self.hoist(input, &mut values.iter_mut().map(|(_, value)| &mut value.expr).collect_vec())?;
        let (exprs, columns): (Vec<_>, Vec<_>) = (values.into_iter())
            .map(|(label, mut value)| {
                let name = self.context.column_name(&label, value.value_type);
                self.follow_status(&value.expr, &name);
                let expr = std::mem::replace(&mut value.expr, column(&name));
                value.collation.iter_mut().for_each(|collation| collation.explicit = false);
                (expr.alias(name), ScopeColumn::new(label, value))
            })
            .unzip();
        Ok(Relation { plan: plan::project(input, exprs)?, scope: columns.into_iter().collect() })
    }
}

/// Finds the pending parts that have none within them. Returns whether there is any at all.
fn collect_innermost(expr: &Expr, input: &LogicalPlan, found: &mut Vec<Expr>) -> bool {
    let is_computed = matches!(expr, Expr::Alias(alias) if plan::has_column(input, &alias.name));
    let mut has_inner = false;
    if !is_computed {
        let visited = expr.apply_children(|child| {
            has_inner |= collect_innermost(child, input, found);
            Ok(datafusion::common::tree_node::TreeNodeRecursion::Continue)
        });
        has_inner &= visited.is_ok();
    }
    if !has_inner && is_pending(expr) {
        found.push(expr.clone());
    }
    has_inner || is_pending(expr)
}

/// Replaces the outermost parts for which `replacement` has something, and does not look into what it gives.
pub(super) fn substitute(expr: Expr, mut replacement: impl FnMut(&Expr) -> Option<Expr>) -> Result<Expr> {
    let replaced = expr.transform_down(|part| {
        Ok(match replacement(&part) {
            Some(new) => Transformed::new(new, true, datafusion::common::tree_node::TreeNodeRecursion::Jump),
            None => Transformed::no(part),
        })
    });
    Ok(replaced?.data)
}
