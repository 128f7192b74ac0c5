//! Snowflake Scripting, and the statements that run it: a block, CALL and EXECUTE IMMEDIATE.
//!
//! A block's control flow is parsed whole. Its SQL statements and expressions stay text, as [`Fragment`]s, since
//! what they mean depends on the variables and the objects that exist when they run.

mod block;
mod fragment;
pub mod mentions;
pub(super) mod nesting;
mod parser;

pub use block::{Action, Block, Branch, CursorSource, Declaration, Handler, Initial, Loop, LoopKind, Step};
pub use fragment::{Binding, Fragment};
use sqlparser::ast::Expr;
use sqlparser::tokenizer::Token;

use super::Cursor;
use super::cursor::is_word;
use super::ddl::Procedure;
use super::stage::StagePath;
use crate::types::{Error, ObjectName, Position, Result};

#[derive(Debug)]
pub enum Scripting {
    Block(Block),
    Call(Call),
    /// `CALL SYSTEM$SET_RETURN_VALUE('x')`, which is a call of a function.
    CallSystem {
        name: String,
        call: Expr,
    },
    Immediate {
        text: Expr,
        using: Vec<Expr>,
    },
    File(ScriptFile),
}

#[derive(Debug)]
pub struct Call {
    pub name: ObjectName,
    /// Each with its name, if it was given one.
    pub arguments: Vec<(Option<String>, Expr)>,
    /// From `WITH name AS PROCEDURE`.
    pub anonymous: Option<Procedure>,
}

#[derive(Debug)]
pub enum ScriptFile {
    Staged(StagePath),
    /// From the file that is running.
    Relative(String),
}

impl Scripting {
    /// `None` if the statement is of another kind.
    pub(super) fn parse(cursor: &mut Cursor) -> Result<Option<Self>> {
        if cursor.eat("EXECUTE IMMEDIATE FROM") {
            return script_file(cursor).map(|file| Some(Self::File(file)));
        }
        let is_immediate = cursor.eat("EXECUTE IMMEDIATE");
        if let (position, Some(text)) = (cursor.position(), eat_block(cursor)) {
            // Errors count lines from the start of the statement.
            let text = indent_to(position) + &text;
            return Ok(Some(Self::Block(Block::parse_checked(&text, cursor.settings)?)));
        }
        if is_immediate {
            let text = cursor.expression()?;
            let using = cursor.eat("USING").then(|| cursor.parenthesized(Cursor::expression)).transpose()?;
            return Ok(Some(Self::Immediate { text, using: using.unwrap_or_default() }));
        }
        if is_word(cursor.peek_token(2), "AS") && is_word(cursor.peek_token(3), "PROCEDURE") && cursor.eat("WITH") {
            return anonymous_call(cursor).map(|call| Some(Self::Call(call)));
        }
        if !cursor.eat("CALL") {
            return Ok(None);
        }
        Ok(Some(match cursor.peek_token(0).to_string().to_uppercase() {
            name if name.starts_with("SYSTEM$") || name.starts_with("THAW$") => {
                Self::CallSystem { name, call: cursor.expression()? }
            }
            _ => Self::Call(call(cursor)?),
        }))
    }
}

/// The text of the block that comes next, if one does and it is not quoted.
pub(super) fn eat_block(cursor: &mut Cursor) -> Option<String> {
    let Token::DollarQuotedString(block) = cursor.peek_token(0) else { return None };
    let text = block.value.clone();
    cursor.next_token();
    Some(text)
}

/// The white space after which text starts at `position`.
fn indent_to(position: Position) -> String {
    "\n".repeat(position.line.saturating_sub(1) as usize) + &" ".repeat(position.column as usize)
}

fn call(cursor: &mut Cursor) -> Result<Call> {
    let name = cursor.object_name()?;
    let arguments = cursor.parenthesized(|cursor| {
        let name = (*cursor.peek_token(1) == Token::RArrow).then(|| cursor.identifier()).transpose()?;
        cursor.eat_token(&Token::RArrow);
        Ok((name, cursor.expression()?))
    })?;
    Ok(Call { name, arguments, anonymous: None })
}

fn anonymous_call(cursor: &mut Cursor) -> Result<Call> {
    let name = ObjectName::bare(cursor.identifier()?);
    cursor.expect("AS PROCEDURE")?;
    let procedure = Procedure::parse(cursor, |_| Ok(()))?;
    if *cursor.peek_token(0) == Token::Comma {
        return Err(Error::unsupported("common table expressions in WITH ... AS PROCEDURE"));
    }
    cursor.expect("CALL")?;
    let call = call(cursor)?;
    Ok(Call { anonymous: (call.name == name).then_some(Procedure { as_caller: true, ..procedure }), ..call })
}

fn script_file(cursor: &mut Cursor) -> Result<ScriptFile> {
    let file = match cursor.peek_token(0) {
        Token::SingleQuotedString(path) if !path.starts_with('@') => ScriptFile::Relative(cursor.string()?),
        _ => ScriptFile::Staged(StagePath::parse(cursor)?),
    };
    match cursor.eat_any(&["USING", "DRY_RUN"]) {
        Some(clause) => Err(Error::unsupported(format!("Jinja templates (EXECUTE IMMEDIATE FROM ... {clause})"))),
        None => Ok(file),
    }
}
