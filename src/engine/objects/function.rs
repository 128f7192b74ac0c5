//! User-defined functions written in SQL.

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;

use super::listing::{CREATED_ON, Entry, Field, NAME, SCHEMA_NAME, database, flag, number, text};
use super::routine::{
    check_overloads, check_parameters, has_hint, property_rows, required_types, result_type, signature,
};
use super::{Altered, Blank, Kind, Script, columns, show, wrong_kind};
use crate::catalog::{Definition, Object, ObjectId, Parameter, Returns, SqlFunction};
use crate::engine::Execution;
use crate::functions::{CATEGORIES, Function, FunctionKind, MANY};
use crate::storage::Snapshot;
use crate::syntax::Source;
use crate::syntax::ddl::{Action, Body, Create, Show};
use crate::syntax::options::{OptionSpec, Options};
use crate::types::{Error, Result, Rows, SqlType, Value, quote_literal};

/// A cell that is worked out from the entry's function.
pub fn cell<'a, T: Into<Value<'a>>>(entry: &Entry<'a>, read: impl Fn(&'a SqlFunction) -> T) -> Value<'a> {
    entry.object.as_function().map(read).into()
}

pub(super) const FIELDS: &[Field] = &[
    CREATED_ON,
    NAME,
    SCHEMA_NAME,
    text("is_builtin", |_| flag(false)),
    text("is_aggregate", |_| flag(false)),
    text("is_ansi", |_| flag(false)),
    number("min_num_arguments", |entry| cell(entry, |function| required_types(function).len())),
    number("max_num_arguments", |entry| cell(entry, |function| function.parameters.len())),
    text("arguments", |entry| cell(entry, |function| summary(&entry.object.name, function))),
    text("description", |entry| entry.object.comment().unwrap_or("user-defined function").into()),
    database("catalog_name"),
    text("is_table_function", |entry| cell(entry, |function| flag(matches!(function.returns, Returns::Table(_))))),
    text("valid_for_clustering", |_| flag(false)),
    text("is_secure", |entry| cell(entry, |function| flag(function.secure))),
    text("secrets", |_| "".into()),
    text("external_access_integrations", |_| "".into()),
    text("is_external_function", |_| flag(false)),
    text("language", |_| "SQL".into()),
    text("is_memoizable", |entry| cell(entry, |function| flag(has_hint(function, "MEMOIZABLE")))),
    text("is_data_metric", |_| flag(false)),
];

/// Adds the built-in functions to a listing of the user-defined ones.
pub(super) fn with_built_in(mut listing: Rows, show: &Show) -> Result<Rows> {
    let functions = CATEGORIES.iter().flat_map(|(_, tables)| tables.iter().copied().flatten());
    let named = functions.flat_map(|function| function.names.iter().map(move |name| (*name, function)));
    let named = show::filter(show, named.sorted_by_key(|(name, _)| *name).collect(), |(name, _)| name)?;
    let row = |(name, function)| listing.columns.iter().map(|column| built_in(&column.name, name, function)).collect();
    let built_in = Rows::from_values(listing.columns.clone(), named.into_iter().map(row))?;
    listing.batches.splice(0..0, built_in.batches);
    Ok(listing)
}

fn built_in(column: &str, name: &'static str, function: &Function) -> Value<'static> {
    match column {
        "name" => name.into(),
        "is_builtin" => flag(true),
        "is_aggregate" => flag(function.kind == FunctionKind::Aggregate),
        "min_num_arguments" => (*function.arity.start()).into(),
        "max_num_arguments" if *function.arity.end() == MANY => (-1).into(),
        "max_num_arguments" => (*function.arity.end()).into(),
        "language" => "SQL".into(),
        "is_table_function" | "is_secure" | "is_external_function" | "is_memoizable" | "is_data_metric" => flag(false),
        _ => Value::Null,
    }
}

/// `AREA(FLOAT, DEFAULT FLOAT) RETURN FLOAT`.
fn summary(name: &str, function: &SqlFunction) -> String {
    let parameter = |parameter: &Parameter| {
        format!("{}{}", if parameter.default.is_some() { "DEFAULT " } else { "" }, parameter.sql.base_name())
    };
    let result = result_type(function, |sql| sql.base_name().to_owned());
    format!("{name}({}) RETURN {result}", function.parameters.iter().map(parameter).join(", "))
}

fn check_signature(function: &SqlFunction) -> Result<()> {
    check_parameters(function)?;
    match &function.returns {
        Returns::Table(columns) if columns.is_empty() => Err(Error::semantic("RETURNS TABLE needs a list of columns.")),
        Returns::Table(columns) => columns::check_distinct(columns.iter().map(|(name, _)| name)),
        Returns::Value(_) => Ok(()),
    }
}

pub(super) struct Functions;

#[async_trait]
impl Kind for Functions {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        super::container::LOGGING_OPTIONS.iter().collect()
    }

    async fn define(
        &self,
        execution: &mut Execution,
        source: &Source,
        create: &Create,
        blank: Blank,
    ) -> Result<Object> {
        let Body::Function(function) = &create.body else { return Err(wrong_kind()) };
        check_signature(function)?;
        let object = Arc::new(blank.with(Definition::Function(function.clone())));
        execution.bind(source, |binder| binder.check_function(&object)).await?;
        Ok(Arc::unwrap_or_clone(object))
    }

    async fn alter(&self, _: &mut Execution, _: &Source, action: &Action, mut object: Object) -> Result<Altered> {
        match (action, &mut object.definition) {
            (Action::Secure(secure), Definition::Function(function)) => function.secure = *secure,
            _ => object = self.alter_options(action, object)?,
        }
        Ok(Altered::To(object))
    }

    fn check_against(&self, snapshot: &Snapshot, object: &Object) -> Result<()> {
        check_overloads(&snapshot.catalog, object)
    }

    fn show_fields(&self) -> &'static [Field] {
        FIELDS
    }

    fn describe(&self, _: &Execution, object: &Object) -> Result<Rows> {
        let function = object.as_function().ok_or_else(wrong_kind)?;
        let properties = [
            ("signature", signature(function, |parameter| parameter.sql.to_string())),
            ("returns", result_type(function, SqlType::to_string)),
            ("language", "SQL".to_owned()),
            ("body", function.body.clone()),
        ];
        property_rows(properties)
    }

    fn needs(&self, execution: &Execution, object: &Arc<Object>) -> Vec<ObjectId> {
        super::objects_read(execution, |binder| binder.check_function(object)).unwrap_or_default()
    }

    fn ddl(&self, script: &Script, object: &Object) -> Result<String> {
        let function = object.as_function().ok_or_else(wrong_kind)?;
        let head = script.head(if function.secure { "SECURE FUNCTION" } else { "FUNCTION" }, object);
        let parameters = signature(function, |parameter| match &parameter.default {
            Some(default) => format!("{} DEFAULT {default}", parameter.sql),
            None => parameter.sql.to_string(),
        });
        let hint = |hint| if has_hint(function, hint) { hint } else { "" };
        let lines: [&str; _] = [
            &format!("{head}{parameters}"),
            &format!("RETURNS {}", result_type(function, SqlType::to_string)),
            hint("NOT NULL"),
            "LANGUAGE SQL",
            if function.strict { "STRICT" } else { "" },
            hint("IMMUTABLE"),
            hint("MEMOIZABLE"),
            &script.options(object),
            &format!("AS {};", quote_literal(&function.body)),
        ];
        Ok(lines.iter().map(|line| line.trim_start()).filter(|line| !line.is_empty()).join("\n"))
    }
}
