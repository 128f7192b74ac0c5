//! What leaves the repository: the crate's package and the container's image.

#[cfg(target_os = "linux")]
mod container;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use regex::Regex;

use crate::harness::{files_under, repository};

/// What the build may embed, from the repository's root. Paths reach `include_str!` through other macros, so this is
/// all of `src/`, and whatever a source file that embeds anything names in another folder.
fn embedded_files() -> Vec<PathBuf> {
    let outward_path = Regex::new(r#""(\.\./[^"]*)""#).unwrap();
    let mut files = files_under("src", "*");
    for source in files_under("src", "rs") {
        let code = fs::read_to_string(&source).unwrap();
        if code.contains("include_str!") || code.contains("include_bytes!") {
            assert!(!code.contains("CARGO_MANIFEST_DIR"), "cannot tell what {source:?} embeds");
            files.extend(outward_path.captures_iter(&code).map(|path| source.with_file_name(&path[1])));
        }
    }
    let root = repository("").canonicalize().unwrap();
    files.iter().map(|file| file.canonicalize().unwrap().strip_prefix(&root).unwrap().to_owned()).collect()
}

#[test]
fn the_package_holds_every_embedded_file() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["package", "--list", "--allow-dirty", "--frozen"]).current_dir(repository(""));
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let packaged: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().map(PathBuf::from).collect();
    for file in embedded_files() {
        assert!(packaged.contains(&file), "`include` in Cargo.toml leaves out {file:?}");
    }
}

#[test]
fn the_image_is_built_with_every_embedded_file() {
    let has_line = |file, line: String| fs::read_to_string(repository(file)).unwrap().lines().any(|it| it == line);
    for file in embedded_files() {
        let folder = file.iter().next().unwrap().display();
        assert!(has_line(".dockerignore", format!("!{folder}")), ".dockerignore leaves out {file:?}");
        assert!(has_line("docker/Dockerfile", format!("COPY {folder} {folder}")), "the Dockerfile leaves out {file:?}");
    }
}
