//! The checks of functions and types that need no table, for what cannot be bound.

use std::sync::LazyLock;

use regex::Regex;
use sqlparser::ast::Visit;

use super::Checker;
use super::passage::{Passage, Place, UNKNOWN_NAME};
use crate::functions::{self, Call, Typed};
use crate::syntax::{CallReference, References, Statement, resolve_type, spell};
use crate::types::{Code, Error, Result};

/// The binder knows these only within the clause that they belong to.
const CLAUSE_FUNCTIONS: &[&str] = &["SYS_CONNECT_BY_PATH"];

/// The last part of each name that follows the word FUNCTION, in upper case. Strings are searched too.
pub(super) fn created_functions(script: &str) -> Vec<String> {
    const PATTERN: &str = r#"(?i)\bfunction\s+(?:if\s+not\s+exists\s+)?(?:[^\s(]*\.)?(?:"([^"]+)"|([\w$]+))\s*\("#;
    static HEAD: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PATTERN).ok());
    let heads = HEAD.iter().flat_map(|head| head.captures_iter(script));
    heads.filter_map(|head| Some(head.get(1).or(head.get(2))?.as_str().to_uppercase())).collect()
}

impl Checker<'_> {
    pub(super) fn check_calls(&mut self, passage: &Passage, statement: &Statement) {
        let settings = self.execution.settings().clone();
        self.check_references(passage, passage.place, &References::of(statement, &settings));
    }

    pub(super) fn check_calls_in(&mut self, passage: &Passage, part: &impl Visit) {
        let settings = self.execution.settings().clone();
        self.check_references(passage, passage.origin, &References::of_part(part, &settings));
    }

    fn check_references(&mut self, passage: &Passage, origin: Place, references: &References) {
        let calls = references.calls.iter().map(|call| (self.check_call(call), call.position));
        let settings = self.execution.settings();
        let casts = references.casts.iter().map(|(written, at)| (resolve_type(written, settings).map(drop), *at));
        let errors: Vec<_> = calls.chain(casts).filter_map(|(outcome, at)| Some((outcome.err()?, at))).collect();
        for (error, position) in errors {
            self.blame(passage, origin.at(position), &error);
        }
    }

    fn check_call(&self, call: &CallReference) -> Result<()> {
        let (name, execution) = (&call.name, &*self.execution);
        let is_known = self.functions.contains(&name.name.to_uppercase())
            || name.name == UNKNOWN_NAME
            || CLAUSE_FUNCTIONS.contains(&name.name.as_str());
        match (functions::lookup(&name.name).filter(|_| name.schema.is_none()), call.argument_count) {
            (Some(function), Some(count)) => {
                let arguments = vec![Typed::integer(0); count];
                Call::new(&name.name, arguments, execution.environment()).expect_arity(function.arity.clone())
            }
            (Some(_), None) => Ok(()),
            (None, _) if is_known => Ok(()),
            (None, _) => {
                // The binder judges the name before the arguments.
                let parts: Vec<_> = name.database.iter().chain(&name.schema).chain([&name.name]).collect();
                let spelt: Vec<_> = parts.into_iter().map(|part| spell(part)).collect();
                let probe = self.source(&format!("{}()", spelt.join("."))).and_then(|source| {
                    let call = [source.expression()?];
                    execution.bind_now(&source, |binder| binder.row_of(&call, 1).map(drop))
                });
                let is_about_name = |error: &Error| matches!(error.code(), Code::UNKNOWN_FUNCTION | Code::UNSUPPORTED);
                probe.err().filter(is_about_name).map_or(Ok(()), Err)
            }
        }
    }

    /// The same for text that is kept unparsed: a function's body, or the query of a COPY.
    pub(super) fn check_calls_in_text(&mut self, passage: &Passage, text: &str) {
        let Ok(source) = self.source(text) else { return };
        let mut cursor = source.cursor();
        if cursor.peek("SELECT") || cursor.peek("WITH") {
            cursor.query().iter().for_each(|query| self.check_calls_in(passage, query));
        } else {
            source.expression().iter().for_each(|expr| self.check_calls_in(passage, expr));
        }
    }
}
