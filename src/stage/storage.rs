//! The object store that `--storage` names, reached in the way that an external stage is.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use object_store::Attributes;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::backend::Backend;
use super::routes::{Routes, unmapped};
use super::{Access, StageConfig, UploadWriter, normalize_url};
use crate::storage::{Objects, RemoteConfig};
use crate::types::{Error, Result};

/// Keeps the objects apart from whatever else is at the URL, so that stages can be kept from them alone.
const FOLDER: &str = "thawdb-storage";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StorageConfig {
    pub url: String,
    pub cache_bytes: u64,
}

impl StorageConfig {
    pub fn connect(&self, flags: &StageConfig, data_folder: &Path, runtime: Handle) -> Result<RemoteConfig> {
        let unusable = |error: Error| error.map_text(|text| format!("Cannot use --storage: {text}"));
        let url = format!("{}/{FOLDER}/", normalize_url(&self.url).map_err(unusable)?.trim_end_matches('/'));
        let routes = Routes::new(flags, data_folder, runtime)?;
        let found = routes.find(&url, Access::of_server(&url), Arc::default());
        let (root, backend) = found.ok_or_else(|| unusable(unmapped(&url)))?;
        let folder = StorageFolder { backend, prefix: url.strip_prefix(root).unwrap_or_default().to_owned() };
        Ok(RemoteConfig { url, objects: Box::new(folder), cache_bytes: self.cache_bytes })
    }
}

/// Some callers are on a runtime's own threads, where a local disk would hardly keep them waiting.
#[derive(Debug)]
struct StorageFolder {
    backend: Backend,
    prefix: String,
}

impl StorageFolder {
    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}

impl Objects for StorageFolder {
    fn put(&self, key: &str, mut file: File) -> io::Result<()> {
        block_in_place(|| match &self.backend {
            Backend::Cloud(bucket) => bucket.put(&self.key(key), file, Attributes::new()),
            backend => {
                let mut writer = UploadWriter::new(backend)?;
                io::copy(&mut file, &mut writer)?;
                writer.finish()?.publish(backend, &self.key(key), true).map(drop)
            }
        })
    }

    fn read(&self, key: &str, range: Range<u64>) -> io::Result<Bytes> {
        let read = block_in_place(|| match &self.backend {
            Backend::Cloud(bucket) => bucket.read(&self.key(key), range),
            backend => backend.open(&self.key(key))?.map(|file| file.read_range(range)).transpose(),
        });
        read?.ok_or_else(|| io::Error::other("it is missing from the storage"))
    }

    fn keys(&self, prefix: &str) -> io::Result<Vec<String>> {
        let listed = block_in_place(|| self.backend.list(&self.key(prefix), |_| true))?;
        Ok(listed.iter().filter_map(|(key, ..)| key.strip_prefix(&self.prefix)).map(str::to_owned).collect())
    }

    fn remove(&self, key: &str) -> io::Result<()> {
        block_in_place(|| self.backend.remove(&self.key(key)))
    }
}
