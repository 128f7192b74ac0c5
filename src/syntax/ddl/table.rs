//! The body of CREATE TABLE, and the actions of ALTER TABLE.

use sqlparser::ast::Query;
use sqlparser::tokenizer::Token;

use super::alter::switch;
use super::{
    Action, Body, ColumnDefinition, ConstraintChoice, ConstraintDefinition, ConstraintProperties, Create, OnConflict,
    RuleDefinition, column, refuse, refuse_governance, restrict,
};
use crate::syntax::Cursor;
use crate::types::{Error, ObjectName, Result};

/// The switches that ALTER TABLE keeps among the table's options.
pub const SEARCH_OPTIMIZATION: &str = "SEARCH OPTIMIZATION";
pub const SUSPEND_RECLUSTER: &str = "SUSPEND RECLUSTER";

#[derive(Debug, Default)]
pub struct TableBody {
    pub columns: Vec<ColumnDefinition>,
    pub constraints: Vec<ConstraintDefinition>,
    /// The query of USING TEMPLATE, which describes the columns.
    pub template: Option<Box<Query>>,
    /// The expressions as written.
    pub cluster_by: Option<Vec<String>>,
    pub like: Option<ObjectName>,
    pub query: Option<Box<Query>>,
}

#[derive(Debug)]
pub enum TableAction {
    /// Each with whether it had IF NOT EXISTS.
    AddColumns(Vec<(ColumnDefinition, bool)>),
    DropColumns {
        names: Vec<String>,
        if_exists: bool,
        cascade: bool,
    },
    RenameColumn(String, String),
    AddConstraints(Vec<ConstraintDefinition>),
    AlterConstraint(ConstraintChoice, ConstraintProperties),
    DropConstraint {
        constraint: ConstraintChoice,
        restrict: bool,
    },
    RenameConstraint(String, String),
}

pub(super) fn body(cursor: &mut Cursor, create: &mut Create) -> Result<()> {
    let mut table = TableBody::default();
    let read_clauses = |cursor: &mut Cursor, create: &mut Create, table: &mut TableBody| {
        create.read_options(cursor)?;
        if let Some(keys) = cluster_by(cursor)? {
            table.cluster_by = Some(keys);
        }
        if table.columns.is_empty() && table.like.is_none() && cursor.eat("USING TEMPLATE") {
            table.template = Some(cursor.query()?);
        }
        refuse(cursor, &["FROM ARCHIVE OF"])?;
        create.read_options(cursor)
    };
    read_clauses(cursor, create, &mut table)?;
    if cursor.eat("LIKE") {
        table.like = Some(cursor.object_name()?);
    } else if cursor.eat_token(&Token::LParen) {
        cursor.list(|cursor| element(cursor, &mut table))?;
        cursor.expect_token(&Token::RParen)?;
    }
    read_clauses(cursor, create, &mut table)?;
    if table.like.is_none() && cursor.eat("AS") {
        table.query = Some(cursor.query()?);
    } else if table.like.is_none() && table.template.is_none() && table.columns.is_empty() {
        return Err(cursor.unexpected());
    }
    if create.on_conflict == OnConflict::Alter {
        check_alterable(&table)?;
    }
    create.tags.extend(table.columns.iter().flat_map(|column| column.tags.clone()));
    create.body = Body::Table(table);
    Ok(())
}

fn check_alterable(table: &TableBody) -> Result<()> {
    let mut constraints = table.columns.iter().flat_map(|column| &column.constraints).chain(&table.constraints);
    let has_check = constraints.any(|constraint| matches!(constraint.rule, RuleDefinition::Check(_)));
    let forms = [
        (table.query.is_some(), "AS SELECT"),
        (table.like.is_some(), "LIKE"),
        (table.template.is_some(), "USING TEMPLATE"),
        (has_check, "CHECK"),
    ];
    let refused = forms.into_iter().find(|(is_used, _)| *is_used);
    refused.map_or(Ok(()), |(_, form)| Err(Error::unsupported(format!("CREATE OR ALTER TABLE with {form}"))))
}

fn element(cursor: &mut Cursor, table: &mut TableBody) -> Result<()> {
    match ConstraintDefinition::parse(cursor, None)? {
        Some(constraint) => table.constraints.push(constraint),
        None => table.columns.push(ColumnDefinition::parse(cursor)?),
    }
    Ok(())
}

/// The keys of a CLUSTER BY, if one comes next.
pub(super) fn cluster_by(cursor: &mut Cursor) -> Result<Option<Vec<String>>> {
    if !cursor.eat("CLUSTER BY") {
        return Ok(None);
    }
    cursor.eat("LINEAR");
    cursor.expect_token(&Token::LParen)?;
    let keys = cursor.list(Cursor::expression_text)?;
    cursor.expect_token(&Token::RParen).map(|()| Some(keys))
}

/// The actions that a table and a materialized view share.
pub(super) fn clustering_action(cursor: &mut Cursor) -> Result<Option<Action>> {
    refuse(cursor, &["RECLUSTER", "ADD SEARCH OPTIMIZATION ON", "DROP SEARCH OPTIMIZATION ON"])?;
    let starts = [
        "DROP CLUSTERING KEY",
        "SUSPEND RECLUSTER",
        "RESUME RECLUSTER",
        "ADD SEARCH OPTIMIZATION",
        "DROP SEARCH OPTIMIZATION",
    ];
    Ok(match cursor.eat_any(&starts) {
        Some("DROP CLUSTERING KEY") => Some(Action::ClusterBy(Vec::new())),
        Some(words) if words.ends_with("RECLUSTER") => Some(switch(SUSPEND_RECLUSTER, words == SUSPEND_RECLUSTER)),
        Some(words) => Some(switch(SEARCH_OPTIMIZATION, words.starts_with("ADD"))),
        None => cluster_by(cursor)?.map(Action::ClusterBy),
    })
}

pub(super) fn action(cursor: &mut Cursor) -> Result<Option<Action>> {
    if let Some(action) = clustering_action(cursor)? {
        return Ok(Some(action));
    }
    let starts = ["SWAP WITH", "RENAME COLUMN", "RENAME CONSTRAINT", "ADD", "DROP", "ALTER", "MODIFY"];
    let Some(start) = cursor.eat_any(&starts) else { return Ok(None) };
    let action = match start {
        "SWAP WITH" => return Ok(Some(Action::Swap(cursor.object_name()?))),
        "RENAME COLUMN" => renaming(cursor, TableAction::RenameColumn)?,
        "RENAME CONSTRAINT" => renaming(cursor, TableAction::RenameConstraint)?,
        "ADD" => add(cursor)?,
        "DROP" => drop(cursor)?,
        _ => match ConstraintChoice::parse(cursor)? {
            Some(constraint) => TableAction::AlterConstraint(constraint, ConstraintProperties::parse(cursor, false)),
            None => return Ok(Some(Action::Columns(column::changes(cursor)?))),
        },
    };
    Ok(Some(Action::Table(action)))
}

fn renaming(cursor: &mut Cursor, action: fn(String, String) -> TableAction) -> Result<TableAction> {
    let from = cursor.identifier()?;
    cursor.expect("TO")?;
    Ok(action(from, cursor.identifier()?))
}

/// After ADD and DROP, a lone word such as TAG is a column's name.
fn refuse_policy(cursor: &mut Cursor) -> Result<()> {
    if cursor.peek("ALL ROW ACCESS POLICIES") {
        return Err(Error::unsupported("ROW ACCESS POLICY"));
    }
    if cursor.peek("CONTACT") { Ok(()) } else { refuse_governance(cursor) }
}

fn add(cursor: &mut Cursor) -> Result<TableAction> {
    refuse_policy(cursor)?;
    if let Some(first) = ConstraintDefinition::parse(cursor, None)? {
        let mut constraints = vec![first];
        while cursor.eat_token(&Token::Comma) {
            constraints.push(ConstraintDefinition::parse(cursor, None)?.ok_or_else(|| cursor.unexpected())?);
        }
        return Ok(TableAction::AddConstraints(constraints));
    }
    let column = |cursor: &mut Cursor| {
        cursor.eat("COLUMN");
        let if_not_exists = cursor.eat("IF NOT EXISTS");
        Ok((ColumnDefinition::parse(cursor)?, if_not_exists))
    };
    cursor.eat("COLUMN");
    Ok(TableAction::AddColumns(cursor.list_in_optional_parentheses(column)?))
}

fn drop(cursor: &mut Cursor) -> Result<TableAction> {
    refuse_policy(cursor)?;
    if let Some(constraint) = ConstraintChoice::parse(cursor)? {
        return Ok(TableAction::DropConstraint { constraint, restrict: restrict(cursor) == Some(true) });
    }
    cursor.eat("COLUMN");
    let if_exists = cursor.eat("IF EXISTS");
    let names = cursor.list_in_optional_parentheses(|cursor| {
        cursor.eat("COLUMN");
        cursor.identifier()
    })?;
    Ok(TableAction::DropColumns { names, if_exists, cascade: restrict(cursor) == Some(false) })
}
