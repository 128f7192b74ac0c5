//! CREATE.

use std::sync::Arc;

use super::{Blank, already_exists, alter, clone, declaration, parent_for, place, rival, tag, undrop};
use crate::catalog::{Definition, Object, ObjectKind};
use crate::engine::{Execution, Outcome, access, new_object};
use crate::storage::Change;
use crate::syntax::Source;
use crate::syntax::ddl::{Body, Create, OnConflict, Persistence};
use crate::syntax::file_format::has_auto_type;
use crate::types::Result;

pub(super) async fn run(execution: &mut Execution, source: &Source, create: &Create) -> Result<Outcome> {
    let (target, kind) = (&create.target, declaration(create.target.kind));
    let command = format!("CREATE {}", target.kind.keyword());
    let kept = || Outcome::status(&command, format!("{} already exists, statement succeeded.", target.name.name));
    let mut blank = blank(execution, create, &command)?;
    access::ddl::check_create(execution, create, blank.parent)?;
    if !matches!(create.body, Body::Clone(_)) {
        blank.0.options = kind.check_options(&create.options)?;
    }
    match (rival(&execution.resolver(&command), target, blank.session)?, create.on_conflict) {
        (Some(_), OnConflict::Alter) => return alter::redefine(execution, source, create, &blank).await,
        (Some(_), OnConflict::Fail) => return Err(already_exists(target)),
        (Some(_), OnConflict::Keep) => return kept(),
        _ => {}
    }
    let (defined, cloning) = match &create.body {
        Body::Clone(body) => {
            clone::define(execution, source, create, body, blank).await.map(|(it, how)| (it, Some(how)))?
        }
        _ => (kind.define(execution, source, create, blank).await?, None),
    };
    let mut object = tag::apply(execution, &create.tags, defined)?;
    let created = execution.commit_with(|execution, draft| {
        let originals = cloning.map(|cloning| cloning.originals(execution, draft)).transpose()?;
        let resolver = execution.resolver_in(draft.snapshot(), &command);
        object.parent = parent_for(&resolver, target)?;
        let rival = rival(&resolver, target, object.session)?.cloned();
        access::ddl::adopt(execution, &resolver, create, &mut object, rival.as_ref())?;
        match rival {
            Some(rival) if create.on_conflict == OnConflict::Replace => {
                access::ddl::release(execution, draft, &rival)?;
                undrop::discard(draft, rival.id)?;
            }
            Some(_) => return Err(already_exists(target)),
            None => {}
        }
        kind.check_against(draft.snapshot(), &object)?;
        if let Some(originals) = originals {
            return originals.make_clones(execution, draft, object);
        }
        kind.on_create(execution, draft, &mut object)?;
        let object = Arc::new(object);
        draft.apply(Change::Put(Arc::clone(&object))).map(|()| object)
    });
    match created.await {
        Ok(object) => place::make_current(execution, &object),
        Err(error) if create.on_conflict == OnConflict::Keep && error.code() == already_exists(target).code() => {
            return kept();
        }
        Err(error) => return Err(error),
    }
    if has_auto_type(&create.options) || matches!(&create.body, Body::Pipe { copy, .. } if has_auto_type(&copy.options))
    {
        execution.notice_auto_type();
    }
    let title = if target.kind == ObjectKind::Stage { "Stage area" } else { target.kind.title() };
    Outcome::status(&command, format!("{title} {} successfully created.", target.name.name))
}

fn blank(execution: &Execution, create: &Create, command: &str) -> Result<Blank> {
    let parent = parent_for(&execution.resolver(command), &create.target)?;
    let in_transient = parent.and_then(|id| execution.snapshot.catalog.get(id)).is_some_and(|parent| parent.transient);
    let inherits =
        in_transient && matches!(create.target.kind, ObjectKind::Schema | ObjectKind::Table | ObjectKind::DynamicTable);
    Ok(Blank(Object {
        owner: execution.environment().authority.role.clone(),
        transient: create.persistence == Persistence::Transient
            || (create.persistence == Persistence::Permanent && inherits),
        session: (create.persistence == Persistence::Temporary).then_some(execution.environment().session_id),
        ..new_object(&execution.engine.store, parent, &create.target.name.name, Definition::Schema)
    }))
}
