//! THAW$EXPLAIN_TASK of tasks.

use postgres::Client;

use super::{Explanation, advance, connect_as, numbers, start};
use crate::harness::{Sql, wait_until};

const HOURLY: &str = "WAREHOUSE = compute_wh SCHEDULE = '60 MINUTES'";
const CONSUMER: &str = "CREATE TABLE raw (n INT); CREATE STREAM s ON TABLE raw APPEND_ONLY = TRUE;
    CREATE TASK a WAREHOUSE = compute_wh WHEN SYSTEM$STREAM_HAS_DATA('s') AS INSERT INTO t SELECT n FROM s";

#[track_caller]
fn explain(client: &mut Client, task: &str) -> Explanation {
    Explanation::of(client, &format!("THAW$EXPLAIN_TASK('{task}')"))
}

#[test]
fn a_graph_is_mended_one_cause_at_a_time() {
    let (_server, mut client) = start();
    client.run(&format!(
        r#"CREATE TASK a {HOURLY} AS SELECT 1; CREATE TASK "b 1" WAREHOUSE = compute_wh AFTER a AS SELECT 1;
           CREATE TASK c WAREHOUSE = compute_wh AFTER "b 1" AS INSERT INTO t VALUES (1); ALTER TASK a RESUME"#
    ));
    explain(&mut client, "c").expect(&["C SUSPENDED"]).saying(0, "has not been resumed").mend(&mut client);
    explain(&mut client, "c").expect(&["C PREDECESSOR_SUSPENDED", "\"b 1\" SUSPENDED"]).mend(&mut client);
    client.run("ALTER TASK a SUSPEND");
    explain(&mut client, "c").expect(&["C ROOT_SUSPENDED", "A SUSPENDED"]).mend(&mut client);
    explain(&mut client, "c").expect(&["C WAITING", "A NOT_DUE"]).needs_no_fix();
    advance(&mut client, "1 hour");
    assert_eq!(numbers(&mut client, "t"), "1");
}

#[test]
fn a_failure_is_traced_and_retried_without_repeating_what_succeeded() {
    let (_server, mut client) = start();
    client.run(&format!(
        "CREATE TASK a {HOURLY} SUSPEND_TASK_AFTER_NUM_FAILURES = 2 AS INSERT INTO t VALUES (1);
         CREATE TASK b WAREHOUSE = compute_wh AFTER a AS INSERT INTO t SELECT n FROM absent;
         CREATE TASK c WAREHOUSE = compute_wh AFTER b AS INSERT INTO t VALUES (3);
         SELECT SYSTEM$TASK_DEPENDENTS_ENABLE('a')"
    ));
    advance(&mut client, "1 hour");
    explain(&mut client, "a").expect(&["A NOT_DUE"]).saying(0, "PUBLIC.B of its graph failed");
    let found = explain(&mut client, "c").expect(&["C PREDECESSOR_FAILED", "B FAILED"]).saying(1, "'ABSENT'");
    client.run("CREATE TABLE absent AS SELECT 2 AS n");
    found.mend(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1 2 3");
    explain(&mut client, "c").expect(&["C WAITING", "A NOT_DUE"]);

    client.run("DROP TABLE absent");
    advance(&mut client, "2 hours");
    explain(&mut client, "b").expect(&["B FAILED", "A AUTO_SUSPENDED"]);
    client.run("UNDROP TABLE absent; TRUNCATE TABLE t");
    explain(&mut client, "c").expect(&["C ROOT_SUSPENDED", "A AUTO_SUSPENDED"]).mend(&mut client);
    advance(&mut client, "1 hour");
    assert_eq!(numbers(&mut client, "t"), "1 2 3");
}

#[test]
fn a_root_that_nothing_starts_or_that_fails() {
    let (_server, mut client) = start();
    client.run(
        "CREATE TASK a WAREHOUSE = compute_wh AS INSERT INTO u VALUES (1);
         CREATE TASK b WAREHOUSE = compute_wh AFTER a AS INSERT INTO t VALUES (2); ALTER TASK b RESUME",
    );
    explain(&mut client, "b").expect(&["B WAITING", "A NO_SCHEDULE"]).mend(&mut client);
    client.run("CREATE TABLE u (n INT)");
    explain(&mut client, "b").expect(&["B ROOT_FAILED", "A FAILED"]).mend(&mut client);
    assert_eq!([numbers(&mut client, "u"), numbers(&mut client, "t")], ["1", "2"]);
    client.run("ALTER TASK a ADD AFTER b");
    explain(&mut client, "b").expect(&["B INVALID_GRAPH"]).saying(0, "cycle");
}

#[test]
fn conditions_are_tested_as_they_stand() {
    let (_server, mut client) = start();
    client.run(&format!("{CONSUMER}; ALTER TASK a RESUME"));
    explain(&mut client, "a").expect(&["A STREAM_EMPTY"]).saying(0, "no data in THAWDB.PUBLIC.S").needs_no_fix();
    client.run("INSERT INTO raw VALUES (1); SELECT THAW$SETTLE(); INSERT INTO raw VALUES (2)");
    client.run("ALTER SCHEMA public SET USER_TASK_MINIMUM_TRIGGER_INTERVAL_IN_SECONDS = 3600");
    explain(&mut client, "a").expect(&["A NOT_DUE"]).saying(0, "is 3600").needs_no_fix();

    client.run(&format!(
        "CREATE TASK never {HOURLY} WHEN NOT SYSTEM$STREAM_HAS_DATA('s') AS SELECT 1; ALTER TASK never RESUME;
         CREATE TASK first WAREHOUSE = compute_wh AS CALL SYSTEM$SET_RETURN_VALUE('no');
         CREATE TASK second WAREHOUSE = compute_wh AFTER first WHEN SYSTEM$GET_PREDECESSOR_RETURN_VALUE() = 'yes' AS SELECT 1;
         CREATE TASK third WAREHOUSE = compute_wh AFTER second AS SELECT 1;
         SELECT SYSTEM$TASK_DEPENDENTS_ENABLE('first'); EXECUTE TASK first"
    ));
    explain(&mut client, "never").expect(&["NEVER CONDITION_FALSE"]);
    explain(&mut client, "third").expect(&["THIRD PREDECESSOR_SKIPPED", "SECOND CONDITION_FALSE"]).needs_no_fix();
}

#[test]
fn a_stream_that_cannot_be_read_is_brought_back() {
    let (_server, mut client) = start();
    client.run(&format!("{CONSUMER}; INSERT INTO raw VALUES (1); DROP TABLE raw"));
    explain(&mut client, "a").expect(&["A STREAM_STALE"]).saying(0, "dropped").mend(&mut client);
    explain(&mut client, "a").expect(&["A SUSPENDED"]).mend(&mut client);
    client.run("ALTER TASK a SUSPEND; CREATE OR REPLACE TABLE raw (n INT)");
    explain(&mut client, "a").expect(&["A STREAM_STALE"]).mend(&mut client);
    // Asking must not renew the stream, as a run of the task would.
    advance(&mut client, "10 days");
    explain(&mut client, "a").expect(&["A SUSPENDED"]);
    advance(&mut client, "10 days");
    explain(&mut client, "a").expect(&["A STREAM_STALE"]).saying(0, "not consumed").mend(&mut client);
    client.run("INSERT INTO raw VALUES (2)");
    explain(&mut client, "a").expect(&["A SUSPENDED"]).mend(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1 2");
    assert_eq!(client.rows(r#"SHOW STREAMS ->> SELECT "mode" FROM $1"#), ["APPEND_ONLY"]);
    client.run("ALTER TASK a SUSPEND; DROP STREAM s");
    explain(&mut client, "a").expect(&["A MISSING_STREAM"]);
}

#[test]
fn a_run_in_progress_and_a_canceled_one() {
    let (_server, mut client) = start();
    client.run("CREATE TASK a WAREHOUSE = compute_wh AS CALL SYSTEM$WAIT(100); EXECUTE TASK a");
    let query = "SELECT state FROM TABLE(THAW$EXPLAIN_TASK('a'))";
    wait_until("the task runs", || client.rows(query) == ["RUNNING"]);
    client.run("SELECT SYSTEM$USER_TASK_CANCEL_ONGOING_EXECUTIONS('a')");
    client.run("SELECT THAW$SETTLE(); ALTER TASK a MODIFY AS INSERT INTO t VALUES (1)");
    explain(&mut client, "a").expect(&["A CANCELLED"]).mend(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1");
}

#[test]
fn privileges_are_explained_and_apply() {
    let (server, mut client) = start();
    client.run(
        "CREATE WAREHOUSE w; GRANT MONITOR ON WAREHOUSE w TO ROLE etl; GRANT INSERT ON TABLE t TO ROLE etl;
         GRANT ROLE etl TO ROLE accountadmin; CREATE ROLE watcher;
         GRANT USAGE ON DATABASE thawdb TO ROLE watcher; GRANT USAGE ON SCHEMA public TO ROLE watcher",
    );
    connect_as(&server, "etl").run(
        "CREATE TASK a WAREHOUSE = w AS INSERT INTO t VALUES (1); CREATE TASK b WAREHOUSE = w AFTER a AS SELECT 1",
    );
    client.run("DROP WAREHOUSE w");
    explain(&mut client, "a").expect(&["A MISSING_WAREHOUSE"]).mend(&mut client);
    let found = explain(&mut client, "a").expect(&["A MISSING_PRIVILEGE"]);
    found.saying(0, "EXECUTE TASK ON ACCOUNT and USAGE ON WAREHOUSE W").mend(&mut client);
    client.run("ALTER TASK b RESUME");
    explain(&mut client, "a").expect(&["A NO_SCHEDULE"]).mend(&mut client);
    assert_eq!(numbers(&mut client, "t"), "1");

    let (mut watcher, query) = (connect_as(&server, "watcher"), "SELECT name FROM TABLE(THAW$EXPLAIN_TASK('b'))");
    assert!(watcher.error(query).message().contains("does not exist or not authorized"));
    client.run("GRANT MONITOR ON TASK b TO ROLE watcher");
    assert_eq!(watcher.rows(query), ["THAWDB.PUBLIC.B"]);
}
