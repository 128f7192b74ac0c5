//! FILTER, TRANSFORM and REDUCE.
//!
//! A lambda's body is an ordinary expression, compiled against a batch of its own: a row for each element, holding
//! the lambda's parameters and a copy of the outer columns that the body reads. FILTER and TRANSFORM evaluate it
//! once for all the elements of all the rows. REDUCE evaluates it once for every row's first element, then once
//! for every second element, and so on.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{ColumnarValue, Expr};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use itertools::Itertools;

use super::parts::PartsBuilder;
use crate::functions::core::cast::cast;
use crate::functions::core::coercion::{common_type_of, condition};
use crate::functions::core::guard::guard_values;
use crate::functions::{Call, Kernel, Typed};
use crate::types::variant::{ArrayView, VariantBuilder};
use crate::types::{ColumnBuilder, ColumnReader, Result, SqlType, Value, ValueType, VariantRef};

/// FILTER, TRANSFORM or REDUCE: a function whose last argument is a lambda.
#[derive(Debug)]
pub struct HigherOrderFunction {
    pub name: &'static str,
    /// How many parameters its lambda has.
    pub parameters: usize,
    /// `call` holds the arguments before the lambda.
    pub build: fn(call: &Call, lambda: Lambda) -> Result<Typed>,
}

/// A bound lambda. Its body reads the columns named in `parameters`, which are VARIANTs, and may also read
/// columns of the surrounding row, which `captured` lists.
#[derive(Debug)]
pub struct Lambda {
    pub parameters: Vec<String>,
    pub captured: Vec<(Expr, FieldRef)>,
    pub body: Typed,
}

pub static HIGHER_ORDER_FUNCTIONS: &[HigherOrderFunction] = &[
    HigherOrderFunction { name: "FILTER", parameters: 1, build: filter },
    HigherOrderFunction { name: "REDUCE", parameters: 2, build: reduce },
    HigherOrderFunction { name: "TRANSFORM", parameters: 1, build: transform },
];

fn filter(call: &Call, lambda: Lambda) -> Result<Typed> {
    let lambda = Lambda { body: condition(lambda.body, call.settings())?, ..lambda };
    map_elements(call, lambda, |builder, element, results, index| match results.value(index) {
        Value::Boolean(true) => builder.push_variant(element),
        _ => Ok(()),
    })
}

fn transform(call: &Call, lambda: Lambda) -> Result<Typed> {
    map_elements(call, lambda, |builder, _, results, index| builder.push(&results.value(index), results.sql_type()))
}

/// Builds each row's array by calling `emit` with every element, and with where the lambda's result for it is.
fn map_elements(
    call: &Call,
    lambda: Lambda,
    emit: fn(&mut VariantBuilder, VariantRef, &ColumnReader, usize) -> Result<()>,
) -> Result<Typed> {
    lambda.apply(call, [call.array(0)?], SqlType::Array, move |body, [source], captured| {
        let arrays = arrays_of(source)?;
        let (mut elements, mut rows) = (PartsBuilder::new(source), Vec::new());
        for (row, array) in arrays.iter().enumerate() {
            for element in array.iter().flat_map(|array| array.iter()) {
                elements.push(row, Some(element));
                rows.push(row);
            }
        }
        let results = body.evaluate(vec![elements.finish()?], captured, &rows)?;
        let results = ColumnReader::new(&results, body.returns)?;

        let mut output = ColumnBuilder::new(SqlType::Array, arrays.len());
        let (mut builder, mut indexes) = (VariantBuilder::default(), 0..);
        for array in arrays {
            let Some(array) = array else {
                output.push_null();
                continue;
            };
            builder.begin_array()?;
            for (element, index) in array.iter().zip(&mut indexes) {
                emit(&mut builder, element, &results, index)?;
            }
            builder.end();
            output.push(&builder.finish().into())?;
        }
        Ok(output.finish())
    })
}

fn reduce(call: &Call, lambda: Lambda) -> Result<Typed> {
    let (initial, settings) = (call.arg(1)?, call.settings());
    let returns = common_type_of(&[initial.clone(), lambda.body.clone()])?;
    let lambda = Lambda { body: cast(lambda.body, SqlType::Variant, settings)?, ..lambda };
    let args = [call.array(0)?, cast(initial, SqlType::Variant, settings)?];
    let reduced = lambda.apply(call, args, SqlType::Variant, |body, [source, initial], captured| {
        let (arrays, initial) = (arrays_of(source)?, ColumnReader::new(initial, SqlType::Variant)?);
        let start = |row: usize| if arrays[row].is_some() { initial.value(row) } else { Value::Null };
        let mut totals = (0..arrays.len()).map(start).collect_vec();
        let mut rows = totals.iter().positions(|total| !total.is_null()).collect_vec();
        for index in 0.. {
            let element = |row: usize| arrays[row].and_then(|array| array.get(index));
            rows.retain(|row| element(*row).is_some());
            if rows.is_empty() {
                break;
            }
            let mut elements = PartsBuilder::new(source);
            rows.iter().for_each(|row| elements.push(*row, element(*row)));
            let so_far = rows.iter().map(|row| std::mem::replace(&mut totals[*row], Value::Null));
            let parameters = vec![ColumnBuilder::collect(SqlType::Variant, so_far)?, elements.finish()?];
            let results = body.evaluate(parameters, captured, &rows)?;
            let results = ColumnReader::new(&results, SqlType::Variant)?;
            rows.iter().enumerate().for_each(|(at, row)| totals[*row] = results.value(at).into_owned());
        }
        ColumnBuilder::collect(SqlType::Variant, totals)
    })?;
    cast(reduced, returns, settings)
}

fn arrays_of(column: &ArrayRef) -> Result<Vec<Option<ArrayView<'_>>>> {
    let reader = ColumnReader::new(column, SqlType::Array)?;
    Ok((0..column.len()).map(|row| if reader.is_null(row) { None } else { reader.variant(row).as_array() }).collect())
}

impl Lambda {
    /// The call as a kernel. `run` gets the compiled body, the columns of `args`, and the captured columns.
    fn apply<const N: usize>(
        self,
        call: &Call,
        args: [Typed; N],
        returns: SqlType,
        run: impl Fn(&Body, [&ArrayRef; N], &[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Typed> {
        call.expect_arity(N..=N)?;
        let body = self.compile()?;
        let name = Kernel::unique_name(call.name, (&self.parameters, &self.body));
        let captured = N..N + self.captured.len();
        let mut inputs = args.into_iter().map(|arg| arg.expr).collect_vec();
        inputs.extend(self.captured.into_iter().map(|(expr, _)| expr));
        let kernel = move |columns: &[ColumnarValue], rows: usize| {
            let columns: Vec<_> = columns.iter().map(|column| column.to_array(rows)).try_collect()?;
            run(&body, std::array::from_fn(|index| &columns[index]), &columns[captured.clone()])
        };
        let held_as = ValueType::from(returns).arrow();
        // Nothing that reads the plan can see into the body, so the call varies if the body does.
        let expr = match self.body.expr.is_volatile() {
            true => Kernel::untyped_volatile(name, held_as, inputs, kernel),
            false => Kernel::untyped(name, held_as, inputs, kernel),
        };
        Ok(Typed::new(expr, returns))
    }

    fn compile(&self) -> Result<Body> {
        let variant = ValueType::from(SqlType::Variant).arrow();
        let parameters = self.parameters.iter().map(|name| Field::new(name, variant.clone(), true));
        let captured = self.captured.iter().map(|(_, field)| field.as_ref().clone().with_nullable(true));
        let schema = Arc::new(Schema::new(parameters.chain(captured).collect_vec()));
        let (input, context) = (DFSchema::try_from(Arc::clone(&schema))?, PhysicalPlanningContext::default());
        let guarded = guard_values(self.body.expr.clone(), &[&input])?.data;
        let expression = create_physical_expr(&guarded, &input, &ExecutionProps::new(), &context)?;
        Ok(Body { schema, expression, returns: self.body.sql() })
    }
}

struct Body {
    schema: SchemaRef,
    expression: Arc<dyn PhysicalExpr>,
    returns: SqlType,
}

impl Body {
    /// `rows` says, for each row of `parameters`, which row of `captured` it belongs to.
    fn evaluate(&self, mut parameters: Vec<ArrayRef>, captured: &[ArrayRef], rows: &[usize]) -> Result<ArrayRef> {
        let indices = UInt64Array::from_iter_values(rows.iter().map(|row| *row as u64));
        for column in captured {
            parameters.push(take(column, &indices, None)?);
        }
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), parameters)?;
        Ok(self.expression.evaluate(&batch)?.into_array(rows.len())?)
    }
}
