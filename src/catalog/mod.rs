//! Databases, schemas and the objects in them, as one immutable value that is cheap to copy.

mod access;
mod dynamic;
mod files;
mod object;
mod pipe;
mod resolve;
mod stream;
mod table;
mod task;
mod version;

use std::sync::{Arc, OnceLock};

use access::Hierarchy;
pub use access::{
    ACCOUNTADMIN, Authority, Grant, Grants, Holder, PUBLIC_ROLE, Rights, SecondaryRoles, User, Verifier, denied,
};
pub use dynamic::{DOWNSTREAM, DeclaredColumn, Dynamic, TARGET_LAG, lag_seconds};
pub use files::{ExternalTable, Partition, RegistryColumn};
pub use object::{Definition, Object, ObjectId, Sequence, TagValue, View, ViewColumn};
pub use pipe::{Pause, Pipe};
pub use resolve::{INFORMATION_SCHEMA, Need, PUBLIC, Resolver, missing};
pub use stream::{Stream, StreamMode};
pub use table::{Column, ColumnDefault, ColumnId, Constraint, ConstraintRule, Table};
pub use task::{Task, TaskCondition, TaskGraph};
pub use version::Version;

pub use crate::syntax::ddl::{Parameter, Returns, SqlFunction};
use crate::types::ObjectName;
use crate::types::time::NANOS_PER_DAY;
pub use crate::types::{ACCOUNT, Namespace, ObjectKind};

pub const CHANGE_TRACKING: &str = "CHANGE_TRACKING";

/// Where an object is found. The id tells apart those that share a name: overloads, and temporary objects.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    parent: Option<ObjectId>,
    namespace: Namespace,
    name: String,
    id: ObjectId,
}

impl Entry {
    fn of(object: &Object) -> Self {
        Self { parent: object.parent, namespace: object.kind().namespace(), name: object.name.clone(), id: object.id }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Catalog {
    objects: imbl::OrdMap<ObjectId, Arc<Object>>,
    by_name: imbl::OrdMap<Entry, Arc<Object>>,
    hierarchy: Arc<OnceLock<Hierarchy>>,
}

impl Catalog {
    pub fn get(&self, id: ObjectId) -> Option<&Arc<Object>> {
        self.objects.get(&id)
    }

    /// Whether nothing has changed since one was cloned from the other. It compares no objects.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.objects.ptr_eq(&other.objects)
    }

    /// Every object, oldest first.
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    /// The objects directly in `parent`, or the account's for `None`, by namespace and then by name.
    pub fn children(&self, parent: Option<ObjectId>) -> impl Iterator<Item = &Arc<Object>> {
        self.starting_at(parent, Namespace::Database, "").take_while(move |object| object.parent == parent)
    }

    /// The objects with this name: overloads of a function, or a table and the temporary ones that hide it.
    pub fn named(&self, parent: Option<ObjectId>, namespace: Namespace, name: &str) -> Vec<&Arc<Object>> {
        let is_match = |object: &&Arc<Object>| {
            object.parent == parent && object.kind().namespace() == namespace && object.name == name
        };
        self.starting_at(parent, namespace, name).take_while(is_match).collect()
    }

    /// The objects of one account-level kind, by name.
    pub fn account_objects(&self, kind: ObjectKind) -> impl Iterator<Item = &Arc<Object>> {
        self.children_of_kind(None, kind)
    }

    /// For a kind that has a namespace to itself.
    fn children_of_kind(&self, parent: Option<ObjectId>, kind: ObjectKind) -> impl Iterator<Item = &Arc<Object>> {
        let is_match = move |object: &&Arc<Object>| object.parent == parent && object.kind() == kind;
        self.starting_at(parent, kind.namespace(), "").take_while(is_match)
    }

    /// The account's roles, then those of its databases.
    pub fn roles(&self) -> impl Iterator<Item = &Arc<Object>> {
        let databases = self.account_objects(ObjectKind::Database);
        let theirs = databases.flat_map(|database| self.children_of_kind(Some(database.id), ObjectKind::DatabaseRole));
        self.account_objects(ObjectKind::Role).chain(theirs)
    }

    pub fn account_object(&self, kind: ObjectKind, name: &str) -> Option<&Arc<Object>> {
        self.named(None, kind.namespace(), name).pop()
    }

    pub fn account(&self) -> Option<&Arc<Object>> {
        self.get(self.hierarchy().account?)
    }

    /// Whether a role or a user holds `role`, directly or not.
    pub fn inherits(&self, holder: ObjectId, role: ObjectId) -> bool {
        self.hierarchy().inherits(holder, role)
    }

    fn hierarchy(&self) -> &Hierarchy {
        self.hierarchy.get_or_init(|| Hierarchy::of(self))
    }

    fn note_change(&mut self, object: &Object) {
        if Hierarchy::depends_on(object) {
            self.hierarchy = Arc::default();
        }
    }

    fn starting_at(
        &self,
        parent: Option<ObjectId>,
        namespace: Namespace,
        name: &str,
    ) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        self.by_name
            .range(Entry { parent, namespace, name: name.to_owned(), id: ObjectId(0) }..)
            .map(|(_, object)| object)
    }

    pub fn parent(&self, object: &Object) -> Option<&Arc<Object>> {
        self.get(object.parent?)
    }

    /// The object, then its schema, then its database.
    pub fn lineage<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Object> {
        std::iter::successors(Some(object), |object| self.parent(object).map(AsRef::as_ref))
    }

    /// Everything in the object, each after its parent.
    pub fn descendants(&self, id: ObjectId) -> Vec<Arc<Object>> {
        let with_own = |child: &Arc<Object>| std::iter::once(Arc::clone(child)).chain(self.descendants(child.id));
        self.children(Some(id)).flat_map(with_own).collect()
    }

    fn inherited_days(&self, object: &Object, option: &str) -> Option<i64> {
        self.lineage(object).find_map(|object| object.option(option)?.parse().ok())
    }

    /// DATA_RETENTION_TIME_IN_DAYS, of which an object that is not permanent has at most one.
    pub fn retention_days(&self, object: &Object) -> i64 {
        let days = self.inherited_days(object, "DATA_RETENTION_TIME_IN_DAYS").unwrap_or(1);
        if object.transient || object.session.is_some() { days.min(1) } else { days }
    }

    /// The same in nanoseconds.
    pub fn retention(&self, object: &Object) -> i128 {
        i128::from(self.retention_days(object) * NANOS_PER_DAY)
    }

    /// How long a table's changes wait for a stream or a dynamic table, in nanoseconds.
    pub fn extended_retention(&self, table: &Object) -> i128 {
        let days = self.inherited_days(table, "MAX_DATA_EXTENSION_TIME_IN_DAYS").unwrap_or(14);
        self.retention(table).max(i128::from(days * NANOS_PER_DAY))
    }

    pub fn full_name(&self, object: &Object) -> ObjectName {
        let parent = self.parent(object);
        let grandparent = parent.and_then(|parent| self.parent(parent));
        ObjectName {
            database: grandparent.map(|database| database.name.clone()),
            schema: parent.map(|schema| schema.name.clone()),
            name: object.name.clone(),
        }
    }

    /// The table and the key that a foreign key refers to, unless either has been dropped.
    pub fn referenced_key(&self, constraint: &Constraint) -> Option<(&Arc<Object>, &Constraint)> {
        let ConstraintRule::ForeignKey { table, key, .. } = &constraint.rule else { return None };
        let table = self.get(*table)?;
        Some((table, table.as_table()?.constraints.iter().find(|constraint| constraint.id == *key)?))
    }

    /// The object's constraints. A foreign key lapses when the key that it refers to is dropped.
    pub fn constraints<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Constraint> {
        let recorded = object.as_table().into_iter().flat_map(|table| &table.constraints);
        recorded.filter(|constraint| !constraint.is_foreign_key() || self.referenced_key(constraint).is_some())
    }

    /// Adds the object, or replaces the one with its id.
    pub fn put(&mut self, object: Arc<Object>) {
        self.remove(object.id);
        self.note_change(&object);
        self.by_name.insert(Entry::of(&object), Arc::clone(&object));
        self.objects.insert(object.id, object);
    }

    pub fn remove(&mut self, id: ObjectId) {
        if let Some(object) = self.objects.remove(&id) {
            self.note_change(&object);
            self.by_name.remove(&Entry::of(&object));
        }
    }
}
