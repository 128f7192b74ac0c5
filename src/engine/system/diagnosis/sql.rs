//! Writes the statements of fixes. Names are in full, so that a fix means the same from any schema.

use itertools::Itertools;

use crate::catalog::{Catalog, Object};
use crate::storage::Snapshot;
use crate::syntax::copy::CopyInto;
use crate::syntax::options::{OptionValue, Options};
use crate::syntax::spell;
use crate::types::{ObjectName, quote_identifier, quote_literal};

pub(super) fn name(catalog: &Catalog, object: &Object) -> String {
    spelt(&catalog.full_name(object))
}

pub(super) fn spelt(name: &ObjectName) -> String {
    name.database.iter().chain(&name.schema).chain([&name.name]).map(|part| spell(part)).join(".")
}

/// Several statements as one.
pub(super) fn in_turn(statements: impl IntoIterator<Item = String>) -> String {
    statements.into_iter().join(" ->> ")
}

/// Each after a space.
pub(super) fn options(options: &Options) -> String {
    options.iter().map(|(name, value)| format!(" {name} = {}", option_value(value))).collect()
}

/// The names in a group may be a user's, as the columns in INCLUDE_METADATA are.
fn option_value(value: &OptionValue) -> String {
    match value {
        OptionValue::Group(group) if group.keys().any(|name| quote_identifier(name) != *name) => {
            format!("({})", group.iter().map(|(name, value)| format!("{} = {value}", quote_literal(name))).join(", "))
        }
        other => other.to_string(),
    }
}

/// The COPY, from `path` in the stage that is spelt `stage`.
pub(super) fn copy(copy: &CopyInto, stage: &str, path: &str) -> String {
    let location = quote_literal(&format!("@{stage}{}{path}", if path.is_empty() { "" } else { "/" }));
    let source = copy.transformation.as_ref().map(|it| format!("({})", it.query_of(&location).trim_end()));
    let columns = match copy.columns.as_slice() {
        [] => String::new(),
        columns => format!(" ({})", columns.iter().map(|column| spell(column)).join(", ")),
    };
    format!("COPY INTO {}{columns} FROM {}{}", spelt(&copy.table), source.unwrap_or(location), options(&copy.options))
}

/// Brings back the table that last had this name, if it is still kept.
pub(super) fn undrop(snapshot: &Snapshot, table: &ObjectName, now: i128) -> Option<String> {
    let kept = snapshot.dropped().filter(|it| it.expires_on > now && it.object.as_table().is_some());
    let last = kept.filter(|it| snapshot.catalog.full_name(&it.object) == *table).max_by_key(|it| it.version)?;
    Some(format!("UNDROP {} {}", last.object.kind().keyword(), spelt(table)))
}
