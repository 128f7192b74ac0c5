//! Changes to a statement's tokens, for syntax that sqlparser's dialects have no hook for.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::cursor::is_any_word;
use super::lexer::{Lexeme, Lexer};
use super::names::is_reserved;
use super::table_clause::MARK;

const JOIN_KINDS: &[&str] = &["CROSS", "FULL", "INNER", "LEFT", "OUTER", "RIGHT"];

/// Clauses that follow a table, with the words that their parentheses can start with.
const TABLE_CLAUSES: &[(&str, &[&str])] = &[
    ("MATCH_RECOGNIZE", &["PARTITION", "ORDER", "MEASURES", "ONE", "ALL", "AFTER", "PATTERN"]),
    ("RESAMPLE", &["USING"]),
];

/// The tokens around one place in a statement.
struct Place<'a> {
    lexemes: &'a [Lexeme],
    index: usize,
}

impl Place<'_> {
    fn token(&self, offset: isize) -> &Token {
        let lexeme = self.index.checked_add_signed(offset).and_then(|index| self.lexemes.get(index));
        lexeme.map_or(&Token::EOF, |lexeme| &lexeme.token.token)
    }

    fn is(&self, offset: isize, words: &[&str]) -> bool {
        is_any_word(self.token(offset), words)
    }

    /// `FIRST(t)` or `LAST(t)`.
    fn is_read_order(&self) -> bool {
        self.is(0, &["FIRST", "LAST"])
            && matches!([1, 2, 3].map(|offset| self.token(offset)), [Token::LParen, Token::Word(_), Token::RParen])
    }

    /// The RUNNING or FINAL of `FINAL SUM(x)`.
    fn is_frame_prefix(&self) -> bool {
        self.is(0, &["RUNNING", "FINAL"])
            && matches!([self.token(1), self.token(2)], [Token::Word(name), Token::LParen] if !is_reserved(name))
            && !self.is(1, &["PATTERN"])
    }

    /// The parenthesis of `INTO t (WITH ...`, which sqlparser takes for the start of a column list.
    fn opens_inserted_query(&self) -> bool {
        let name_start = || (1..=5).step_by(2).find(|back| *self.token(-back - 1) != Token::Period);
        *self.token(0) == Token::LParen
            && self.is(1, &["WITH"])
            && name_start()
                .is_some_and(|back| self.is(-back - 1, &["INTO"]) && self.is(-back - 2, &["INSERT", "OVERWRITE"]))
    }

    /// The second period of `db..t.column`. sqlparser reads `db..t` only as the name of a table.
    fn skips_schema(&self) -> bool {
        use Token::{Period, Word};
        matches!([-2, -1, 0, 1, 2].map(|offset| self.token(offset)), [Word(_), Period, Period, Word(_), Period])
    }

    fn table_clause(&self) -> Option<&'static str> {
        let is_here = |(clause, starts): &&(&str, &[&str])| self.is(0, &[clause]) && self.is(2, starts);
        (*self.token(1) == Token::LParen).then(|| TABLE_CLAUSES.iter().find(is_here))?.map(|(clause, _)| *clause)
    }

    /// The index of the parenthesis that closes the one after this token.
    fn closing_parenthesis(&self) -> Option<usize> {
        let mut depth = 0;
        (self.index + 1..self.lexemes.len()).find(|index| {
            let token = &self.lexemes[*index].token.token;
            depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
            depth == 0
        })
    }
}

/// Makes all of the changes in one pass.
///
/// A directed join's hints choose the order of work and never the rows, so they are left out.
pub(super) fn for_sqlparser(mut lexemes: Vec<Lexeme>) -> Vec<Lexeme> {
    let (mut index, mut directed_join) = (0, None);
    while index < lexemes.len() {
        let place = Place { lexemes: &lexemes, index };
        if let Some(clause) = place.table_clause()
            && let Some(end) = place.closing_parenthesis()
        {
            wrap_table_clause(&mut lexemes, clause, index, end);
        } else if place.is(0, &["DIRECTED"]) && place.is(1, &["JOIN"]) && place.is(-1, JOIN_KINDS) {
            directed_join = Some(index);
            lexemes.remove(index);
        } else if place.is_read_order() && directed_join.is_some_and(|join| is_one_level(&lexemes[join..index])) {
            directed_join = None;
            lexemes.drain(index..index + 4);
            continue;
        } else if place.skips_schema() {
            let added = beside(&lexemes[index], "PUBLIC");
            lexemes.splice(index..index, added);
        } else if place.opens_inserted_query() {
            let added = beside(&lexemes[index], "SELECT * FROM");
            lexemes.splice(index..index, added);
        }
        index += 1;
    }
    lexemes
}

/// Whether the tokens end within the very parentheses that they start in.
fn is_one_level(lexemes: &[Lexeme]) -> bool {
    let depth = lexemes.iter().try_fold(0_usize, |depth, lexeme| match lexeme.token.token {
        Token::LParen => Some(depth + 1),
        Token::RParen => depth.checked_sub(1),
        _ => Some(depth),
    });
    depth == Some(0)
}

/// The tokens of `text`, each in the place of `lexeme`.
fn beside(lexeme: &Lexeme, text: &str) -> Vec<Lexeme> {
    let placed = |own: Lexeme| Lexeme {
        token: TokenWithSpan::new(own.token.token, lexeme.token.span),
        bytes: lexeme.bytes.clone(),
    };
    Lexer::new(text).flatten().map(placed).collect()
}

/// See [`table_clause`](super::table_clause). `start` is the clause's name and `end` its closing parenthesis.
fn wrap_table_clause(lexemes: &mut Vec<Lexeme>, clause: &str, start: usize, end: usize) {
    let mut pattern_end = 0;
    for index in start..end {
        let place = Place { lexemes, index };
        let respelt = match place.token(0) {
            _ if index == start => Token::make_word(clause, Some(MARK)),
            Token::Placeholder(_) if index < pattern_end => Token::Question,
            _ if index < pattern_end => continue,
            _ if place.is(0, &["PATTERN"]) && *place.token(1) == Token::LParen => {
                pattern_end = place.closing_parenthesis().unwrap_or_default();
                continue;
            }
            Token::Word(word) if place.is_frame_prefix() => Token::make_word(&word.value.to_uppercase(), Some(MARK)),
            _ => continue,
        };
        lexemes[index].token.token = respelt;
    }
    let (before, after) = (beside(&lexemes[start], "UNPIVOT ("), beside(&lexemes[end], "FOR _ IN (_))"));
    lexemes.splice(end + 1..end + 1, after);
    lexemes.splice(start..start, before);
}
