//! Runs scripts a statement at a time, and says where one fails.

use std::io;
use std::path::PathBuf;

use super::Failure;
use crate::syntax::{ScriptStatement, split};
use crate::types::{Error, Position};

pub struct Script {
    pub name: String,
    pub text: String,
}

/// Why a statement did not finish.
pub enum Fault {
    Sql(SqlError),
    Other(Failure),
}

/// An error from this process's engine or from a server's.
pub struct SqlError {
    /// Snowflake's six digits.
    pub number: String,
    pub state: String,
    pub message: String,
    pub hint: Option<String>,
    pub position: Option<Position>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Sql(SqlError {
            number: format!("{:06}", error.code().number),
            state: error.code().state.into(),
            message: error.to_string(),
            hint: error.hint().map(Into::into),
            position: error.position(),
        })
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Other(cause.into())
    }
}

impl Script {
    pub fn new(name: &str, text: String) -> Self {
        Self { name: name.into(), text }
    }

    /// Every file is read before any runs, so that a mistyped name leaves nothing half done.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        paths.iter().map(|path| Self::read(&path.to_string_lossy(), std::fs::read_to_string(path))).collect()
    }

    pub fn from_standard_input() -> Result<Self, Error> {
        Self::read("<stdin>", io::read_to_string(io::stdin()))
    }

    fn read(name: &str, text: io::Result<String>) -> Result<Self, Error> {
        text.map(|text| Self::new(name, text)).map_err(|cause| Error::io(format_args!("read {name}"), cause))
    }

    /// The error after `file:line:column:`, which editors follow. Its own text counts from the statement's start.
    fn explain(&self, statement: ScriptStatement, error: SqlError) -> Failure {
        let SqlError { number, state, message, hint, position } = error;
        let start = Position { line: 1, column: 0 };
        let Position { line, column } = Position::after(statement.text_before(position.unwrap_or(start), &self.text));
        let hint = hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
        Failure::Explained(format!("{}:{line}:{}: error {number} ({state}): {message}{hint}", self.name, column + 1))
    }
}

/// Hands each statement to `run`, until one fails.
pub async fn run_all(scripts: &[Script], mut run: impl AsyncFnMut(&str) -> Result<(), Fault>) -> Result<(), Failure> {
    for script in scripts {
        for statement in split(&script.text) {
            run(statement.text).await.map_err(|fault| match fault {
                Fault::Sql(error) => script.explain(statement, error),
                Fault::Other(failure) => failure,
            })?;
        }
    }
    Ok(())
}
