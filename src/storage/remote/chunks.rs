//! Keeps parts of objects on the local disk, within a number of bytes.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use tempfile::{NamedTempFile, TempPath};

use super::StoredObject;

const CHUNK_BYTES: u64 = 512 << 10;
/// The least that a file takes on a disk.
const DISK_BLOCK_BYTES: u64 = 4096;

#[derive(Debug)]
pub(super) struct Chunks {
    folder: PathBuf,
    /// By key and number.
    files: Cache<(String, u64), Chunk, ByBytes>,
}

/// Its file is deleted with its last copy.
#[derive(Debug, Clone)]
struct Chunk {
    path: Arc<TempPath>,
    bytes: u64,
}

#[derive(Debug, Clone)]
struct ByBytes;

impl<K> Weighter<K, Chunk> for ByBytes {
    fn weight(&self, _: &K, chunk: &Chunk) -> u64 {
        chunk.bytes.next_multiple_of(DISK_BLOCK_BYTES)
    }
}

impl Chunks {
    pub fn new(folder: PathBuf, bytes: u64) -> io::Result<Self> {
        let mut options = OptionsBuilder::new();
        options.shards(1).weight_capacity(bytes).estimated_items_capacity((bytes / CHUNK_BYTES + 1) as usize);
        let (options, hasher) = (options.build().map_err(io::Error::other)?, DefaultHashBuilder::default());
        Ok(Self { folder, files: Cache::with_options(options, ByBytes, hasher, DefaultLifecycle::default()) })
    }

    /// Calls `fetch` once for each run of chunks that are not here.
    pub fn read(
        &self,
        object: &StoredObject,
        range: Range<u64>,
        fetch: impl Fn(Range<u64>) -> io::Result<Bytes>,
    ) -> io::Result<Bytes> {
        let numbers = range.start / CHUNK_BYTES..range.end.div_ceil(CHUNK_BYTES);
        let mut found = numbers.clone().map(|number| (number, self.get(object, number))).peekable();
        let mut whole = Vec::new();
        while let Some((first, cached)) = found.next() {
            if let Some(bytes) = cached {
                whole.extend(bytes);
                continue;
            }
            let last = found.peeking_take_while(|(_, cached)| cached.is_none()).last().map_or(first, |(last, _)| last);
            let run = first * CHUNK_BYTES..object.size.min((last + 1) * CHUNK_BYTES);
            let bytes = fetch(run.clone())?;
            if bytes.len() as u64 != run.end.saturating_sub(run.start) {
                return Err(io::Error::other("it is shorter than it was written"));
            }
            (first..).zip(bytes.chunks(CHUNK_BYTES as usize)).for_each(|(at, chunk)| self.insert(object, at, chunk));
            whole.extend_from_slice(&bytes);
        }
        let [start, end] = [range.start, range.end].map(|offset| (offset - numbers.start * CHUNK_BYTES) as usize);
        // A copy, since what is decoded from it may be kept for long and counts only these bytes.
        whole.get(start..end).map(Bytes::copy_from_slice).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    pub fn forget(&self, object: &StoredObject) {
        self.files.retain(|(key, _), _| *key != object.key);
    }

    fn get(&self, object: &StoredObject, number: u64) -> Option<Vec<u8>> {
        let chunk = self.files.get(&(object.key.clone(), number))?;
        std::fs::read(&*chunk.path).ok().filter(|bytes| bytes.len() as u64 == chunk.bytes)
    }

    /// A full disk makes reads slower, and fails none.
    fn insert(&self, object: &StoredObject, number: u64, bytes: &[u8]) {
        if let Ok(mut file) = NamedTempFile::with_prefix_in("chunk-", &self.folder)
            && file.write_all(bytes).is_ok()
        {
            let chunk = Chunk { path: file.into_temp_path().into(), bytes: bytes.len() as u64 };
            self.files.insert((object.key.clone(), number), chunk);
        }
    }
}
