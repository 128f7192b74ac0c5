//! The session's current database, schema and warehouse, as DDL creates, renames and drops them.

use crate::catalog::{INFORMATION_SCHEMA, Object, ObjectId, ObjectKind};
use crate::engine::Execution;
use crate::types::ObjectName;

/// A new warehouse, database or schema becomes the session's current one.
pub(super) fn make_current(execution: &mut Execution, created: &Object) {
    match created.kind() {
        ObjectKind::Warehouse => execution.session.environment.warehouse = Some(created.name.clone()),
        ObjectKind::Database => Place { database: Some(created.id), schema: None, warehouse: None }.follow(execution),
        ObjectKind::Schema => {
            Place { database: created.parent, schema: Some(created.id), warehouse: None }.follow(execution)
        }
        _ => {}
    }
}

/// The session's current database, schema and warehouse as objects, so that it can follow them through a rename.
pub(super) struct Place {
    database: Option<ObjectId>,
    schema: Option<ObjectId>,
    warehouse: Option<ObjectId>,
}

impl Place {
    pub fn of(execution: &Execution) -> Self {
        let resolver = execution.resolver("USE");
        let id = |kind, name: Option<&str>| Some(resolver.find(kind, &ObjectName::bare(name?)).ok()??.id);
        Self {
            database: id(ObjectKind::Database, resolver.database),
            schema: id(ObjectKind::Schema, resolver.schema),
            warehouse: id(ObjectKind::Warehouse, execution.environment().warehouse.as_deref()),
        }
    }

    /// Moves the session to where they now are. If its schema is gone it falls back to PUBLIC.
    pub fn follow(&self, execution: &mut Execution) {
        let (catalog, session) = (&execution.snapshot.catalog, &mut *execution.session);
        if let Some(warehouse) = self.warehouse {
            session.environment.warehouse = catalog.get(warehouse).map(|warehouse| warehouse.name.clone());
        }
        let schema = self.schema.and_then(|id| catalog.get(id));
        let Some(database) = schema.and_then(|schema| schema.parent).or(self.database) else { return };
        let Some(database) = catalog.get(database) else {
            (session.environment.database, session.environment.schema) = (None, None);
            return;
        };
        let stays_virtual = self.schema.is_none() && session.environment.database.as_ref() == Some(&database.name);
        let name = session.environment.schema.take().filter(|name| stays_virtual && name == INFORMATION_SCHEMA);
        session.use_database(&execution.snapshot, database);
        if let Some(name) = schema.map(|schema| schema.name.clone()).or(name) {
            session.environment.schema = Some(name);
        }
    }
}
