//! Tasks as objects. The `pipeline` layer runs them.

mod condition;
pub(in crate::engine) mod links;
pub(in crate::engine) mod listing;

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use links::{check_editable, check_links, check_removable, check_resumable, check_trigger, linked};

use super::listing::{Entry, Field, tabulate};
use super::{Altered, Blank, Kind, Script, pipe, wrong_kind};
use crate::catalog::{Catalog, Definition, Namespace, Object, ObjectId, ObjectKind, Task};
use crate::engine::tasks::options;
use crate::engine::tasks::schedule::Schedule;
use crate::engine::{Execution, Outcome};
use crate::storage::{Change, Draft, Snapshot};
use crate::syntax::ddl::{Action, Body, Create, TaskAction};
use crate::syntax::options::{OptionSpec, OptionValue, Options, check_options, invalid_value};
use crate::syntax::{Source, parse_name, spell};
use crate::types::{Code, Error, ObjectName, Result, Rows};

const NO_SUCH_WAREHOUSE: Code = Code::new(91_083, "42601");
/// The options whose values are other objects.
const NAMING_OPTIONS: &[&str] = &["ERROR_INTEGRATION", "FINALIZE", "SUCCESS_INTEGRATION", "WAREHOUSE"];
/// Snowflake's shortest schedule and trigger interval.
pub(in crate::engine) const SHORTEST_INTERVAL_SECONDS: i64 = 10;

pub(super) struct Tasks;

#[async_trait]
impl Kind for Tasks {
    fn option_specs(&self, _: &Options) -> Vec<&'static OptionSpec> {
        options::specs().collect()
    }

    fn check_options(&self, given: &Options) -> Result<Options> {
        let checked = check_options(given, self.all_option_specs(given))?;
        options::check(&checked).map(|()| checked)
    }

    async fn define(&self, execution: &mut Execution, _: &Source, create: &Create, blank: Blank) -> Result<Object> {
        let catalog = &execution.snapshot.catalog;
        if let Some(replaced) = catalog.named(blank.parent, Namespace::Task, &blank.name).pop() {
            check_removable(catalog, replaced)?;
        }
        build(execution, create, blank.0, Task::default())
    }

    async fn redefine(&self, execution: &mut Execution, _: &Source, create: &Create, blank: Blank) -> Result<Altered> {
        check_editable(&execution.snapshot.catalog, &blank)?;
        let before = without_lapsed_links(execution, &blank)?;
        build(execution, create, blank.0, before).map(Altered::To)
    }

    async fn alter(&self, execution: &mut Execution, _: &Source, action: &Action, object: Object) -> Result<Altered> {
        let (catalog, now) = (&execution.snapshot.catalog, execution.environment().now);
        let mut task = without_lapsed_links(execution, &object)?;
        let was_root = task.is_root(catalog);
        match (action, task.resumed_on) {
            (Action::Task(TaskAction::Resume), Some(_)) | (Action::Task(TaskAction::Suspend), None) => {
                return Outcome::executed("ALTER TASK").map(Altered::Done);
            }
            (Action::Task(TaskAction::Resume), None) => {
                check_resumable(execution, &Arc::new(object.clone()))?;
                task.resume(now);
                return Ok(Altered::To(with(object, task)));
            }
            (Action::Task(TaskAction::Suspend), Some(_)) if was_root => {}
            _ => check_editable(catalog, &object)?,
        }
        let object = match action {
            Action::Task(action) => edit(execution, &object, &mut task, action).map(|()| object)?,
            _ => self.alter_options(action, without_superseded(action, object))?,
        };
        let was_finalizer = task.finalizes.is_some();
        task.finalizes.take_if(|_| matches!(action, Action::Unset(names) if names.iter().any(|it| it == "FINALIZE")));
        if !was_root && task.is_root(catalog) {
            task.suspend(now, if was_finalizer { "FINALIZER_BECAME_ROOT" } else { "CHILD_BECAME_ROOT" });
        }
        let given = if let Action::Set(given) = action { given } else { &Options::new() };
        finish(execution, object, task, given).map(Altered::To)
    }

    fn is_cloned_alone(&self, _: &Object) -> bool {
        true
    }

    /// A clone is suspended. It keeps the links that lead to tasks of its own schema, but not a second finalizer's.
    fn on_clone(
        &self,
        draft: &mut Draft,
        original: &Object,
        clone: &Object,
        clone_of: &dyn Fn(ObjectId) -> ObjectId,
    ) -> Result<()> {
        if let Some(option) = NAMING_OPTIONS.iter().find(|it| clone.option(it) != original.option(it)) {
            return Err(Error::unsupported(format!("CLONE of a task with another {option}")));
        }
        let (before, catalog) = (original.as_task().ok_or_else(wrong_kind)?, &draft.snapshot().catalog);
        let is_near =
            |id: &ObjectId| catalog.get(*id).is_some_and(|it| (it.parent, &it.owner) == (clone.parent, &clone.owner));
        let task = Task {
            sql: before.sql.clone(),
            sealed_sql: before.sealed_sql.clone(),
            condition: before.condition.clone(),
            after: before.after.iter().map(|id| clone_of(*id)).filter(is_near).collect(),
            finalizes: before.finalizes.map(clone_of).filter(|root| Some(*root) != before.finalizes),
            ..Task::default()
        };
        draft.apply(Change::Put(with(clone.clone(), task).into()))
    }

    fn check_drop(&self, snapshot: &Snapshot, object: &Object, _: Option<bool>) -> Result<()> {
        check_removable(&snapshot.catalog, object)
    }

    fn show_fields(&self) -> &'static [Field] {
        listing::FIELDS
    }

    fn terse_fields(&self) -> &'static [Field] {
        listing::TERSE_FIELDS
    }

    fn describe(&self, execution: &Execution, object: &Object) -> Result<Rows> {
        tabulate(listing::FIELDS, &[Entry::of(execution, object)])
    }

    fn needs(&self, _: &Execution, object: &Arc<Object>) -> Vec<ObjectId> {
        object.as_task().into_iter().flat_map(|task| task.after.iter().chain(&task.finalizes)).copied().collect()
    }

    fn ddl(&self, script: &Script, object: &Object) -> Result<String> {
        let (task, catalog) = (object.as_task().ok_or_else(wrong_kind)?, &script.execution.snapshot.catalog);
        let option = |(name, value): (&String, &OptionValue)| match value.as_str() {
            Some(named) if NAMING_OPTIONS.contains(&name.as_str()) => {
                format!("{}={}", name.to_lowercase(), spell(named))
            }
            _ => format!("{}={value}", name.to_lowercase()),
        };
        let after = task.predecessors(catalog).map(|parent| script.reference(object, parent)).join(", ");
        let clauses = [
            task.finalized(catalog).map(|root| format!("finalize={}", script.reference(object, root))),
            (!after.is_empty()).then(|| format!("after {after}")),
            task.condition.as_ref().map(|condition| format!("when {}", condition.text)),
            Some(format!("as {};", task.sql)),
        ];
        let lines = object.options.iter().map(option).chain(clauses.into_iter().flatten());
        Ok([script.head("task", object)].into_iter().chain(lines).join("\n\t"))
    }
}

pub(in crate::engine) fn with(object: Object, task: Task) -> Object {
    Object { definition: Definition::Task(task.into()), ..object }
}

/// Suspends the roots in a schema or a database that UNDROP has brought back.
pub(super) fn suspend_restored(draft: &mut Draft, container: ObjectId) -> Result<()> {
    let Snapshot { catalog, time, .. } = draft.snapshot();
    let suspended = |object: &Arc<Object>| {
        let mut task = object.as_task().filter(|task| task.resumed_on.is_some() && task.is_root(catalog))?.clone();
        task.suspend(*time, "SCHEMA_OR_DATABASE_DELETED");
        catalog.lineage(object).any(|it| it.id == container).then(|| with(Object::clone(object), task))
    };
    let roots: Vec<_> = catalog.objects().filter_map(suspended).collect();
    roots.into_iter().try_for_each(|root| draft.apply(Change::Put(root.into())))
}

/// The task as it stands, now that the tasks that it followed may have been dropped.
fn without_lapsed_links(execution: &Execution, object: &Object) -> Result<Task> {
    let catalog: &Catalog = &execution.snapshot.catalog;
    let mut task = object.as_task().ok_or_else(wrong_kind)?.clone();
    if let Some(reason) = task.orphaned(catalog) {
        task.suspend(execution.environment().now, reason);
    }
    task.after.retain(|id| catalog.get(*id).is_some());
    task.finalizes.take_if(|id| catalog.get(*id).is_none());
    Ok(task)
}

/// The overlap policy has two spellings, and the one that is set last holds.
fn without_superseded(action: &Action, mut object: Object) -> Object {
    const SPELLINGS: [&str; 2] = ["OVERLAP_POLICY", "ALLOW_OVERLAPPING_EXECUTION"];
    let names: Vec<_> = match action {
        Action::Set(given) => given.keys().collect(),
        Action::Unset(names) => names.iter().collect(),
        _ => Vec::new(),
    };
    if names.iter().any(|name| SPELLINGS.contains(&name.as_str())) {
        object.options.retain(|name, _| !SPELLINGS.contains(&name.as_str()));
    }
    object
}

/// The task that a CREATE describes. It keeps the state of `before`.
fn build(execution: &Execution, create: &Create, object: Object, before: Task) -> Result<Object> {
    let Body::Task(body) = &create.body else { return Err(wrong_kind()) };
    let (sql, sealed_sql) = execution.engine.seal_body(&body.sql)?;
    let mut task = Task { sql, sealed_sql, after: Vec::new(), finalizes: None, ..before };
    task.condition = body.condition.as_ref().map(|text| condition::read(execution, text)).transpose()?;
    edit(execution, &object, &mut task, &TaskAction::AddAfter(body.after.clone()))?;
    if task.after.is_empty() && !object.options.contains_key("FINALIZE") {
        task.suspend(execution.environment().now, "CHILD_BECAME_ROOT");
    }
    let object = finish(execution, object, task, &create.options)?;
    check_trigger(&execution.snapshot.catalog, &object, object.as_task().ok_or_else(wrong_kind)?).map(|()| object)
}

fn edit(execution: &Execution, object: &Object, task: &mut Task, action: &TaskAction) -> Result<()> {
    let ids =
        |names: &[ObjectName]| names.iter().map(|name| linked(execution, object, name)).collect::<Result<Vec<_>>>();
    match action {
        TaskAction::Resume => task.resume(execution.environment().now),
        TaskAction::Suspend => task.suspend(execution.environment().now, "USER_SUSPENDED"),
        TaskAction::AddAfter(names) => task.after = task.after.iter().copied().chain(ids(names)?).unique().collect(),
        TaskAction::RemoveAfter(names) => {
            let removed = ids(names)?;
            task.after.retain(|id| !removed.contains(id));
        }
        TaskAction::ModifyAs(sql) => (task.sql, task.sealed_sql) = execution.engine.seal_body(sql)?,
        TaskAction::ModifyWhen(text) => {
            task.condition = text.as_ref().map(|text| condition::read(execution, text)).transpose()?;
        }
    }
    Ok(())
}

/// Looks up the names among the options that the statement has `given`, and checks the task's place in its graph.
fn finish(execution: &Execution, mut object: Object, mut task: Task, given: &Options) -> Result<Object> {
    let name_in = |option: &str| given.get(option).map(|value| name_in(execution, option, value)).transpose();
    if let Some(root) = name_in("FINALIZE")? {
        task.finalizes = Some(linked(execution, &object, &root)?);
        object.options.remove("FINALIZE");
    }
    if let Some(warehouse) = name_in("WAREHOUSE")? {
        if execution.resolver("USE").only_seeing().find(ObjectKind::Warehouse, &warehouse)?.is_none() {
            return Err(Error::new(NO_SUCH_WAREHOUSE, format!("Nonexistent warehouse {warehouse} was specified.")));
        }
        object.options.insert("WAREHOUSE".into(), OptionValue::Text(warehouse.name));
    }
    for option in ["ERROR_INTEGRATION", "SUCCESS_INTEGRATION"].into_iter().filter(|it| given.contains_key(*it)) {
        pipe::integration(execution, &mut object, option)?;
    }
    notice_short_intervals(execution, &object, given);
    let catalog = &execution.snapshot.catalog;
    check_links(catalog, &object, &task)?;
    let object = with(object, task);
    check_editable(catalog, &object).map(|()| object)
}

fn name_in(execution: &Execution, option: &str, value: &OptionValue) -> Result<ObjectName> {
    let written = value.as_str().ok_or_else(|| invalid_value(option, value))?;
    let variable =
        written.strip_prefix('$').and_then(|name| execution.environment().variables.get(&name.to_uppercase()));
    let held = variable.and_then(|variable| variable.constant());
    parse_name(held.as_ref().and_then(|held| held.as_text()).unwrap_or(written), execution.settings())
}

fn notice_short_intervals(execution: &Execution, object: &Object, given: &Options) {
    let schedule = match Schedule::of(object).filter(|_| given.contains_key("SCHEDULE")) {
        Some(Schedule::Interval { seconds }) => Some(seconds),
        _ => None,
    };
    let trigger = given.get(options::TRIGGER_INTERVAL.name).and_then(OptionValue::as_integer);
    if schedule.into_iter().chain(trigger).any(|seconds| seconds < SHORTEST_INTERVAL_SECONDS) {
        execution.notice(format!(
            "Snowflake does not run a task more often than every {SHORTEST_INTERVAL_SECONDS} seconds."
        ));
    }
}
