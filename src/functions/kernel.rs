//! Turns a closure into a DataFusion function that works on a batch of Arrow arrays at a time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility, lit,
};

use super::by_name::known_by_name;
use super::{Typed, collation};
use crate::types::limits::MAX_BATCH_BYTES;
use crate::types::number::Decimal;
use crate::types::{Code, ColumnBuilder, ColumnReader, Error, Result, SqlType, Value, ValueType, VariantRef};

/// A count as an `i64`, where anything beyond its range acts like its ends.
pub(super) fn saturate(count: i128) -> i64 {
    count.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

#[derive(Debug)]
struct Argument<'a> {
    reader: ColumnReader<'a>,
    /// 0 for a constant, which is held once and not once per row; otherwise 1.
    stride: usize,
}

/// The arguments of a kernel at one row. Each accessor must match the argument's type.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    arguments: &'a [Argument<'a>],
    index: usize,
}

impl<'a> Row<'a> {
    #[inline]
    fn at(&self, argument: usize) -> (&ColumnReader<'a>, usize) {
        let Argument { reader, stride } = &self.arguments[argument];
        (reader, self.index * stride)
    }

    /// The number of arguments.
    pub fn width(&self) -> usize {
        self.arguments.len()
    }

    pub fn sql_type(&self, argument: usize) -> SqlType {
        self.at(argument).0.sql_type()
    }

    #[inline]
    pub fn is_null(&self, argument: usize) -> bool {
        let (reader, row) = self.at(argument);
        reader.is_null(row)
    }

    /// An argument of any type, NULL included.
    #[inline]
    pub fn value(&self, argument: usize) -> Value<'a> {
        let (reader, row) = self.at(argument);
        reader.value(row)
    }

    #[inline]
    pub fn boolean(&self, argument: usize) -> bool {
        let (reader, row) = self.at(argument);
        reader.boolean(row)
    }

    /// See [`ColumnReader::count`].
    #[inline]
    pub fn count(&self, argument: usize) -> i128 {
        let (reader, row) = self.at(argument);
        reader.count(row)
    }

    /// A whole number used as a position, length or amount; one beyond 64 bits is cut to that range.
    #[inline]
    pub fn integer(&self, argument: usize) -> i64 {
        saturate(self.count(argument))
    }

    #[inline]
    pub fn decimal(&self, argument: usize) -> Decimal {
        Decimal { digits: self.count(argument), scale: self.sql_type(argument).scale() }
    }

    #[inline]
    pub fn float(&self, argument: usize) -> f64 {
        let (reader, row) = self.at(argument);
        reader.float(row)
    }

    #[inline]
    pub fn text(&self, argument: usize) -> &'a str {
        let (reader, row) = self.at(argument);
        reader.text(row)
    }

    /// The bytes of a BINARY, or the UTF-8 of a VARCHAR.
    #[inline]
    pub fn bytes(&self, argument: usize) -> &'a [u8] {
        let (reader, row) = self.at(argument);
        reader.bytes(row)
    }

    #[inline]
    pub fn variant(&self, argument: usize) -> VariantRef<'a> {
        let (reader, row) = self.at(argument);
        reader.variant(row)
    }
}

/// A function being made. Over constants it is evaluated at once; text results inherit the arguments' collation.
#[derive(Debug)]
#[must_use]
pub struct Kernel {
    name: String,
    returns: ValueType,
    args: Vec<Typed>,
    volatility: Volatility,
    sees_nulls: bool,
}

impl Kernel {
    /// `identity` must cover everything that the closure captures, apart from types and session settings.
    pub fn new(name: &str, identity: impl Hash, returns: impl Into<ValueType>, args: impl Into<Vec<Typed>>) -> Self {
        let (returns, args) = (returns.into(), args.into());
        let types: Vec<_> = args.iter().map(|arg| arg.value_type).collect();
        let name = Self::unique_name(name, (identity, returns, types));
        Self { name, returns, args, volatility: Volatility::Immutable, sees_nulls: false }
    }

    /// A name that differs with `identity`, since DataFusion tells functions and their results apart by name.
    pub fn unique_name(name: &str, identity: impl Hash) -> String {
        format!("{name}#{:x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(identity))
    }

    /// Runs the closure for rows with NULL arguments too. Otherwise those rows yield NULL.
    pub fn with_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    /// Marks a result that may differ from row to row for the same arguments.
    pub fn volatile(self) -> Self {
        Self { volatility: Volatility::Volatile, ..self }
    }

    /// Finishes with a closure from a row's arguments to its result.
    pub fn map(self, body: impl for<'a> Fn(Row<'a>) -> Result<Value<'a>> + Send + Sync + 'static) -> Result<Typed> {
        self.map_with(move |(): &mut (), row| body(row))
    }

    /// Like [`Self::map`], with scratch state that lasts for one batch, such as a compiled pattern.
    pub fn map_with<State: Default>(
        self,
        body: impl for<'a> Fn(&mut State, Row<'a>) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Result<Typed> {
        let shape = self.shape();
        self.arrays(move |args, rows| {
            let mut state = State::default();
            shape.for_each_row(args, rows, &mut |row, output| output.push(&body(&mut state, row)?))
        })
    }

    fn shape(&self) -> Shape {
        Shape { types: self.args.iter().map(Typed::sql).collect(), returns: self.returns, sees_nulls: self.sees_nulls }
    }

    /// Finishes with a closure from whole columns, and their length, to an array of that length.
    pub fn arrays(
        self,
        body: impl Fn(&[ColumnarValue], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.finish(Box::new(body))
    }

    fn finish(self, body: Body) -> Result<Typed> {
        let collation = if self.returns.sql.is_text() { collation::common(&self.args)? } else { None };
        let args = self.args.into_iter().map(|arg| arg.expr).collect();
        let expr = KernelFunction::call(self.name, self.returns.arrow(), self.volatility, args, body);
        let typed = Typed::new(expr, self.returns);
        // A folded count has exact bounds, which may let it be narrower.
        let folded = if self.returns.is_count() { typed.constant() } else { None };
        Ok(folded.map_or(Ok(typed), |value| Typed::literal(&value, self.returns.sql))?.with_collation(collation))
    }

    /// A function whose arguments or result have no SQL type, such as the identity of a row.
    pub fn untyped(
        name: String,
        returns: DataType,
        args: Vec<Expr>,
        body: impl Fn(&[ColumnarValue], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Expr {
        KernelFunction::call(name, returns, Volatility::Immutable, args, Box::new(body))
    }

    /// Like [`Self::untyped`], for a result that may vary. The lists that a table function expands pose as such, so that
    /// they never become a constant, in which every item would hold its own copy of the document that they share.
    pub(super) fn untyped_volatile(
        name: String,
        returns: DataType,
        args: Vec<Expr>,
        body: impl Fn(&[ColumnarValue], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Expr {
        KernelFunction::call(name, returns, Volatility::Volatile, args, Box::new(body))
    }

    /// The same value, from a call that the optimizer moves nothing past.
    pub fn fence(value: Expr, held_as: &DataType) -> Expr {
        let same = |args: &[ColumnarValue], rows| Ok(args[0].to_array(rows)?);
        KernelFunction::call(
            Self::unique_name("", held_as),
            held_as.clone(),
            Volatility::Volatile,
            vec![value],
            Box::new(same),
        )
    }

    /// Whether this one call, arguments aside, really may give another result when it runs again.
    pub fn varies(call: &Expr) -> bool {
        call.is_volatile_node() && !matches!(call, Expr::ScalarFunction(call) if gives_lists(&call.func))
    }

    /// Whether the function numbers its rows or draws at random, and does not merely pose as volatile.
    pub fn counts_or_draws(function: &ScalarUDF) -> bool {
        let is_fence = function.name().starts_with('#');
        function.signature().volatility == Volatility::Volatile && !gives_lists(function) && !is_fence
    }
}

fn gives_lists(function: &ScalarUDF) -> bool {
    matches!(function.return_type(&[]), Ok(DataType::List(_)))
}

struct Shape {
    types: Vec<SqlType>,
    returns: ValueType,
    sees_nulls: bool,
}

impl Shape {
    /// Not generic, so that hundreds of functions share one copy of the loop.
    fn for_each_row(
        &self,
        args: &[ColumnarValue],
        rows: usize,
        body: &mut dyn FnMut(Row, &mut ColumnBuilder) -> Result<()>,
    ) -> Result<ArrayRef> {
        let arrays = args.iter().map(|arg| match arg {
            ColumnarValue::Array(array) => Ok((Arc::clone(array), 1)),
            ColumnarValue::Scalar(scalar) => Ok((scalar.to_array()?, 0)),
        });
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let arguments = (arrays.iter().zip(&self.types))
            .map(|((array, stride), sql)| Ok(Argument { reader: ColumnReader::new(array, *sql)?, stride: *stride }))
            .collect::<Result<Vec<_>>>()?;
        let skips_nulls = !self.sees_nulls && arrays.iter().any(|(array, _)| array.null_count() > 0);
        let mut output = ColumnBuilder::new(self.returns, rows);
        for index in 0..rows {
            let row = Row { arguments: &arguments, index };
            if skips_nulls && (0..arguments.len()).any(|argument| row.is_null(argument)) {
                output.push_null();
            } else {
                body(row, &mut output)?;
            }
            if output.value_bytes() > MAX_BATCH_BYTES {
                let text = format!("A function's results for {rows} rows exceed the limit of {MAX_BATCH_BYTES} bytes.");
                return Err(Error::new(Code::STRING_TOO_LONG, text));
            }
        }
        Ok(output.finish())
    }
}

type Body = Box<dyn Fn(&[ColumnarValue], usize) -> Result<ArrayRef> + Send + Sync>;

struct KernelFunction {
    name: String,
    signature: Signature,
    returns: DataType,
    body: Body,
}

impl KernelFunction {
    fn call(name: String, returns: DataType, volatility: Volatility, args: Vec<Expr>, body: Body) -> Expr {
        let constants = args.iter().map(|arg| arg.as_literal().cloned().map(ColumnarValue::Scalar));
        // A failure is left for run time: the call may sit in a branch that no row takes.
        if volatility == Volatility::Immutable
            && let Some(constants) = constants.collect::<Option<Vec<_>>>()
            && let Ok(array) = body(&constants, 1)
            && let Ok(scalar) = ScalarValue::try_from_array(&array, 0)
        {
            return lit(scalar);
        }
        let accepted = if args.is_empty() { TypeSignature::Nullary } else { TypeSignature::VariadicAny };
        ScalarUDF::from(Self { name, signature: Signature::new(accepted, volatility), returns, body }).call(args)
    }
}

impl ScalarUDFImpl for KernelFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        Ok(ColumnarValue::Array((self.body)(&call.args, call.number_rows)?))
    }
}

known_by_name!(KernelFunction);
