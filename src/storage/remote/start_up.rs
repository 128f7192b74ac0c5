//! Ties a data folder to its place in the object store, moves its files there, and finds the objects that nothing names.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use itertools::Itertools;
use tempfile::NamedTempFile;
use uuid::Uuid;
use walkdir::WalkDir;

use super::chunks::Chunks;
use super::{RemoteConfig, RemoteStorage, StoredObject};
use crate::storage::folder::{LOST_METADATA, STAGE_FOLDERS, refusal};
use crate::storage::{DataFolder, Snapshot};
use crate::types::{Error, Result};

/// Holds the URL of the folder's root in the store. The root has a copy of it, which tells a wrong URL.
const STORAGE_FILE: &str = "storage";

impl RemoteStorage {
    /// `None` for a folder that keeps its own files.
    pub(in crate::storage) fn open(folder: &DataFolder, config: Option<RemoteConfig>) -> Result<Option<Self>> {
        let file = folder.path().join(STORAGE_FILE);
        let written = match fs::read_to_string(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            read => Some(read.map_err(|cause| Error::io(format_args!("read {}", file.display()), cause))?),
        };
        let known = written.as_deref().map(|url| url.trim().trim_end_matches('/').rsplit_once('/').unwrap_or_default());
        let misplaced = |first_url: &str, reason: String| {
            refusal(folder.path(), &reason).with_hint(format!("Its files were first kept in {first_url}/."))
        };
        let Some(RemoteConfig { url, objects, cache_bytes }) = config else {
            let needed =
                |(url, _)| Err(misplaced(url, "keeps its files in an object store, and needs --storage".into()));
            return known.map_or(Ok(None), needed);
        };
        let failed = |cause| Error::io(format_args!("use the storage {url}"), cause);
        let root = known.map_or_else(|| format!("{}/", Uuid::new_v4().simple()), |(_, id)| format!("{id}/"));
        let (scratch, marker) = (folder.scratch_folder().map_err(failed)?, format!("{root}{STORAGE_FILE}"));
        let claim = || {
            let mut written = NamedTempFile::new_in(&scratch)?;
            writeln!(written, "{url}{root}")?;
            written.as_file().sync_all().and_then(|()| objects.put(&marker, written.reopen()?))?;
            written.persist(&file)?;
            folder.sync(folder.path())
        };
        match known {
            None => claim().map_err(failed)?,
            Some(_) if objects.keys(&marker).map_err(failed)?.contains(&marker) => {}
            Some((first_url, _)) => return Err(misplaced(first_url, format!("has no files in {url}"))),
        }
        Self::at(folder, RemoteConfig { url, objects, cache_bytes }, root).map(Some)
    }

    /// `folder` holds the cache.
    pub(in crate::storage) fn at(folder: &DataFolder, config: RemoteConfig, root: String) -> Result<Self> {
        let RemoteConfig { url, objects, cache_bytes } = config;
        let failed = |cause| Error::io(format_args!("use the storage {url}"), cause);
        let scratch = folder.scratch_folder().map_err(failed)?;
        let chunks = Chunks::new(scratch.clone(), cache_bytes).map_err(failed)?;
        let (discarded, backups) = Default::default();
        Ok(Self { objects, root, url, scratch, chunks, discarded, backups })
    }

    /// Moves in what the folder still holds itself, and discards what a crash left. Nothing else may be writing.
    pub(in crate::storage) fn reconcile(&self, folder: &DataFolder, snapshot: &Snapshot) -> io::Result<()> {
        let mut unnamed: HashSet<_> = self.objects.keys(&self.root)?.into_iter().collect();
        unnamed.remove(&format!("{}{STORAGE_FILE}", self.root));
        if snapshot.version.0 == 0 && !unnamed.is_empty() {
            return Err(io::Error::other(LOST_METADATA));
        }
        for file in snapshot.files().map(|owned| owned.file) {
            let is_stored = unnamed.remove(&self.full_key(&StoredObject::of_table_file(&file.name, 0)));
            match (file.path.exists(), is_stored) {
                // A power cut has brought back the local copy, which was never synced.
                (true, true) => fs::remove_file(&file.path)?,
                (true, false) => file.make_durable(folder)?,
                (false, _) => {}
            }
        }
        let folders = STAGE_FOLDERS.iter().map(|name| folder.path().join(name)).filter(|path| path.exists());
        // Listed first, since a pointer takes its file's place.
        let entries: Vec<_> = folders.flat_map(WalkDir::new).try_collect()?;
        for path in entries.iter().filter(|entry| entry.file_type().is_file()).map(|entry| entry.path()) {
            let failed = |cause| io::Error::other(format!("{}: {cause}", path.display()));
            unnamed.remove(&self.full_key(&self.move_in(path).map_err(failed)?));
        }
        self.discarded.lock().extend(unnamed);
        Ok(())
    }

    fn move_in(&self, staged: &Path) -> io::Result<StoredObject> {
        if let Some(object) = StoredObject::pointed_to_by(&File::open(staged)?)? {
            return Ok(object);
        }
        let (object, pointer) = self.put_staged(staged)?;
        Ok(pointer.persist(staged).map(|()| object)?)
    }
}
