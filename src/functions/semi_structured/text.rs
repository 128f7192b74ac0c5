//! JSON and XML text to VARIANTs, and back.

use crate::functions::core::cast::cast;
use crate::functions::{Accepts, Call, Function, Typed};
use crate::types::variant::{JsonError, JsonParser, XmlError, parse_xml};
use crate::types::{Code, Error, Result, SqlType, Value, Variant};

const XML_ARGUMENTS: &[Accepts] = &[Accepts::Named(&["STR", "DISABLE_AUTO_CONVERT"])];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::scalar(&["PARSE_JSON"], 1..=2, |call| read_json(call, SqlType::Variant, |parsed| Ok(parsed?.into()))),
    Function::scalar(&["TRY_PARSE_JSON"], 1..=2, |call| {
        read_json(call, SqlType::Variant, |parsed| Ok(parsed.unwrap_or_default().into()))
    }),
    Function::scalar(&["CHECK_JSON"], 1..=1, |call| read_json(call, SqlType::TEXT, complaint)),
    Function::scalar(&["TO_JSON"], 1..=1, |call| {
        let settings = call.settings().clone();
        call.kernel(SqlType::TEXT, [call.variant(0)?]).map(move |row| Ok(row.variant(0).to_json(&settings)?.into()))
    }),
    Function::scalar(&["PARSE_XML"], 1..=2, |call| read_xml(call, SqlType::Object, |parsed| Ok(parsed?.into())))
        .accepting(XML_ARGUMENTS),
    Function::scalar(&["CHECK_XML"], 1..=2, |call| read_xml(call, SqlType::TEXT, complaint)).accepting(XML_ARGUMENTS),
    Function::scalar(&["TO_XML"], 1..=1, |call| {
        let settings = call.settings().clone();
        call.kernel(SqlType::TEXT, [cast(call.arg(0)?, SqlType::Variant, &settings)?])
            .map(move |row| Ok(row.variant(0).to_xml(&settings)?.into()))
    }),
];

/// Turns what a parser made of one row into the function's result.
type Outcome<E> = fn(Result<Option<Variant<'static>>, E>) -> Result<Value<'static>>;

fn complaint<E: ToString>(parsed: Result<Option<Variant>, E>) -> Result<Value<'static>> {
    Ok(parsed.err().map(|error| error.to_string()).into())
}

fn read_json(call: &Call, returns: SqlType, outcome: Outcome<JsonError>) -> Result<Typed> {
    let flags = call.constant_text(1)?.unwrap_or_default();
    if !flags.chars().all(|flag| matches!(flag, 'd' | 's')) {
        let text = format!("invalid value '{flags}' for parameter of function {}", call.name);
        return Err(Error::compilation(Code::INVALID_VALUE, text).with_hint("Use 'd' or 's'."));
    }
    call.kernel(returns, [call.text(0)?]).map_with(move |parser: &mut JsonParser, row| {
        parser.allow_duplicates = flags.ends_with('d');
        outcome(parser.parse(row.text(0)))
    })
}

fn read_xml(call: &Call, returns: SqlType, outcome: Outcome<XmlError>) -> Result<Typed> {
    let keeps_text = call.boolean_or(1, false)?;
    call.kernel(returns, [call.text(0)?, keeps_text]).map(move |row| outcome(parse_xml(row.text(0), !row.boolean(1))))
}
