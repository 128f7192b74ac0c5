//! Finds where a block that is not quoted begins and ends, without parsing it.
//!
//! The semicolons within such a block do not end its statement. The words that open and close blocks are not
//! reserved, so they count only where a statement can start: after a semicolon, THEN, DO and the like, or after the
//! AS of a task or a procedure.

use sqlparser::ast::DollarQuotedString;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::syntax::cursor::{is_any_word, is_word};
use crate::syntax::lexer::Lexeme;

/// What may follow a BEGIN that opens a transaction. PostgreSQL's drivers send the later ones.
const TRANSACTION_WORDS: &[&str] = &["TRANSACTION", "WORK", "NAME", "ISOLATION", "READ", "DEFERRABLE", "NOT"];
/// `CREATE OR REPLACE TEMPORARY SECURE PROCEDURE`.
const LONGEST_HEAD: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Open {
    Declarations,
    /// A block's body or a CASE statement, either of which a bare END closes.
    Body,
}

#[derive(Debug, Default)]
pub(in crate::syntax) struct Nesting {
    open: Vec<Open>,
    /// Tokens since a statement could last start.
    length: usize,
    case_expressions: usize,
    /// The statement is about a task or a routine, so a block may follow its AS.
    has_body: bool,
    /// The last token makes the next word a field or a variable.
    follows_dot: bool,
}

/// Whether BEGIN opens a block, given the two tokens after it.
pub(super) fn begins_block(next: &Token, then: &Token) -> bool {
    *then == Token::Assignment
        || !(matches!(next, Token::EOF | Token::SemiColon) || is_any_word(next, TRANSACTION_WORDS))
}

impl Nesting {
    pub fn is_inside(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn only_declares(&self) -> bool {
        self.open == [Open::Declarations]
    }

    /// Takes in the first of these tokens. The others follow it, and are `Token::EOF` at the end.
    pub fn advance(&mut self, [token, next, then]: [&Token; 3]) {
        let follows_dot = std::mem::replace(&mut self.follows_dot, matches!(token, Token::Period | Token::Colon));
        let starts_statement = match token {
            Token::SemiColon => {
                (self.case_expressions, self.has_body) = (0, false);
                true
            }
            Token::Word(_) if !follows_dot => self.read_word(token, next, then),
            _ => false,
        };
        self.length = if starts_statement { 0 } else { self.length + 1 };
    }

    /// Returns whether a statement can start after the word.
    fn read_word(&mut self, word: &Token, next: &Token, then: &Token) -> bool {
        let (is, is_first) = (|expected| is_word(word, expected), self.length == 0 && *next != Token::Assignment);
        if is_first && is("DECLARE") {
            self.open.push(Open::Declarations);
            self.has_body = false;
            return true;
        }
        if is_first && is("BEGIN") && begins_block(next, then) {
            if !std::mem::take(&mut self.has_body) {
                self.open.pop_if(|open| *open == Open::Declarations);
            }
            self.open.push(Open::Body);
            return true;
        }
        if is("SELECT") {
            self.has_body = false;
        } else if self.length < LONGEST_HEAD && is_any_word(word, &["TASK", "PROCEDURE", "FUNCTION"]) {
            self.has_body = true;
        }
        if (self.has_body && is("AS")) || (self.length == 1 && is("IMMEDIATE")) {
            return true;
        }
        self.is_inside() && self.read_word_in_block(word, next, is_first)
    }

    fn read_word_in_block(&mut self, word: &Token, next: &Token, is_first: bool) -> bool {
        match (is_word(word, "CASE"), is_word(word, "END")) {
            (true, _) if is_first => self.open.push(Open::Body),
            // The CASE of END CASE counts too, until the semicolon that follows it.
            (true, _) => self.case_expressions += 1,
            (_, true) if self.case_expressions > 0 => self.case_expressions -= 1,
            (_, true) if is_first && !is_any_word(next, &["IF", "FOR", "LOOP", "WHILE", "REPEAT"]) => {
                _ = self.open.pop()
            }
            _ => return self.case_expressions == 0 && is_any_word(word, &["THEN", "ELSE", "DO", "LOOP", "REPEAT"]),
        }
        false
    }
}

pub(in crate::syntax) fn token_of(lexeme: Option<&Lexeme>) -> &Token {
    lexeme.map_or(&Token::EOF, |lexeme| &lexeme.token.token)
}

/// Makes one token of a statement's block, so that its `?` and IDENTIFIER() wait until the block runs. The lexer
/// yields no other token of that kind.
pub(in crate::syntax) fn enclose_block(text: &str, mut lexemes: Vec<Lexeme>) -> Vec<Lexeme> {
    let (mut nesting, mut first) = (Nesting::default(), None);
    let closing = (0..lexemes.len()).find(|&index| {
        nesting.advance([0, 1, 2].map(|ahead| token_of(lexemes.get(index + ahead))));
        first = first.or(nesting.is_inside().then_some(index));
        first.is_some() && !nesting.is_inside()
    });
    if let Some(first) = first {
        let last = closing.unwrap_or(lexemes.len() - 1);
        let bytes = lexemes[first].bytes.start..lexemes[last].bytes.end;
        let token = Token::DollarQuotedString(DollarQuotedString { value: text[bytes.clone()].to_owned(), tag: None });
        let span = lexemes[first].token.span.union(&lexemes[last].token.span);
        lexemes.splice(first..=last, [Lexeme { token: TokenWithSpan::new(token, span), bytes }]);
    }
    lexemes
}
