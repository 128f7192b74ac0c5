//! Keys and CHECK constraints, inline and out of line.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use sqlparser::tokenizer::Token;

use crate::syntax::Cursor;
use crate::types::{ObjectName, Result};

/// Each row holds the alternatives for one property.
const PROPERTIES: &[&[&str]] = &[
    &["ENFORCED", "NOT ENFORCED"],
    &["DEFERRABLE", "NOT DEFERRABLE"],
    &["INITIALLY DEFERRED", "INITIALLY IMMEDIATE"],
    &["ENABLE", "DISABLE"],
    &["VALIDATE", "NOVALIDATE"],
    &["RELY", "NORELY"],
];

/// The same, for what only a foreign key has.
const REFERENTIAL_PROPERTIES: &[&[&str]] = &[
    &["MATCH FULL", "MATCH SIMPLE", "MATCH PARTIAL"],
    &["ON UPDATE CASCADE", "ON UPDATE SET NULL", "ON UPDATE SET DEFAULT", "ON UPDATE RESTRICT", "ON UPDATE NO ACTION"],
    &["ON DELETE CASCADE", "ON DELETE SET NULL", "ON DELETE SET DEFAULT", "ON DELETE RESTRICT", "ON DELETE NO ACTION"],
];

/// The properties that were written, such as `RELY` and `ON DELETE CASCADE`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ConstraintProperties(Vec<String>);

impl ConstraintProperties {
    pub fn has(&self, property: &str) -> bool {
        self.0.iter().any(|own| own == property)
    }

    /// What follows these words: `CASCADE` after `ON DELETE`.
    pub fn after(&self, words: &str) -> Option<&str> {
        self.0.iter().find_map(|own| own.strip_prefix(words)).map(str::trim_start)
    }

    /// Takes on the properties in `changes`, each in place of its alternatives.
    pub fn update(&mut self, changes: &Self) {
        changes.0.iter().for_each(|property| self.set(property));
    }

    fn set(&mut self, property: &str) {
        let alternatives = PROPERTIES.iter().chain(REFERENTIAL_PROPERTIES).find(|row| row.contains(&property));
        self.0.retain(|own| alternatives.is_none_or(|row| !row.contains(&own.as_str())));
        self.0.push(property.to_owned());
    }

    pub(super) fn parse(cursor: &mut Cursor, is_foreign_key: bool) -> Self {
        let rows = PROPERTIES.iter().chain(REFERENTIAL_PROPERTIES.iter().filter(|_| is_foreign_key));
        let mut properties = Self::default();
        while let Some(property) = rows.clone().find_map(|row| cursor.eat_any(row)) {
            properties.set(property);
        }
        properties
    }
}

/// As SQL, each after a space.
impl Display for ConstraintProperties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|property| write!(f, " {}", property.to_lowercase()))
    }
}

#[derive(Debug, Clone)]
pub enum RuleDefinition {
    PrimaryKey,
    Unique,
    /// With no columns it refers to the table's primary key.
    ForeignKey {
        table: ObjectName,
        columns: Vec<String>,
    },
    /// The condition as written.
    Check(String),
}

#[derive(Debug, Clone)]
pub struct ConstraintDefinition {
    pub name: Option<String>,
    pub rule: RuleDefinition,
    /// For an inline constraint its own column. An out-of-line CHECK has none.
    pub columns: Vec<String>,
    pub properties: ConstraintProperties,
    pub comment: Option<String>,
}

impl ConstraintDefinition {
    /// `None` if no constraint comes next. `column` is the one being defined, for an inline constraint.
    pub(super) fn parse(cursor: &mut Cursor, column: Option<&str>) -> Result<Option<Self>> {
        let name = cursor.eat("CONSTRAINT").then(|| cursor.identifier()).transpose()?;
        let is_bare_reference = column.is_some() && cursor.peek("REFERENCES");
        let Some(start) = cursor
            .eat_any(&["PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "CHECK"])
            .or(is_bare_reference.then_some("FOREIGN KEY"))
        else {
            return if name.is_some() { Err(cursor.unexpected()) } else { Ok(None) };
        };
        let columns = match column {
            Some(column) => vec![column.to_owned()],
            None if start == "CHECK" => Vec::new(),
            None => column_list(cursor)?,
        };
        let rule = match start {
            "PRIMARY KEY" => RuleDefinition::PrimaryKey,
            "UNIQUE" => RuleDefinition::Unique,
            "CHECK" => RuleDefinition::Check(condition(cursor)?),
            _ => {
                cursor.expect("REFERENCES")?;
                RuleDefinition::ForeignKey { table: cursor.object_name()?, columns: optional_column_list(cursor)? }
            }
        };
        let properties = ConstraintProperties::parse(cursor, start == "FOREIGN KEY");
        let comment = (column.is_none() && cursor.eat("COMMENT")).then(|| cursor.string()).transpose()?;
        Ok(Some(Self { name, rule, columns, properties, comment }))
    }
}

fn condition(cursor: &mut Cursor) -> Result<String> {
    cursor.expect_token(&Token::LParen)?;
    let text = cursor.expression_text()?;
    cursor.expect_token(&Token::RParen).map(|()| text)
}

fn column_list(cursor: &mut Cursor) -> Result<Vec<String>> {
    cursor.expect_token(&Token::LParen)?;
    let columns = cursor.list(Cursor::identifier)?;
    cursor.expect_token(&Token::RParen).map(|()| columns)
}

fn optional_column_list(cursor: &mut Cursor) -> Result<Vec<String>> {
    if *cursor.peek_token(0) == Token::LParen { column_list(cursor) } else { Ok(Vec::new()) }
}

/// How ALTER TABLE points at a constraint.
#[derive(Debug)]
pub enum ConstraintChoice {
    Named(String),
    /// `PRIMARY KEY`, `UNIQUE` or `FOREIGN KEY`, with its columns if they were given.
    Key(&'static str, Vec<String>),
}

impl ConstraintChoice {
    pub(super) fn parse(cursor: &mut Cursor) -> Result<Option<Self>> {
        Ok(match cursor.eat_any(&["CONSTRAINT", "PRIMARY KEY", "UNIQUE", "FOREIGN KEY"]) {
            Some("CONSTRAINT") => Some(Self::Named(cursor.identifier()?)),
            Some(keyword @ "PRIMARY KEY") => Some(Self::Key(keyword, optional_column_list(cursor)?)),
            Some(keyword) => Some(Self::Key(keyword, column_list(cursor)?)),
            None => None,
        })
    }
}
