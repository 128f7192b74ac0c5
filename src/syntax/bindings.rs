//! Bind variables where the grammar has no expression, and in batches.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::ParseContext;
use super::cursor::{is_any_word, is_word};
use super::lexer::{Lexeme, Lexer};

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
        let is_values = |it: &Lexeme| matches!(&it.token.token, Token::Word(word) if word.keyword == Keyword::VALUES);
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
