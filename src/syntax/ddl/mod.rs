//! Statements about objects: CREATE, ALTER, DROP, UNDROP, COMMENT, GRANT, REVOKE, SHOW and DESC.
//!
//! What all kinds of object share is parsed once. Each kind adds a row to the table in `grammar`, which names
//! the parsers of its own body and ALTER actions.

mod account;
mod alter;
mod clone;
mod column;
mod constraint;
mod container;
mod create;
mod dynamic_table;
mod external_table;
mod function;
mod grammar;
mod grant;
mod inspect;
mod pipe;
mod procedure;
mod sequence;
mod stream;
mod table;
mod tag;
mod task;
mod view;

pub use account::{MONITOR_TRIGGERS, WAREHOUSE_SUSPENDED};
pub use alter::{Action, Alter};
pub use clone::CloneBody;
pub use column::{ColumnChange, ColumnDefinition, DefaultDefinition};
pub use constraint::{ConstraintChoice, ConstraintDefinition, ConstraintProperties, RuleDefinition};
pub use container::MANAGED_ACCESS;
pub use create::{Body, Create, OnConflict, Persistence};
pub use dynamic_table::{DynamicBody, REFRESH_SUSPENDED};
pub use external_table::{ExternalTableBody, FileAction, VirtualColumn};
pub use function::{Parameter, Returns, SqlFunction};
pub use grammar::kind_named;
pub use grant::{CurrentGrants, Direction, GrantListing, GrantStatement, Granted, Securables, ShowGrants};
pub use inspect::{Inspection, Scope, Show, Subject};
pub use pipe::refused_in_pipe;
pub use procedure::Procedure;
pub use sequence::SequenceProperties;
pub use stream::StreamBody;
pub use table::{SEARCH_OPTIMIZATION, SUSPEND_RECLUSTER, TableAction, TableBody};
pub use tag::{ALLOWED_VALUES, TagSetting};
pub use task::{ExecuteMode, ExecuteTask, TaskAction, TaskBody};
pub use view::ViewBody;

use super::Cursor;
use crate::types::{ACCOUNT, Error, ObjectKind, ObjectName, Result, SqlType};

#[derive(Debug)]
pub enum Ddl {
    Create(Box<Create>),
    /// COMMENT ON is one too.
    Alter(Alter),
    /// REVOKE is one too.
    Grant(GrantStatement),
    Drop(Drop),
    Undrop(Target),
}

/// The object that a statement is about.
#[derive(Debug, Clone)]
pub struct Target {
    pub kind: ObjectKind,
    pub name: ObjectName,
    /// The parameter types that tell a function or a procedure from its overloads.
    pub signature: Option<Vec<SqlType>>,
}

#[derive(Debug)]
pub struct Drop {
    pub target: Target,
    pub if_exists: bool,
    /// RESTRICT or CASCADE, if either was written.
    pub restrict: Option<bool>,
}

impl Ddl {
    /// `None` if the statement is of another kind.
    pub(super) fn parse(cursor: &mut Cursor) -> Result<Option<Self>> {
        if cursor.peek("CREATE") {
            let (create, text) = cursor.with_text(Create::parse)?;
            return Ok(Some(Self::Create(Create { text: text.to_owned(), ..create }.into())));
        }
        if let Some(verb) = cursor.eat_any(&["GRANT", "REVOKE"]) {
            let parse = if verb == "GRANT" { GrantStatement::parse_grant } else { GrantStatement::parse_revoke };
            return parse(cursor).map(|statement| Some(Self::Grant(statement)));
        }
        Ok(Some(match cursor.eat_any(&["ALTER", "COMMENT", "DROP", "UNDROP"]) {
            Some("ALTER") => Self::Alter(Alter::parse(cursor)?),
            Some("COMMENT") => Self::Alter(Alter::parse_comment(cursor)?),
            Some("UNDROP") => {
                let kind = grammar::parse_kind(cursor, "UNDROP")?.kind;
                Self::Undrop(Target::parse(cursor, kind)?)
            }
            Some(_) => Self::Drop(Drop::parse(cursor)?),
            None => return Ok(None),
        }))
    }
}

impl Target {
    /// Reads the name of an existing object.
    pub fn parse(cursor: &mut Cursor, kind: ObjectKind) -> Result<Self> {
        let name = if kind == ObjectKind::Account { ObjectName::bare(ACCOUNT) } else { cursor.object_name()? };
        let parameter = |cursor: &mut Cursor| {
            cursor.eat_any(&["DEFAULT", "OUT"]);
            cursor.data_type()
        };
        let signature = matches!(kind, ObjectKind::Function | ObjectKind::Procedure)
            .then(|| cursor.parenthesized(parameter))
            .transpose()?;
        Ok(Self { kind, name, signature })
    }
}

impl Drop {
    fn parse(cursor: &mut Cursor) -> Result<Self> {
        let kind = grammar::parse_kind(cursor, "DROP")?.kind;
        let if_exists = cursor.eat("IF EXISTS");
        let target = Target::parse(cursor, kind)?;
        Ok(Self { target, if_exists, restrict: restrict(cursor) })
    }
}

/// Reads RESTRICT as true and CASCADE as false.
fn restrict(cursor: &mut Cursor) -> Option<bool> {
    cursor.eat_any(&["CASCADE", "RESTRICT"]).map(|word| word == "RESTRICT")
}

/// Refuses by name whichever of these clauses comes next.
fn refuse(cursor: &mut Cursor, clauses: &[&'static str]) -> Result<()> {
    cursor.eat_any(clauses).map_or(Ok(()), |clause| Err(Error::unsupported(clause)))
}

/// Refuses the policies and contacts that can be attached to an object or a column.
fn refuse_governance(cursor: &mut Cursor) -> Result<()> {
    const ATTACHMENTS: &[&str] = &[
        "AGGREGATION POLICY",
        "CONTACT",
        "DATA METRIC FUNCTION",
        "JOIN POLICY",
        "MASKING POLICY",
        "PROJECTION POLICY",
        "ROW ACCESS POLICY",
        "STORAGE LIFECYCLE POLICY",
    ];
    let found = ATTACHMENTS.iter().find(|words| cursor.peek(words) || cursor.peek(&format!("WITH {words}")));
    found.map_or(Ok(()), |words| Err(Error::unsupported(words)))
}
