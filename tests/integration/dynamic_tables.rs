//! Random changes under random queries: an incremental refresh must give what the query itself gives.
//!
//! `QUERIES=n` runs more of them, and `FIRST_SEED=n` starts elsewhere. A failure prints its seed and its query.

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::harness::{Server, Sql, number_from_environment};

const TABLES: [&str; 3] = ["a", "b", "c"];
const ROUNDS: usize = 4;

/// Every query has the columns K and V. `{0}` and `{1}` stand for other such queries.
const SHAPES: &[&str] = &[
    "SELECT k, v FROM {0} WHERE v > 1 OR k IS NULL",
    "SELECT k % 3 AS k, v + k AS v FROM {0}",
    "SELECT k, v FROM {0} UNION ALL SELECT v, k FROM {1}",
    "SELECT k, v FROM {0} UNION SELECT k, v FROM {1} UNION VALUES (0, 0)",
    "SELECT l.k, l.v + r.v AS v FROM {0} l JOIN {1} r ON l.k = r.k",
    "SELECT l.k, r.v FROM {0} l, {1} r WHERE l.v < r.k",
    "SELECT l.k, NVL(r.v, -1) AS v FROM {0} l LEFT JOIN {1} r ON l.v = r.k",
    "SELECT l.v AS k, r.v FROM {0} l RIGHT JOIN {1} r ON l.k = r.k",
    "SELECT k, NVL(l.v, 7) * NVL(r.v, 9) AS v FROM {0} l FULL JOIN {1} r USING (k)",
    "WITH c AS (SELECT * FROM {0}) SELECT x.k, y.v FROM c x JOIN c y ON x.v = y.k",
    "SELECT DISTINCT k, v FROM {0}",
    "SELECT k, SUM(v) AS v FROM {0} GROUP BY k",
    "SELECT COUNT(v) AS k, ROUND(AVG(v) * 10) + COUNT(*) AS v FROM {0} GROUP BY k % 2",
    "SELECT l.k, ROUND(12 / COUNT(*)) + SUM(r.v) AS v FROM {0} l JOIN {1} r ON l.v = r.k WHERE l.k > 0 GROUP BY l.k",
    "SELECT r.v AS k, COUNT(r.k) + SUM(l.v) AS v FROM {0} l LEFT JOIN {1} r ON l.k = r.k GROUP BY r.v",
    "SELECT COUNT(*) AS k, SUM(l.v) AS v FROM {0} l RIGHT JOIN {1} r ON l.k = r.v",
    "SELECT COUNT(*) AS k, SUM(v) AS v FROM {0}",
    "SELECT MIN(k) AS k, COUNT(DISTINCT v) AS v FROM {0}",
    "SELECT k, MAX(v) AS v FROM {0} GROUP BY k HAVING COUNT(*) > 1",
    "SELECT k, SUM(v) OVER (PARTITION BY k) + RANK() OVER (ORDER BY v) AS v FROM {0}",
    "SELECT k, LAG(v) OVER (PARTITION BY k ORDER BY v) AS v FROM {0}",
    "SELECT k, v FROM {0} QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) = 1",
    "SELECT k, f.value::INT + f.index AS v FROM {0} t, LATERAL FLATTEN([t.v, t.k, t.v]) f",
];

fn query(random: &mut StdRng, depth: usize, leaves: &[&str]) -> String {
    let shape = *SHAPES.choose(random).unwrap();
    let [first, second] = [(); 2].map(|()| match depth > 0 && random.random_bool(0.6) {
        true => format!("({})", query(random, depth - 1, leaves)),
        false => (*leaves.choose(random).unwrap()).to_owned(),
    });
    shape.replace("{0}", &first).replace("{1}", &second)
}

fn change(random: &mut StdRng) -> String {
    let table = TABLES.choose(random).unwrap();
    let mut value = || ["NULL", "0", "1", "2", "3", "4"].choose(random).unwrap().to_owned();
    let (first, second, rows) = (value(), value(), (0..3).map(|_| format!("({}, {})", value(), value())).join(", "));
    match random.random_range(0..10) {
        0..=3 => format!("INSERT INTO {table} VALUES {rows}"),
        4 => format!("UPDATE {table} SET k = {first} WHERE v IS NOT DISTINCT FROM {second}"),
        5 | 6 => format!("UPDATE {table} SET v = {first} WHERE k IS NOT DISTINCT FROM {second}"),
        7 | 8 => format!("DELETE FROM {table} WHERE k IS NOT DISTINCT FROM {first} OR v = {second}"),
        _ => format!("DELETE FROM {table}; SELECT THAW$COMPACT('{table}')"),
    }
}

#[test]
fn an_incremental_refresh_gives_what_the_query_gives() {
    let (first, count) = (number_from_environment("FIRST_SEED", 0), number_from_environment("QUERIES", 25));
    let server = Server::start();
    let mut client = server.connect();
    for seed in first..first + count {
        let random = &mut StdRng::seed_from_u64(seed);
        client.run("CREATE OR REPLACE SCHEMA random DATA_RETENTION_TIME_IN_DAYS = 0");
        for table in TABLES {
            client.run(&format!(
                "CREATE TABLE {table} (k INT, v INT); INSERT INTO {table} VALUES (1, 2), (2, 2), (1, 3)"
            ));
        }
        let queries = [("lower", query(random, 1, &TABLES)), ("upper", query(random, 1, &["a", "b", "lower"]))];
        for (name, query) in &queries {
            let options = "TARGET_LAG = DOWNSTREAM WAREHOUSE = compute_wh REFRESH_MODE = INCREMENTAL";
            client.run(&format!("CREATE DYNAMIC TABLE {name} {options} AS {query}"));
        }
        for _ in 0..ROUNDS {
            (0..random.random_range(1..4)).for_each(|_| client.run(&change(random)));
            client.run("ALTER DYNAMIC TABLE upper, lower REFRESH");
            for (name, query) in &queries {
                let [stored, computed] = [name.to_string(), format!("({query})")]
                    .map(|it| client.rows(&format!("SELECT * FROM {it} ORDER BY 1, 2")));
                assert_eq!(stored, computed, "{name} under seed {seed}: {query}");
            }
        }
        let history = "TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY())";
        let others = format!(
            "SELECT name, refresh_action FROM {history} WHERE refresh_action NOT IN ('INCREMENTAL', 'NO_DATA')"
        );
        assert_eq!(client.rows(&others), [""; 0], "seed {seed}: {queries:?}");
    }
}

#[test]
fn a_restart_loses_neither_the_frontier_nor_the_schedule() {
    let mut server = Server::start();
    server.connect().run(
        "CREATE TABLE t AS SELECT 1 AS k, 10::INT AS v;
         CREATE DYNAMIC TABLE totals TARGET_LAG = '5 minutes' WAREHOUSE = compute_wh
         AS SELECT k, SUM(v) AS total FROM t GROUP BY k",
    );
    server.connect().run("INSERT INTO t VALUES (1, 5)");
    server.restart();

    let mut client = server.connect();
    assert_eq!(client.rows("SELECT * FROM totals"), ["1 10"]);
    client.run("SELECT THAW$ADVANCE_CLOCK('5 minutes')");
    assert_eq!(client.rows("SELECT * FROM totals"), ["1 15"]);
    let history =
        "SELECT refresh_trigger, refresh_action FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY())";
    assert_eq!(client.rows(history), ["SCHEDULED INCREMENTAL", "CREATION INCREMENTAL"]);
}
