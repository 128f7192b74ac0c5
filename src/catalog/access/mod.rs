//! Who may do what.
//!
//! Every object has an owning role and a list of grants. The account is an object too, and holds the global
//! privileges. To be granted a role is to hold USAGE on it, so the role hierarchy is made of grants as well.
//!
//! An [`Authority`] says which roles a session has activated. With a catalog it gives [`Rights`], which answer
//! every question. Nothing is remembered between statements, so a REVOKE applies to the next one.
//!
//! The [`Resolver`](super::Resolver) asks those questions for whoever looks up a name:
//! - an object on which no privilege is held, or inside one, does not exist;
//! - one that does exist is handed out only if `rules` allow the operation. Where no rule speaks, only its owner may.

mod hierarchy;
mod rights;
mod rules;
mod secure;

use std::collections::BTreeMap;

pub(super) use hierarchy::Hierarchy;
pub use rights::{Rights, denied};
use serde::{Deserialize, Serialize};

use super::{Definition, Object, ObjectId};

pub const ACCOUNTADMIN: &str = "ACCOUNTADMIN";
/// The role that every user and every other role holds.
pub const PUBLIC_ROLE: &str = "PUBLIC";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub privilege: String,
    /// A role or a user.
    pub grantee: ObjectId,
    /// `None` for a grant that the account starts with, which cannot be revoked.
    pub grantor: Option<ObjectId>,
    /// WITH GRANT OPTION.
    pub grantable: bool,
    pub created_on: i128,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Grants {
    /// On the object itself. Ownership is not among them.
    pub held: Vec<Grant>,
    /// What each new object in a database or a schema is given, by its class.
    pub future: BTreeMap<String, Vec<Grant>>,
}

/// Whose roles they are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holder {
    /// The owner of a task or a procedure, which cannot change roles.
    #[default]
    Owner,
    /// Someone with no user on an open server, who holds every role.
    Guest,
    User(ObjectId),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SecondaryRoles {
    #[default]
    None,
    All,
    Listed(Vec<ObjectId>),
}

/// A session's active roles.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Authority {
    /// The primary role, which alone can create objects, and owns them.
    pub role: String,
    pub secondary: SecondaryRoles,
    pub holder: Holder,
}

impl Authority {
    /// For what runs as its owner.
    pub fn of_role(role: &str) -> Self {
        Self { role: role.to_owned(), ..Self::default() }
    }
}

/// What a user has beyond its options. Times are in nanoseconds since 1970, on the real clock.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub password: Option<Verifier>,
    pub password_set_on: Option<i128>,
    pub expires_on: Option<i128>,
    pub locked_until: Option<i128>,
}

impl Object {
    pub fn as_user(&self) -> Option<&User> {
        match &self.definition {
            Definition::User(user) => Some(user),
            _ => None,
        }
    }

    /// Whether a user's sessions start with all of its roles active.
    pub fn has_secondary_roles(&self) -> bool {
        const OPTION: &str = "DEFAULT_SECONDARY_ROLES";
        !self.options.contains_key(OPTION) || self.option_list(OPTION).next().is_some()
    }

    pub fn must_change_password(&self) -> bool {
        self.option("MUST_CHANGE_PASSWORD") == Some("TRUE") && self.as_user().is_some_and(|it| it.password.is_some())
    }
}

/// All that is kept of a password: enough to check a SCRAM-SHA-256 proof, and not enough to make one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verifier {
    pub salt: [u8; 16],
    pub iterations: u32,
    pub stored_key: [u8; 32],
    pub server_key: [u8; 32],
}
