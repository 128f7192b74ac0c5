//! Marks out the SQL statements and the expressions in a block.

use sqlparser::tokenizer::Token;

use super::Parser;
use crate::syntax::cursor::{is_any_word, is_word};
use crate::syntax::scripting::nesting::Nesting;
use crate::syntax::scripting::{Action, Fragment, Initial};
use crate::syntax::{Cursor, Source};
use crate::types::{Position, Result};

/// The first words of the statements that may stand in parentheses after `:=`, other than queries.
const STATEMENT_WORDS: &[&str] = &[
    "ALTER", "CALL", "COMMENT", "COPY", "CREATE", "DELETE", "DESC", "DESCRIBE", "DROP", "EXECUTE", "EXPLAIN", "GRANT",
    "INSERT", "LIST", "LS", "MERGE", "REMOVE", "REVOKE", "RM", "SHOW", "TRUNCATE", "UNDROP", "UPDATE", "USE",
];

/// Consumes tokens up to the semicolon, a closing bracket of something outside, or a token outside all brackets and
/// CASE expressions that `is_end` accepts. Returns their text.
fn skim<'a>(cursor: &mut Cursor<'a>, is_end: impl Fn(&Token) -> bool) -> Result<&'a str> {
    let (mut nesting, mut brackets, mut cases, mut follows_dot) = (Nesting::default(), 0_usize, 0_usize, false);
    let skimmed = cursor.with_text(|cursor| {
        loop {
            let tokens = [0, 1, 2].map(|ahead| cursor.peek_token(ahead));
            match tokens[0] {
                Token::EOF => return Ok(()),
                _ if nesting.is_inside() || follows_dot => {}
                Token::SemiColon => return Ok(()),
                Token::LParen | Token::LBracket | Token::LBrace => brackets += 1,
                Token::RParen | Token::RBracket | Token::RBrace if brackets == 0 => return Ok(()),
                Token::RParen | Token::RBracket | Token::RBrace => brackets -= 1,
                token if is_word(token, "CASE") => cases += 1,
                token if cases > 0 && is_word(token, "END") => cases -= 1,
                token if brackets + cases == 0 && is_end(token) => return Ok(()),
                _ => {}
            }
            follows_dot = matches!(tokens, [Token::Period | Token::Colon, Token::Word(_), _]);
            nesting.advance(tokens);
            cursor.next_token();
        }
    });
    skimmed.map(|((), text)| text)
}

impl Parser<'_> {
    fn fragment(&self, text: String, position: Position, parse: fn(&Source) -> Result<()>) -> Result<Fragment> {
        if text.is_empty() {
            return Err(self.cursor.unexpected());
        }
        let fragment = Fragment::new(text, position, &self.settings)?;
        if self.checks_sql {
            fragment.check(&self.settings, parse)?;
        }
        Ok(fragment)
    }

    fn statement_of(&self, text: String, position: Position) -> Result<Fragment> {
        self.fragment(text, position, |source| source.statements().map(drop))
    }

    /// An expression, up to one of these words or a comma.
    pub(super) fn expression(&mut self, ends: &[&str]) -> Result<Fragment> {
        let position = self.cursor.position();
        let text = skim(&mut self.cursor, |token| *token == Token::Comma || is_any_word(token, ends))?;
        self.fragment(text.to_owned(), position, |source| source.expression().map(drop))
    }

    pub(super) fn statement(&mut self) -> Result<Fragment> {
        let (position, text) = (self.cursor.position(), skim(&mut self.cursor, |_| false)?);
        self.statement_of(text.to_owned(), position)
    }

    pub(super) fn enclosed_statement(&mut self) -> Result<Fragment> {
        self.cursor.expect_token(&Token::LParen)?;
        let statement = self.statement()?;
        self.cursor.expect_token(&Token::RParen).map(|()| statement)
    }

    /// A statement, with the INTO clause of a SELECT or a CALL taken out.
    pub(super) fn statement_with_targets(&mut self) -> Result<Action> {
        let position = self.cursor.position();
        let takes_into = ["SELECT", "WITH", "CALL"].iter().any(|word| self.cursor.peek(word));
        let mut text = skim(&mut self.cursor, |token| takes_into && is_word(token, "INTO"))?.to_owned();
        let mut into = Vec::new();
        if self.cursor.eat("INTO") {
            into = self.targets()?;
            // What follows stays on its own line, for the sake of errors.
            let passed = position.line + Position::after(&text).line - 1;
            let breaks = "\n".repeat(self.cursor.position().line.saturating_sub(passed) as usize);
            text.extend([
                if breaks.is_empty() || self.cursor.at_end() { " " } else { &breaks },
                skim(&mut self.cursor, |_| false)?,
            ]);
        }
        Ok(Action::Sql { statement: self.statement_of(text, position)?, into })
    }

    pub(super) fn initial(&mut self) -> Result<Initial> {
        let [open, word, next] = [0, 1, 2].map(|ahead| self.cursor.peek_token(ahead));
        // `(INSERT(text, 1, 2, 'x'))` calls a function, and `(comment || '!')` reads a variable.
        let is_statement = *open == Token::LParen
            && is_any_word(word, STATEMENT_WORDS)
            && matches!(next, Token::Word(_) | Token::SingleQuotedString(_));
        if is_statement {
            self.enclosed_statement().map(Initial::Statement)
        } else if self.cursor.eat("ASYNC") {
            self.enclosed_statement().map(Initial::Async)
        } else {
            self.expression(&[]).map(Initial::Expression)
        }
    }

    pub(super) fn optional_initial(&mut self) -> Result<Option<Initial>> {
        (self.cursor.eat("DEFAULT") || self.cursor.eat_token(&Token::Assignment)).then(|| self.initial()).transpose()
    }

    /// The USING clause of OPEN.
    pub(super) fn using(&mut self) -> Result<Vec<Fragment>> {
        let mut values = Vec::new();
        if self.cursor.eat("USING") {
            self.cursor.expect_token(&Token::LParen)?;
            while values.is_empty() || self.cursor.eat_token(&Token::Comma) {
                values.push(self.expression(&[])?);
            }
            self.cursor.expect_token(&Token::RParen)?;
        }
        Ok(values)
    }
}
