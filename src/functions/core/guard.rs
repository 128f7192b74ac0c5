//! Lets the left side of AND or OR guard the right where the result is a value, as in `SELECT n <> 0 AND x / n > 1`.
//!
//! Picking out the undecided rows takes time that most conditions have no need to spend. So the right side sees every
//! row, as in DataFusion's own operators, until it first fails. From then on it sees only those that the left side
//! leaves open.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{and_kleene, or_kleene};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{BinaryExpr, ColumnarValue, Expr, Operator};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use itertools::Itertools;

use crate::functions::Kernel;
use crate::types::Result;

/// With no more than one row in so many undecided, picking them out is the faster way.
const SPARSE: usize = 5;

pub fn calls_a_function(expr: &Expr) -> bool {
    expr.exists(|part| Ok(matches!(part, Expr::ScalarFunction(_)))).unwrap_or(true)
}

/// The same value, with its ANDs and ORs guarded. No optimizer can see into the result, so this must come last.
pub fn guard_values(expr: Expr, inputs: &[&DFSchema]) -> DataFusionResult<Transformed<Expr>> {
    expr.transform_up(|part| match part {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right })
            if calls_a_function(&right) =>
        {
            guarded(*left, op, &right, inputs).map(Transformed::yes)
        }
        other => Ok(Transformed::no(other)),
    })
}

fn guarded(left: Expr, operator: Operator, right: &Expr, inputs: &[&DFSchema]) -> DataFusionResult<Expr> {
    let columns = right.column_refs().into_iter().sorted().collect_vec();
    let fields = columns.iter().filter_map(|column| {
        let (table, field) = inputs.iter().find_map(|input| input.qualified_field_from_column(column).ok())?;
        Some((table.cloned(), Arc::new(field.as_ref().clone().with_nullable(true))))
    });
    let input = DFSchema::new_with_metadata(fields.collect(), HashMap::new())?;
    let guard = Guard {
        is_and: operator == Operator::And,
        right: create_physical_expr(right, &input, &ExecutionProps::new(), &Default::default())?,
        schema: Arc::clone(input.inner()),
        has_failed: AtomicBool::new(false),
    };
    let args = [left].into_iter().chain(columns.into_iter().cloned().map(Expr::Column)).collect();
    let name = Kernel::unique_name(&operator.to_string(), (right, input.fields()));
    let evaluate = move |args: &[ColumnarValue], rows| guard.evaluate(args, rows);
    let varies =
        right.exists(|part| Ok(matches!(part, Expr::ScalarFunction(call) if Kernel::counts_or_draws(&call.func))))?;
    Ok(match varies {
        true => Kernel::untyped_volatile(name, DataType::Boolean, args, evaluate),
        false => Kernel::untyped(name, DataType::Boolean, args, evaluate),
    })
}

struct Guard {
    is_and: bool,
    right: Arc<dyn PhysicalExpr>,
    /// Of the columns that the right side reads.
    schema: SchemaRef,
    has_failed: AtomicBool,
}

impl Guard {
    /// The first argument is the left side, and the others are the columns.
    fn evaluate(&self, args: &[ColumnarValue], rows: usize) -> Result<ArrayRef> {
        let mut arrays: Vec<_> = args.iter().map(|arg| arg.to_array(rows)).try_collect()?;
        let left = arrays.remove(0);
        let (left, options) = (left.as_boolean(), RecordBatchOptions::new().with_row_count(Some(rows)));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.schema), arrays, &options)?;
        let open = if self.is_and { left.values().clone() } else { !left.values() };
        let open = match left.nulls() {
            Some(nulls) => &open | &!nulls.inner(),
            None => open,
        };
        let tries_all = open.count_set_bits() * SPARSE > rows && !self.has_failed.load(Ordering::Relaxed);
        let for_all = || self.right.evaluate(&batch).inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed));
        let right = match tries_all.then(for_all) {
            Some(Ok(right)) => right,
            _ => self.right.evaluate_selection(&batch, &BooleanArray::new(open, None))?,
        };
        let join = if self.is_and { and_kleene } else { or_kleene };
        Ok(Arc::new(join(left, right.into_array(rows)?.as_boolean())?))
    }
}
