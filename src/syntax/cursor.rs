//! Steps through a statement's tokens, for the statements that we parse ourselves.

use std::sync::atomic::Ordering;

use sqlparser::ast::{Expr, Query};
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::lexer::is_sigil;
use super::names::is_reserved;
use super::size::too_deep;
use super::{Source, data_type, fold, position_of};
use crate::types::limits::MAX_NESTING_DEPTH;
use crate::types::{Error, ObjectName, Position, Result, Settings, SqlType};

/// Keywords are given as text, several at once if need be: `cursor.eat("IF NOT EXISTS")`.
pub struct Cursor<'a> {
    source: &'a Source,
    parser: Parser<'a>,
    pub settings: &'a Settings,
}

/// Whether the token is this word, unquoted, in any case.
pub(super) fn is_word(token: &Token, expected: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
}

pub(super) fn is_any_word(token: &Token, words: &[&str]) -> bool {
    words.iter().any(|word| is_word(token, word))
}

/// Whether the parser is at these words.
pub(super) fn peek_words(parser: &Parser, words: &str) -> bool {
    words.split(' ').enumerate().all(|(ahead, word)| is_word(&parser.peek_nth_token_ref(ahead).token, word))
}

/// Consumes all of the words, or none.
pub(super) fn eat_words(parser: &mut Parser, words: &str) -> bool {
    let found = peek_words(parser, words);
    if found {
        words.split(' ').for_each(|_| parser.advance_token());
    }
    found
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: &'a Source, tokens: Vec<TokenWithSpan>, settings: &'a Settings) -> Self {
        // sqlparser counts up to three levels for each that a user writes.
        let parser = Parser::new(&source.dialect).with_recursion_limit(4 * MAX_NESTING_DEPTH);
        Self { source, parser: parser.with_tokens_with_locations(tokens), settings }
    }

    /// The token `ahead` places from here, or `Token::EOF`.
    pub fn peek_token(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    pub fn next_token(&mut self) -> Token {
        self.parser.next_token().token
    }

    pub fn position(&self) -> Position {
        position_of(self.parser.peek_token_ref().span.start)
    }

    /// Whether the statement ends here.
    pub fn at_end(&self) -> bool {
        self.ends_after(0)
    }

    /// Whether the statement ends `ahead` tokens from here.
    pub fn ends_after(&self, ahead: usize) -> bool {
        matches!(self.peek_token(ahead), Token::EOF | Token::SemiColon | Token::LongArrow)
    }

    /// The syntax error for the next token.
    pub fn unexpected(&self) -> Error {
        self.source.unexpected(self.parser.index())
    }

    pub fn peek(&self, words: &str) -> bool {
        peek_words(&self.parser, words)
    }

    pub fn eat(&mut self, words: &str) -> bool {
        eat_words(&mut self.parser, words)
    }

    /// Consumes and returns the first of the alternatives that comes next.
    pub fn eat_any(&mut self, alternatives: &[&'static str]) -> Option<&'static str> {
        alternatives.iter().copied().find(|words| self.eat(words))
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        words.split(' ').try_for_each(|word| if self.eat(word) { Ok(()) } else { Err(self.unexpected()) })
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        self.parser.consume_token(token)
    }

    pub fn expect_token(&mut self, token: &Token) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if *self.peek_token(0) == Token::EOF { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Consumes the next token if `read` makes something of it.
    pub fn take<T>(&mut self, read: impl FnOnce(&Token) -> Option<T>) -> Result<T> {
        let value = read(self.peek_token(0)).ok_or_else(|| self.unexpected())?;
        self.parser.advance_token();
        Ok(value)
    }

    /// Any unquoted word, reserved or not, in upper case.
    pub fn word(&mut self) -> Result<String> {
        self.take(|token| match token {
            Token::Word(word) if word.quote_style.is_none() && !is_sigil(word) => Some(word.value.to_uppercase()),
            _ => None,
        })
    }

    /// A name, folded.
    pub fn identifier(&mut self) -> Result<String> {
        let (settings, span) = (self.settings, self.parser.peek_token_ref().span);
        self.take(|token| match token {
            Token::Word(word) if !is_reserved(word) && !is_sigil(word) => Some(fold(&word.to_ident(span), settings)),
            _ => None,
        })
    }

    /// A dotted name of any length. The part between two periods is empty.
    pub fn name_parts(&mut self) -> Result<Vec<String>> {
        let mut parts = vec![self.identifier()?];
        while self.eat_token(&Token::Period) {
            let is_skipped = parts.len() == 1 && *self.peek_token(0) == Token::Period;
            parts.push(if is_skipped { String::new() } else { self.identifier()? });
        }
        Ok(parts)
    }

    pub fn object_name(&mut self) -> Result<ObjectName> {
        let start = self.parser.index();
        ObjectName::from_parts(self.name_parts()?).ok_or_else(|| self.source.unexpected(start + 5))
    }

    pub fn string(&mut self) -> Result<String> {
        self.take(|token| match token {
            Token::SingleQuotedString(text) => Some(text.clone()),
            _ => None,
        })
    }

    /// A stage reference or URL as written, with or without quotes: `@stage/path`, `'file:///a b.csv'`.
    pub fn path(&mut self) -> Result<String> {
        self.take(|token| match token {
            Token::SingleQuotedString(text) => Some(text.clone()),
            Token::Word(word) if is_sigil(word) && !word.value.starts_with('$') => Some(word.value.clone()),
            _ => None,
        })
    }

    pub fn integer(&mut self) -> Result<i64> {
        let sign = if self.eat_token(&Token::Minus) { "-" } else { "" };
        self.eat_token(&Token::Plus);
        self.take(|token| match token {
            Token::Number(digits, _) => format!("{sign}{digits}").parse().ok(),
            _ => None,
        })
    }

    /// One or more items with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items in parentheses.
    pub fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect_token(&Token::LParen)?;
        let items = if *self.peek_token(0) == Token::RParen { Vec::new() } else { self.list(item)? };
        self.expect_token(&Token::RParen).map(|()| items)
    }

    /// One or more items, with or without parentheses around them all.
    pub fn list_in_optional_parentheses<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let is_enclosed = self.eat_token(&Token::LParen);
        let items = self.list(item)?;
        if is_enclosed { self.expect_token(&Token::RParen).map(|()| items) } else { Ok(items) }
    }

    /// Runs `parse`, and also returns the text that it consumed, as written.
    pub fn with_text<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, &'a str)> {
        let start = self.parser.index();
        let parsed = parse(self)?;
        Ok((parsed, self.source.slice(start..self.parser.index())))
    }

    pub fn data_type(&mut self) -> Result<SqlType> {
        let position = self.position();
        let written = self.delegate(data_type::parse)?;
        data_type::resolve_type(&written, self.settings).map_err(|error| error.at(position))
    }

    pub fn expression(&mut self) -> Result<Expr> {
        self.delegate(Parser::parse_expr)
    }

    /// An expression, as written.
    pub fn expression_text(&mut self) -> Result<String> {
        self.with_text(Self::expression).map(|(_, text)| text.to_owned())
    }

    /// A column's default, where NOT NULL is the next clause. sqlparser would read it as IS NOT NULL.
    pub fn expression_before_not_null(&mut self) -> Result<Expr> {
        self.delegate(|parser| parser.parse_subexpr(sqlparser::dialect::SnowflakeDialect.prec_value(Precedence::Is)))
    }

    pub fn query(&mut self) -> Result<Box<Query>> {
        self.delegate(Parser::parse_query)
    }

    /// Lets sqlparser parse from here, and puts its error in Snowflake's words.
    pub(super) fn delegate<T>(&mut self, parse: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>) -> Result<T> {
        let furthest = &self.source.dialect.furthest_token;
        furthest.store(0, Ordering::Relaxed);
        parse(&mut self.parser).map_err(|error| match error {
            ParserError::RecursionLimitExceeded => too_deep(),
            ParserError::ParserError(text) | ParserError::TokenizerError(text) => {
                let reported = match location_in(&text) {
                    Some(location) => self.source.token_index(location),
                    None if text.ends_with("EOF") => usize::MAX,
                    None => self.parser.index(),
                };
                self.source.unexpected(reported.max(furthest.load(Ordering::Relaxed)))
            }
        })
    }
}

/// sqlparser gives an error's place only at the end of its text.
fn location_in(message: &str) -> Option<Location> {
    let (line, column) = message.rsplit_once(" at Line: ")?.1.split_once(", Column: ")?;
    Some(Location::new(line.parse().ok()?, column.parse().ok()?))
}
