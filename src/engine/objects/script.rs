//! What the kinds share when they write the text of GET_DDL.

use itertools::Itertools;

use super::{declaration, persistence};
use crate::catalog::{Object, denied};
use crate::engine::Execution;
use crate::syntax::spell;
use crate::types::{Result, quote_literal};

pub struct Script<'a> {
    pub execution: &'a Execution,
    /// Whether objects are created under their full names.
    pub qualified: bool,
}

impl Script<'_> {
    /// The statements that create the object and all that it holds.
    pub fn of(&self, object: &Object) -> Result<String> {
        if self.execution.rights().is_secret(object) {
            return Err(denied(object).with_hint("Only its owner may see its definition."));
        }
        declaration(object.kind()).ddl(self, object)
    }

    pub(super) fn name(&self, object: &Object) -> String {
        if self.qualified { self.full_name(object) } else { spell(&object.name) }
    }

    fn full_name(&self, object: &Object) -> String {
        let names: Vec<_> = self.execution.snapshot.catalog.lineage(object).map(|object| spell(&object.name)).collect();
        names.iter().rev().join(".")
    }

    /// How `from` names another object: in full, unless both are in one schema.
    pub(super) fn reference(&self, from: &Object, to: &Object) -> String {
        if from.parent == to.parent { self.name(to) } else { self.full_name(to) }
    }

    /// `create or replace TRANSIENT TABLE T`. Snowflake's case for the keyword differs from kind to kind.
    pub(super) fn head(&self, keyword: &str, object: &Object) -> String {
        let persistence = persistence(object).map(|word| format!("{word} ")).unwrap_or_default();
        format!("create or replace {persistence}{keyword} {}", self.name(object))
    }

    /// The options that were given, each after a space. Switches have no such spelling, and are left out.
    pub(super) fn options(&self, object: &Object) -> String {
        object
            .options
            .iter()
            .filter(|(name, _)| !name.contains(' '))
            .map(|(name, value)| format!(" {name}={value}"))
            .collect()
    }
}

/// The comment of a column or a constraint, after a space.
pub(super) fn comment_clause(comment: Option<&str>) -> String {
    comment.map(|comment| format!(" COMMENT {}", quote_literal(comment))).unwrap_or_default()
}
