//! CAST, TRY_CAST, and the conversion of a value that is stored in a column.

use std::sync::Arc;

use datafusion::logical_expr::lit;

use super::coercion;
use crate::functions::semi_structured::extraction::Extraction;
use crate::functions::{Kernel, Typed};
use crate::types::convert::convert;
use crate::types::number::{Decimal, pow10};
use crate::types::time::NANOS_PER_DAY;
use crate::types::{Bounds, Code, Error, Result, Settings, SqlType, TimestampKind, Value, ValueType};

const INVALID_CAST: Code = Code::new(1007, "22023");
const INVALID_TRY_CAST: Code = Code::new(1065, "22023");
const COLUMN_TYPE_MISMATCH: Code = Code::new(2023, "22000");

/// What becomes of a value that cannot be converted.
#[derive(Debug, Clone, Hash)]
enum OnFailure {
    Raise,
    Null,
    RaiseForColumn { table: String, column: String },
}

impl OnFailure {
    #[inline]
    fn handle<'a>(&self, converted: Result<Value<'a>>) -> Result<Value<'a>> {
        converted.or_else(|error| match self {
            Self::Raise => Err(error),
            Self::Null => Ok(Value::Null),
            Self::RaiseForColumn { table, column } => Err(failed_on_column(error, table, column)),
        })
    }
}

pub fn cast(value: Typed, target: SqlType, settings: &Arc<Settings>) -> Result<Typed> {
    if !coercion::is_castable(value.sql(), target) {
        let text =
            format!("invalid type [CAST({} AS {target})] for parameter 'TO_{}'", value.sql(), target.base_name());
        return Err(Error::compilation(INVALID_CAST, text));
    }
    build(value, target, OnFailure::Raise, settings)
}

pub fn try_cast(value: Typed, target: SqlType, settings: &Arc<Settings>) -> Result<Typed> {
    let source = value.sql();
    let is_allowed = source.is_text() || source == SqlType::Null || source.base_name() == target.base_name();
    if !is_allowed || target.is_semi_structured() {
        let text = format!("Function TRY_CAST cannot be used with arguments of types {source} and {target}");
        return Err(Error::compilation(INVALID_TRY_CAST, text));
    }
    build(value, target, OnFailure::Null, settings)
}

/// Converts a value that is about to be stored in `column` of `table`.
pub fn assign(value: Typed, target: SqlType, table: &str, column: &str, settings: &Arc<Settings>) -> Result<Typed> {
    check_assignable(value.sql(), target, column)?;
    build(value, target, OnFailure::RaiseForColumn { table: table.into(), column: column.into() }, settings)
}

pub fn check_assignable(source: SqlType, target: SqlType, column: &str) -> Result<()> {
    if coercion::is_implicit(source, target) {
        return Ok(());
    }
    let text = format!(
        "Expression type does not match column data type, expecting {target} but got {source} for column {column}"
    );
    Err(Error::compilation(COLUMN_TYPE_MISMATCH, text))
}

/// Says in an error which column a DML statement was filling.
pub fn failed_on_column(error: Error, table: &str, column: &str) -> Error {
    error.map_text(|text| format!("DML operation to table {table} failed on column {column} with error: {text}"))
}

fn build(value: Typed, target: SqlType, on_failure: OnFailure, settings: &Arc<Settings>) -> Result<Typed> {
    let source = value.sql();
    if source == target {
        return Ok(value);
    }
    if source == SqlType::Null {
        return Typed::null(target);
    }
    if let Some(unchanged) = without_conversion(&value, target) {
        return Ok(unchanged);
    }
    // What a kernel would give, without making one for each value of a long VALUES list.
    if !target.is_text()
        && let Some(Ok(converted)) = value.constant().map(|constant| convert(constant, source, target, settings))
        && let Ok(literal) = Typed::literal(&converted, target)
    {
        return Ok(literal);
    }
    let (returns, identity, settings) = (result_type(&value, target), on_failure.clone(), Arc::clone(settings));
    if source == SqlType::Variant && !target.is_semi_structured() && !value.is_constant() {
        return Ok(Extraction::cast(value, identity, returns, move |member| {
            on_failure.handle(convert(member, source, target, &settings))
        }));
    }
    Kernel::new("CAST", identity, returns, [value])
        .map(move |row| on_failure.handle(convert(row.value(0), source, target, &settings)))
}

/// The cast as a native expression, when it cannot fail. A function around a column would block pruning.
fn without_conversion(value: &Typed, target: SqlType) -> Option<Typed> {
    use SqlType::{Array, Binary, Number, Object, Time, Timestamp, Varchar, Variant};
    let keeps_values = match (value.sql(), target) {
        (Number { scale: from, .. }, Number { precision, scale: to }) if from <= to => {
            let source = value.bounds().clamp_to(ValueType::from(value.sql()).bounds);
            let scaled = rescaled_bounds(source, from, to);
            if !scaled.is_within(Bounds::digits(precision)) {
                return None;
            }
            let result = ValueType::bounded(target, scaled);
            if from < to {
                let factor = i64::try_from(pow10(to - from)).ok()?;
                let is_native = !result.is_wide() && !value.value_type.is_wide() && !value.is_constant();
                return is_native.then(|| Typed::new(value.expr.clone() * lit(factor), result));
            }
            true
        }
        (Varchar { length: from }, Varchar { length: to }) | (Binary { length: from }, Binary { length: to }) => {
            from <= to
        }
        (Time { precision: from }, Time { precision: to }) => from <= to,
        (Timestamp { kind, precision: from }, Timestamp { kind: same, precision: to }) => kind == same && from <= to,
        (Object | Array, Variant) => true,
        _ => false,
    };
    keeps_values.then(|| value.clone().held_as(ValueType { sql: target, bounds: value.bounds() }))
}

fn rescaled_bounds(bounds: Bounds, from: u8, to: u8) -> Bounds {
    let rescale = |digits: i128| Decimal { digits, scale: from }.digits_at(to).unwrap_or(digits.signum() * i128::MAX);
    Bounds::new(rescale(bounds.min), rescale(bounds.max))
}

fn result_type(value: &Typed, target: SqlType) -> ValueType {
    use SqlType::{Number, Timestamp};
    let bounds = match (value.sql(), target) {
        (Number { scale: from, .. }, Number { scale: to, .. }) => rescaled_bounds(value.bounds(), from, to),
        (SqlType::Boolean, Number { scale, .. }) => Bounds::new(0, pow10(scale)),
        // No change of zone moves a timestamp by more than a day.
        (Timestamp { kind: TimestampKind::Ntz | TimestampKind::Ltz, .. }, Timestamp { .. }) => {
            let day = i128::from(NANOS_PER_DAY);
            Bounds::new(value.bounds().min - day, value.bounds().max + day)
        }
        _ => Bounds::ANY,
    };
    ValueType::bounded(target, bounds)
}
