//! Starts the scripts that call `thawdb` by its name.

use std::env::{join_paths, split_paths, var_os};
use std::ffi::OsStr;
use std::iter::once;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::thawdb;

/// A program to run in `folder`, with nothing in its environment but a PATH that starts with the binary under test.
pub fn program(name: impl AsRef<OsStr>, folder: &Path) -> Command {
    let binaries = Path::new(thawdb(folder).get_program()).parent().unwrap().to_owned();
    let path = join_paths(once(binaries).chain(split_paths(&var_os("PATH").unwrap()))).unwrap();
    let mut command = Command::new(name);
    command.env_clear().env("PATH", path).current_dir(folder).stdin(Stdio::null());
    command
}
