//! The functions that a plan calls, by name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{AggregateUDF, Expr, LogicalPlan, ScalarUDF, WindowFunctionDefinition, WindowUDF};

use crate::engine::guards::with_guards;
use crate::functions::Kernel;
use crate::types::Result;

#[derive(Default)]
pub(super) struct Functions {
    scalar: BTreeMap<String, Arc<ScalarUDF>>,
    aggregate: BTreeMap<String, Arc<AggregateUDF>>,
    window: BTreeMap<String, Arc<WindowUDF>>,
}

impl Functions {
    /// `plan` is optimized already.
    pub fn of(plan: &LogicalPlan) -> Result<Self> {
        let mut all = Self::default();
        with_guards(plan.clone())?.apply(|node| {
            node.apply_expressions(|expr| {
                expr.apply(|part| {
                    all.add(part);
                    Ok(TreeNodeRecursion::Continue)
                })
            })
        })?;
        Ok(all)
    }

    fn add(&mut self, call: &Expr) {
        match call {
            Expr::ScalarFunction(call) => _ = self.scalar.insert(call.name().into(), Arc::clone(&call.func)),
            Expr::AggregateFunction(call) => _ = self.aggregate.insert(call.func.name().into(), Arc::clone(&call.func)),
            Expr::WindowFunction(call) => match &call.fun {
                WindowFunctionDefinition::AggregateUDF(it) => {
                    _ = self.aggregate.insert(it.name().into(), Arc::clone(it))
                }
                WindowFunctionDefinition::WindowUDF(it) => _ = self.window.insert(it.name().into(), Arc::clone(it)),
            },
            _ => {}
        }
    }

    /// Without those that count or draw, as each worker would give the same numbers.
    pub fn for_workers(mut self) -> Self {
        self.scalar.retain(|_, function| !Kernel::counts_or_draws(function));
        self
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.scalar.keys().chain(self.aggregate.keys()).chain(self.window.keys()).cloned().collect()
    }

    /// A plan that is decoded under `state` finds them there.
    pub fn register(&self, state: &mut SessionStateBuilder) {
        *state.scalar_functions() = Some(self.scalar.values().cloned().collect());
        state.aggregate_functions().get_or_insert_default().extend(self.aggregate.values().cloned());
        state.window_functions().get_or_insert_default().extend(self.window.values().cloned());
    }
}
