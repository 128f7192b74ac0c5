//! The TO_ and TRY_TO_ functions. Without a format each is a cast; `formatted` has those with one.

mod formatted;

use super::core::cast::{cast, try_cast};
use super::{Call, Function, Typed};
use crate::types::convert::from_epoch;
use crate::types::limits::MAX_PRECISION;
use crate::types::{Code, Error, Result, SqlType, TimestampKind, Value};

pub(super) const FUNCTIONS: &[&[Function]] = &[&[
    Function::scalar(&["TO_CHAR", "TO_VARCHAR"], 1..=2, |call| {
        if call.has(1) { formatted::print(call) } else { convert(call, SqlType::TEXT, false) }
    }),
    Function::scalar(&["TO_BOOLEAN"], 1..=1, to_boolean),
    Function::scalar(&["TRY_TO_BOOLEAN"], 1..=1, to_boolean),
    Function::scalar(&["TO_BINARY"], 1..=2, to_binary),
    Function::scalar(&["TRY_TO_BINARY"], 1..=2, to_binary),
    Function::scalar(&["TO_NUMBER", "TO_DECIMAL", "TO_NUMERIC"], 1..=4, to_number),
    Function::scalar(&["TRY_TO_NUMBER", "TRY_TO_DECIMAL", "TRY_TO_NUMERIC"], 1..=4, to_number),
    Function::scalar(&["TO_DOUBLE"], 1..=2, to_double),
    Function::scalar(&["TRY_TO_DOUBLE"], 1..=2, to_double),
    Function::scalar(&["TO_DATE"], 1..=2, to_date),
    Function::scalar(&["TRY_TO_DATE"], 1..=2, to_date),
    Function::scalar(&["DATE"], 1..=2, |call| or_from_number(call, SqlType::Date)),
    Function::scalar(&["TO_TIME"], 1..=2, to_time),
    Function::scalar(&["TRY_TO_TIME"], 1..=2, to_time),
    Function::scalar(&["TIME"], 1..=1, |call| or_from_number(call, SqlType::TIME)),
    Function::scalar(&["TO_TIMESTAMP"], 1..=2, to_timestamp),
    Function::scalar(&["TO_TIMESTAMP_LTZ"], 1..=2, to_timestamp),
    Function::scalar(&["TO_TIMESTAMP_NTZ"], 1..=2, to_timestamp),
    Function::scalar(&["TO_TIMESTAMP_TZ"], 1..=2, to_timestamp),
    Function::scalar(&["TRY_TO_TIMESTAMP"], 1..=2, to_timestamp),
    Function::scalar(&["TRY_TO_TIMESTAMP_LTZ"], 1..=2, to_timestamp),
    Function::scalar(&["TRY_TO_TIMESTAMP_NTZ"], 1..=2, to_timestamp),
    Function::scalar(&["TRY_TO_TIMESTAMP_TZ"], 1..=2, to_timestamp),
    Function::scalar(&["TO_UUID"], 1..=1, to_uuid),
    Function::scalar(&["TRY_TO_UUID"], 1..=1, to_uuid),
]];

/// The first argument as `target`, read in the format of the second if `has_format`.
fn convert(call: &Call, target: SqlType, has_format: bool) -> Result<Typed> {
    if has_format {
        formatted::read(call, target)
    } else if call.is_try() {
        try_cast(call.arg(0)?, target, call.settings())
    } else {
        cast(call.arg(0)?, target, call.settings())
    }
}

fn to_boolean(call: &Call) -> Result<Typed> {
    convert(call, SqlType::Boolean, false)
}

fn to_binary(call: &Call) -> Result<Typed> {
    convert(call, SqlType::BYTES, call.has(1))
}

fn to_double(call: &Call) -> Result<Typed> {
    convert(call, SqlType::Float, call.has(1))
}

fn to_date(call: &Call) -> Result<Typed> {
    convert(call, SqlType::Date, call.has(1))
}

fn to_time(call: &Call) -> Result<Typed> {
    convert(call, SqlType::TIME, call.has(1))
}

/// DATE and TIME also take a number, which they read as they would its digits.
fn or_from_number(call: &Call, target: SqlType) -> Result<Typed> {
    if call.arg(0)?.sql().is_number() && !call.has(1) {
        return cast(cast(call.integer(0)?, SqlType::TEXT, call.settings())?, target, call.settings());
    }
    convert(call, target, call.has(1))
}

fn to_number(call: &Call) -> Result<Typed> {
    let has_format = call.has(3) || call.args.get(1).is_some_and(|second| !second.sql().is_numeric());
    let first = 1 + usize::from(has_format);
    let precision = small_constant(call, first, "precision", 1, MAX_PRECISION)?.unwrap_or(MAX_PRECISION);
    let scale = small_constant(call, first + 1, "scale", 0, precision.min(MAX_PRECISION - 1))?.unwrap_or(0);
    convert(call, SqlType::Number { precision, scale }, has_format)
}

fn to_timestamp(call: &Call) -> Result<Typed> {
    let kind = match call.name.rsplit('_').next() {
        Some("LTZ") => TimestampKind::Ltz,
        Some("NTZ") => TimestampKind::Ntz,
        Some("TZ") => TimestampKind::Tz,
        _ => call.settings().timestamp_type_mapping,
    };
    let value = call.arg(0)?;
    let has_scale = call.args.get(1).map(|second| second.sql().is_numeric());
    if call.is_try() || !has_scale.unwrap_or(value.sql().is_number()) {
        return convert(call, SqlType::timestamp(kind), call.has(1));
    }
    let count = if value.sql().is_number() { value } else { call.integer(0)? };
    let unit_scale = small_constant(call, 1, "scale", 0, 9)?.unwrap_or(0);
    let target = SqlType::Timestamp { kind, precision: (count.sql().scale() + unit_scale).min(9) };
    let settings = call.settings().clone();
    call.kernel(target, [count]).map(move |row| from_epoch(row.decimal(0), unit_scale, target, &settings))
}

/// There is no UUID type, so the result is the UUID's text in lower case.
fn to_uuid(call: &Call) -> Result<Typed> {
    let is_try = call.is_try();
    call.kernel(SqlType::Varchar { length: 36 }, [call.text(0)?]).map(move |row| {
        match row.text(0).parse::<uuid::fmt::Hyphenated>() {
            Ok(uuid) => Ok(uuid.to_string().into()),
            Err(_) if is_try => Ok(Value::Null),
            Err(_) => Err(Error::bad_data(format!("UUID '{}' is not recognized", row.text(0)))),
        }
    })
}

/// An optional constant argument from `least` to `most`.
fn small_constant(call: &Call, index: usize, what: &str, least: u8, most: u8) -> Result<Option<u8>> {
    let Some(number) = call.constant_integer(index)? else { return Ok(None) };
    u8::try_from(number).ok().filter(|number| (least..=most).contains(number)).map(Some).ok_or_else(|| {
        let text = format!("Invalid {what} {number} for function {}. Must be between {least} and {most}.", call.name);
        Error::compilation(Code::INVALID_VALUE, text)
    })
}
