//! The one error type: Snowflake's code, SQLSTATE and wording, with our own help in the hint.

use std::fmt::{self, Display};

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use super::limits::MAX_SPILL_BYTES;
use super::{ObjectKind, ObjectName};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Snowflake's six-digit error number and the SQLSTATE that goes with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Code {
    /// Negative for an exception that a script declares.
    pub number: i32,
    pub state: &'static str,
}

impl Code {
    pub const UNSUPPORTED: Self = Self::new(2, "0A000");
    pub const INTERNAL: Self = Self::new(603, "XX000");
    pub const CANCELED: Self = Self::new(604, "57014");
    pub const LOCK_TIMEOUT: Self = Self::new(625, "57014");
    pub const STATEMENT_TIMEOUT: Self = Self::new(630, "57014");
    pub const INVALID_IDENTIFIER: Self = Self::new(904, "42000");
    pub const TOO_FEW_ARGUMENTS: Self = Self::new(938, "22023");
    pub const TOO_MANY_ARGUMENTS: Self = Self::new(939, "22023");
    pub const SYNTAX: Self = Self::new(1003, "42000");
    pub const INVALID_VALUE: Self = Self::new(1008, "22023");
    pub const NOT_CONSTANT: Self = Self::new(1015, "22023");
    pub const CANNOT_CONVERT: Self = Self::new(1038, "22023");
    pub const ARGUMENT_TYPES: Self = Self::new(1044, "42P13");
    pub const INVALID_PARAMETER: Self = Self::new(1420, "22023");
    pub const ALREADY_EXISTS: Self = Self::new(2002, "42710");
    pub const MISSING_RELATION: Self = Self::new(2003, "42S02");
    pub const MISSING_OBJECT: Self = Self::new(2003, "02000");
    pub const CANNOT_USE: Self = Self::new(2043, "02000");
    pub const ACCESS_DENIED: Self = Self::new(3001, "42501");
    pub const UNKNOWN_FUNCTION: Self = Self::new(2140, "42601");
    pub const BOOLEAN_NOT_RECOGNIZED: Self = Self::new(100_037, "22018");
    pub const NUMBER_NOT_RECOGNIZED: Self = Self::new(100_038, "22018");
    pub const NUMBER_OUT_OF_RANGE: Self = Self::new(100_039, "22003");
    pub const NUMBER_OVERFLOW: Self = Self::new(100_046, "22003");
    pub const DIVISION_BY_ZERO: Self = Self::new(100_051, "22012");
    pub const NULL_IN_NOT_NULL: Self = Self::new(100_072, "22000");
    pub const STRING_TOO_LONG: Self = Self::new(100_078, "22000");
    /// A statement that is well formed but breaks a rule for which Snowflake's own code is not known.
    pub const SEMANTIC: Self = Self::new(2000, "42601");
    /// A value that a function cannot work with, where Snowflake's own code is not known.
    pub const BAD_DATA: Self = Self::new(100_000, "22000");
    pub const OUT_OF_MEMORY: Self = Self::new(603, "53200");
    pub const IO: Self = Self::new(603, "58030");

    pub const fn new(number: i32, state: &'static str) -> Self {
        Self { number, state }
    }
}

/// A place in a statement, counted as Snowflake does: lines from 1, columns from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

impl Position {
    /// Where the character that follows `text` would be.
    pub fn after(text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or(text);
        Self { line: 1 + text.matches('\n').count() as u64, column: last_line.chars().count() as u64 }
    }
}

/// Which heading Snowflake puts before the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Heading {
    None,
    Compilation,
    CompilationWithPosition,
}

#[derive(Debug, Clone)]
struct Details {
    code: Code,
    heading: Heading,
    text: String,
    hint: Option<String>,
    position: Option<Position>,
    absent: Option<(ObjectKind, ObjectName)>,
}

#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

impl Error {
    /// An error raised while a statement runs. The text is the whole message.
    pub fn new(code: Code, text: impl Into<String>) -> Self {
        Self::headed(code, Heading::None, text.into())
    }

    /// An error under the heading `SQL compilation error:`.
    pub fn compilation(code: Code, text: impl Into<String>) -> Self {
        Self::headed(code, Heading::Compilation, text.into())
    }

    /// A compilation error whose heading names the line and position, once [`Self::at`] supplies them.
    pub fn positioned(code: Code, text: impl Into<String>) -> Self {
        Self::headed(code, Heading::CompilationWithPosition, text.into())
    }

    fn headed(code: Code, heading: Heading, text: String) -> Self {
        Self(Box::new(Details { code, heading, text, hint: None, position: None, absent: None }))
    }

    /// Refuses, by name, something that is not built.
    pub fn unsupported(feature: impl Display) -> Self {
        Self::new(Code::UNSUPPORTED, format!("Unsupported feature '{feature}'."))
    }

    pub fn semantic(text: impl Into<String>) -> Self {
        Self::compilation(Code::SEMANTIC, text)
    }

    pub fn bad_data(text: impl Into<String>) -> Self {
        Self::new(Code::BAD_DATA, text)
    }

    pub fn division_by_zero() -> Self {
        Self::new(Code::DIVISION_BY_ZERO, "Division by zero")
    }

    pub fn canceled() -> Self {
        Self::new(Code::CANCELED, "SQL execution canceled")
    }

    /// A fault of ours. The cause goes to the log, as it speaks of things that users never wrote.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!("internal error: {cause}");
        Self::new(Code::INTERNAL, "SQL execution internal error: Processing aborted.")
            .with_hint("This is a fault in thawdb. The server's log has the cause.")
    }

    /// A failure of the disk or a store, while doing `action`.
    pub fn io(action: impl Display, cause: impl Display) -> Self {
        Self::new(Code::IO, format!("Cannot {action}: {cause}"))
    }

    /// The error of ours that DataFusion is passing on, if it is.
    pub fn behind(error: &DataFusionError) -> Option<&Self> {
        let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
        causes.find_map(|cause| cause.downcast_ref())
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Adds the hint "Did you mean ...?" when there is a candidate.
    pub fn suggesting(self, candidate: Option<impl Display>) -> Self {
        match candidate {
            Some(candidate) => self.with_hint(format!("Did you mean {candidate}?")),
            None => self,
        }
    }

    /// Records where the error is. The first call wins, since it comes from the innermost expression.
    pub fn at(mut self, position: Position) -> Self {
        self.0.position.get_or_insert(position);
        self
    }

    /// Records the object whose absence is the cause.
    pub fn for_lack_of(mut self, kind: ObjectKind, name: &ObjectName) -> Self {
        self.0.absent = Some((kind, name.clone()));
        self
    }

    pub fn absent(&self) -> Option<(ObjectKind, &ObjectName)> {
        self.0.absent.as_ref().map(|(kind, name)| (*kind, name))
    }

    /// Rewrites the text and keeps the code, for errors that gain context on their way up.
    pub fn map_text(mut self, rewrite: impl FnOnce(&str) -> String) -> Self {
        self.0.text = rewrite(&self.0.text);
        self
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The message without its heading.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    pub fn position(&self) -> Option<Position> {
        self.0.position
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.heading, self.0.position) {
            (Heading::None, _) => {}
            (Heading::CompilationWithPosition, Some(Position { line, column })) => {
                writeln!(f, "SQL compilation error: error line {line} at position {column}")?;
            }
            _ => writeln!(f, "SQL compilation error:")?,
        }
        f.write_str(&self.0.text)
    }
}

impl std::error::Error for Error {}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        if let Some(ours) = Self::behind(&error) {
            return ours.clone();
        }
        match error.find_root() {
            DataFusionError::IoError(cause) => Self::io("spill to the disk", cause),
            DataFusionError::ArrowError(cause, _) if let ArrowError::IoError(_, cause) = &**cause => {
                Self::io("spill to the disk", cause)
            }
            DataFusionError::ResourcesExhausted(cause) if cause.contains("disk space") => {
                Self::io("spill to the disk", format_args!("the limit is {MAX_SPILL_BYTES} bytes"))
            }
            DataFusionError::ResourcesExhausted(cause) => {
                tracing::debug!("out of memory: {cause}");
                Self::new(Code::OUT_OF_MEMORY, "The statement needs more memory than the server allows.")
                    .with_hint("Start the server with a larger --memory.")
            }
            _ => Self::internal(error),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}
