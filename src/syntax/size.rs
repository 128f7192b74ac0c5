//! Refuses a statement that is too long or too complex.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::lexer::Lexeme;
use super::position_of;
use crate::types::limits::{MAX_CHAIN_LENGTH, MAX_NESTING_DEPTH, MAX_STATEMENT_BYTES};
use crate::types::{Code, Error, Result};

pub(super) fn check_length(text: &str) -> Result<()> {
    if text.len() > MAX_STATEMENT_BYTES {
        let text = format!("Statement is too long: the limit is {MAX_STATEMENT_BYTES} bytes.");
        return Err(Error::compilation(Code::SYNTAX, text));
    }
    Ok(())
}

/// Refuses a statement whose tree would be too deep to walk.
pub(super) fn check_size(lexemes: &[Lexeme]) -> Result<()> {
    // The operators since the last comma, at each open bracket.
    let mut chains = vec![0_usize];
    let (mut chained, mut set_operators) = (0, 0);
    for lexeme in lexemes {
        match (&lexeme.token.token, lexeme.keyword()) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) => chains.push(chained),
            (Token::RParen | Token::RBracket | Token::RBrace, _) if chains.len() > 1 => {
                chained = chains.pop().unwrap_or_default() + usize::from(lexeme.token.token == Token::RBracket);
            }
            (Token::Comma, _) | (_, Keyword::WHEN) => chained = chains.last().copied().unwrap_or_default(),
            (_, Keyword::AND | Keyword::OR | Keyword::IS | Keyword::IN | Keyword::LIKE | Keyword::COLLATE) => {
                chained += 1
            }
            (_, Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS) => set_operators += 1,
            (Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::Period, _) => {}
            _ => chained += 1,
        }
        let exceeded = match (chains.len() > MAX_NESTING_DEPTH, chained > MAX_CHAIN_LENGTH) {
            (true, _) => too_deep(),
            (_, true) => too_complex(MAX_CHAIN_LENGTH, "operators in one expression"),
            _ if set_operators > MAX_CHAIN_LENGTH => too_complex(MAX_CHAIN_LENGTH, "set operators"),
            _ => continue,
        };
        return Err(exceeded.at(position_of(lexeme.token.span.start)));
    }
    Ok(())
}

pub(super) fn too_deep() -> Error {
    too_complex(MAX_NESTING_DEPTH, "levels of nesting")
}

fn too_complex(limit: usize, unit: &str) -> Error {
    Error::compilation(Code::SYNTAX, format!("Statement is too complex: the limit is {limit} {unit}."))
}
