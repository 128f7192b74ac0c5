//! Takes passwords and keys out of a statement's text, and out of its error, before either is kept.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use sqlparser::tokenizer::Token;

use super::cursor::{is_any_word, is_word};
use super::lexer::{Lexeme, Lexer};
use crate::types::limits::MAX_NESTING_DEPTH;
use crate::types::{Error, quote_literal};

/// The options whose values are secret.
pub const SECRET_OPTIONS: &[&str] = &["AWS_SECRET_KEY", "AWS_TOKEN", "AZURE_SAS_TOKEN", "MASTER_KEY", "SECRET_STRING"];
/// The functions whose first two arguments are: the value and the key.
const CIPHERS: &[&str] = &["ENCRYPT", "ENCRYPT_RAW", "DECRYPT", "DECRYPT_RAW", "TRY_DECRYPT", "TRY_DECRYPT_RAW"];
/// What comes before the part of a URL that grants access.
const SIGNATURE: &str = "[?&](?:sig|X-Amz-Signature|X-Amz-Security-Token|X-Goog-Signature)=";
/// What Snowflake shows in place of a secret.
const MASK: &str = "☺☺☺☺☺";

/// Spares nearly all statements a second pass of the lexer.
static SUSPECT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let options = SECRET_OPTIONS.join("|");
    Regex::new(&format!(r"(?i-u)CREDENTIALS|PASSWORD|PASSPHRASE|(?:EN|DE)CRYPT(?:_RAW)?\b|{options}|{SIGNATURE}")).ok()
});
static SIGNED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&format!(r#"(?i)({SIGNATURE})[^\s&'"\\$;,)]+"#)).ok());

pub fn is_signed_url(url: &str) -> bool {
    SIGNED.as_ref().is_some_and(|signed| signed.is_match(url))
}

fn without_signatures(text: &str) -> Cow<'_, str> {
    SIGNED.as_ref().map_or(text.into(), |signed| signed.replace_all(text, format!("${{1}}{MASK}")))
}

pub struct Redacted<'a> {
    pub text: Cow<'a, str>,
    secrets: Vec<String>,
}

impl<'a> Redacted<'a> {
    /// For a history, which loses little by hiding all that may be a secret.
    pub fn new(text: &'a str) -> Self {
        Self::by::<Suspicion>(text)
    }

    /// For the body of a task or a procedure, from which only what surely is a credential may be missing.
    pub fn body(text: &'a str) -> Self {
        Self::by::<Certainty>(text)
    }

    fn by<J: Judge>(text: &'a str) -> Self {
        let mut secrets = Vec::new();
        Self { text: redact::<J>(text, &mut secrets, 0), secrets }
    }

    /// Whether the text had the mask where a secret belongs, as that of GET_DDL has.
    pub fn was_masked(&self) -> bool {
        self.secrets.iter().any(|secret| secret == MASK)
    }

    /// An error quotes a value that it does not accept, or did not expect.
    pub fn clean(&self, error: Error) -> Error {
        let mask = |text: String, secret: &String| {
            let masked = |text: String, (open, close)| {
                text.replace(&format!("{open}{secret}{close}"), &format!("{open}{MASK}{close}"))
            };
            [('\'', '\''), ('[', ']')].into_iter().fold(text, masked)
        };
        error.map_text(|text| self.secrets.iter().fold(without_signatures(text).into_owned(), mask))
    }
}

fn redact<'a, J: Judge>(text: &'a str, secrets: &mut Vec<String>, depth: usize) -> Cow<'a, str> {
    let Some(suspect) = SUSPECT.as_ref().and_then(|suspect| suspect.find(text)) else { return text.into() };
    let mut is_whole = true;
    let lexemes: Vec<_> = Lexer::new(text).map_while(|lexeme| lexeme.inspect_err(|_| is_whole = false).ok()).collect();
    if depth >= MAX_NESTING_DEPTH || (!is_whole && !J::READS_FRAGMENTS) {
        // With a quote missing, there is no telling where a secret starts or ends.
        return format!("{} {MASK}", &text[..suspect.end()]).into();
    }
    let (mut redacted, mut copied, mut judge) = (String::new(), 0, J::default());
    for (index, lexeme) in lexemes.iter().enumerate() {
        let (written, token) = (&text[lexeme.bytes.clone()], &lexeme.token.token);
        let replacement = match token {
            _ if judge.is_secret(Before(&lexemes[..index]), token) => {
                secrets.push(written.to_owned());
                if let Token::SingleQuotedString(value) | Token::HexStringLiteral(value) = token {
                    // An error shows an expression in upper case.
                    let spellings = [quote_literal(value), value.replace('\'', "''"), value.clone()];
                    secrets.extend(spellings.into_iter().flat_map(|text| [text.to_uppercase(), text]));
                }
                format!("'{MASK}'")
            }
            // The body of a procedure, or the text of an EXECUTE IMMEDIATE.
            Token::SingleQuotedString(inner) if inner.contains(['=', '(']) => {
                match redact::<J>(inner, secrets, depth + 1) {
                    same if same == *inner => continue,
                    inner if written.starts_with("$$") => format!("$${inner}$$"),
                    inner => quote_literal(&inner),
                }
            }
            _ => continue,
        };
        redacted.extend([&text[copied..lexeme.bytes.start], &replacement]);
        copied = lexeme.bytes.end;
    }
    without_signatures(&(redacted + &text[copied..])).into_owned().into()
}

/// The tokens before the one in question.
#[derive(Clone, Copy)]
struct Before<'a>(&'a [Lexeme]);

impl Before<'_> {
    fn follows_equals(self) -> bool {
        self.0.last().is_some_and(|last| last.token.token == Token::Eq)
    }

    /// Whether the last, or the one before a last `=`, is one of these words.
    fn names(self, words: &[&str]) -> bool {
        let name = self.0.iter().nth_back(self.follows_equals().into());
        name.is_some_and(|name| is_any_word(&name.token.token, words))
    }
}

/// Is shown every token in turn.
trait Judge: Default {
    /// Whether it can judge the start of a text that ends within a quote, as a piece of a statement may.
    const READS_FRAGMENTS: bool;

    fn is_secret(&mut self, before: Before, token: &Token) -> bool;
}

#[derive(Default)]
struct Suspicion {
    /// Every value there is hidden, since a misspelt name still has a real key after it.
    in_credentials: bool,
    /// Elsewhere PASSWORD is just a column.
    names_user: bool,
    /// Scripts put a password in a variable first, as in `SET user_password = ...`.
    sets_password: bool,
    /// The open brackets. That of a cipher's call has the number of commas so far.
    brackets: Vec<Option<usize>>,
    /// How many of those calls are still at their value or their key.
    secret_calls: usize,
}

impl Judge for Suspicion {
    const READS_FRAGMENTS: bool = false;

    fn is_secret(&mut self, before: Before, token: &Token) -> bool {
        let is_literal = matches!(token, Token::SingleQuotedString(_) | Token::HexStringLiteral(_) | Token::Number(..));
        let is_value = match token {
            Token::SingleQuotedString(_) => true,
            Token::Word(_) | Token::Number(..) => before.follows_equals(),
            _ => false,
        };
        let has_secret_name = before.names(SECRET_OPTIONS)
            || before.names(&["CREDENTIALS"])
            || (self.names_user && before.names(&["PASSWORD"]));
        let is_secret = (is_value && (self.in_credentials || self.sets_password || has_secret_name))
            || (is_literal && self.secret_calls > 0);
        self.sets_password |= before.0.first().is_some_and(|first| is_word(&first.token.token, "SET"))
            && matches!(token, Token::Word(word)
                if ["PASSWORD", "PASSPHRASE"].iter().any(|part| word.value.to_uppercase().contains(part)));
        self.names_user |= is_word(token, "USER") || is_word(token, "SECRET");
        self.in_credentials = match token {
            Token::LParen => self.in_credentials || before.names(&["CREDENTIALS"]),
            Token::RParen | Token::SemiColon => false,
            _ => self.in_credentials,
        };
        self.follow_calls(before, token);
        is_secret
    }
}

impl Suspicion {
    fn follow_calls(&mut self, before: Before, token: &Token) {
        match (token, self.brackets.last_mut()) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) => {
                let is_cipher = before.names(CIPHERS);
                self.brackets.push(is_cipher.then_some(0));
                self.secret_calls += usize::from(is_cipher);
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) => {
                self.secret_calls -= usize::from(matches!(self.brackets.pop(), Some(Some(0 | 1))));
            }
            (Token::Comma, Some(Some(commas))) => {
                *commas += 1;
                self.secret_calls -= usize::from(*commas == 2);
            }
            _ => {}
        }
    }
}

/// MASTER_KEY and PASSWORD may also be columns.
#[derive(Default)]
struct Certainty {
    in_encryption: bool,
    defines_user: bool,
}

impl Judge for Certainty {
    const READS_FRAGMENTS: bool = true;

    fn is_secret(&mut self, before: Before, token: &Token) -> bool {
        match token {
            Token::SingleQuotedString(_) if before.names(&["MASTER_KEY"]) => return self.in_encryption,
            Token::SingleQuotedString(_) if before.names(&["PASSWORD"]) => return self.defines_user,
            Token::SingleQuotedString(_) => return before.names(SECRET_OPTIONS),
            Token::LParen | Token::RParen => self.in_encryption = before.names(&["ENCRYPTION"]),
            Token::SemiColon => self.defines_user = false,
            _ => self.defines_user |= is_word(token, "USER") && before.names(&["CREATE", "REPLACE", "ALTER"]),
        }
        false
    }
}
