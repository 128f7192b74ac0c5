//! EXECUTE IMMEDIATE, of a string or of a staged file.

use std::io::Read;
use std::mem::{replace, take};

use sqlparser::ast::{self, Expr};
use uuid::Uuid;

use super::exception::with_text;
use super::nested::drain;
use super::{anonymous_block, evaluate};
use crate::engine::load::blocking;
use crate::engine::{Execution, Located, Outcome, Parameters, describe};
use crate::syntax::options::Options;
use crate::syntax::scripting::{Block, ScriptFile};
use crate::syntax::stage::{StageName, StagePath};
use crate::syntax::{Placeholders, Source, first_word, split};
use crate::types::limits::{MAX_SCRIPT_FILE_BYTES, MAX_SCRIPT_FILE_DEPTH};
use crate::types::{Code, Error, Position, Result, ResultColumn, SqlType};

const FILE_NOT_FOUND: Code = Code::new(1501, "02000");
const RELATIVE_PATH: Code = Code::new(1503, "42601");
const STATEMENT_COUNT: Code = Code::new(8, "0A000");
/// The statements of a block that EXECUTE IMMEDIATE also takes alone.
pub(in crate::engine) const CONTROL_FLOW: &[&str] = &["CASE", "FOR", "IF", "LOOP", "REPEAT", "WHILE"];

pub(super) async fn text(execution: &mut Execution, source: &Source, text: &Expr, using: &[Expr]) -> Result<Outcome> {
    let exprs: Vec<_> = std::iter::once(text).chain(using).collect();
    let mut values = evaluate::values(execution, source, &exprs).await?;
    let text = values.remove(0).converted(SqlType::TEXT, execution.settings())?;
    let sql = text.value.as_text().ok_or_else(|| Error::semantic("EXECUTE IMMEDIATE needs a statement, not NULL."))?;
    if first_word(sql).is_some_and(|word| CONTROL_FLOW.contains(&word.as_str())) {
        return anonymous_block(execution, &Block::parse_checked(sql, execution.settings())?).await;
    }
    match split(sql).len() {
        1 => {}
        0 => return Err(Error::compilation(Code::SYNTAX, "Empty SQL statement.")),
        count => {
            let text = format!("Actual statement count {count} did not match the desired statement count 1.");
            return Err(Error::new(STATEMENT_COUNT, text).with_hint("A block between BEGIN and END counts as one."));
        }
    }
    dynamic(execution, sql, evaluate::parameters(values)).await
}

/// Runs text that sees none of the script's variables.
async fn dynamic(execution: &mut Execution, sql: &str, parameters: Parameters) -> Result<Outcome> {
    let variables = take(&mut execution.script.variables);
    let outcome = execution.nested(sql, parameters, Uuid::new_v4()).await;
    execution.script.variables = variables;
    // Its position is in other text than the client sent.
    outcome.map_err(|error| with_text(&error, error.to_string()))
}

/// Only a literal statement can be described.
pub(super) async fn describe(
    execution: &mut Execution,
    text: &Expr,
    using: usize,
) -> Result<Option<Vec<ResultColumn>>> {
    let Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(sql), .. }) = text else {
        return Ok(None);
    };
    let outer = (
        replace(&mut execution.session.environment.statement_text, sql.as_str().into()),
        replace(&mut execution.parameters.placeholders, Placeholders::None),
        take(&mut execution.arguments),
    );
    let description = describe::describe(execution, vec![None; using]).await;
    (execution.session.environment.statement_text, execution.parameters.placeholders, execution.arguments) = outer;
    Ok(description.ok().and_then(|description| description.columns))
}

pub(super) async fn file(execution: &mut Execution, file: &ScriptFile) -> Result<Outcome> {
    if execution.script.files.len() >= MAX_SCRIPT_FILE_DEPTH {
        return Err(Error::semantic(format!("Files run one another more than {MAX_SCRIPT_FILE_DEPTH} levels deep.")));
    }
    let file = match (file, execution.script.files.last()) {
        (ScriptFile::Staged(file), _) => file.clone(),
        (ScriptFile::Relative(path), Some(running)) => {
            StagePath { path: resolve(&running.path, path), ..running.clone() }
        }
        (ScriptFile::Relative(path), None) => {
            let text =
                format!("Relative file references like '{path}' cannot be used in top-level EXECUTE IMMEDIATE calls.");
            return Err(Error::new(RELATIVE_PATH, text));
        }
    };
    let (script, file) = read(execution, file).await?;
    let name = file.path.clone();
    execution.script.files.push(file);
    let outcome = run_script(execution, &script, &name).await;
    execution.script.files.pop();
    outcome
}

/// The path that `relative` means in the file `from`. It cannot leave the stage.
fn resolve(from: &str, relative: &str) -> String {
    let mut parts: Vec<_> = if relative.starts_with('/') { Vec::new() } else { from.split('/').collect() };
    parts.pop();
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// Returns the file's text, and its path with the stage named in full, since the script may change schema.
async fn read(execution: &Execution, file: StagePath) -> Result<(String, StagePath)> {
    let Located { location, stage, table } = execution.locate("LIST", &file, &Options::new())?;
    let shown = stage.as_ref().or(table.as_ref()).map_or("~", |owner| &owner.name);
    let missing = Error::new(FILE_NOT_FOUND, format!("File '{}' not found in stage '{shown}'.", file.path));
    let path = file.path.clone();
    let text = blocking(move |_| {
        let wanted = location.stored_path("");
        let found = location.look_up(&wanted)?.ok_or(missing)?;
        if found.stamp.size > MAX_SCRIPT_FILE_BYTES {
            return Err(Error::semantic(format!("File '{path}' is larger than {MAX_SCRIPT_FILE_BYTES} bytes.")));
        }
        let mut bytes = Vec::new();
        let mut reader = location.open(&wanted)?.take(MAX_SCRIPT_FILE_BYTES);
        reader.read_to_end(&mut bytes).map_err(|cause| Error::io(format!("read '{path}'"), cause))?;
        String::from_utf8(bytes).map_err(|_| {
            Error::bad_data(format!("File '{path}' is not UTF-8 text.")).with_hint("PUT it with AUTO_COMPRESS = FALSE.")
        })
    });
    let text = execution.interrupt.guard(text).await?;
    let in_full = stage.map(|stage| StageName::Named(execution.snapshot.catalog.full_name(&stage)));
    Ok((text, StagePath { stage: in_full.unwrap_or(file.stage), path: file.path }))
}

/// Gives the result of the last statement. Those before a failure keep their effects.
async fn run_script(execution: &mut Execution, script: &str, name: &str) -> Result<Outcome> {
    if ["--!jinja", "#!jinja"]
        .iter()
        .any(|directive| script.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with(directive))
    {
        return Err(Error::unsupported("Jinja templates"));
    }
    let mut statements = split(script).into_iter().peekable();
    while let Some(statement) = statements.next() {
        let failed = |error: Error| {
            let Position { line, column } = Position::after(&script[..statement.offset]);
            let place = format!("in file {name} on line {line} at position {column}");
            with_text(&error, format!("Uncaught exception of type 'STATEMENT_ERROR' {place}: {error}"))
        };
        let outcome = dynamic(execution, statement.text, Parameters::default()).await.map_err(failed)?;
        if statements.peek().is_none() {
            return Ok(outcome);
        }
        drain(outcome).await.map_err(failed)?;
    }
    Outcome::executed("EXECUTE IMMEDIATE")
}
