//! A long `INSERT ... VALUES` of nothing but literals, whose rows stay text until they are bound, a batch at a time.
//! As tokens and a tree, all at once, they would take eighty times their size.

use std::ops::Range;

use sqlparser::ast::{Expr, Value, ValueWithSpan, Values};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::cursor::{is_any_word, is_word};
use super::lexer::{Lexeme, Lexer};
use crate::types::limits::BATCH_ROWS;

/// A shorter statement gains nothing.
const LEAST_BYTES: usize = 32 << 10;
/// The parameter that stands for the rows. No text can spell it, and binding it as a parameter fails.
const STAND_IN: &str = "?rows";

/// Some rows, with the commas between them.
#[derive(Debug)]
pub(super) struct RowBatch {
    bytes: Range<usize>,
    start: Location,
}

impl RowBatch {
    pub fn tokens(&self, text: &str) -> Vec<TokenWithSpan> {
        Lexer::within(text, self.bytes.clone(), self.start).flatten().map(|lexeme| lexeme.token).collect()
    }
}

/// The statement with one row that stands for all, and those rows. `None` for any other statement.
pub(super) fn set_rows_aside(text: &str) -> Option<(Vec<Lexeme>, Vec<RowBatch>)> {
    if text.len() < LEAST_BYTES {
        return None;
    }
    let mut lexer = Lexer::new(text);
    let (mut lexemes, mut batches) = (head(&mut lexer)?, Vec::<RowBatch>::new());
    for row in 0.. {
        let (open, close) = literal_row(&mut lexer)?;
        if row % BATCH_ROWS == 0 {
            batches.push(RowBatch { bytes: open.bytes.clone(), start: open.token.span.start });
        }
        batches.last_mut()?.bytes.end = close.bytes.end;
        if row == 0 {
            let token = TokenWithSpan::new(Token::Placeholder(STAND_IN.into()), open.token.span);
            lexemes.extend([open.clone(), Lexeme { token, bytes: open.bytes }]);
        }
        match lexer.next().transpose().ok()?.map(|lexeme| lexeme.token.token) {
            Some(Token::Comma) => continue,
            Some(Token::SemiColon) | None if lexer.next().is_none() => lexemes.push(close),
            _ => return None,
        }
        break;
    }
    Some((lexemes, batches))
}

pub(super) fn is_stand_in(values: &Values) -> bool {
    let first = values.rows.first().and_then(|row| row.first());
    matches!(first, Some(Expr::Value(ValueWithSpan { value: Value::Placeholder(name), .. })) if name == STAND_IN)
}

/// `INSERT [OVERWRITE] INTO name [(columns)] VALUES`.
fn head(lexer: &mut Lexer) -> Option<Vec<Lexeme>> {
    let (mut lexemes, mut is_in_list) = (Vec::<Lexeme>::new(), false);
    while !lexemes.last().is_some_and(|last| is_word(&last.token.token, "VALUES")) {
        let lexeme = lexer.next()?.ok()?;
        let (token, last) = (&lexeme.token.token, lexemes.last().map_or(&Token::EOF, |last| &last.token.token));
        let fits = match (last, token) {
            (Token::EOF, _) => is_word(token, "INSERT"),
            _ if lexemes.len() == 1 => is_word(token, "INTO") || is_word(token, "OVERWRITE"),
            _ if is_word(last, "OVERWRITE") => is_word(token, "INTO"),
            _ if is_word(token, "VALUES") => !is_in_list && !is_word(last, "INTO") && *last != Token::Period,
            (Token::Period | Token::LParen | Token::Comma, Token::Word(_)) => true,
            (_, Token::Word(_)) => is_word(last, "INTO"),
            (Token::Word(_), Token::LParen) => !is_in_list,
            (Token::Word(_), Token::Comma | Token::RParen) => is_in_list,
            (Token::Word(_), Token::Period) => true,
            _ => false,
        };
        is_in_list = *token == Token::LParen || is_in_list && *token != Token::RParen;
        lexemes.push(fits.then_some(lexeme)?);
    }
    Some(lexemes)
}

/// Steps over a row, and returns its two parentheses.
fn literal_row(lexer: &mut Lexer) -> Option<(Lexeme, Lexeme)> {
    let mut next = || lexer.next()?.ok();
    let open = next().filter(|open| open.token.token == Token::LParen)?;
    loop {
        let is_literal = match next()?.token.token {
            Token::Number(..) | Token::SingleQuotedString(_) | Token::HexStringLiteral(_) => true,
            Token::Minus => matches!(next()?.token.token, Token::Number(..)),
            word => is_any_word(&word, &["NULL", "TRUE", "FALSE"]),
        };
        let after = next().filter(|_| is_literal)?;
        match after.token.token {
            Token::Comma => {}
            Token::RParen => return Some((open, after)),
            _ => return None,
        }
    }
}
