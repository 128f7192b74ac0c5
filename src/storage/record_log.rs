//! Records that form a log of bounded size.
//!
//! A record's key is the number of bytes that were logged before it. So keys are in the order of the commits, and the
//! newest alone tells which records are beyond the limit. Keys are given out within the commit, since the writers of
//! a log take no lock.

use std::sync::Arc;

use super::records::{Record, RecordChange, to_json};
use super::{Change, Snapshot};
use crate::catalog::ObjectId;
use crate::types::Result;

#[derive(Debug, Clone)]
pub struct RecordLog {
    owner: ObjectId,
    kind: &'static str,
    /// As JSON.
    added: Vec<Arc<str>>,
    kept_bytes: usize,
}

impl RecordLog {
    /// Adds the records, and removes the oldest of their type that `kept_bytes` has no room for.
    pub fn appending<'a, R: Record + 'a>(
        owner: ObjectId,
        records: impl IntoIterator<Item = &'a R>,
        kept_bytes: usize,
    ) -> Result<Self> {
        let added = records.into_iter().map(to_json).collect::<Result<_>>()?;
        Ok(Self { owner, kind: R::KIND, added, kept_bytes })
    }

    /// Removes every record of the type, if there are any.
    pub fn clearing<R: Record>(snapshot: &Snapshot, owner: ObjectId) -> Option<Self> {
        snapshot.record_keys::<R>(owner).next().map(|_| Self { owner, kind: R::KIND, added: Vec::new(), kept_bytes: 0 })
    }

    /// What it comes to in this version.
    pub(super) fn changes(&self, snapshot: &Snapshot) -> Vec<Change> {
        let Self { owner, kind, .. } = *self;
        let offset = |key: &str| key.parse::<usize>().unwrap_or_default();
        let change = |key, json| Change::Record(RecordChange { owner, kind, key, json });
        let mut next =
            snapshot.stored_records(owner, kind).next_back().map_or(0, |(key, json)| offset(key) + json.len());
        let end = next + self.added.iter().map(|json| json.len()).sum::<usize>();
        let earliest = end.saturating_sub(self.kept_bytes);
        let old = snapshot.stored_records(owner, kind).take_while(|(key, _)| offset(key) < earliest);
        let mut changes: Vec<_> = old.map(|(key, _)| change(key.to_owned(), None)).collect();
        for json in &self.added {
            changes.extend((next >= earliest).then(|| change(format!("{next:020}"), Some(Arc::clone(json)))));
            next += json.len();
        }
        changes
    }
}
