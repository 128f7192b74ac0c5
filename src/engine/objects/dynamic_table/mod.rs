//! Dynamic tables: their options and statements. `engine::dynamic` refreshes them.

mod definition;
mod listing;
mod refresh;

use std::sync::Arc;

use async_trait::async_trait;
pub(in crate::engine) use definition::SNOWFLAKE_MIN_LAG_SECONDS;
use definition::{analysed, check_schedule};
use itertools::Itertools;
use refresh::{refresh, refresh_by_hand};

use super::container::{self, INHERITED_OPTIONS, LOGGING_OPTIONS};
use super::listing::Field;
use super::script::comment_clause;
use super::table::{self, CHANGE_TRACKING, CLUSTERING_SWITCHES};
use super::{Altered, Blank, Kind, Script, columns, invalid_property, stream, wrong_kind};
use crate::catalog::{DOWNSTREAM, Definition, Object, ObjectId, TARGET_LAG, Table, lag_seconds};
use crate::engine::Execution;
use crate::engine::dynamic::{Run, Step, Target, Trigger};
use crate::storage::{Change, Draft, Frontier, Snapshot};
use crate::syntax::ddl::{Action, ColumnChange, Create, REFRESH_SUSPENDED};
use crate::syntax::options::{OptionKind, OptionSpec, OptionValue, Options, check_options, invalid_value};
use crate::syntax::{Source, spell};
use crate::types::{Error, Result, Rows};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::new(TARGET_LAG, OptionKind::Any, ""),
    OptionSpec::new("WAREHOUSE", OptionKind::Any, ""),
    OptionSpec::new("INITIALIZATION_WAREHOUSE", OptionKind::Any, ""),
    OptionSpec::new("SCHEDULER", OptionKind::Choice(&["ENABLE", "DISABLE"]), "ENABLE"),
    OptionSpec::new("REFRESH_MODE", OptionKind::Choice(&["AUTO", "FULL", "INCREMENTAL", "ADAPTIVE"]), "AUTO"),
    OptionSpec::new("INITIALIZE", OptionKind::Choice(&["ON_CREATE", "ON_SCHEDULE"]), "ON_CREATE"),
    OptionSpec::new("ROW_TIMESTAMP", OptionKind::Unsupported, ""),
    CHANGE_TRACKING,
];

const IS_CLONE: &str = "IS CLONE";
const SWITCHES: &[OptionSpec] = &[OptionSpec::new(IS_CLONE, OptionKind::Boolean, "false")];

fn edited(mut object: Object, edit: impl FnOnce(&mut Table) -> Result<()>) -> Result<Object> {
    let Definition::Table(table) = &mut object.definition else { return Err(wrong_kind()) };
    edit(Arc::make_mut(table)).map(|()| object)
}

fn with_suspension(object: Object, suspended_on: Option<i128>) -> Result<Object> {
    edited(object, |table| table.dynamic.as_mut().map(|it| it.suspended_on = suspended_on).ok_or_else(wrong_kind))
}

pub(super) struct DynamicTables;

#[async_trait]
impl Kind for DynamicTables {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        [OPTIONS, SWITCHES, CLUSTERING_SWITCHES, INHERITED_OPTIONS, LOGGING_OPTIONS].into_iter().flatten().collect()
    }

    fn check_options(&self, given: &Options) -> Result<Options> {
        let mut given = given.clone();
        if let Some(lag) = given.remove("LAG") {
            given.insert(TARGET_LAG.into(), lag);
        }
        let mut options = check_options(&given, self.all_option_specs(&given))?;
        let is_scheduled = options.get("SCHEDULER").and_then(OptionValue::as_str) != Some("DISABLE");
        let required = ["WAREHOUSE"].into_iter().chain(is_scheduled.then_some(TARGET_LAG));
        let missing = required.filter(|name| !options.contains_key(*name)).join(", ");
        if !missing.is_empty() {
            return Err(Error::semantic(format!("Missing option(s): [{missing}]")));
        }
        if let Some(lag) = options.get_mut(TARGET_LAG) {
            match lag.as_str() {
                Some(text) if text.eq_ignore_ascii_case(DOWNSTREAM) => *lag = OptionValue::Text(DOWNSTREAM.into()),
                Some(text) if lag_seconds(text).is_some() => {}
                _ => return Err(invalid_value(TARGET_LAG, lag).with_hint("Write a lag as '5 minutes', or DOWNSTREAM.")),
            }
        }
        Ok(options)
    }

    async fn define(&self, execution: &mut Execution, _: &Source, create: &Create, blank: Blank) -> Result<Object> {
        let (object, sources) = analysed(execution, create, blank.with(Definition::Table(Arc::default())))?;
        let (engine, object) = (Arc::clone(&execution.engine), Arc::new(object));
        let upstream = sources.iter().filter(|source| source.as_dynamic().is_some()).cloned().collect_vec();
        if upstream.iter().any(|source| (source.parent, &source.name) == (object.parent, &object.name)) {
            return Err(Error::semantic("Dynamic table definition refers to the dynamic table being defined."));
        }
        let tracked = sources.iter().map(|source| source.id).collect_vec();
        if object.as_dynamic().is_some_and(|it| it.is_incremental) && !sources.iter().all(|it| it.tracks_changes()) {
            execution.commit_with(|_, draft| stream::track_changes(draft, &tracked)).await?;
        }
        if object.option("INITIALIZE") == Some("ON_SCHEDULE") {
            return Ok(Arc::unwrap_or_clone(object));
        }
        let upstream = upstream.into_iter().filter(|source| !source.is_unscheduled() && !object.is_unscheduled());
        let refreshed = refresh(execution, &upstream.collect_vec(), Trigger::Creation).await?;
        let mut run = Run::new(&object, Trigger::Creation, refreshed.target.time, engine.store.clock.now());
        let (object, changes) =
            Step::new(&engine, &object, refreshed.target, Some(&execution.interrupt))?.run(&mut run).await?;
        execution.stage(changes);
        Ok(Arc::unwrap_or_clone(object))
    }

    /// The rows and columns follow at the next refresh.
    async fn redefine(&self, execution: &mut Execution, _: &Source, create: &Create, blank: Blank) -> Result<Altered> {
        let redefined = analysed(execution, create, Object::clone(&blank))?.0;
        let new = redefined.as_table().ok_or_else(wrong_kind)?;
        let object = edited(Object { definition: blank.definition.clone(), ..redefined.clone() }, |table| {
            (table.dynamic, table.cluster_by) = (new.dynamic.clone(), new.cluster_by.clone());
            Ok(())
        })?;
        with_suspension(object, blank.as_dynamic().and_then(|old| old.suspended_on)).map(Altered::To)
    }

    async fn alter(&self, execution: &mut Execution, _: &Source, action: &Action, object: Object) -> Result<Altered> {
        let now = execution.environment().now;
        Ok(Altered::To(match action {
            Action::RefreshWith(others) => return refresh_by_hand(execution, object, others).await.map(Altered::Done),
            Action::Set(options) if options.contains_key(REFRESH_SUSPENDED) => with_suspension(object, Some(now))?,
            Action::Unset(names) if names == &[REFRESH_SUSPENDED] => with_suspension(object, None)?,
            Action::ClusterBy(keys) => edited(object, |table| {
                table.cluster_by.clone_from(keys);
                Ok(())
            })?,
            Action::Columns(changes) => {
                edited(object, |table| changes.iter().try_for_each(|it| comment_on(table, it)))?
            }
            _ => {
                let mut altered = self.alter_options(action, object.clone())?;
                if let Some(fixed) =
                    ["REFRESH_MODE", "INITIALIZE"].into_iter().find(|it| altered.option(it) != object.option(it))
                {
                    return Err(invalid_property(fixed, "DYNAMIC_TABLE"));
                }
                let sources = execution.snapshot.frontier(object.id)?.unwrap_or_default().source_ids();
                check_schedule(execution, &mut altered, &sources)?;
                altered
            }
        }))
    }

    fn check_against(&self, _: &Snapshot, object: &Object) -> Result<()> {
        container::check_inherited_options(object)
    }

    fn is_cloned_alone(&self, _: &Object) -> bool {
        true
    }

    /// A clone starts suspended. It has rows, but its first refresh must compare them all.
    fn on_clone(
        &self,
        draft: &mut Draft,
        original: &Object,
        clone: &Object,
        _: &dyn Fn(ObjectId) -> ObjectId,
    ) -> Result<()> {
        let mut suspended = with_suspension(clone.clone(), Some(draft.snapshot().time))?;
        suspended.options.insert(IS_CLONE.into(), OptionValue::Bare("TRUE".into()));
        draft.apply(Change::Put(suspended.into()))?;
        let Some(frontier) = draft.snapshot().frontier(original.id)? else { return Ok(()) };
        draft.apply(Frontier { data_timestamp: frontier.data_timestamp, ..Frontier::default() }.saved_for(clone.id)?)
    }

    fn show_fields(&self) -> &'static [Field] {
        listing::FIELDS
    }

    fn describe(&self, execution: &Execution, object: &Object) -> Result<Rows> {
        columns::describe(execution, object)
    }

    fn needs(&self, execution: &Execution, object: &Arc<Object>) -> Vec<ObjectId> {
        let analysis =
            Step::new(&execution.engine, object, Target::now(&execution.engine), None).and_then(|it| it.analyse());
        analysis.map(|analysis| analysis.sources).unwrap_or_default()
    }

    fn ddl(&self, script: &Script, object: &Object) -> Result<String> {
        let (table, dynamic) = object.as_table().zip(object.as_dynamic()).ok_or_else(wrong_kind)?;
        let column = |(index, column): (usize, &crate::catalog::Column)| {
            let sql = dynamic.declared.get(index).and_then(|declared| declared.sql).map(|sql| format!(" {sql}"));
            let comment = comment_clause(column.comment.as_deref());
            format!("\t{}{}{comment}", spell(&column.name), sql.unwrap_or_default())
        };
        let (head, columns) =
            (script.head("dynamic table", object), table.columns.iter().enumerate().map(column).join(",\n"));
        let (options, cluster) = (script.options(object), table::cluster_clause(&table.cluster_by));
        Ok(format!("{head}(\n{columns}\n){options}{cluster}\n as {};", dynamic.query))
    }
}

fn comment_on(table: &mut Table, (name, change): &(String, ColumnChange)) -> Result<()> {
    let ColumnChange::Comment(comment) = change else {
        return Err(Error::semantic("Only the comment of a dynamic table's column can be altered."));
    };
    let names = table.columns.iter().map(|column| column.name.clone()).collect_vec();
    let column = table.columns.iter_mut().find(|column| column.name == *name);
    column.ok_or_else(|| columns::no_such_column(name, &names))?.comment.clone_from(comment);
    Ok(())
}
