//! The notices for statements that are legal and probably a mistake, as `thawdb run` prints them.

use crate::harness::{Server, thawdb};

/// The notices of a script that must succeed. They must be the same locally and through a server.
#[track_caller]
fn notices(sql: &str) -> Vec<String> {
    let server = Server::start();
    let [local, remote] = [vec![], vec![format!("--connect=postgresql://{}", server.postgres)]].map(|flags| {
        let output = thawdb(server.folder()).arg("run").args(flags).args(["-c", sql]).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        said.lines().map(|line| line.strip_prefix("notice: ").unwrap().to_owned()).collect::<Vec<_>>()
    });
    assert_eq!(local, remote);
    local
}

fn first_sentences(sql: &str) -> Vec<String> {
    notices(sql).iter().map(|notice| notice.split(", so ").next().unwrap().to_owned()).collect()
}

const STREAM: &str = "
    CREATE TABLE t (a INT); CREATE TABLE sink (a INT); CREATE STREAM s ON TABLE t;
    CREATE TASK one AS INSERT INTO sink SELECT a FROM s;";

#[test]
fn two_tasks_on_one_stream() {
    assert_eq!(
        notices(&format!("{STREAM} CREATE TASK two AS MERGE INTO sink USING s ON FALSE WHEN MATCHED THEN DELETE")),
        ["Tasks ONE and TWO consume the same stream, S, so each misses the rows that another takes. \
          Give each task a stream of its own."]
    );
}

#[test]
fn a_second_consumer_is_seen_through_blocks_views_and_procedures() {
    for second in [
        "CREATE TASK two AS DECLARE n INT; BEGIN IF (n > 0) THEN DELETE FROM sink USING s WHERE s.a = :n; END IF; END",
        "CREATE VIEW v AS SELECT a FROM public.s; CREATE TASK two AS CREATE OR REPLACE TABLE x AS SELECT * FROM v",
        "CREATE PROCEDURE p() RETURNS INT AS BEGIN INSERT INTO sink SELECT a FROM s; CALL p(); END;
         CREATE TASK two AFTER one AS CALL p()",
        "CREATE TASK two AS SELECT 1; ALTER TASK two MODIFY AS EXECUTE IMMEDIATE 'COPY INTO @~ FROM s'",
    ] {
        assert_eq!(first_sentences(&format!("{STREAM} {second}")), ["Tasks ONE and TWO consume the same stream, S"]);
    }
    let stream_last =
        "CREATE TASK one AS INSERT INTO t SELECT a FROM s; CREATE TASK two AS INSERT INTO t SELECT a FROM s;
                       CREATE TABLE t (a INT); CREATE STREAM s ON TABLE t";
    assert_eq!(first_sentences(stream_last), ["Tasks ONE and TWO consume the same stream, S"]);
}

#[test]
fn tasks_that_do_not_compete_raise_no_notice() {
    let sql = format!(
        "{STREAM}
         CREATE OR REPLACE TASK one AS INSERT INTO sink SELECT a FROM s;
         CREATE TASK looks AS SELECT COUNT(*) FROM s;
         CREATE TASK waits WAREHOUSE = compute_wh WHEN SYSTEM$STREAM_HAS_DATA('s') AS INSERT INTO sink VALUES (1);
         CREATE TASK shadows AS INSERT INTO sink WITH s AS (SELECT 1 AS a) SELECT a FROM s;
         CREATE SCHEMA other;
         CREATE STREAM s ON TABLE public.t;
         CREATE TASK own_stream AS INSERT INTO public.sink SELECT a FROM s"
    );
    assert_eq!(notices(&sql), [""; 0]);
}

#[test]
fn replacing_a_table_under_a_stream() {
    let lost = |stream: &str| {
        format!(
            "Stream THAWDB.PUBLIC.{stream} reads the THAWDB.PUBLIC.T that this one replaces, and cannot follow the new \
             one. Its unread changes are lost: create the stream again."
        )
    };
    let on_view = "CREATE VIEW v AS SELECT a FROM t; CREATE STREAM w ON VIEW v;";
    assert_eq!(
        notices(&format!("{STREAM} {on_view} CREATE OR REPLACE TABLE t AS SELECT 1 AS a")),
        [lost("S"), lost("W")]
    );
    assert_eq!(notices(&format!("{STREAM} DROP TABLE t; CREATE TABLE t (a INT)")), [lost("S")]);
    let harmless = "CREATE TABLE IF NOT EXISTS t (a INT); CREATE OR ALTER TABLE t (a INT, b INT); TRUNCATE t;
                    CREATE OR REPLACE TABLE sink (a INT); CREATE TEMPORARY TABLE t (a INT)";
    assert_eq!(notices(&format!("{STREAM} {harmless}")), [""; 0]);
}

const COPIES: &str =
    "TABLE(INFORMATION_SCHEMA.COPY_HISTORY(TABLE_NAME => 't', START_TIME => DATEADD(hour, -1, CURRENT_TIMESTAMP())))";

#[test]
fn a_status_that_never_occurs() {
    let sql = format!(
        "CREATE TABLE t (status STRING);
         SELECT * FROM {COPIES} WHERE status = 'LOAD_FAILED';
         SELECT * FROM snowflake.account_usage.copy_history h WHERE row_count > 0 AND 'LOADED' <> h.status;
         INSERT INTO t SELECT status FROM information_schema.load_history WHERE status IN ('LOADED', 'Load failed');
         WITH h AS (SELECT status AS outcome FROM {COPIES}) SELECT CASE outcome WHEN 'broken' THEN 1 END FROM h;
         SELECT COUNT_IF(UPPER(status) = 'PARTIALLY_LOADED'), MAX(error_message) FROM {COPIES}"
    );
    assert_eq!(
        notices(&sql),
        [
            "COPY_HISTORY.STATUS is never 'LOAD_FAILED'. Write 'Load failed'.",
            "COPY_HISTORY.STATUS is never 'LOADED'. Write 'Loaded'.",
            "LOAD_HISTORY.STATUS is never 'Load failed'. Write 'LOAD FAILED'.",
            "COPY_HISTORY.STATUS is never 'broken'. It is one of 'Loaded', 'Load failed', 'Partially loaded', \
             'Load skipped', 'Load in progress'.",
            "UPPER(COPY_HISTORY.STATUS) is never 'PARTIALLY_LOADED'. Write 'PARTIALLY LOADED'.",
            "Snowflake lacks COPY_HISTORY.ERROR_MESSAGE. Write FIRST_ERROR_MESSAGE.",
        ]
    );
}

#[test]
fn a_status_that_can_occur_raises_no_notice() {
    let sql = format!(
        "CREATE TABLE t (status STRING);
         SELECT * FROM {COPIES} WHERE status IN ('Load failed', 'Load skipped') OR LOWER(status) = 'loaded';
         SELECT * FROM {COPIES} WHERE status ILIKE 'LOAD_FAILED' OR REPLACE(UPPER(status), ' ', '_') = 'LOAD_FAILED';
         SELECT * FROM {COPIES} h, t WHERE t.status = 'LOAD_FAILED' AND h.file_name = 'LOAD_FAILED'"
    );
    assert_eq!(notices(&sql), [""; 0]);
}
