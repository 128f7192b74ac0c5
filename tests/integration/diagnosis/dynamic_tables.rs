//! THAW$EXPLAIN_TASK of dynamic tables.

use postgres::Client;

use super::{Explanation, advance, connect_as, numbers, start};
use crate::harness::Sql;

#[track_caller]
fn explain(client: &mut Client, table: &str) -> Explanation {
    Explanation::of(client, &format!("THAW$EXPLAIN_TASK('{table}')"))
}

fn create(client: &mut Client, name: &str, lag: &str, query: &str) {
    client.run(&format!("CREATE DYNAMIC TABLE {name} TARGET_LAG = '{lag}' WAREHOUSE = compute_wh AS {query}"));
}

#[test]
fn downstream_needs_a_consumer_that_runs() {
    let (_server, mut client) = start();
    create(&mut client, "a", "1 hour", "SELECT n FROM t");
    create(&mut client, "b", "DOWNSTREAM", "SELECT n FROM a");
    create(&mut client, "c", "DOWNSTREAM", "SELECT n FROM b");
    explain(&mut client, "a").expect(&["A UP_TO_DATE"]).needs_no_fix();
    client.run("INSERT INTO t VALUES (1)");
    explain(&mut client, "a").expect(&["A NOT_DUE"]).needs_no_fix();
    explain(&mut client, "b").expect(&["B NO_CONSUMER"]);
    explain(&mut client, "c").expect(&["C NO_CONSUMER"]).mend(&mut client);
    explain(&mut client, "b").expect(&["B WAITING"]).saying(0, "PUBLIC.C").needs_no_fix();
    client.run("ALTER DYNAMIC TABLE c SUSPEND");
    explain(&mut client, "c").expect(&["C SUSPENDED"]);
    explain(&mut client, "b").expect(&["B CONSUMER_SUSPENDED"]).mend(&mut client);
    client.run("ALTER DYNAMIC TABLE a SUSPEND");
    explain(&mut client, "c").expect(&["C UPSTREAM_SUSPENDED", "A SUSPENDED"]).mend(&mut client);
    advance(&mut client, "1 hour");
    assert_eq!(numbers(&mut client, "c"), "1");
}

#[test]
fn a_failure_upstream_is_traced() {
    let (_server, mut client) = start();
    create(&mut client, "a", "DOWNSTREAM", "SELECT (6 / n)::INT AS n FROM t");
    create(&mut client, "b", "1 hour", "SELECT n FROM a");
    client.run("INSERT INTO t VALUES (0)");
    advance(&mut client, "1 hour");
    let found = explain(&mut client, "b").expect(&["B UPSTREAM_FAILED", "A FAILED"]).saying(1, "Division by zero");
    client.run("UPDATE t SET n = 2");
    found.mend(&mut client);
    assert_eq!(numbers(&mut client, "b"), "3");

    client.run("UPDATE t SET n = 0");
    advance(&mut client, "6 hours");
    client.run("UPDATE t SET n = 3");
    explain(&mut client, "b").expect(&["B UPSTREAM_SUSPENDED", "A AUTO_SUSPENDED"]).mend(&mut client);
    advance(&mut client, "1 hour");
    assert_eq!(numbers(&mut client, "b"), "2");
}

#[test]
fn a_query_that_no_longer_binds_and_a_table_without_a_scheduler() {
    let (server, mut client) = start();
    client.run(
        "ALTER TABLE t SET CHANGE_TRACKING = TRUE; GRANT SELECT ON TABLE t TO ROLE etl;
         GRANT USAGE ON WAREHOUSE compute_wh TO ROLE etl; GRANT ROLE etl TO ROLE accountadmin",
    );
    connect_as(&server, "etl")
        .run("CREATE DYNAMIC TABLE a SCHEDULER = DISABLE WAREHOUSE = compute_wh AS SELECT n FROM t");
    client.run("INSERT INTO t VALUES (1); REVOKE SELECT ON TABLE t FROM ROLE etl; DROP TABLE t");
    explain(&mut client, "a").expect(&["A INVALID_QUERY"]).mend(&mut client);
    explain(&mut client, "a").expect(&["A MISSING_PRIVILEGE"]).mend(&mut client);
    explain(&mut client, "a").expect(&["A NO_SCHEDULE"]).mend(&mut client);
    assert_eq!(numbers(&mut client, "a"), "1");

    create(&mut client, "b", "1 hour", "SELECT n FROM t");
    client.run("GRANT SELECT ON DYNAMIC TABLE b TO ROLE etl");
    let refusal = connect_as(&server, "etl").error("SELECT * FROM TABLE(THAW$EXPLAIN_TASK('b'))");
    assert!(refusal.message().contains("Insufficient privileges"));
}
