//! The body of CREATE FUNCTION.

use serde::{Deserialize, Serialize};

use super::{Body, Create};
use crate::syntax::{Cursor, first_word};
use crate::types::{Error, Result, SqlType};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub sql: SqlType,
    /// An expression, as written.
    pub default: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Returns {
    Value(SqlType),
    Table(Vec<(String, SqlType)>),
}

/// A user-defined function written in SQL. The binder expands it at each call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SqlFunction {
    pub parameters: Vec<Parameter>,
    pub returns: Returns,
    /// An expression or a query, as written.
    pub body: String,
    /// RETURNS NULL ON NULL INPUT.
    pub strict: bool,
    pub secure: bool,
    /// NOT NULL, IMMUTABLE and MEMOIZABLE, where written. They are promises and hints that change no result.
    pub hints: Vec<String>,
}

pub(super) fn body(cursor: &mut Cursor, create: &mut Create) -> Result<()> {
    let parameters = cursor.parenthesized(parameter)?;
    create.target.signature = Some(parameters.iter().map(|parameter| parameter.sql).collect());
    create.read_options(cursor)?;
    cursor.expect("RETURNS")?;
    let returns = if cursor.eat("TABLE") {
        Returns::Table(cursor.parenthesized(|cursor| Ok((cursor.identifier()?, cursor.data_type()?)))?)
    } else {
        Returns::Value(cursor.data_type()?)
    };
    let (body, secure) = (String::new(), create.secure);
    let mut function = SqlFunction { parameters, returns, body, strict: false, secure, hints: Vec::new() };
    create.read_options(cursor)?;
    while !cursor.eat("AS") {
        read_clause(cursor, &mut function)?;
        create.read_options(cursor)?;
    }
    function.body = cursor.string()?;
    if matches!(first_word(&function.body).as_deref(), Some("BEGIN" | "DECLARE")) {
        return Err(Error::unsupported("Snowflake Scripting"));
    }
    create.body = Body::Function(function);
    Ok(())
}

fn parameter(cursor: &mut Cursor) -> Result<Parameter> {
    let (name, sql) = (cursor.identifier()?, cursor.data_type()?);
    let default = cursor.eat("DEFAULT").then(|| cursor.expression_text()).transpose()?;
    Ok(Parameter { name, sql, default })
}

pub(super) fn read_clause(cursor: &mut Cursor, function: &mut SqlFunction) -> Result<()> {
    if let Some(hint) = cursor.eat_any(&["NOT NULL", "IMMUTABLE", "MEMOIZABLE"]) {
        function.hints.push(hint.to_owned());
    } else if cursor.eat_any(&["RETURNS NULL ON NULL INPUT", "STRICT"]).is_some() {
        function.strict = true;
    } else if cursor.eat_any(&["NULL", "VOLATILE", "CALLED ON NULL INPUT", "LANGUAGE SQL"]).is_none() {
        cursor.expect("LANGUAGE")?;
        return Err(Error::unsupported(format!("LANGUAGE {}", cursor.word()?)));
    }
    Ok(())
}
