//! Computes expressions over a chunk, where an error costs its row and not the statement.
//!
//! A function fails for a whole array, so a failed range is halved until each bad row stands alone. A chunk without
//! errors is computed once.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use datafusion::physical_expr_common::physical_expr::is_volatile;

use crate::binder::BoundQuery;
use crate::formats::{Fault, Faults};
use crate::syntax::copy::not_a_simple_select;
use crate::types::{Code, Error, Result, SqlType};

/// Errors that are not about the row.
const FAULTS_OF_OURS: [Code; 4] = [Code::INTERNAL, Code::IO, Code::OUT_OF_MEMORY, Code::CANCELED];

#[derive(Clone)]
pub(super) struct Projection {
    input: SchemaRef,
    /// Which of the chunk's columns each input is.
    sources: Vec<usize>,
    /// Each reads the one before.
    layers: Vec<Layer>,
    pub types: Vec<SqlType>,
}

#[derive(Clone)]
struct Layer {
    /// Each with the output that it becomes, if the later layers only pass it on.
    exprs: Vec<(Arc<dyn PhysicalExpr>, Option<usize>)>,
    schema: SchemaRef,
}

impl Projection {
    /// Refuses a query that does more than compute columns from one relation.
    pub fn new(query: &BoundQuery) -> Result<Self> {
        let (mut plan, mut layers) = (&query.plan, Vec::new());
        let mut outputs: Vec<_> = (0..query.columns.len()).map(Some).collect();
        while let LogicalPlan::Projection(projection) = plan {
            let (input, properties) = (projection.input.schema(), ExecutionProps::new());
            let (mut exprs, mut below) = (Vec::new(), vec![None; input.fields().len()]);
            for (expr, output) in projection.expr.iter().zip(outputs) {
                if let Some(source) = expr.clone().unalias().try_as_col().and_then(|it| input.maybe_index_of_column(it))
                {
                    below[source] = below[source].or(output);
                }
                let physical = create_physical_expr(expr, input, &properties, &Default::default());
                exprs.push((physical.map_err(|_| not_a_simple_select())?, output));
            }
            layers.insert(0, Layer { exprs, schema: Arc::clone(projection.schema.inner()) });
            (plan, outputs) = (&projection.input, below);
        }
        if !matches!(plan, LogicalPlan::TableScan(_)) {
            return Err(not_a_simple_select());
        }
        let types = query.columns.iter().map(|column| column.sql()).collect();
        let input = Arc::clone(plan.schema().inner());
        Ok(Self { sources: (0..input.fields().len()).collect(), input, layers, types })
    }

    pub fn is_volatile(&self) -> bool {
        self.layers.iter().flat_map(|layer| &layer.exprs).any(|(expr, _)| is_volatile(expr))
    }

    /// The same expressions over other columns of the chunk.
    pub fn reading(&self, sources: Vec<usize>) -> Self {
        Self { sources, ..self.clone() }
    }

    /// `label` names the table's column for each output.
    pub fn apply(
        &self,
        columns: &[ArrayRef],
        rows: usize,
        faults: &mut Faults,
        label: impl Fn(usize) -> String,
    ) -> Result<Vec<ArrayRef>> {
        let columns: Vec<_> = self.sources.iter().map(|index| Arc::clone(&columns[*index])).collect();
        let mut input = batch(&self.input, &columns, rows)?;
        for Layer { exprs, schema } in &self.layers {
            let mut computed = Vec::new();
            for ((expr, output), field) in exprs.iter().zip(schema.fields()) {
                let mut fail = |row, error| faults.add(row, Fault::conversion(error, output.map(&label)));
                computed.push(evaluate(expr.as_ref(), &input, 0..rows, field.data_type(), &mut fail)?);
            }
            input = batch(schema, &computed, rows)?;
        }
        Ok(input.columns().to_vec())
    }
}

/// Counts are widened where the schema asks for it, and any column may hold the NULLs of bad rows.
pub(super) fn batch(schema: &SchemaRef, columns: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
    let fields = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    let schema = Schema::new(fields.collect::<Vec<_>>());
    let columns = columns.iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    let (columns, options) = (columns.collect::<Result<_, _>>()?, RecordBatchOptions::new().with_row_count(Some(rows)));
    Ok(RecordBatch::try_new_with_options(schema.into(), columns, &options)?)
}

fn evaluate(
    expr: &dyn PhysicalExpr,
    input: &RecordBatch,
    rows: Range<usize>,
    data_type: &DataType,
    fail: &mut dyn FnMut(usize, Error),
) -> Result<ArrayRef> {
    let value = expr.evaluate(&input.slice(rows.start, rows.len())).and_then(|value| value.into_array(rows.len()));
    match value.map_err(Error::from) {
        Err(error) if FAULTS_OF_OURS.contains(&error.code()) => Err(error),
        Err(error) if rows.len() <= 1 => {
            rows.clone().for_each(|row| fail(row, error.clone()));
            Ok(new_null_array(data_type, rows.len()))
        }
        Err(_) => {
            let middle = rows.start.midpoint(rows.end);
            let first = evaluate(expr, input, rows.start..middle, data_type, fail)?;
            let second = evaluate(expr, input, middle..rows.end, data_type, fail)?;
            Ok(concat(&[&first as &dyn Array, &second])?)
        }
        value => value,
    }
}
