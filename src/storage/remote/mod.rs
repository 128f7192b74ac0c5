//! `--storage`: the contents of table files and staged files, kept in an object store.
//!
//! Every object has a name that is used once, so none ever changes and no cached part of one goes stale. What names an
//! object stays in the data folder: the metadata for a table file, and a [pointer](StoredObject::pointed_to_by) for a
//! staged one. An object is stored before its name is, and deleted after, so a crash can only leave one that nothing
//! names. Start-up deletes those.

mod chunks;
mod pointer;
mod start_up;

use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use chunks::Chunks;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use crate::types::limits::REMOTE_READ_BYTES;

/// A folder of an object store. Each call blocks.
pub trait Objects: Debug + Send + Sync {
    /// The object appears whole or not at all, and is there for good when this returns.
    fn put(&self, key: &str, file: File) -> io::Result<()>;

    fn read(&self, key: &str, range: Range<u64>) -> io::Result<Bytes>;

    fn keys(&self, prefix: &str) -> io::Result<Vec<String>>;

    /// Removes the object, unless it has gone already.
    fn remove(&self, key: &str) -> io::Result<()>;
}

pub struct RemoteConfig {
    /// In normal form, ending in a slash.
    pub url: String,
    pub objects: Box<dyn Objects>,
    pub cache_bytes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredObject {
    key: String,
    pub size: u64,
}

#[derive(Debug)]
pub struct RemoteStorage {
    objects: Box<dyn Objects>,
    /// What every key starts with. Each data folder has its own, so that several can share a URL.
    pub(super) root: String,
    /// The URL that holds the roots.
    pub url: String,
    scratch: PathBuf,
    chunks: Chunks,
    discarded: Mutex<Vec<String>>,
    /// A backup holds this, as it may yet read an object that was discarded after it began.
    pub(super) backups: RwLock<()>,
}

impl StoredObject {
    pub(super) fn of_table_file(name: &str, size: u64) -> Self {
        Self { key: format!("{}/{name}", super::folder::TABLES_FOLDER), size }
    }
}

impl RemoteStorage {
    pub(super) fn put(&self, object: &StoredObject, file: &Path) -> io::Result<()> {
        self.objects.put(&self.full_key(object), File::open(file)?)
    }

    /// `range` must be within the object.
    pub(super) fn read(&self, object: &StoredObject, range: Range<u64>) -> io::Result<Bytes> {
        self.chunks.read(object, range, |chunks| self.objects.read(&self.full_key(object), chunks))
    }

    /// A long range, a part at a time.
    pub fn stream(
        self: &Arc<Self>,
        object: &StoredObject,
        range: Range<u64>,
    ) -> impl Iterator<Item = io::Result<Bytes>> + use<> {
        let (storage, object) = (Arc::clone(self), object.clone());
        windows(range).map(move |window| storage.read(&object, window))
    }

    /// The next read of the object asks the store.
    pub fn forget(&self, object: &StoredObject) {
        self.chunks.forget(object);
    }

    /// For an object that nothing names any more, on the disk or in memory. It does not block.
    pub fn discard(&self, object: &StoredObject) {
        self.forget(object);
        self.discarded.lock().push(self.full_key(object));
    }

    /// What a failure or a running backup holds back waits for the next call.
    pub fn delete_discarded(&self) -> io::Result<()> {
        let Some(mut keys) = self.backups.try_write().map(|_| std::mem::take(&mut *self.discarded.lock())) else {
            return Ok(());
        };
        while let Some(key) = keys.last() {
            if let Err(cause) = self.objects.remove(key) {
                self.discarded.lock().append(&mut keys);
                return Err(cause);
            }
            keys.pop();
        }
        Ok(())
    }

    fn full_key(&self, object: &StoredObject) -> String {
        format!("{}{}", self.root, object.key)
    }
}

/// The range in parts that are each worth a request.
pub(super) fn windows(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let end = range.end;
    range.step_by(REMOTE_READ_BYTES as usize).map(move |start| start..end.min(start + REMOTE_READ_BYTES))
}
