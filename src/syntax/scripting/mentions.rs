//! The objects that a body of SQL names, and what it does with each.
//!
//! It goes by tokens, so it reads a query, a block with variables and the literal text of an EXECUTE IMMEDIATE alike,
//! and needs none of them to compile. A name that is put together at run time is not seen.

use itertools::Itertools;
use sqlparser::tokenizer::{Span, Token};

use crate::syntax::cursor::{is_any_word, is_word};
use crate::syntax::lexer::{Lexer, is_sigil};
use crate::syntax::names::is_reserved;
use crate::syntax::stage::{StageName, StagePath};
use crate::syntax::{fold, parse_name};
use crate::types::{ObjectKind, ObjectName, Settings};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    Read,
    /// It changes the object, or sets it going.
    Write,
    Call,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Mention {
    /// `Table` stands for all that a query can read.
    pub kind: ObjectKind,
    pub name: ObjectName,
    pub usage: Use,
}

/// The words that precede the name of an object that is acted on.
const LEAD_INS: &[(&str, ObjectKind, Use)] = &[
    ("ALTER DYNAMIC TABLE", ObjectKind::Table, Use::Write),
    ("ALTER EXTERNAL TABLE", ObjectKind::Table, Use::Write),
    ("ALTER PIPE", ObjectKind::Pipe, Use::Write),
    ("ALTER STAGE", ObjectKind::Stage, Use::Write),
    ("ALTER TABLE", ObjectKind::Table, Use::Write),
    ("CALL", ObjectKind::Procedure, Use::Call),
    ("CLONE", ObjectKind::Table, Use::Read),
    ("CREATE TABLE", ObjectKind::Table, Use::Write),
    ("DELETE FROM", ObjectKind::Table, Use::Write),
    ("EXECUTE TASK", ObjectKind::Task, Use::Write),
    ("INTO", ObjectKind::Table, Use::Write),
    ("JOIN", ObjectKind::Table, Use::Read),
    ("REPLACE TABLE", ObjectKind::Table, Use::Write),
    ("SWAP WITH", ObjectKind::Table, Use::Write),
    ("TRANSIENT TABLE", ObjectKind::Table, Use::Write),
    ("TRUNCATE TABLE", ObjectKind::Table, Use::Write),
    ("TRUNCATE", ObjectKind::Table, Use::Write),
    ("UPDATE", ObjectKind::Table, Use::Write),
];

/// After these a comma no longer precedes a table.
const AFTER_SOURCES: &[&str] = &["GROUP", "HAVING", "ORDER", "QUALIFY", "SELECT", "SET", "VALUES", "WHERE"];

/// Each string within a string is read once more.
const MAX_QUOTING_DEPTH: usize = 4;

/// A statement, or a pair of brackets within one.
#[derive(Default)]
struct Level {
    /// Otherwise a FROM here is that of EXTRACT or TRIM.
    is_statement: bool,
    lists_sources: bool,
    /// The common table expressions that hide tables from here on.
    hidden: Vec<String>,
    /// The one that is being defined. Within its own query the name still means the table.
    defining: Option<String>,
}

struct Reader<'a> {
    settings: &'a Settings,
    depth: usize,
    rest: &'a [Token],
    outer: Vec<Level>,
    level: Level,
    found: Vec<Mention>,
}

/// Each once, in the order of the text. A call is listed whether or not its function is built in.
pub fn mentions(sql: &str, settings: &Settings) -> Vec<Mention> {
    within_strings(sql, settings, 0)
}

fn within_strings(sql: &str, settings: &Settings, depth: usize) -> Vec<Mention> {
    let tokens = Lexer::new(sql).map_while(Result::ok).map(|lexeme| lexeme.token.token).collect_vec();
    let level = Level { is_statement: true, ..Level::default() };
    let mut reader = Reader { settings, depth, rest: &tokens, outer: Vec::new(), level, found: Vec::new() };
    while !reader.rest.is_empty() {
        reader.step();
    }
    reader.found.into_iter().unique().collect()
}

impl<'a> Reader<'a> {
    fn eat(&mut self, words: &str) -> bool {
        let mut rest = self.rest.iter();
        let is_next = words.split(' ').all(|word| rest.next().is_some_and(|token| is_word(token, word)));
        if is_next {
            self.rest = rest.as_slice();
        }
        is_next
    }

    fn advance(&mut self) -> Option<&'a Token> {
        let (first, rest) = self.rest.split_first()?;
        self.rest = rest;
        Some(first)
    }

    /// Takes at least one token.
    fn step(&mut self) {
        if self.eat("DISTINCT FROM") || self.eat("FOR UPDATE") {
            return;
        }
        if let Some((words, kind, usage)) = LEAD_INS.iter().find(|(words, ..)| self.eat(words)) {
            let _ = self.eat("IF EXISTS") || self.eat("IF NOT EXISTS");
            return if *words == "JOIN" { self.source() } else { self.object(*kind, *usage) };
        }
        if self.level.is_statement && (self.eat("FROM") || self.eat_using()) {
            self.level.lists_sources = true;
            return self.source();
        }
        if self.eat("EXECUTE IMMEDIATE") {
            if let [Token::SingleQuotedString(sql), ..] = self.rest
                && self.depth < MAX_QUOTING_DEPTH
            {
                self.found.extend(within_strings(sql, self.settings, self.depth + 1));
            }
            return;
        }
        if let Some(name) = self.name() {
            return self.after_name(name);
        }
        match self.advance() {
            Some(Token::SemiColon) => self.level = Level { is_statement: true, ..Level::default() },
            Some(Token::Comma) if self.level.lists_sources => self.source(),
            Some(Token::LParen | Token::LBracket | Token::LBrace) => self.open(),
            Some(Token::RParen | Token::RBracket | Token::RBrace) => self.close(),
            // What follows is a variable or a key, whatever it is called.
            Some(Token::Colon | Token::Period) if matches!(self.rest, [Token::Word(_), ..]) => {
                self.advance();
            }
            Some(token) => {
                self.level.is_statement |= is_word(token, "SELECT");
                self.level.lists_sources &= !is_any_word(token, AFTER_SOURCES);
            }
            None => {}
        }
    }

    /// That of MERGE and DELETE. A join's is followed by columns.
    fn eat_using(&mut self) -> bool {
        self.rest.get(1) != Some(&Token::LParen) && self.eat("USING")
    }

    fn open(&mut self) {
        let is_statement = self.rest.first().is_some_and(|token| is_word(token, "COPY") || is_word(token, "UPDATE"));
        self.outer.push(std::mem::replace(&mut self.level, Level { is_statement, ..Level::default() }));
    }

    fn close(&mut self) {
        if let Some(outer) = self.outer.pop() {
            self.level = outer;
            if !self.rest.first().is_some_and(|token| is_word(token, "AS")) {
                self.level.hidden.extend(self.level.defining.take());
            }
        }
    }

    fn identifier(&mut self) -> Option<String> {
        let Some(Token::Word(word)) = self.rest.first() else { return None };
        if is_sigil(word) || is_reserved(word) {
            return None;
        }
        let name = fold(&word.to_ident(Span::empty()), self.settings);
        self.advance();
        Some(name)
    }

    fn name(&mut self) -> Option<ObjectName> {
        let mut parts = vec![self.identifier()?];
        while self.rest.first() == Some(&Token::Period) {
            self.advance();
            parts.push(self.identifier().unwrap_or_default());
        }
        ObjectName::from_parts(parts)
    }

    /// A name that no keyword has announced matters if it is called, or starts a common table expression.
    fn after_name(&mut self, name: ObjectName) {
        let is_column_list = |token: &&Token| matches!(token, Token::Word(_) | Token::Comma);
        let after_columns = match self.rest {
            [Token::LParen, inside @ ..] => inside.get(inside.iter().take_while(is_column_list).count() + 1..),
            rest => Some(rest),
        };
        if matches!(after_columns, Some([word, Token::LParen, ..]) if is_word(word, "AS")) {
            self.level.defining = Some(name.name);
        } else if self.rest.first() == Some(&Token::LParen) {
            self.found.push(Mention { kind: ObjectKind::Function, name, usage: Use::Call });
        }
    }

    /// An item of FROM, which may be a join in parentheses.
    fn source(&mut self) {
        while self.rest.first() == Some(&Token::LParen) {
            self.advance();
            self.open();
            self.level.lists_sources = !self.rest.first().is_some_and(|token| is_word(token, "WITH"));
        }
        self.object(ObjectKind::Table, Use::Read);
    }

    fn object(&mut self, kind: ObjectKind, usage: Use) {
        let text = match self.rest {
            [Token::Word(word), ..] if is_sigil(word) => Some(&word.value),
            [Token::SingleQuotedString(text), ..] => Some(text),
            [call, Token::LParen, inner, Token::RParen, ..]
                if is_any_word(call, &["DIRECTORY", "IDENTIFIER", "TABLE"]) =>
            {
                match inner {
                    Token::SingleQuotedString(text) => Some(text),
                    Token::Word(word) if is_sigil(word) => Some(&word.value),
                    _ => None,
                }
            }
            _ => None,
        };
        let named = match text {
            Some(text) => match StagePath::from_text(text, self.settings) {
                Ok(StagePath { stage: StageName::Named(name), .. }) => Some((ObjectKind::Stage, name)),
                _ => parse_name(text, self.settings).ok().map(|name| (kind, name)),
            },
            None => self.name().map(|name| (kind, name)),
        };
        let is_hidden = |name: &ObjectName| {
            let mut levels = self.outer.iter().chain([&self.level]);
            usage == Use::Read && name.schema.is_none() && levels.any(|level| level.hidden.contains(&name.name))
        };
        if let Some((kind, name)) = named.filter(|(_, name)| !is_hidden(name)) {
            self.found.push(Mention { kind, name, usage });
        }
    }
}
