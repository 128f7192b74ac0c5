//! PROCEDURES.

use super::result_type::{LENGTH, OCTET_LENGTH, PRECISION, RADIX, SCALE};
use super::{COMMENT, CREATED, LAST_ALTERED, object_rows, owner};
use crate::catalog::{Object, ObjectKind};
use crate::engine::Execution;
use crate::engine::objects::listing::{Field, absent, database, name, schema, text};
use crate::engine::objects::procedure::cell;
use crate::engine::objects::routine::{result_type, signature};
use crate::types::{Result, Rows, SqlType};

const FIELDS: &[Field] = &[
    database("PROCEDURE_CATALOG"),
    schema("PROCEDURE_SCHEMA"),
    name("PROCEDURE_NAME"),
    owner("PROCEDURE_OWNER"),
    text("ARGUMENT_SIGNATURE", |entry| cell(entry, |it| signature(&it.routine, |it| it.sql.base_name().into()))),
    text("DATA_TYPE", |entry| cell(entry, |it| result_type(&it.routine, SqlType::to_string))),
    LENGTH,
    OCTET_LENGTH,
    PRECISION,
    RADIX,
    SCALE,
    text("PROCEDURE_LANGUAGE", |_| "SQL".into()),
    text("PROCEDURE_DEFINITION", |entry| cell(entry, |it| it.routine.body.as_str())),
    CREATED,
    LAST_ALTERED,
    COMMENT,
    absent("EXTERNAL_ACCESS_INTEGRATIONS"),
    absent("SECRETS"),
    absent("RUNTIME_VERSION"),
    absent("PACKAGES"),
    absent("INSTALLED_PACKAGES"),
    absent("ARTIFACT_REPOSITORY"),
];

pub fn procedures(execution: &Execution, within: &Object) -> Result<Rows> {
    object_rows(execution, Some(within.id), &[ObjectKind::Procedure], FIELDS)
}
