//! Writes a file into a stage, so that it appears whole or not at all and survives a power cut.
//!
//! It is first written to a temporary file, already encrypted if the stage asks for that, and is then renamed into
//! a folder or sent to a bucket.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use object_store::Attributes;
use tempfile::{NamedTempFile, TempPath};

use super::backend::Backend;
use super::cloud::EnvelopeWriter;
use super::folder::UNFINISHED;
use super::offloaded::object_of;
use super::sealed::SealingWriter;
use crate::storage::sync_folder;
use crate::types::Clock;

/// Dropping it deletes what was written.
pub struct UploadWriter {
    output: Output,
    size: u64,
    /// Whether the temporary file will itself become the staged one.
    is_kept: bool,
}

enum Output {
    Plain(BufWriter<NamedTempFile>),
    Sealed(Box<SealingWriter<NamedTempFile>>, Arc<Clock>),
    Enveloped(Box<EnvelopeWriter<NamedTempFile>>),
}

/// A complete file on the disk that is in no stage yet. Dropping it deletes it.
#[derive(Debug)]
pub struct Upload {
    file: TempPath,
    size: u64,
    attributes: Attributes,
}

/// A file that listings pass over, with the permissions of an ordinary new file.
pub fn unfinished_file(folder: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().prefix(UNFINISHED).make_in(folder, |path| File::create_new(path))
}

impl UploadWriter {
    pub(super) fn new(backend: &Backend) -> io::Result<Self> {
        let output = match backend {
            Backend::Internal { key, spool, clock, .. } => {
                Output::Sealed(SealingWriter::new(unfinished_file(spool)?, key)?.into(), Arc::clone(clock))
            }
            // A rename does not cross file systems.
            Backend::Mounted(folder) => Output::Plain(BufWriter::new(unfinished_file(&folder.create_root()?)?)),
            Backend::Cloud(bucket) => match (unfinished_file(bucket.spool())?, bucket.master_key()) {
                (file, Some(master)) => Output::Enveloped(EnvelopeWriter::new(file, master)?.into()),
                (file, None) => Output::Plain(BufWriter::new(file)),
            },
        };
        let is_kept = matches!(backend, Backend::Mounted(_) | Backend::Internal { storage: None, .. });
        Ok(Self { output, size: 0, is_kept })
    }

    /// The bytes written so far, before encryption.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn finish(self) -> io::Result<Upload> {
        let (file, attributes) = match self.output {
            Output::Plain(writer) => (writer.into_inner().map_err(io::IntoInnerError::into_error)?, Attributes::new()),
            Output::Sealed(writer, clock) => {
                let file = writer.finish()?;
                file.as_file().set_modified(UNIX_EPOCH + Duration::from_nanos(clock.now() as u64))?;
                (file, Attributes::new())
            }
            Output::Enveloped(writer) => writer.finish()?,
        };
        if self.is_kept {
            file.as_file().sync_all()?;
        }
        Ok(Upload { file: file.into_temp_path(), size: self.size, attributes })
    }
}

impl Write for UploadWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.output {
            Output::Plain(writer) => writer.write_all(bytes)?,
            Output::Sealed(writer, _) => writer.write_all(bytes)?,
            Output::Enveloped(writer) => writer.write_all(bytes)?,
        }
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    /// Nothing can read the file before it is finished.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload {
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Returns false if a file has the key and is not to be overwritten.
    pub(super) fn publish(self, backend: &Backend, key: &str, overwrite: bool) -> io::Result<bool> {
        let Backend::Internal { folder, storage: Some(storage), .. } = backend else {
            return self.place(backend, key, overwrite);
        };
        let replaced = object_of(folder, key).ok().flatten();
        if replaced.is_some() && !overwrite {
            return Ok(false);
        }
        let (object, pointer) = storage.put_staged(&self.file)?;
        // After a failure either pointer may be the one that lasts, so both objects wait for the next start-up.
        let is_placed = Self { file: pointer, ..self }.place(backend, key, overwrite)?;
        if let Some(unused) = if is_placed { replaced } else { Some(object) } {
            storage.discard(&unused);
        }
        Ok(is_placed)
    }

    fn place(self, backend: &Backend, key: &str, overwrite: bool) -> io::Result<bool> {
        let path = match backend {
            Backend::Internal { folder, .. } | Backend::Mounted(folder) => folder.make_way(key)?,
            Backend::Cloud(bucket) if !overwrite && bucket.find(key)?.is_some() => return Ok(false),
            Backend::Cloud(bucket) => return bucket.put(key, File::open(&self.file)?, self.attributes).map(|()| true),
        };
        let moved = match overwrite {
            true => fs::rename(&self.file, &path),
            false => self.file.persist_noclobber(&path).map_err(io::Error::from),
        };
        match moved {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists && path.is_file() => return Ok(false),
            moved => moved?,
        }
        // If it stayed, the next attempt would skip it as present, though a power cut could still take it.
        let withdraw = |_: &io::Error| drop((!overwrite).then(|| fs::remove_file(&path)));
        sync_folder(path.parent().unwrap_or(&path)).inspect_err(withdraw).map(|()| true)
    }
}
