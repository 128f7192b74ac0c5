//! The changes that a commit is made of, and the checks that each must pass.

use std::sync::Arc;

use roaring::RoaringBitmap;
use uuid::Uuid;

use super::table_data::{Step, TableHead};
use super::{Dropped, HistoryChange, Move, PipeFile, RecordChange, RecordLog, Segment, SegmentId, Snapshot, TableData};
use crate::catalog::{Definition, Object, ObjectId, Table, Version};
use crate::types::{Code, Error, Result};

const CONCURRENT_CHANGE: Code = Code::new(90_232, "40001");

/// What one statement did to one table.
#[derive(Debug, Clone)]
pub struct TableWrite {
    pub table: ObjectId,
    /// The definition that the rows were written for.
    pub definition: Arc<Table>,
    pub added: Vec<Arc<Segment>>,
    pub deleted: Vec<(SegmentId, RoaringBitmap)>,
}

#[derive(Debug, Clone)]
pub enum Change {
    /// Creates the object, or replaces the one with its id.
    Put(Arc<Object>),
    /// The same, unless another commit has changed the object since it was `before`.
    Replace {
        before: Arc<Object>,
        after: Arc<Object>,
    },
    /// Removes the object, dropped or not, for good and with everything that it holds.
    Remove(ObjectId),
    /// Takes the object out of the catalog, and keeps it with everything that it holds.
    Drop {
        object: ObjectId,
        expires_on: i128,
    },
    Undrop(ObjectId),
    Write(TableWrite),
    /// Gives a new table the rows that another had at a version.
    Clone {
        rows: Box<TableData>,
        at: Version,
        to: ObjectId,
    },
    Move(Move),
    /// Gives up a table's versions before this one.
    Expire(ObjectId, Version),
    /// Notes that the commit holds the work of this statement.
    Statement(Uuid),
    /// A change to a table's load history.
    History(ObjectId, HistoryChange),
    /// New states of a pipe's files, by stored path.
    PipeFiles(ObjectId, Vec<(String, PipeFile)>),
    Record(RecordChange),
    Log(RecordLog),
    /// Compare-and-set on a stream's offset.
    Consume {
        stream: ObjectId,
        from: Version,
        to: Version,
    },
    AdvanceClock {
        millis: i64,
    },
}

/// The next version, while it is being put together.
#[derive(Debug)]
pub struct Draft {
    pub(super) snapshot: Snapshot,
    /// What the metadata file must record, in order.
    pub(super) journal: Vec<Entry>,
}

#[derive(Debug)]
pub(super) enum Entry {
    /// Removals are listed one by one, and `Consume` as a `Put`.
    Change(Change),
    Table(ObjectId, Step),
    Dropped(Arc<Dropped>),
}

/// The error for a statement that lost a race. `what` says what happened meanwhile.
pub fn conflict(what: &str) -> Error {
    Error::new(CONCURRENT_CHANGE, format!("The statement was not applied: {what} while it ran."))
        .with_hint("Nothing was changed. Run it again.")
}

pub fn is_conflict(error: &Error) -> bool {
    error.code() == CONCURRENT_CHANGE
}

impl Draft {
    /// A draft that is never committed. It shows a transaction its own writes.
    pub fn preview(base: &Snapshot) -> Self {
        Self { snapshot: Snapshot { version: Version::MAX, ..base.clone() }, journal: Vec::new() }
    }

    pub(super) fn on(base: &Snapshot, now: i128) -> Self {
        let version = base.version.next(now);
        Self { snapshot: Snapshot { version, time: version.time(), ..base.clone() }, journal: Vec::new() }
    }

    /// The store with the changes so far.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn into_snapshot(self) -> Snapshot {
        self.snapshot
    }

    /// After an error the draft must be thrown away.
    pub fn apply(&mut self, change: Change) -> Result<()> {
        match &change {
            Change::Put(object) => return self.put(object),
            Change::Replace { before, after } => {
                let is_current = self.snapshot.catalog.get(before.id).is_some_and(|now| Arc::ptr_eq(now, before));
                return if is_current { self.put(after) } else { Err(conflict("its object was altered")) };
            }
            Change::Drop { object, expires_on } => return self.set_aside(*object, *expires_on),
            Change::Undrop(id) => {
                let dropped = self.snapshot.dropped.remove(id).ok_or_else(|| conflict("its object expired"))?;
                dropped.objects().for_each(|object| self.snapshot.catalog.put(Arc::clone(object)));
            }
            Change::Clone { rows, at, to } => {
                let version = self.snapshot.version;
                return self.edit_table(*to, |data| Ok(data.fill_from(rows, *at, version)));
            }
            Change::Move(moved) => return self.edit_table(moved.table, |data| data.move_rows(moved)),
            Change::Expire(table, horizon) => return self.edit_table(*table, |data| Ok(data.expire(*horizon))),
            Change::Statement(_) => {}
            Change::Remove(id) => self.remove(*id)?,
            Change::Write(write) => return self.write(write),
            Change::History(table, change) => {
                self.snapshot.catalog.get(*table).ok_or_else(|| conflict("its table was dropped"))?;
                self.snapshot.load_histories.entry(*table).or_default().apply(change)?;
            }
            Change::PipeFiles(pipe, files) => {
                self.snapshot.catalog.get(*pipe).ok_or_else(|| conflict("its pipe was dropped"))?;
                self.snapshot.pipe_files.entry(*pipe).or_default().apply(files)?;
            }
            Change::Record(change) => {
                if change.owner != ObjectId::NONE && self.snapshot.catalog.get(change.owner).is_none() {
                    return Err(conflict("its object was dropped"));
                }
                change.apply(self.snapshot.records.entry(change.owner).or_default());
            }
            Change::Log(log) => return log.changes(&self.snapshot).into_iter().try_for_each(|it| self.apply(it)),
            Change::Consume { stream, from, to } => return self.consume(*stream, *from, *to),
            Change::AdvanceClock { millis } => self.snapshot.clock_offset_millis += millis,
        }
        self.journal.push(Entry::Change(change));
        Ok(())
    }

    fn edit_table(&mut self, id: ObjectId, edit: impl FnOnce(&mut TableData) -> Result<Vec<Step>>) -> Result<()> {
        let steps = edit(self.snapshot.tables.get_mut(&id).ok_or_else(|| conflict("its table was dropped"))?)?;
        self.journal.extend(steps.into_iter().map(|step| Entry::Table(id, step)));
        Ok(())
    }

    /// A table's history starts here, and so does the tracking of its changes.
    fn put(&mut self, object: &Arc<Object>) -> Result<()> {
        self.snapshot.catalog.put(Arc::clone(object));
        self.journal.push(Entry::Change(Change::Put(Arc::clone(object))));
        if object.as_table().is_none() {
            return Ok(());
        }
        let (version, old) = (self.snapshot.version, self.snapshot.tables.get(&object.id).map(|data| data.head));
        let mut head = old.unwrap_or(TableHead { created: version, history_start: version, ..TableHead::default() });
        head.tracked_since = object.tracks_changes().then(|| head.tracked_since.unwrap_or(version));
        if old != Some(head) {
            self.snapshot.tables.entry(object.id).or_default().head = head;
            self.journal.push(Entry::Table(object.id, Step::Head(head)));
        }
        Ok(())
    }

    fn set_aside(&mut self, id: ObjectId, expires_on: i128) -> Result<()> {
        let object = Arc::clone(self.snapshot.catalog.get(id).ok_or_else(|| conflict("its object was dropped"))?);
        // Its session could not find a temporary object again, to remove it.
        let inside = self.snapshot.catalog.descendants(id).into_iter();
        let temporary: Vec<_> = inside.filter(|it| it.session.is_some() && object.session.is_none()).collect();
        temporary.into_iter().try_for_each(|object| self.apply(Change::Remove(object.id)))?;
        let contents = self.snapshot.catalog.descendants(id);
        let dropped = Arc::new(Dropped { object, contents, version: self.snapshot.version, expires_on });
        self.snapshot.set_aside(Arc::clone(&dropped));
        self.journal.push(Entry::Dropped(dropped));
        Ok(())
    }

    fn remove(&mut self, id: ObjectId) -> Result<()> {
        let children: Vec<_> = match self.snapshot.dropped.remove(&id) {
            Some(dropped) => dropped.contents.iter().map(|child| child.id).collect(),
            None => self.snapshot.catalog.children(Some(id)).map(|child| child.id).collect(),
        };
        children.into_iter().try_for_each(|child| self.apply(Change::Remove(child)))?;
        self.snapshot.catalog.remove(id);
        self.snapshot.load_histories.remove(&id);
        self.snapshot.pipe_files.remove(&id);
        self.snapshot.records.remove(&id);
        if let Some(data) = self.snapshot.tables.remove(&id) {
            self.journal.extend(data.segments().map(|segment| Entry::Table(id, Step::Unplace(Arc::clone(segment)))));
        }
        Ok(())
    }

    fn write(&mut self, write: &TableWrite) -> Result<()> {
        let object = self.snapshot.catalog.get(write.table);
        let current = object.and_then(|object| object.as_table()).ok_or_else(|| conflict("its table was dropped"))?;
        if !Arc::ptr_eq(current, &write.definition) && !current.accepts_rows_of(&write.definition) {
            return Err(conflict("its table was altered"));
        }
        let version = self.snapshot.version;
        self.edit_table(write.table, |data| data.write(version, &write.added, &write.deleted))
    }

    fn consume(&mut self, id: ObjectId, from: Version, to: Version) -> Result<()> {
        let object = self.snapshot.catalog.get(id).ok_or_else(|| conflict("a stream that it read was dropped"))?;
        let mut object = Object::clone(object);
        let stream = match &mut object.definition {
            Definition::Stream(stream) if stream.offset == from => stream,
            _ => return Err(conflict("a stream that it read was consumed")),
        };
        stream.renewed_on = self.snapshot.time;
        if !std::mem::take(&mut stream.shows_initial_rows) {
            stream.offset = to.max(from);
        }
        self.apply(Change::Put(object.into()))
    }
}
