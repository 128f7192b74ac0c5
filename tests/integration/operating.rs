//! What an operator relies on: metrics, logs, an orderly stop, a memory budget, and a folder that stops growing.

use std::thread;

use itertools::Itertools;
use serde_json::Value;

use crate::harness::{Server, Sql, wait_until};
use crate::workload::{Driver, Step, set_up};

fn metric(server: &Server, name: &str) -> f64 {
    let page = server.request("GET", "/metrics").send().text;
    let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("{name} is not in\n{page}")).parse().unwrap()
}

#[test]
fn metrics_show_backlog_failures_and_lag() {
    let server = Server::start();
    server.write("bucket/bad.csv", "x\n");
    let mut client = server.connect();
    client.run(
        r#"CREATE TABLE t (n INT); CREATE STREAM "odd\name" ON TABLE t; CREATE STAGE s URL = 's3://bucket/';
           CREATE DYNAMIC TABLE d TARGET_LAG = DOWNSTREAM WAREHOUSE = compute_wh AS SELECT * FROM t;
           COPY INTO t FROM @s ON_ERROR = SKIP_FILE;
           CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO t FROM @s; ALTER PIPE p SET PIPE_EXECUTION_PAUSED = TRUE"#,
    );
    server.write("bucket/waiting.csv", "1\n");
    client.run("SELECT THAW$ADVANCE_CLOCK('1 hour'); INSERT INTO t VALUES (1); SELECT THAW$ADVANCE_CLOCK('1 hour')");
    let hours = |name| (metric(&server, name) / 3600.0).round();
    assert_eq!(metric(&server, r#"thawdb_pipe_pending_files{pipe="THAWDB.PUBLIC.P"}"#), 1.0);
    assert_eq!(hours(r#"thawdb_pipe_lag_seconds{pipe="THAWDB.PUBLIC.P"}"#), 2.0);
    assert_eq!(metric(&server, r#"thawdb_failed_files{table="THAWDB.PUBLIC.T"}"#), 1.0);
    assert_eq!(hours(r#"thawdb_stream_lag_seconds{stream="THAWDB.PUBLIC.\"odd\\name\""}"#), 1.0);
    assert_eq!(hours(r#"thawdb_refresh_lag_seconds{table="THAWDB.PUBLIC.D"}"#), 2.0);
    assert!(metric(&server, "thawdb_commit_seconds_count") >= 8.0);
}

#[test]
fn metrics_take_a_login_and_a_privilege() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let server = Server::start_with(|_, command| _ = command.arg("--ephemeral").env("THAWDB_PASSWORD", "open sesame"));
    let mut admin = server.config().user("admin").password("open sesame").connect(postgres::NoTls).unwrap();
    admin.run(
        "CREATE ROLE watcher; CREATE USER u PASSWORD = 'a:b' DEFAULT_ROLE = watcher; GRANT ROLE watcher TO USER u",
    );
    let status = |login: &str| {
        let header = format!("Basic {}", BASE64_STANDARD.encode(login));
        server.request("GET", "/metrics").header("Authorization", &header).send().status
    };
    assert_eq!(server.request("GET", "/metrics").send().status, 401);
    assert_eq!(["admin:wrong", "u:a:b"].map(status), [401, 403]);
    admin.run("GRANT MONITOR USAGE ON ACCOUNT TO ROLE watcher");
    assert_eq!(status("u:a:b"), 200);
}

#[test]
fn a_stop_waits_for_running_statements_and_logs_it_as_json() {
    for (drain_seconds, wait, finishes) in [("60", 1, true), ("1", 600, false)] {
        let mut server = Server::start_with(|_, command| {
            command.args(["--data", "data", "--log-format", "json", "--drain-seconds", drain_seconds]);
        });
        let mut client = server.connect();
        let statement = format!("BEGIN CALL SYSTEM$WAIT({wait}); CREATE TABLE done (n INT); END");
        let running = thread::spawn(move || client.batch_execute(&statement).is_ok());
        wait_until("the statement runs", || metric(&server, "thawdb_running_statements") > 0.0);
        assert!(server.process.stop("TERM").success());
        assert_eq!(running.join().unwrap(), finishes);
        let log = server.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect_vec();
        assert!(log.iter().any(|line| line["level"] == "INFO" && line["message"] == "stopping"), "{log:?}");
        server.restart();
        assert_eq!(server.connect().batch_execute("SELECT * FROM done").is_ok(), finishes);
    }
}

#[test]
fn a_query_larger_than_the_budget_spills_or_is_refused() {
    let server = Server::start_with(|_, command| _ = command.args(["--ephemeral", "--memory", "64MiB"]));
    let mut client = server.connect();
    client.run(
        "CREATE TABLE t AS SELECT n, LPAD(n, 400, '.') AS padded
         FROM (SELECT SEQ8()::INT AS n FROM TABLE(GENERATOR(ROWCOUNT => 200000)))",
    );
    let join = "SELECT COUNT(*), SUM(a.n) FROM t a JOIN t b ON a.n = b.n AND a.padded = b.padded";
    assert_eq!(client.rows(join), ["200000 19999900000"]);

    let over = |window| format!("SELECT SUM(w), MAX(LENGTH(padded)) FROM (SELECT padded, {window} AS w FROM t)");
    assert_eq!(client.rows(&over("RANK() OVER (ORDER BY padded)")), ["20000100000 400"]);
    assert!(client.error(&over("SUM(n) OVER ()")).message().contains("needs more memory"));
}

#[test]
fn the_data_folder_stops_growing_under_a_steady_load() {
    let mut server = Server::start();
    set_up(&server);
    server.connect().run("ALTER TASK apply SUSPEND; DROP DYNAMIC TABLE totals");
    let mut sizes = Vec::new();
    for round in 0..6 {
        let driver = Driver::of(&server);
        let steps = [Step::Copy(6 * round), Step::Put(6 * round + 2), Step::Append(6 * round + 4)];
        steps.into_iter().for_each(|step| driver.take(step).unwrap());
        let mut client = server.connect();
        client.run("SELECT THAW$SETTLE(); REMOVE @inbox; TRUNCATE landed; SELECT THAW$ADVANCE_CLOCK('200 days')");
        client.run("CREATE OR REPLACE STREAM arrivals ON TABLE landed; SELECT THAW$COMPACT('landed')");
        server.restart();
        let backup = format!("backup{round}");
        server.connect().run(&format!("SELECT THAW$BACKUP('file://{backup}')"));
        let metadata = rusqlite::Connection::open(server.folder().join(backup).join("metadata.sqlite")).unwrap();
        let rows = |table| metadata.query_row(&format!("SELECT COUNT(*) FROM {table}"), [], |row| row.get::<_, i64>(0));
        let tables = ["objects", "placements", "deletions", "file_loads", "pipe_files", "records"];
        sizes.push((
            tables.map(|table| rows(table).unwrap()),
            server.folder().join("data/tables").read_dir().unwrap().count(),
        ));
    }
    assert!(sizes[3..].iter().all_equal(), "{sizes:?}");
}
