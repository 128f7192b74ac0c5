//! COPY INTO a table.

use serde::{Deserialize, Serialize};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Cursor;
use super::options::OptionKind::{Any, Boolean, Choice, Integer, Text, TextList, Unsupported};
use super::options::{OptionSpec, OptionValue, Options, check_options, invalid_value, parse_options};
use super::stage::{PATTERN, StagePath, URL_OPTIONS};
use crate::types::{Code, Error, ObjectName, Result};

const NOT_A_SIMPLE_SELECT: Code = Code::new(2098, "0A000");

/// The options that a stage may also set, as its COPY_OPTIONS, in the order of DESC STAGE.
pub const COPY_OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("ON_ERROR", Text, "ABORT_STATEMENT"),
    OptionSpec::new("SIZE_LIMIT", Integer { min: 0, max: i64::MAX }, ""),
    OptionSpec::new("PURGE", Boolean, "false"),
    OptionSpec::new("RETURN_FAILED_ONLY", Boolean, "false"),
    OptionSpec::new("ENFORCE_LENGTH", Boolean, "true"),
    OptionSpec::new("TRUNCATECOLUMNS", Boolean, "false"),
    OptionSpec::new("FORCE", Boolean, "false"),
    OptionSpec::new("LOAD_UNCERTAIN_FILES", Boolean, "false"),
    OptionSpec::new("MATCH_BY_COLUMN_NAME", Choice(&["CASE_SENSITIVE", "CASE_INSENSITIVE", "NONE"]), "NONE"),
];

const STATEMENT_OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("FILES", TextList, ""),
    PATTERN,
    OptionSpec::new("FILE_FORMAT", Any, ""),
    OptionSpec::new("INCLUDE_METADATA", Any, ""),
    OptionSpec::new("VALIDATION_MODE", Text, ""),
    OptionSpec::new("LOAD_MODE", Choice(&["FULL_INGEST", "ADD_FILES_COPY"]), "FULL_INGEST"),
    OptionSpec::new("CLUSTER_AT_INGEST_TIME", Boolean, "false"),
    OptionSpec::new("INFER_NESTED_TYPES", Boolean, "false"),
    OptionSpec::new("FILE_PROCESSOR", Unsupported, ""),
];

/// Values that need Iceberg tables or structured types.
const UNSUPPORTED_VALUES: &[(&str, &str)] = &[("LOAD_MODE", "ADD_FILES_COPY"), ("INFER_NESTED_TYPES", "TRUE")];

/// A pipe stores one, so its field names are part of the data format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CopyInto {
    pub table: ObjectName,
    /// Empty for all of them.
    pub columns: Vec<String>,
    /// `None` for rows that are streamed.
    pub source: Option<StagePath>,
    pub transformation: Option<Transformation>,
    pub options: Options,
}

/// The parts, as written, of `FROM (SELECT items FROM @stage alias)`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Transformation {
    items: String,
    alias: String,
}

impl Transformation {
    /// The query, over a stage that stands for whatever is being loaded.
    pub fn query(&self) -> String {
        self.query_of("@rows")
    }

    pub fn query_of(&self, location: &str) -> String {
        format!("SELECT {} FROM {location} {}", self.items, self.alias)
    }
}

impl CopyInto {
    /// A COPY of rows that are in no stage.
    pub fn bare(table: ObjectName, options: Options) -> Self {
        Self { table, columns: Vec::new(), source: None, transformation: None, options }
    }

    /// Parses a whole COPY statement.
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        Self::parse_unchecked(cursor)?.checked()
    }

    pub(super) fn parse_unchecked(cursor: &mut Cursor) -> Result<Self> {
        cursor.expect("COPY INTO")?;
        let mut copy = Self::bare(cursor.object_name()?, Options::new());
        if cursor.eat_token(&Token::LParen) {
            copy.columns = cursor.list(Cursor::identifier)?;
            cursor.expect_token(&Token::RParen)?;
        }
        if !cursor.eat("FROM") {
            copy.source = Some(StagePath::of_table(copy.table.clone()));
        } else if cursor.eat_token(&Token::LParen) {
            copy.parse_transformation(cursor)?;
        } else {
            copy.source = source(cursor)?;
        }
        copy.options.extend(parse_options(cursor)?);
        Ok(copy)
    }

    /// What follows the opening bracket.
    fn parse_transformation(&mut self, cursor: &mut Cursor) -> Result<()> {
        cursor.expect("SELECT")?;
        if let Some(word) = cursor.eat_any(&["DISTINCT", "TOP"]) {
            return Err(Error::unsupported(format!("{word} in a COPY transformation")));
        }
        let items = cursor.with_text(|cursor| cursor.delegate(Parser::parse_projection))?.1.to_owned();
        cursor.expect("FROM")?;
        self.source = source(cursor).map_err(|_| not_a_simple_select())?;
        if *cursor.peek_token(0) == Token::LParen {
            self.options.extend(cursor.parenthesized(stage_argument)?);
        }
        let has_alias =
            cursor.eat("AS") || *cursor.peek_token(1) == Token::RParen && *cursor.peek_token(0) != Token::RParen;
        let alias = if has_alias { cursor.with_text(Cursor::identifier)?.1 } else { "" };
        self.transformation = Some(Transformation { items, alias: alias.to_owned() });
        if cursor.eat_token(&Token::RParen) { Ok(()) } else { Err(not_a_simple_select()) }
    }

    pub(super) fn checked(self) -> Result<Self> {
        let options = check_options(&self.options, STATEMENT_OPTIONS.iter().chain(COPY_OPTIONS).chain(URL_OPTIONS))?;
        let is_given = |(name, value): &&(&str, &str)| options.get(*name).and_then(OptionValue::as_str) == Some(*value);
        if let Some((name, value)) = UNSUPPORTED_VALUES.iter().find(is_given) {
            return Err(Error::unsupported(format!("{name} = {value}")));
        }
        Validation::among(&options).map(|_| Self { options, ..self })
    }
}

pub fn not_a_simple_select() -> Error {
    Error::compilation(
        NOT_A_SIMPLE_SELECT,
        "COPY statement only supports simple SELECT from stage statements for import.",
    )
}

/// A stage, or `None` for `TABLE(DATA_SOURCE(TYPE => 'STREAMING'))`.
fn source(cursor: &mut Cursor) -> Result<Option<StagePath>> {
    if !cursor.eat("TABLE") {
        return StagePath::parse(cursor).map(Some);
    }
    for word in ["DATA_SOURCE", "TYPE"] {
        cursor.expect_token(&Token::LParen)?;
        cursor.expect(word)?;
    }
    cursor.expect_token(&Token::RArrow)?;
    let kind = cursor.string()?;
    if !kind.eq_ignore_ascii_case("STREAMING") {
        return Err(invalid_value("TYPE", &OptionValue::Text(kind)));
    }
    cursor.expect_token(&Token::RParen)?;
    cursor.expect_token(&Token::RParen).map(|()| None)
}

/// `FILE_FORMAT => name` or `PATTERN => 'text'`, as the option that means the same.
fn stage_argument(cursor: &mut Cursor) -> Result<(String, OptionValue)> {
    let name = cursor.eat_any(&["FILE_FORMAT", "PATTERN"]).ok_or_else(|| cursor.unexpected())?;
    cursor.expect_token(&Token::RArrow)?;
    let value = cursor.string().or_else(|_| cursor.object_name().map(|name| name.to_string()))?;
    Ok((name.to_owned(), OptionValue::Text(value)))
}

/// What VALIDATION_MODE returns in place of a load.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Validation {
    Rows(usize),
    Errors,
    /// Also those of files that were partly loaded before.
    AllErrors,
}

impl Validation {
    pub fn among(options: &Options) -> Result<Option<Self>> {
        let parse = |value: &OptionValue| match value.as_str()?.to_ascii_uppercase().strip_prefix("RETURN_")? {
            "ERRORS" => Some(Self::Errors),
            "ALL_ERRORS" => Some(Self::AllErrors),
            rows => rows.strip_suffix("_ROWS")?.parse().ok().filter(|rows| *rows > 0).map(Self::Rows),
        };
        let value = options.get("VALIDATION_MODE");
        value.map(|value| parse(value).ok_or_else(|| invalid_value("VALIDATION_MODE", value))).transpose()
    }
}

/// What a bad row costs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnError {
    AbortStatement,
    Continue,
    /// The file, once it has this many.
    SkipFile(u64),
    /// The file, once they are this share of its rows.
    SkipFilePercent(u64),
}

impl OnError {
    /// The ON_ERROR among the options, if there is one.
    pub fn among(options: &Options) -> Result<Option<Self>> {
        let parse = |value: &OptionValue| Self::parse(&value.as_str()?.to_ascii_uppercase());
        options.get("ON_ERROR").map(|value| parse(value).ok_or_else(|| invalid_value("ON_ERROR", value))).transpose()
    }

    fn parse(text: &str) -> Option<Self> {
        match text {
            "ABORT_STATEMENT" => Some(Self::AbortStatement),
            "CONTINUE" => Some(Self::Continue),
            "SKIP_FILE" => Some(Self::SkipFile(1)),
            _ => {
                let limit = text.strip_prefix("SKIP_FILE_")?;
                match limit.strip_suffix('%') {
                    Some(percent) => percent.parse().ok().filter(|n| (1..=100).contains(n)).map(Self::SkipFilePercent),
                    None => limit.parse::<u32>().ok().filter(|n| *n > 0).map(|n| Self::SkipFile(n.into())),
                }
            }
        }
    }

    /// How many bad rows fail a file of `rows_parsed` rows.
    pub fn error_limit(self, rows_parsed: u64) -> u64 {
        match self {
            Self::AbortStatement => 1,
            Self::Continue => rows_parsed.max(1),
            Self::SkipFile(limit) => limit,
            Self::SkipFilePercent(percent) => (rows_parsed.saturating_mul(percent) / 100).max(1),
        }
    }
}
