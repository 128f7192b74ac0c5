//! PostgreSQL's spellings of things that Snowflake has, rewritten as Snowflake's.
//!
//! Drivers and BI tools that speak the PostgreSQL protocol generate these. Each is an error in Snowflake, so no
//! statement that runs there changes its meaning here. What both dialects accept, such as `::numeric`, is left alone.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use sqlparser::tokenizer::Token;

use super::cursor::{is_any_word, is_word};
use super::first_word;
use super::lexer::{Lexeme, Lexer};
use super::names::is_reserved;
use crate::types::limits::MAX_NESTING_DEPTH;
use crate::types::quote_literal;

/// PostgreSQL's tokens, and Snowflake's text in which `#1` is what the first hole matched.
///
/// The hole `?` is an expression without a comma, and the others are one token: `$word`, `$string`, `$hex` for a
/// string that starts with `\x`, `$plain` for one without a backslash, `$value` for a string or a parameter, `$unit`
/// for a string such as `' day'`, `$span` for one such as `'15 minutes'`, `$field` for a word such as `days`,
/// and `$type` for a name in [`TYPES`]. `$version` is that word and `$setting` a setting's name, and each stands for
/// its value.
const SPELLINGS: &[(&str, &str)] = &[
    ("$hex::BYTEA", "TO_BINARY(SUBSTR(#1, 3), 'HEX')"),
    ("$plain::BYTEA", "TO_BINARY(#1, 'UTF-8')"),
    ("$value::JSON", "PARSE_JSON(#1)"),
    ("$value::JSONB", "PARSE_JSON(#1)"),
    ("$string::INTERVAL", "INTERVAL #1"),
    ("::$type", "::#1"),
    ("CAST(? AS $type)", "CAST(#1 AS #2)"),
    ("CAST(? AS JSON)", "PARSE_JSON(#1)"),
    ("CAST(? AS JSONB)", "PARSE_JSON(#1)"),
    ("TIME WITHOUT TIME ZONE", "TIME"),
    ("$version()", "#1"),
    ("CURRENT_SETTING($setting)", "#1"),
    ("CURRENT_SETTING($setting, ?)", "#1"),
    ("NOW()", "CURRENT_TIMESTAMP()"),
    ("LOG(?)", "LOG(10, #1)"),
    ("STRPOS(?, ?)", "POSITION(#2, #1)"),
    ("TEXTCAT(?, ?)", "CONCAT(#1, #2)"),
    ("BTRIM(", "TRIM("),
    ("TRIM(LEADING FROM ?)", "LTRIM(#1)"),
    ("TRIM(TRAILING FROM ?)", "RTRIM(#1)"),
    ("TRIM(BOTH FROM ?)", "TRIM(#1)"),
    ("TRIM(LEADING ? FROM ?)", "LTRIM(#2, #1)"),
    ("TRIM(TRAILING ? FROM ?)", "RTRIM(#2, #1)"),
    ("TRIM(BOTH ? FROM ?)", "TRIM(#2, #1)"),
    ("SUBSTRING(? FROM ? FOR ?)", "SUBSTRING(#1, #2, #3)"),
    ("SUBSTRING(? FROM ?)", "SUBSTRING(#1, #2)"),
    ("SUBSTRING(? FOR ?)", "SUBSTRING(#1, 1, #2)"),
    ("OVERLAY(? PLACING ? FROM ? FOR ?)", "INSERT(#1, #3, #4, #2)"),
    ("EXTRACT(ISODOW FROM", "EXTRACT(DAYOFWEEKISO FROM"),
    ("TO_TIMESTAMP($string, 'YYYY-MM-DD HH24:MI:SS.US')", "TO_TIMESTAMP(#1, 'YYYY-MM-DD HH24:MI:SS.FF6')"),
    ("(CAST(? || $unit AS INTERVAL) + ?)", "DATEADD(#2, #1, #3)"),
    ("(? + MAKE_INTERVAL($field := ?))", "DATEADD(#2, #3, #1)"),
    ("INTERVAL $span *", "INTERVAL #1 *"),
    ("* INTERVAL $span", "* INTERVAL #1"),
    ("+ (INTERVAL $string)", "+ INTERVAL #1"),
    ("- (INTERVAL $string)", "- INTERVAL #1"),
    ("COUNT(*) FILTER (WHERE ?)", "COUNT(IFF(#1, 1, NULL))"),
    ("$word(DISTINCT ?) FILTER (WHERE ?)", "#1(DISTINCT IFF(#3, #2, NULL))"),
    ("$word(?) FILTER (WHERE ?)", "#1(IFF(#3, #2, NULL))"),
    ("BOOL_AND(", "BOOLAND_AGG("),
    ("BOOL_OR(", "BOOLOR_AGG("),
    // LISTAGG of no rows is empty where STRING_AGG is NULL.
    ("STRING_AGG(?, $string ORDER BY ?)", "IFF(COUNT(#1) > 0, LISTAGG(#1, #2) WITHIN GROUP (ORDER BY #3), NULL)"),
    ("STRING_AGG(?, $string)", "IFF(COUNT(#1) > 0, LISTAGG(#1, #2), NULL)"),
];

/// The same for the columns of a CREATE TABLE.
const COLUMN_SPELLINGS: &[(&str, &str)] = &[
    ("$word $type", "#1 #2"),
    ("$word JSON", "#1 VARIANT"),
    ("$word JSONB", "#1 VARIANT"),
    ("$word SERIAL", "#1 INTEGER AUTOINCREMENT"),
    ("$word BIGSERIAL", "#1 INTEGER AUTOINCREMENT"),
];

const TYPES: &[(&str, &str)] = &[
    ("INT2", "SMALLINT"),
    ("INT4", "INTEGER"),
    ("INT8", "BIGINT"),
    ("BOOL", "BOOLEAN"),
    ("BYTEA", "BINARY"),
    ("BPCHAR", "VARCHAR"),
];

const FIELDS: &[&str] = &["secs", "mins", "hours", "days", "weeks", "months", "years"];
const UNITS: &[&str] = &[" second", " minute", " hour", " day", " week", " month", " year"];

/// A word from each spelling here and in `session_words`, to pass over most statements without reading them.
const SIGNS: &str = r"(?ix-u)
    \b(bytea|jsonb?|(make_)?interval|int[248]|bool|bpchar|without|now|log|strpos|textcat|btrim
    |leading|trailing|both|substring|overlay|isodow|SS\.US|filter|bool_and|bool_or|string_agg|(big)?serial
    |current_setting|session_user|current_catalog|current_schema)\b|\bversion\s*\(";

/// What a statement's spelling depends on.
pub struct Surroundings<'a> {
    /// Whether the user has a function of this name.
    pub is_defined: &'a dyn Fn(&str) -> bool,
    /// The value of one of PostgreSQL's settings.
    pub setting: &'a dyn Fn(&str) -> Option<String>,
    pub version: &'a str,
}

pub struct Respelt {
    pub text: String,
    /// One of the spellings that were replaced.
    pub example: String,
}

pub fn may_need_respelling(sql: &str) -> bool {
    static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(SIGNS).ok());
    REGEX.as_ref().is_some_and(|signs| signs.is_match(sql))
}

/// `None` if the statement is Snowflake's already.
pub fn respell(sql: &str, around: &Surroundings) -> Option<Respelt> {
    let lexemes: Vec<_> = Lexer::new(sql).try_collect().ok()?;
    let has = |word| lexemes.iter().any(|lexeme| is_word(&lexeme.token.token, word));
    let defines_columns = match first_word(sql).as_deref() {
        None | Some("SELECT" | "WITH" | "INSERT" | "UPDATE" | "DELETE" | "MERGE") => false,
        Some("CREATE") if lexemes.iter().take(5).any(|lexeme| is_word(&lexeme.token.token, "TABLE")) => !has("SELECT"),
        Some(_) => return None,
    };
    // Moving a `?` would change its number.
    if lexemes.iter().any(|lexeme| matches!(&lexeme.token.token, Token::Placeholder(name) if name == "?")) {
        return None;
    }
    let mut speller = Speller { sql, lexemes: &lexemes, around, defines_columns, example: None };
    let text = speller.text(0..lexemes.len(), 0)?;
    Some(Respelt { text, example: speller.example? })
}

struct Spelling {
    written: &'static str,
    pattern: Vec<Token>,
    replacement: &'static str,
    is_for_columns: bool,
}

fn spellings() -> &'static [Spelling] {
    static ALL: LazyLock<Vec<Spelling>> = LazyLock::new(|| {
        let read = |is_for_columns: bool| {
            move |&(written, replacement): &(&'static str, &'static str)| {
                let pattern = Lexer::new(written).flatten().map(|lexeme| lexeme.token.token).collect();
                Spelling { written, pattern, replacement, is_for_columns }
            }
        };
        SPELLINGS.iter().map(read(false)).chain(COLUMN_SPELLINGS.iter().map(read(true))).collect()
    });
    &ALL
}

/// What a hole matched.
enum Filler {
    Tokens(Range<usize>),
    Word(&'static str),
    Text(String),
}

struct Speller<'a> {
    sql: &'a str,
    lexemes: &'a [Lexeme],
    around: &'a Surroundings<'a>,
    defines_columns: bool,
    example: Option<String>,
}

impl Speller<'_> {
    fn token(&self, index: usize) -> &Token {
        self.lexemes.get(index).map_or(&Token::EOF, |lexeme| &lexeme.token.token)
    }

    /// The tokens respelt, with the spaces and comments between them. `None` if they nest or grow beyond reason.
    fn text(&mut self, tokens: Range<usize>, depth: usize) -> Option<String> {
        let (mut text, mut index) = (String::new(), tokens.start);
        while index < tokens.end {
            let bytes = self.lexemes[index].bytes.clone();
            if index > tokens.start {
                text += &self.sql[self.lexemes[index - 1].bytes.end..bytes.start];
            }
            let found =
                spellings().iter().find_map(|spelling| Some((spelling, self.fit(spelling, index..tokens.end)?)));
            let Some((spelling, (fillers, end))) = found else {
                text += &self.sql[bytes];
                index += 1;
                continue;
            };
            let mut pieces = spelling.replacement.split('#');
            // A replacement may start with a word where the original started with a bracket.
            text += if text.ends_with(|c: char| c.is_alphanumeric()) && self.token(index) == &Token::LParen {
                " "
            } else {
                ""
            };
            text += pieces.next()?;
            for piece in pieces {
                let (digit, rest) = piece.split_at(1);
                match fillers.get(digit.parse::<usize>().ok()? - 1)? {
                    Filler::Word(word) => text += word,
                    Filler::Text(own) => text += own,
                    Filler::Tokens(_) if depth == MAX_NESTING_DEPTH || text.len() > 100 * self.sql.len() => {
                        return None;
                    }
                    Filler::Tokens(inner) => text += &self.text(inner.clone(), depth + 1)?,
                }
                text += rest;
            }
            let written = &self.sql[bytes.start..self.lexemes[end - 1].bytes.end];
            let example = if written.len() <= 2 * spelling.written.len() { written } else { spelling.written };
            self.example.get_or_insert_with(|| example.to_owned());
            index = end;
        }
        Some(text)
    }

    /// What fills the holes, and where the match ends, if the tokens start with this spelling.
    fn fit(&self, spelling: &Spelling, tokens: Range<usize>) -> Option<(Vec<Filler>, usize)> {
        let before = tokens.start.checked_sub(1).map_or(&Token::EOF, |index| self.token(index));
        let starts_column = self.defines_columns && matches!(before, Token::LParen | Token::Comma);
        if (spelling.is_for_columns && !starts_column)
            || matches!(before, Token::Period | Token::Colon) && self.is_call(tokens.start)
        {
            return None;
        }
        let (mut fillers, mut index) = (Vec::new(), tokens.start);
        for (place, wanted) in spelling.pattern.iter().enumerate() {
            let start = index;
            index += 1;
            match wanted {
                Token::Placeholder(_) => {
                    index = self.expression_end(start, spelling.pattern.get(place + 1)?)?;
                    fillers.push(Filler::Tokens(start..index));
                }
                Token::Word(hole) if hole.value.starts_with('$') => fillers.push(self.filler(&hole.value, start)?),
                _ if is_same(self.token(start), wanted) => {}
                _ => return None,
            }
        }
        let is_users = || match &spelling.pattern[..] {
            [Token::Word(_), Token::LParen, ..] if self.names_a_table(before, index) => true,
            [Token::Word(name), Token::LParen, ..] => (self.around.is_defined)(&name.value),
            _ => false,
        };
        (index <= tokens.end && !is_users()).then_some((fillers, index))
    }

    /// Whether what looks like a call is a table and its columns: `INTO log (line)`, `t log (n)` or `log (n) AS (`.
    fn names_a_table(&self, before: &Token, end: usize) -> bool {
        let can_start_value = match before {
            Token::Word(word) if is_reserved(word) => !is_any_word(before, &["TABLE", "EXISTS", "INTO", "AS"]),
            Token::Word(_) => is_any_word(before, &["CASE", "WHEN", "DEFAULT", "PLACING"]),
            _ => *before != Token::RParen,
        };
        !can_start_value || (is_word(self.token(end), "AS") && self.is_call(end))
    }

    fn is_call(&self, index: usize) -> bool {
        *self.token(index + 1) == Token::LParen
    }

    /// The place of the first `next` outside brackets, if an expression leads up to it.
    fn expression_end(&self, start: usize, next: &Token) -> Option<usize> {
        let mut depth = 0_usize;
        for index in start..self.lexemes.len() {
            match self.token(index) {
                token if depth == 0 && is_same(token, next) => return Some(index).filter(|end| *end > start),
                Token::Comma if depth == 0 => return None,
                Token::LParen | Token::LBracket | Token::LBrace if depth == MAX_NESTING_DEPTH => return None,
                Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
                Token::RParen | Token::RBracket | Token::RBrace => depth = depth.checked_sub(1)?,
                _ => {}
            }
        }
        None
    }

    fn filler(&self, hole: &str, index: usize) -> Option<Filler> {
        let fits = match (hole, self.token(index)) {
            ("$type", token) => {
                return TYPES.iter().find(|(name, _)| is_word(token, name)).map(|(_, own)| Filler::Word(own));
            }
            ("$version", token) if is_word(token, "VERSION") && !(self.around.is_defined)("VERSION") => {
                return Some(Filler::Text(quote_literal(self.around.version)));
            }
            ("$setting", Token::SingleQuotedString(name)) => {
                return (self.around.setting)(name).map(|value| Filler::Text(quote_literal(&value)));
            }
            ("$span", Token::SingleQuotedString(text)) => return span(text).map(Filler::Text),
            ("$field", token) => return FIELDS.iter().find(|name| is_word(token, name)).map(|name| Filler::Word(name)),
            ("$unit", Token::SingleQuotedString(text)) => {
                return UNITS.iter().find(|unit| *unit == text).map(|unit| Filler::Word(unit.trim_start()));
            }
            ("$word", token @ Token::Word(word)) => !is_reserved(word) && !is_word(token, "CONSTRAINT"),
            ("$string" | "$value", Token::SingleQuotedString(_)) => true,
            ("$value", Token::Word(word)) => word.quote_style.is_none() && word.value.starts_with('$'),
            ("$hex", Token::SingleQuotedString(text)) => text.starts_with(r"\x"),
            ("$plain", Token::SingleQuotedString(text)) => !text.contains('\\'),
            _ => false,
        };
        fits.then_some(Filler::Tokens(index..index + 1))
    }
}

/// `15 minutes` as `'15' MINUTE`, the form of an interval that can be multiplied.
fn span(text: &str) -> Option<String> {
    let (count, unit) = text.split_once(' ')?;
    let (count, unit) = (count.parse::<i64>().ok()?, unit.to_uppercase());
    let unit = unit.strip_suffix('S').unwrap_or(&unit);
    ["SECOND", "MINUTE", "HOUR", "DAY"].contains(&unit).then(|| format!("'{count}' {unit}"))
}

fn is_same(token: &Token, wanted: &Token) -> bool {
    match wanted {
        Token::Word(word) => is_word(token, &word.value),
        _ => token == wanted,
    }
}
