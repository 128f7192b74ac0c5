//! External tables.

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use serde::Deserialize;
use sqlparser::ast::Query;

use super::integration::missing_options;
use super::listing::{
    COMMENT, CREATED_ON, DATABASE_NAME, Entry, Field, NAME, OWNER, OWNER_ROLE_TYPE, SCHEMA_NAME, absent, instant, text,
    timestamp,
};
use super::script::comment_clause;
use super::{Altered, Blank, Kind, Script, columns, invalid_property, wrong_kind};
use crate::catalog::{Definition, ExternalTable, Object, ObjectId, ObjectKind, Partition, Resolver};
use crate::engine::Execution;
use crate::engine::load::{format_options, qualify_format};
use crate::engine::stages::registry::{RegistryRequest, Watched, new_registry, refreshed_on};
use crate::stage::{Cloud, normalize_url};
use crate::storage::Snapshot;
use crate::syntax::ddl::{Action, Body, Create, FileAction, VirtualColumn};
use crate::syntax::file_format::{FORMAT_NAME, format_group};
use crate::syntax::options::OptionKind::{Any, Boolean, Choice, Text, Unsupported};
use crate::syntax::options::{OptionSpec, OptionValue, Options};
use crate::syntax::stage::StagePath;
use crate::syntax::{Source, spell};
use crate::types::{Error, Result, Rows, Value};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("LOCATION", Any, ""),
    OptionSpec::new("FILE_FORMAT", Any, ""),
    OptionSpec::new("PATTERN", Text, ""),
    OptionSpec::new("REFRESH_ON_CREATE", Boolean, "true"),
    OptionSpec::new("AUTO_REFRESH", Boolean, "true"),
    OptionSpec::new("PARTITION_TYPE", Choice(&["USER_SPECIFIED"]), ""),
    // These two say where events come from. Files are found by looking, so they are only recorded.
    OptionSpec::new("AWS_SNS_TOPIC", Text, ""),
    OptionSpec::new("INTEGRATION", Text, ""),
    OptionSpec::new("TABLE_FORMAT", Unsupported, ""),
];

const FIELDS: &[Field] = &[
    CREATED_ON,
    NAME,
    DATABASE_NAME,
    SCHEMA_NAME,
    text("invalid", |entry| invalid_reason(entry).is_some().to_string().into()),
    text("invalid_reason", |entry| invalid_reason(entry).into()),
    OWNER,
    COMMENT,
    text("stage", |entry| stage_of(entry).map(|stage| format!("@{}", entry.catalog().full_name(stage))).into()),
    text("location", |entry| location(entry).into()),
    text("file_format_name", |entry| format_name(entry.object).into()),
    text("file_format_type", |entry| format_type(entry.execution, entry.object).ok().into()),
    text("cloud", |entry| location(entry).map(|url| Cloud::of(&url).name()).into()),
    absent("region"),
    absent("notification_channel"),
    timestamp("last_refreshed_on", |entry| {
        refreshed_on(&entry.execution.snapshot, entry.object).map_or(Value::Null, instant)
    }),
    text("table_format", |_| "UNSPECIFIED".into()),
    absent("last_refresh_details"),
    OWNER_ROLE_TYPE,
];

fn definition(object: &Object) -> Result<&ExternalTable> {
    match &object.definition {
        Definition::ExternalTable(table) => Ok(table),
        _ => Err(wrong_kind()),
    }
}

fn stage_of<'a>(entry: &Entry<'a>) -> Option<&'a Arc<Object>> {
    entry.catalog().get(definition(entry.object).ok()?.stage)
}

pub fn location(entry: &Entry) -> Option<String> {
    let (url, path) = (normalize_url(stage_of(entry)?.option("URL")?).ok()?, &definition(entry.object).ok()?.path);
    Some(format!("{}/{path}", url.trim_end_matches('/')))
}

fn invalid_reason(entry: &Entry) -> Option<&'static str> {
    let no_format = format_type(entry.execution, entry.object).err().map(|_| "File format was dropped.");
    stage_of(entry).map_or(Some("Stage was dropped."), |_| no_format)
}

pub fn format_name(table: &Object) -> Option<String> {
    let format = format_group(table.options.get("FILE_FORMAT")?).ok()?;
    format.get(FORMAT_NAME.name)?.as_str().map(str::to_owned)
}

pub fn format_type(execution: &Execution, table: &Object) -> Result<String> {
    let resolver = Resolver::as_owner(&execution.snapshot.catalog, table, "SELECT");
    let format = table.options.get("FILE_FORMAT").map(|format| format_options(&resolver, format, execution.settings()));
    Ok(format.transpose()?.unwrap_or_default().get("TYPE").and_then(OptionValue::as_str).unwrap_or("CSV").to_owned())
}

fn is_partitioned_by_hand(table: &Object) -> bool {
    table.option("PARTITION_TYPE").is_some()
}

/// A path as a folder: empty, or ending in a slash.
fn folder(path: &str) -> String {
    if path.is_empty() || path.ends_with('/') { path.to_owned() } else { format!("{path}/") }
}

pub(super) struct ExternalTables;

#[async_trait]
impl Kind for ExternalTables {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        OPTIONS.iter().collect()
    }

    async fn define(
        &self,
        execution: &mut Execution,
        source: &Source,
        create: &Create,
        blank: Blank,
    ) -> Result<Object> {
        let Body::ExternalTable(body) = &create.body else { return Err(wrong_kind()) };
        let columns = match &body.template {
            Some(query) => template_columns(execution, source, query).await?,
            None => body.columns.clone(),
        };
        let names = columns.iter().map(|column| &column.name).collect_vec();
        columns::check_distinct(names.iter().copied().chain([&ExternalTable::VALUE.to_owned()]))?;
        if let Some(unknown) = body.partition_by.iter().find(|name| !names.contains(name)) {
            return Err(columns::no_such_column(unknown, names));
        }
        let (stage, path) = external_stage(execution, &blank)?;
        let partition_by = body.partition_by.clone();
        let table = ExternalTable { stage: stage.id, path, columns, partition_by, partitions: Vec::new() };
        let mut object = blank.with(Definition::ExternalTable(table.clone().into()));
        object.owner.clone_from(&execution.environment().authority.role);
        settle_options(execution, &mut object, &stage)?;

        let registry = new_registry(&execution.engine, &object);
        execution.bind_now(source, |binder| binder.check_external_table(&object, &table, &registry))?;
        let refreshes = !is_partitioned_by_hand(&object) && object.option("REFRESH_ON_CREATE") != Some("FALSE");
        let watched = refreshes.then(|| Watched::new(&execution.engine, &execution.snapshot.catalog, &object, ""));
        execution.create_registry(registry, watched.transpose()?).await.map(|()| object)
    }

    async fn alter(&self, execution: &mut Execution, _: &Source, action: &Action, object: Object) -> Result<Altered> {
        let names = match action {
            Action::Files(action) => return alter_files(execution, action, object).await,
            Action::Set(options) => options.keys().collect_vec(),
            Action::Unset(names) => names.iter().collect(),
            _ => {
                return Err(Error::unsupported("this change to an external table").with_hint("Create the table again."));
            }
        };
        if let Some(name) = names.into_iter().find(|name| !["AUTO_REFRESH", "COMMENT"].contains(&name.as_str())) {
            return Err(invalid_property(name, "EXTERNAL TABLE"));
        }
        let mut altered = self.alter_options(action, object)?;
        let stage = execution.snapshot.catalog.get(definition(&altered)?.stage);
        settle_auto_refresh(&mut altered, stage.map(AsRef::as_ref)).map(|()| Altered::To(altered))
    }

    fn is_cloned_with_container(&self, _: &Snapshot, _: &Object) -> bool {
        false
    }

    fn show_fields(&self) -> &'static [Field] {
        FIELDS
    }

    fn terse_fields(&self) -> &'static [Field] {
        const TERSE: &[Field] =
            &[CREATED_ON, NAME, text("kind", |_| "EXTERNAL_TABLE".into()), DATABASE_NAME, SCHEMA_NAME];
        TERSE
    }

    fn describe(&self, execution: &Execution, object: &Object) -> Result<Rows> {
        columns::describe(execution, object)
    }

    fn needs(&self, _: &Execution, object: &Arc<Object>) -> Vec<ObjectId> {
        definition(object).map(|table| table.stage).into_iter().collect()
    }

    fn ddl(&self, script: &Script, object: &Object) -> Result<String> {
        let (table, mut shown) = (definition(object)?, object.clone());
        let column = |column: &VirtualColumn| {
            let not_null = if column.nullable { "" } else { " NOT NULL" };
            let comment = comment_clause(column.comment.as_deref());
            format!("\n\t{} {} AS {}{not_null}{comment}", spell(&column.name), column.sql, column.expression)
        };
        let mut text = script.head("external table", object);
        if !table.columns.is_empty() {
            text += &format!("({})", table.columns.iter().map(column).join(","));
        }
        if !table.partition_by.is_empty() {
            text += &format!("\npartition by ({})", table.partition_by.iter().map(|name| spell(name)).join(", "));
        }
        if let Some(stage) = script.execution.snapshot.catalog.get(table.stage) {
            let location = format!("@{}/{}", script.reference(object, stage), table.path);
            shown.options.insert("LOCATION".into(), OptionValue::Text(location));
        }
        Ok(format!("{text}{};", script.options(&shown)))
    }
}

/// The stage that LOCATION names, and the folder in it.
fn external_stage(execution: &Execution, table: &Object) -> Result<(Arc<Object>, String)> {
    missing_options(table.option("LOCATION").map_or(&["LOCATION"], |_| &[]))?;
    let location = StagePath::from_text(table.option("LOCATION").unwrap_or_default(), execution.settings())?;
    let resolver = execution.resolver("CREATE EXTERNAL TABLE");
    let stage = location.stage.named().map(|name| resolver.get(ObjectKind::Stage, name)).transpose()?;
    let stage = stage.filter(|stage| stage.option("URL").is_some());
    let stage =
        stage.ok_or_else(|| Error::semantic("The LOCATION of an external table must be in a named external stage."))?;
    Ok((Arc::clone(stage), folder(&location.path)))
}

fn settle_options(execution: &Execution, table: &mut Object, stage: &Object) -> Result<()> {
    qualify_format(&execution.resolver("CREATE EXTERNAL TABLE"), &mut table.options, execution.settings())?;
    if format_type(execution, table)? == "XML" {
        return Err(Error::unsupported("an external table over XML"));
    }
    if is_partitioned_by_hand(table) && definition(table)?.partition_by.is_empty() {
        return Err(Error::semantic("PARTITION_TYPE = USER_SPECIFIED needs a PARTITION BY clause."));
    }
    settle_auto_refresh(table, Some(stage))
}

/// AUTO_REFRESH is TRUE by default wherever Snowflake allows it.
fn settle_auto_refresh(table: &mut Object, stage: Option<&Object>) -> Result<()> {
    let url = stage.and_then(|stage| stage.option("URL")).unwrap_or_default().to_ascii_lowercase();
    let is_allowed = !is_partitioned_by_hand(table) && !url.starts_with("s3compat:");
    let default = OptionValue::Bare(is_allowed.to_string().to_uppercase());
    if table.options.entry("AUTO_REFRESH".into()).or_insert(default).as_bool() == Some(true) && !is_allowed {
        return Err(Error::semantic(
            "AUTO_REFRESH = TRUE is not supported with user-specified partitions or s3compat://.",
        ));
    }
    Ok(())
}

/// One element of the array that USING TEMPLATE takes, as INFER_SCHEMA makes it.
#[derive(Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
struct TemplateColumn {
    column_name: String,
    r#type: String,
    nullable: Option<bool>,
    expression: String,
}

async fn template_columns(execution: &mut Execution, source: &Source, query: &Query) -> Result<Vec<VirtualColumn>> {
    let invalid =
        || Error::semantic("Invalid template: it must be an array of objects with COLUMN_NAME, TYPE and EXPRESSION.");
    let (bound, reads) = execution.bind(source, |binder| binder.query(query)).await?;
    let rows = execution.collect(bound, &reads).await?;
    let cell = rows.values()?.into_iter().flatten().exactly_one().map_err(|_| invalid())?;
    let json = cell.as_variant().ok_or_else(invalid)?.to_json(execution.settings())?;
    let column = |TemplateColumn { column_name, r#type, nullable, expression }| {
        // INFER_SCHEMA calls the fields of a CSV file `$1`, `$2`, and here they are `VALUE:c1`, `VALUE:c2`.
        let field = expression
            .strip_prefix('$')
            .and_then(|rest| rest.split_once("::"))
            .filter(|it| it.0.parse::<u32>().is_ok());
        let expression = field.map_or_else(|| expression.clone(), |(number, sql)| format!("VALUE:c{number}::{sql}"));
        let sql = execution.source(r#type.into())?.cursor().data_type()?;
        Ok(VirtualColumn { name: column_name, sql, expression, nullable: nullable.unwrap_or(true), comment: None })
    };
    serde_json::from_str::<Vec<TemplateColumn>>(&json).map_err(|_| invalid())?.into_iter().map(column).collect()
}

async fn alter_files(execution: &mut Execution, action: &FileAction, mut object: Object) -> Result<Altered> {
    if action.lists_files() == is_partitioned_by_hand(&object) {
        return Err(Error::semantic(match action.lists_files() {
            true => {
                "An external table with PARTITION_TYPE = USER_SPECIFIED takes only ADD PARTITION and DROP PARTITION."
            }
            false => "Partitions can be added and dropped only with PARTITION_TYPE = USER_SPECIFIED.",
        }));
    }
    let (path, request) = match action {
        FileAction::Refresh { path } => (path.clone(), RegistryRequest::refresh()),
        FileAction::AddFiles(paths) => (String::new(), RegistryRequest::Add(paths.clone())),
        FileAction::RemoveFiles(paths) => (String::new(), RegistryRequest::Remove(paths.clone())),
        FileAction::AddPartition { path, .. } => (folder(path), RegistryRequest::refresh()),
        FileAction::DropPartition { path } => (folder(path), RegistryRequest::RemoveAll),
    };
    let watched = Watched::new(&execution.engine, &execution.snapshot.catalog, &object, &path)?;
    let Definition::ExternalTable(table) = &mut object.definition else { return Err(wrong_kind()) };
    match action {
        FileAction::AddPartition { values, .. } => add_partition(table, &watched.prefix, values)?,
        FileAction::DropPartition { .. } => table.partitions.retain(|it| !it.prefix.starts_with(&watched.prefix)),
        _ => {}
    }
    let files = execution.update_registry(&object, watched, request).await?;
    Ok(if action.lists_files() { Altered::Done(files.into()) } else { Altered::To(object) })
}

/// Adding a partition again registers the files that are new in it.
fn add_partition(table: &mut ExternalTable, prefix: &str, values: &[(String, String)]) -> Result<()> {
    columns::check_distinct(values.iter().map(|(name, _)| name))?;
    if let Some((unknown, _)) = values.iter().find(|(name, _)| !table.partition_by.contains(name)) {
        return Err(columns::no_such_column(unknown, &table.partition_by));
    }
    let values = values.iter().sorted().cloned().collect::<serde_json::Value>().to_string();
    let partition = Partition { prefix: prefix.to_owned(), values };
    match table.partitions.iter().find(|other| other.prefix == prefix) {
        Some(same) if *same == partition => {}
        Some(_) => {
            return Err(Error::semantic(format!("A partition with other values already has the location '{prefix}'.")));
        }
        None => table.partitions.push(partition),
    }
    Ok(())
}
