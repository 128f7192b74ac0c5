//! `--storage`, with a mounted folder for the object store. `tests/clients/test_stages_s3.py` has it on S3, and `faults`
//! and `sql_files` run under it too.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::harness::{Server, Sql, WITH_STORAGE, wait_until};
use crate::safekeeping::{assert_fails, command, flip_byte, only_file, restored};
use crate::workload::{Driver, Step, check, set_up};

const STEPS: [Step; 4] = [Step::Copy(2), Step::Put(4), Step::Append(6), Step::Merge];
const NUMBERS: &str =
    "CREATE TABLE t DATA_RETENTION_TIME_IN_DAYS = 0 AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 2000))";

fn files_in(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = WalkDir::new(folder).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

fn bytes_in(folder: &Path) -> u64 {
    files_in(folder).iter().flat_map(fs::metadata).map(|metadata| metadata.len()).sum()
}

/// Objects are deleted some time after a commit.
#[track_caller]
fn wait_for_objects(server: &Server, count: usize) {
    let mut client = server.connect();
    wait_until("only the objects in use are left", || {
        client.run("CREATE OR REPLACE SEQUENCE nudge");
        // One more marks the folder's place.
        files_in(&server.folder().join("depot")).len() == count + 1
    });
}

fn loaded(server: Server) -> Server {
    set_up(&server);
    STEPS.iter().for_each(|step| Driver::of(&server).take(*step).unwrap());
    server
}

#[test]
fn the_data_folder_holds_no_content_beyond_the_cache() {
    let mut server = Server::start_also(&[&WITH_STORAGE[..], &["--storage-cache", "1MiB"]].concat());
    let summary = "SELECT COUNT(*), HASH_AGG(s) FROM";
    server.connect().run(
        "CREATE TABLE t AS SELECT SHA2(SEQ4(), 512) AS s FROM TABLE(GENERATOR(ROWCOUNT => 40000));
         COPY INTO @%t FROM t FILE_FORMAT = (COMPRESSION = NONE)",
    );
    let expected = server.connect().rows(&format!("{summary} t"));
    server.restart();
    let mut client = server.connect();
    client.run("CREATE TABLE u LIKE t; COPY INTO u FROM @%t");
    assert_eq!(
        [client.rows(&format!("{summary} t")), client.rows(&format!("{summary} u"))],
        [expected.clone(), expected]
    );
    assert_eq!(client.rows(r#"LIST @%t ->> SELECT SUM("size") >= 40000 * 129 FROM $1"#), ["t"]);

    let [depot, tables, stages, cache] =
        ["depot", "data/tables", "data/stages", "data/scratch"].map(|name| bytes_in(&server.folder().join(name)));
    assert!(
        depot > 8 << 20 && tables == 0 && stages < 1000 && (1..=1 << 20).contains(&cache),
        "{depot} {stages} {cache}"
    );
}

#[test]
fn an_object_goes_when_nothing_names_it() {
    let mut server = Server::start_also(&WITH_STORAGE);
    ["a.csv", "b.csv", "c.csv"].iter().for_each(|name| server.write(name, "1\n"));
    let mut client = server.connect();
    client.run(&format!("{NUMBERS}; CREATE TABLE u CLONE t; CREATE STAGE s; PUT file://*.csv @s; PUT file://a.csv @s"));
    wait_for_objects(&server, 4);
    server.write("a.csv", "2\n");
    client.run("PUT file://a.csv @s OVERWRITE = TRUE; REMOVE @s/b; DROP TABLE t");
    wait_for_objects(&server, 3);
    assert_eq!(client.rows("SELECT $1 FROM @s ORDER BY 1"), ["1", "2"]);

    fs::write(only_file(server.folder(), "depot/thawdb/thawdb-storage/*/tables").join("left-by-a-crash.parquet"), "x")
        .unwrap();
    server.restart();
    wait_for_objects(&server, 3);
    assert_eq!(server.connect().rows("SELECT SUM(n) FROM u"), ["1999000"]);
    server.connect().run("DROP STAGE s; ALTER TABLE u SET DATA_RETENTION_TIME_IN_DAYS = 0; DROP TABLE u");
    server.connect().run("SELECT THAW$ADVANCE_CLOCK('2 days')");
    wait_for_objects(&server, 0);
}

#[test]
fn a_folder_moves_into_the_store_and_a_backup_brings_it_out() {
    let mut server = loaded(Server::start());
    let rows = check(&server, &STEPS.into());
    server.restart_also(&WITH_STORAGE);
    assert_eq!(bytes_in(&server.folder().join("data/tables")), 0);
    assert_eq!(check(&server, &STEPS.into()), rows);

    server.connect().run("SELECT THAW$BACKUP('file://copy')");
    let copy = restored(&server.folder().join("copy"));
    assert_eq!(check(&copy, &STEPS.into()), rows);
    assert_eq!(copy.connect().rows("SELECT COUNT(*) FROM @inbox"), ["1100"]);
}

#[test]
fn a_folder_opens_only_with_its_own_objects() {
    let mut server = Server::start_also(&WITH_STORAGE);
    server.connect().run(NUMBERS);
    assert!(server.process.stop("TERM").success());
    let run = |flags: &[&str]| command(server.folder(), &[&["run", "-c", "SELECT SUM(n) FROM t"], flags].concat());
    assert_fails(run(&["--data", "data"]), "needs --storage");
    assert_fails(run(&["--data", "data", "--storage", "s3://depot/thawdb"]), "no --remote allows it");
    assert_fails(
        run(&["--data", "data", "--storage", "s3://depot/other", "--mount", "s3://depot=depot"]),
        "has no files in",
    );
    assert_fails(run(&WITH_STORAGE), "--storage needs --data");
    // Another folder may share the URL, and a store may move.
    assert_fails(run(&[&WITH_STORAGE[..], &["--data", "second"]].concat()), "does not exist");
    let moved = run(&["--data", "data", "--storage", "gcs://moved", "--mount", "gcs://moved=depot/thawdb"]);
    assert!(String::from_utf8_lossy(&moved.stdout).contains("1999000"), "{moved:?}");
}

#[test]
fn damage_in_the_store_is_found_behind_the_cache() {
    let mut server = Server::start_also(&WITH_STORAGE);
    server.write("a.csv", "1\n");
    server.connect().run(&format!("{NUMBERS}; PUT file://a.csv @%t; SELECT MAX(n % 7) FROM t; SELECT $1 FROM @%t"));
    let table_file = only_file(server.folder(), "depot/thawdb/thawdb-storage/*/tables/*");
    flip_byte(&table_file, |_| 10);
    fs::remove_file(only_file(server.folder(), "depot/thawdb/thawdb-storage/*/stages/*")).unwrap();
    let report = server.connect().error("SELECT THAW$VERIFY()").message().to_owned();
    assert!(["THAWDB.PUBLIC.T", "checksum", "a.csv.gz", "missing"].iter().all(|it| report.contains(it)), "{report}");

    server.restart();
    assert!(server.connect().error("SELECT SUM(n) FROM t").message().contains("does not match its checksum"));
    flip_byte(&table_file, |_| 10);
    assert_eq!(server.connect().rows("SELECT SUM(n) FROM t"), ["1999000"]);
}

#[test]
fn a_pipe_keeps_its_queue_while_the_store_fails() {
    let server = Server::start_also(&WITH_STORAGE);
    server.write("a.csv", "1\n");
    let mut client = server.connect();
    client.run("CREATE TABLE t (n INT); CREATE STAGE s; PUT file://a.csv @s; CREATE PIPE p AS COPY INTO t FROM @s");
    let [depot, away] = ["depot", "away"].map(|name| server.folder().join(name));
    fs::rename(&depot, &away).unwrap();
    client.run("ALTER PIPE p REFRESH");
    wait_until("the pipe stalls", || client.rows("SELECT SYSTEM$PIPE_STATUS('p')")[0].contains("STALLED"));
    fs::rename(away, depot).unwrap();
    wait_until("the file is loaded", || client.rows("SELECT * FROM t") == ["1"]);
}

#[test]
fn lost_metadata_costs_no_file() {
    for flags in [&[][..], &WITH_STORAGE] {
        let mut server = Server::start_also(flags);
        server.connect().run(NUMBERS);
        assert!(server.process.stop("TERM").success());
        let [metadata, aside] = ["data/metadata.sqlite", "aside"].map(|name| server.folder().join(name));
        rusqlite::Connection::open(&metadata).unwrap().execute_batch("VACUUM").unwrap();
        fs::rename(&metadata, &aside).unwrap();
        for _ in 0..2 {
            let output = command(server.folder(), &[&["run", "--data", "data", "-c", "SELECT 1"], flags].concat());
            assert_fails(output, "metadata.sqlite is missing or empty");
        }
        fs::rename(aside, metadata).unwrap();
        server.restart();
        assert_eq!(server.connect().rows("SELECT SUM(n) FROM t"), ["1999000"]);
    }
}

#[test]
fn no_stage_reaches_the_objects() {
    let server = Server::start_also(&WITH_STORAGE);
    server.write("depot/thawdb/other.csv", "1\n");
    let mut client = server.connect();
    server.write("depot/thawdb/thawdb-storage/another-folder/tables/its.parquet", "x");
    client.run(&format!("{NUMBERS}; CREATE STAGE everything URL = 's3://depot'"));
    assert_eq!(client.rows("REMOVE @everything"), ["s3://depot/thawdb/other.csv removed"]);
    client.run("SELECT THAW$VERIFY()");
}
