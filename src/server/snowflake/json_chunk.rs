//! Rows as JSON arrays of strings, with commas between them and no brackets around the whole.

use std::borrow::Cow;

use super::columns::{OFFSET_BIAS, WireType, as_text, in_units};
use crate::types::number::Decimal;
use crate::types::render::render;
use crate::types::{ColumnReader, Error, Result, Rows, Settings, SqlType, Value};

/// `booleans` are the words for false and true.
pub fn encode(rows: &Rows, booleans: [&'static str; 2], settings: &Settings) -> Result<Vec<u8>> {
    encode_with(rows, |value, sql| cell(value, sql, booleans, settings))
}

/// In the session's output formats.
pub fn encode_shown(rows: &Rows, settings: &Settings) -> Result<Vec<u8>> {
    encode_with(rows, |value, sql| match value {
        Value::Null => Ok(None),
        value => render(&value, sql, settings).map(|text| Some(text.into())),
    })
}

fn encode_with(rows: &Rows, cell: impl Fn(Value<'_>, SqlType) -> Result<Option<Cow<'_, str>>>) -> Result<Vec<u8>> {
    let (mut out, mut cells) = (Vec::new(), Vec::new());
    for batch in &rows.batches {
        let readers = batch.columns().iter().zip(&rows.columns).map(|(array, it)| ColumnReader::new(array, it.sql()));
        let readers = readers.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            cells.clear();
            for reader in &readers {
                cells.push(cell(reader.value(row), reader.sql_type())?);
            }
            if !out.is_empty() {
                out.push(b',');
            }
            serde_json::to_writer(&mut out, &cells).map_err(Error::internal)?;
        }
    }
    Ok(out)
}

/// The rows of a chunk as one JSON array.
pub fn decode(chunk: &[u8]) -> Result<serde_json::Value> {
    serde_json::from_slice(&[b"[".as_slice(), chunk, b"]".as_slice()].concat()).map_err(Error::internal)
}

fn cell<'a>(
    value: Value<'a>,
    sql: SqlType,
    booleans: [&'static str; 2],
    settings: &Settings,
) -> Result<Option<Cow<'a, str>>> {
    let seconds = |nanos: i128| {
        let scale = WireType::of(sql).scale.unwrap_or_default();
        Decimal { digits: in_units(nanos, scale), scale }.to_string()
    };
    let text = match value {
        Value::Null => return Ok(None),
        Value::Text(text) => return Ok(Some(text)),
        Value::Boolean(flag) => return Ok(Some(Cow::Borrowed(booleans[usize::from(flag)]))),
        // The fewest digits that read back as the same float.
        Value::Float(float) => format!("{float:?}"),
        Value::Binary(bytes) => hex::encode_upper(bytes),
        Value::Date(days) => days.to_string(),
        Value::Time(nanos) => seconds(nanos.into()),
        Value::Timestamp(nanos) => seconds(nanos),
        Value::TimestampTz(stamp) => format!("{} {}", seconds(stamp.utc), i32::from(stamp.offset) + OFFSET_BIAS),
        other @ (Value::Number(_) | Value::Interval(_) | Value::Variant(_)) => as_text(&other, sql, settings)?,
    };
    Ok(Some(Cow::Owned(text)))
}
