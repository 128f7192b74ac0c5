//! A staged file whose content is in the object store leaves a pointer in its place: a line of JSON that names the
//! object. So a stage is listed without a request, and its files keep the engine's times and are replaced in one step.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};
use uuid::Uuid;

use super::{RemoteStorage, StoredObject};

impl StoredObject {
    /// `None` for a staged file that holds its own content.
    pub fn pointed_to_by(file: &File) -> io::Result<Option<Self>> {
        let mut input = BufReader::new(file);
        let is_pointer = input.fill_buf()?.starts_with(b"{");
        Ok(is_pointer.then(|| serde_json::from_reader(input)).transpose()?)
    }
}

impl RemoteStorage {
    /// Stores a staged file's content. Returns the object, and a pointer to it that is fit to be renamed into a stage.
    pub fn put_staged(&self, content: &Path) -> io::Result<(StoredObject, TempPath)> {
        let metadata = content.metadata()?;
        let object = StoredObject { key: format!("stages/{}", Uuid::new_v4().simple()), size: metadata.len() };
        let write = || {
            self.put(&object, content)?;
            let mut pointer = NamedTempFile::new_in(&self.scratch)?;
            pointer.write_all((serde_json::to_string(&object)? + "\n").as_bytes())?;
            pointer.as_file().set_modified(metadata.modified()?)?;
            pointer.as_file().sync_all().map(|()| pointer.into_temp_path())
        };
        let pointer = write().inspect_err(|_| self.discard(&object))?;
        Ok((object, pointer))
    }
}
