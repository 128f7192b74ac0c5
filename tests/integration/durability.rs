//! What has been committed survives the end of the process, whenever that comes.

use std::thread;
use std::time::Duration;

use itertools::Itertools;
use postgres::Client;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::harness::{Server, Sql};

const LOAD_HISTORY: &str = "TABLE(INFORMATION_SCHEMA.COPY_HISTORY(
    TABLE_NAME => 'landed', START_TIME => DATEADD(day, -10, CURRENT_TIMESTAMP())))";

#[test]
fn tables_deletions_and_streams_survive() {
    for inline_rows in [0, 1000] {
        let mut server = Server::start();
        server.connect().run(&format!(
            "ALTER SESSION SET THAW_INLINE_ROWS = {inline_rows};
             CREATE TABLE t (id INT, total NUMBER(10,2), at_time TIMESTAMP_TZ, tags VARIANT);
             INSERT INTO t SELECT $1, $1 / 4, '9999-12-31 10:00:00 +05:30', [$1] FROM VALUES (1), (2), (3);
             CREATE STREAM changes ON TABLE t;
             DELETE FROM t WHERE id = 1;
             UPDATE t SET total = 9 WHERE id = 2;
             CREATE TABLE gone (a INT); DROP TABLE gone"
        ));
        let mut uncommitted = server.connect();
        uncommitted.run("BEGIN; DELETE FROM t");
        server.restart();

        let mut client = server.connect();
        let rows = ["2 9.00 9999-12-31 10:00:00+05:30 [2]", "3 0.75 9999-12-31 10:00:00+05:30 [3]"];
        assert_eq!(client.rows("SELECT * FROM t ORDER BY id"), rows);
        let changes = "SELECT id, total, METADATA$ACTION, METADATA$ISUPDATE FROM changes ORDER BY 1, 3";
        assert_eq!(client.rows(changes), ["1 0.25 DELETE f", "2 0.50 DELETE t", "2 9.00 INSERT t"]);
        assert!(client.error("SELECT * FROM gone").message().contains("does not exist"));
        client.run("INSERT INTO t (id) SELECT 4 FROM changes WHERE id = 1");
        server.restart();

        assert_eq!(server.connect().rows(changes), ["4 NULL INSERT f"]);
    }
}

#[test]
fn sequences_never_repeat() {
    let mut server = Server::start();
    server.connect().run("CREATE SEQUENCE s; CREATE TABLE t (id INT AUTOINCREMENT, drawn INT)");
    for _ in 0..3 {
        server.connect().run("INSERT INTO t (drawn) VALUES (s.NEXTVAL), (s.NEXTVAL)");
        server.restart();
    }
    assert_eq!(server.connect().rows("SELECT COUNT(DISTINCT id), COUNT(DISTINCT drawn) FROM t"), ["6 6"]);
    let through_variable = "SET v = (SELECT s.NEXTVAL); SELECT $v";
    let drawn = server.connect().rows(through_variable);
    server.restart();
    assert_ne!(server.connect().rows(through_variable), drawn);
}

#[test]
fn the_clock_keeps_its_offset() {
    let mut server = Server::start();
    server.connect().run("CREATE TABLE t AS SELECT SYSDATE() AS began; SELECT THAW$ADVANCE_CLOCK('30 days')");
    server.restart();
    assert_eq!(server.connect().rows("SELECT FLOOR(DATEDIFF(hour, began, SYSDATE()) / 24) FROM t"), ["30"]);
}

#[test]
fn a_loaded_file_is_still_skipped() {
    let mut server = Server::start();
    server.write("bucket/a.csv", "1\n2\n");
    server.connect().run("CREATE TABLE landed (id INT); CREATE STAGE s URL = 's3://bucket/'; COPY INTO landed FROM @s");
    assert!(server.process.stop("TERM").success());
    server.restart();

    let mut client = server.connect();
    assert_eq!(client.rows("COPY INTO landed FROM @s"), ["Copy executed with 0 files processed."]);
    assert_eq!(client.rows(&format!("SELECT file_name, row_count FROM {LOAD_HISTORY}")), ["a.csv 2"]);
    assert_eq!(client.rows("SELECT COUNT(*) FROM landed"), ["2"]);
}

/// Counts how often each row arrives, so that one applied twice shows.
const MERGE: &str = "
    MERGE INTO applied a USING (SELECT id, COUNT(*) AS times FROM arrivals GROUP BY id) s ON a.id = s.id
    WHEN MATCHED THEN UPDATE SET times = a.times + s.times
    WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.times)";

#[test]
fn every_row_arrives_exactly_once_across_kills() {
    let mut server = Server::start();
    server.connect().run(
        "CREATE TABLE landed (id INT); CREATE TABLE applied (id INT, times INT);
         CREATE STREAM arrivals ON TABLE landed;
         CREATE STAGE inbox URL = 's3://bucket/';
         CREATE PIPE feed AUTO_INGEST = TRUE AS COPY INTO landed FROM @inbox",
    );
    let mut random = StdRng::seed_from_u64(1);
    let (mut files, mut rows) = (0, 0);
    for _ in 0..8 {
        let mut merger = server.connect();
        let merging = thread::spawn(move || (0..10_000).find_map(|_| merger.batch_execute(MERGE).err()));
        for _ in 0..random.random_range(2..8) {
            // Small loads are kept in the metadata file, and larger ones in Parquet.
            let count = if random.random() { 3 } else { 2500 };
            server.write(&format!("bucket/{files}.csv"), (rows..rows + count).join("\n"));
            (files, rows) = (files + 1, rows + count);
            // No result is awaited here. The pause chooses the moment of the kill.
            thread::sleep(Duration::from_millis(random.random_range(0..200)));
        }
        server.restart();
        let end = merging.join().unwrap().expect("the kill to end the merging");
        assert!(end.as_db_error().is_none(), "{end:?}");
        assert_consistent(&mut server.connect());
    }

    let mut client = server.connect();
    client.run(&format!("SELECT THAW$SETTLE(); {MERGE}"));
    assert_eq!(assert_consistent(&mut client), rows);
    assert_eq!(client.rows("SELECT COUNT(*), MAX(id) + 1 FROM applied"), [format!("{rows} {rows}")]);
    assert_eq!(client.rows(&format!("SELECT COUNT(*) FROM {LOAD_HISTORY}")), [files.to_string()]);
}

/// Checks in one snapshot that the table, its load history and the stream's two sides agree, and returns the count.
fn assert_consistent(client: &mut Client) -> usize {
    let counts = client.rows(&format!(
        "SELECT (SELECT COUNT(*) FROM landed),
                (SELECT COUNT(DISTINCT id) FROM landed),
                (SELECT COALESCE(SUM(row_count), 0) FROM {LOAD_HISTORY}),
                (SELECT COALESCE(SUM(times), 0) FROM applied) + (SELECT COUNT(*) FROM arrivals),
                (SELECT COUNT(*) FROM (SELECT id FROM applied UNION SELECT id FROM arrivals))"
    ));
    let count = counts[0].split(' ').all_equal_value().unwrap_or_else(|_| panic!("the counts differ: {counts:?}"));
    count.parse().unwrap()
}
