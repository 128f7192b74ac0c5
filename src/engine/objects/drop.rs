//! DROP.

use super::place::Place;
use super::{as_found, declaration, find, get, undrop};
use crate::engine::{Execution, Outcome, access};
use crate::syntax::ddl::Drop;
use crate::types::{ObjectKind, Result};

pub(super) async fn run(execution: &mut Execution, drop: &Drop) -> Result<Outcome> {
    let (target, place) = (&drop.target, Place::of(execution));
    let (command, name) = (format!("DROP {}", target.kind.keyword()), &target.name.name);
    let message = execution.commit_with(|execution, draft| {
        let resolver = execution.resolver_in(draft.snapshot(), "DROP");
        let found = as_found(&resolver, target);
        let target =
            if (target.kind, found.kind) == (ObjectKind::Table, ObjectKind::ExternalTable) { &found } else { target };
        if drop.if_exists && find(&resolver, target)?.is_none() {
            return Ok(format!("Drop statement executed successfully ({name} already dropped)."));
        }
        let object = &get(&resolver, target)?.clone();
        declaration(target.kind).check_drop(draft.snapshot(), object, drop.restrict)?;
        access::ddl::release(execution, draft, object)?;
        undrop::discard(draft, object.id)?;
        Ok(format!("{name} successfully dropped."))
    });
    let message = message.await?;
    place.follow(execution);
    Outcome::status(command, message)
}
