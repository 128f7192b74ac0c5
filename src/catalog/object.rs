//! What the catalog holds. These types are stored as JSON, so their field names are part of the data format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ColumnId, Grants, ObjectKind, Pipe, Stream, Table, Task, User};
use crate::syntax::ddl::{Procedure, SqlFunction};
use crate::syntax::options::{OptionValue, Options};
use crate::types::SqlType;

/// Never reused, so a replaced object is a different one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId(pub u64);

impl ObjectId {
    /// No stored object has this id.
    pub const NONE: Self = Self(0);
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub id: ObjectId,
    /// The schema; for a schema its database; for an account-level object `None`.
    pub parent: Option<ObjectId>,
    pub name: String,
    /// Nanoseconds since 1970.
    pub created_on: i128,
    pub altered_on: i128,
    /// A role's name. The system roles have no owner, and so an empty one.
    pub owner: String,
    pub grants: Grants,
    pub tags: Vec<TagValue>,
    pub transient: bool,
    /// The session that a temporary object belongs to.
    pub session: Option<u64>,
    /// The options that were given, COMMENT among them, in canonical form.
    pub options: Options,
    pub definition: Definition,
}

/// A tag that is set on an object, or on one of its columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TagValue {
    pub tag: ObjectId,
    pub column: Option<ColumnId>,
    pub value: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Definition {
    Account,
    Warehouse,
    ResourceMonitor,
    Role,
    User(Box<User>),
    Tag,
    Database,
    Schema,
    Table(Arc<Table>),
    View(View),
    ExternalTable(Box<super::ExternalTable>),
    Stream(Stream),
    Sequence(Sequence),
    Function(SqlFunction),
    /// The options of these three say everything.
    StorageIntegration,
    NotificationIntegration,
    Secret,
    Procedure(Procedure),
    Task(Box<Task>),
    /// Its options say everything.
    FileFormat,
    /// Its options say everything. With no URL among them it is internal.
    Stage,
    Pipe(Box<Pipe>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// The query as written. It is bound at each use, with names resolved in the view's own schema.
    pub query: String,
    /// The names of its columns when it was created.
    pub columns: Vec<String>,
    pub secure: bool,
    pub materialized: bool,
    /// What else was known of each of `columns` then.
    pub details: Vec<ViewColumn>,
    /// The CREATE statement as written.
    pub text: String,
    /// The CLUSTER BY expressions of a materialized view, as written.
    pub cluster_by: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ViewColumn {
    pub sql: SqlType,
    pub collation: Option<String>,
    pub comment: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequence {
    /// Names the counter in storage. For a sequence object it is the object's own id.
    pub counter: ObjectId,
    pub start: i64,
    pub increment: i64,
    pub ordered: bool,
}

impl Object {
    pub fn kind(&self) -> ObjectKind {
        match &self.definition {
            Definition::Account => ObjectKind::Account,
            Definition::Warehouse => ObjectKind::Warehouse,
            Definition::ResourceMonitor => ObjectKind::ResourceMonitor,
            Definition::Role if self.parent.is_some() => ObjectKind::DatabaseRole,
            Definition::Role => ObjectKind::Role,
            Definition::User(_) => ObjectKind::User,
            Definition::Tag => ObjectKind::Tag,
            Definition::Database => ObjectKind::Database,
            Definition::Schema => ObjectKind::Schema,
            Definition::Table(table) if table.dynamic.is_some() => ObjectKind::DynamicTable,
            Definition::Table(_) => ObjectKind::Table,
            Definition::View(view) if view.materialized => ObjectKind::MaterializedView,
            Definition::View(_) => ObjectKind::View,
            Definition::ExternalTable(_) => ObjectKind::ExternalTable,
            Definition::Stream(_) => ObjectKind::Stream,
            Definition::Sequence(_) => ObjectKind::Sequence,
            Definition::Function(_) => ObjectKind::Function,
            Definition::StorageIntegration => ObjectKind::StorageIntegration,
            Definition::NotificationIntegration => ObjectKind::NotificationIntegration,
            Definition::Secret => ObjectKind::Secret,
            Definition::Procedure(_) => ObjectKind::Procedure,
            Definition::Task(_) => ObjectKind::Task,
            Definition::FileFormat => ObjectKind::FileFormat,
            Definition::Stage => ObjectKind::Stage,
            Definition::Pipe(_) => ObjectKind::Pipe,
        }
    }

    /// The value of an option that was given, unless it is a list or a group.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name)?.as_str()
    }

    /// The items of an option that is a list of texts.
    pub fn option_list(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let items = if let Some(OptionValue::List(items)) = self.options.get(name) { items.as_slice() } else { &[] };
        items.iter().filter_map(OptionValue::as_str)
    }

    pub fn tracks_changes(&self) -> bool {
        self.option(super::CHANGE_TRACKING) == Some("TRUE")
    }

    pub fn comment(&self) -> Option<&str> {
        self.option("COMMENT")
    }

    /// Whether these parameter types name this overload. `None` names any object that is not a routine.
    pub fn has_signature(&self, types: Option<&[SqlType]>) -> bool {
        match (self.as_routine(), types) {
            (Some(function), Some(types)) => {
                let own = function.parameters.iter().map(|parameter| parameter.sql.base_name());
                own.eq(types.iter().map(|sql| sql.base_name()))
            }
            (Some(_), None) => false,
            _ => true,
        }
    }

    pub fn as_pipe(&self) -> Option<&Pipe> {
        match &self.definition {
            Definition::Pipe(pipe) => Some(pipe),
            _ => None,
        }
    }

    pub fn as_view(&self) -> Option<&View> {
        match &self.definition {
            Definition::View(view) => Some(view),
            _ => None,
        }
    }

    pub fn as_task(&self) -> Option<&Task> {
        match &self.definition {
            Definition::Task(task) => Some(task),
            _ => None,
        }
    }

    pub fn as_procedure(&self) -> Option<&Procedure> {
        match &self.definition {
            Definition::Procedure(procedure) => Some(procedure),
            _ => None,
        }
    }

    /// The signature and the body of a function or a procedure.
    pub fn as_routine(&self) -> Option<&SqlFunction> {
        self.as_function().or(self.as_procedure().map(|procedure| &procedure.routine))
    }

    pub fn as_function(&self) -> Option<&SqlFunction> {
        match &self.definition {
            Definition::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn as_sequence(&self) -> Option<&Sequence> {
        match &self.definition {
            Definition::Sequence(sequence) => Some(sequence),
            _ => None,
        }
    }

    pub fn as_table(&self) -> Option<&Arc<Table>> {
        match &self.definition {
            Definition::Table(table) => Some(table),
            _ => None,
        }
    }
}
