//! sqlparser's Snowflake dialect, with the expression syntax that it lacks or reads otherwise.

use std::any::TypeId;
use std::sync::atomic::{AtomicUsize, Ordering};

use sqlparser::ast::{BinaryOperator, CastKind, Expr, Ident, ObjectName, UnaryOperator};
use sqlparser::dialect::{Dialect, Precedence, SnowflakeDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Word};

use super::cursor::{eat_words, is_any_word, is_word, peek_words};
use super::names::is_reserved;
use super::{data_type, function_call, table_clause};

/// Operators that sqlparser's tree has no node for. The LIKEs appear as `BinaryOperator::Custom`, with a tuple of
/// the patterns and then any escape character on the right.
pub mod operator {
    use sqlparser::ast::UnaryOperator;

    /// `** array`, under the name of an operator that Snowflake lacks.
    pub const SPREAD: UnaryOperator = UnaryOperator::DoubleAt;
    pub const LIKE_ANY: &str = "LIKE ANY";
    pub const LIKE_ALL: &str = "LIKE ALL";
    pub const ILIKE_ANY: &str = "ILIKE ANY";
}

type Parsed = Result<Expr, ParserError>;

#[derive(Debug, Default)]
pub(super) struct SnowflakeSql {
    /// The furthest token at which an expression was tried or ended. sqlparser backtracks out of a failed
    /// subquery and reports its own second attempt, whose error is too early.
    pub furthest_token: AtomicUsize,
}

macro_rules! as_in_snowflake_dialect {
    ($($flag:ident)*) => {$(
        fn $flag(&self) -> bool {
            SnowflakeDialect.$flag()
        }
    )*};
}

impl Dialect for SnowflakeSql {
    as_in_snowflake_dialect! {
        supports_projection_trailing_commas supports_from_trailing_commas supports_object_name_double_dot_notation
        supports_outer_join_operator supports_connect_by supports_match_recognize allow_extract_custom
        allow_extract_single_quotes supports_parens_around_table_factor supports_values_as_table_factor
        supports_left_associative_joins_without_parens supports_partiql supports_table_versioning
        supports_group_by_expr supports_select_wildcard_exclude supports_select_wildcard_replace
        supports_select_wildcard_ilike supports_select_wildcard_rename supports_lambda_functions
    }

    fn dialect(&self) -> TypeId {
        SnowflakeDialect.dialect()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        SnowflakeDialect.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        SnowflakeDialect.is_identifier_part(c)
    }

    fn is_column_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        // sqlparser also asks this of the word after a comma, to tell whether that comma was a trailing one.
        let starts_item = parser.get_previous_token().token == Token::Comma;
        (starts_item || !is_reserved_keyword(*keyword)) && SnowflakeDialect.is_column_alias(keyword, parser)
    }

    fn is_table_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        !is_reserved_keyword(*keyword) && *keyword != Keyword::WHEN && SnowflakeDialect.is_table_alias(keyword, parser)
    }

    fn is_table_factor(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        *keyword == Keyword::VALUES || SnowflakeDialect.is_table_factor(keyword, parser)
    }

    fn parse_statement(&self, parser: &mut Parser) -> Option<Result<sqlparser::ast::Statement, ParserError>> {
        SnowflakeDialect.parse_statement(parser)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        self.furthest_token.fetch_max(parser.index(), Ordering::Relaxed);
        match &parser.peek_token_ref().token {
            Token::Colon => Some(Ok(self.prec_value(Precedence::DoubleColon))),
            Token::Word(word) if word.keyword == Keyword::COLLATE => Some(Ok(self.prec_value(Precedence::AtTz))),
            // sqlparser ranks `||` with `*`, and Snowflake with `+`.
            Token::StringConcat => Some(Ok(self.prec_value(Precedence::PlusMinus))),
            Token::LongArrow | Token::Arrow | Token::Assignment => Some(Ok(self.prec_unknown())),
            _ => None,
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        self.furthest_token.fetch_max(parser.index(), Ordering::Relaxed);
        // sqlparser would first try each one as a data type, which costs it the text of an error.
        if matches!(parser.peek_token_ref().token, Token::Number(..) | Token::SingleQuotedString(_))
            && matches!(parser.peek_nth_token_ref(1).token, Token::Comma | Token::RParen)
        {
            return Some(parser.parse_value().map(Expr::Value));
        }
        match parser.peek_token_ref().token.clone() {
            Token::Word(word) if word.quote_style == Some(table_clause::MARK) => Some(table_clause::marked(parser)),
            Token::Word(word) => word_prefix(parser, &word),
            Token::LBrace => Some(function_call::object_constant(parser)),
            _ if at_spread(parser) => Some(spread(parser)),
            _ => None,
        }
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Parsed> {
        let left = || Box::new(left.clone());
        if parser.consume_token(&Token::DoubleColon) {
            return Some(data_type::parse(parser).map(|data_type| cast(CastKind::DoubleColon, left(), data_type)));
        }
        if eat_words(parser, "COLLATE") {
            return Some(parser.parse_object_name(false).map(|collation| Expr::Collate { expr: left(), collation }));
        }
        if eat_words(parser, "IS DISTINCT FROM") {
            return Some(parser.parse_subexpr(precedence).map(|right| Expr::IsDistinctFrom(left(), right.into())));
        }
        if eat_words(parser, "IS NOT DISTINCT FROM") {
            return Some(parser.parse_subexpr(precedence).map(|right| Expr::IsNotDistinctFrom(left(), right.into())));
        }
        let negated = eat_words(parser, "NOT IN");
        if negated || eat_words(parser, "IN") {
            return Some(in_operand(parser, left(), negated));
        }
        let name = [operator::LIKE_ANY, operator::LIKE_ALL, operator::ILIKE_ANY]
            .into_iter()
            .find(|name| eat_words(parser, name))?;
        Some(pattern_list(parser).map(|right| Expr::BinaryOp {
            left: left(),
            op: BinaryOperator::Custom(name.into()),
            right: right.into(),
        }))
    }
}

fn is_reserved_keyword(keyword: Keyword) -> bool {
    is_reserved(&Word { value: format!("{keyword:?}"), quote_style: None, keyword })
}

fn cast(kind: CastKind, expr: Box<Expr>, data_type: sqlparser::ast::DataType) -> Expr {
    Expr::Cast { kind, expr, data_type, array: false, format: None }
}

/// An expression that starts with a word. `None` leaves it to sqlparser.
fn word_prefix(parser: &mut Parser, word: &Word) -> Option<Parsed> {
    use Keyword::*;
    let next = parser.peek_nth_token_ref(1).token.clone();
    let is_call = next == Token::LParen;
    let before_string = matches!(next, Token::SingleQuotedString(_));
    let is_qualified = parser.index() > 0 && parser.get_current_token().token == Token::Period;
    Some(match word.keyword {
        _ if is_qualified && is_call => function_call::parse(parser),
        _ if is_qualified => parser.parse_identifier().map(Expr::Identifier),
        _ if next == Token::Arrow => return None,
        ALL if is_word(&parser.get_current_token().token, "BY") => parser.parse_identifier().map(Expr::Identifier),
        CASE | NULL | TRUE | FALSE => return None,
        EXISTS if is_call => return None,
        INTERVAL if before_string => return None,
        NOT => {
            parser.advance_token();
            let operand = parser.parse_subexpr(SnowflakeDialect.prec_value(Precedence::UnaryNot));
            operand.map(|operand| Expr::UnaryOp { op: UnaryOperator::Not, expr: operand.into() })
        }
        CAST if is_call => cast_call(parser, CastKind::Cast),
        TRY_CAST if is_call => cast_call(parser, CastKind::TryCast),
        PRIOR | CONNECT_BY_ROOT if is_call || matches!(&next, Token::Word(operand) if !is_reserved(operand)) => {
            hierarchy_prefix(parser, word.keyword)
        }
        LIKE | ILIKE | RLIKE | REGEXP | INSERT if is_call => function_call::parse(parser),
        _ if word.keyword != NoKeyword && is_reserved(word) => {
            parser.expected_ref("an expression", parser.peek_token_ref())
        }
        _ if is_call && parser.peek_nth_token_ref(2).token != Token::Plus => function_call::parse(parser),
        _ if is_call && parser.peek_nth_token_ref(3).token != Token::RParen => function_call::parse(parser),
        _ if before_string && word.quote_style.is_none() && is_literal_type(&word.value) => typed_literal(parser),
        _ if type_is_spelt_out(parser) => typed_literal(parser),
        _ => function_call::bare(parser).unwrap_or_else(|| parser.parse_identifier().map(Expr::Identifier)),
    })
}

fn is_literal_type(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["DATE", "TIME", "DATETIME"].contains(&name.as_str()) || name.starts_with("TIMESTAMP")
}

fn type_is_spelt_out(parser: &Parser) -> bool {
    ["TIMESTAMP WITH TIME", "TIMESTAMP WITH LOCAL", "TIMESTAMP WITHOUT TIME"]
        .iter()
        .any(|words| peek_words(parser, words))
}

/// `DATE '2026-03-01'`.
fn typed_literal(parser: &mut Parser) -> Parsed {
    let data_type = data_type::parse(parser)?;
    Ok(cast(CastKind::Cast, Expr::Value(parser.parse_value()?).into(), data_type))
}

fn cast_call(parser: &mut Parser, kind: CastKind) -> Parsed {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let operand = parser.parse_expr()?;
    parser.expect_keyword_is(Keyword::AS)?;
    let data_type = data_type::parse(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(cast(kind, operand.into(), data_type))
}

fn hierarchy_prefix(parser: &mut Parser, keyword: Keyword) -> Parsed {
    let prefix = parser.parse_identifier()?;
    let operand = parser.parse_subexpr(SnowflakeDialect.prec_value(Precedence::MulDivModOp))?.into();
    Ok(if keyword == Keyword::PRIOR { Expr::Prior(operand) } else { Expr::Prefixed { prefix, value: operand } })
}

pub(super) fn at_spread(parser: &Parser) -> bool {
    (0..2).all(|ahead| parser.peek_nth_token_ref(ahead).token == Token::Mul)
}

fn spread(parser: &mut Parser) -> Parsed {
    (0..2).for_each(|_| parser.advance_token());
    Ok(Expr::UnaryOp { op: operator::SPREAD, expr: parser.parse_expr()?.into() })
}

pub(super) fn at_query(parser: &Parser) -> bool {
    is_any_word(&parser.peek_token_ref().token, &["SELECT", "WITH"])
}

/// What follows IN. sqlparser takes a list that starts with a subquery for that subquery alone.
fn in_operand(parser: &mut Parser, expr: Box<Expr>, negated: bool) -> Parsed {
    parser.expect_token(&Token::LParen)?;
    let closed_query = |parser: &mut Parser| {
        let query = parser.parse_query()?;
        parser.expect_token(&Token::RParen).map(|_| query)
    };
    let query = match parser.peek_token_ref().token {
        Token::LParen => parser.maybe_parse(closed_query)?,
        _ if at_query(parser) || peek_words(parser, "VALUES") => Some(closed_query(parser)?),
        _ => None,
    };
    if let Some(subquery) = query {
        return Ok(Expr::InSubquery { expr, subquery, negated });
    }
    let list = parser.parse_comma_separated(Parser::parse_expr)?;
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::InList { expr, list, negated })
}

fn pattern_list(parser: &mut Parser) -> Parsed {
    parser.expect_token(&Token::LParen)?;
    let patterns = match at_query(parser) {
        true => vec![Expr::Subquery(parser.parse_query()?)],
        false => parser.parse_comma_separated(Parser::parse_expr)?,
    };
    parser.expect_token(&Token::RParen)?;
    let escape = parser.parse_escape_char()?.map(Expr::Value);
    Ok(Expr::Tuple(std::iter::once(Expr::Tuple(patterns)).chain(escape).collect()))
}

pub(super) fn function_name(name: Ident) -> ObjectName {
    ObjectName::from(vec![name])
}
