//! Hexadecimal and base 64.

use itertools::Itertools;

use super::sequence::{self, at_least_zero, check_size, declared_length, with_length};
use crate::functions::{Call, Function, Row, Typed};
use crate::types::convert::BinaryFormat;
use crate::types::{Error, Result, SqlType, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::scalar(&["BASE64_DECODE_BINARY", "TRY_BASE64_DECODE_BINARY"], 1..=2, |call| {
        decode(call, SqlType::BYTES, from_base64)
    }),
    Function::scalar(&["BASE64_DECODE_STRING", "TRY_BASE64_DECODE_STRING"], 1..=2, |call| {
        decode(call, SqlType::TEXT, from_base64)
    }),
    Function::scalar(&["BASE64_ENCODE"], 1..=3, base64_encode),
    Function::scalar(&["HEX_DECODE_BINARY", "TRY_HEX_DECODE_BINARY"], 1..=1, |call| {
        decode(call, SqlType::BYTES, from_hex)
    }),
    Function::scalar(&["HEX_DECODE_STRING", "TRY_HEX_DECODE_STRING"], 1..=1, |call| {
        decode(call, SqlType::TEXT, from_hex)
    }),
    Function::scalar(&["HEX_ENCODE"], 1..=2, hex_encode),
];

/// Digits 62 and 63 and the padding, which the `alphabet` argument may replace.
const STANDARD_SYMBOLS: [char; 3] = ['+', '/', '='];

fn hex_encode(call: &Call) -> Result<Typed> {
    let value = sequence::argument(call, 0)?;
    let most_bytes = declared_length(&value) * if value.sql().is_text() { 4 } else { 1 };
    call.kernel(with_length(SqlType::TEXT, most_bytes * 2), [value, call.integer_or(1, 1)?]).map(|row| {
        check_size(row.bytes(0).len() * 2, false)?;
        match row.count(1) {
            0 => Ok(hex::encode(row.bytes(0)).into()),
            1 => Ok(hex::encode_upper(row.bytes(0)).into()),
            case => Err(Error::bad_data(format!("Invalid parameter value: {case}. Reason: case must be 0 or 1"))),
        }
    })
}

fn base64_encode(call: &Call) -> Result<Typed> {
    let args = [sequence::argument(call, 0)?, call.integer_or(1, 0)?, call.text_or(2, "")?];
    call.kernel(SqlType::TEXT, args).map(|row| {
        let symbols = symbols(row.text(2))?;
        check_size(row.bytes(0).len().div_ceil(3) * 4, false)?;
        let standard = BinaryFormat::Base64.encode(row.bytes(0))?;
        let width = at_least_zero(row.integer(1));
        let mut encoded = String::with_capacity(standard.len());
        for (index, digit) in standard.chars().enumerate() {
            if width > 0 && index > 0 && index % width == 0 {
                encoded.push('\n');
            }
            encoded.push(STANDARD_SYMBOLS.iter().position(|symbol| *symbol == digit).map_or(digit, |at| symbols[at]));
        }
        Ok(encoded.into())
    })
}

fn symbols(alphabet: &str) -> Result<[char; 3]> {
    let mut symbols = STANDARD_SYMBOLS;
    symbols.iter_mut().zip(alphabet.chars()).for_each(|(symbol, given)| *symbol = given);
    if alphabet.len() > symbols.len() || !symbols.iter().all(char::is_ascii_punctuation) || !symbols.iter().all_unique()
    {
        return Err(Error::bad_data(format!("String '{alphabet}' is not a valid base64 alphabet")));
    }
    Ok(symbols)
}

fn from_base64(row: Row) -> Result<Vec<u8>> {
    let symbols = symbols(row.text(1))?;
    let standard = |digit| match symbols.iter().position(|symbol| *symbol == digit) {
        Some(at) => STANDARD_SYMBOLS[at],
        // A symbol that the alphabet has replaced must not pass for a digit.
        None if STANDARD_SYMBOLS.contains(&digit) => '?',
        None => digit,
    };
    BinaryFormat::Base64.decode(&row.text(0).chars().map(standard).collect::<String>())
}

fn from_hex(row: Row) -> Result<Vec<u8>> {
    BinaryFormat::Hex.decode(row.text(0))
}

fn decode(call: &Call, returns: SqlType, bytes: fn(Row) -> Result<Vec<u8>>) -> Result<Typed> {
    let is_try = call.is_try();
    call.kernel(returns, [call.text(0)?, call.text_or(1, "")?]).map(move |row| {
        match bytes(row).and_then(|bytes| sequence::from_bytes(bytes, returns)) {
            Err(_) if is_try => Ok(Value::Null),
            decoded => decoded,
        }
    })
}
