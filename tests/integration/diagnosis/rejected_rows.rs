//! THAW$REJECTED_ROWS.

use std::fs;

use postgres::Client;
use serde_json::json;
use thawdb::types::limits::{MAX_REJECTED_BYTES, MAX_REJECTED_ROWS_PER_FILE, MAX_REJECTED_TEXT_BYTES};

use super::{connect_as, numbers, start};
use crate::harness::Sql;

const REJECTED: &str = "TABLE(THAW$REJECTED_ROWS('t'))";

fn select(client: &mut Client, items: &str) -> Vec<String> {
    client.rows(&format!("SELECT {items} FROM {REJECTED}"))
}

#[test]
fn those_of_copy_pipes_and_channels_survive_a_crash() {
    let (mut server, mut client) = start();
    server.write("bucket/copy/a.csv", "1\none\n2,3\n");
    client.run("COPY INTO t FROM @lake/copy ON_ERROR = CONTINUE");
    client.run("CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO t FROM @lake/in/");
    server.write("bucket/in/b.csv", "4\n\"=1+1\"\n");
    client.run("SELECT THAW$SETTLE()");
    let channel = "databases/thawdb/schemas/public/pipes/t-streaming/channels/left";
    let opened = server.request("PUT", &format!("/v2/streaming/{channel}")).json(&json!({})).ok();
    let token = opened["next_continuation_token"].as_str().unwrap();
    for _ in 0..2 {
        let path = format!("/v2/streaming/data/{channel}/rows?continuationToken={token}&requestId=same");
        server.request("POST", &path).body("{\"n\": 5}\n{\"n\": \"x\"}\n").ok();
    }
    server.restart();
    let mut client = server.connect();
    assert_eq!(numbers(&mut client, "t"), "1 5");
    assert_eq!(
        select(&mut client, "pipe_name, channel_name, file_name, line, raw_text"),
        [
            "NULL NULL copy/a.csv 2 one",
            "NULL NULL copy/a.csv 3 2,3",
            "P NULL in/b.csv 2 \"=1+1\"",
            "T-STREAMING LEFT NULL 2 {\"n\": \"x\"}"
        ]
    );
    let first = &select(&mut client, "column_name, error, rejected_at <= CURRENT_TIMESTAMP()")[0];
    assert_eq!(first, "\"T\"[\"N\":1] Numeric value 'one' is not recognized t");
}

#[test]
fn they_commit_with_their_load_and_go_with_the_tables_rows() {
    let (server, mut client) = start();
    server.write("bucket/a.csv", "1\none\n");
    client.error("COPY INTO t FROM @lake");
    client.run(
        "COPY INTO t FROM @lake VALIDATION_MODE = RETURN_ERRORS; BEGIN; COPY INTO t FROM @lake ON_ERROR = CONTINUE",
    );
    assert_eq!(select(&mut client, "raw_text"), ["one"]);
    assert_eq!(select(&mut server.connect(), "COUNT(*)"), ["0"]);
    client.run("ROLLBACK");
    assert_eq!(select(&mut client, "COUNT(*)"), ["0"]);

    // Two transactions that overlap keep each other's rows.
    server.write("bucket/b.csv", "two\n");
    client.run("BEGIN; COPY INTO t FROM @lake/a ON_ERROR = CONTINUE");
    server.connect().run("COPY INTO t FROM @lake/b ON_ERROR = SKIP_FILE");
    client.run("COMMIT");
    assert_eq!(select(&mut client, "raw_text"), ["two", "one"]);
    client.run("TRUNCATE TABLE t");
    assert_eq!(select(&mut client, "COUNT(*)"), ["0"]);
}

#[test]
fn they_are_for_those_who_may_read_the_table() {
    let (server, mut client) = start();
    server.write("bucket/a.csv", "secret\n");
    client.run("COPY INTO t FROM @lake ON_ERROR = CONTINUE");
    let (mut etl, query) = (connect_as(&server, "etl"), format!("SELECT raw_text FROM {REJECTED}"));
    assert!(etl.error(&query).message().contains("does not exist or not authorized"));
    client.run("GRANT INSERT ON TABLE t TO ROLE etl");
    assert!(etl.error(&query).message().contains("Insufficient privileges"));
    client.run("GRANT SELECT ON TABLE t TO ROLE etl");
    assert_eq!(etl.rows(&query), ["secret"]);
}

#[test]
fn a_large_file_keeps_its_first_and_a_long_row_its_start() {
    let (server, mut client) = start();
    let lines = (1..=400_000).map(|line| if line % 200 == 0 { "bad\n".to_owned() } else { format!("{line:020}\n") });
    server.write("bucket/large.csv", lines.collect::<String>());
    client.run("COPY INTO t FROM @lake ON_ERROR = CONTINUE");
    let kept = MAX_REJECTED_ROWS_PER_FILE;
    assert_eq!(
        select(&mut client, "COUNT(DISTINCT line), COUNT(*), MAX(line)"),
        [format!("{kept} {kept} {}", kept * 200)]
    );

    server.write("bucket/long.csv", "é".repeat(MAX_REJECTED_TEXT_BYTES));
    client.run("TRUNCATE TABLE t; COPY INTO t FROM @lake/long ON_ERROR = CONTINUE");
    assert_eq!(select(&mut client, "raw_text"), [format!("{}...", "é".repeat(MAX_REJECTED_TEXT_BYTES / 2))]);
}

#[test]
fn the_oldest_make_room_and_the_data_folder_stops_growing() {
    let (mut server, _) = start();
    let mut sizes = Vec::new();
    for round in 0..3 {
        let mut client = server.connect();
        for file in 0..8 {
            server.write("bucket/bad.csv", format!("{round}-{file}{}\n", "x".repeat(1000)).repeat(500));
            client.run("COPY INTO t FROM @lake ON_ERROR = CONTINUE");
        }
        server.restart();
        let summary = "MIN(LEFT(raw_text, 1)), MAX(LEFT(raw_text, 3)), SUM(LENGTH(raw_text) + LENGTH(error))";
        let summary = select(&mut server.connect(), summary).remove(0);
        let bytes: usize = summary.strip_prefix(&format!("{round} {round}-7 ")).unwrap().parse().unwrap();
        assert!((MAX_REJECTED_BYTES / 2..MAX_REJECTED_BYTES).contains(&bytes), "{summary}");
        assert!(server.process.stop("TERM").success());
        sizes.push(fs::metadata(server.folder().join("data/metadata.sqlite")).unwrap().len());
        server.restart();
    }
    assert!(sizes[2] < sizes[1] + sizes[1] / 10, "{sizes:?}");
}
