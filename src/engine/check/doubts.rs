//! The objects whose definition the check cannot be sure of.
//!
//! They are known by name alone, since a statement that fails to parse has no more. A doubt lasts until the object is
//! created again, and passes to whatever is defined from it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use sqlparser::tokenizer::Token;

use super::Checker;
use super::passage::{Passage, UNKNOWN_NAME, word};
use crate::syntax::first_word;
use crate::types::{Error, ObjectName};

const VERBS: &[&str] = &["ALTER", "CREATE", "DROP", "UNDROP"];
/// The last word of each kind whose definition can make another statement fail.
const KINDS: &[&str] = &["FORMAT", "FUNCTION", "PIPE", "PROCEDURE", "STAGE", "STREAM", "TABLE", "TASK", "VIEW"];
/// `CREATE OR REPLACE SECURE LOCAL TEMPORARY RECURSIVE VIEW`.
const LONGEST_HEAD: usize = 8;
/// With these, columns come from data or from an earlier result.
const DATA_DRIVEN: &[&str] = &["ENABLE_SCHEMA_EVOLUTION", "RESULT_SCAN", "TEMPLATE", UNKNOWN_NAME];

/// The schemas in which each name is in doubt.
#[derive(Clone, Default)]
pub(super) struct Doubts(HashMap<String, HashSet<String>>);

impl Checker<'_> {
    fn schema_of(&self, name: &ObjectName) -> String {
        name.schema.clone().or_else(|| self.execution.environment().schema.clone()).unwrap_or_default()
    }

    pub(super) fn doubt(&mut self, name: &ObjectName) {
        let schema = self.schema_of(name);
        self.doubts.0.entry(name.name.clone()).or_default().insert(schema);
    }

    pub(super) fn trust(&mut self, name: &ObjectName) {
        let schema = self.schema_of(name);
        if self.doubts.0.get_mut(&name.name).is_some_and(|schemas| schemas.remove(&schema) && schemas.is_empty()) {
            self.doubts.0.remove(&name.name);
        }
    }

    pub(super) fn doubt_everything(&mut self) {
        let catalog = self.execution.snapshot.catalog.clone();
        let names = catalog.objects().map(|object| catalog.full_name(object));
        names.filter(|name| name.database.is_some()).for_each(|name| self.doubt(&name));
    }

    /// Doubts what the passage would change, if it is DDL.
    pub(super) fn doubt_target(&mut self, passage: &Passage) {
        let tokens = passage.tokens.iter().map(|(token, _)| token).collect_vec();
        let is_any = |token: &Token, words: &[&str]| word(token).is_some_and(|word| words.contains(&word));
        let kind = tokens.iter().take(LONGEST_HEAD).position(|token| is_any(token, KINDS));
        let Some(kind) = kind.filter(|_| is_any(tokens[0], VERBS)) else { return };
        let start = kind + 1 + tokens[kind + 1..].iter().take_while(|it| is_any(it, &["IF", "NOT", "EXISTS"])).count();
        match name_at(&tokens[start..]).filter(|name| name.name != UNKNOWN_NAME) {
            Some(name) => self.doubt(&name),
            None => self.doubt_everything(),
        }
        for (index, pair) in tokens.windows(2).enumerate() {
            if let [Some("RENAME"), Some("TO")] | [Some("SWAP"), Some("WITH")] = [word(pair[0]), word(pair[1])] {
                name_at(&tokens[index + 2..]).iter().for_each(|other| self.doubt(other));
            }
        }
    }

    /// A string that starts like DDL is probably on its way to EXECUTE IMMEDIATE.
    pub(super) fn doubt_dynamic_sql(&mut self, passage: &Passage) {
        for (index, (token, place)) in passage.tokens.iter().enumerate() {
            let Token::SingleQuotedString(text) = token else { continue };
            if first_word(text).is_some_and(|verb| VERBS.contains(&verb.as_str())) {
                let is_continued =
                    matches!(passage.tokens.get(index + 1), Some((Token::StringConcat | Token::Comma, _)));
                let mut start = Passage::unparsed(*place, text);
                // Its last word may be half of a name.
                if is_continued && !text.ends_with(char::is_whitespace) {
                    start.tokens.pop();
                }
                self.doubt_target(&start);
            }
        }
    }

    /// Whether the passage relies on a definition that is not known for sure.
    pub(super) fn is_in_doubt(&self, passage: &Passage) -> bool {
        let pivots_on_data = passage.has("PIVOT")
            && passage.words().tuple_windows().any(|pair| matches!(pair, ("IN", "ANY" | "SELECT" | "WITH")));
        pivots_on_data
            || passage.tokens.iter().any(|(token, _)| *token == Token::LongArrow)
            || passage.words().any(|word| DATA_DRIVEN.contains(&word) || self.doubts.0.contains_key(word))
    }

    /// An error can name an object that its statement does not, such as the root of a task's graph.
    pub(super) fn blames_a_doubt(&self, error: &Error) -> bool {
        let mut words = error.text().split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
        words.any(|word| self.doubts.0.contains_key(word))
    }
}

/// The dotted name that the tokens start with.
fn name_at(tokens: &[&Token]) -> Option<ObjectName> {
    let mut parts = Vec::new();
    for pair in tokens.chunks(2) {
        parts.push(word(pair[0])?.to_owned());
        if pair.get(1) != Some(&&Token::Period) {
            return ObjectName::from_parts(parts).filter(|name| name.name != "IDENTIFIER");
        }
    }
    None
}
