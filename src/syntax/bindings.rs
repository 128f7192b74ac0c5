//! Bind variables: their numbers, their use where the grammar has no expression, and batches of them.

use serde::{Deserialize, Serialize};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::cursor::{is_any_word, is_word};
use super::lexer::{Lexeme, Lexer};
use super::names::name_tokens;
use super::{ParseContext, position_of};
use crate::types::Result;

/// How to read `$1`, which is a column in Snowflake and a parameter in PostgreSQL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub enum Placeholders {
    /// Always a column.
    #[default]
    None,
    /// A parameter up to this number, and a column beyond it.
    Declared(usize),
    /// A parameter, unless the statement reads from a stage or from VALUES.
    Undeclared,
}

/// Rewrites `?`, `:n` and those `$n` that are parameters as `?n`, and returns the highest number.
pub(super) fn number_parameters(lexemes: &mut [Lexeme], placeholders: Placeholders) -> usize {
    let reads_by_position = |pair: &[Lexeme]| match &pair[1].token.token {
        Token::Word(word) if word.keyword == Keyword::VALUES => {
            pair[0].keyword() == Keyword::FROM || pair[0].token.token == Token::LParen
        }
        Token::Word(word) => word.value.starts_with('@') && word.quote_style.is_none(),
        token => *token == Token::LongArrow,
    };
    let dollar_limit = match placeholders {
        Placeholders::Declared(count) => count,
        Placeholders::Undeclared if !lexemes.windows(2).any(reads_by_position) => u16::MAX.into(),
        _ => 0,
    };
    let (mut anonymous, mut highest, mut follows_period) = (0, 0, false);
    for Lexeme { token: TokenWithSpan { token, .. }, .. } in lexemes {
        let number = match &*token {
            Token::Placeholder(name) if name == "?" => {
                anonymous += 1;
                Some(anonymous)
            }
            Token::Placeholder(name) => name[1..].parse::<u16>().ok().map(usize::from),
            Token::Word(word) if word.quote_style.is_none() && !follows_period => {
                word.value.strip_prefix('$').and_then(|n| n.parse().ok()).filter(|n| (1..=dollar_limit).contains(n))
            }
            _ => None,
        };
        follows_period = *token == Token::Period;
        if let Some(number) = number {
            *token = Token::Placeholder(format!("?{number}"));
            highest = highest.max(number);
        }
    }
    highest
}

/// Turns the parameters that stand for a path or an option's value into the strings that they hold.
pub(super) fn fill_options(lexemes: &mut [Lexeme], context: &ParseContext) {
    let starts_with = |words: &[&str]| lexemes.first().is_some_and(|first| is_any_word(&first.token.token, words));
    let takes_paths = starts_with(&["PUT", "GET", "LIST", "LS", "REMOVE", "RM"]);
    let has_body = starts_with(&["CREATE", "ALTER"]);
    if !takes_paths && !has_body && !starts_with(&["COPY"]) {
        return;
    }
    let mut follows_equals = false;
    // What follows AS is kept as text, so it must not seem to work.
    for lexeme in lexemes.iter_mut().take_while(|lexeme| !(has_body && is_word(&lexeme.token.token, "AS"))) {
        let token = &mut lexeme.token.token;
        if let Token::Placeholder(name) = &*token
            && (takes_paths || follows_equals)
            && let Ok(text) = (context.text_of)(name)
        {
            *token = Token::SingleQuotedString(text);
        }
        follows_equals = *token == Token::Eq;
    }
}

/// Replaces `IDENTIFIER(x)` by the name that `x` holds, so that it works wherever a name does.
pub(super) fn expand_identifier_calls(lexemes: Vec<Lexeme>, context: &ParseContext) -> Result<Vec<Lexeme>> {
    if !lexemes.iter().any(|lexeme| is_word(&lexeme.token.token, "IDENTIFIER")) {
        return Ok(lexemes);
    }
    let mut expanded: Vec<Lexeme> = Vec::with_capacity(lexemes.len());
    for lexeme in lexemes {
        expanded.push(lexeme);
        let [.., head, open, argument, close] = expanded.as_slice() else { continue };
        let is_call = open.token.token == Token::LParen
            && close.token.token == Token::RParen
            && is_word(&head.token.token, "IDENTIFIER");
        let text = match &argument.token.token {
            Token::SingleQuotedString(text) if is_call => Ok(text.clone()),
            Token::Placeholder(name) if is_call => (context.text_of)(name),
            Token::Word(word) if is_call && word.value.starts_with('$') => {
                (context.text_of)(&word.value.to_uppercase())
            }
            _ => continue,
        };
        let (span, bytes) = (head.token.span, head.bytes.start..close.bytes.end);
        let tokens = text.and_then(|text| name_tokens(&text)).map_err(|error| error.at(position_of(span.start)))?;
        expanded.truncate(expanded.len() - 4);
        expanded.extend(tokens.into_iter().map(|mut token| {
            if let Token::Word(word) = &mut token {
                // The string is a name whatever it spells, and never a keyword.
                word.keyword = Keyword::NoKeyword;
            }
            Lexeme { token: TokenWithSpan::new(token, span), bytes: bytes.clone() }
        }));
    }
    Ok(expanded)
}

/// An INSERT whose parameters are all in its one row of VALUES, so that a batch can be one statement.
pub struct RepeatableInsert<'a> {
    before: &'a str,
    /// With `?` for each parameter.
    row: String,
    after: &'a str,
    /// Which of a row's values each `?` takes, from 0.
    pub order: Vec<usize>,
}

impl<'a> RepeatableInsert<'a> {
    pub fn find(sql: &'a str) -> Option<Self> {
        let lexemes: Vec<Lexeme> = Lexer::new(sql).map(Result::ok).collect::<Option<_>>()?;
        let is_values = |it: &Lexeme| it.keyword() == Keyword::VALUES;
        let (head, rest) = lexemes.split_at(lexemes.iter().position(is_values)? + 1);
        let mut depth = 0;
        let closes_row = |lexeme: &Lexeme| {
            depth += i32::from(lexeme.token.token == Token::LParen) - i32::from(lexeme.token.token == Token::RParen);
            depth == 0
        };
        let (row, tail) = rest.split_at(rest.iter().position(closes_row)? + 1);
        let is_plain = is_word(&head.first()?.token.token, "INSERT")
            && is_any_word(&head.get(1)?.token.token, &["INTO", "OVERWRITE"])
            && !head.iter().any(|it| matches!(it.token.token, Token::Placeholder(_)))
            && tail.iter().all(|it| matches!(it.token.token, Token::RParen | Token::SemiColon));
        let (start, end) = (row.first().filter(|_| is_plain)?.bytes.start, row.last()?.bytes.end);
        let (mut text, mut order, mut copied, mut anonymous) = (String::new(), Vec::new(), start, 0..);
        for lexeme in row {
            let Token::Placeholder(name) = &lexeme.token.token else { continue };
            order.push(if name == "?" {
                anonymous.next()?
            } else {
                name[1..].parse::<usize>().ok()?.checked_sub(1)?
            });
            text.push_str(&sql[copied..lexeme.bytes.start]);
            text.push('?');
            copied = lexeme.bytes.end;
        }
        text.push_str(&sql[copied..end]);
        Some(Self { before: &sql[..start], row: text, after: &sql[end..], order })
    }

    pub fn repeated(&self, rows: usize) -> String {
        format!("{}{}{}", self.before, vec![self.row.as_str(); rows].join(","), self.after)
    }
}
