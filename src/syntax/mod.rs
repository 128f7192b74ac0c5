//! Text to statements.
//!
//! Our lexer turns text into sqlparser's tokens. sqlparser parses queries and DML from them, under a dialect
//! that adds the Snowflake syntax it lacks. Every other statement is parsed here, with a [`Cursor`].

mod bindings;
pub mod copy;
mod cursor;
mod data_type;
pub mod ddl;
mod dialect;
pub mod file_format;
mod function_call;
mod lexer;
mod long_insert;
mod merge;
mod names;
pub mod options;
pub mod postgres;
mod references;
mod respell;
mod script;
pub mod scripting;
pub mod secrets;
mod session;
pub mod session_words;
mod size;
mod source;
pub mod stage;
mod statement;
pub mod table_clause;
mod time_travel;
pub mod unload;

pub use bindings::{Placeholders, RepeatableInsert};
pub use cursor::Cursor;
pub use data_type::resolve_type;
pub use dialect::operator;
pub use function_call::FROM_LAST;
pub use merge::{Merge, MergeAction, MergeClause};
pub use names::{fold, parse_name, parse_name_parts, spell};
pub use references::{CallReference, References};
pub use script::{ScriptStatement, first_word, split};
pub use session::{SessionStatement, UseTarget};
pub use source::{ParseContext, Source, position_of};
pub use statement::Statement;
pub use time_travel::{Anchor, Point, asks_for_appends};
