//! The words by which PostgreSQL names the session's user, database and schema.
//!
//! To Snowflake each is an ordinary name, which a column may have. So one is respelt only where it has named nothing.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use sqlparser::tokenizer::Token;

use super::cursor::is_word;
use super::lexer::Lexer;
use super::postgres::Respelt;
use super::{first_word, position_of};
use crate::types::{Code, Error};

const WORDS: &[(&str, &str)] = &[
    ("SESSION_USER", "CURRENT_USER()"),
    ("CURRENT_CATALOG", "CURRENT_DATABASE()"),
    ("CURRENT_SCHEMA", "CURRENT_SCHEMA()"),
];

/// Whether a query or DML has one of the words, other than as a call.
pub fn are_mentioned(sql: &str) -> bool {
    // Spares nearly all statements a pass of the lexer.
    static SIGNS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&format!("(?i-u){}", WORDS.iter().map(|(word, _)| word).join("|"))).ok());
    let tokens = Lexer::new(sql).flatten().map(|lexeme| lexeme.token.token).chain([Token::EOF]);
    let is_bare = |(token, next): (Token, Token)| next != Token::LParen && WORDS.iter().any(|it| is_word(&token, it.0));
    matches!(first_word(sql).as_deref(), None | Some("SELECT" | "WITH" | "INSERT" | "UPDATE" | "DELETE" | "MERGE"))
        && SIGNS.as_ref().is_none_or(|signs| signs.is_match(sql))
        && tokens.tuple_windows().any(is_bare)
}

/// `None` unless the statement's error is about one of the words.
pub fn respell_unknown(sql: &str, error: &Error) -> Option<Respelt> {
    let position = error.position().filter(|_| error.code() == Code::INVALID_IDENTIFIER)?;
    let (word, call) = WORDS.iter().find(|(word, _)| error.text() == format!("invalid identifier '{word}'"))?;
    let found = Lexer::new(sql).flatten().find(|lexeme| position_of(lexeme.token.span.start) == position)?;
    let (before, after) = (&sql[..found.bytes.start], &sql[found.bytes.end..]);
    let is_bare = is_word(&found.token.token, word) && !after.trim_start().starts_with('(');
    is_bare.then(|| Respelt { text: [before, call, after].concat(), example: word.to_lowercase() })
}
