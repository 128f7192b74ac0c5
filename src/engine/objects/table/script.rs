//! GET_DDL for a table.

use itertools::Itertools;

use super::constraints::GENERATED_PREFIX;
use crate::catalog::{Column, ColumnDefault, Constraint, Object, Table};
use crate::engine::objects::columns::{DROPPED_SEQUENCE, type_text};
use crate::engine::objects::keys::has_visible_parent;
use crate::engine::objects::listing::Entry;
use crate::engine::objects::script::comment_clause;
use crate::engine::objects::{Script, sequence};
use crate::syntax::spell;

pub(super) fn ddl(script: &Script, object: &Object, table: &Table) -> String {
    let columns = table.columns.iter().map(|column| column_line(script, object, column));
    let constraints = script.execution.snapshot.catalog.constraints(object);
    let constraints = constraints.filter(|key| !key.is_foreign_key() || has_visible_parent(script.execution, key));
    let lines = columns.chain(constraints.map(|constraint| constraint_line(script, object, table, constraint)));
    let (head, cluster) = (script.head("TABLE", object), cluster_clause(&table.cluster_by));
    format!("{head}{cluster} (\n\t{}\n){};", lines.format(",\n\t"), script.options(object))
}

pub fn cluster_clause(keys: &[String]) -> String {
    if keys.is_empty() { String::new() } else { format!(" cluster by ({})", keys.join(", ")) }
}

fn column_line(script: &Script, object: &Object, column: &Column) -> String {
    let default = match &column.default {
        None => String::new(),
        Some(ColumnDefault::Expression(text)) => format!(" DEFAULT {text}"),
        Some(ColumnDefault::Identity(identity)) => format!(" autoincrement {}", sequence::clauses(identity)),
        Some(ColumnDefault::Sequence(id)) => {
            let name = script.execution.snapshot.catalog.get(*id).map(|sequence| script.reference(object, sequence));
            format!(" DEFAULT {}.NEXTVAL", name.as_deref().unwrap_or(DROPPED_SEQUENCE))
        }
    };
    let inherited = Entry::of(script.execution, object).inherited("DEFAULT_DDL_COLLATION").unwrap_or_default();
    let opts_out = column.sql.is_text() && column.collation.is_none() && !inherited.is_empty();
    let collate = if opts_out { " COLLATE ''" } else { "" };
    let (not_null, comment) =
        (if column.nullable { "" } else { " NOT NULL" }, comment_clause(column.comment.as_deref()));
    format!("{} {}{collate}{not_null}{default}{comment}", spell(&column.name), type_text(column))
}

fn column_list(table: &Table, key: &Constraint) -> String {
    table.columns_of(key).map(|column| spell(&column.name)).join(", ")
}

fn constraint_line(script: &Script, object: &Object, table: &Table, constraint: &Constraint) -> String {
    let is_named = !constraint.name.starts_with(GENERATED_PREFIX);
    let name = if is_named { format!("constraint {} ", spell(&constraint.name)) } else { String::new() };
    let subject = constraint.condition().map_or_else(|| column_list(table, constraint), str::to_owned);
    let references = script.execution.snapshot.catalog.referenced_key(constraint).and_then(|(parent, key)| {
        Some(format!(" references {}({})", script.reference(object, parent), column_list(parent.as_table()?, key)))
    });
    let (keyword, comment) = (constraint.keyword().to_lowercase(), comment_clause(constraint.comment.as_deref()));
    format!("{name}{keyword} ({subject}){}{}{comment}", references.unwrap_or_default(), constraint.properties)
}
