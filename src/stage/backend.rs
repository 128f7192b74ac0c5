//! The three places that can be behind a stage, addressed by key.

use std::io;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::cloud::Bucket;
use super::folder::{Folder, is_plain};
use super::key::MasterKey;
use super::{RangeReader, offloaded, sealed};
use crate::storage::{RemoteStorage, Stamp};
use crate::types::Clock;

#[derive(Debug, Clone)]
pub enum Backend {
    /// A folder of encrypted files within the data folder. Their times are the engine's.
    Internal {
        folder: Folder,
        key: MasterKey,
        spool: Arc<Path>,
        clock: Arc<Clock>,
        /// With it, the folder holds only pointers to the files.
        storage: Option<Arc<RemoteStorage>>,
    },
    Mounted(Folder),
    Cloud(Arc<Bucket>),
}

/// The checksum of a file, where a store gives it unasked.
type Given = Option<String>;

impl Backend {
    /// The files whose keys start with `prefix` and are `wanted`, in the order of their keys.
    pub fn list(&self, prefix: &str, wanted: impl FnMut(&str) -> bool) -> io::Result<Vec<(String, Stamp, Given)>> {
        Ok(match self {
            Self::Internal { folder, .. } | Self::Mounted(folder) => {
                let shown = |(key, stamp): (String, Stamp)| Ok((self.shown(&key, stamp)?, key));
                let listed = folder.list(prefix, wanted)?.into_iter().map(shown);
                listed.map_ok(|(stamp, key)| (key, stamp, None)).collect::<io::Result<_>>()?
            }
            Self::Cloud(bucket) => {
                bucket.list(prefix, wanted)?.into_iter().map(|(key, it)| (key, it.stamp, Some(it.checksum))).collect()
            }
        })
    }

    pub fn find(&self, key: &str) -> io::Result<Option<(Stamp, Given)>> {
        Ok(match self {
            Self::Internal { folder, .. } | Self::Mounted(folder) => {
                folder.find(key)?.map(|(_, stamp)| self.shown(key, stamp)).transpose()?.map(|stamp| (stamp, None))
            }
            Self::Cloud(bucket) => bucket.find(key)?.map(|content| (content.stamp, Some(content.checksum))),
        })
    }

    pub fn open(&self, key: &str) -> io::Result<Option<RangeReader>> {
        match self {
            Self::Internal { folder, key: master, storage, .. } => {
                folder.find(key)?.map(|(path, _)| RangeReader::sealed(&path, master, storage.as_ref())).transpose()
            }
            Self::Mounted(folder) => folder.find(key)?.map(|(path, _)| RangeReader::mounted(&path)).transpose(),
            Self::Cloud(bucket) => bucket.open(key),
        }
    }

    /// Removes the file, unless it has gone already.
    pub fn remove(&self, key: &str) -> io::Result<()> {
        match self {
            Self::Internal { folder, storage: Some(storage), .. } => offloaded::remove(storage, folder, key),
            Self::Internal { folder, .. } | Self::Mounted(folder) => folder.remove(key),
            Self::Cloud(bucket) => bucket.remove(key),
        }
    }

    /// Whether a file can have this key.
    pub fn can_hold(&self, key: &str) -> bool {
        match self {
            Self::Cloud(bucket) => bucket.path_for(key).is_some(),
            _ => is_plain(key),
        }
    }

    /// An encrypted file has the size of its content.
    fn shown(&self, key: &str, mut stamp: Stamp) -> io::Result<Stamp> {
        if let Self::Internal { folder, storage, .. } = self {
            let object = if storage.is_some() { offloaded::object_of(folder, key)? } else { None };
            stamp.size = sealed::content_size(object.map_or(stamp.size, |object| object.size));
        }
        Ok(stamp)
    }
}
