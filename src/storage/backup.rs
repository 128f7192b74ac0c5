//! A backup: the files of a data folder as of one commit, and a manifest that is written last.
//!
//! Commits wait only while the metadata is copied and the staged files are linked. The links keep files that a later
//! PURGE removes, and the snapshot keeps the table files that a later compaction replaces.
//!
//! What `--storage` keeps elsewhere is fetched, so a backup needs nothing beside itself.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;
use walkdir::WalkDir;

use super::folder::{METADATA_FILE, STAGE_FOLDERS, TABLES_FOLDER, VERSION_FILE};
use super::{Store, StoredObject, sync_folder};
use crate::types::limits::READ_WINDOW_BYTES;
use crate::types::{Error, Result};

const MANIFEST_FILE: &str = "manifest.json";
/// What a data folder holds beside its tables, stages and metadata.
const OTHER_FILES: [&str; 3] = [VERSION_FILE, "key", "key-fingerprint"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    files: Vec<Listed>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Listed {
    path: PathBuf,
    bytes: u64,
    /// XXH3-128, in hex.
    checksum: String,
    /// A staged file's age counts, and not every way of moving a backup keeps it.
    modified: SystemTime,
}

impl std::fmt::Display for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let bytes = bytesize::ByteSize(self.files.iter().map(|file| file.bytes).sum());
        write!(f, "{} file(s), {bytes}", self.files.len())
    }
}

impl Store {
    /// Writes a backup into a folder that is new or empty. It blocks, and calls `go_on` between files.
    pub fn back_up(&self, to: &Path, go_on: impl Fn() -> Result<()>) -> Result<Manifest> {
        let failed = |cause: io::Error| {
            cause
                .downcast()
                .unwrap_or_else(|cause| Error::io(format_args!("write a backup to {}", to.display()), cause))
        };
        let _keeps_objects = self.folder.remote.as_ref().map(|remote| remote.backups.read());
        create_empty(to).map_err(failed)?;
        let links = self.folder.scratch_folder().and_then(tempfile::tempdir_in).map_err(failed)?;
        let (snapshot, others) = {
            let metadata = self.metadata.lock();
            metadata.copy_to(&links.path().join(METADATA_FILE))?;
            (self.snapshot(), link_other_entries(self.folder.path(), links.path()).map_err(failed)?)
        };
        let begun = links.path().metadata().and_then(|folder| folder.modified()).map_err(failed)?;
        let mut files = Vec::new();
        for path in others.into_iter().chain([METADATA_FILE.into()]) {
            go_on()?;
            files.push(self.copy_linked(links.path(), to, path).map_err(failed)?);
        }
        for owned in snapshot.files() {
            go_on()?;
            let path = Path::new(TABLES_FOLDER).join(&owned.file.name);
            let fill = |output: &mut dyn Write| {
                owned.contents().try_for_each(|bytes| output.write_all(&bytes.map_err(io::Error::other)?))
            };
            files.push(write_file(to, path, begun, fill).map_err(failed)?);
        }
        let manifest = Manifest { files };
        let finish = || {
            sync_folders(to)?;
            fs::write(to.join(MANIFEST_FILE), serde_json::to_string_pretty(&manifest)? + "\n")?;
            sync_folder(&to.join(MANIFEST_FILE)).and_then(|()| sync_folder(to))
        };
        finish().map_err(failed).map(|()| manifest)
    }

    fn copy_linked(&self, links: &Path, to: &Path, path: PathBuf) -> io::Result<Listed> {
        let (source, is_staged) = (links.join(&path), STAGE_FOLDERS.iter().any(|folder| path.starts_with(folder)));
        let modified = source.metadata()?.modified()?;
        if let Some(remote) = self.folder.remote.as_ref().filter(|_| is_staged)
            && let Some(object) = StoredObject::pointed_to_by(&File::open(&source)?)?
        {
            let mut parts = remote.stream(&object, 0..object.size);
            return write_file(to, path, modified, |output| parts.try_for_each(|bytes| output.write_all(&bytes?)));
        }
        write_file(to, path, modified, |output| copy_from(&source, output))
    }
}

/// Checks a backup whole, and then makes of it a data folder, which must be new or empty.
pub fn restore(backup: &Path, to: &Path) -> Result<Manifest> {
    let manifest = read_manifest(backup).map_err(|cause| {
        Error::io(format_args!("read {}", backup.join(MANIFEST_FILE).display()), cause)
            .with_hint("A finished backup has this file.")
    })?;
    for listed in &manifest.files {
        let path = backup.join(&listed.path);
        let found = summed(io::sink(), |output| copy_from(&path, output));
        let intact = found.and_then(|(bytes, checksum)| match (bytes, &checksum) == (listed.bytes, &listed.checksum) {
            true => Ok(()),
            false => Err(io::Error::other("it does not match its checksum")),
        });
        intact.map_err(|cause| Error::io(format_args!("restore {}", path.display()), cause))?;
    }
    // A folder that has tables and no version is refused, so a restore that is cut short cannot be served.
    let (version, others): (Vec<_>, Vec<_>) = manifest.files.iter().partition(|it| it.path == Path::new(VERSION_FILE));
    let write = || {
        create_empty(to).and_then(|()| fs::create_dir(to.join(TABLES_FOLDER)))?;
        [others, version].into_iter().try_for_each(|files| {
            for Listed { path, modified, .. } in files {
                write_file(to, path.clone(), *modified, |output| copy_from(&backup.join(path), output))?;
            }
            sync_folders(to)
        })
    };
    write().map_err(|cause| Error::io(format_args!("restore into {}", to.display()), cause))?;
    Ok(manifest)
}

fn read_manifest(backup: &Path) -> io::Result<Manifest> {
    let manifest: Manifest = serde_json::from_slice(&fs::read(backup.join(MANIFEST_FILE))?)?;
    let mut parts = manifest.files.iter().flat_map(|file| file.path.components());
    match parts.all(|part| matches!(part, Component::Normal(_))) {
        true => Ok(manifest),
        false => Err(io::Error::other("it names a file outside the backup")),
    }
}

fn create_empty(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    if fs::read_dir(folder)?.next().is_some() {
        return Err(io::Error::other("the folder is not empty"));
    }
    folder.canonicalize()?.parent().map_or(Ok(()), sync_folder)
}

/// Returns their paths within either folder.
fn link_other_entries(from: &Path, to: &Path) -> io::Result<Vec<PathBuf>> {
    let link = |entry: walkdir::Result<walkdir::DirEntry>| {
        let entry = entry?;
        let path = entry.path().strip_prefix(from).map_err(io::Error::other)?;
        if entry.file_type().is_dir() {
            return fs::create_dir(to.join(path)).map(|()| None);
        }
        // Not every file system has links.
        fs::hard_link(entry.path(), to.join(path)).or_else(|_| fs::copy(entry.path(), to.join(path)).map(drop))?;
        Ok(Some(path.to_owned()))
    };
    let linked = OTHER_FILES
        .iter()
        .chain(&STAGE_FOLDERS)
        .flat_map(|name| WalkDir::new(from.join(name)).sort_by_file_name())
        .map(link);
    // Staged files may be removed meanwhile.
    let is_gone = |outcome: &io::Result<_>| outcome.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::NotFound);
    linked.filter(|outcome| !is_gone(outcome)).filter_map(Result::transpose).collect()
}

/// Writes a file durably. Only its owner may read it, since it may be the key.
fn write_file(
    folder: &Path,
    path: PathBuf,
    modified: SystemTime,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<Listed> {
    let target = folder.join(&path);
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    let output = File::options().write(true).create_new(true).mode(0o600).open(target)?;
    let (bytes, checksum) = summed(&output, fill)?;
    output.set_modified(modified).and_then(|()| output.sync_all())?;
    Ok(Listed { path, bytes, checksum, modified })
}

fn copy_from(path: &Path, output: &mut dyn Write) -> io::Result<()> {
    io::copy(&mut BufReader::with_capacity(READ_WINDOW_BYTES, File::open(path)?), output).map(drop)
}

/// The length and the checksum of what `fill` writes.
fn summed(output: impl Write, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<(u64, String)> {
    let mut digesting = Digesting { output, digest: XxHash3_128::new(), bytes: 0 };
    fill(&mut digesting).map(|()| (digesting.bytes, format!("{:032x}", digesting.digest.finish_128())))
}

struct Digesting<W> {
    output: W,
    digest: XxHash3_128,
    bytes: u64,
}

impl<W: Write> Write for Digesting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.output.write(bytes)?;
        self.digest.write(&bytes[..length]);
        self.bytes += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

fn sync_folders(root: &Path) -> io::Result<()> {
    let mut folders = WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_type().is_dir());
    folders.try_for_each(|folder| sync_folder(folder?.path()))
}
