//! Statements that a generator or a slip produces. The long ones are answered, and the impossible ones are refused.

use itertools::Itertools;

use crate::harness::{Server, Sql};

const TABLE: &str = "CREATE TABLE t AS SELECT SEQ4()::INT AS n FROM TABLE(GENERATOR(ROWCOUNT => 10))";

#[test]
fn long_statements_are_answered() {
    let server = Server::start();
    let mut client = server.connect();
    client.run(TABLE);
    let chain = |steps: usize, step: &str| {
        let steps =
            (0..steps).map(|at| format!("c{} AS ({})", at + 1, step.replace("{}", &format!("c{at}")))).collect_vec();
        format!("WITH c0 AS (SELECT n FROM t), {} SELECT MIN(n) FROM c{} WHERE n > 0", steps.join(", "), steps.len())
    };
    let nested = (0..30).fold("SELECT n FROM t".to_owned(), |inner, _| format!("SELECT n FROM t WHERE n IN ({inner})"));
    for (statement, expected) in [
        (format!("SELECT COUNT(*) FROM t WHERE {}", (5..3005).map(|n| format!("n = {n}")).join(" OR ")), "5"),
        (
            format!("SELECT COUNT(*) FROM t WHERE {}", (5..3005).map(|n| format!("(n > {n} AND n < 9)")).join(" OR ")),
            "3",
        ),
        (format!("SELECT MAX({}) FROM t", ["n"; 300].join(" + ")), "2700"),
        (
            format!(
                "SELECT SUM(n) FROM ({})",
                (0..500).map(|n| format!("SELECT n FROM t WHERE n = {n}")).join(" UNION ALL ")
            ),
            "45",
        ),
        (format!("SELECT SUM(n) FROM ({nested})"), "45"),
        (chain(150, "SELECT IFF(n >= 0, n + 1, n) AS n FROM {}"), "150"),
        (chain(30, "SELECT MAX(n) + 1 AS n FROM (SELECT n FROM {} UNION ALL SELECT n FROM {})"), "39"),
    ] {
        assert_eq!(client.rows(&statement), [expected]);
    }
}

#[test]
fn an_insert_of_twenty_megabytes_is_answered() {
    let server = Server::start();
    let mut client = server.connect();
    let rows = (0..20_000).map(|n| format!("({n}, '{}')", "x".repeat(1000))).join(", ");
    client.run(&format!("CREATE TABLE t (n INT, s STRING); INSERT INTO t VALUES {rows}"));
    assert_eq!(client.rows("SELECT COUNT(*), SUM(LENGTH(s)) FROM t"), ["20000 20000000"]);

    let error = client
        .error(&format!("INSERT INTO t VALUES {}, ('x', '')", (0..9000).map(|n| format!("(-{n}.5, NULL)")).join(", ")));
    assert!(error.message().contains("failed on column N with error: Numeric value 'x' is not recognized"), "{error}");
    client.run(&format!("INSERT OVERWRITE INTO t (s, n) VALUES {}", ["(NULL, -1.5), (7, '8')"; 4500].join(", ")));
    assert_eq!(client.rows("SELECT n, s, COUNT(*) FROM t GROUP BY ALL ORDER BY 1"), ["-2 NULL 4500", "8 7 4500"]);
}

#[test]
fn a_long_list_of_literals_gives_what_a_short_one_does() {
    let server = Server::start();
    let mut client = server.connect();
    let cells =
        ["NULL", "TRUE", "-0", "-1.55", "1e3", "-1e300", "70000", "''", "' 7 '", "'no'", "'2026-03-01'", "X'0a'"];
    let types = ["NUMBER(5,1)", "FLOAT", "VARCHAR(4)", "BOOLEAN", "BINARY", "DATE", "TIMESTAMP_TZ", "VARIANT", "ARRAY"];
    let padding = " ".repeat(40_000);
    for (cell, sql_type) in cells.iter().cartesian_product(types) {
        let [short, long] = ["", &padding].map(|padding| {
            client.run(&format!("CREATE OR REPLACE TEMPORARY TABLE t (c {sql_type})"));
            let outcome = client.batch_execute(&format!("INSERT INTO t VALUES{padding} ({cell}), (NULL)"));
            (outcome.map_err(|error| error.as_db_error().unwrap().message().to_owned()), client.rows("SELECT * FROM t"))
        });
        assert_eq!(long, short, "{cell} as {sql_type}");
    }

    client.run("CREATE OR REPLACE TEMPORARY TABLE t (a INT, b INT DEFAULT 5)");
    let rows = ["(1)"; 9000].join(", ");
    for rest in ["VALUES {}", "VALUES {}, (1 + 1)", "VALUES {}, (DEFAULT)", "SELECT * FROM VALUES {}", "(VALUES {})"] {
        client.run(&format!("INSERT INTO thawdb.public.t (a) {}", rest.replace("{}", &rows)));
    }
    assert_eq!(client.rows("SELECT COUNT(*), SUM(a), MIN(b) FROM t"), ["45002 45002 5"]);
    assert!(
        client.error(&format!("INSERT INTO t (a) VALUES {rows}, (1, 2)")).message().contains("expecting 1 but got 2")
    );
    assert!(client.error(&format!("INSERT INTO t (a) VALUES {rows}\n(1)")).message().contains("line 2 at position 0"));
}

#[test]
fn impossible_statements_are_refused_with_the_limit() {
    let server = Server::start();
    let mut client = server.connect();
    client.run(TABLE);
    for (statement, reason) in [
        (format!("SELECT {}1{}", "(".repeat(100_000), ")".repeat(100_000)), "the limit is 200 levels"),
        (format!("SELECT 1{}", " + 1".repeat(100_000)), "the limit is 10000 operators"),
        ("SELECT REPEAT('x', 5000000000)".to_owned(), "134217728"),
        ("SELECT ARRAY_GENERATE_RANGE(0, 5000000000)".to_owned(), "134217728"),
        ("SELECT MAX(REPEAT(SEQ4(), 20000000)) FROM TABLE(GENERATOR(ROWCOUNT => 8000))".to_owned(), "1073741824 bytes"),
    ] {
        let error = client.error(&statement);
        assert!(error.message().contains(reason), "{error}");
    }
}

#[test]
fn endless_statements_time_out_while_others_carry_on() {
    let server = Server::start();
    server.connect().run(TABLE);
    let endless = [
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT COUNT(*) FROM r".to_owned(),
        format!("SELECT * FROM {} ORDER BY 1, 2", (0..12).map(|n| format!("t t{n}")).join(", ")),
        "WITH g AS (SELECT SEQ4()::INT AS n FROM TABLE(GENERATOR(ROWCOUNT => 1000)))
         SELECT COUNT(*) FROM g, (SELECT a.n + b.n + c.n AS n FROM g a, g b, g c) h WHERE g.n + h.n < 0"
            .to_owned(),
    ];
    std::thread::scope(|scope| {
        let running = endless.map(|statement| {
            let mut client = server.connect();
            client.run("ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = 2");
            scope.spawn(move || client.error(&statement))
        });
        assert_eq!(server.connect().rows("INSERT INTO t VALUES (1); SELECT SUM(n) FROM t"), ["46"]);
        for error in running.map(|thread| thread.join().unwrap()) {
            assert!(error.message().contains("timeout of 2 second(s)"), "{error}");
        }
    });
}
