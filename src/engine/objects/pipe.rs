//! Pipes as objects. The `pipeline` layer runs them.

use std::sync::Arc;

use async_trait::async_trait;

use super::listing::{COMMENT, CREATED_ON, DATABASE_NAME, Entry, Field, NAME, SCHEMA_NAME, tabulate, text};
use super::{Altered, Blank, Kind, Script, invalid_property, wrong_kind};
use crate::catalog::{Definition, Object, ObjectId, ObjectKind, Pipe};
use crate::engine::Execution;
use crate::engine::load::{blocking, qualify_format};
use crate::engine::pipes::state::{self, HISTORY_DAYS, Overrides, PAUSED, auto_ingests, definition, table_of};
use crate::engine::pipes::{Source, default_pipe, notification, queue, status};
use crate::stage::StagedFile;
use crate::storage::{Change, Draft, Snapshot};
use crate::syntax::copy::CopyInto;
use crate::syntax::ddl::{Action, Body, Create, refused_in_pipe};
use crate::syntax::options::{OptionKind, OptionSpec, OptionValue, Options, invalid_value};
use crate::syntax::{self, parse_name};
use crate::types::{Error, Result, Rows, Value};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("AUTO_INGEST", OptionKind::Boolean, "false"),
    OptionSpec::new("AWS_SNS_TOPIC", OptionKind::Text, ""),
    OptionSpec::new("INTEGRATION", OptionKind::Any, ""),
    OptionSpec::new("ERROR_INTEGRATION", OptionKind::Any, ""),
    // There is no event table, so this is only kept.
    OptionSpec::new(
        "LOG_EVENT_LEVEL",
        OptionKind::Choice(&["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"]),
        "OFF",
    ),
    PAUSED,
    HISTORY_DAYS,
];

/// The options that say how it learns of files. Only CREATE sets them.
const EVENT_OPTIONS: &[&str] = &["AUTO_INGEST", "AWS_SNS_TOPIC", "INTEGRATION"];

/// The columns of SHOW and of DESC, which differ only in the `$extra` one.
macro_rules! fields {
    ($($extra:expr)?) => {
        &[
            CREATED_ON,
            NAME,
            DATABASE_NAME,
            SCHEMA_NAME,
            text("definition", |entry| entry.object.as_pipe().map(|pipe| pipe.text.as_str()).into()),
            text("owner", |entry| state::shown_owner(entry.object).into()),
            text("notification_channel", |entry| notification::shown_channel(entry.execution, entry.object).into()),
            COMMENT,
            text("integration", |entry| entry.object.option("INTEGRATION").into()),
            text("pattern", |entry| entry.object.as_pipe().and_then(Pipe::pattern).into()),
            text("error_integration", |entry| entry.object.option("ERROR_INTEGRATION").into()),
            $($extra,)?
            text("invalid_reason", invalid_reason),
            text("kind", |entry| if entry.object.as_pipe().is_some_and(Pipe::is_streaming) { "STREAMING" } else { "STAGE" }.into()),
        ]
    };
}

const SHOW_FIELDS: &[Field] =
    fields!(text("owner_role_type", |entry| state::shown_owner(entry.object).map(|_| "ROLE").into()));
const DESCRIBE_FIELDS: &[Field] = fields!();

fn invalid_reason<'a>(entry: &'a Entry<'a>) -> Value<'a> {
    let defect = status::defect(&entry.execution.engine, &entry.execution.snapshot, entry.object);
    defect.map(|defect| defect.error.text().to_owned()).into()
}

pub(super) struct Pipes;

#[async_trait]
impl Kind for Pipes {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        OPTIONS.iter().collect()
    }

    async fn define(
        &self,
        execution: &mut Execution,
        _: &syntax::Source,
        create: &Create,
        mut blank: Blank,
    ) -> Result<Object> {
        let Body::Pipe { copy, text } = &create.body else { return Err(wrong_kind()) };
        if blank.name.ends_with(default_pipe::SUFFIX) {
            return Err(Error::semantic(format!(
                "A name that ends in {} is kept for a table's default pipe.",
                default_pipe::SUFFIX
            )));
        }
        let mut pipe = resolve(execution, text, copy.clone())?;
        check_event_options(&pipe, &blank)?;
        pipe.integration = integration(execution, &mut blank.0, "INTEGRATION")?;
        integration(execution, &mut blank.0, "ERROR_INTEGRATION")?;
        let object = blank.with(Definition::Pipe(pipe.into()));
        let as_creator = Object { owner: execution.environment().authority.role.clone(), ..object.clone() };
        if let Some(defect) = status::defect(&execution.engine, &execution.snapshot, &as_creator) {
            return Err(defect.error);
        }
        pass_over_present_files(execution, &object).await.map(|()| object)
    }

    /// Only now is its owner known.
    fn on_create(&self, _: &Execution, draft: &mut Draft, object: &mut Object) -> Result<()> {
        let catalog = &draft.snapshot().catalog;
        *object = state::after_pause_or_resume(catalog, object.clone(), Overrides::default(), object.created_on)?;
        Ok(())
    }

    async fn alter(
        &self,
        execution: &mut Execution,
        _: &syntax::Source,
        action: &Action,
        object: Object,
    ) -> Result<Altered> {
        unless_managed(&object)?;
        let names: Vec<_> = match action {
            Action::RefreshPipe(options) => {
                return queue::refresh(execution, &object, options).await.map(Altered::Done);
            }
            Action::Set(options) => options.keys().map(String::as_str).collect(),
            Action::Unset(names) => names.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        };
        if let Some(name) = names.iter().find(|name| EVENT_OPTIONS.contains(name)) {
            return Err(invalid_property(name, "PIPE"));
        }
        let was_idle_clone = definition(&object)?.is_idle_clone;
        let mut altered = self.alter_options(action, object)?;
        if names.contains(&"ERROR_INTEGRATION") {
            integration(execution, &mut altered, "ERROR_INTEGRATION")?;
        }
        if names.contains(&PAUSED.name) {
            let (catalog, now) = (&execution.snapshot.catalog, execution.environment().now);
            altered = state::after_pause_or_resume(catalog, altered, Overrides::default(), now)?;
        }
        if was_idle_clone && !definition(&altered)?.is_idle_clone {
            // Its finder may not have looked yet. Committed first, this is passed over because the pipe is stopped.
            let files = present_files(execution, &altered).await?;
            queue::arrived(&execution.engine.store, altered.id, files).await?;
        }
        Ok(Altered::To(altered))
    }

    fn is_cloned_with_container(&self, _: &Snapshot, object: &Object) -> bool {
        object
            .as_pipe()
            .is_some_and(|pipe| pipe.default_for.is_none() && (pipe.is_streaming() || pipe.stage_url.is_some()))
    }

    fn on_clone(
        &self,
        draft: &mut Draft,
        original: &Object,
        clone: &Object,
        clone_of: &dyn Fn(ObjectId) -> ObjectId,
    ) -> Result<()> {
        let Snapshot { catalog, time, .. } = draft.snapshot();
        let (pipe, home) = (definition(original)?, catalog.full_name(clone));
        let mut copy = pipe.copy.clone();
        copy.table.database = pipe.table_as_written.database.clone().or(home.database);
        copy.table.schema = pipe.table_as_written.schema.clone().or(home.schema);
        let is_idle_clone = auto_ingests(clone);
        let pipe = Pipe {
            copy,
            stage: clone_of(pipe.stage),
            secret: Pipe::new_secret(),
            pause: None,
            is_idle_clone,
            ..pipe.clone()
        };
        let mut clone = Object { definition: Definition::Pipe(pipe.into()), ..clone.clone() };
        clone.options.remove(PAUSED.name);
        clone.options.extend((!is_idle_clone).then(|| (PAUSED.name.to_owned(), OptionValue::Bare("TRUE".into()))));
        let clone = state::after_pause_or_resume(catalog, clone, Overrides::default(), *time)?;
        draft.apply(Change::Put(clone.into()))
    }

    /// A default pipe that has lost its table can be cleared away.
    fn check_drop(&self, snapshot: &Snapshot, object: &Object, _: Option<bool>) -> Result<()> {
        table_of(&snapshot.catalog, definition(object)?).map_or(Ok(()), |_| unless_managed(object))
    }

    fn show_fields(&self) -> &'static [Field] {
        SHOW_FIELDS
    }

    fn describe(&self, execution: &Execution, object: &Object) -> Result<Rows> {
        tabulate(DESCRIBE_FIELDS, &[Entry::of(execution, object)])
    }

    fn needs(&self, execution: &Execution, object: &Arc<Object>) -> Vec<ObjectId> {
        let Some(pipe) = object.as_pipe() else { return Vec::new() };
        table_of(&execution.snapshot.catalog, pipe).map(|table| table.id).into_iter().chain([pipe.stage]).collect()
    }

    fn ddl(&self, script: &Script, object: &Object) -> Result<String> {
        let pipe = definition(object)?;
        let statement = format!("{}{} as {};", script.head("pipe", object), script.options(object), pipe.text);
        // A default pipe makes itself.
        Ok(if pipe.default_for.is_some() { format!("-- {}", statement.replace('\n', " ")) } else { statement })
    }
}

fn unless_managed(object: &Object) -> Result<()> {
    match definition(object)?.default_for {
        Some(_) => Err(Error::semantic(format!(
            "Pipe '{}' is a default pipe, which cannot be altered or dropped.",
            object.name
        ))),
        None => Ok(()),
    }
}

/// Finds what the COPY names, so that it means the same without this session.
fn resolve(execution: &Execution, text: &str, mut copy: CopyInto) -> Result<Pipe> {
    let resolver = execution.resolver("CREATE PIPE");
    let table = resolver.get(ObjectKind::Table, &copy.table)?;
    let stage = copy.source.as_ref().map(|source| {
        let name = source.stage.named().ok_or_else(|| refused_in_pipe("A source other than a named stage"))?;
        resolver.get(ObjectKind::Stage, name)
    });
    let stage = stage.transpose()?;
    if let Some(temporary) = stage.into_iter().chain([table]).find(|object| object.session.is_some()) {
        return Err(refused_in_pipe(&format!("A temporary {}", temporary.kind().title().to_lowercase())));
    }
    let table_as_written = std::mem::replace(&mut copy.table, resolver.catalog.full_name(table));
    qualify_format(&resolver, &mut copy.options, execution.settings())?;
    Ok(Pipe {
        table_as_written,
        stage: stage.map_or(ObjectId::NONE, |stage| stage.id),
        stage_url: stage.and_then(|stage| stage.options.get("URL")).cloned(),
        ..Pipe::new(text.to_owned(), copy)
    })
}

fn check_event_options(pipe: &Pipe, object: &Object) -> Result<()> {
    let given = |name: &str| object.option(name).is_some_and(|value| value != "FALSE");
    if let Some(name) =
        EVENT_OPTIONS.iter().chain(&["ERROR_INTEGRATION"]).find(|name| pipe.is_streaming() && given(name))
    {
        return Err(Error::semantic(format!("{name} is not supported in a pipe that takes streamed rows.")));
    }
    match object.options.get("AWS_SNS_TOPIC") {
        Some(topic)
            if topic.as_str().is_none_or(|arn| !arn.starts_with("arn:") || arn.split(':').nth(2) != Some("sns")) =>
        {
            Err(invalid_value("AWS_SNS_TOPIC", topic)
                .with_hint("A topic's ARN is like arn:aws:sns:REGION:ACCOUNT:NAME."))
        }
        _ => Ok(()),
    }
}

/// Finds the notification integration that the option names, checks that it suits, and stores its exact name there.
pub(super) fn integration(execution: &Execution, object: &mut Object, option: &str) -> Result<Option<ObjectId>> {
    let Some(value) = object.options.get_mut(option) else { return Ok(None) };
    let name = parse_name(value.as_str().ok_or_else(|| invalid_value(option, value))?, execution.settings())?;
    let found = execution.resolver("CREATE PIPE").get(ObjectKind::NotificationIntegration, &name)?;
    let is_inbound = found.option("TYPE") == Some("QUEUE") && found.option("DIRECTION") != Some("OUTBOUND");
    if is_inbound != (option == "INTEGRATION") {
        let wanted = if is_inbound { "an outbound" } else { "an inbound" };
        return Err(invalid_value(option, value).with_hint(format!("It must name {wanted} notification integration.")));
    }
    if !is_inbound && found.option("WEBHOOK_URL").or(found.option("AWS_SNS_TOPIC_ARN")).is_none() {
        let kind = found.option("NOTIFICATION_PROVIDER").or(found.option("TYPE")).unwrap_or_default();
        return Err(Error::unsupported(format!("{option} through {kind}")).with_hint("Use a webhook or an SNS topic."));
    }
    *value = OptionValue::Text(found.name.clone());
    Ok(Some(found.id))
}

async fn present_files(execution: &Execution, object: &Object) -> Result<Vec<StagedFile>> {
    let source = Source::of(&execution.engine, &execution.snapshot.catalog, definition(object)?)?;
    execution.interrupt.guard(blocking(move |_| source.list(|_| true))).await
}

/// Records the files that the stage holds already, so that they can be told from those that arrive.
async fn pass_over_present_files(execution: &mut Execution, object: &Object) -> Result<()> {
    if !definition(object)?.is_streaming() {
        let files = present_files(execution, object).await?;
        let source = Source::of(&execution.engine, &execution.snapshot.catalog, definition(object)?)?;
        execution.notice_sibling_folder(&source.location, files.iter().map(|file| file.stored_path.as_str()));
        execution.stage([queue::pass_over(object.id, files, object.created_on)]);
    }
    Ok(())
}
