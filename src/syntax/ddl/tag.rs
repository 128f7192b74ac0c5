//! Tags, and the clauses that set them on objects and columns.

use sqlparser::tokenizer::Token;

use super::{Action, Create, TableAction};
use crate::syntax::Cursor;
use crate::syntax::cursor::{is_any_word, is_word};
use crate::syntax::options::{OptionValue, parse_options};
use crate::types::{ObjectName, Result};

pub const ALLOWED_VALUES: &str = "ALLOWED_VALUES";

#[derive(Debug, Clone)]
pub struct TagSetting {
    /// `None` for the object itself.
    pub column: Option<String>,
    pub tag: ObjectName,
    /// `None` unsets the tag.
    pub value: Option<String>,
}

impl Action {
    /// The tags on the columns that it adds.
    pub fn column_tags(&self) -> Vec<TagSetting> {
        let Self::Table(TableAction::AddColumns(columns)) = self else { return Vec::new() };
        columns.iter().flat_map(|(column, _)| column.tags.clone()).collect()
    }
}

pub(super) fn body(cursor: &mut Cursor, create: &mut Create) -> Result<()> {
    if cursor.eat(ALLOWED_VALUES) {
        create.options.insert(ALLOWED_VALUES.to_owned(), allowed_values(cursor)?);
    }
    create.read_options(cursor)
}

pub(super) fn action(cursor: &mut Cursor) -> Result<Option<Action>> {
    Ok(Some(match cursor.eat_any(&["SET ALLOWED_VALUES", "ADD ALLOWED_VALUES", "DROP ALLOWED_VALUES"]) {
        None => return Ok(None),
        Some("SET ALLOWED_VALUES") => {
            let values = (ALLOWED_VALUES.to_owned(), allowed_values(cursor)?);
            Action::Set(parse_options(cursor)?.into_iter().chain([values]).collect())
        }
        Some(words) => Action::AllowedValues { add: words.starts_with("ADD"), values: cursor.list(Cursor::string)? },
    }))
}

fn allowed_values(cursor: &mut Cursor) -> Result<OptionValue> {
    cursor.list(|cursor| cursor.string().map(OptionValue::Text)).map(OptionValue::List)
}

fn setting(cursor: &mut Cursor, column: Option<&str>, has_value: bool) -> Result<TagSetting> {
    let tag = cursor.object_name()?;
    let value = has_value.then(|| cursor.expect_token(&Token::Eq).and_then(|()| cursor.string())).transpose()?;
    Ok(TagSetting { column: column.map(str::to_owned), tag, value })
}

/// Reads `[WITH] TAG (name = 'value', ...)` if it comes next.
pub(super) fn clause(cursor: &mut Cursor, column: Option<&str>) -> Result<Vec<TagSetting>> {
    match cursor.eat_any(&["WITH TAG", "TAG"]) {
        Some(_) => cursor.parenthesized(|cursor| setting(cursor, column, true)),
        None => Ok(Vec::new()),
    }
}

/// Whether SET TAG or UNSET TAG starts `ahead` tokens from here.
fn sets_tag(cursor: &Cursor, ahead: usize) -> bool {
    is_any_word(cursor.peek_token(ahead), &["SET", "UNSET"]) && is_word(cursor.peek_token(ahead + 1), "TAG")
}

/// Reads an ALTER action that sets or unsets tags, on the object or on its columns, if one comes next.
pub(super) fn settings(cursor: &mut Cursor) -> Result<Option<Action>> {
    let on_columns = (cursor.peek("ALTER") || cursor.peek("MODIFY")) && (sets_tag(cursor, 2) || sets_tag(cursor, 3));
    if !on_columns && !sets_tag(cursor, 0) {
        return Ok(None);
    }
    cursor.eat_any(&["ALTER", "MODIFY"]);
    let (mut column, mut has_value) = (None, true);
    let settings = cursor.list(|cursor| {
        if on_columns && (cursor.eat("COLUMN") || sets_tag(cursor, 1)) {
            column = Some(cursor.identifier()?);
        }
        if let Some(verb) = cursor.eat_any(&["SET TAG", "UNSET TAG"]) {
            has_value = verb == "SET TAG";
        }
        setting(cursor, column.as_deref(), has_value)
    });
    settings.map(|settings| Some(Action::Tags(settings)))
}
