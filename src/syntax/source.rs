//! A statement's text and tokens, with IDENTIFIER() expanded and its parameters numbered.

use std::ops::Range;
use std::sync::Arc;

use sqlparser::ast::{Expr, Values};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token};

use super::bindings::{Placeholders, expand_identifier_calls, fill_options, number_parameters};
use super::dialect::SnowflakeSql;
use super::lexer::{Lexeme, Lexer, syntax_error};
use super::long_insert::{self, RowBatch};
use super::scripting::nesting::enclose_block;
use super::size::{check_length, check_size};
use super::{Cursor, Statement};
use crate::types::{Error, Position, Result, Settings};

pub struct ParseContext<'a> {
    pub settings: Arc<Settings>,
    pub placeholders: Placeholders,
    /// The text of `$VARIABLE` or of parameter `?1`, for IDENTIFIER(), a path or an option's value.
    pub text_of: &'a dyn Fn(&str) -> Result<String>,
}

#[derive(Debug)]
pub struct Source {
    text: Arc<str>,
    /// Every parameter is a placeholder `?n`, with `n` from 1.
    lexemes: Vec<Lexeme>,
    /// The rows of a [long INSERT](long_insert), which have no lexemes.
    row_batches: Vec<RowBatch>,
    settings: Arc<Settings>,
    parameter_count: usize,
    pub(super) dialect: SnowflakeSql,
}

pub fn position_of(location: Location) -> Position {
    Position { line: location.line, column: location.column.saturating_sub(1) }
}

impl Source {
    pub fn new(text: Arc<str>, context: &ParseContext) -> Result<Self> {
        check_length(&text)?;
        let (lexemes, row_batches) = match long_insert::set_rows_aside(&text) {
            Some(parts) => parts,
            None => (enclose_block(&text, lex(&text)?), Vec::new()),
        };
        check_size(&lexemes)?;
        let mut lexemes = super::respell::for_sqlparser(lexemes);
        let parameter_count = number_parameters(&mut lexemes, context.placeholders);
        fill_options(&mut lexemes, context);
        let lexemes = expand_identifier_calls(lexemes, context)?;
        Ok(Self {
            text,
            lexemes,
            row_batches,
            settings: Arc::clone(&context.settings),
            parameter_count,
            dialect: SnowflakeSql::default(),
        })
    }

    /// The tokens of a block as they were written. Its statements are read one by one when they run.
    pub(super) fn verbatim(text: Arc<str>, settings: Arc<Settings>) -> Result<Self> {
        let lexemes = check_length(&text).and_then(|()| lex(&text))?;
        Ok(Self {
            text,
            lexemes,
            row_batches: Vec::new(),
            settings,
            parameter_count: 0,
            dialect: SnowflakeSql::default(),
        })
    }

    /// The tokens of a statement that may not be Snowflake's, changed only in that parameters are numbered.
    pub fn foreign(text: &str, placeholders: Placeholders) -> Result<Self> {
        let mut source = Self::verbatim(text.into(), Arc::default())?;
        check_size(&source.lexemes)?;
        source.parameter_count = number_parameters(&mut source.lexemes, placeholders);
        Ok(source)
    }

    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    pub fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor::new(self, self.lexemes.iter().map(|lexeme| lexeme.token.clone()).collect(), &self.settings)
    }

    /// The text as one statement, or as the several of a `->>` chain.
    pub fn statements(&self) -> Result<Vec<Statement>> {
        let mut cursor = self.cursor();
        let mut chain = vec![Statement::parse(&mut cursor)?];
        while cursor.eat_token(&Token::LongArrow) {
            chain.push(Statement::parse(&mut cursor)?);
        }
        while cursor.eat_token(&Token::SemiColon) {}
        cursor.expect_end()?;
        Ok(chain)
    }

    /// If `values` only stands for the rows of a long INSERT, those rows, a batch at a time. Each cell is a literal.
    pub fn rows_set_aside(&self, values: &Values) -> Option<impl Iterator<Item = Result<Values>>> {
        let parse = |batch: &RowBatch| {
            Cursor::new(self, batch.tokens(&self.text), &self.settings)
                .delegate(|parser| parser.parse_values(false, false))
        };
        long_insert::is_stand_in(values).then(|| self.row_batches.iter().map(parse))
    }

    /// The text as one expression.
    pub fn expression(&self) -> Result<Expr> {
        let mut cursor = self.cursor();
        let expression = cursor.expression()?;
        cursor.expect_end().map(|()| expression)
    }

    /// Whether the texts differ only in spacing, comments and the case of unquoted words.
    pub fn means_the_same_as(&self, other: &Self) -> bool {
        let folded = |lexeme: &Lexeme| match &lexeme.token.token {
            Token::Word(word) if word.quote_style.is_none() => word.value.to_uppercase(),
            token => token.to_string(),
        };
        self.lexemes.iter().map(folded).eq(other.lexemes.iter().map(folded))
    }

    /// The text, with `replacement` in place of the token at each of `places`.
    pub fn replacing(&self, places: &[Location], replacement: &str) -> String {
        let mut text = self.text.to_string();
        for lexeme in self.lexemes.iter().rev().filter(|lexeme| places.contains(&lexeme.token.span.start)) {
            text.replace_range(lexeme.bytes.clone(), replacement);
        }
        text
    }

    /// The text that these tokens were read from.
    pub(super) fn slice(&self, tokens: Range<usize>) -> &str {
        match self.lexemes.get(tokens).unwrap_or_default() {
            [] => "",
            [only] => &self.text[only.bytes.clone()],
            [first, .., last] => &self.text[first.bytes.start..last.bytes.end],
        }
    }

    pub(super) fn token_index(&self, location: Location) -> usize {
        self.lexemes.partition_point(|lexeme| lexeme.token.span.start < location)
    }

    /// The syntax error for the token at `index`, or for the end of the text.
    pub(super) fn unexpected(&self, index: usize) -> Error {
        match self.lexemes.get(index) {
            Some(lexeme) => syntax_error(position_of(lexeme.token.span.start), &self.text[lexeme.bytes.clone()]),
            None => {
                let end = self.lexemes.last().map_or(Location::new(1, 1), |last| last.token.span.end);
                syntax_error(position_of(end), "<EOF>")
            }
        }
    }

    /// The text of each item of the SELECT that starts at `select`, which names an item that has no alias.
    pub fn select_item_texts(&self, select: Location) -> Vec<&str> {
        use Keyword::*;
        let keyword_at = |index: usize| self.lexemes.get(index).map_or(NoKeyword, Lexeme::keyword);
        let mut start = self.token_index(select) + 1;
        start += usize::from(matches!(keyword_at(start), DISTINCT | ALL));
        start += if keyword_at(start) == TOP { 2 } else { 0 };
        let (mut items, mut depth, mut index) = (Vec::new(), 0_usize, start);
        while let Some(lexeme) = self.lexemes.get(index) {
            let follows_path = matches!(self.lexemes[index - 1].token.token, Token::Period | Token::Colon);
            let ends_list = match lexeme.keyword() {
                _ if follows_path => false,
                FROM if matches!(keyword_at(index + 1), FIRST | LAST) => {
                    !matches!(keyword_at(index + 2), OVER | IGNORE | RESPECT)
                }
                FROM => keyword_at(index - 1) != DISTINCT,
                GROUP => keyword_at(index - 1) != WITHIN,
                WHERE | HAVING | QUALIFY | ORDER | UNION | INTERSECT | MINUS | EXCEPT | INTO => true,
                LIMIT | OFFSET | FETCH => index > start,
                _ => matches!(lexeme.token.token, Token::SemiColon | Token::LongArrow | Token::RParen),
            };
            match lexeme.token.token {
                _ if depth == 0 && ends_list => break,
                Token::Comma if depth == 0 => items.push(self.slice(std::mem::replace(&mut start, index + 1)..index)),
                Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
                Token::RParen | Token::RBracket | Token::RBrace => depth = depth.saturating_sub(1),
                _ => {}
            }
            index += 1;
        }
        items.push(self.slice(start..index));
        items
    }
}

const TYPICAL_TOKEN_BYTES: usize = 4;

fn lex(text: &str) -> Result<Vec<Lexeme>> {
    // Growing the list of a long statement would copy it again and again.
    let mut lexemes = Vec::with_capacity(text.len() / TYPICAL_TOKEN_BYTES);
    Lexer::new(text).try_for_each(|lexeme| lexeme.map(|lexeme| lexemes.push(lexeme))).map(|()| lexemes)
}
