//! Turns an evaluator of one partition into a DataFusion window function.

use std::fmt::{self, Debug};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl};

use crate::functions::by_name::known_by_name;
use crate::functions::{Call, Kernel};
use crate::types::{Result, ValueType};

/// A function that makes a fresh evaluator for each partition.
pub fn from_evaluator<E: PartitionEvaluator>(
    call: &Call,
    returns: ValueType,
    make: impl Fn() -> E + Send + Sync + 'static,
) -> Arc<WindowUDF> {
    named(Kernel::unique_name(call.name, call.identity()), returns.arrow(), make)
}

fn named<E: PartitionEvaluator>(
    name: String,
    returns: DataType,
    make: impl Fn() -> E + Send + Sync + 'static,
) -> Arc<WindowUDF> {
    let signature = Signature::variadic_any(Volatility::Immutable);
    Arc::new(Udwf { name, signature, returns, make: Box::new(move || Box::new(make())) }.into())
}

/// Like [`from_columns`], for results that have no SQL type.
pub fn untyped(
    name: String,
    returns: DataType,
    body: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Clone + Send + Sync + 'static,
) -> Arc<WindowUDF> {
    named(name, returns, move || WholePartition(body.clone()))
}

/// A function from the arguments of a whole partition to its results.
pub fn from_columns(
    call: &Call,
    returns: ValueType,
    body: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Clone + Send + Sync + 'static,
) -> Arc<WindowUDF> {
    from_evaluator(call, returns, move || WholePartition(body.clone()))
}

struct WholePartition<F>(F);

impl<F: Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + 'static> PartitionEvaluator for WholePartition<F> {
    fn evaluate_all(&mut self, columns: &[ArrayRef], _: usize) -> DataFusionResult<ArrayRef> {
        Ok((self.0)(columns)?)
    }
}

impl<F> Debug for WholePartition<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WholePartition").finish_non_exhaustive()
    }
}

struct Udwf {
    name: String,
    signature: Signature,
    returns: DataType,
    make: Box<dyn Fn() -> Box<dyn PartitionEvaluator> + Send + Sync>,
}

impl WindowUDFImpl for Udwf {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> DataFusionResult<Box<dyn PartitionEvaluator>> {
        Ok((self.make)())
    }

    fn field(&self, args: WindowUDFFieldArgs) -> DataFusionResult<FieldRef> {
        Ok(Arc::new(Field::new(args.name(), self.returns.clone(), true)))
    }
}

known_by_name!(Udwf);
