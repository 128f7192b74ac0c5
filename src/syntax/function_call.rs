//! Function calls. Each becomes a plain `Expr::Function`, including those that sqlparser gives a grammar of
//! their own which is narrower than Snowflake's: CEIL, FLOOR, POSITION, EXTRACT, SUBSTRING and TRIM.

use sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgOperator, FunctionArgumentList,
    FunctionArguments, Ident, LambdaFunction, LambdaFunctionParameter, LambdaSyntax, NullTreatment,
    OneOrManyWithParens, Value, WindowType,
};
use sqlparser::dialect::{Dialect, Precedence, SnowflakeDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::cursor::{eat_words, is_any_word, peek_words};
use super::data_type;
use super::dialect::{at_query, at_spread, function_name};

/// `FROM LAST` has no field in sqlparser's tree. It is recorded as `parameters` being this, and not `None`.
pub const FROM_LAST: FunctionArguments =
    FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args: Vec::new(), clauses: Vec::new() });

/// Functions that may be called without parentheses.
const BARE_FUNCTIONS: &[&str] =
    &["CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_USER", "LOCALTIME", "LOCALTIMESTAMP"];

/// The call that the next word is by itself, as CURRENT_DATE is.
pub(super) fn bare(parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
    let is_bare = BARE_FUNCTIONS.iter().any(|name| peek_words(parser, name));
    is_bare.then(|| Ok(Expr::Function(call(parser.parse_identifier()?, None, Vec::new()))))
}

fn unnamed(expr: Expr) -> FunctionArg {
    FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))
}

fn call(name: Ident, duplicate_treatment: Option<DuplicateTreatment>, args: Vec<FunctionArg>) -> Function {
    Function {
        name: function_name(name),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    }
}

pub(super) fn parse(parser: &mut Parser) -> Result<Expr, ParserError> {
    let name = parser.parse_identifier()?;
    parser.expect_token(&Token::LParen)?;
    let distinct = eat_words(parser, "DISTINCT").then_some(DuplicateTreatment::Distinct);
    eat_words(parser, "ALL");
    let args = arguments(parser, &name.value.to_ascii_uppercase())?;
    let mut function = call(name, distinct, args);
    function.null_treatment = null_treatment(parser);
    parser.expect_token(&Token::RParen)?;
    if eat_words(parser, "WITHIN GROUP") {
        parser.expect_token(&Token::LParen)?;
        parser.expect_keywords(&[Keyword::ORDER, Keyword::BY])?;
        function.within_group = parser.parse_comma_separated(Parser::parse_order_by_expr)?;
        parser.expect_token(&Token::RParen)?;
    }
    if is_any_word(&parser.peek_nth_token_ref(2).token, &["OVER", "IGNORE", "RESPECT"])
        && !eat_words(parser, "FROM FIRST")
        && eat_words(parser, "FROM LAST")
    {
        function.parameters = FROM_LAST;
    }
    function.null_treatment = function.null_treatment.or_else(|| null_treatment(parser));
    if peek_words(parser, "OVER") && parser.peek_nth_token_ref(1).token == Token::LParen {
        parser.advance_token();
        parser.advance_token();
        function.over = Some(WindowType::WindowSpec(parser.parse_window_spec()?));
    }
    Ok(Expr::Function(function))
}

fn null_treatment(parser: &mut Parser) -> Option<NullTreatment> {
    if eat_words(parser, "IGNORE NULLS") {
        Some(NullTreatment::IgnoreNulls)
    } else {
        eat_words(parser, "RESPECT NULLS").then_some(NullTreatment::RespectNulls)
    }
}

fn arguments(parser: &mut Parser, function: &str) -> Result<Vec<FunctionArg>, ParserError> {
    if parser.peek_token_ref().token == Token::RParen {
        return Ok(Vec::new());
    }
    let (first, separators): (_, &[&str]) = match function {
        "POSITION" => (unnamed(parser.parse_subexpr(SnowflakeDialect.prec_value(Precedence::Between))?), &["IN"]),
        "EXTRACT" => (argument(parser)?, &["FROM"]),
        "SUBSTRING" | "SUBSTR" => (argument(parser)?, &["FROM", "FOR"]),
        _ => (argument(parser)?, &[]),
    };
    let mut args = vec![first];
    while parser.consume_token(&Token::Comma)
        || separators.get(args.len() - 1).is_some_and(|word| eat_words(parser, word))
    {
        args.push(argument(parser)?);
    }
    Ok(args)
}

fn argument(parser: &mut Parser) -> Result<FunctionArg, ParserError> {
    if parser.peek_nth_token_ref(1).token == Token::RArrow {
        let name = parser.parse_identifier()?;
        parser.advance_token();
        return Ok(FunctionArg::Named {
            name,
            arg: argument_value(parser)?,
            operator: FunctionArgOperator::RightArrow,
        });
    }
    argument_value(parser).map(FunctionArg::Unnamed)
}

fn argument_value(parser: &mut Parser) -> Result<FunctionArgExpr, ParserError> {
    if at_query(parser) {
        return Ok(FunctionArgExpr::Expr(Expr::Subquery(parser.parse_query()?)));
    }
    if at_spread(parser) {
        return parser.parse_expr().map(FunctionArgExpr::Expr);
    }
    if let Some(parameters) = parser.maybe_parse(lambda_parameters)? {
        let (params, body) = (OneOrManyWithParens::Many(parameters), parser.parse_expr()?.into());
        return Ok(FunctionArgExpr::Expr(Expr::Lambda(LambdaFunction { params, body, syntax: LambdaSyntax::Arrow })));
    }
    Ok(match parser.parse_wildcard_expr()? {
        Expr::Wildcard(token) => {
            FunctionArgExpr::WildcardWithOptions(parser.parse_wildcard_additional_options(token.0)?)
        }
        other => other.into(),
    })
}

/// `a ->`, `a INT ->` or `(a, b INT) ->`.
fn lambda_parameters(parser: &mut Parser) -> Result<Vec<LambdaFunctionParameter>, ParserError> {
    let parameter = |parser: &mut Parser| {
        let name = parser.parse_identifier()?;
        let is_typed = matches!(parser.peek_token_ref().token, Token::Word(_));
        Ok(LambdaFunctionParameter { name, data_type: is_typed.then(|| data_type::parse(parser)).transpose()? })
    };
    let parameters = if parser.consume_token(&Token::LParen) {
        let parameters = parser.parse_comma_separated(parameter)?;
        parser.expect_token(&Token::RParen).map(|_| parameters)?
    } else {
        vec![parameter(parser)?]
    };
    parser.expect_token(&Token::Arrow).map(|_| parameters)
}

/// `{'key': value, ...}` or `{*}`, as a call of OBJECT_CONSTRUCT.
pub(super) fn object_constant(parser: &mut Parser) -> Result<Expr, ParserError> {
    let brace = parser.next_token();
    let entry = |parser: &mut Parser| {
        let key = parser.peek_token();
        let Token::SingleQuotedString(text) = key.token else { return Ok(vec![argument(parser)?]) };
        parser.advance_token();
        parser.expect_token(&Token::Colon)?;
        Ok(vec![
            unnamed(Expr::Value(Value::SingleQuotedString(text).with_span(key.span))),
            unnamed(parser.parse_expr()?),
        ])
    };
    let args = parser.parse_comma_separated0(entry, Token::RBrace)?.into_iter().flatten().collect();
    parser.expect_token(&Token::RBrace)?;
    Ok(Expr::Function(call(Ident::with_span(brace.span, "OBJECT_CONSTRUCT"), None, args)))
}
