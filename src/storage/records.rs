//! Small values that commit together with rows: channel tokens, run histories, grants.
//!
//! A record belongs to an object and goes when that does. [`ObjectId::NONE`] stands for the account.

use std::ops::Bound;
use std::sync::Arc;

use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::metadata::{Fallible, select, unsigned};
use super::{Change, Snapshot};
use crate::catalog::ObjectId;
use crate::types::{Error, Result};

/// Stored as JSON, so the field names are part of the data format.
pub trait Record: Serialize + DeserializeOwned {
    /// Keeps its keys apart from those of other types. It is stored too.
    const KIND: &'static str;
}

/// One owner's records as JSON, by kind and then by key.
pub(super) type Records = imbl::OrdMap<(String, String), Arc<str>>;

#[derive(Debug, Clone)]
pub struct RecordChange {
    pub(super) owner: ObjectId,
    pub(super) kind: &'static str,
    pub(super) key: String,
    /// `None` removes the record.
    pub(super) json: Option<Arc<str>>,
}

impl Change {
    pub fn put_record<R: Record>(owner: ObjectId, key: impl Into<String>, record: &R) -> Result<Self> {
        Ok(Self::Record(RecordChange { owner, kind: R::KIND, key: key.into(), json: Some(to_json(record)?) }))
    }

    pub fn remove_record<R: Record>(owner: ObjectId, key: impl Into<String>) -> Self {
        Self::Record(RecordChange { owner, kind: R::KIND, key: key.into(), json: None })
    }
}

impl RecordChange {
    pub(super) fn apply(&self, records: &mut Records) {
        let key = (self.kind.to_owned(), self.key.clone());
        match &self.json {
            Some(json) => records.insert(key, Arc::clone(json)),
            None => records.remove(&key),
        };
    }
}

impl Snapshot {
    pub fn record<R: Record>(&self, owner: ObjectId, key: &str) -> Result<Option<R>> {
        let json = self.records.get(&owner).and_then(|records| records.get(&(R::KIND.to_owned(), key.to_owned())));
        json.map(|json| parse(json)).transpose()
    }

    /// The owner's records of one type, in the order of their keys.
    pub fn records<R: Record>(&self, owner: ObjectId) -> impl DoubleEndedIterator<Item = Result<(&str, R)>> {
        self.stored_records(owner, R::KIND).map(|(key, json)| Ok((key, parse(json)?)))
    }

    /// Their keys, without the cost of reading them.
    pub fn record_keys<R: Record>(&self, owner: ObjectId) -> impl DoubleEndedIterator<Item = &str> {
        self.stored_records(owner, R::KIND).map(|(key, _)| key)
    }

    pub(super) fn stored_records(
        &self,
        owner: ObjectId,
        kind: &'static str,
    ) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        // No text sorts between a kind and that kind followed by NUL.
        let (first, beyond) = ((kind.to_owned(), String::new()), (format!("{kind}\0"), String::new()));
        let found = self.records.get(&owner).map(|all| all.range((Bound::Included(first), Bound::Excluded(beyond))));
        found.into_iter().flatten().map(|((_, key), json)| (key.as_str(), json.as_ref()))
    }
}

pub(super) fn to_json<R: Record>(record: &R) -> Result<Arc<str>> {
    serde_json::to_string(record).map(Arc::from).map_err(|cause| Error::internal(format!("{}: {cause}", R::KIND)))
}

fn parse<R: Record>(json: &str) -> Result<R> {
    serde_json::from_str(json).map_err(|cause| Error::io(format_args!("read a stored {} record", R::KIND), cause))
}

pub(super) fn save(connection: &Connection, change: &RecordChange) -> Fallible<()> {
    let (owner, kind, key) = (change.owner.0.cast_signed(), change.kind, &change.key);
    match change.json.as_deref() {
        Some(json) => connection
            .prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)")?
            .execute(params![owner, kind, key, json])?,
        None => connection
            .prepare_cached("DELETE FROM records WHERE owner_id = ? AND kind = ? AND key = ?")?
            .execute(params![owner, kind, key])?,
    };
    Ok(())
}

pub(super) fn load(connection: &Connection) -> Fallible<imbl::HashMap<ObjectId, Records>> {
    let mut all = imbl::HashMap::<ObjectId, Records>::new();
    select(connection, "SELECT owner_id, kind, key, json FROM records", [], |row| {
        let records = all.entry(ObjectId(unsigned(row, 0)?)).or_default();
        records.insert((row.get(1)?, row.get(2)?), row.get_ref(3)?.as_str()?.into());
        Ok(())
    })?;
    Ok(all)
}
