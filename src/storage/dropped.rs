//! Objects that have been dropped and can still be brought back. All that they hold stays in the store.

use std::sync::Arc;

use rusqlite::{Connection, params};

use super::Snapshot;
use super::metadata::{Fallible, select, unsigned};
use crate::catalog::{Object, ObjectId, Version};

#[derive(Debug)]
pub struct Dropped {
    pub object: Arc<Object>,
    /// Everything that was in it.
    pub contents: Vec<Arc<Object>>,
    /// The commit that dropped it.
    pub version: Version,
    /// When its retention period ends, in nanoseconds since 1970.
    pub expires_on: i128,
}

impl Dropped {
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        std::iter::once(&self.object).chain(&self.contents)
    }
}

impl Snapshot {
    /// Those whose time is up are among them until upkeep removes them.
    pub fn dropped(&self) -> impl Iterator<Item = &Arc<Dropped>> {
        self.dropped.values()
    }

    /// Whether the object exists, or UNDROP could bring it back.
    pub fn keeps(&self, id: ObjectId) -> bool {
        self.catalog.get(id).is_some() || self.dropped_object(id).is_some()
    }

    /// It may have been dropped itself, or with what held it.
    pub(super) fn dropped_object(&self, id: ObjectId) -> Option<&Arc<Object>> {
        self.dropped().flat_map(|dropped| dropped.objects()).find(|object| object.id == id)
    }

    /// The temporary objects of every session, dropped or not.
    pub fn temporary_objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.catalog.objects().chain(self.dropped().map(|it| &it.object)).filter(|object| object.session.is_some())
    }

    /// Takes objects out of the catalog and keeps them among the dropped.
    pub(super) fn set_aside(&mut self, dropped: Arc<Dropped>) {
        dropped.objects().for_each(|object| self.catalog.remove(object.id));
        self.dropped.insert(dropped.object.id, dropped);
    }
}

pub(super) fn save(connection: &Connection, dropped: &Dropped) -> Fallible<()> {
    let contents = serde_json::to_string(&dropped.contents.iter().map(|object| object.id).collect::<Vec<_>>())?;
    let (id, version) = (dropped.object.id.0.cast_signed(), dropped.version.0.cast_signed());
    let mut insert = connection.prepare_cached("INSERT INTO dropped VALUES (?, ?, ?, ?)")?;
    insert.execute(params![id, version, dropped.expires_on.to_string(), contents])?;
    Ok(())
}

/// Every stored object must be in the snapshot's catalog.
pub(super) fn load(connection: &Connection, snapshot: &mut Snapshot) -> Fallible<()> {
    select(connection, "SELECT id, version, expires_on, contents FROM dropped", [], |row| {
        let stored = |id| snapshot.catalog.get(id).cloned().ok_or("a dropped object is missing");
        let contents: Vec<ObjectId> = serde_json::from_str(row.get_ref(3)?.as_str()?)?;
        let dropped = Dropped {
            object: stored(ObjectId(unsigned(row, 0)?))?,
            contents: contents.into_iter().map(stored).collect::<Result<_, _>>()?,
            version: Version(unsigned(row, 1)?),
            expires_on: row.get_ref(2)?.as_str()?.parse()?,
        };
        snapshot.set_aside(dropped.into());
        Ok(())
    })?;
    Ok(())
}
