//! Conversions between text and another type in a format that the call gives, which may differ from row to row.

use std::sync::Arc;

use crate::functions::core::cast::try_cast;
use crate::functions::{Call, Row, Typed};
use crate::types::convert::{BinaryFormat, convert, read_temporal};
use crate::types::number_format::NumberFormat;
use crate::types::time::{Format, Moment};
use crate::types::{Error, Result, Settings, SqlType, Value};

/// The second argument of TO_CHAR applied to its first.
pub(super) fn print(call: &Call) -> Result<Typed> {
    let value = call.arg(0)?;
    let (sql, to) = (value.sql(), SqlType::TEXT);
    match sql {
        SqlType::Null => Typed::null(to),
        SqlType::Binary { .. } => {
            with_format(call, value, to, binary_format, |format, row, _| Ok(format.encode(row.bytes(0))?.into()))
        }
        SqlType::Number { .. } => with_format(call, value, to, NumberFormat::for_output, |format, row, _| {
            Ok(format.print_decimal(row.decimal(0)).into())
        }),
        SqlType::Float => with_format(call, value, to, NumberFormat::for_output, |format, row, _| {
            Ok(format.print_float(row.float(0)).into())
        }),
        _ if sql.is_temporal() => with_format(call, value, to, time_format, move |format, row, settings| {
            let format = if format.is_auto() { settings.output_format(sql) } else { format };
            Ok(format.print(Moment::of(&row.value(0), sql, settings.timezone)?)?.into())
        }),
        _ => Err(call.invalid_types()),
    }
}

/// The first argument read as `target` in the format of the second.
pub(super) fn read(call: &Call, target: SqlType) -> Result<Typed> {
    if call.is_try() {
        // TRY_ functions take the same types with a format as without.
        try_cast(call.arg(0)?, target, call.settings())?;
    }
    let text = call.text(0)?;
    match target {
        SqlType::Binary { .. } => with_format(call, text, target, binary_format, move |format, row, settings| {
            convert(format.decode(row.text(0))?.into(), target, target, settings)
        }),
        SqlType::Number { .. } | SqlType::Float => {
            with_format(call, text, target, NumberFormat::for_input, move |format, row, settings| {
                convert(format.read(row.text(0))?.into(), SqlType::TEXT, target, settings)
            })
        }
        _ => with_format(call, text, target, time_format, move |format, row, settings| {
            read_temporal(row.text(0), format, target, settings)
        }),
    }
}

fn time_format(model: &str) -> Result<Format> {
    Ok(Format::new(model))
}

fn binary_format(name: &str) -> Result<BinaryFormat> {
    BinaryFormat::named(name)
        .ok_or_else(|| Error::bad_data(format!("Invalid binary format '{name}': Must be 'HEX', 'BASE64', or 'UTF-8'")))
}

/// A kernel over `value` and the call's format, which is parsed only when it differs from the row before.
/// A TRY_ function turns the errors of `body` into NULL, but not those of `parse`.
fn with_format<Parsed: 'static>(
    call: &Call,
    value: Typed,
    returns: SqlType,
    parse: fn(&str) -> Result<Parsed>,
    body: impl Fn(&Parsed, Row, &Settings) -> Result<Value<'static>> + Send + Sync + 'static,
) -> Result<Typed> {
    let (settings, is_try) = (Arc::clone(call.settings()), call.is_try());
    call.kernel(returns, [value, call.text(1)?]).map_with(move |latest: &mut Option<(String, Parsed)>, row| {
        let model = row.text(1);
        let (_, format) = match latest {
            Some(known) if known.0 == model => known,
            _ => latest.insert((model.into(), parse(model)?)),
        };
        body(format, row, &settings).or_else(|error| if is_try { Ok(Value::Null) } else { Err(error) })
    })
}
