//! The rows that are gone and those that arrived as one relation, for a reader that needs no identities.
//!
//! A join to tables that did not change then runs once, where a [`Split`] has it once for each part.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{JoinType, LogicalPlan, lit};

use super::joins::{conditions_of, joined};
use super::{Parts, Split, Splitter, both, columns_except, empty_if, is_empty, table_scan};
use crate::binder::plan::{self, column};
use crate::types::Result;

impl Splitter<'_> {
    /// The changed rows of `node`, with one more column that is true for those that arrived.
    pub(super) fn marked_changes(&self, node: &LogicalPlan, has_arrived: &str) -> Result<LogicalPlan> {
        let changes = |input| self.marked_changes(input, has_arrived);
        let has_join = node.exists(|node| Ok(matches!(node, LogicalPlan::Join(_))))?;
        match node {
            LogicalPlan::Projection(projection) if has_join => {
                plan::project(changes(&projection.input)?, [&projection.expr[..], &[column(has_arrived)]].concat())
            }
            LogicalPlan::Filter(filter) if has_join => {
                plan::filter(changes(&filter.input)?, [filter.predicate.clone()])
            }
            LogicalPlan::Join(join)
                if matches!(join.join_type, JoinType::Inner | JoinType::Left) && self.is_unchanged(&join.right)? =>
            {
                joined(changes(&join.left)?, join.join_type, self.split(&join.right)?.parts.kept, &conditions_of(join))
            }
            LogicalPlan::Join(join)
                if matches!(join.join_type, JoinType::Inner | JoinType::Right) && self.is_unchanged(&join.left)? =>
            {
                joined(self.split(&join.left)?.parts.kept, join.join_type, changes(&join.right)?, &conditions_of(join))
            }
            _ => {
                let Split { parts: Parts { kept: _, gone, arrived }, id } = self.split(node)?;
                let marked = |rows: LogicalPlan, mark: bool| -> Result<_> {
                    let exprs = [columns_except(&rows, &[&id]), vec![lit(mark).alias(has_arrived)]].concat();
                    Ok(empty_if(is_empty(&rows), plan::project(rows, exprs)?))
                };
                both(marked(gone, false)?, marked(arrived, true)?)
            }
        }
    }

    fn is_unchanged(&self, plan: &LogicalPlan) -> Result<bool> {
        let found = plan.apply(|node| {
            let LogicalPlan::TableScan(scan) = node else { return Ok(TreeNodeRecursion::Continue) };
            let Parts { kept: _, gone, arrived } = (self.tables)(table_scan(scan)?.table)?;
            Ok(if gone.is_empty() && arrived.is_empty() {
                TreeNodeRecursion::Continue
            } else {
                TreeNodeRecursion::Stop
            })
        });
        Ok(found? != TreeNodeRecursion::Stop)
    }
}
