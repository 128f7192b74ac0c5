//! Stored procedures as objects. `engine::scripting` runs them.

use async_trait::async_trait;
use itertools::Itertools;

use super::listing::{CREATED_ON, Entry, Field, NAME, SCHEMA_NAME, database, flag, number, text};
use super::routine::{
    check_overloads, check_parameters, has_hint, property_rows, required_types, result_type, signature,
};
use super::{Altered, Blank, Kind, Script, columns, wrong_kind};
use crate::catalog::{Definition, Object, Parameter, Returns};
use crate::engine::Execution;
use crate::storage::Snapshot;
use crate::syntax::ddl::{Action, Body, Create, Procedure};
use crate::syntax::options::{OptionSpec, Options};
use crate::syntax::{Source, spell};
use crate::types::{Result, Rows, SqlType, Value, quote_literal};

/// A cell that is worked out from the entry's procedure.
pub fn cell<'a, T: Into<Value<'a>>>(entry: &Entry<'a>, read: impl Fn(&'a Procedure) -> T) -> Value<'a> {
    entry.object.as_procedure().map(read).into()
}

const FIELDS: &[Field] = &[
    CREATED_ON,
    NAME,
    SCHEMA_NAME,
    text("is_builtin", |_| flag(false)),
    text("is_aggregate", |_| flag(false)),
    text("is_ansi", |_| flag(false)),
    number("min_num_arguments", |entry| cell(entry, |it| required_types(&it.routine).len())),
    number("max_num_arguments", |entry| cell(entry, |it| it.routine.parameters.len())),
    text("arguments", |entry| cell(entry, |it| summary(&entry.object.name, it))),
    text("description", |entry| entry.object.comment().unwrap_or("user-defined procedure").into()),
    database("catalog_name"),
    text("is_table_function", |entry| cell(entry, |it| flag(matches!(it.routine.returns, Returns::Table(_))))),
    text("valid_for_clustering", |_| flag(false)),
    text("is_secure", |entry| cell(entry, |it| flag(it.routine.secure))),
    text("secrets", |_| "".into()),
    text("external_access_integrations", |_| "".into()),
];

fn mode(procedure: &Procedure, parameter: &Parameter) -> &'static str {
    if procedure.outputs.contains(&parameter.name) { "OUT " } else { "" }
}

/// `TOTAL(NUMBER, OUT FLOAT, DEFAULT DATE) RETURN VARCHAR`.
fn summary(name: &str, procedure: &Procedure) -> String {
    let parameter = |parameter: &Parameter| {
        let prefix = if parameter.default.is_some() { "DEFAULT " } else { mode(procedure, parameter) };
        format!("{prefix}{}", parameter.sql.base_name())
    };
    let result = result_type(&procedure.routine, |sql| sql.base_name().to_owned());
    format!("{name}({}) RETURN {result}", procedure.routine.parameters.iter().map(parameter).join(", "))
}

fn rights(procedure: &Procedure) -> &'static str {
    if procedure.as_caller { "CALLER" } else { "OWNER" }
}

pub(super) struct Procedures;

#[async_trait]
impl Kind for Procedures {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        super::container::LOGGING_OPTIONS.iter().collect()
    }

    async fn define(&self, execution: &mut Execution, _: &Source, create: &Create, blank: Blank) -> Result<Object> {
        let Body::Procedure(procedure) = &create.body else { return Err(wrong_kind()) };
        check_parameters(&procedure.routine)?;
        if let Returns::Table(declared) = &procedure.routine.returns {
            columns::check_distinct(declared.iter().map(|(name, _)| name))?;
        }
        let mut stored = procedure.clone();
        (stored.routine.body, stored.sealed_body) = execution.engine.seal_body(&procedure.routine.body)?;
        Ok(blank.with(Definition::Procedure(stored)))
    }

    async fn alter(&self, _: &mut Execution, _: &Source, action: &Action, mut object: Object) -> Result<Altered> {
        match (action, &mut object.definition) {
            (Action::Secure(secure), Definition::Procedure(procedure)) => procedure.routine.secure = *secure,
            (Action::ExecuteAs { caller }, Definition::Procedure(procedure)) => procedure.as_caller = *caller,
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
        let procedure = object.as_procedure().ok_or_else(wrong_kind)?;
        let routine = &procedure.routine;
        let properties = [
            ("signature", signature(routine, |parameter| parameter.sql.base_name().to_owned())),
            ("returns", result_type(routine, SqlType::to_string)),
            ("language", "SQL".to_owned()),
            ("execute as", rights(procedure).to_owned()),
            ("body", routine.body.clone()),
        ];
        property_rows(properties)
    }

    fn ddl(&self, script: &Script, object: &Object) -> Result<String> {
        let procedure = object.as_procedure().ok_or_else(wrong_kind)?;
        let routine = &procedure.routine;
        let head = script.head(if routine.secure { "SECURE PROCEDURE" } else { "PROCEDURE" }, object);
        let parameter = |it: &Parameter| {
            let default = it.default.as_ref().map(|default| format!(" DEFAULT {default}")).unwrap_or_default();
            format!("{} {}{}{default}", spell(&it.name), mode(procedure, it), it.sql)
        };
        let lines = [
            Some(format!("{head}({})", routine.parameters.iter().map(parameter).join(", "))),
            Some(format!("RETURNS {}", result_type(routine, SqlType::to_string))),
            has_hint(routine, "NOT NULL").then(|| "NOT NULL".to_owned()),
            Some("LANGUAGE SQL".to_owned()),
            routine.strict.then(|| "STRICT".to_owned()),
            script.options(object).strip_prefix(' ').map(str::to_owned),
            Some(format!("EXECUTE AS {}", rights(procedure))),
            Some(format!("AS {};", quote_literal(&routine.body))),
        ];
        Ok(lines.into_iter().flatten().join("\n"))
    }
}
