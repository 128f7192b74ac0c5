//! A stage with a path: what `@stage/path` names.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use object_store::aws::AwsCredential;
use regex::Regex;

use super::access::Fence;
use super::backend::Backend;
use super::checksum::Checksums;
use super::cloud_url::path_in_bucket;
use super::{FileReader, RangeReader, Upload, UploadWriter};
use crate::storage::{Content, Stamp};
use crate::types::{Code, Error, Result};

pub const REMOTE_FILE_NOT_FOUND: Code = Code::new(91_016, "22000");
const INVALID_PATTERN: Code = Code::new(100_048, "2201B");

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StagedFile {
    /// Identifies it in load history: its URL, or in an internal stage `stages/<id>/<key>`.
    pub stored_path: String,
    pub stamp: Stamp,
}

/// The PATTERN option, which must match a whole path.
#[derive(Debug, Clone)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self> {
        // Compiled alone first, or `a)(b` would pass inside the group.
        Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))).map(Self).map_err(|cause| {
            let cause = cause.to_string();
            let reason = cause.rsplit("error: ").next().unwrap_or_default();
            Error::new(INVALID_PATTERN, format!("Invalid regular expression: '{pattern}', {reason}"))
        })
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}

#[derive(Debug, Clone)]
pub struct Location {
    pub(super) backend: Backend,
    /// What comes before a key in the names that LIST shows.
    pub(super) shown_root: String,
    /// What comes before a key in a stored path.
    pub(super) stored_root: String,
    /// The stored path of the stage itself.
    pub(super) stage_root: String,
    /// What the keys of its files start with.
    pub(super) prefix: String,
    /// Files outside it do not exist, and cannot be written.
    pub(super) fence: Option<Arc<Fence>>,
    pub(super) checksums: Arc<Checksums>,
}

impl Location {
    pub fn is_internal(&self) -> bool {
        matches!(self.backend, Backend::Internal { .. })
    }

    pub fn is_mounted(&self) -> bool {
        matches!(self.backend, Backend::Mounted(_))
    }

    /// Whether it is in a real cloud store.
    pub fn is_remote(&self) -> bool {
        matches!(self.backend, Backend::Cloud(_))
    }

    /// Whether the contents of its files come from a store, so that a read which failed may succeed later.
    pub fn is_fetched(&self) -> bool {
        matches!(self.backend, Backend::Cloud(_) | Backend::Internal { storage: Some(_), .. })
    }

    /// The same stage, at a path that continues this one with no slash added.
    pub fn narrowed(&self, path: &str) -> Self {
        Self { prefix: format!("{}{path}", self.prefix), ..self.clone() }
    }

    /// What signs its requests to AWS, for services beside S3.
    pub async fn aws_credential(&self) -> Result<Option<Arc<AwsCredential>>> {
        match &self.backend {
            Backend::Cloud(bucket) => bucket.aws_credential().await,
            _ => Ok(None),
        }
    }

    /// The stored path of the stage, which COPY_HISTORY shows as STAGE_LOCATION.
    pub fn stage_root(&self) -> &str {
        &self.stage_root
    }

    /// The mounted folder that it lies in, if that exists.
    pub fn mounted_folder(&self) -> Option<PathBuf> {
        match &self.backend {
            Backend::Mounted(folder) => folder.real_root().ok()?,
            _ => None,
        }
    }

    /// The name that LIST and COPY show for a file.
    pub fn shown_name(&self, stored_path: &str) -> String {
        format!("{}{}", self.shown_root, self.key_of(stored_path))
    }

    /// A file's path from the stage. Where the stage's URL ends within the file's name, it is from the last slash.
    pub fn path_in_stage<'a>(&self, stored_path: &'a str) -> &'a str {
        path_after(&self.stage_root, stored_path)
    }

    /// A file's path from this location, which is what a pipe's PATTERN sees.
    pub fn path_from_here<'a>(&self, stored_path: &'a str) -> &'a str {
        path_after(&self.stored_path(""), stored_path)
    }

    /// The path by which errors name a file.
    pub fn path_in_errors<'a>(&self, stored_path: &'a str) -> &'a str {
        if self.is_internal() { self.path_in_stage(stored_path) } else { path_in_bucket(stored_path) }
    }

    /// The stored path of an entry of the FILES option, which continues the location's path with no slash added.
    pub fn stored_path(&self, name: &str) -> String {
        format!("{}{}{name}", self.stored_root, self.prefix)
    }

    /// The files here that a statement's PATTERN selects. It sees the whole stored path, hidden prefix included.
    pub fn list(&self, pattern: Option<&Pattern>) -> Result<Vec<StagedFile>> {
        self.list_where(|stored_path| {
            let path = if self.is_internal() { stored_path } else { path_in_bucket(stored_path) };
            pattern.is_none_or(|pattern| pattern.matches(path))
        })
    }

    /// The files here whose stored paths are `wanted`, in the order of those.
    pub fn list_where(&self, mut wanted: impl FnMut(&str) -> bool) -> Result<Vec<StagedFile>> {
        let stored_path = |key: &str| format!("{}{key}", self.stored_root);
        let is_wanted = |key: &str| Some(stored_path(key)).is_some_and(|path| self.admits(&path) && wanted(&path));
        let listed = self.backend.list(&self.prefix, is_wanted);
        let listed = listed.map_err(|cause| self.failed("list", &self.stored_path(""), cause))?;
        Ok(listed.into_iter().map(|(key, stamp, checksum)| self.seen(stored_path(&key), stamp, checksum)).collect())
    }

    /// The file at this path. Unlike [`Self::find`], it tells a missing file from a store that does not answer.
    pub fn look_up(&self, stored_path: &str) -> Result<Option<StagedFile>> {
        let found = self.backend.find(self.admitted_key(stored_path));
        let found = found.map_err(|cause| self.failed("read", stored_path, cause))?;
        Ok(found.map(|(stamp, checksum)| self.seen(stored_path.to_owned(), stamp, checksum)))
    }

    pub fn find(&self, stored_path: &str) -> Result<StagedFile> {
        self.look_up(stored_path)?.ok_or_else(|| self.not_found(stored_path))
    }

    pub fn open(&self, stored_path: &str) -> Result<FileReader> {
        self.open_ranges(stored_path).map(FileReader::new)
    }

    pub fn open_ranges(&self, stored_path: &str) -> Result<RangeReader> {
        let opened = self.backend.open(self.admitted_key(stored_path));
        opened.map_err(|cause| self.failed("read", stored_path, cause))?.ok_or_else(|| self.not_found(stored_path))
    }

    /// What identifies a file's content in load history. An unchanged file is read only once.
    pub fn checksum(&self, file: &StagedFile) -> Result<String> {
        if let Some(checksum) = self.checksums.content.get(&file.stored_path, file.stamp) {
            return Ok(checksum);
        }
        let reader = self.open(&file.stored_path)?;
        Ok(self.finish(&file.stored_path, reader)?.checksum)
    }

    /// The MD5 of a file's content in hex, or in a cloud store its ETag.
    pub fn md5(&self, file: &StagedFile) -> Result<String> {
        if !self.is_mounted() {
            return self.checksum(file);
        }
        if let Some(md5) = self.checksums.md5.get(&file.stored_path, file.stamp) {
            return Ok(md5);
        }
        let content = self.open_ranges(&file.stored_path)?.md5();
        let content = content.map_err(|cause| self.failed("read", &file.stored_path, cause))?;
        self.checksums.md5.remember(&file.stored_path, &content);
        Ok(content.checksum)
    }

    /// Says what an open file held, reading the rest if that is the only way. Fails if it was written to meanwhile.
    pub fn finish(&self, stored_path: &str, reader: FileReader) -> Result<Content> {
        let content = reader.finish().map_err(|cause| self.failed("read", stored_path, cause))?;
        self.checksums.content.remember(stored_path, &content);
        Ok(content)
    }

    /// The same for a file that was read in ranges.
    pub fn finish_ranges(&self, stored_path: &str, reader: &RangeReader) -> Result<Content> {
        match self.checksums.content.get(stored_path, reader.stamp()) {
            Some(checksum) => reader.content(checksum).map_err(|cause| self.failed("read", stored_path, cause)),
            None => self.finish(stored_path, FileReader::new(reader.clone())),
        }
    }

    pub fn remove(&self, file: &StagedFile) -> Result<()> {
        let removed = self.backend.remove(self.admitted_key(&file.stored_path));
        removed.map_err(|cause| self.failed("remove", &file.stored_path, cause))
    }

    /// The stored path of a file called `name` in the folder that this location's path names.
    pub fn path_in_folder(&self, name: &str) -> String {
        let slash = if self.prefix.is_empty() || self.prefix.ends_with('/') { "" } else { "/" };
        self.stored_path(&format!("{slash}{name}"))
    }

    /// Starts a file that can then be put anywhere in this stage.
    pub fn begin_upload(&self) -> Result<UploadWriter> {
        UploadWriter::new(&self.backend).map_err(|cause| self.failed("write to", &self.stored_path(""), cause))
    }

    /// Fails unless a file could be put at this path.
    pub fn check_writable(&self, stored_path: &str) -> Result<()> {
        if !self.admits(stored_path) {
            return Err(Error::semantic(format!(
                "Location '{stored_path}' is not allowed by the storage integration."
            )));
        }
        if !self.backend.can_hold(self.key_of(stored_path)) {
            return Err(Error::unsupported("stage path with '.', '..' or '//', or with no file name"));
        }
        Ok(())
    }

    /// Makes a finished upload appear. Returns false, and changes nothing, if a file is there that is not to be
    /// overwritten.
    pub fn put(&self, upload: Upload, stored_path: &str, overwrite: bool) -> Result<bool> {
        self.check_writable(stored_path)?;
        let published = upload.publish(&self.backend, self.key_of(stored_path), overwrite);
        published.map_err(|cause| self.failed("write", stored_path, cause))
    }

    /// A file's path within the folder or bucket behind the stage. Empty, which no file's is, if it lies elsewhere.
    pub fn key_of<'a>(&self, stored_path: &'a str) -> &'a str {
        stored_path.strip_prefix(&self.stored_root).unwrap_or_default()
    }

    /// The error for an `action` on a file. A store's own explanation is kept as it is.
    pub fn failed(&self, action: &str, stored_path: &str, cause: io::Error) -> Error {
        cause
            .downcast()
            .unwrap_or_else(|cause| Error::io(format!("{action} '{}'", self.shown_name(stored_path)), cause))
    }

    fn admits(&self, stored_path: &str) -> bool {
        self.fence.as_ref().is_none_or(|fence| fence.admits(stored_path))
    }

    fn admitted_key<'a>(&self, stored_path: &'a str) -> &'a str {
        if self.admits(stored_path) { self.key_of(stored_path) } else { "" }
    }

    /// Keeps the checksum that a store gave with a file's stamp.
    fn seen(&self, stored_path: String, stamp: Stamp, checksum: Option<String>) -> StagedFile {
        if let Some(checksum) = checksum {
            self.checksums.content.remember(&stored_path, &Content { stamp, checksum });
        }
        StagedFile { stored_path, stamp }
    }

    fn not_found(&self, stored_path: &str) -> Error {
        let name = format!("{}{}", if self.is_internal() { "@" } else { "" }, self.shown_name(stored_path));
        let text = format!(
            "Remote file '{name}' was not found. There are several potential causes. The file might not exist. \
             The required credentials may be missing or invalid. If you are running a copy command, please make \
             sure files are not deleted when they are being loaded or files are not being loaded into two \
             different tables concurrently with auto purge option."
        );
        Error::new(REMOTE_FILE_NOT_FOUND, text)
    }
}

/// What follows the folder `start` in `path`, or else what follows the last slash of `start`.
fn path_after<'a>(start: &str, path: &'a str) -> &'a str {
    let inside = path.strip_prefix(start).and_then(|rest| rest.strip_prefix('/'));
    inside.or_else(|| path.get(start.rfind('/')? + 1..)).unwrap_or(path)
}
