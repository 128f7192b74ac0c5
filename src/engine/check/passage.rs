//! A statement or an expression, with its tokens and its place in a script.

use std::sync::Arc;

use itertools::Itertools;
use sqlparser::tokenizer::Token;

use super::Checker;
use super::block::{Symbol, find};
use crate::binder::Argument;
use crate::functions::Typed;
use crate::syntax::{ParseContext, Placeholders, Source};
use crate::types::{Code, Error, Position, Result, SqlType, quote_identifier};

/// The name that IDENTIFIER() gives when the value of its argument is not known.
pub(super) const UNKNOWN_NAME: &str = "?";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub script: usize,
    pub line: u64,
}

impl Place {
    /// The place of a position in a text that starts here.
    pub fn at(self, position: Position) -> Self {
        Self { line: self.line + position.line.saturating_sub(1), ..self }
    }

    pub fn after(self, text: &str) -> Self {
        self.at(Position::after(text))
    }

    /// The place of `part` within `text`, which starts here.
    pub fn of_part(self, text: &str, part: &str) -> Self {
        text.rfind(part).map_or(self, |offset| self.after(&text[..offset]))
    }
}

pub(super) struct Passage {
    pub place: Place,
    pub text: Arc<str>,
    /// An unquoted word is in upper case.
    pub tokens: Vec<(Token, Place)>,
    /// Where the text starts that the positions of its binding errors count from: its own, or a body's.
    pub origin: Place,
    /// A NULL or a made-up name stands for a value in it.
    pub has_stand_ins: bool,
    /// Not even the type of such a value is known.
    pub has_untyped: bool,
}

pub(super) fn word(token: &Token) -> Option<&str> {
    match token {
        Token::Word(word) => Some(&word.value),
        _ => None,
    }
}

impl Passage {
    /// It has no tokens if the text has none that can be read.
    pub fn unparsed(place: Place, text: &str) -> Self {
        Self::new(place, text, Source::foreign(text, Placeholders::None).ok().as_ref())
    }

    fn new(place: Place, text: &str, source: Option<&Source>) -> Self {
        let mut tokens = Vec::new();
        if let Some(mut cursor) = source.map(Source::cursor) {
            while *cursor.peek_token(0) != Token::EOF {
                let (position, mut token) = (cursor.position(), cursor.next_token());
                if let Token::Word(word) = &mut token
                    && word.quote_style.is_none()
                {
                    word.value.make_ascii_uppercase();
                }
                tokens.push((token, place.at(position)));
            }
        }
        Self { place, text: text.into(), tokens, origin: place, has_stand_ins: false, has_untyped: false }
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter_map(|(token, _)| word(token))
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.words().contains(wanted)
    }

    /// The place of the first use of a word, or else the passage's own.
    pub fn place_of(&self, wanted: &str) -> Place {
        self.tokens.iter().find(|(token, _)| word(token) == Some(wanted)).map_or(self.place, |(_, place)| *place)
    }

    /// The string or the block that ends it, as the body of a routine does.
    pub fn last_string(&self) -> Option<(&str, Place)> {
        self.tokens.iter().rev().find_map(|(token, place)| match token {
            Token::SingleQuotedString(text) => Some((text.as_str(), *place)),
            Token::DollarQuotedString(block) => Some((block.value.as_str(), *place)),
            _ => None,
        })
    }

    /// Many errors have no position, or one in other text. So the name that an error quotes has the last word.
    pub fn place_of_error(&self, error: &Error) -> Place {
        let last = self.place.after(&self.text).line;
        let claimed = error.position().map(|position| self.origin.at(position)).filter(|place| place.line <= last);
        let quoted = error.text().rsplit('\'').nth(1).filter(|_| error.code() != Code::SYNTAX);
        let name = quoted.and_then(|quoted| quoted.rsplit(['.', ' ']).next()).map(|name| name.trim_matches('"'));
        let uses = self.tokens.iter().filter(|(token, _)| name.is_some() && word(token) == name);
        let near = claimed.unwrap_or(self.place);
        uses.map(|(_, place)| *place).min_by_key(|place| place.line.abs_diff(near.line)).unwrap_or(near)
    }
}

impl Checker<'_> {
    /// Reads text, and makes the execution ready to bind it. `arguments` are the types of its first parameters.
    pub(super) fn read(&mut self, place: Place, text: &str, arguments: Vec<SqlType>) -> (Passage, Result<Source>) {
        let source = self.execution.refresh_snapshot().and_then(|()| self.source(text));
        let mut passage = match &source {
            Ok(source) => Passage::new(place, text, Some(source)),
            Err(_) => Passage::unparsed(place, text),
        };
        let count = source.as_ref().map_or(0, Source::parameter_count).max(arguments.len());
        let declared = |index: usize| arguments.get(index).copied().filter(|sql| *sql != SqlType::Null);
        self.execution.arguments = (0..count).map(|index| Argument::Pending(declared(index))).collect();
        self.execution.session.environment.statement_text = Arc::clone(&passage.text);

        let is_untyped =
            |name| matches!(find(&self.symbols, name), Some(Symbol::Row | Symbol::Variable(SqlType::Null)));
        let mut has_untyped = (0..count).any(|index| declared(index).is_none()) || passage.words().any(is_untyped);
        let mut has_stand_ins = count > 0 || passage.has(UNKNOWN_NAME);
        for name in passage.words().filter_map(|word| word.strip_prefix('$')).filter(|it| it.parse::<u64>().is_err()) {
            let value = self.execution.environment().variables.get(name).and_then(Typed::constant);
            if value.is_none_or(|value| value.is_null()) {
                (has_stand_ins, has_untyped) = (true, true);
                self.forget_variable(name);
            }
        }
        (passage.has_stand_ins, passage.has_untyped) = (has_stand_ins, has_untyped);
        self.find_own_functions(&passage);
        (passage, source)
    }

    pub(super) fn source(&self, text: &str) -> Result<Source> {
        let environment = self.execution.environment();
        let text_of = |name: &str| -> Result<String> {
            let value = name.strip_prefix('$').and_then(|variable| environment.variables.get(variable)?.constant());
            let text = value.as_ref().and_then(|value| value.as_text());
            Ok(text.map_or_else(|| quote_identifier(UNKNOWN_NAME), str::to_owned))
        };
        let settings = Arc::clone(&environment.settings);
        Source::new(text.into(), &ParseContext { settings, placeholders: Placeholders::None, text_of: &text_of })
    }

    /// Leaves a session variable defined, with no known value.
    pub(super) fn forget_variable(&mut self, name: &str) {
        if let Ok(unknown) = Typed::null(SqlType::Null) {
            self.execution.session.environment.variables.insert(name.to_owned(), unknown);
        }
    }
}
