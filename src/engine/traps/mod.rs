//! Notices about DDL that is legal, and loses a stream's rows without an error.

mod consumers;

use std::sync::Arc;

use itertools::Itertools;

use super::Execution;
use crate::catalog::{Catalog, Definition, Namespace, Object, ObjectKind};
use crate::syntax::ddl::{Action, Alter, Ddl, TaskAction};

/// For a statement that has succeeded. `before` is the catalog that it started from.
pub(super) fn notice(execution: &Execution, before: &Catalog, statement: &Ddl) {
    let target = match statement {
        Ddl::Create(create) => &create.target,
        Ddl::Alter(Alter { target, action: Action::Task(TaskAction::ModifyAs(_)), .. }) => target,
        _ => return,
    };
    let found = execution.resolver("SHOW").only_seeing().find(target.kind, &target.name).ok().flatten();
    // IF NOT EXISTS may have changed nothing.
    let Some(object) = found.filter(|object| before.get(object.id).is_none_or(|old| !Arc::ptr_eq(old, object))) else {
        return;
    };
    match object.kind() {
        ObjectKind::Task => notice_rivals(execution, object, consumers::streams_of(execution, object)),
        ObjectKind::Stream => notice_rivals(execution, object, vec![object]),
        kind if kind.namespace() == Namespace::Relation => notice_orphans(execution, before, object),
        _ => {}
    }
}

/// Names the tasks that consume each of the streams, if there are several. They, or the stream, include `changed`.
fn notice_rivals(execution: &Execution, changed: &Object, streams: Vec<&Arc<Object>>) {
    if streams.is_empty() {
        return;
    }
    let (catalog, resolver) = (&execution.snapshot.catalog, execution.resolver("SHOW"));
    let tasks = catalog.objects().filter(|object| object.as_task().is_some() && resolver.can_see(object));
    let tasks = tasks.map(|task| (task, consumers::streams_of(execution, task))).collect_vec();
    let shown = |object: &Object| match object.parent == changed.parent {
        true => crate::types::quote_identifier(&object.name),
        false => catalog.full_name(object).to_string(),
    };
    for stream in streams {
        let rivals = tasks.iter().filter(|(_, consumed)| consumed.iter().any(|it| it.id == stream.id));
        if let [others @ .., last] = rivals.map(|(task, _)| shown(task)).collect_vec().as_slice()
            && !others.is_empty()
        {
            execution.notice(format!(
                "Tasks {} and {last} consume the same stream, {}, so each misses the rows that another takes. \
                 Give each task a stream of its own.",
                others.join(", "),
                shown(stream)
            ));
        }
    }
}

/// Names the streams that read what used to have the name of `new`.
fn notice_orphans(execution: &Execution, before: &Catalog, new: &Object) {
    let (catalog, resolver) = (&execution.snapshot.catalog, execution.resolver("SHOW"));
    let (name, old) = (catalog.full_name(new).to_string(), before.named(new.parent, Namespace::Relation, &new.name));
    let is_gone = |id| catalog.get(id).is_none();
    for object in catalog.objects() {
        let Definition::Stream(stream) = &object.definition else { continue };
        let was_replaced = old.iter().any(|old| stream.reads.contains(&old.id) && is_gone(old.id));
        let was_dropped = stream.source_name == name && is_gone(stream.source) && before.get(new.id).is_none();
        if (was_replaced || was_dropped) && resolver.can_see(object) {
            execution.notice(format!(
                "Stream {} reads the {name} that this one replaces, and cannot follow the new one. \
                 Its unread changes are lost: create the stream again.",
                catalog.full_name(object)
            ));
        }
    }
}
