//! What a set of active roles may do.

use super::{ACCOUNTADMIN, Authority, Holder, PUBLIC_ROLE, SecondaryRoles, rules};
use crate::catalog::{Catalog, Object, ObjectId, ObjectKind};
use crate::types::privilege::{MANAGE_GRANTS, OWNERSHIP, class_of, to_create};
use crate::types::{Code, Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct Rights<'a> {
    catalog: &'a Catalog,
    /// PUBLIC stands in for a primary role that has been dropped.
    primary: Option<ObjectId>,
    secondary: &'a SecondaryRoles,
    holder: Holder,
}

/// The error for an object that is visible, where a privilege is lacking.
pub fn denied(object: &Object) -> Error {
    let (class, name) = (class_of(object.kind()).to_lowercase(), &object.name);
    let text = format!("SQL access control error:\nInsufficient privileges to operate on {class} '{name}'.");
    Error::new(Code::ACCESS_DENIED, text)
}

impl<'a> Rights<'a> {
    pub fn new(catalog: &'a Catalog, authority: &'a Authority) -> Self {
        Self { secondary: &authority.secondary, holder: authority.holder, ..Self::of_role(catalog, &authority.role) }
    }

    pub fn of_role(catalog: &'a Catalog, role: &str) -> Self {
        let hierarchy = catalog.hierarchy();
        let primary = hierarchy.role(role).or_else(|| hierarchy.role(PUBLIC_ROLE));
        Self { catalog, primary, secondary: &SecondaryRoles::None, holder: Holder::Owner }
    }

    /// Secondary roles have no part in CREATE.
    pub fn primary_only(self) -> Self {
        Self { secondary: &SecondaryRoles::None, ..self }
    }

    /// Whether USE ROLE could activate the role.
    pub fn is_available(&self, role: ObjectId) -> bool {
        let hierarchy = self.catalog.hierarchy();
        match self.holder {
            Holder::Owner => self.primary.is_some_and(|primary| hierarchy.inherits(primary, role)),
            Holder::Guest => true,
            Holder::User(user) => hierarchy.inherits(user, role),
        }
    }

    /// Whether grants to this role or user count. One that was revoked since it was activated does not.
    pub fn is_active(&self, grantee: ObjectId) -> bool {
        let inherits = |role: &ObjectId| self.catalog.hierarchy().inherits(*role, grantee);
        let as_secondary = || match self.secondary {
            SecondaryRoles::None => false,
            SecondaryRoles::All => true,
            SecondaryRoles::Listed(roles) => roles.iter().any(inherits),
        };
        (self.primary.as_ref().is_some_and(inherits) || as_secondary()) && self.is_available(grantee)
    }

    pub fn has_role(&self, name: &str) -> bool {
        self.catalog.hierarchy().role(name).is_some_and(|role| self.is_active(role))
    }

    /// Whether ACCOUNTADMIN is held, whatever the current role.
    pub fn is_administrator(&self) -> bool {
        self.catalog.hierarchy().role(ACCOUNTADMIN).is_some_and(|role| self.is_available(role))
    }

    pub fn require_administrator_or(&self, global_privilege: &str) -> Result<()> {
        if self.is_administrator() { Ok(()) } else { self.require_global(global_privilege) }
    }

    /// Whether the object is the session's own user.
    pub fn is_self(&self, user: &Object) -> bool {
        self.holder == Holder::User(user.id)
    }

    pub fn owns(&self, object: &Object) -> bool {
        self.has_role(&object.owner)
    }

    /// An owner has every privilege.
    pub fn has(&self, object: &Object, privilege: &str) -> bool {
        self.owns(object) || self.is_granted(object, |granted| granted == privilege)
    }

    pub fn has_global(&self, privilege: &str) -> bool {
        self.catalog.account().is_some_and(|account| self.has(account, privilege))
    }

    fn is_granted(&self, object: &Object, is_wanted: impl Fn(&str) -> bool) -> bool {
        object.grants.held.iter().any(|grant| is_wanted(&grant.privilege) && self.is_active(grant.grantee))
            || rules::implied(object.kind()).any(|(global, implied)| is_wanted(implied) && self.has_global(global))
    }

    /// Whether the object and all that contains it are known to exist.
    pub fn can_see(&self, object: &Object) -> bool {
        let is_known = |object: &Object| {
            self.owns(object)
                || self.is_granted(object, |_| true)
                || self.is_self(object)
                || rules::is_known_to_all(object)
        };
        !self.catalog.is_registry(object)
            && (self.catalog.lineage(object).all(is_known) || self.has_global(MANAGE_GRANTS))
    }

    /// Fails unless one of the privileges is held.
    pub fn require(&self, object: &Object, privileges: &[&str]) -> Result<()> {
        if self.owns(object) || self.is_granted(object, |granted| privileges.contains(&granted)) {
            return Ok(());
        }
        let (wanted, name) = (privileges.join(" or "), self.catalog.full_name(object));
        Err(denied(object).with_hint(format!("This needs {wanted} on {} {name}.", class_of(object.kind()))))
    }

    pub fn require_ownership(&self, object: &Object) -> Result<()> {
        self.require(object, &[OWNERSHIP])
    }

    pub fn require_global(&self, privilege: &str) -> Result<()> {
        self.require(self.catalog.account().ok_or_else(|| Error::internal("there is no account"))?, &[privilege])
    }

    /// A mounted folder checks no credentials, so a URL is only for those who could create a stage for it.
    pub fn require_for_url(&self) -> Result<()> {
        let privilege = to_create("STAGE");
        let mut schemas =
            self.catalog.account_objects(ObjectKind::Database).flat_map(|it| self.catalog.children(Some(it.id)));
        if schemas.any(|schema| schema.kind() == ObjectKind::Schema && self.has(schema, &privilege)) {
            return Ok(());
        }
        self.require_global(OWNERSHIP).map_err(|error| {
            error.with_hint(
                "A URL, or a temporary stage with one, needs CREATE STAGE on some schema. Use a named stage.",
            )
        })
    }

    /// Fails unless the rules allow `operation` on an object that is visible.
    pub fn authorize(&self, operation: &str, object: &Object) -> Result<()> {
        if self.owns(object) || (operation == "DESCRIBE" && self.is_self(object)) {
            return Ok(());
        }
        rules::needed(operation, object.kind()).map_or(Ok(()), |privileges| self.require(object, privileges))
    }
}
