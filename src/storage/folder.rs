//! The data folder: its layout, its lock and its format version.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{RemoteConfig, RemoteStorage};
use crate::types::{Code, Error, Result};

/// Raised whenever an older build could misread what this one writes.
const FORMAT_VERSION: u32 = 1;
pub(super) const VERSION_FILE: &str = "format-version";
pub(super) const METADATA_FILE: &str = "metadata.sqlite";
pub(super) const TABLES_FOLDER: &str = "tables";
/// Those of internal stages.
pub const STAGE_FOLDERS: [&str; 2] = ["stages", "users"];
const SCRATCH_FOLDER: &str = "scratch";
const LOCK_FILE: &str = "lock";
/// Why start-up stops short of deleting every file as one that nothing names.
pub(super) const LOST_METADATA: &str =
    "it holds files, but metadata.sqlite is missing or empty. Put that back, or restore a backup";

#[derive(Debug)]
pub struct DataFolder {
    path: PathBuf,
    /// The lock lasts as long as the file is open, so it cannot outlive a killed process.
    _lock: File,
    scratch: Option<TempDir>,
    /// Where the contents of its files are, if not in the folder.
    pub remote: Option<Arc<RemoteStorage>>,
    /// On a worker, the server's folder, whose table files stand in for this one's.
    attached: Option<SharedFolder>,
}

/// A server's folder, as its workers know it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SharedFolder {
    pub path: PathBuf,
    is_durable: bool,
    /// Its place under `--storage`.
    storage_root: Option<String>,
}

/// Makes the folder's list of files survive a power failure.
pub fn sync_folder(folder: &Path) -> std::io::Result<()> {
    File::open(folder)?.sync_all()
}

impl DataFolder {
    /// Opens or creates the folder; for `None`, a temporary one that is removed on drop.
    pub(super) fn open(path: Option<&Path>, remote: Option<RemoteConfig>) -> Result<Self> {
        let (path, scratch) = match path {
            Some(path) => (path.to_owned(), None),
            None => {
                let scratch =
                    TempDir::with_prefix("thawdb-").map_err(|cause| Error::io("create a temporary folder", cause))?;
                (scratch.path().to_owned(), Some(scratch))
            }
        };
        let failed = |cause| Error::io(format_args!("open the data folder {}", path.display()), cause);
        fs::create_dir_all(&path).map_err(failed)?;
        refuse_foreign_folder(&path)?;
        let lock = File::create(path.join(LOCK_FILE)).map_err(failed)?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => refusal(&path, "is in use by another thawdb process"),
            TryLockError::Error(cause) => failed(cause),
        })?;
        let folder =
            Self { path: path.canonicalize().map_err(failed)?, _lock: lock, scratch, remote: None, attached: None };
        folder.check_version()?;
        fs::create_dir_all(folder.tables()).and_then(|()| folder.sync(&folder.path)).map_err(failed)?;
        match fs::remove_dir_all(folder.path.join(SCRATCH_FOLDER)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(failed(cause)),
            _ => Ok(Self { remote: RemoteStorage::open(&folder, remote)?.map(Arc::new), ..folder }),
        }
    }

    pub fn shared(&self) -> SharedFolder {
        let storage_root = self.remote.as_ref().map(|remote| remote.root.clone());
        SharedFolder { path: self.path.clone(), is_durable: self.is_durable(), storage_root }
    }

    /// Makes a worker's temporary folder read and write a server's table files. Start-up must be over, as it deletes
    /// the files that it does not know.
    pub(super) fn attach(&mut self, shared: &SharedFolder, remote: Option<RemoteConfig>) -> Result<()> {
        match remote.zip(shared.storage_root.clone()) {
            Some((config, root)) => self.remote = Some(RemoteStorage::at(self, config, root)?.into()),
            None if shared.path.join(TABLES_FOLDER).is_dir() => self.attached = Some(shared.clone()),
            None => {
                return Err(refusal(&shared.path, "is not on the worker's machine, and the server has no --storage"));
            }
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether writes must reach the disk. Nothing in a temporary folder outlives the process.
    pub fn is_durable(&self) -> bool {
        self.attached.as_ref().map_or(self.scratch.is_none(), |shared| shared.is_durable)
    }

    /// Syncs a file or a folder, if writes here must be durable.
    pub fn sync(&self, path: &Path) -> std::io::Result<()> {
        if self.is_durable() { sync_folder(path) } else { Ok(()) }
    }

    /// For what a query spills and a backup links. Start-up empties it.
    pub fn scratch_folder(&self) -> std::io::Result<PathBuf> {
        let path = self.path.join(SCRATCH_FOLDER);
        fs::create_dir_all(&path).map(|()| path)
    }

    pub(super) fn tables(&self) -> PathBuf {
        self.attached.as_ref().map_or(&self.path, |shared| &shared.path).join(TABLES_FOLDER)
    }

    pub(super) fn metadata(&self) -> PathBuf {
        self.path.join(METADATA_FILE)
    }

    fn check_version(&self) -> Result<()> {
        let file = self.path.join(VERSION_FILE);
        let failed = |cause| Error::io(format_args!("use {}", file.display()), cause);
        match fs::read_to_string(&file) {
            Ok(text) if text.trim().parse() == Ok(FORMAT_VERSION) => Ok(()),
            Ok(text) if !text.is_empty() => Err(refusal(
                &self.path,
                &format!("has format version {}, but this thawdb reads only version {FORMAT_VERSION}", text.trim()),
            )),
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(failed(cause)),
            _ => fs::write(&file, format!("{FORMAT_VERSION}\n")).and_then(|()| self.sync(&file)).map_err(failed),
        }
    }
}

/// Start-up deletes what it finds in two folders, so those must be ours alone.
fn refuse_foreign_folder(path: &Path) -> Result<()> {
    if [TABLES_FOLDER, SCRATCH_FOLDER].iter().any(|name| path.join(name).exists()) && !path.join(VERSION_FILE).exists()
    {
        return Err(refusal(path, "holds files that thawdb did not write"));
    }
    Ok(())
}

pub(super) fn refusal(path: &Path, reason: &str) -> Error {
    Error::new(Code::IO, format!("The data folder {} {reason}.", path.display()))
}
