//! Streams.

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;

use super::listing::{
    COMMENT, CREATED_ON, DATABASE_NAME, Entry, Field, NAME, OWNER, OWNER_ROLE_TYPE, SCHEMA_NAME, instant, tabulate,
    text, timestamp,
};
use super::{Altered, Blank, Kind, Script, alter, invalid_property, wrong_kind};
use crate::binder::Binder;
use crate::catalog::{CHANGE_TRACKING, Definition, Object, ObjectId, ObjectKind, Stream, StreamMode, Version};
use crate::engine::Execution;
use crate::storage::{Draft, Interval, Past, conflict};
use crate::syntax::Source;
use crate::syntax::ddl::{Body, Create, StreamBody};
use crate::syntax::options::{OptionKind, OptionSpec, OptionValue, Options};
use crate::types::{Error, Result, Rows, Value};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("APPEND_ONLY", OptionKind::Boolean, "false"),
    OptionSpec::new("INSERT_ONLY", OptionKind::Boolean, "false"),
    OptionSpec::new("SHOW_INITIAL_ROWS", OptionKind::Boolean, "false"),
];

/// A kind of object that a stream can be on.
struct SourceKind {
    kind: ObjectKind,
    /// As SHOW STREAMS gives it.
    name: &'static str,
    /// The options that a stream on it may turn on.
    options: &'static [&'static str],
}

const SOURCES: &[SourceKind] = &[
    SourceKind { kind: ObjectKind::Table, name: "Table", options: &["APPEND_ONLY", "SHOW_INITIAL_ROWS"] },
    SourceKind { kind: ObjectKind::DynamicTable, name: "Dynamic Table", options: &["SHOW_INITIAL_ROWS"] },
    SourceKind { kind: ObjectKind::View, name: "View", options: &["APPEND_ONLY", "SHOW_INITIAL_ROWS"] },
    SourceKind { kind: ObjectKind::Stage, name: "Stage", options: &[] },
    SourceKind { kind: ObjectKind::ExternalTable, name: "External Table", options: &["INSERT_ONLY"] },
];

/// The offset of a stream that is to start at the commit that creates it.
const WHEN_CREATED: Version = Version::MAX;
const DROPPED: &str = "No privilege or table dropped";

const FIELDS: &[Field] = &[
    CREATED_ON,
    NAME,
    DATABASE_NAME,
    SCHEMA_NAME,
    OWNER,
    COMMENT,
    text("table_name", |entry| source_of(entry).map_or(DROPPED.into(), |it| full_name(entry, it).into())),
    text("source_type", |entry| stream_of(entry).map(|stream| stream.source_type.as_str()).into()),
    text("base_tables", base_tables),
    text("type", |_| "DELTA".into()),
    text("stale", |entry| {
        let (snapshot, now) = (&entry.execution.snapshot, entry.execution.environment().now);
        stream_of(entry).map(|stream| snapshot.stream_source(entry.object, stream, now).is_err().to_string()).into()
    }),
    text("mode", |entry| {
        ["APPEND_ONLY", "INSERT_ONLY"].into_iter().find(|mode| entry.is_on(mode)).unwrap_or("DEFAULT").into()
    }),
    timestamp("stale_after", |entry| {
        stream_of(entry).and_then(|stream| entry.execution.snapshot.stale_after(stream)).map_or(Value::Null, instant)
    }),
    text("invalid_reason", |_| "N/A".into()),
    OWNER_ROLE_TYPE,
];

fn stream_of<'a>(entry: &Entry<'a>) -> Option<&'a Stream> {
    match &entry.object.definition {
        Definition::Stream(stream) => Some(stream),
        _ => None,
    }
}

fn source_of<'a>(entry: &Entry<'a>) -> Option<&'a Object> {
    let source = entry.catalog().get(stream_of(entry)?.source)?;
    entry.execution.resolver("SHOW").can_see(source).then_some(source)
}

fn full_name(entry: &Entry, object: &Object) -> String {
    entry.catalog().full_name(object).to_string()
}

fn base_tables<'a>(entry: &'a Entry<'a>) -> Value<'a> {
    match (stream_of(entry), source_of(entry)) {
        (Some(stream), Some(view)) if view.as_view().is_some() => {
            let (resolver, tables) = (entry.execution.resolver("SHOW"), entry.execution.snapshot.stream_tables(stream));
            let (seen, hidden): (Vec<_>, Vec<_>) = tables.partition(|table| resolver.can_see(table));
            let rest = (!hidden.is_empty()).then(|| format!("{} inaccessible table(s)", hidden.len()));
            seen.into_iter().map(|table| full_name(entry, table)).chain(rest).join(", ").into()
        }
        (_, source) => source.map_or(DROPPED.into(), |source| full_name(entry, source).into()),
    }
}

/// Turns CHANGE_TRACKING on for the tables and views among these.
pub(super) fn track_changes(draft: &mut Draft, objects: &[ObjectId]) -> Result<()> {
    for id in objects {
        let object = draft.snapshot().catalog.get(*id).ok_or_else(|| conflict("its source was dropped"))?;
        if (object.as_table().is_some() || object.kind() == ObjectKind::View) && !object.tracks_changes() {
            let mut object = Object::clone(object);
            object.options.insert(CHANGE_TRACKING.into(), OptionValue::Bare("TRUE".into()));
            alter::put(draft, object)?;
        }
    }
    Ok(())
}

/// Where a stream with AT or BEFORE starts, once it is known that its tables' changes reach back that far.
fn start(binder: &Binder, execution: &Execution, body: &StreamBody, reads: &[ObjectId]) -> Result<Option<Past>> {
    let Some(past) = body.point.as_ref().map(|point| binder.past(point)).transpose()? else { return Ok(None) };
    let snapshot = &execution.snapshot;
    for table in reads.iter().filter_map(|id| snapshot.catalog.get(*id)).filter(|object| object.as_table().is_some()) {
        snapshot.check_reaches(table, past, execution.environment().now)?;
        binder.check_tracked(table.id, Interval { after: past.version, through: snapshot.version })?;
    }
    Ok(Some(past))
}

pub(super) struct Streams;

#[async_trait]
impl Kind for Streams {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        OPTIONS.iter().collect()
    }

    async fn define(&self, execution: &mut Execution, text: &Source, create: &Create, blank: Blank) -> Result<Object> {
        let Body::Stream(body) = &create.body else { return Err(wrong_kind()) };
        let kind = SOURCES.iter().find(|source| source.kind == body.source_kind);
        let kind = kind.ok_or_else(|| Error::unsupported(format!("STREAM ON {}", body.source_kind.keyword())))?;
        let is_on = |option| blank.option(option) == Some("TRUE");
        if let Some(spec) = OPTIONS.iter().find(|spec| is_on(spec.name) && !kind.options.contains(&spec.name)) {
            return Err(invalid_property(spec.name, "STREAM")
                .with_hint(format!("A stream on a {} does not take it.", kind.name.to_lowercase())));
        }
        if kind.kind == ObjectKind::ExternalTable && !is_on("INSERT_ONLY") {
            return Err(Error::semantic(
                "Streams on External Tables or Iceberg Tables must have INSERT_ONLY set to true.",
            ));
        }
        let execution = &*execution;
        let source = execution.resolver("CREATE STREAM").get(kind.kind, &body.source)?;
        if source.as_dynamic().is_some_and(|dynamic| !dynamic.is_incremental) {
            return Err(Error::semantic(
                "Change tracking is not supported on dynamic tables with 'FULL' REFRESH_MODE.",
            ));
        }
        let (reads, past) = execution.bind_now(text, |binder| {
            let reads = binder.tracked_objects(source)?.into_iter().unique().collect_vec();
            start(binder, execution, body, &reads).map(|past| (reads, past))
        })?;
        Ok(blank.with(Definition::Stream(Stream {
            source: source.id,
            source_name: execution.snapshot.catalog.full_name(source).to_string(),
            source_type: kind.name.to_owned(),
            reads,
            mode: if is_on("APPEND_ONLY") || is_on("INSERT_ONLY") {
                StreamMode::AppendOnly
            } else {
                StreamMode::Standard
            },
            offset: past.map_or(WHEN_CREATED, |past| past.version),
            renewed_on: past.and_then(|past| past.time).unwrap_or(blank.created_on),
            shows_initial_rows: is_on("SHOW_INITIAL_ROWS"),
        })))
    }

    async fn redefine(&self, execution: &mut Execution, _: &Source, create: &Create, blank: Blank) -> Result<Altered> {
        let (Body::Stream(body), Definition::Stream(stream)) = (&create.body, &blank.definition) else {
            return Err(wrong_kind());
        };
        let source = execution.resolver("CREATE STREAM").get(body.source_kind, &body.source)?;
        if source.id != stream.source || body.point.is_some() {
            return Err(Error::semantic("CREATE OR ALTER STREAM cannot change the source or the offset of a stream."));
        }
        Ok(Altered::To(blank.with(blank.definition.clone())))
    }

    fn check_against(&self, snapshot: &crate::storage::Snapshot, object: &Object) -> Result<()> {
        let Some(old) = snapshot.catalog.get(object.id) else { return Ok(()) };
        let is_on = |object: &Object, name| object.option(name) == Some("TRUE");
        let changed = OPTIONS.iter().find(|spec| is_on(old, spec.name) != is_on(object, spec.name));
        changed.map_or(Ok(()), |spec| Err(invalid_property(spec.name, "STREAM")))
    }

    fn on_create(&self, _: &Execution, draft: &mut Draft, object: &mut Object) -> Result<()> {
        let Definition::Stream(stream) = &mut object.definition else { return Err(wrong_kind()) };
        stream.offset = stream.offset.min(draft.snapshot().version);
        track_changes(draft, &stream.reads)
    }

    fn is_cloned_alone(&self, _: &Object) -> bool {
        true
    }

    fn show_fields(&self) -> &'static [Field] {
        FIELDS
    }

    fn terse_fields(&self) -> &'static [Field] {
        const TABLE_ON: Field = text("tableOn", |entry| source_of(entry).map_or(DROPPED, |it| &it.name).into());
        const TERSE: &[Field] =
            &[CREATED_ON, NAME, text("kind", |_| "DELTA".into()), DATABASE_NAME, SCHEMA_NAME, TABLE_ON];
        TERSE
    }

    fn describe(&self, execution: &Execution, object: &Object) -> Result<Rows> {
        tabulate(FIELDS, &[Entry::of(execution, object)])
    }

    fn needs(&self, execution: &Execution, object: &Arc<Object>) -> Vec<ObjectId> {
        source_of(&Entry::of(execution, object)).map(|source| source.id).into_iter().collect()
    }

    fn ddl(&self, script: &Script, object: &Object) -> Result<String> {
        let Definition::Stream(stream) = &object.definition else { return Err(wrong_kind()) };
        let source = script.execution.snapshot.catalog.get(stream.source);
        let source = source.map_or_else(|| stream.source_name.clone(), |source| script.reference(object, source));
        let (head, kind) = (script.head("stream", object), stream.source_type.to_lowercase());
        Ok(format!("{head} on {kind} {source}{};", script.options(object)))
    }
}
