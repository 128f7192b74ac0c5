//! Random joins, run as written over inline rows and again as a large query over files: the answers must be the same.
//!
//! `QUERIES=n` runs more of them, and `FIRST_SEED=n` starts elsewhere. A failure prints its seed and its query.

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::cluster::Cluster;
use crate::harness::{Server, Sql, number_from_environment};

/// Their sizes differ, so that the order of their joins does.
const TABLES: [(&str, usize); 4] = [("a", 3), ("b", 8), ("c", 20), ("d", 45)];

/// Every query has the integers K and V and the text T. `{0}`, `{1}` and `{2}` stand for other such queries.
const SHAPES: &[&str] = &[
    "SELECT * FROM {0} WHERE v > 3 OR k IS NULL",
    "SELECT * FROM {0} WHERE t IN ('a', '') OR t IS NULL",
    "SELECT * FROM {0} WHERE k <> v AND t LIKE '%long%' AND ABS(k) < 7",
    "SELECT v AS k, k AS v, t FROM {0} UNION ALL SELECT * FROM {1}",
    "SELECT x.k, y.v, z.t FROM {0} x, {1} y, {2} z WHERE x.k = z.k AND y.k = z.k",
    "SELECT x.v AS k, z.v, y.t FROM {0} x, {1} y, {2} z WHERE x.k = y.k AND y.v = z.k AND x.v <= z.v",
    "SELECT x.k, y.v, z.t FROM {0} x, {1} y, {2} z WHERE x.k = y.k AND y.k = z.k AND z.k = x.v",
    "SELECT z.k, y.v, x.t FROM {0} x JOIN {1} y ON x.t = y.t AND x.k = y.k JOIN {2} z ON x.v + y.v = z.k",
    "SELECT x.k, y.v, y.t FROM {0} x JOIN {1} y ON ABS(x.k) = y.k AND x.v < y.v",
    "SELECT x.k, y.v, y.t FROM {0} x JOIN {1} y ON x.k IS NOT DISTINCT FROM y.v",
    "SELECT y.v AS k, NVL(y.k, -1) AS v, x.t FROM {0} x LEFT JOIN {1} y ON x.k = y.k AND y.v > 1",
    "SELECT y.k, x.v, y.t FROM {0} x RIGHT JOIN {1} y ON x.v = y.k",
    "SELECT x.k, y.k AS v, y.t FROM {0} x FULL JOIN {1} y ON x.k = y.k",
    "SELECT * FROM {0} x WHERE EXISTS (SELECT 1 FROM {1} y WHERE y.k = x.k AND y.v <> x.v)",
    "SELECT * FROM {0} x WHERE NOT EXISTS (SELECT 1 FROM {1} y WHERE y.v = x.k)",
    "SELECT * FROM {0} x WHERE k IN (SELECT v FROM {1}) AND v NOT IN (SELECT k FROM {2} WHERE k > 4)",
    "SELECT k, (SELECT COUNT(*) FROM {1} y WHERE y.k = x.k) AS v, t FROM {0} x",
    "SELECT k, SUM(v) AS v, MAX(t) AS t FROM {0} GROUP BY k",
    "SELECT k, COUNT(*) AS v, t FROM {0} GROUP BY ROLLUP (k, t)",
    "SELECT k, COUNT(*) OVER (PARTITION BY t) AS v, t FROM {0}",
    "SELECT k, RANK() OVER (ORDER BY t) AS v, LEAD(t) OVER (PARTITION BY k ORDER BY t, v) AS t FROM {0}",
    "SELECT * FROM {0} ORDER BY v, k, t LIMIT 6",
];

fn query(random: &mut StdRng, depth: usize) -> String {
    let shape = (*SHAPES.choose(random).unwrap()).to_owned();
    ["{0}", "{1}", "{2}"].iter().fold(shape, |text, slot| match depth > 0 && random.random_bool(0.5) {
        true => text.replace(slot, &format!("({})", query(random, depth - 1))),
        false => text.replace(slot, TABLES.choose(random).unwrap().0),
    })
}

fn row(random: &mut StdRng) -> String {
    let numbers = ["NULL", "-1", "0", "1", "2", "3", "4", "5", "6", "7", "200", "9000000000"];
    let texts = ["NULL", "''", "'a'", "'b'", "'too long to be held in a view'"];
    format!("({})", [&numbers[..], &numbers[..10], &texts].map(|values| *values.choose(random).unwrap()).join(", "))
}

#[test]
fn ordering_joins_and_filtering_scans_changes_no_answer() {
    compare(&Server::start(), number_from_environment("QUERIES", 50));
}

#[test]
fn workers_change_no_answer() {
    let (Cluster { server, workers: _workers }, count) = (Cluster::start(&[]), number_from_environment("QUERIES", 25));
    compare(&server, count);
    let [spread, kept, redone] = server.fates();
    assert!(spread > count && redone == 0, "{spread} spread and {kept} kept\n{}", server.log());
}

#[test]
fn a_result_of_many_batches_keeps_its_order() {
    let Cluster { server: with_workers, workers: _workers } = Cluster::start(&[]);
    for server in [&Server::start(), &with_workers] {
        let mut client = server.connect();
        client.run("CREATE TABLE t AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 150000))");
        for (query, rows) in [
            ("SELECT ABS(n) FROM t WHERE n >= 0 ORDER BY n", 150_000),
            ("SELECT ABS(n) FROM t WHERE n >= 0 ORDER BY n LIMIT 140000", 140_000),
            ("SELECT ABS(MAX(n) OVER (ORDER BY n)) FROM t WHERE n >= 0 ORDER BY n", 150_000),
            ("SELECT ABS(n - 5) FROM (SELECT n FROM t ORDER BY n LIMIT 140000 OFFSET 5) ORDER BY n", 140_000),
        ] {
            assert!(client.rows(query).into_iter().eq((0..rows).map(|n| n.to_string())), "{query}");
        }
    }
}

fn compare(server: &Server, count: u64) {
    let first = number_from_environment("FIRST_SEED", 0);
    let (mut small, mut large) = (server.connect(), server.connect());
    large.run("ALTER SESSION SET THAW_LARGE_QUERY_ROWS = 0 THAW_INLINE_ROWS = 0");
    for seed in first..first + count {
        if seed == first || seed % 25 == 0 {
            for (client, schema) in [(&mut small, "inline"), (&mut large, "files")] {
                let random = &mut StdRng::seed_from_u64(seed / 25);
                client.run(&format!("CREATE OR REPLACE SCHEMA {schema}"));
                for (table, rows) in TABLES {
                    client.run(&format!("CREATE TABLE {table} (k INT, v INT, t STRING)"));
                    client.run(&format!("INSERT INTO {table} VALUES {}", (0..rows).map(|_| row(random)).join(", ")));
                    client.run(&format!("UPDATE {table} SET v = 5 WHERE v = 7"));
                }
            }
        }
        let query = format!("SELECT * FROM ({}) ORDER BY 1, 2, 3", query(&mut StdRng::seed_from_u64(seed), 2));
        let expected = small.rows(&query);
        for sorts in [false, true] {
            large.run(&format!("ALTER SESSION SET THAW_SORT_JOINS = {sorts}"));
            assert_eq!(large.rows(&query), expected, "seed {seed}, sorted joins {sorts}: {query}");
        }
    }
}
