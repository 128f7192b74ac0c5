//! The server's own files that `file://` may name.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use crate::types::{Code, Error, Result};

const FILE_NOT_FOUND: Code = Code::new(253_006, "22000");

#[derive(Debug)]
pub struct LocalFile {
    /// Its name as it was found, which a link does not share with its target.
    pub name: String,
    pub real_path: PathBuf,
}

/// The folders of `--files`, less the data folder and the server's private files.
#[derive(Debug)]
pub struct LocalFiles {
    allowed: Vec<PathBuf>,
    hidden: Arc<[PathBuf]>,
}

impl LocalFiles {
    pub(super) fn new(allowed: Vec<PathBuf>, hidden: Arc<[PathBuf]>) -> Self {
        Self { allowed, hidden }
    }

    /// The folder that GET writes into, with its links resolved. It is made if need be.
    pub fn target_folder(&self, path: &str) -> Result<PathBuf> {
        let wanted = Path::new(".").join(path);
        let existing = wanted.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&wanted);
        let missing = wanted.strip_prefix(existing).unwrap_or(&wanted);
        if !missing.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(not_allowed("write", path));
        }
        let folder = self.confine(existing, "write", path)?.join(missing);
        let made = std::fs::create_dir_all(&folder);
        made.map(|()| folder).map_err(|cause| Error::io(format_args!("use the folder 'file://{path}'"), cause))
    }

    /// Where GET puts the file `name`. A link that is there is replaced, not followed.
    pub fn target_file(&self, folder: &Path, name: &str) -> Result<PathBuf> {
        Some(folder.join(name)).filter(|path| !self.hides(path)).ok_or_else(|| not_allowed("write", name))
    }

    /// The files that a path with wildcards names, in order. There is at least one, and they share a folder.
    pub fn matching(&self, pattern: &str) -> Result<Vec<LocalFile>> {
        // Checked before anything is looked for, so that the error does not tell which files exist elsewhere.
        let fixed_part = pattern.split(['*', '?', '[']).next().unwrap_or_default();
        let fixed_part = Path::new(".").join(fixed_part);
        self.confine(
            fixed_part.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&fixed_part),
            "read",
            pattern,
        )?;

        let paths = expand(pattern);
        if paths.is_empty() {
            return Err(Error::new(FILE_NOT_FOUND, format!("File doesn't exist: ['{pattern}']"))
                .with_hint("file:// names files on the server, from its working folder."));
        }
        if !paths.iter().map(|path| path.parent()).all_equal() {
            return Err(Error::new(FILE_NOT_FOUND, format!("'{pattern}' matches files in more than one folder."))
                .with_hint("PUT does not keep folders. Use one PUT for each."));
        }
        paths
            .iter()
            .map(|path| {
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                Ok(LocalFile { name, real_path: self.confine(path, "read", pattern)? })
            })
            .collect()
    }

    /// The path with its links resolved, if it may be used.
    fn confine(&self, path: &Path, action: &str, written: &str) -> Result<PathBuf> {
        let is_within = |real: &Path, folder: &Path| folder.canonicalize().is_ok_and(|folder| real.starts_with(folder));
        let is_allowed =
            |real: &PathBuf| self.allowed.iter().any(|folder| is_within(real, folder)) && !self.hides(real);
        path.canonicalize().ok().filter(is_allowed).ok_or_else(|| not_allowed(action, written))
    }

    fn hides(&self, real_path: &Path) -> bool {
        self.hidden.iter().any(|hidden| real_path.starts_with(hidden))
    }
}

fn not_allowed(action: &str, path: &str) -> Error {
    let text = format!("SQL access control error:\nInsufficient privileges to {action} 'file://{path}'");
    Error::new(Code::ACCESS_DENIED, text).with_hint(
        "file:// reaches only the folders given with --files, and never the data folder or a key or password file.",
    )
}

/// As in a shell, a wildcard passes over names that start with a dot.
fn expand(pattern: &str) -> Vec<PathBuf> {
    if Path::new(pattern).is_file() {
        return vec![pattern.into()];
    }
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let found = glob::glob(pattern).into_iter().flatten().flatten();
    found.filter(|path| path.is_file() && (!is_hidden(path) || is_hidden(Path::new(pattern)))).collect()
}
