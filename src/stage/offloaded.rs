//! The files of internal stages under `--storage`, where a stage's folder holds only pointers to them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::folder::{Folder, unless_missing};
use super::source::{Source, Stream, pieces};
use crate::storage::{RemoteStorage, StoredObject, sync_folder};

pub struct Offloaded {
    pub storage: Arc<RemoteStorage>,
    pub object: StoredObject,
}

impl Source for Offloaded {
    fn size(&self) -> u64 {
        self.object.size
    }

    fn stream(&self, range: Range<u64>) -> io::Result<Stream> {
        Ok(pieces(self.storage.stream(&self.object, range.clone()), 0, range.end - range.start))
    }
}

/// `None` if there is no pointer at the path.
pub fn object_at(path: &Path) -> io::Result<Option<StoredObject>> {
    unless_missing(File::open(path))?.map_or(Ok(None), |file| StoredObject::pointed_to_by(&file))
}

pub fn object_of(folder: &Folder, key: &str) -> io::Result<Option<StoredObject>> {
    folder.find(key)?.map_or(Ok(None), |(path, _)| object_at(&path))
}

pub fn remove(storage: &RemoteStorage, folder: &Folder, key: &str) -> io::Result<()> {
    let Some((path, _)) = folder.find(key)? else { return Ok(()) };
    // A damaged pointer can be removed too. The next start-up finds its object.
    let object = object_at(&path).ok().flatten();
    folder.remove(key)?;
    // Or a power cut could bring back a pointer to nothing.
    path.parent().map_or(Ok(()), sync_folder)?;
    object.iter().for_each(|object| storage.discard(object));
    Ok(())
}
