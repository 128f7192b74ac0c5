//! Sequences.

use async_trait::async_trait;

use super::listing::{
    COMMENT, CREATED_ON, DATABASE_NAME, Entry, Field, NAME, OWNER, OWNER_ROLE_TYPE, SCHEMA_NAME, flag, number,
    tabulate, text,
};
use super::{Altered, Blank, Kind, Script, invalid_property, wrong_kind};
use crate::catalog::{Definition, Object, ObjectId, Sequence};
use crate::engine::Execution;
use crate::syntax::Source;
use crate::syntax::ddl::{Action, Body, Create, SequenceProperties};
use crate::syntax::options::{OptionSpec, OptionValue, Options, invalid_value};
use crate::types::{Error, Result, Rows, Value};

const FIELDS: &[Field] = &[
    NAME,
    DATABASE_NAME,
    SCHEMA_NAME,
    number("next_value", |entry| next_value(entry).map_or(Value::Null, Value::Number)),
    number("interval", |entry| entry.object.as_sequence().map(|sequence| sequence.increment).into()),
    CREATED_ON,
    OWNER,
    COMMENT,
    OWNER_ROLE_TYPE,
    text("ordered", |entry| flag(entry.object.as_sequence().is_some_and(|sequence| sequence.ordered))),
];

pub fn next_value(entry: &Entry) -> Option<i128> {
    entry.object.as_sequence().map(|sequence| entry.execution.engine.store.counters.peek(sequence))
}

/// A sequence, or an identity column's, that counts with `counter`.
pub(super) fn new_sequence(counter: ObjectId, written: &SequenceProperties) -> Result<Sequence> {
    let (start, increment) = (written.start.unwrap_or(1), written.increment.unwrap_or(1));
    if increment == 0 {
        return Err(invalid_value("INCREMENT", &OptionValue::Bare("0".into())));
    }
    Ok(Sequence { counter, start, increment, ordered: written.ordered.unwrap_or(false) })
}

/// The sequence with what was written changed.
pub(super) fn altered(old: &Sequence, written: &SequenceProperties) -> Result<Sequence> {
    if written.start.is_some_and(|start| start != old.start) {
        return Err(invalid_property("SEQUENCE_START", "SEQUENCE")
            .with_hint("The first value cannot change once the sequence exists."));
    }
    if written.ordered == Some(true) && !old.ordered {
        return Err(Error::semantic("A sequence that is set to NOORDER cannot be changed to ORDER."));
    }
    let (increment, ordered) = (written.increment.or(Some(old.increment)), written.ordered.or(Some(old.ordered)));
    new_sequence(old.counter, &SequenceProperties { start: Some(old.start), increment, ordered })
}

/// The same for CREATE OR ALTER, where what is left out goes back to its default.
pub(super) fn redefined(old: &Sequence, written: &SequenceProperties) -> Result<Sequence> {
    let (increment, ordered) = (written.increment.or(Some(1)), written.ordered.or(Some(false)));
    altered(old, &SequenceProperties { start: written.start, increment, ordered })
}

fn order_keyword(sequence: &Sequence) -> &'static str {
    if sequence.ordered { "order" } else { "noorder" }
}

/// `start 1 increment 1 noorder`.
pub(super) fn clauses(sequence: &Sequence) -> String {
    format!("start {} increment {} {}", sequence.start, sequence.increment, order_keyword(sequence))
}

pub(super) struct Sequences;

#[async_trait]
impl Kind for Sequences {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        Vec::new()
    }

    async fn define(&self, _: &mut Execution, _: &Source, create: &Create, blank: Blank) -> Result<Object> {
        let Body::Sequence(written) = &create.body else { return Err(wrong_kind()) };
        Ok(blank.with(Definition::Sequence(new_sequence(blank.id, written)?)))
    }

    async fn redefine(&self, _: &mut Execution, _: &Source, create: &Create, blank: Blank) -> Result<Altered> {
        let (Body::Sequence(written), Some(old)) = (&create.body, blank.as_sequence()) else {
            return Err(wrong_kind());
        };
        Ok(Altered::To(blank.with(Definition::Sequence(redefined(old, written)?))))
    }

    async fn alter(&self, _: &mut Execution, _: &Source, action: &Action, mut object: Object) -> Result<Altered> {
        let (Action::Sequence(written, options), Definition::Sequence(sequence)) = (action, &mut object.definition)
        else {
            return self.alter_options(action, object).map(Altered::To);
        };
        *sequence = altered(sequence, written)?;
        self.alter_options(&Action::Set(options.clone()), object).map(Altered::To)
    }

    fn is_cloned_alone(&self, _: &Object) -> bool {
        true
    }

    fn show_fields(&self) -> &'static [Field] {
        FIELDS
    }

    fn describe(&self, execution: &Execution, object: &Object) -> Result<Rows> {
        tabulate(FIELDS, &[Entry::of(execution, object)])
    }

    fn ddl(&self, script: &Script, object: &Object) -> Result<String> {
        let sequence = object.as_sequence().ok_or_else(wrong_kind)?;
        let (head, order) = (script.head("sequence", object), order_keyword(sequence));
        let Sequence { start, increment, .. } = sequence;
        Ok(format!("{head} start with {start} increment by {increment} {order}{};", script.options(object)))
    }
}
