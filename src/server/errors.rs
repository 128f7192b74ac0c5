//! The errors that the PostgreSQL protocol and Snowflake's both give.

use crate::types::{Code, Error};

/// There are too many of something, or it is too large.
pub const LIMIT_EXCEEDED: Code = Code::new(603, "54000");
pub const TOO_MANY_SESSIONS: Code = Code::new(390_100, "53300");
const WRONG_STATEMENT_COUNT: Code = Code::new(8, "0A000");

pub fn wrong_statement_count(count: usize, wanted: &str) -> Error {
    let text = format!("Actual statement count {count} did not match the desired statement count {wanted}.");
    Error::new(WRONG_STATEMENT_COUNT, text)
}
