//! Keeps window functions within the memory budget. DataFusion neither counts nor spills what they hold.
//!
//! Those that need only the rows near the current one, such as ROW_NUMBER, LAG and running totals, append each batch to
//! the rows that they still need. An array of views keeps every buffer that was ever appended to it, so they
//! get their text as plain arrays. The others hold their whole input, which is counted here.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Window};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use futures::StreamExt;
use itertools::Itertools;

use super::adapter::{Adapter, Plan};
use crate::functions::Kernel;

/// For a plan that is optimized already.
pub(super) fn with_plain_text_in_windows(plan: LogicalPlan) -> Result<LogicalPlan> {
    let has_views = |schema: &DFSchema| schema.fields().iter().any(|it| plain(it.data_type()) != *it.data_type());
    let rewritten = plan.transform_up(|node| match node {
        LogicalPlan::Window(window) if has_views(window.input.schema()) => {
            over_plain_text(window).map(Transformed::yes)
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(rewritten?.data)
}

fn over_plain_text(Window { input, window_expr, schema }: Window) -> Result<LogicalPlan> {
    let width = input.schema().fields().len();
    let as_views = |value: Expr| {
        let restored = value.transform_up(|part| match part.try_as_col() {
            Some(column) => Ok(Transformed::yes(held_as(column, &schema, DataType::clone)?)),
            None => Ok(Transformed::no(part)),
        });
        restored.map(|restored| restored.data)
    };
    // A key that is a column compares the same in either form.
    let as_key = |key: Expr| if key.try_as_col().is_some() { Ok(key) } else { as_views(key) };
    let rewrite = |call: Expr| {
        let rewritten = call.transform_up(|part| {
            let Expr::WindowFunction(mut function) = part else { return Ok(Transformed::no(part)) };
            let params = &mut function.params;
            params.args = params.args.drain(..).map(as_views).try_collect()?;
            params.filter = params.filter.take().map(|filter| as_views(*filter).map(Box::new)).transpose()?;
            for key in params.partition_by.iter_mut().chain(params.order_by.iter_mut().map(|sort| &mut sort.expr)) {
                *key = as_key(std::mem::take(key))?;
            }
            Ok(Transformed::yes(Expr::WindowFunction(function)))
        });
        rewritten.map(|rewritten| rewritten.data)
    };
    let project = |input: Arc<LogicalPlan>, form: fn(&DataType) -> DataType| -> Result<_> {
        let named = |(index, column): (usize, Column)| -> Result<_> {
            // The functions' own results stay as they are.
            Ok(match held_as(&column, &schema, form)? {
                changed @ Expr::ScalarFunction(_) if index < width => {
                    changed.alias_qualified(column.relation, column.name)
                }
                _ => Expr::Column(column),
            })
        };
        let exprs = input.schema().columns().into_iter().enumerate().map(named).try_collect()?;
        Projection::try_new(exprs, Arc::clone(&input)).map(LogicalPlan::Projection)
    };
    let window = Window::try_new(window_expr.into_iter().map(rewrite).try_collect()?, project(input, plain)?.into())?;
    project(LogicalPlan::Window(window).into(), DataType::clone)
}

/// A column of `schema` in some form of its type, if that has views.
fn held_as(column: &Column, schema: &DFSchema, form: fn(&DataType) -> DataType) -> Result<Expr> {
    let (own, value) = (schema.qualified_field_from_column(column)?.1.data_type(), Expr::Column(column.clone()));
    if plain(own) == *own {
        return Ok(value);
    }
    let target = form(own);
    Ok(Kernel::untyped(Kernel::unique_name("HELD_AS", &target), target.clone(), vec![value], move |args, rows| {
        Ok(arrow::compute::cast(&args[0].to_array(rows)?, &target)?)
    }))
}

fn plain(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|it| Field::clone(it).with_data_type(plain(it.data_type()))).collect())
        }
        other => other.clone(),
    }
}

#[derive(Debug)]
pub(super) struct CountWindowInput;

impl PhysicalOptimizerRule for CountWindowInput {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let rewritten = plan.transform_up(|node| match node.is::<WindowAggExec>() {
            true => node.map_children(|input| Ok(Transformed::yes(counting(input)))),
            false => Ok(Transformed::no(node)),
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "count_window_input"
    }

    fn schema_check(&self) -> bool {
        false
    }
}

pub(super) const COUNT: &str = "Count";

pub(super) fn counting(input: Plan) -> Plan {
    Arc::new(Adapter { name: COUNT, input, adapt: counted })
}

fn counted(input: SendableRecordBatchStream, context: &TaskContext) -> SendableRecordBatchStream {
    let (schema, held) = (input.schema(), MemoryConsumer::new("Window").register(context.memory_pool()));
    let batches = input.map(move |batch| {
        let batch = batch?;
        batch.columns().iter().try_for_each(|column| held.try_grow(column.to_data().get_slice_memory_size()?))?;
        Ok(batch)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}
