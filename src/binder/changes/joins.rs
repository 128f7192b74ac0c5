//! Changes through joins.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, lit};

use super::identity::digest;
use super::{Parts, Split, Splitter, both, columns_except, empty_if, is_empty, untrackable};
use crate::binder::plan::{self, column};
use crate::types::Result;

/// Joins rows of one side to rows of the other.
type Pairing<'a> = &'a dyn Fn(LogicalPlan, LogicalPlan) -> Result<LogicalPlan>;

impl Splitter<'_> {
    pub(super) fn join(&self, node: &Join) -> Result<Split> {
        let (left, right) = (self.split(&node.left)?, self.split(&node.right)?);
        let conditions = conditions_of(node);
        let join = |own: LogicalPlan, kind, other: LogicalPlan| joined(own, kind, other, &conditions);
        let left_outer = || outer(&left, &right, &conditions, &|own, other| join(own, JoinType::Left, other));
        let parts = match node.join_type {
            JoinType::Inner => {
                let pair = |own: &LogicalPlan, other: LogicalPlan| join(own.clone(), JoinType::Inner, other);
                let (Parts { kept, gone, arrived }, others) = (&left.parts, right.parts.clone());
                Parts {
                    kept: pair(kept, others.kept)?,
                    gone: both(pair(gone, right.old()?)?, pair(kept, others.gone)?)?,
                    arrived: both(pair(arrived, right.current()?)?, pair(kept, others.arrived)?)?,
                }
            }
            JoinType::Left => left_outer()?,
            JoinType::Right => outer(&right, &left, &conditions, &|own, other| join(other, JoinType::Right, own))?,
            JoinType::Full => {
                let unmatched =
                    |own, other: LogicalPlan| after_nulls(&other, join(own, JoinType::LeftAnti, other.clone())?);
                let (most, rest) = (left_outer()?, outer(&right, &left, &conditions, &unmatched)?);
                Parts {
                    kept: both(most.kept, rest.kept)?,
                    gone: both(most.gone, rest.gone)?,
                    arrived: both(most.arrived, rest.arrived)?,
                }
            }
            _ => return Err(untrackable("subqueries outside the FROM clause")),
        };
        let id = self.fresh_name();
        let identity = digest(vec![column(&left.id), column(&right.id)]).alias(&id);
        Split { parts, id: String::new() }.map(id, |rows| {
            let exprs = [columns_except(&rows, &[&left.id, &right.id]), vec![identity.clone()]].concat();
            plan::project(rows, exprs)
        })
    }
}

pub(super) fn conditions_of(join: &Join) -> Vec<Expr> {
    let equalities = join.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
    equalities.chain(join.filter.clone()).collect()
}

/// A join that is empty, and says so, when an input that it needs is.
pub(super) fn joined(
    left: LogicalPlan,
    kind: JoinType,
    right: LogicalPlan,
    conditions: &[Expr],
) -> Result<LogicalPlan> {
    let has_none = match kind {
        JoinType::LeftAnti if is_empty(&right) => return Ok(left),
        JoinType::Left | JoinType::LeftAnti => is_empty(&left),
        JoinType::Right => is_empty(&right),
        _ => is_empty(&left) || is_empty(&right),
    };
    Ok(empty_if(has_none, plan::join(left, kind, right, conditions.to_vec())?))
}

/// For a join that keeps every row of `own`. A row that matches a changed one may gain or lose its NULLs, so all
/// that it joins to is computed again.
fn outer(own: &Split, other: &Split, conditions: &[Expr], pair: Pairing) -> Result<Parts<LogicalPlan>> {
    let Parts { kept, gone, arrived } = own.parts.clone();
    let touched = joined(kept.clone(), JoinType::LeftSemi, other.changed()?, conditions)?;
    let untouched = joined(kept, JoinType::LeftAnti, other.changed()?, conditions)?;
    Ok(Parts {
        kept: pair(untouched, other.parts.kept.clone())?,
        gone: pair(both(gone, touched.clone())?, other.old()?)?,
        arrived: pair(both(arrived, touched)?, other.current()?)?,
    })
}

/// The rows, after a NULL for each column of `absent`.
fn after_nulls(absent: &LogicalPlan, rows: LogicalPlan) -> Result<LogicalPlan> {
    let nulls = absent.schema().fields().iter();
    let nulls = nulls.map(|field| Ok(lit(ScalarValue::try_from(field.data_type())?).alias(field.name())));
    let exprs = [nulls.collect::<Result<_>>()?, plan::columns_of(&rows)].concat();
    Ok(empty_if(is_empty(&rows), plan::project(rows, exprs)?))
}
