//! A server whose disk can fail, and whose power can be cut. `faulty_disk.c` does the failing.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Server, repository};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    FailOnce,
    /// Every write fails from then on.
    FillUp,
    CutPower,
}

const STEP_NAMES: [&str; 5] = ["write", "sync", "rename", "delete", "mkdir"];

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let draft = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap().into_temp_path();
    let mut compiler = Command::new("cc");
    compiler.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o"]).arg(&draft);
    assert!(compiler.arg(repository("tests/integration/faulty_disk.c")).arg("-ldl").status().unwrap().success());
    let library = draft.with_file_name("faulty_disk.so");
    draft.persist(&library).map(|()| library).unwrap()
});

pub fn start(flags: &[&str]) -> Server {
    Server::start_with(|folder, command| {
        let folder = folder.canonicalize().unwrap();
        ["bucket", "data", "synced"].iter().for_each(|name| fs::create_dir(folder.join(name)).unwrap());
        fs::write(folder.join("synced/plan"), [0; 16]).unwrap();
        command.args(["--data", "data", "--test-clock", "--mount", "s3://bucket=bucket"]).env("LD_PRELOAD", &*LIBRARY);
        command.args(flags).env("FAULTS_DATA", folder.join("data")).env("FAULTS_RECORD", folder.join("synced"));
    })
}

/// Counts steps from here, and has the fault come at `step`, where the first is 1.
pub fn plan(server: &Server, fault: Fault, step: u32) {
    let file = File::options().write(true).open(server.folder().join("synced/plan")).unwrap();
    file.write_all_at(&[fault as u32, step, 0, 0].map(u32::to_ne_bytes).concat(), 0).unwrap();
}

/// How many steps there have been, and the kind of the one that met the fault.
pub fn progress(server: &Server) -> (u32, Option<&'static str>) {
    let plan = fs::read(server.folder().join("synced/plan")).unwrap();
    let field = |index: usize| u32::from_ne_bytes(plan[index * 4..][..4].try_into().unwrap());
    (field(2), field(3).checked_sub(1).map(|kind| STEP_NAMES[kind as usize]))
}

/// Kills the server, discards all that it had not synced, and starts it again.
pub fn cut_power(server: &mut Server) {
    server.process.kill();
    let [data, synced, lost, old] = ["data", "synced", "lost", "old"].map(|name| server.folder().join(name));
    let root = format!("{}.dir", data.metadata().unwrap().ino());
    fs::rename(&data, &lost).and_then(|()| fs::rename(&synced, &old)).and_then(|()| fs::create_dir(&synced)).unwrap();
    rebuild(&root, &old, &data, &synced);
    fs::write(synced.join("plan"), [0; 16]).unwrap();
    fs::remove_dir_all(lost).and_then(|()| fs::remove_dir_all(old)).unwrap();
    server.restart();
}

/// Makes `path` from its entry in the `old` record, enters it in the `new` one, and returns its name there.
fn rebuild(entry: &str, old: &Path, path: &Path, new: &Path) -> String {
    let mut contents = fs::read(old.join(entry)).unwrap_or_default();
    let suffix = if entry.ends_with(".dir") { ".dir" } else { "" };
    if suffix.is_empty() {
        fs::write(path, &contents).unwrap();
        fs::hard_link(path, new.join(format!("{}.pin", path.metadata().unwrap().ino()))).unwrap();
    } else {
        fs::create_dir(path).unwrap();
        let listing = String::from_utf8(contents).unwrap();
        let inner = listing.lines().map(|line| line.split_once(' ').unwrap());
        let lines = inner.map(|(entry, name)| format!("{} {name}\n", rebuild(entry, old, &path.join(name), new)));
        contents = lines.collect::<String>().into_bytes();
    }
    let entry = format!("{}{suffix}", path.metadata().unwrap().ino());
    fs::write(new.join(&entry), contents).unwrap();
    entry
}
