//! The body of CREATE TASK, ALTER TASK and EXECUTE TASK.

use sqlparser::tokenizer::Token;

use super::{Action, Body, Create, refuse};
use crate::syntax::cursor::is_word;
use crate::syntax::{Cursor, Statement};
use crate::types::limits::MAX_NESTING_DEPTH;
use crate::types::{Code, Error, ObjectName, Result};

#[derive(Debug)]
pub struct TaskBody {
    pub after: Vec<ObjectName>,
    /// The WHEN clause, as written.
    pub condition: Option<String>,
    /// The statement or the block, as written.
    pub sql: String,
}

#[derive(Debug)]
pub enum TaskAction {
    Resume,
    Suspend,
    AddAfter(Vec<ObjectName>),
    RemoveAfter(Vec<ObjectName>),
    ModifyAs(String),
    /// `None` for REMOVE WHEN.
    ModifyWhen(Option<String>),
}

#[derive(Debug)]
pub struct ExecuteTask {
    pub name: ObjectName,
    pub mode: ExecuteMode,
}

#[derive(Debug)]
pub enum ExecuteMode {
    Run {
        config: Option<String>,
        awaits: bool,
    },
    /// A graph run group's id, or `None` for RETRY LAST.
    Retry(Option<String>),
}

pub(super) fn body(cursor: &mut Cursor, create: &mut Create) -> Result<()> {
    let (mut after, mut condition) = (Vec::new(), None);
    loop {
        create.read_options(cursor)?;
        cursor.eat_token(&Token::Comma);
        refuse(cursor, &["EXECUTE AS USER"])?;
        if after.is_empty() && cursor.eat("AFTER") {
            after = cursor.list(Cursor::object_name)?;
        } else if condition.is_none() && cursor.eat("WHEN") {
            condition = Some(cursor.expression_text()?);
        } else {
            cursor.expect("AS")?;
            create.body = Body::Task(TaskBody { after, condition, sql: statement(cursor)? });
            return Ok(());
        }
    }
}

pub(super) fn action(cursor: &mut Cursor) -> Result<Option<Action>> {
    if cursor.peek("RENAME") {
        return Err(cursor.unexpected());
    }
    refuse(cursor, &["SET EXECUTE AS USER", "UNSET EXECUTE AS USER"])?;
    let verbs = ["RESUME", "SUSPEND", "ADD AFTER", "REMOVE AFTER", "MODIFY AS", "MODIFY WHEN", "REMOVE WHEN"];
    let Some(verb) = cursor.eat_any(&verbs) else { return Ok(None) };
    Ok(Some(Action::Task(match verb {
        "RESUME" => TaskAction::Resume,
        "SUSPEND" => TaskAction::Suspend,
        "ADD AFTER" => TaskAction::AddAfter(cursor.list(Cursor::object_name)?),
        "REMOVE AFTER" => TaskAction::RemoveAfter(cursor.list(Cursor::object_name)?),
        "MODIFY AS" => TaskAction::ModifyAs(statement(cursor)?),
        "MODIFY WHEN" => TaskAction::ModifyWhen(Some(cursor.expression_text()?)),
        _ => TaskAction::ModifyWhen(None),
    })))
}

/// Only its syntax is checked: the objects that it names need not exist until it runs.
fn statement(cursor: &mut Cursor) -> Result<String> {
    let rest = (0..).map(|ahead| cursor.peek_token(ahead)).take_while(|token| **token != Token::EOF);
    if (cursor.peek("CREATE") || cursor.peek("ALTER"))
        && rest.filter(|it| is_word(it, "TASK")).count() > MAX_NESTING_DEPTH
    {
        return Err(Error::compilation(Code::SYNTAX, "Statement is too complex: it nests too many tasks."));
    }
    cursor.with_text(Statement::parse).map(|(_, text)| text.to_owned())
}

impl ExecuteTask {
    /// Reads what follows EXECUTE TASK.
    pub(in crate::syntax) fn parse(cursor: &mut Cursor) -> Result<Self> {
        let name = cursor.object_name()?;
        let mode = if cursor.eat("RETRY LAST") {
            ExecuteMode::Retry(None)
        } else if cursor.eat("RETRY GRAPH RUN GROUP") {
            ExecuteMode::Retry(Some(cursor.string()?))
        } else {
            let config =
                cursor.eat("USING CONFIG").then(|| cursor.expect_token(&Token::Eq).and_then(|()| cursor.string()));
            ExecuteMode::Run { config: config.transpose()?, awaits: cursor.eat("AWAIT") }
        };
        Ok(Self { name, mode })
    }
}
