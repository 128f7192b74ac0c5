//! ALTER, COMMENT ON, and CREATE OR ALTER of an object that exists.

use std::sync::Arc;

use super::place::Place;
use super::{Altered, Blank, already_exists, as_found, declaration, find, get, parent_for, rival, tag};
use crate::catalog::Object;
use crate::engine::{Execution, Outcome, access};
use crate::storage::{Change, Draft, conflict};
use crate::syntax::Source;
use crate::syntax::ddl::{Action, Alter, Create, Target};
use crate::syntax::file_format::has_auto_type;
use crate::types::limits::MAX_ALTER_ATTEMPTS;
use crate::types::{Error, ObjectName, Result};

pub(super) async fn run(execution: &mut Execution, source: &Source, alter: &Alter) -> Result<Outcome> {
    let command = format!("ALTER {}", alter.target.kind.keyword());
    access::enroll_guest(execution, &alter.target).await?;
    for _ in 0..MAX_ALTER_ATTEMPTS {
        let resolver = execution.resolver(&command).only_seeing();
        let target = match alter.action {
            Action::Rename(_) | Action::Columns(_) | Action::Tags(_) => as_found(&resolver, &alter.target),
            _ => alter.target.clone(),
        };
        if alter.if_exists && find(&resolver, &target)?.is_none() {
            return Outcome::executed(command);
        }
        let before = Arc::clone(get(&resolver, &target)?);
        access::ddl::check_alter(resolver.rights, &before, &alter.action)?;
        let outcome = match &alter.action {
            Action::Tags(settings) => {
                let tagged = tag::apply(execution, settings, Object::clone(&before))?;
                apply(execution, &command, &before, Altered::To(tagged)).await?
            }
            Action::Rename(name) => rename(execution, &command, &before, &renamed(&target, name)).await?,
            Action::Swap(name) => swap(execution, &command, &before, &renamed(&target, name)).await?,
            action => {
                let altered = declaration(target.kind).alter(execution, source, action, Object::clone(&before)).await?;
                let altered = altered.tagged(execution, &action.column_tags())?;
                apply(execution, &command, &before, altered).await?
            }
        };
        if let Some(outcome) = outcome {
            if matches!(&alter.action, Action::Set(options) if has_auto_type(options)) {
                execution.notice_auto_type();
            }
            return Ok(outcome);
        }
    }
    Err(contended())
}

/// `wanted` is what CREATE would have made, but for its definition.
pub(super) async fn redefine(
    execution: &mut Execution,
    source: &Source,
    create: &Create,
    wanted: &Blank,
) -> Result<Outcome> {
    let (kind, command) = (declaration(create.target.kind), format!("ALTER {}", create.target.kind.keyword()));
    for _ in 0..MAX_ALTER_ATTEMPTS {
        let before = Arc::clone(get(&execution.resolver(&command), &create.target)?);
        if (before.session, before.transient) != (wanted.session, wanted.transient) {
            let text = format!("CREATE OR ALTER cannot change whether '{}' is temporary or transient.", before.name);
            return Err(Error::semantic(text));
        }
        let blank = Blank(Object { options: wanted.options.clone(), ..Object::clone(&before) });
        let altered = kind.redefine(execution, source, create, blank).await?.tagged(execution, &create.tags)?;
        if let Some(outcome) = apply(execution, &command, &before, altered).await? {
            return Ok(outcome);
        }
    }
    Err(contended())
}

fn contended() -> Error {
    conflict("other statements kept changing its object")
}

fn renamed(target: &Target, name: &ObjectName) -> Target {
    Target { name: name.clone(), ..target.clone() }
}

/// `None` means that another statement came first, so this one must start again.
type Attempt = Result<Option<Outcome>>;

async fn apply(execution: &mut Execution, command: &str, before: &Arc<Object>, altered: Altered) -> Attempt {
    match altered {
        Altered::Done(outcome) => Ok(Some(outcome)),
        Altered::To(after) => commit(execution, command, before, |_, draft| put(draft, after).map(|()| true)).await,
        Altered::ForTheseRows(after) => {
            let put_unless_written = |execution: &Execution, draft: &mut Draft| {
                let is_unwritten =
                    draft.snapshot().table(after.id).last_write() == execution.snapshot.table(after.id).last_write();
                if is_unwritten { put(draft, after).map(|()| true) } else { Ok(false) }
            };
            commit(execution, command, before, put_unless_written).await
        }
    }
}

/// Commits what `change` does, unless it returns false or the object is no longer as it was `before`.
async fn commit(
    execution: &mut Execution,
    command: &str,
    before: &Arc<Object>,
    change: impl FnOnce(&Execution, &mut Draft) -> Result<bool>,
) -> Attempt {
    let change_if_current = |execution: &Execution, draft: &mut Draft| {
        let is_current = draft.snapshot().catalog.get(before.id).is_some_and(|now| Arc::ptr_eq(now, before));
        Ok(is_current && change(execution, draft)?)
    };
    execution.commit_with(change_if_current).await?.then(|| Outcome::executed(command)).transpose()
}

/// Stores a changed object.
pub(super) fn put(draft: &mut Draft, object: Object) -> Result<()> {
    declaration(object.kind()).check_against(draft.snapshot(), &object)?;
    let altered_on = draft.snapshot().time;
    draft.apply(Change::Put(Object { altered_on, ..object }.into()))
}

/// An unqualified new name is in the session's schema, wherever the object was.
async fn rename(execution: &mut Execution, command: &str, object: &Arc<Object>, to: &Target) -> Attempt {
    let place = Place::of(execution);
    let attempt = commit(execution, command, object, |execution, draft| {
        let resolver = execution.resolver_in(draft.snapshot(), "RENAME");
        let parent = parent_for(&resolver, to)?;
        if rival(&resolver, to, object.session)?.is_some() {
            return Err(already_exists(to));
        }
        access::ddl::check_move(execution, object, parent)?;
        access::ddl::follow_rename(draft, object, &to.name.name)?;
        put(draft, Object { parent, name: to.name.name.clone(), ..Object::clone(object) }).map(|()| true)
    });
    attempt.await.inspect(|_| place.follow(execution))
}

async fn swap(execution: &mut Execution, command: &str, object: &Arc<Object>, with: &Target) -> Attempt {
    let exchange = |execution: &Execution, draft: &mut Draft| {
        let other = Arc::clone(get(&execution.resolver_in(draft.snapshot(), "SWAP"), with)?);
        if other.session != object.session {
            return Err(Error::semantic("Swapping a temporary table with one that is not temporary is not allowed."));
        }
        for (moved, to) in [(object, &other), (&other, object)] {
            put(draft, Object { parent: to.parent, name: to.name.clone(), ..Object::clone(moved) })?;
        }
        Ok(true)
    };
    commit(execution, command, object, exchange).await
}
