//! The privileges that the owner of a pipe, a task or a dynamic table lacks.

use itertools::Itertools;

use super::{Finding, sql};
use crate::catalog::{Catalog, Object, ObjectKind, Rights};
use crate::syntax::spell;
use crate::types::privilege::{USAGE, class_of};

/// `None` if the owner of `runner` has each privilege, and may see what it is on.
pub(super) fn missing<'a>(
    catalog: &'a Catalog,
    runner: &Object,
    needs: impl IntoIterator<Item = (&'a Object, &'a str)>,
) -> Option<Finding> {
    let (rights, role) = (Rights::of_role(catalog, &runner.owner), spell(&runner.owner));
    let with_containers = |(object, privilege): (&'a Object, &'a str)| {
        let unseen = catalog.lineage(object).skip(1).filter(|container| !rights.can_see(container));
        unseen.map(|container| (container, USAGE)).chain([(object, privilege)]).collect_vec()
    };
    let lacking = needs.into_iter().flat_map(with_containers).filter(|(object, wanted)| !rights.has(object, wanted));
    let describe = |(object, privilege): (&Object, &str)| match object.kind() {
        ObjectKind::Account => format!("{privilege} ON ACCOUNT"),
        kind => format!("{privilege} ON {} {}", class_of(kind), sql::name(catalog, object)),
    };
    let grants = lacking.map(describe).unique().collect_vec();
    (!grants.is_empty()).then(|| {
        let (kind, all) = (runner.kind().title().to_lowercase(), grants.join(" and "));
        Finding::new("MISSING_PRIVILEGE", format!("The {kind} runs as its owner, {role}, which lacks {all}."))
            .fixed_by(sql::in_turn(grants.iter().map(|grant| format!("GRANT {grant} TO ROLE {role}"))))
    })
}
