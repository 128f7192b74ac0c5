//! Damage is detected, a backup brings everything back, and a folder from an earlier version opens whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::thread;

use itertools::Itertools;

use crate::harness::{Server, Sql, files_under, repository, thawdb};
use crate::workload::{Driver, Step, check, set_up};

pub fn only_file(folder: &Path, pattern: &str) -> PathBuf {
    glob::glob(folder.join(pattern).to_str().unwrap()).unwrap().exactly_one().ok().unwrap().unwrap()
}

pub fn flip_byte(path: &Path, place: impl Fn(&[u8]) -> usize) {
    let mut bytes = fs::read(path).unwrap();
    let at = place(&bytes);
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
}

pub fn command(folder: &Path, arguments: &[&str]) -> Output {
    thawdb(folder).args(arguments).output().unwrap()
}

#[track_caller]
pub fn assert_fails(output: Output, reason: &str) {
    let told = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && told.contains(reason), "{told}");
}

pub fn restored(backup: &Path) -> Server {
    Server::start_with(|folder, server| {
        let output = command(folder, &["restore", backup.to_str().unwrap(), "--data", "data"]);
        assert!(output.status.success(), "{output:?}");
        fs::create_dir(folder.join("bucket")).unwrap();
        server.args(["--data", "data", "--test-clock", "--mount", "s3://bucket=bucket"]);
    })
}

#[test]
fn a_damaged_table_file_is_named_and_gives_no_rows() {
    let mut server = Server::start();
    server.connect().run("CREATE TABLE t AS SELECT RANDOM(1) AS n FROM TABLE(GENERATOR(ROWCOUNT => 50000))");
    let file = only_file(server.folder(), "data/tables/*");
    let (intact, name) = (fs::read(&file).unwrap(), file.file_name().unwrap().to_str().unwrap());
    let damages: [fn(&Path); 5] = [
        |file| flip_byte(file, |_| 100),
        |file| flip_byte(file, |bytes| bytes.len() / 2),
        |file| flip_byte(file, |bytes| bytes.len() - 20),
        |file| fs::write(file, &fs::read(file).unwrap()[..200_000]).unwrap(),
        |file| fs::remove_file(file).unwrap(),
    ];
    for damage in damages {
        damage(&file);
        server.restart();
        for statement in ["SELECT MAX(n) FROM t", "SELECT THAW$VERIFY()", "SELECT THAW$BACKUP('file://copy')"] {
            let error = server.connect().error(statement);
            assert!(error.message().contains(&format!("tables/{name} of table THAWDB.PUBLIC.T")), "{error}");
        }
        fs::write(&file, &intact).and_then(|()| fs::remove_dir_all(server.folder().join("copy"))).unwrap();
    }
    assert_eq!(server.connect().rows("SELECT THAW$VERIFY()"), ["Verified 2 file(s)."]);
}

#[test]
fn damage_to_a_staged_file_or_to_inline_rows_is_detected() {
    let mut server = Server::start();
    server.write("a.csv", "1\n");
    server.connect().run("CREATE TABLE t AS SELECT 'a row to damage' AS s; PUT file://a.csv @%t");
    flip_byte(&only_file(server.folder(), "data/stages/*/*"), |_| 45);
    assert!(server.connect().error("SELECT THAW$VERIFY()").message().contains("a.csv.gz"));

    assert!(server.process.stop("TERM").success());
    let place = |bytes: &[u8]| memchr::memmem::rfind(bytes, b"a row to damage").unwrap();
    let files = ["data/metadata.sqlite", "data/metadata.sqlite-wal"].map(|name| server.folder().join(name));
    rusqlite::Connection::open(&files[0]).unwrap().execute_batch("VACUUM").unwrap();
    assert!(!files[1].exists());
    flip_byte(&files[0], place);
    let output = command(server.folder(), &["run", "--data", "data", "-c", "SELECT * FROM t"]);
    assert_fails(output, "rows of table THAWDB.PUBLIC.T do not match their checksum");
}

#[test]
fn a_backup_under_load_is_of_one_moment() {
    let server = Server::start();
    set_up(&server);
    let (driver, before) = (Driver::of(&server), [Step::Copy(2), Step::Put(3), Step::Append(4), Step::Merge]);
    before.iter().for_each(|step| driver.take(*step).unwrap());
    let meanwhile = [Step::Put(6), Step::Append(7), Step::Compact, Step::Copy(8), Step::Merge, Step::Compact];
    let writer = thread::spawn(move || meanwhile.iter().for_each(|step| driver.take(*step).unwrap()));
    let url = format!("postgresql://postgres@{}/thawdb", server.postgres);
    let output = command(server.folder(), &["backup", "--connect", &url, "it's monday"]);
    assert!(output.status.success(), "{output:?}");
    writer.join().unwrap();

    let copy = restored(&server.folder().join("it's monday"));
    check(&copy, &before.into());
    let (driver, all) = (Driver::of(&copy), BTreeSet::from_iter(before.into_iter().chain(meanwhile)));
    all.iter().for_each(|step| driver.take(*step).unwrap());
    assert_eq!(check(&copy, &all), check(&server, &all));
}

#[test]
fn backup_and_restore_overwrite_nothing_and_refuse_damage() {
    let mut server = Server::start();
    server.connect().run("CREATE TABLE t AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 2000))");
    let folder = server.folder().to_owned();
    assert_fails(command(&folder, &["backup", "--data", "data", "copy"]), "in use by another thawdb process");
    assert!(server.connect().error("SELECT THAW$BACKUP('file://data/copy')").message().contains("privileges"));
    assert!(server.process.stop("TERM").success());
    assert_fails(command(&folder, &["backup", "--data", "nowhere", "copy"]), "not a data folder");
    assert!(command(&folder, &["backup", "--data", "data", "copy"]).status.success());
    assert_fails(command(&folder, &["backup", "--data", "data", "copy"]), "not empty");
    assert_fails(command(&folder, &["restore", "copy", "--data", "data"]), "not empty");
    assert_fails(command(&folder, &["restore", "data", "--data", "new"]), "manifest.json");
    assert_eq!(restored(&folder.join("copy")).connect().rows("SELECT SUM(n) FROM t"), ["1999000"]);

    flip_byte(&only_file(&folder, "copy/tables/*"), |_| 10);
    assert_fails(command(&folder, &["restore", "copy", "--data", "new"]), "does not match its checksum");
    assert!(!folder.join("new").exists());
}

#[test]
fn a_folder_of_each_format_version_opens_whole() {
    let current = fs::read_to_string(Server::start().folder().join("data/format-version")).unwrap();
    assert!(repository(&format!("tests/formats/{}/check.slt", current.trim())).exists());
    for checks in files_under("tests/formats", "slt") {
        crate::sql_files::run_file(&restored(&checks.with_file_name("backup")), &checks, "").unwrap();
    }
}
