//! Views. A materialized view is one too: its query runs at each use, so it is always current.

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;

use super::listing::{
    COMMENT, CREATED_ON, DATABASE_NAME, Entry, Field, NAME, OWNER, OWNER_ROLE_TYPE, SCHEMA_NAME, on_off, text,
};
use super::script::comment_clause;
use super::table::{CHANGE_TRACKING, CLUSTERING_SWITCHES, cluster_clause};
use super::{Altered, Blank, Kind, Script, columns, materialized, stream, survey, wrong_kind};
use crate::catalog::{Definition, Object, ObjectId, ObjectKind, View, ViewColumn};
use crate::engine::Execution;
use crate::storage::Draft;
use crate::syntax::ddl::{Action, Body, ColumnChange, Create, ViewBody};
use crate::syntax::options::{OptionSpec, Options};
use crate::syntax::{Source, spell};
use crate::types::{Error, Result, ResultColumn, Rows};

pub(super) const RESERVED: Field = text("reserved", |_| "".into());
pub(super) const TEXT: Field = text("text", |entry| entry.object.as_view().map(|view| view.text.as_str()).into());
pub(super) const IS_SECURE: Field =
    text("is_secure", |entry| entry.object.as_view().map(|view| view.secure.to_string()).into());

const FIELDS: &[Field] = &[
    CREATED_ON,
    NAME,
    RESERVED,
    DATABASE_NAME,
    SCHEMA_NAME,
    OWNER,
    COMMENT,
    TEXT,
    IS_SECURE,
    text("is_materialized", |entry| entry.object.as_view().map(|view| view.materialized.to_string()).into()),
    OWNER_ROLE_TYPE,
    text("change_tracking", |entry| on_off(entry.is_on(CHANGE_TRACKING.name))),
];

const KIND: Field = text("kind", |entry| entry.object.kind().keyword().replace(' ', "_").into());

pub(super) struct Views {
    pub materialized: bool,
}

#[async_trait]
impl Kind for Views {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        if self.materialized { CLUSTERING_SWITCHES.iter().collect() } else { vec![&CHANGE_TRACKING] }
    }

    async fn define(
        &self,
        execution: &mut Execution,
        source: &Source,
        create: &Create,
        blank: Blank,
    ) -> Result<Object> {
        let Body::View(body) = &create.body else { return Err(wrong_kind()) };
        let mut view = unbound(create, body)?;
        let object = detached(blank.with(Definition::View(view.clone())));
        let (bound, reads) = execution.bind(source, |binder| binder.contents(&object)).await?;
        let read = reads.objects.iter().filter_map(|id| execution.snapshot.catalog.get(*id)).collect_vec();
        let mut relations = read.iter().filter(|other| other.as_function().is_none());
        if relations.any(|other| (other.parent, &other.name) == (blank.parent, &blank.name)) {
            return Err(Error::semantic("View definition refers to view being defined."));
        }
        if self.materialized {
            materialized::check(&body.query, &read)?;
        } else if body.columns.is_empty() {
            columns::check_named(&body.query)?;
        }
        let results = bound.columns.iter().zip(bound.collations);
        let detail = |(column, collation): (&ResultColumn, _)| ViewColumn {
            sql: columns::declared_type(column.sql()),
            collation,
            comment: None,
        };
        view.details = results.map(detail).collect();
        view.columns = bound.columns.into_iter().map(|column| column.name).collect();
        name_columns(&mut view, body)?;
        set_cluster_by(execution, &mut view, &body.cluster_by)?;
        Ok(blank.with(Definition::View(view)))
    }

    async fn redefine(
        &self,
        execution: &mut Execution,
        source: &Source,
        create: &Create,
        blank: Blank,
    ) -> Result<Altered> {
        let old = blank.as_view().ok_or_else(wrong_kind)?.columns.clone();
        let object = self.define(execution, source, create, blank).await?;
        let new = &object.as_view().ok_or_else(wrong_kind)?.columns;
        if !new.iter().filter_map(|name| old.iter().position(|old| old == name)).is_sorted() {
            return Err(Error::unsupported("reordering the columns of a view"));
        }
        Ok(Altered::To(object))
    }

    async fn alter(
        &self,
        execution: &mut Execution,
        _: &Source,
        action: &Action,
        mut object: Object,
    ) -> Result<Altered> {
        let Definition::View(view) = &mut object.definition else { return Err(wrong_kind()) };
        match action {
            Action::Secure(secure) => view.secure = *secure,
            Action::ClusterBy(keys) => set_cluster_by(execution, view, keys)?,
            Action::Columns(changes) => {
                changes.iter().try_for_each(|(name, change)| alter_column(view, name, change))?
            }
            _ => object = self.alter_options(action, object)?,
        }
        if matches!(action, Action::Set(options) if options.contains_key(CHANGE_TRACKING.name))
            && object.tracks_changes()
        {
            let read = sources(&Entry::of(execution, &object))?;
            execution.commit_with(|_, draft| stream::track_changes(draft, &read)).await?;
        }
        Ok(Altered::To(object))
    }

    fn on_create(&self, execution: &Execution, draft: &mut Draft, object: &mut Object) -> Result<()> {
        let read = if object.tracks_changes() { sources(&Entry::of(execution, object))? } else { Vec::new() };
        stream::track_changes(draft, &read)
    }

    fn show_fields(&self) -> &'static [Field] {
        if self.materialized { materialized::FIELDS } else { FIELDS }
    }

    fn terse_fields(&self) -> &'static [Field] {
        &[CREATED_ON, NAME, KIND, DATABASE_NAME, SCHEMA_NAME]
    }

    fn describe(&self, execution: &Execution, object: &Object) -> Result<Rows> {
        columns::describe(execution, object)
    }

    fn needs(&self, execution: &Execution, object: &Arc<Object>) -> Vec<ObjectId> {
        sources(&Entry::of(execution, object)).unwrap_or_default()
    }

    fn ddl(&self, script: &Script, object: &Object) -> Result<String> {
        let view = object.as_view().ok_or_else(wrong_kind)?;
        let keyword = format!("{}{}", if view.secure { "secure " } else { "" }, object.kind().keyword().to_lowercase());
        let column = |(name, details): (&String, &ViewColumn)| {
            format!("\t{}{}", spell(name), comment_clause(details.comment.as_deref()))
        };
        let columns = view.columns.iter().zip(&view.details).map(column).join(",\n");
        let (head, options, cluster) =
            (script.head(&keyword, object), script.options(object), cluster_clause(&view.cluster_by));
        Ok(format!("{head}(\n{columns}\n){options}{cluster} as {};", view.query))
    }
}

/// What the view's query reads now, or why it can no longer run.
pub(super) fn sources(entry: &Entry) -> Result<Vec<ObjectId>> {
    let object = detached(entry.object.clone());
    let mut read = super::objects_read(entry.execution, |binder| binder.contents(&object).map(drop))?;
    read.retain(|id| *id != object.id);
    Ok(read)
}

/// The view under no id, so that it cannot be confused with a stored one that its query reads.
fn detached(view: Object) -> Arc<Object> {
    Arc::new(Object { id: ObjectId::NONE, ..view })
}

/// The view before its columns are known. A recursive one is kept as the recursive CTE that it stands for.
fn unbound(create: &Create, body: &ViewBody) -> Result<View> {
    let query = match (create.recursive, body.columns.as_slice()) {
        (false, _) => body.query_text.clone(),
        (true, []) => return Err(Error::semantic("A recursive view must provide a column name list.")),
        (true, columns) => {
            let (name, columns) =
                (spell(&create.target.name.name), columns.iter().map(|(name, _)| spell(name)).join(", "));
            format!("with recursive {name} ({columns}) as ({}) select * from {name}", body.query_text)
        }
    };
    Ok(View {
        query,
        columns: Vec::new(),
        secure: create.secure,
        materialized: create.target.kind == ObjectKind::MaterializedView,
        details: Vec::new(),
        text: create.text.clone(),
        cluster_by: Vec::new(),
    })
}

/// Puts the names and comments of the statement's column list, if it has one, in place of the query's.
fn name_columns(view: &mut View, body: &ViewBody) -> Result<()> {
    if !body.columns.is_empty() {
        columns::check_count(body.columns.len(), view.columns.len())?;
        view.columns = body.columns.iter().map(|(name, _)| name.clone()).collect();
    }
    for (details, (_, comment)) in view.details.iter_mut().zip(&body.columns) {
        details.comment.clone_from(comment);
    }
    columns::check_distinct(&view.columns)
}

fn set_cluster_by(execution: &Execution, view: &mut View, keys: &[String]) -> Result<()> {
    for key in keys {
        if let Some(unknown) = survey::columns_in(execution, key)?.iter().find(|name| !view.columns.contains(name)) {
            return Err(columns::no_such_column(unknown, &view.columns));
        }
    }
    view.cluster_by = keys.to_vec();
    Ok(())
}

fn alter_column(view: &mut View, name: &str, change: &ColumnChange) -> Result<()> {
    let ColumnChange::Comment(comment) = change else {
        return Err(Error::semantic("Only the comment of a view's column can be altered."));
    };
    let found = view.columns.iter().zip(&mut view.details).find(|(own, _)| *own == name);
    found.ok_or_else(|| columns::no_such_column(name, &view.columns))?.1.comment.clone_from(comment);
    Ok(())
}
