//! The lifetime of a Parquet file, and where its bytes are.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

use super::segment::SegmentSummary;
use super::{DataFolder, RemoteStorage, StoredObject, checksum};
use crate::types::Error;

/// A file under `tables`. Unless the metadata names it, it is deleted when its last holder lets go: so a failed
/// statement leaves nothing behind, and a running query keeps the files that compaction has replaced.
#[derive(Debug)]
pub(super) struct DataFile {
    pub name: String,
    /// With `remote`, it is here only while it is written.
    pub path: PathBuf,
    remote: Option<Arc<RemoteStorage>>,
    /// The placements in the metadata file that name it: one for each table that shares it.
    placements: AtomicUsize,
}

impl DataFile {
    pub fn new(folder: &DataFolder, name: String) -> Self {
        Self { path: folder.tables().join(&name), name, remote: folder.remote.clone(), placements: AtomicUsize::new(0) }
    }

    /// For a file that has been written whole.
    pub fn make_durable(&self, folder: &DataFolder) -> io::Result<()> {
        let Some(remote) = &self.remote else { return folder.sync(&self.path) };
        remote.put(&self.object(self.path.metadata()?.len()), &self.path)?;
        fs::remove_file(&self.path)
    }

    /// Ranges of whole [blocks](checksum::blocks_around), if they match their checksums. It blocks.
    pub fn read(&self, summary: &SegmentSummary, spans: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let read = || {
            let read = match &self.remote {
                Some(remote) => spans.iter().map(|it| remote.read(&self.object(summary.bytes), it.clone())).collect(),
                None => self.read_local(spans),
            }?;
            spans.iter().zip(&read).try_for_each(|(span, bytes)| checksum::check(&summary.checksums, span, bytes))?;
            Ok(read)
        };
        read().map_err(|cause: io::Error| {
            // The damage may be in the copy alone.
            self.forget_copies();
            if cause.kind() == ErrorKind::NotFound { io::Error::other("it is missing") } else { cause }
        })
    }

    fn read_local(&self, spans: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let mut file = File::open(&self.path)?;
        let read = |span: &Range<u64>| {
            let mut bytes = Vec::with_capacity((span.end - span.start) as usize);
            file.seek(SeekFrom::Start(span.start))?;
            (&file).take(span.end - span.start).read_to_end(&mut bytes).map(|_| bytes.into())
        };
        spans.iter().map(read).collect()
    }

    /// Drops what the local cache has of a remote file.
    pub fn forget_copies(&self) {
        self.remote.iter().for_each(|remote| remote.forget(&self.object(0)));
    }

    fn object(&self, size: u64) -> StoredObject {
        StoredObject::of_table_file(&self.name, size)
    }

    pub fn unreadable(&self, table: &str, cause: impl std::fmt::Display) -> Error {
        Error::io(format_args!("read the file tables/{} of table {table}", self.name), cause)
            .with_hint("THAW$VERIFY() lists every damaged file.")
    }

    pub fn retain(&self) {
        self.placements.fetch_add(1, Ordering::AcqRel);
    }

    pub fn release(&self) {
        self.placements.fetch_sub(1, Ordering::AcqRel);
    }
}

impl Drop for DataFile {
    fn drop(&mut self) {
        if *self.placements.get_mut() > 0 {
            return;
        }
        self.remote.iter().for_each(|remote| remote.discard(&self.object(0)));
        if let Some(cause) = fs::remove_file(&self.path).err().filter(|cause| cause.kind() != ErrorKind::NotFound) {
            tracing::debug!("{} is left for the next start-up to remove: {cause}", self.path.display());
        }
    }
}
