//! Runs blocks, CALL and EXECUTE IMMEDIATE.
//!
//! A script runs within the [`Execution`] of the statement that started it. Each SQL statement in it is dispatched
//! as a client's would be: it has its own query id, snapshot and time, and commits by itself unless a transaction is
//! open. It shares only the outer statement's cancel and timeout.

mod block;
mod call;
mod evaluate;
mod exception;
mod immediate;
mod nested;
pub(super) mod scope;
mod simple;
mod variables;

pub(super) use block::BUILT_IN_EXCEPTIONS;
use futures::FutureExt;
use futures::future::BoxFuture;
pub(super) use immediate::CONTROL_FLOW;
pub(super) use nested::drain;
pub(super) use variables::{BUILT_IN, undeclared};
use variables::{Datum, Variables};

use super::{Execution, Outcome};
use crate::binder::Reads;
use crate::syntax::Source;
use crate::syntax::scripting::{Block, Scripting};
use crate::syntax::stage::StagePath;
use crate::types::limits::MAX_CALL_DEPTH;
use crate::types::{Code, Error, Result, ResultColumn, Rows, SqlType};

const ANONYMOUS_BLOCK: &str = "anonymous block";
const PROCEDURE_ERROR: Code = Code::new(100_183, "P0000");

/// What the scripts of one statement keep while they run.
#[derive(Debug, Default)]
pub(super) struct ScriptState {
    /// Those of the innermost block. A procedure and dynamic SQL start with none.
    variables: Variables,
    /// The procedures that are running, innermost last.
    calls: Vec<scope::CallScope>,
    /// The files that are running, innermost last.
    files: Vec<StagePath>,
    depth: usize,
}

/// What RETURN gave.
#[derive(Debug)]
enum Returned {
    Value(Datum),
    Table(Rows),
}

/// Boxed, since the statements that it runs can come back here.
pub(super) fn run<'a>(
    execution: &'a mut Execution,
    source: &'a Source,
    statement: &'a Scripting,
) -> BoxFuture<'a, Result<Outcome>> {
    let run = async move {
        if execution.script.depth >= MAX_CALL_DEPTH {
            return Err(procedure_error(format!("calls are nested more than {MAX_CALL_DEPTH} levels deep.")));
        }
        execution.script.depth += 1;
        let outcome = match statement {
            Scripting::Block(block) => anonymous_block(execution, block).await,
            Scripting::Call(call) => call::run(execution, source, call).await,
            Scripting::CallSystem { name, call } => call::system_function(execution, source, name, call).await,
            Scripting::Immediate { text, using } => immediate::text(execution, source, text, using).await,
            Scripting::File(file) => immediate::file(execution, file).await,
        };
        execution.script.depth -= 1;
        outcome
    };
    run.boxed()
}

/// The columns of the statement's result, as far as they are known before it runs.
pub(super) fn describe<'a>(
    execution: &'a mut Execution,
    statement: &'a Scripting,
) -> BoxFuture<'a, Result<Option<Vec<ResultColumn>>>> {
    let text_column = |name: &str| vec![ResultColumn::new(name, SqlType::VARCHAR)];
    let columns = match statement {
        Scripting::Immediate { text, using } => return immediate::describe(execution, text, using.len()).boxed(),
        Scripting::Block(block) => (!block.returns_table()).then(|| text_column(ANONYMOUS_BLOCK)),
        Scripting::Call(call) => call::describe(execution, call),
        Scripting::CallSystem { name, .. } => Some(text_column(name)),
        Scripting::File(_) => None,
    };
    std::future::ready(Ok(columns)).boxed()
}

/// What binding the statement would report of its parameters.
pub(super) fn reads(execution: &Execution, statement: &Scripting) -> Reads {
    match statement {
        Scripting::Call(call) => Reads { parameter_types: call::parameter_types(execution, call), ..Reads::default() },
        _ => Reads::default(),
    }
}

/// It shares its caller's transaction. One that it opened itself does not outlive an uncaught exception.
async fn anonymous_block(execution: &mut Execution, block: &Block) -> Result<Outcome> {
    let enclosing = execution.environment().transaction_id;
    let outer = std::mem::replace(&mut execution.script.variables, Variables::for_script());
    let returned = block::run(execution, block).await;
    execution.script.variables = outer;
    if returned.is_err() && execution.environment().transaction_id != enclosing && !scope::is_in_enclosing(execution) {
        execution.roll_back();
    }
    match returned? {
        Returned::Value(value) => value.into_rows(ANONYMOUS_BLOCK).map(Outcome::from),
        Returned::Table(rows) => Ok(rows.into()),
    }
}

fn procedure_error(text: impl std::fmt::Display) -> Error {
    Error::new(PROCEDURE_ERROR, format!("Stored procedure execution error: {text}"))
}
