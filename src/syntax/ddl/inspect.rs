//! SHOW and DESC.

use super::{ShowGrants, Target, grammar, refuse};
use crate::syntax::Cursor;
use crate::syntax::options::{OptionKind, OptionSpec, check_options, parse_options};
use crate::types::{Error, ObjectKind, ObjectName, Result};

#[derive(Debug)]
pub enum Inspection {
    Show(Box<Show>),
    Grants(Box<ShowGrants>),
    Describe(Target),
    /// With the expression for the query's id, as written.
    DescribeResult(String),
}

/// What a SHOW lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Kind(ObjectKind),
    /// Tables and views.
    Objects,
    Columns,
    Channels,
    /// Built-in ones too.
    AllFunctions,
    PrimaryKeys,
    UniqueKeys,
    ImportedKeys,
    ExportedKeys,
    Parameters,
    Variables,
}

/// The subjects that are not simply a kind in the plural.
const SUBJECTS: &[(&str, Subject)] = &[
    ("OBJECTS", Subject::Objects),
    ("CHANNELS", Subject::Channels),
    ("COLUMNS", Subject::Columns),
    ("FUNCTIONS", Subject::AllFunctions),
    ("USER FUNCTIONS", Subject::Kind(ObjectKind::Function)),
    ("USER PROCEDURES", Subject::Kind(ObjectKind::Procedure)),
    ("PRIMARY KEYS", Subject::PrimaryKeys),
    ("UNIQUE KEYS", Subject::UniqueKeys),
    ("IMPORTED KEYS", Subject::ImportedKeys),
    ("EXPORTED KEYS", Subject::ExportedKeys),
    ("PARAMETERS", Subject::Parameters),
    ("VARIABLES", Subject::Variables),
];

/// Snowflake's other subjects, beyond its kinds of object.
const NOT_BUILT: &[&str] = &["ACCOUNTS", "LOCKS", "REGIONS", "TRANSACTIONS"];

/// The IN clause.
#[derive(Debug)]
pub enum Scope {
    /// There is none, or for parameters it is IN SESSION.
    Default,
    Account,
    /// The kind or the name may be left out, but not both.
    Object(Option<ObjectKind>, Option<ObjectName>),
}

#[derive(Debug)]
pub struct Show {
    pub subject: Subject,
    pub terse: bool,
    /// Dropped objects are listed too.
    pub history: bool,
    pub like: Option<String>,
    pub scope: Scope,
    pub starts_with: Option<String>,
    /// Only the tasks that follow no other.
    pub root_only: bool,
    pub limit: Option<i64>,
    /// Only names after this one are listed.
    pub from: Option<String>,
}

impl Inspection {
    /// `None` if the statement is of another kind.
    pub(in crate::syntax) fn parse(cursor: &mut Cursor) -> Result<Option<Self>> {
        match cursor.eat_any(&["SHOW", "DESCRIBE", "DESC"]) {
            Some("SHOW") => Ok(Some(match ShowGrants::parse(cursor)? {
                Some(grants) => Self::Grants(grants.into()),
                None => Self::Show(Show::parse(cursor)?.into()),
            })),
            Some(_) => Self::parse_describe(cursor).map(Some),
            None => Ok(None),
        }
    }

    fn parse_describe(cursor: &mut Cursor) -> Result<Self> {
        const TYPE: OptionSpec = OptionSpec::new("TYPE", OptionKind::Choice(&["COLUMNS", "STAGE"]), "COLUMNS");
        if cursor.eat("RESULT") {
            return cursor.expression_text().map(Self::DescribeResult);
        }
        let kind = grammar::parse_kind(cursor, "DESCRIBE")?.kind;
        let target = Target::parse(cursor, kind)?;
        if kind == ObjectKind::Table {
            let options = check_options(&parse_options(cursor)?, [&TYPE])?;
            if options.values().any(|value| value.as_str() == Some("STAGE")) {
                return Err(Error::unsupported("DESCRIBE TABLE ... TYPE = STAGE"));
            }
        }
        Ok(Self::Describe(target))
    }
}

impl Show {
    fn parse(cursor: &mut Cursor) -> Result<Self> {
        let terse = cursor.eat("TERSE");
        if let Some(words) = cursor.eat_any(NOT_BUILT) {
            return Err(Error::unsupported(format!("SHOW {words}")));
        }
        let subject = match SUBJECTS.iter().find(|(words, _)| cursor.eat(words)) {
            Some((_, subject)) => *subject,
            None => Subject::Kind(grammar::parse_plural(cursor)?),
        };
        let is_kept = matches!(subject, Subject::Kind(ObjectKind::Database | ObjectKind::Schema | ObjectKind::Table));
        let history = is_kept && cursor.eat("HISTORY");
        let like = string_after(cursor, "LIKE")?;
        let scope = match subject {
            Subject::Variables => Scope::Default,
            Subject::Parameters if cursor.eat_any(&["IN SESSION", "FOR SESSION"]).is_some() => Scope::Default,
            Subject::Parameters if cursor.eat("FOR") => scope(cursor)?,
            _ if cursor.eat("IN") => scope(cursor)?,
            _ => Scope::Default,
        };
        let starts_with = string_after(cursor, "STARTS WITH")?;
        let root_only = subject == Subject::Kind(ObjectKind::Task) && cursor.eat("ROOT ONLY");
        let limit = cursor.eat("LIMIT").then(|| cursor.integer()).transpose()?;
        let from = if limit.is_some() { string_after(cursor, "FROM")? } else { None };
        refuse(cursor, &["WITH PRIVILEGES"])?;
        Ok(Self { subject, terse, history, like, scope, starts_with, root_only, limit, from })
    }
}

fn string_after(cursor: &mut Cursor, words: &str) -> Result<Option<String>> {
    cursor.eat(words).then(|| cursor.string()).transpose()
}

fn scope(cursor: &mut Cursor) -> Result<Scope> {
    if cursor.eat("ACCOUNT") {
        return Ok(Scope::Account);
    }
    let is_unnamed =
        |cursor: &Cursor| cursor.at_end() || ["STARTS WITH", "ROOT ONLY", "LIMIT"].iter().any(|it| cursor.peek(it));
    let kinds = [
        ObjectKind::Database,
        ObjectKind::Schema,
        ObjectKind::Table,
        ObjectKind::View,
        ObjectKind::Task,
        ObjectKind::Pipe,
    ];
    match kinds.into_iter().find(|kind| cursor.eat(&kind.keyword())) {
        Some(kind) if is_unnamed(cursor) => Ok(Scope::Object(Some(kind), None)),
        Some(kind) => Ok(Scope::Object(Some(kind), Some(cursor.object_name()?))),
        None => match cursor.object_name()? {
            name if is_unnamed(cursor) || cursor.peek("WITH") => Ok(Scope::Object(None, Some(name))),
            // Such as `IN WAREHOUSE w`.
            word => Err(Error::unsupported(format!("SHOW ... IN {word}"))),
        },
    }
}
