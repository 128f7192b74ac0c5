//! `v:a.b[0]::type` in one pass over the rows.
//!
//! The binder makes a call for each step and one for the cast, so that GROUP BY can match any part of the chain.
//! When the plan is optimized, each call takes over the steps of the one beneath it.

use std::hash::Hash;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::parts::PartsBuilder;
use super::path::Step;
use crate::functions::by_name::known_by_name;
use crate::functions::{Kernel, Typed};
use crate::types::variant::Decoded;
use crate::types::{ColumnBuilder, ColumnReader, Result, SqlType, Value, ValueType, VariantRef};

type Convert = Arc<dyn for<'a> Fn(Value<'a>) -> Result<Value<'a>> + Send + Sync>;

#[derive(Clone)]
pub(in crate::functions) struct Extraction {
    name: String,
    signature: Signature,
    steps: Vec<Step<'static>>,
    returns: ValueType,
    /// Without one the result is the member itself.
    convert: Option<Convert>,
}

impl Extraction {
    /// The member of a VARIANT that `step` names.
    pub fn member(from: Typed, step: Step<'static>) -> Typed {
        Self::call(from, Kernel::unique_name("GET", &step), vec![step], SqlType::Variant.into(), None)
    }

    /// A VARIANT as a scalar type. `identity` is as for a [`Kernel`].
    pub fn cast(
        from: Typed,
        identity: impl Hash,
        returns: ValueType,
        convert: impl for<'a> Fn(Value<'a>) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Typed {
        Self::call(from, Kernel::unique_name("CAST", (identity, returns)), Vec::new(), returns, Some(Arc::new(convert)))
    }

    fn call(
        from: Typed,
        name: String,
        steps: Vec<Step<'static>>,
        returns: ValueType,
        convert: Option<Convert>,
    ) -> Typed {
        let signature = Signature::any(1, Volatility::Immutable);
        Typed::new(ScalarUDF::from(Self { name, signature, steps, returns, convert }).call(vec![from.expr]), returns)
    }

    fn evaluate(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let documents = ColumnReader::new(array, SqlType::Variant)?;
        let mut guesses = vec![0; self.steps.len()];
        let found = (0..array.len()).map(|row| {
            let document = (!documents.is_null(row)).then(|| documents.variant(row))?;
            self.steps.iter().zip(&mut guesses).try_fold(document, |from, (step, guess)| step.take_near(from, guess))
        });
        let Some(convert) = &self.convert else {
            let mut parts = PartsBuilder::new(array);
            found.enumerate().for_each(|(row, member)| parts.push(row, member));
            return parts.finish();
        };
        let mut output = ColumnBuilder::new(self.returns, array.len());
        for member in found {
            match member {
                Some(member) if let Some(value) = self.unconverted(member) => output.push(&value)?,
                Some(member) => output.push(&convert(member.to_value())?)?,
                None => output.push_null(),
            }
        }
        Ok(output.finish())
    }

    /// The member, if it is of the wanted type already and fits it.
    #[inline]
    fn unconverted<'a>(&self, member: VariantRef<'a>) -> Option<Value<'a>> {
        match (member.decode(), self.returns.sql) {
            (Decoded::Text(text), SqlType::Varchar { length }) if text.len() <= length as usize => Some(text.into()),
            (Decoded::Number(number), SqlType::Number { scale, .. }) if number.scale <= scale => {
                number.digits_at(scale).filter(|digits| self.returns.bounds.contains(*digits)).map(Value::Number)
            }
            _ => None,
        }
    }
}

impl ScalarUDFImpl for Extraction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.returns.arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        Ok(ColumnarValue::Array(self.evaluate(&call.args[0].to_array(call.number_rows)?)?))
    }

    fn simplify(&self, args: Vec<Expr>, _: &SimplifyContext) -> DataFusionResult<ExprSimplifyResult> {
        if let [Expr::ScalarFunction(call)] = args.as_slice()
            && let Some(inner) = call.func.inner().downcast_ref::<Self>().filter(|inner| inner.convert.is_none())
        {
            let name = Kernel::unique_name(self.name.split('#').next().unwrap_or_default(), (&self.name, &inner.name));
            let fused = Self { name, steps: [inner.steps.as_slice(), &self.steps].concat(), ..self.clone() };
            return Ok(ExprSimplifyResult::Simplified(ScalarUDF::from(fused).call(call.args.clone())));
        }
        Ok(ExprSimplifyResult::Original(args))
    }
}

known_by_name!(Extraction);
