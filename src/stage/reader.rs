//! An open staged file. Whatever happens to its path meanwhile, a reader sees one version of it or fails.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use md5::{Digest, Md5};
use twox_hash::XxHash3_128;

use super::key::{MasterKey, damaged};
use super::offloaded::Offloaded;
use super::sealed::Sealed;
use super::source::{LocalSource, Source, Stream, changed, read_range};
use crate::storage::{Content, RemoteStorage, Stamp, StoredObject};
use crate::types::Error;
use crate::types::limits::READ_WINDOW_BYTES;

/// Reads any part of a file, after decryption. Clones share the open file.
#[derive(Clone)]
pub struct RangeReader {
    source: Arc<dyn Source>,
    stamp: Stamp,
    version: Version,
}

/// How the version that was opened is identified.
#[derive(Clone)]
enum Version {
    /// It cannot change, and its store knows its checksum.
    Fixed(String),
    /// A mounted file, which anyone may write to.
    Mounted(Arc<File>),
}

impl RangeReader {
    pub(super) fn fixed(source: Arc<dyn Source>, stamp: Stamp, checksum: String) -> Self {
        Self { source, stamp, version: Version::Fixed(checksum) }
    }

    pub(super) fn mounted(path: &Path) -> io::Result<Self> {
        let file = Arc::new(File::open(path)?);
        let stamp = Stamp::from(&file.metadata()?);
        let source = Arc::new(LocalSource { file: Arc::clone(&file), size: stamp.size });
        Ok(Self { source, stamp, version: Version::Mounted(file) })
    }

    /// Opens a file of an internal stage.
    pub(super) fn sealed(path: &Path, key: &MasterKey, storage: Option<&Arc<RemoteStorage>>) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut stamp = Stamp::from(&file.metadata()?);
        let stored: Arc<dyn Source> = match storage {
            Some(storage) => {
                let object = StoredObject::pointed_to_by(&file)?.ok_or_else(damaged)?;
                Arc::new(Offloaded { storage: Arc::clone(storage), object })
            }
            None => Arc::new(LocalSource { file: file.into(), size: stamp.size }),
        };
        let sealed = Sealed::open(stored, key)?;
        stamp.size = sealed.size();
        let checksum = sealed.checksum.clone();
        Ok(Self::fixed(Arc::new(sealed), stamp, checksum))
    }

    pub fn size(&self) -> u64 {
        self.source.size()
    }

    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// A range that reaches past the end is an error.
    pub fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        read_range(&*self.source, range).map(Bytes::from)
    }

    /// The bytes from `offset` to the end. Nothing is fetched until they are read.
    pub fn stream_from(&self, offset: u64) -> RangeStream {
        RangeStream { source: Arc::clone(&self.source), offset, stream: None }
    }

    pub(super) fn known_checksum(&self) -> Option<String> {
        match &self.version {
            Version::Fixed(checksum) => Some(checksum.clone()),
            Version::Mounted(_) => None,
        }
    }

    pub(super) fn md5(&self) -> io::Result<Content> {
        let (mut input, mut digest) = (BufReader::with_capacity(READ_WINDOW_BYTES, self.stream_from(0)), Md5::new());
        while let bytes @ [_, ..] = input.fill_buf()? {
            digest.update(bytes);
            let length = bytes.len();
            input.consume(length);
        }
        self.content(hex::encode(digest.finalize()))
    }

    /// What was read, unless the file has been written to since it was opened.
    pub(super) fn content(&self, checksum: String) -> io::Result<Content> {
        match &self.version {
            Version::Mounted(file) if Stamp::from(&file.metadata()?).was_written_since(self.stamp) => Err(changed()),
            _ => Ok(Content { stamp: self.stamp, checksum }),
        }
    }
}

pub struct RangeStream {
    source: Arc<dyn Source>,
    offset: u64,
    /// `None` before the first read and after a failed one, so that the next read starts again at `offset`.
    stream: Option<Stream>,
}

impl Read for RangeStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None if self.offset >= self.source.size() => return Ok(0),
            None => self.source.stream(self.offset..self.source.size())?,
        };
        let length = stream.read(buffer)?;
        (self.offset, self.stream) = (self.offset + length as u64, Some(stream));
        Ok(length)
    }
}

/// Reads a file from its start. Where the store has no checksum it sums the file on the way, so that the checksum
/// is of the very bytes that were loaded. That sum is XXH3, since MD5 would be slower than the parsers.
pub struct FileReader {
    file: RangeReader,
    stream: RangeStream,
    digest: Option<Box<XxHash3_128>>,
    /// Why a read failed. A parser may report that as bad data, so `finish` tells it again.
    failure: Option<Error>,
}

impl FileReader {
    pub(super) fn new(file: RangeReader) -> Self {
        let digest = file.known_checksum().is_none().then(|| XxHash3_128::new().into());
        Self { stream: file.stream_from(0), file, digest, failure: None }
    }

    pub(super) fn finish(mut self) -> io::Result<Content> {
        if let Some(failure) = self.failure {
            return Err(io::Error::other(failure));
        }
        if self.digest.is_some() {
            io::copy(&mut self, &mut io::sink())?;
        }
        let summed = self.digest.map(|digest| format!("{:032x}", digest.finish_128()));
        self.file.content(summed.or_else(|| self.file.known_checksum()).unwrap_or_default())
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer).inspect_err(|cause| {
            self.failure = (cause.kind() != io::ErrorKind::Interrupted).then(|| ours(cause));
        })?;
        self.digest.iter_mut().for_each(|digest| digest.write(&buffer[..length]));
        Ok(length)
    }
}

fn ours(cause: &io::Error) -> Error {
    let inner = cause.get_ref().and_then(|inner| inner.downcast_ref::<Error>());
    inner.cloned().unwrap_or_else(|| Error::io("read the file", cause))
}
