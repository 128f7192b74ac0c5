//! THAW$EXPLAIN_PIPE.

use postgres::Client;

use super::{Explanation, advance, connect_as, numbers, start};
use crate::harness::Sql;

const PIPE: &str = "CREATE OR REPLACE PIPE p AUTO_INGEST = TRUE AS COPY INTO t FROM @lake/in/";

#[track_caller]
fn explain(client: &mut Client) -> Explanation {
    Explanation::of(client, "THAW$EXPLAIN_PIPE('p')")
}

#[test]
fn every_file_has_a_state_and_its_fix_loads_it_once() {
    let (server, mut client) = start();
    server.write("bucket/in/before.csv", "1\n");
    client.run(&format!("{PIPE} PATTERN = '.*[.]csv'"));
    let files = [
        ("in/good.csv", "2\n"),
        ("in/changed.csv", "3\n"),
        ("in/mixed.csv", "4\nfour\n5\n"),
        ("in/corrected.csv", "six\n"),
        ("in/upper.CSV", "7\n"),
        ("in/.draft.csv", "8\n"),
        ("other/far.csv", "9\n"),
    ];
    files.iter().for_each(|(path, text)| server.write(&format!("bucket/{path}"), text));
    client.run("SELECT THAW$SETTLE()");
    for (name, text) in [("changed", "10\n"), ("corrected", "6\n"), ("good", "2\n")] {
        server.write(&format!("bucket/in/{name}.csv"), text);
    }
    let found = explain(&mut client).expect(&[
        "in/.draft.csv HIDDEN",
        "in/before.csv BEFORE_PIPE",
        "in/changed.csv CHANGED",
        "in/corrected.csv CHANGED",
        "in/good.csv LOADED",
        "in/mixed.csv FAILED",
        "in/upper.CSV PATTERN_MISMATCH",
        "other/far.csv OUTSIDE_PATH",
    ]);
    assert_eq!(found.0[1][3], "ALTER PIPE THAWDB.PUBLIC.P REFRESH PREFIX = 'before.csv'");
    assert_eq!(found.0[4][3], "NULL");
    let found = found.saying(2, "whose rows stay").saying(5, "at line 2").saying(5, "'four'").saying(6, "another case");
    found.mend_all_twice(&mut client);
    client.run("ALTER PIPE p REFRESH; SELECT THAW$SETTLE()");
    assert_eq!(numbers(&mut client, "t"), "1 2 3 4 5 6 7 8 9 10");

    let after = explain(&mut client);
    let unfinished: Vec<_> = after.states().into_iter().filter(|state| !state.ends_with(" LOADED")).collect();
    assert_eq!(unfinished, ["in/mixed.csv PARTIALLY_LOADED"]);
    let rejected = client.rows(after.fixes()[0]);
    assert!(!rejected.is_empty() && rejected.iter().all(|row| row.ends_with(" four")), "{rejected:?}");
}

#[test]
fn a_file_in_another_format_is_loaded_in_that() {
    let (server, mut client) = start();
    client.run(&format!(
        "CREATE OR REPLACE TABLE t (n INT, city STRING, amount NUMBER(5, 2)); CREATE FILE FORMAT headed SKIP_HEADER = 1;
         {PIPE} FILE_FORMAT = headed"
    ));
    let utf16 = "\u{feff}n\tcity\tamount\r\n5\tKöln\t5.5\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    server.write("bucket/in/a", "n;city;amount\n1;Oslo;1.5\n2;Rome;2.5\n");
    server.write("bucket/in/b", "n,city,amount\n3,\"Bern\",3.5\n4,\"Paris, Texas\",4.5\n");
    server.write("bucket/in/c", utf16.collect::<Vec<_>>());
    server.write("bucket/in/d", "n;city;amount\n6;Graz;6,5\n7;Linz;7,25\n");
    let found = explain(&mut client).expect(&["in/a FAILED", "in/b FAILED", "in/c FAILED", "in/d FAILED"]);
    found.saying(0, "FIELD_DELIMITER = ';'").saying(1, "FIELD_OPTIONALLY_ENCLOSED_BY").mend_all_twice(&mut client);
    assert_eq!(
        client.rows("SELECT * FROM t ORDER BY n"),
        [
            "1 Oslo 1.50",
            "2 Rome 2.50",
            "3 Bern 3.50",
            "4 Paris, Texas 4.50",
            "5 Köln 5.50",
            "6 Graz 6.50",
            "7 Linz 7.25"
        ]
    );
}

#[test]
fn names_in_a_fix_stay_names() {
    let (server, mut client) = start();
    let names = ["it's", "back\\slash", "a b;--", "$$ ->> \"x\"", "über\n%"];
    client.run(
        r#"CREATE TABLE "TABLE" ("o'k ""n""" INT, other INT DEFAULT 0); CREATE STAGE "my/ 'stage" URL = 's3://bucket/it''s';
           CREATE FILE FORMAT "a 'format" SKIP_HEADER = 1"#,
    );
    for (index, name) in names.iter().enumerate() {
        server.write(&format!("bucket/it's/in put/{name}"), format!("n\n{index}\n"));
        server.write(&format!("bucket/it's/{name}"), format!("n\n{}\n", index + 5));
    }
    client.run(
        r#"CREATE PIPE "p'1" AS COPY INTO "TABLE" ("o'k ""n""") FROM (SELECT s.$1::INT * 10 FROM '@"my/ ''stage"/in put' s)
           FILE_FORMAT = "a 'format""#,
    );
    let found = Explanation::of(&mut client, r#"THAW$EXPLAIN_PIPE('"p''1"')"#);
    assert_eq!(found.fixes().len(), 10);
    found.mend_all_twice(&mut client);
    assert_eq!(numbers(&mut client, r#"(SELECT $1 AS n FROM "TABLE")"#), "0 10 20 30 40 50 60 70 80 90");

    server.write("bucket/json/a", r#"{"n": 1}"#);
    client.run(
        r#"CREATE TABLE u (n INT, "the) file" STRING); CREATE STAGE documents URL = 's3://bucket/json/';
           CREATE PIPE p AS COPY INTO u FROM @documents FILE_FORMAT = (TYPE = JSON)
           MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE INCLUDE_METADATA = ('the) file' = METADATA$FILENAME);
           ALTER PIPE p SET PIPE_EXECUTION_PAUSED = TRUE"#,
    );
    explain(&mut client).mend_all_twice(&mut client);
    assert_eq!(client.rows("SELECT * FROM u"), ["1 json/a"]);
}

#[test]
fn a_fix_leaves_alone_what_an_earlier_pipe_loaded() {
    let (server, mut client) = start();
    server.write("bucket/in/a", "1\n");
    client.run(PIPE);
    server.write("bucket/in/a2", "2\n");
    client.run(&format!("SELECT THAW$SETTLE(); {PIPE}"));
    let found = explain(&mut client).expect(&["in/a BEFORE_PIPE", "in/a2 LOADED"]).saying(1, "An earlier pipe");
    found.mend_all_twice(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1 2");
}

#[test]
fn files_too_old_for_refresh_are_copied_without_the_stages_purge_or_force() {
    let (_server, mut client) = start();
    client.run(
        "CREATE STAGE tray COPY_OPTIONS = (PURGE = TRUE FORCE = TRUE); COPY INTO @tray/first FROM (SELECT 1) SINGLE = TRUE;
         COPY INTO t FROM @tray; COPY INTO @tray/old FROM (SELECT 2) SINGLE = TRUE; CREATE PIPE p AS COPY INTO t FROM @tray",
    );
    advance(&mut client, "70 days");
    client.run("COPY INTO @tray/new FROM (SELECT 3) SINGLE = TRUE");
    explain(&mut client).expect(&["new NOT_ANNOUNCED", "old BEFORE_PIPE"]).mend_all_twice(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1 2 3");
    // By now the pipe has forgotten the path, but the table has not.
    advance(&mut client, "70 days");
    explain(&mut client).expect(&["new LOADED", "old LOADED"]).needs_no_fix();
    advance(&mut client, "300 days");
    client.run("COPY INTO @tray/last FROM (SELECT 4) SINGLE = TRUE; ALTER PIPE p REFRESH");
    explain(&mut client).expect(&["last LOADED", "new UNCERTAIN", "old LOADED"]).needs_no_fix();
}

#[test]
fn a_paused_pipe_is_resumed_in_the_way_that_it_needs() {
    let (server, mut client) = start();
    client.run(&format!("{PIPE}; ALTER SCHEMA public SET PIPE_EXECUTION_PAUSED = TRUE"));
    explain(&mut client).expect(&["NULL PAUSED"]);
    server.write("bucket/in/a", "1\n");
    explain(&mut client).expect(&["in/a PAUSED"]).saying(0, "on the schema").mend_all_twice(&mut client);
    client.run("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = TRUE");
    server.write("bucket/in/b", "2\n");
    advance(&mut client, "15 days");
    explain(&mut client).expect(&["in/a LOADED", "in/b PAUSED"]).saying(1, "stale").mend_all_twice(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1 2");
}

#[test]
fn files_follow_what_happens_to_the_table() {
    let (server, mut client) = start();
    client.run(PIPE);
    server.write("bucket/in/a", "1\n");
    client.run("SELECT THAW$SETTLE(); TRUNCATE TABLE t");
    explain(&mut client).expect(&["in/a TRUNCATED"]).mend_all_twice(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1");
    client.run("CREATE OR REPLACE TABLE t (n INT)");
    explain(&mut client).expect(&["in/a TABLE_REPLACED"]).mend_all_twice(&mut client);
    client.run("DROP TABLE t");
    server.write("bucket/in/b", "2\n");
    explain(&mut client).expect(&["in/a STOPPED", "in/b STOPPED"]).mend(&mut client);
    explain(&mut client).expect(&["in/a LOADED", "in/b PASSED_OVER"]).mend_all_twice(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1 2");
}

#[test]
fn a_pipe_whose_stage_was_replaced_is_created_again() {
    let (server, mut client) = start();
    client.run(&format!("{PIPE} PATTERN = '[a-z]' FILE_FORMAT = (SKIP_HEADER = 1)"));
    server.write("bucket/in/a", "n\n1\n");
    client.run("SELECT THAW$SETTLE(); DROP STAGE lake");
    explain(&mut client).expect(&["NULL STOPPED"]).saying(0, "its stage was dropped").needs_no_fix();
    client.run("CREATE STAGE lake URL = 's3://bucket/'");
    server.write("bucket/in/b", "n\n2\n");
    explain(&mut client).expect(&["NULL STOPPED"]).mend(&mut client);
    server.write("bucket/in/c", "n\n3\n");
    explain(&mut client).expect(&["in/a LOADED", "in/b BEFORE_PIPE", "in/c LOADED"]).mend_all_twice(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1 2 3");
}

#[test]
fn a_file_that_was_announced_too_early_or_is_anothers() {
    let (server, mut client) = start();
    client.run(
        "CREATE PIPE p AS COPY INTO t FROM @lake/in/;
         CREATE TABLE u (n INT); CREATE PIPE q AUTO_INGEST = TRUE AS COPY INTO u FROM @lake/out/",
    );
    server.write("bucket/out/b", "2\n");
    let request = server.request("POST", "/v1/data/pipes/THAWDB.PUBLIC.P/insertFiles");
    request.header("Content-Type", "text/plain").body("in/a").ok();
    explain(&mut client).expect(&["in/a MISSING", "out/b OUTSIDE_PATH"]).saying(1, "PUBLIC.Q").needs_no_fix();
    server.write("bucket/in/a", "1\n");
    explain(&mut client).expect(&["in/a FAILED", "out/b OUTSIDE_PATH"]).mend_all_twice(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1");
}

#[test]
fn an_invalid_copy_and_a_streaming_pipe_are_told_as_such() {
    let (server, mut client) = start();
    client.run(&format!("CREATE FILE FORMAT plain; {PIPE} FILE_FORMAT = plain; DROP FILE FORMAT plain"));
    server.write("bucket/in/a", "1\n");
    explain(&mut client).expect(&["in/a STALLED"]).saying(0, "PLAIN' does not exist");
    client
        .run("CREATE OR REPLACE PIPE p AS COPY INTO t FROM (SELECT $1:n FROM TABLE(DATA_SOURCE(TYPE => 'STREAMING')))");
    explain(&mut client).expect(&["NULL STREAMING"]).needs_no_fix();
    assert!(client.error("SELECT * FROM TABLE(THAW$EXPLAIN_PIPE())").message().contains("needs the name"));
}

#[test]
fn privileges_are_explained_and_apply() {
    let (server, mut client) = start();
    client.run(
        "GRANT INSERT ON TABLE t TO ROLE etl; GRANT USAGE ON STAGE lake TO ROLE etl; CREATE ROLE watcher;
         GRANT USAGE ON DATABASE thawdb TO ROLE watcher; GRANT USAGE ON SCHEMA public TO ROLE watcher",
    );
    connect_as(&server, "etl").run(PIPE);
    client.run("GRANT ROLE etl TO ROLE accountadmin; REVOKE INSERT ON TABLE t FROM ROLE etl");
    server.write("bucket/in/a", "1\n");
    explain(&mut client).expect(&["in/a MISSING_PRIVILEGE"]).saying(0, "INSERT ON TABLE").mend_all_twice(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1");

    let (mut watcher, query) = (connect_as(&server, "watcher"), "SELECT state FROM TABLE(THAW$EXPLAIN_PIPE('p'))");
    assert!(watcher.error(query).message().contains("Pipe 'THAWDB.PUBLIC.P' does not exist"));
    client.run("GRANT MONITOR ON PIPE p TO ROLE watcher");
    assert!(watcher.error(query).message().contains("Stage 'THAWDB.PUBLIC.LAKE' does not exist"));
    client.run("GRANT USAGE ON STAGE lake TO ROLE watcher");
    assert_eq!(watcher.rows(query), ["LOADED"]);
}
