//! The views of INFORMATION_SCHEMA that describe the catalog. Each is a table of columns.

pub(super) mod constraints;
pub(super) mod containers;
pub(super) mod functions;
pub(super) mod pipes;
pub(super) mod procedures;
pub(super) mod relations;
mod result_type;
pub(super) mod sequences;
pub(super) mod stages;

use crate::catalog::{Object, ObjectId, ObjectKind};
use crate::engine::Execution;
use crate::engine::objects::listing::{Entry, Field, instant, tabulate, text, timestamp};
use crate::engine::objects::show::within;
use crate::types::{Result, Rows, SqlType, Value};

const CREATED: Field = timestamp("CREATED", |entry| instant(entry.object.created_on));
const LAST_ALTERED: Field = timestamp("LAST_ALTERED", |entry| instant(entry.object.altered_on));
const COMMENT: Field = text("COMMENT", |entry| entry.object.comment().into());
const IS_TRANSIENT: Field = text("IS_TRANSIENT", |entry| yes_no(entry.object.transient));

const fn owner(name: &'static str) -> Field {
    text(name, |entry| Some(entry.object.owner.as_str()).filter(|owner| !owner.is_empty()).into())
}

/// A column that is always `NO`.
const fn no<T>(name: &'static str) -> Field<T> {
    text(name, |_| yes_no(false))
}

fn yes_no(is_true: bool) -> Value<'static> {
    if is_true { "YES" } else { "NO" }.into()
}

fn character_length(sql: SqlType) -> Option<u32> {
    match sql {
        SqlType::Varchar { length } | SqlType::Binary { length } => Some(length),
        _ => None,
    }
}

/// The precision, its radix and the scale of a NUMBER.
fn numeric(sql: SqlType) -> Option<[u32; 3]> {
    match sql {
        SqlType::Number { precision, scale } => Some([precision.into(), 10, scale.into()]),
        _ => None,
    }
}

/// A row for each object of these kinds within `scope`.
fn object_rows(execution: &Execution, scope: Option<ObjectId>, kinds: &[ObjectKind], fields: &[Field]) -> Result<Rows> {
    item_rows(execution, scope, kinds, fields, |_| vec![()])
}

/// A row for each of the `items` of each such object.
fn item_rows<T>(
    execution: &Execution,
    scope: Option<ObjectId>,
    kinds: &[ObjectKind],
    fields: &[Field<T>],
    items: impl Fn(&Object) -> Vec<T>,
) -> Result<Rows> {
    let objects = within(execution, scope, kinds);
    tabulate(fields, &Entry::each(execution, objects.iter().map(AsRef::as_ref), items))
}
