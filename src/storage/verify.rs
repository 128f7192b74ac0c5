//! Reads everything that the store holds, and checks it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;

use super::data_file::DataFile;
use super::remote::windows;
use super::{Segment, Snapshot, Store};
use crate::types::{Error, Result};

/// A table file, and one of the tables that have it.
pub(super) struct OwnedFile<'a> {
    table: String,
    segment: &'a Segment,
    pub file: &'a DataFile,
}

impl OwnedFile<'_> {
    /// All of it, checked, from where it is stored and not from a cache.
    pub fn contents(&self) -> impl Iterator<Item = Result<Bytes>> {
        self.file.forget_copies();
        let read =
            windows(0..self.segment.summary.bytes).map(|window| self.file.read(&self.segment.summary, &[window]));
        read.flatten_ok().map(|read| read.map_err(|cause| self.file.unreadable(&self.table, cause)))
    }
}

impl Snapshot {
    /// Every file once, those of past versions and dropped tables included.
    pub(super) fn files(&self) -> impl Iterator<Item = OwnedFile<'_>> {
        let segments = self.tables.iter().flat_map(|(id, data)| data.segments().map(move |it| (it.id, (*id, it))));
        segments.collect::<BTreeMap<_, (_, &Arc<Segment>)>>().into_values().filter_map(|(table, segment)| {
            segment.file().map(|file| OwnedFile { table: self.label(table), segment, file })
        })
    }
}

impl Store {
    /// The outcome for the metadata, and then for each table file. Each step blocks on the disk.
    pub fn verify<'a>(&'a self, snapshot: &'a Snapshot) -> impl Iterator<Item = Result<(), Error>> + 'a {
        let metadata = std::iter::once_with(|| self.metadata.lock().verify(&self.folder));
        metadata.chain(snapshot.files().map(|owned| owned.contents().try_for_each(|read| read.map(drop))))
    }
}
