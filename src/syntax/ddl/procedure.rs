//! The body of CREATE PROCEDURE, and ALTER PROCEDURE.

use serde::{Deserialize, Serialize};
use sqlparser::tokenizer::Token;

use super::alter::secure_action;
use super::{Action, Body, Create, Parameter, Returns, SqlFunction, refuse};
use crate::syntax::Cursor;
use crate::syntax::scripting::{Block, eat_block};
use crate::types::{Error, Result};

/// A stored procedure written in Snowflake Scripting.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Procedure {
    /// Its body is a block, and its table may have no declared columns.
    pub routine: SqlFunction,
    /// The names of its OUT parameters.
    pub outputs: Vec<String>,
    /// EXECUTE AS CALLER rather than OWNER.
    pub as_caller: bool,
    /// The body as written, and encrypted, if a stored procedure's has credentials. The routine's has them masked.
    pub sealed_body: Option<String>,
}

pub(super) fn body(cursor: &mut Cursor, create: &mut Create) -> Result<()> {
    let mut procedure = Procedure::parse(cursor, |cursor| create.read_options(cursor))?;
    procedure.routine.secure = create.secure;
    create.target.signature = Some(procedure.routine.parameters.iter().map(|parameter| parameter.sql).collect());
    create.body = Body::Procedure(procedure);
    Ok(())
}

pub(super) fn action(cursor: &mut Cursor) -> Result<Option<Action>> {
    match rights(cursor)? {
        Some(as_caller) => Ok(Some(Action::ExecuteAs { caller: as_caller })),
        None => secure_action(cursor),
    }
}

/// Reads EXECUTE AS CALLER as true and EXECUTE AS OWNER as false.
fn rights(cursor: &mut Cursor) -> Result<Option<bool>> {
    refuse(cursor, &["EXECUTE AS RESTRICTED CALLER"])?;
    Ok(cursor.eat_any(&["EXECUTE AS CALLER", "EXECUTE AS OWNER"]).map(|words| words.ends_with("CALLER")))
}

impl Procedure {
    /// Reads all that follows the name. `options` reads those that may stand between the clauses.
    pub(in crate::syntax) fn parse(
        cursor: &mut Cursor,
        options: impl FnMut(&mut Cursor) -> Result<()>,
    ) -> Result<Self> {
        let mut procedure = Self::parse_head(cursor, options)?;
        procedure.routine.body = eat_block(cursor).map_or_else(|| cursor.string(), Ok)?;
        Block::parse_checked(&procedure.routine.body, cursor.settings).map(|_| procedure)
    }

    /// The same, up to and including the AS before its body.
    pub(in crate::syntax) fn parse_head(
        cursor: &mut Cursor,
        mut options: impl FnMut(&mut Cursor) -> Result<()>,
    ) -> Result<Self> {
        let mut outputs = Vec::new();
        let parameters = cursor.parenthesized(|cursor| parameter(cursor, &mut outputs))?;
        options(cursor)?;
        let (returns, body, hints) = (returns(cursor)?, String::new(), Vec::new());
        let routine = SqlFunction { parameters, returns, body, strict: false, secure: false, hints };
        let mut procedure = Self { routine, outputs, as_caller: false, sealed_body: None };
        options(cursor)?;
        while !cursor.eat("AS") {
            procedure.read_clause(cursor)?;
            options(cursor)?;
        }
        Ok(procedure)
    }

    fn read_clause(&mut self, cursor: &mut Cursor) -> Result<()> {
        match rights(cursor)? {
            Some(as_caller) => self.as_caller = as_caller,
            None => super::function::read_clause(cursor, &mut self.routine)?,
        }
        Ok(())
    }
}

fn parameter(cursor: &mut Cursor, outputs: &mut Vec<String>) -> Result<Parameter> {
    let name = cursor.identifier()?;
    let is_output = matches!(cursor.eat_any(&["IN", "INPUT", "OUT", "OUTPUT"]), Some("OUT" | "OUTPUT"));
    let sql = cursor.data_type()?;
    let default = (!is_output && cursor.eat("DEFAULT")).then(|| cursor.expression_text()).transpose()?;
    outputs.extend(is_output.then(|| name.clone()));
    Ok(Parameter { name, sql, default })
}

fn returns(cursor: &mut Cursor) -> Result<Returns> {
    cursor.expect("RETURNS")?;
    if !cursor.eat("TABLE") {
        return cursor.data_type().map(Returns::Value);
    }
    if *cursor.peek_token(0) != Token::LParen {
        return Err(Error::semantic("RETURNS TABLE needs parentheses, which may be empty."));
    }
    cursor.parenthesized(|cursor| Ok((cursor.identifier()?, cursor.data_type()?))).map(Returns::Table)
}
