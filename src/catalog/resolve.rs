//! Finds the object that a name means to one session, and hands it out only if the session's roles allow.

use std::sync::Arc;

use super::{Catalog, Namespace, Object, ObjectKind, Rights};
use crate::types::{Code, Error, ObjectName, Result, closest_name};

pub const PUBLIC: &str = "PUBLIC";
pub const INFORMATION_SCHEMA: &str = "INFORMATION_SCHEMA";

const NO_CURRENT_DATABASE: Code = Code::new(90_105, "22000");
const NO_CURRENT_SCHEMA: Code = Code::new(90_106, "22000");
const WRONG_KIND: Code = Code::new(2203, "42601");

#[derive(Debug, Clone, Copy)]
pub struct Resolver<'a> {
    pub catalog: &'a Catalog,
    pub database: Option<&'a str>,
    pub schema: Option<&'a str>,
    /// Whose temporary objects are visible.
    pub session: u64,
    /// What is to be done with the objects: `SELECT`, `CREATE TABLE`. It decides which privilege is needed.
    pub operation: &'a str,
    pub rights: Rights<'a>,
    pub need: Need,
}

/// What must be held on an object for it to be handed out.
#[derive(Debug, Clone, Copy)]
pub enum Need {
    /// What the rules say of the operation.
    ByOperation,
    OneOf(&'static [&'static str]),
    /// Any privilege. The caller checks the rest.
    Sight,
}

impl<'a> Resolver<'a> {
    /// For what runs with no session, as the owner of `object`. It sees no temporary object, and needs full names.
    pub fn as_owner(catalog: &'a Catalog, object: &Object, operation: &'a str) -> Self {
        Self::sessionless(Rights::of_role(catalog, &object.owner), catalog, operation)
    }

    /// The same for anyone.
    pub fn sessionless(rights: Rights<'a>, catalog: &'a Catalog, operation: &'a str) -> Self {
        Self { catalog, database: None, schema: None, session: u64::MAX, operation, rights, need: Need::ByOperation }
    }

    pub fn needing(self, privileges: &'static [&'static str]) -> Self {
        Self { need: Need::OneOf(privileges), ..self }
    }

    pub fn only_seeing(self) -> Self {
        Self { need: Need::Sight, ..self }
    }

    /// Whether the session may know that the object exists.
    pub fn can_see(&self, object: &Object) -> bool {
        self.shares_session(object) && self.rights.can_see(object)
    }

    fn shares_session(&self, object: &Object) -> bool {
        object.session.is_none_or(|owner| owner == self.session)
    }

    /// The checks of [`Self::get`], for an object that was reached by its id.
    pub fn check(&self, object: &Object) -> Result<()> {
        if self.can_see(object) {
            self.authorize(object)
        } else {
            Err(missing(object.kind(), &self.catalog.full_name(object)))
        }
    }

    fn authorize(&self, object: &Object) -> Result<()> {
        match self.need {
            Need::ByOperation => self.rights.authorize(self.operation, object),
            Need::OneOf(privileges) => self.rights.require(object, privileges),
            Need::Sight => Ok(()),
        }
    }

    /// The database that is named, or else the current one.
    pub fn database(&self, name: Option<&str>) -> Result<&'a Arc<Object>> {
        let name = name.or(self.database).ok_or_else(|| self.no_current(NO_CURRENT_DATABASE, "database"))?;
        self.only_seeing().get(ObjectKind::Database, &ObjectName::bare(name))
    }

    /// The object that holds, or would hold, the one with this name. `None` for an account-level one.
    pub fn container(&self, kind: ObjectKind, name: &ObjectName) -> Result<Option<&'a Arc<Object>>> {
        match kind {
            _ if kind.is_account_level() => {
                if name.schema.is_none() {
                    Ok(None)
                } else {
                    Err(missing(kind, name))
                }
            }
            _ if kind.is_database_level() && name.database.is_none() => self.database(name.schema.as_deref()).map(Some),
            _ if kind.is_database_level() => Err(missing(kind, name)),
            _ => {
                let database = self.database(name.database.as_deref())?;
                let schema = name.schema.as_deref().or(self.schema);
                let schema = schema.ok_or_else(|| self.no_current(NO_CURRENT_SCHEMA, "schema"))?;
                let name = ObjectName { database: None, schema: Some(database.name.clone()), name: schema.into() };
                self.only_seeing().get(ObjectKind::Schema, &name).map(Some)
            }
        }
    }

    /// The objects that have this name in the namespace of `kind`, visible or not, temporary ones first.
    pub fn namesakes(&self, kind: ObjectKind, name: &ObjectName) -> Result<Vec<&'a Arc<Object>>> {
        let parent = self.container(kind, name)?.map(|container| container.id);
        let mut found = self.catalog.named(parent, kind.namespace(), &name.name);
        found.retain(|object| self.shares_session(object));
        found.sort_by_key(|object| object.session.is_none());
        Ok(found)
    }

    /// Those of [`Self::namesakes`] that may be used. It is an error if some are visible and none may.
    pub fn candidates(&self, kind: ObjectKind, name: &ObjectName) -> Result<Vec<&'a Arc<Object>>> {
        let mut found = self.namesakes(kind, name)?;
        found.retain(|object| self.rights.can_see(object));
        let mut refusal = None;
        found.retain(|object| self.authorize(object).map_err(|error| refusal = Some(error)).is_ok());
        refusal.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }

    /// The object, if there is one. It is an error for it to be of another kind.
    pub fn find(&self, kind: ObjectKind, name: &ObjectName) -> Result<Option<&'a Arc<Object>>> {
        match self.candidates(kind, name)?.first() {
            Some(object) if !kind.members().contains(&object.kind()) => {
                let [found, wanted] = [object.kind(), kind].map(|kind| kind.keyword().replace(' ', "_"));
                let text = format!("Object found is of type '{found}', not specified type '{wanted}'.");
                Err(Error::compilation(WRONG_KIND, text))
            }
            found => Ok(found.copied()),
        }
    }

    pub fn get(&self, kind: ObjectKind, name: &ObjectName) -> Result<&'a Arc<Object>> {
        self.find(kind, name)?.ok_or_else(|| {
            let container =
                self.container(kind, name).ok().flatten().map(|container| self.catalog.full_name(container));
            let full_name = match container {
                Some(container) if kind.namespace() != Namespace::Relation => {
                    ObjectName { database: container.schema, schema: Some(container.name), name: name.name.clone() }
                }
                _ => name.clone(),
            };
            missing(kind, &full_name).suggesting(self.similar(kind, name))
        })
    }

    /// The table, view or stream that a query names. An unqualified name is also looked for in PUBLIC.
    pub fn relation(&self, name: &ObjectName) -> Result<&'a Arc<Object>> {
        self.on_search_path(ObjectKind::Table, name)?.first().copied().ok_or_else(|| {
            Error::compilation(Code::MISSING_RELATION, format!("Object '{name}' does not exist or not authorized."))
                .for_lack_of(ObjectKind::Table, name)
                .suggesting(self.similar(ObjectKind::Table, name))
        })
    }

    /// Like [`Self::candidates`], along the search path that queries use.
    pub fn on_search_path(&self, kind: ObjectKind, name: &ObjectName) -> Result<Vec<&'a Arc<Object>>> {
        let found = self.candidates(kind, name)?;
        if !found.is_empty() || name.schema.is_some() {
            return Ok(found);
        }
        Ok(self.candidates(kind, &ObjectName { schema: Some(PUBLIC.into()), ..name.clone() }).unwrap_or_default())
    }

    fn similar(&self, kind: ObjectKind, name: &ObjectName) -> Option<String> {
        let siblings = self.catalog.children(self.container(kind, name).ok()?.map(|container| container.id));
        let siblings = siblings.filter(|object| object.kind().namespace() == kind.namespace() && self.can_see(object));
        closest_name(&name.name, siblings.map(|object| object.name.as_str()))
    }

    fn no_current(&self, code: Code, what: &str) -> Error {
        let (operation, keyword) = (self.operation, what.to_uppercase());
        let text = format!(
            "Cannot perform {operation}. This session does not have a current {what}. \
             Call 'USE {keyword}', or use a qualified name."
        );
        Error::new(code, text)
    }
}

pub fn missing(kind: ObjectKind, name: &ObjectName) -> Error {
    let code = if kind.namespace() == Namespace::Relation { Code::MISSING_RELATION } else { Code::MISSING_OBJECT };
    Error::compilation(code, format!("{} '{name}' does not exist or not authorized.", kind.title()))
        .for_lack_of(kind, name)
}
