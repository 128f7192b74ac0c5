//! Where staged files are.
//!
//! SQL sees an object store: files have *keys*, there are no folders, and a path is a plain string prefix, so
//! `@s/a` covers `a.csv`, `a/x` and `ab/y`. Behind an internal stage is a folder of encrypted files under the data
//! folder. Behind an external one is the folder that `--mount` gives for its URL, or the real bucket if `--remote`
//! allows that. [`Stages`] turns a stage and a path into a [`Location`] without touching either, and the location
//! lists, reads, writes and removes files. All of that blocks.

mod access;
mod backend;
mod checksum;
mod cloud;
mod cloud_url;
mod folder;
mod key;
mod local_files;
mod location;
mod offloaded;
mod reader;
mod remote;
mod routes;
mod sealed;
mod source;
mod storage;
mod upload;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

pub use access::{Access, Fence};
use backend::Backend;
use checksum::Checksums;
use cloud::store_failure;
pub use cloud::{ACCESS_DENIED, is_store_failure};
pub use cloud_url::{Cloud, bucket_root, normalize_url, path_in_bucket, scheme};
use folder::{Folder, unless_missing};
pub use key::MasterKey;
pub use local_files::{LocalFile, LocalFiles};
pub use location::{Location, Pattern, REMOTE_FILE_NOT_FOUND, StagedFile};
use object_store::aws::AwsCredential;
pub use reader::{FileReader, RangeReader, RangeStream};
pub use remote::Remotes;
use routes::{Routes, unmapped};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
pub use storage::StorageConfig;
use tokio::runtime::Handle;
pub use upload::{Upload, UploadWriter, unfinished_file};
use walkdir::WalkDir;

use crate::storage::{DataFolder, RemoteStorage, STAGE_FOLDERS, StoredObject};
use crate::types::{Clock, Error, Result};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StageConfig {
    /// Cloud URL prefixes, and the local folders that stand for them.
    pub mounts: Vec<(String, PathBuf)>,
    /// The URL prefixes that may be connected to, each with the endpoint that stands for it, if one does.
    pub remotes: Vec<(String, Option<String>)>,
    /// Time that a remote server may send nothing; `None` for the default.
    pub remote_timeout: Option<Duration>,
    /// Whether integrations may use the machine's own cloud credentials.
    pub cloud_identity: bool,
    /// `None` keeps the key in the data folder.
    pub key_file: Option<PathBuf>,
    /// The folders that `file://` may name.
    pub file_folders: Vec<PathBuf>,
    /// Passwords and keys, which neither `file://` nor a mount reaches.
    pub private_files: Vec<PathBuf>,
}

impl StageConfig {
    /// The same for a process with another working folder, which is given the key and serves no `file://`.
    pub fn for_workers(&self) -> io::Result<Self> {
        let mounts = self.mounts.iter().map(|(url, folder)| Ok((url.clone(), std::path::absolute(folder)?)));
        let private = self.private_files.iter().chain(&self.key_file).map(std::path::absolute);
        Ok(Self {
            mounts: mounts.collect::<io::Result<_>>()?,
            private_files: private.collect::<io::Result<_>>()?,
            key_file: None,
            file_folders: Vec::new(),
            ..self.clone()
        })
    }
}

#[derive(Debug)]
pub struct Stages {
    pub key: MasterKey,
    pub local_files: LocalFiles,
    data_folder: PathBuf,
    /// The data folder and the private files, with their links resolved.
    hidden: Arc<[PathBuf]>,
    routes: Routes,
    storage: Option<Arc<RemoteStorage>>,
    checksums: Arc<Checksums>,
    clock: Arc<Clock>,
}

impl Stages {
    /// The caller holds the data folder's lock, since this clears away unfinished uploads.
    pub fn open(folder: &DataFolder, config: StageConfig, clock: Arc<Clock>, runtime: Handle) -> Result<Self> {
        let failed = |cause| Error::io("prepare the folder of internal stages", cause);
        let data_folder = folder.path().to_owned();
        let routes = Routes::new(&config, &data_folder, runtime)?;
        let key = MasterKey::open(&data_folder, config.key_file.as_deref())?;
        let private = config.private_files.iter().chain(&config.key_file).chain([&data_folder]);
        let hidden: Arc<[_]> = private.filter_map(|path| path.canonicalize().ok()).collect();
        unless_missing(fs::remove_dir_all(&routes.connector.spool)).map_err(failed)?;
        Ok(Self {
            key,
            local_files: LocalFiles::new(config.file_folders, Arc::clone(&hidden)),
            data_folder,
            hidden,
            routes,
            storage: folder.remote.clone(),
            checksums: Arc::default(),
            clock,
        })
    }

    /// On a worker: the internal stages become those of the server with this folder and key.
    pub fn attach(&mut self, data_folder: &Path, key: MasterKey) {
        self.hidden = self.hidden.iter().cloned().chain([data_folder.to_owned()]).collect();
        (self.data_folder, self.key) = (data_folder.to_owned(), key);
    }

    pub fn remotes(&self) -> &Remotes {
        &self.routes.connector.remotes
    }

    /// What an integration signs its requests to AWS with: the machine's own credentials, if it may use them.
    pub async fn integration_aws_credential(&self) -> Result<Option<Arc<AwsCredential>>> {
        if !self.remotes().uses_cloud_identity() {
            return Ok(None);
        }
        self.routes.connector.machine_aws()?.get_credential().await.map(Some).map_err(store_failure)
    }

    /// The files under `path` in the internal stage with this id and name.
    pub fn internal(&self, id: u64, name: &str, path: &str) -> Location {
        self.encrypted(format!("stages/{id}/"), format!("{}/", name.to_lowercase()), path)
    }

    /// The same for the stage of the table or the user with this id.
    pub fn of_object(&self, id: u64, path: &str) -> Location {
        self.encrypted(format!("stages/{id}/"), String::new(), path)
    }

    /// The same for a name that logs in to an open server and is no user's.
    pub fn of_login(&self, user: &str, path: &str) -> Location {
        self.encrypted(format!("users/{}/", hex::encode(&Sha256::digest(user)[..16])), String::new(), path)
    }

    /// The files under `path` at a URL in normal form. They never include those of `--storage`.
    pub fn external(&self, stage_url: &str, path: &str, access: Access) -> Result<Location> {
        let slash = if path.is_empty() || stage_url.ends_with('/') { "" } else { "/" };
        let url = format!("{stage_url}{slash}{path}");
        let fence = match &self.storage {
            Some(storage) => Some(Fence::blocking(access.fence.clone(), &storage.url)),
            None => access.fence.clone(),
        };
        let (root, backend) =
            self.routes.find(&url, access, Arc::clone(&self.hidden)).ok_or_else(|| unmapped(stage_url))?;
        Ok(Location {
            backend,
            shown_root: root.to_owned(),
            stored_root: root.to_owned(),
            stage_root: stage_url.to_owned(),
            prefix: url.strip_prefix(root).unwrap_or_default().to_owned(),
            fence: fence.map(Arc::new),
            checksums: Arc::clone(&self.checksums),
        })
    }

    /// The ids of the internal stages, tables and users that have a folder.
    pub fn internal_ids(&self) -> Vec<u64> {
        let entries = fs::read_dir(self.data_folder.join("stages")).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// The outcome of decrypting each file of each internal stage. Each step blocks on the disk.
    pub fn verify(&self) -> impl Iterator<Item = Result<()>> {
        let entries = STAGE_FOLDERS.into_iter().flat_map(|name| WalkDir::new(self.data_folder.join(name)));
        entries.flatten().filter(|entry| entry.file_type().is_file()).map(|entry| {
            if let (Some(storage), Some(object)) = (&self.storage, self.object_at(entry.path())) {
                storage.forget(&object);
            }
            let file = RangeReader::sealed(entry.path(), &self.key, self.storage.as_ref());
            let read = unless_missing(file.and_then(|file| io::copy(&mut file.stream_from(0), &mut io::sink())));
            let path = entry.path().strip_prefix(&self.data_folder).unwrap_or(entry.path());
            read.map(drop).map_err(|cause| Error::io(format_args!("use the staged file {}", path.display()), cause))
        })
    }

    /// Deletes the files of an internal stage, a table or a user that no longer exists.
    pub fn delete_internal(&self, id: u64) -> Result<()> {
        let folder = self.data_folder.join(format!("stages/{id}"));
        if let Some(storage) = &self.storage {
            let entries = WalkDir::new(&folder).into_iter().flatten();
            entries.filter_map(|entry| self.object_at(entry.path())).for_each(|object| storage.discard(&object));
        }
        let removed = unless_missing(fs::remove_dir_all(folder));
        removed.map(drop).map_err(|cause| Error::io("delete the files of a dropped stage", cause))
    }

    /// The object that holds the content of a staged file, under `--storage`.
    fn object_at(&self, path: &Path) -> Option<StoredObject> {
        self.storage.as_ref().and_then(|_| offloaded::object_at(path).ok()?)
    }

    /// `root` is both the stage's stored path and its place in the data folder.
    fn encrypted(&self, root: String, shown_root: String, path: &str) -> Location {
        let folder = Folder::new(self.data_folder.join(root.trim_end_matches('/')), Arc::default());
        let (key, spool, clock) = (self.key.clone(), Arc::clone(&self.routes.connector.spool), Arc::clone(&self.clock));
        Location {
            backend: Backend::Internal { folder, key, spool, clock, storage: self.storage.clone() },
            shown_root,
            stored_root: root.clone(),
            stage_root: root,
            prefix: path.to_owned(),
            fence: None,
            checksums: Arc::clone(&self.checksums),
        }
    }
}
