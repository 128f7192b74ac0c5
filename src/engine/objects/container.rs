//! Databases and schemas.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;

use super::listing::{
    COMMENT, CREATED_ON, DATABASE_NAME, Entry, Field, NAME, OWNER, OWNER_ROLE_TYPE, RETENTION_TIME, SCHEMA_NAME, flag,
    tabulate, text,
};
use super::{Blank, Kind, Script, declaration, table};
use crate::catalog::{Definition, INFORMATION_SCHEMA, Object, ObjectId, ObjectKind, PUBLIC};
use crate::engine::pipes::state::PARAMETERS as PIPE_OPTIONS;
use crate::engine::tasks::options::INHERITED as TASK_OPTIONS;
use crate::engine::{Execution, new_object};
use crate::functions::collation;
use crate::storage::{Change, Draft, Snapshot};
use crate::syntax::Source;
use crate::syntax::ddl::{Create, MANAGED_ACCESS};
use crate::syntax::options::{OptionKind, OptionSpec, Options, invalid_value};
use crate::types::{Result, Rows, Value};

const DAYS: OptionKind = OptionKind::Integer { min: 0, max: 90 };

/// A table inherits these from its schema, and a schema from its database.
pub(super) const INHERITED_OPTIONS: &[OptionSpec] = &[
    OptionSpec::new("DATA_RETENTION_TIME_IN_DAYS", DAYS, "1"),
    OptionSpec::new("MAX_DATA_EXTENSION_TIME_IN_DAYS", DAYS, "14"),
    OptionSpec::new("DEFAULT_DDL_COLLATION", OptionKind::Text, ""),
];

/// Nothing here writes logs or traces, so these are only kept.
pub(super) const LOGGING_OPTIONS: &[OptionSpec] = &[
    OptionSpec::new(
        "LOG_LEVEL",
        OptionKind::Choice(&["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"]),
        "OFF",
    ),
    OptionSpec::new("METRIC_LEVEL", OptionKind::Choice(&["ALL", "NONE"]), "NONE"),
    OptionSpec::new("TRACE_LEVEL", OptionKind::Choice(&["ALWAYS", "ON_EVENT", "OFF"]), "OFF"),
];

const NOT_BUILT: &[OptionSpec] = &[
    OptionSpec::new("CATALOG", OptionKind::Unsupported, ""),
    OptionSpec::new("DEFAULT_METADATA_WRITE_FORMAT", OptionKind::Unsupported, ""),
    OptionSpec::new("EXTERNAL_VOLUME", OptionKind::Unsupported, ""),
    OptionSpec::new("QUOTED_IDENTIFIERS_IGNORE_CASE", OptionKind::Unsupported, ""),
    OptionSpec::new("REPLACE_INVALID_CHARACTERS", OptionKind::Unsupported, ""),
    OptionSpec::new("STORAGE_SERIALIZATION_POLICY", OptionKind::Unsupported, ""),
];

const SCHEMA_OPTIONS: &[OptionSpec] = &[OptionSpec::new(MANAGED_ACCESS, OptionKind::Boolean, "false")];

/// The checks on [`INHERITED_OPTIONS`] that their specs cannot express.
pub(super) fn check_inherited_options(object: &Object) -> Result<()> {
    const RETENTION: &str = "DATA_RETENTION_TIME_IN_DAYS";
    collation::parse(object.option("DEFAULT_DDL_COLLATION").unwrap_or_default(), false)?;
    match object.options.get(RETENTION) {
        Some(days) if super::persistence(object).is_some() && days.as_integer() > Some(1) => {
            Err(invalid_value(RETENTION, days).with_hint("A temporary or transient object keeps at most 1 day."))
        }
        _ => Ok(()),
    }
}

const OPTIONS: Field = text("options", |entry| {
    let options = super::persistence(entry.object).into_iter();
    options.chain(entry.is_on(MANAGED_ACCESS).then_some(MANAGED_ACCESS)).join(", ").into()
});
const IS_DEFAULT: Field = text("is_default", |_| flag(false));
const OBJECT_VISIBILITY: Field = text("object_visibility", |_| Value::Null);
const DATABASE_KIND: Field = text("kind", |_| "STANDARD".into());

pub(super) struct Databases;

#[async_trait]
impl Kind for Databases {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        [INHERITED_OPTIONS, TASK_OPTIONS, PIPE_OPTIONS, LOGGING_OPTIONS, NOT_BUILT].into_iter().flatten().collect()
    }

    async fn define(&self, _: &mut Execution, _: &Source, _: &Create, blank: Blank) -> Result<Object> {
        Ok(blank.with(Definition::Database))
    }

    fn on_create(&self, execution: &Execution, draft: &mut Draft, database: &mut Object) -> Result<()> {
        let public = new_object(&execution.engine.store, Some(database.id), PUBLIC, Definition::Schema);
        draft.apply(Change::Put(
            Object { transient: database.transient, owner: database.owner.clone(), ..public }.into(),
        ))
    }

    fn check_against(&self, _: &Snapshot, object: &Object) -> Result<()> {
        check_inherited_options(object)
    }

    fn check_drop(&self, snapshot: &Snapshot, object: &Object, restrict: Option<bool>) -> Result<()> {
        table::check_unreferenced(&snapshot.catalog, object, restrict)
    }

    fn is_cloned_alone(&self, _: &Object) -> bool {
        true
    }

    fn show_fields(&self) -> &'static [Field] {
        const FIELDS: &[Field] = &[
            CREATED_ON,
            NAME,
            IS_DEFAULT,
            text("is_current", |entry| {
                flag(entry.execution.environment().database.as_ref() == Some(&entry.object.name))
            }),
            text("origin", |_| "".into()),
            OWNER,
            COMMENT,
            OPTIONS,
            RETENTION_TIME,
            DATABASE_KIND,
            OWNER_ROLE_TYPE,
            OBJECT_VISIBILITY,
        ];
        FIELDS
    }

    fn terse_fields(&self) -> &'static [Field] {
        &[CREATED_ON, NAME, DATABASE_KIND, DATABASE_NAME, SCHEMA_NAME]
    }

    fn describe(&self, execution: &Execution, database: &Object) -> Result<Rows> {
        describe(execution, database)
    }

    fn ddl(&self, script: &Script, database: &Object) -> Result<String> {
        ddl(script, "database", database)
    }
}

pub(super) struct Schemas;

#[async_trait]
impl Kind for Schemas {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        [INHERITED_OPTIONS, TASK_OPTIONS, PIPE_OPTIONS, LOGGING_OPTIONS, NOT_BUILT, SCHEMA_OPTIONS]
            .into_iter()
            .flatten()
            .collect()
    }

    async fn define(&self, _: &mut Execution, _: &Source, _: &Create, blank: Blank) -> Result<Object> {
        Ok(blank.with(Definition::Schema))
    }

    fn check_against(&self, _: &Snapshot, object: &Object) -> Result<()> {
        check_inherited_options(object)
    }

    fn check_drop(&self, snapshot: &Snapshot, object: &Object, restrict: Option<bool>) -> Result<()> {
        table::check_unreferenced(&snapshot.catalog, object, restrict)
    }

    fn is_cloned_alone(&self, _: &Object) -> bool {
        true
    }

    fn show_fields(&self) -> &'static [Field] {
        const FIELDS: &[Field] = &[
            CREATED_ON,
            NAME,
            IS_DEFAULT,
            text("is_current", |entry| {
                let current = entry.execution.resolver("SHOW");
                flag((current.database, current.schema) == (entry.database(), Some(&entry.object.name)))
            }),
            DATABASE_NAME,
            OWNER,
            COMMENT,
            OPTIONS,
            RETENTION_TIME,
            OWNER_ROLE_TYPE,
            OBJECT_VISIBILITY,
        ];
        FIELDS
    }

    fn terse_fields(&self) -> &'static [Field] {
        const FIELDS: &[Field] = &[CREATED_ON, NAME, text("kind", |_| Value::Null), DATABASE_NAME, SCHEMA_NAME];
        FIELDS
    }

    fn describe(&self, execution: &Execution, schema: &Object) -> Result<Rows> {
        describe(execution, schema)
    }

    fn needs(&self, execution: &Execution, schema: &Arc<Object>) -> Vec<ObjectId> {
        contents(execution, schema)
            .iter()
            .flat_map(|object| declaration(object.kind()).needs(execution, object))
            .collect()
    }

    fn ddl(&self, script: &Script, schema: &Object) -> Result<String> {
        ddl(script, "schema", schema)
    }
}

/// The objects directly in a container that the session can see. A database has INFORMATION_SCHEMA among them.
pub(super) fn contents(execution: &Execution, container: &Object) -> Vec<Arc<Object>> {
    let resolver = execution.resolver("SHOW");
    let stored = resolver.catalog.children(Some(container.id)).filter(|object| resolver.can_see(object)).cloned();
    let information_schema = (container.kind() == ObjectKind::Database).then(|| Object {
        id: ObjectId::NONE,
        parent: Some(container.id),
        name: INFORMATION_SCHEMA.to_owned(),
        owner: String::new(),
        grants: Default::default(),
        transient: false,
        options: Options::new(),
        definition: Definition::Schema,
        ..container.clone()
    });
    stored.chain(information_schema.map(Arc::new)).collect()
}

fn describe(execution: &Execution, container: &Object) -> Result<Rows> {
    const FIELDS: &[Field] = &[CREATED_ON, NAME, text("kind", |entry| entry.object.kind().keyword().into())];
    let contents = contents(execution, container);
    let by_name = contents.iter().filter(|object| !object.kind().is_role()).sorted_by_key(|object| &object.name);
    tabulate(FIELDS, &by_name.map(|object| Entry::of(execution, object)).collect_vec())
}

fn ddl(script: &Script, keyword: &str, container: &Object) -> Result<String> {
    let managed = if container.options.contains_key(MANAGED_ACCESS) { " with managed access" } else { "" };
    let own = format!("{}{managed}{};", script.head(keyword, container), script.options(container));
    let mut children = contents(script.execution, container);
    children.retain(|object| object.session.is_none() && object.id != ObjectId::NONE && !object.kind().is_role());
    children.retain(|object| !script.execution.rights().is_secret(object));
    let ordered = in_creation_order(script.execution, &children);
    let statements: Vec<_> = ordered.into_iter().map(|object| script.of(object)).try_collect()?;
    Ok(std::iter::once(own).chain(statements).join("\n\n"))
}

/// Siblings in their own order, except that each comes after those that hold something it needs.
fn in_creation_order<'a>(execution: &'a Execution, siblings: &'a [Arc<Object>]) -> Vec<&'a Arc<Object>> {
    let catalog = &execution.snapshot.catalog;
    let (mut ordered, mut seen) = (Vec::new(), HashSet::new());
    // An object is on the stack twice: first to queue what it needs, then to take its place.
    let mut stack = siblings.iter().rev().map(|object| (object, false)).collect_vec();
    while let Some((object, is_ready)) = stack.pop() {
        if is_ready {
            ordered.push(object);
        } else if seen.insert(object.id) {
            let needed =
                declaration(object.kind()).needs(execution, object).into_iter().filter_map(|id| catalog.get(id));
            let holders: HashSet<_> = needed.flat_map(|needed| catalog.lineage(needed)).map(|it| it.id).collect();
            stack.push((object, true));
            stack.extend(siblings.iter().rev().filter(|it| holders.contains(&it.id)).map(|it| (it, false)));
        }
    }
    ordered
}
