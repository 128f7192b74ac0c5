//! FUNCTIONS.

use super::result_type::{LENGTH, OCTET_LENGTH, PRECISION, RADIX, SCALE};
use super::{COMMENT, CREATED, LAST_ALTERED, no, object_rows, owner, yes_no};
use crate::catalog::{Object, ObjectKind};
use crate::engine::Execution;
use crate::engine::objects::function::cell;
use crate::engine::objects::listing::{Field, absent, absent_number, database, name, schema, text};
use crate::engine::objects::routine::{has_hint, result_type, signature};
use crate::types::{Result, Rows, SqlType};

const FIELDS: &[Field] = &[
    database("FUNCTION_CATALOG"),
    schema("FUNCTION_SCHEMA"),
    name("FUNCTION_NAME"),
    owner("FUNCTION_OWNER"),
    text("ARGUMENT_SIGNATURE", |entry| cell(entry, |function| signature(function, |it| it.sql.base_name().into()))),
    text("DATA_TYPE", |entry| cell(entry, |function| result_type(function, SqlType::to_string))),
    LENGTH,
    OCTET_LENGTH,
    PRECISION,
    RADIX,
    SCALE,
    text("FUNCTION_LANGUAGE", |_| "SQL".into()),
    text("FUNCTION_DEFINITION", |entry| cell(entry, |function| function.body.as_str())),
    text("VOLATILITY", |entry| cell(entry, |it| if has_hint(it, "IMMUTABLE") { "IMMUTABLE" } else { "VOLATILE" })),
    text("IS_NULL_CALL", |entry| cell(entry, |function| yes_no(!function.strict))),
    text("IS_SECURE", |entry| cell(entry, |function| yes_no(function.secure))),
    CREATED,
    LAST_ALTERED,
    COMMENT,
    no("IS_EXTERNAL"),
    absent("API_INTEGRATION"),
    absent("CONTEXT_HEADERS"),
    absent_number("MAX_BATCH_ROWS"),
    absent("REQUEST_TRANSLATOR"),
    absent("RESPONSE_TRANSLATOR"),
    absent("COMPRESSION"),
    absent("IMPORTS"),
    absent("HANDLER"),
    absent("TARGET_PATH"),
    absent("RUNTIME_VERSION"),
    absent("PACKAGES"),
    absent("INSTALLED_PACKAGES"),
    text("IS_MEMOIZABLE", |entry| cell(entry, |function| yes_no(has_hint(function, "MEMOIZABLE")))),
    absent("EXTERNAL_ACCESS_INTEGRATIONS"),
    absent("SECRETS"),
    no("IS_DATA_METRIC"),
    no("IS_AGGREGATE"),
    absent("ARTIFACT_REPOSITORY"),
];

pub fn functions(execution: &Execution, within: &Object) -> Result<Rows> {
    object_rows(execution, Some(within.id), &[ObjectKind::Function], FIELDS)
}
