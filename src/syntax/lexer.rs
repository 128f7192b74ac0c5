//! Snowflake's lexical rules. sqlparser's tokenizer has other string escapes, takes the `//` and `/*` of a
//! path for comments, and does not say which bytes a token came from.

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Word};

use crate::types::limits::MAX_IDENTIFIER_CHARS;
use crate::types::{Code, Error, Position, Result};

/// Longer symbols come before those that they start with.
const SYMBOLS: &[(&str, Token)] = &[
    (",", Token::Comma),
    ("(", Token::LParen),
    (")", Token::RParen),
    ("->>", Token::LongArrow),
    ("->", Token::Arrow),
    ("=>", Token::RArrow),
    ("::", Token::DoubleColon),
    (":=", Token::Assignment),
    ("<=", Token::LtEq),
    (">=", Token::GtEq),
    ("<>", Token::Neq),
    ("!=", Token::Neq),
    ("||", Token::StringConcat),
    ("=", Token::Eq),
    ("<", Token::Lt),
    (">", Token::Gt),
    ("+", Token::Plus),
    ("-", Token::Minus),
    ("*", Token::Mul),
    ("/", Token::Div),
    ("%", Token::Mod),
    (".", Token::Period),
    (":", Token::Colon),
    (";", Token::SemiColon),
    ("[", Token::LBracket),
    ("]", Token::RBracket),
    ("{", Token::LBrace),
    ("}", Token::RBrace),
];

#[derive(Debug, Clone)]
pub struct Lexeme {
    pub token: TokenWithSpan,
    pub bytes: Range<usize>,
}

impl Lexeme {
    pub fn keyword(&self) -> Keyword {
        match &self.token.token {
            Token::Word(word) => word.keyword,
            _ => Keyword::NoKeyword,
        }
    }
}

/// Yields every token but white space and comments.
///
/// `$1`, `$variable`, `@stage/path` and `file://path` are words, which [`is_sigil`] tells from names.
#[derive(Debug)]
pub struct Lexer<'a> {
    text: &'a str,
    offset: usize,
    location: Location,
    /// After a name or a closing bracket, `.5` is not a number.
    follows_operand: bool,
}

/// Whether the word is a variable, a column number, a stage or a URL.
pub fn is_sigil(word: &Word) -> bool {
    word.quote_style.is_none() && (word.value.starts_with(['$', '@']) || word.value.contains("://"))
}

pub fn syntax_error(position: Position, unexpected: &str) -> Error {
    let Position { line, column } = position;
    let text = format!("syntax error line {line} at position {column} unexpected '{unexpected}'.");
    Error::compilation(Code::SYNTAX, text).at(position)
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

fn length_while(text: &str, keep: impl Fn(char) -> bool) -> usize {
    text.find(|c| !keep(c)).unwrap_or(text.len())
}

fn sigil(text: &str) -> Token {
    Token::Word(Word { value: text.to_owned(), quote_style: None, keyword: Keyword::NoKeyword })
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, location: Location::new(1, 1), follows_operand: false }
    }

    /// For a part of the text, which starts at `location`.
    pub fn within(text: &'a str, bytes: Range<usize>, location: Location) -> Self {
        Self { text: &text[..bytes.end], offset: bytes.start, location, follows_operand: false }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn advance(&mut self, bytes: usize) {
        for c in self.rest()[..bytes].chars() {
            let Location { line, column } = self.location;
            self.location = if c == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
        }
        self.offset += bytes;
    }

    /// The error for a quote or comment that runs to the end of the text, which it consumes.
    fn unclosed(&mut self, what: &str) -> Error {
        let opened = super::position_of(self.location);
        self.advance(self.rest().len());
        let Position { line, column } = super::position_of(self.location);
        Error::compilation(Code::SYNTAX, format!("parse error line {line} at position {column} near '<EOF>'."))
            .with_hint(format!(
                "The {what} opened on line {} at position {} is never closed.",
                opened.line, opened.column
            ))
            .at(opened)
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.advance(length_while(self.rest(), |c| c.is_whitespace() || c == '\u{feff}'));
            let rest = self.rest();
            if rest.starts_with("--") || rest.starts_with("//") {
                self.advance(length_while(rest, |c| c != '\n' && c != '\r'));
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let end = comment.find("*/").ok_or_else(|| self.unclosed("comment"))?;
                self.advance(end + 4);
            } else {
                return Ok(());
            }
        }
    }

    /// The token that starts with `first`, and its length in bytes.
    fn token(&mut self, first: char) -> Result<(Token, usize)> {
        let rest = self.rest();
        let second = rest.chars().nth(1);
        Ok(match (first, second) {
            ('\'', _) => self.string(1).map(|(text, length)| (Token::SingleQuotedString(text), length))?,
            ('e' | 'E', Some('\'')) => {
                self.string(2).map(|(text, length)| (Token::SingleQuotedString(text), length))?
            }
            ('x' | 'X', Some('\'')) => self.string(2).map(|(text, length)| (Token::HexStringLiteral(text), length))?,
            ('$', Some('$')) => {
                let end = rest[2..].find("$$").ok_or_else(|| self.unclosed("$$ string"))?;
                (Token::SingleQuotedString(rest[2..2 + end].to_owned()), end + 4)
            }
            ('"', _) => self.quoted_identifier()?,
            ('?', _) => (Token::Placeholder("?".into()), 1),
            (':', Some('0'..='9')) if !self.follows_operand => {
                let length = 1 + length_while(&rest[1..], |c| c.is_ascii_digit());
                (Token::Placeholder(rest[..length].to_owned()), length)
            }
            ('0'..='9', _) => number(rest),
            ('.', Some('0'..='9')) if !self.follows_operand => number(rest),
            ('@', _) => path(rest),
            _ if is_word_part(first) => match length_while(rest, is_word_part) {
                length if rest[length..].starts_with("://") => path(rest),
                length => (Token::make_word(self.within_name_limit(&rest[..length])?, None), length),
            },
            _ => match SYMBOLS.iter().find(|(symbol, _)| rest.starts_with(symbol)) {
                Some((symbol, token)) => (token.clone(), symbol.len()),
                None => (Token::Char(first), first.len_utf8()),
            },
        })
    }

    fn within_name_limit<'n>(&self, name: &'n str) -> Result<&'n str> {
        if name.chars().count() > MAX_IDENTIFIER_CHARS {
            let text =
                format!("Object name '{name}' exceeds maximum length limit of {MAX_IDENTIFIER_CHARS} characters.");
            return Err(Error::compilation(Code::SYNTAX, text).at(super::position_of(self.location)));
        }
        Ok(name)
    }

    fn quoted_identifier(&mut self) -> Result<(Token, usize)> {
        let rest = self.rest();
        let mut length = 0;
        // A doubled quote closes one run of the name and opens the next.
        while rest[length..].starts_with('"') {
            length += rest[length + 1..].find('"').ok_or_else(|| self.unclosed("quoted name"))? + 2;
        }
        let name = rest[1..length - 1].replace("\"\"", "\"");
        Ok((Token::make_word(self.within_name_limit(&name)?, Some('"')), length))
    }

    /// A string whose contents start `start` bytes in.
    fn string(&mut self, start: usize) -> Result<(String, usize)> {
        let rest = self.rest();
        let (mut text, mut at) = (String::new(), start);
        loop {
            let plain = memchr::memchr2(b'\'', b'\\', &rest.as_bytes()[at..]).ok_or_else(|| self.unclosed("string"))?;
            text.push_str(&rest[at..at + plain]);
            at += plain;
            let (character, length) = match rest[at..].strip_prefix('\\') {
                Some(escaped) => escape(escaped).ok_or_else(|| self.unclosed("string"))?,
                None if rest[at..].starts_with("''") => ('\'', 1),
                None => return Ok((text, at + 1)),
            };
            text.push(character);
            at += 1 + length;
        }
    }
}

/// The character that the text after a backslash stands for, and how many bytes spell it.
fn escape(text: &str) -> Option<(char, usize)> {
    let code = |digits: Range<usize>, radix| {
        let digits = text.get(digits).filter(|digits| digits.chars().all(|c| c.is_digit(radix)))?;
        u32::from_str_radix(digits, radix).ok()
    };
    let surrogate_pair = || {
        let units = [code(1..5, 16)? as u16, code(7..11, 16).filter(|_| text.get(5..7) == Some("\\u"))? as u16];
        char::decode_utf16(units).next()?.ok().map(|c| (c, 11))
    };
    let first = text.chars().next()?;
    let numeric = match first {
        '0'..='3' => code(0..3, 8).and_then(char::from_u32).map(|c| (c, 3)),
        'x' => code(1..3, 16).and_then(char::from_u32).map(|c| (c, 3)),
        'u' => code(1..5, 16).and_then(char::from_u32).map(|c| (c, 5)).or_else(surrogate_pair),
        _ => None,
    };
    let plain = match first {
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        '0' => '\0',
        other => other,
    };
    Some(numeric.unwrap_or((plain, first.len_utf8())))
}

fn number(text: &str) -> (Token, usize) {
    let digits_from = |start: usize| start + length_while(&text[start..], |c| c.is_ascii_digit());
    let mut end = digits_from(0);
    if text[end..].starts_with('.') {
        end = digits_from(end + 1);
    }
    if let Some(exponent) = text[end..].strip_prefix(['e', 'E']) {
        let start = end + 1 + usize::from(exponent.starts_with(['+', '-']));
        end = Some(digits_from(start)).filter(|past| *past > start).unwrap_or(end);
    }
    (Token::Number(text[..end].to_owned(), false), end)
}

/// A stage reference or URL, which runs to white space or punctuation outside double quotes.
fn path(text: &str) -> (Token, usize) {
    let mut quoted = false;
    let ends_path = |c: char| {
        quoted ^= c == '"';
        c == '\n' || !quoted && (c.is_whitespace() || matches!(c, ';' | ',' | '(' | ')'))
    };
    let length = text.find(ends_path).unwrap_or(text.len());
    (sigil(&text[..length]), length)
}

impl Iterator for Lexer<'_> {
    type Item = Result<Lexeme>;

    fn next(&mut self) -> Option<Self::Item> {
        let before_blanks = self.offset;
        if let Err(error) = self.skip_blanks() {
            return Some(Err(error));
        }
        self.follows_operand &= self.offset == before_blanks;
        let (start, location) = (self.offset, self.location);
        let (token, length) = match self.token(self.rest().chars().next()?) {
            Ok(found) => found,
            Err(error) => {
                self.offset = self.text.len();
                return Some(Err(error));
            }
        };
        self.advance(length);
        self.follows_operand =
            matches!(token, Token::Word(_) | Token::RParen | Token::RBracket | Token::SingleQuotedString(_));
        let token = TokenWithSpan::new(token, Span::new(location, self.location));
        Some(Ok(Lexeme { token, bytes: start..self.offset }))
    }
}
