//! What a session may see of the catalog, for protocols that present it in a form of their own.

use std::sync::Arc;

use super::Execution;
use super::access::roles::check_session;
use super::objects::columns::columns_of;
use crate::catalog::{Column, ColumnId, Namespace, Object, ObjectKind};
use crate::syntax::{SessionStatement, Statement};
use crate::types::privilege::{DELETE, INSERT, REFERENCES, SELECT, TRUNCATE, UPDATE, USAGE};
use crate::types::{Result, ResultColumn};

/// The privileges that PostgreSQL's clients ask about, each with the one that stands for it here.
const PRIVILEGES: &[(&str, &str)] = &[
    (SELECT, SELECT),
    (INSERT, INSERT),
    (UPDATE, UPDATE),
    (DELETE, DELETE),
    (TRUNCATE, TRUNCATE),
    (REFERENCES, REFERENCES),
    (USAGE, USAGE),
    ("CONNECT", USAGE),
    ("EXECUTE", USAGE),
    ("CREATE", "CREATE TABLE"),
    ("CREATE", "CREATE SCHEMA"),
];

/// The parts that take time, and so are left empty unless they are asked for.
#[derive(Debug, Clone, Copy)]
pub struct OutlineDetail {
    /// The columns that only binding can tell, such as a stream's.
    pub bound_columns: bool,
    pub privileges: bool,
}

pub struct Outline {
    /// Every database, and all that the current one holds.
    pub objects: Vec<Outlined>,
    pub principals: Vec<Principal>,
}

pub struct Outlined {
    pub object: Arc<Object>,
    pub columns: Vec<Column>,
    /// The text of a view or a function, unless it is a secret from this session.
    pub definition: Option<String>,
    pub rows: Option<u64>,
    /// For a database or a schema, those of the tables in it.
    pub bytes: u64,
    pub privileges: Vec<&'static str>,
}

/// A role or a user.
pub struct Principal {
    pub object: Arc<Object>,
    /// The roles that it has been granted.
    pub roles: Vec<String>,
}

impl Execution {
    pub fn outline(&self, detail: OutlineDetail) -> Result<Outline> {
        // A user that has been disabled or dropped may not even begin a transaction.
        check_session(self, &Statement::Session(SessionStatement::Begin))?;
        let mut objects = self.visible_children(None);
        let of_kind = |kinds: &[ObjectKind]| -> Vec<_> {
            objects.iter().filter(|object| kinds.contains(&object.kind())).copied().collect()
        };
        let (roles, holders) = (of_kind(&[ObjectKind::Role]), of_kind(&[ObjectKind::Role, ObjectKind::User]));
        let principal = |holder: &Arc<Object>| {
            let granted = roles.iter().filter(|role| role.grants.held.iter().any(|grant| grant.grantee == holder.id));
            Principal { object: Arc::clone(holder), roles: granted.map(|role| role.name.clone()).collect() }
        };
        let principals = holders.into_iter().map(principal).collect();

        objects.retain(|object| object.kind() == ObjectKind::Database);
        let current = objects.iter().find(|database| Some(&database.name) == self.environment().database.as_ref());
        for schema in current.map(|database| self.visible_children(Some(database))).unwrap_or_default() {
            objects.push(schema);
            objects.extend(self.visible_children(Some(schema)));
        }
        Ok(Outline { objects: objects.into_iter().map(|object| self.outlined(object, detail)).collect(), principals })
    }

    /// Without the tables that a temporary one hides.
    fn visible_children(&self, parent: Option<&Object>) -> Vec<&Arc<Object>> {
        let resolver = self.resolver("SHOW");
        let children = self.snapshot.catalog.children(parent.map(|parent| parent.id));
        let visible: Vec<_> = children.filter(|object| resolver.can_see(object)).collect();
        let is_relation = |object: &Object| object.kind().namespace() == Namespace::Relation;
        let temporary: Vec<_> =
            visible.iter().filter(|object| object.session.is_some() && is_relation(object)).collect();
        let is_hidden = |object: &Object| {
            object.session.is_none() && is_relation(object) && temporary.iter().any(|other| other.name == object.name)
        };
        visible.iter().filter(|object| !is_hidden(object)).copied().collect()
    }

    fn outlined(&self, object: &Arc<Object>, detail: OutlineDetail) -> Outlined {
        let mut columns: Vec<_> = columns_of(object).into_iter().map(|listed| listed.column).collect();
        if detail.bound_columns && columns.is_empty() && object.kind().namespace() == Namespace::Relation {
            columns = self.bound_columns(object);
        }
        let view = object.as_view().map(|view| (&view.query, view.secure));
        let text = view.or_else(|| object.as_routine().map(|function| (&function.body, function.secure)));
        let held = PRIVILEGES.iter().filter(|(_, own)| detail.privileges && self.rights().has(object, own));
        Outlined {
            object: Arc::clone(object),
            columns,
            definition: text
                .filter(|(_, is_secure)| !is_secure || self.rights().owns(object))
                .map(|(text, _)| text.clone()),
            rows: object.as_table().map(|_| self.snapshot.table(object.id).row_count()),
            bytes: self.stored_bytes(object),
            privileges: held.map(|(name, _)| *name).collect(),
        }
    }

    /// One that cannot be read, such as a stream whose table is gone, has none.
    fn bound_columns(&self, object: &Arc<Object>) -> Vec<Column> {
        let bound = self.source("".into()).and_then(|source| self.bind_now(&source, |binder| binder.contents(object)));
        let column = |column: ResultColumn| Column::new(ColumnId::default(), column.name.clone(), column.sql());
        bound.into_iter().flat_map(|query| query.columns).map(column).collect()
    }

    fn stored_bytes(&self, object: &Object) -> u64 {
        match object.kind() {
            ObjectKind::Database | ObjectKind::Schema => {
                self.visible_children(Some(object)).into_iter().map(|child| self.stored_bytes(child)).sum()
            }
            _ => self.snapshot.table(object.id).bytes(),
        }
    }
}
