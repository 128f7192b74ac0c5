//! Reads the values that a request binds.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value as Json;

use super::columns::OFFSET_BIAS;
use crate::engine::Bindings;
use crate::types::convert::convert;
use crate::types::number::Decimal;
use crate::types::time::{self, NANOS_PER_DAY, NANOS_PER_MILLI};
use crate::types::{Code, Error, Result, Settings, SqlType, TimestampTz, Value};

const NOT_RECOGNIZED: Code = Code::new(100_037, "22018");

/// By position, from "1".
pub type Sent = HashMap<String, Binding>;

#[derive(Deserialize)]
pub struct Binding {
    #[serde(rename = "type")]
    type_name: String,
    /// A list in a batch.
    #[serde(default)]
    value: Json,
}

/// One set of values for each run of the statement.
pub fn read(mut sent: Sent, settings: &Settings) -> Result<Vec<Bindings>> {
    let mut columns = Vec::new();
    for position in 1..=sent.len() {
        let binding = sent.remove(&position.to_string());
        let Binding { type_name, value } = binding.ok_or_else(|| Error::unsupported("bind variables with names"))?;
        let cells = if let Json::Array(cells) = value { cells } else { vec![value] };
        let type_name = type_name.to_uppercase();
        let values = cells.into_iter().map(|cell| read_cell(&type_name, cell, settings));
        columns.push(values.collect::<Result<Vec<_>>>()?.into_iter());
    }
    let count = match columns.iter().map(ExactSizeIterator::len).dedup().collect_vec().as_slice() {
        [] => 0,
        [count] if *count > 0 => *count,
        _ => return Err(Error::semantic("Every bind variable of a batch needs the same number of values, and some.")),
    };
    Ok((0..count).map(|_| columns.iter_mut().filter_map(Iterator::next).collect()).collect())
}

fn read_cell(type_name: &str, cell: Json, settings: &Settings) -> Result<(Value<'static>, SqlType)> {
    let text = match cell {
        Json::Null => return Ok((Value::Null, SqlType::Null)),
        Json::String(text) => text,
        other => other.to_string(),
    };
    let from_text = |sql: SqlType| -> Option<(Value<'static>, SqlType)> {
        Some((convert(text.as_str().into(), SqlType::TEXT, sql, settings).ok()?.into_owned(), sql))
    };
    let value = match type_name {
        "TEXT" | "ANY" => return Ok((text.into(), SqlType::VARCHAR)),
        "FIXED" => Decimal::parse(&text).ok().map(|number| (Value::Number(number.digits), number.sql_type())),
        "REAL" => from_text(SqlType::Float),
        "BOOLEAN" => from_text(SqlType::Boolean),
        "BINARY" => hex::decode(&text).ok().map(|bytes| (Value::from(bytes), SqlType::BINARY)),
        "DATE" => date(&text).map(|days| (Value::Date(days), SqlType::Date)),
        "TIME" => {
            let nanos = text.parse::<i64>().ok().filter(|nanos| (0..NANOS_PER_DAY).contains(nanos));
            nanos.map(|nanos| (Value::Time(nanos), SqlType::TIME))
        }
        "TIMESTAMP_NTZ" => instant(&text).map(|nanos| (Value::Timestamp(nanos), SqlType::TIMESTAMP_NTZ)),
        "TIMESTAMP_LTZ" => instant(&text).map(|nanos| (Value::Timestamp(nanos), SqlType::TIMESTAMP_LTZ)),
        "TIMESTAMP_TZ" => zoned(&text).map(|stamp| (Value::TimestampTz(stamp), SqlType::TIMESTAMP_TZ)),
        other => return Err(Error::unsupported(format!("a bind variable of type {other}"))),
    };
    value.ok_or_else(|| Error::new(NOT_RECOGNIZED, format!("{type_name} value '{text}' is not recognized")))
}

fn instant(text: &str) -> Option<i128> {
    time::checked(text.parse().ok()?).ok()
}

/// Milliseconds since 1970.
fn date(text: &str) -> Option<i32> {
    let nanos = time::checked(text.parse::<i128>().ok()?.checked_mul(NANOS_PER_MILLI)?).ok()?;
    Some(time::split(nanos).0)
}

fn zoned(text: &str) -> Option<TimestampTz> {
    // Python 5 sends only the instant.
    let Some((nanos, biased)) = text.split_once(' ') else {
        return Some(TimestampTz { utc: instant(text)?, offset: 0 });
    };
    let biased = biased.parse::<i32>().ok().filter(|minutes| (1..2 * OFFSET_BIAS).contains(minutes))?;
    Some(TimestampTz { utc: instant(nanos)?, offset: (biased - OFFSET_BIAS) as i16 })
}
