//! No text, however broken, ends the server or gives an internal error.
//!
//! The seeds are fixed. `FUZZ_SEED=n FUZZ_SECONDS=n cargo test hostile_sql` searches further.

use std::sync::LazyLock;

use postgres::error::SqlState;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use regex::Regex;

use crate::harness::{Server, Sql, fuzz_seeds};

const SETUP: &str = "
    CREATE OR REPLACE DATABASE fuzz;
    CREATE TABLE t (id INT, total NUMBER(10,2), ratio FLOAT, city VARCHAR(20), placed DATE, seen TIMESTAMP_TZ, v VARIANT);
    INSERT INTO t SELECT $1, $2, $1 / 3, $3, '2026-03-01', '2026-03-01 10:00 +01:00', PARSE_JSON('{\"a\": [1, {\"b\": 2}]}')
      FROM VALUES (1, 19.90, 'Köln'), (2, NULL, ''), (NULL, -5, NULL);
    CREATE TABLE u AS SELECT id, city FROM t;
    CREATE STREAM s ON TABLE t;
    CREATE STAGE inbox";

const STATEMENTS: &[&str] = &[
    "SELECT id, SUM(total) / 2 AS half, COUNT(DISTINCT city) FROM t WHERE id IN (1, 2) GROUP BY 1 HAVING half > 0",
    "SELECT * EXCLUDE v FROM t LEFT JOIN u USING (id) ORDER BY 1 DESC NULLS FIRST LIMIT 2 OFFSET 1",
    "SELECT LAG(total, 1) OVER (PARTITION BY city ORDER BY id) FROM t QUALIFY ROW_NUMBER() OVER (ORDER BY id) < 3",
    "SELECT AVG(ratio) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t",
    "SELECT f.value:b::INT, v:a[0], {'k': [id]} FROM t, LATERAL FLATTEN(INPUT => v:a, OUTER => TRUE) f",
    "WITH c (n) AS (SELECT id FROM t UNION ALL SELECT 7) SELECT n FROM c EXCEPT SELECT MAX(id) FROM u",
    "SELECT (SELECT MAX(u.city) FROM u WHERE u.id = t.id) FROM t WHERE EXISTS (SELECT 1 FROM u) OR id NOT IN (SELECT 1)",
    "SELECT CASE WHEN id BETWEEN 1 AND 2 THEN total * 1.5 ELSE -id % 2 END, city || 'x' LIKE 'K%' FROM t",
    "SELECT DATEADD(day, id, placed), DATEDIFF(hour, placed, seen), seen + INTERVAL '1 day', TO_CHAR(seen, 'YYYY') FROM t",
    "SELECT SUBSTR(city, 2, 1), SPLIT_PART(city, 'ö', 1), ROUND(total, 1), TRY_CAST(city AS NUMBER(5, 2)) FROM t",
    "SELECT LISTAGG(city, ',') WITHIN GROUP (ORDER BY id), ARRAY_AGG(v) FROM t GROUP BY ROLLUP (id, placed)",
    "SELECT * FROM (SELECT id, city, total FROM t) PIVOT (SUM(total) FOR id IN (1, 2))",
    "SELECT $1, column2 FROM VALUES (1, 'a'), (2.5, NULL) ->> SELECT * FROM $1",
    "INSERT INTO u (id, city) VALUES (3, 'Oslo'), (DEFAULT, NULL)",
    "UPDATE t SET total = total + 1, city = u.city FROM u WHERE t.id = u.id",
    "DELETE FROM u USING t WHERE t.id = u.id + 2",
    "MERGE INTO u USING s ON u.id = s.id AND s.METADATA$ACTION = 'INSERT' WHEN MATCHED THEN UPDATE SET city = s.city WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'x')",
    "CREATE OR REPLACE TABLE w (a INT NOT NULL DEFAULT 1, b VARCHAR(3) COMMENT 'b', CHECK (a > 0)) CLUSTER BY (a)",
    "CREATE OR REPLACE VIEW x (a) AS SELECT id FROM t; SELECT * FROM x",
    "ALTER TABLE u ADD COLUMN extra NUMBER(5, 1) DEFAULT 2; ALTER TABLE u DROP COLUMN extra",
    "CREATE OR REPLACE FILE FORMAT f TYPE = CSV FIELD_DELIMITER = '|' SKIP_HEADER = 1 NULL_IF = ('', 'x')",
    "COPY INTO u FROM @inbox/a PATTERN = '.*' FILE_FORMAT = (TYPE = CSV) ON_ERROR = ABORT_STATEMENT",
    "SHOW TERSE TABLES LIKE 't%' IN SCHEMA public LIMIT 2; DESC TABLE t; LIST @inbox",
    "SET (a, b) = (1, 't'); SELECT $a FROM IDENTIFIER($b)",
];

const ODD_TOKENS: &[&str] = &[
    "NULL",
    "0",
    "-1",
    "1e308",
    "0.00000000000000000001",
    "9223372036854775808",
    "99999999999999999999999999999999999999",
    "''",
    "'é'",
    "\"\"",
    "'",
    "\"",
    "$$",
    "/*",
    "//",
    "\\",
    "@",
    "$",
    "$0",
    "?",
    ":",
    "::",
    ".",
    "(",
    ")",
    "[",
    "{",
    "*",
    "上",
    "v",
    "seen",
    "placed",
    "ratio",
    "TRUE",
    "[]",
    "X'00'",
];

fn tokens(sql: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"'[^']*'|[\w$.@/]+|[-=>|:<]+|\S").unwrap());
    TOKEN.find_iter(sql).map(|token| token.as_str()).collect()
}

fn any_token(random: &mut StdRng) -> &'static str {
    let borrowed = tokens(STATEMENTS.choose(random).unwrap());
    if random.random() { ODD_TOKENS.choose(random) } else { borrowed.choose(random) }.unwrap()
}

fn mutated(random: &mut StdRng) -> String {
    let mut tokens = tokens(STATEMENTS.choose(random).unwrap());
    for _ in 0..random.random_range(1..=2) {
        let (at, other) = (random.random_range(0..tokens.len()), random.random_range(0..tokens.len()));
        match random.random_range(0..8) {
            0 => tokens[at] = "",
            1 => tokens.insert(at, any_token(random)),
            2 => tokens.swap(at, other),
            3 => tokens.truncate(at + 1),
            _ => tokens[at] = any_token(random),
        }
    }
    tokens.join(" ")
}

fn garbage(random: &mut StdRng) -> String {
    let piece = |random: &mut StdRng| match random.random_range(0..4) {
        0 => random.random_range('\u{1}'..'\u{3000}').to_string(),
        1 => " ".to_owned(),
        _ => any_token(random).to_owned(),
    };
    (0..random.random_range(1..20)).map(|_| piece(random)).collect()
}

fn seeded(generate: fn(&mut StdRng) -> String) -> impl Iterator<Item = String> {
    fuzz_seeds(2000).map(move |seed| generate(&mut StdRng::seed_from_u64(seed)))
}

fn assert_all_handled(statements: impl Iterator<Item = String>) {
    let server = Server::start();
    let mut client = server.connect();
    let mut faults = Vec::new();
    for (round, sql) in statements.enumerate() {
        if round % 200 == 0 {
            client.run(SETUP);
        }
        let Err(error) = client.batch_execute(&sql) else { continue };
        let shown: String = sql.chars().take(300).collect();
        let state = error.code().unwrap_or_else(|| panic!("{shown}\nended the connection\n{}", server.log()));
        if *state == SqlState::INTERNAL_ERROR {
            faults.push(shown);
        }
    }
    assert!(faults.is_empty(), "internal errors from:\n{}\n\n{}", faults.join("\n"), server.log());
    assert_eq!(server.connect().rows("SELECT 1"), ["1"]);
}

#[test]
fn the_statements_are_valid_before_they_are_mutated() {
    let server = Server::start();
    let mut client = server.connect();
    client.run(SETUP);
    STATEMENTS.iter().for_each(|sql| client.run(&tokens(sql).join(" ")));
}

#[test]
fn mutated_statements() {
    assert_all_handled(seeded(mutated));
}

#[test]
fn random_text() {
    assert_all_handled(seeded(garbage));
}

#[test]
fn very_deep_and_very_long_statements() {
    let nestings = [
        ("(", ")"),
        ("[", "]"),
        ("ABS(", ")"),
        ("- ", ""),
        ("NOT ", ""),
        ("(SELECT ", ")"),
        ("CASE WHEN TRUE THEN ", " END"),
    ];
    let chains = [" + 1", " OR TRUE", "::INT", "[0]", " UNION ALL SELECT 1"];
    let nested = nestings.map(|(open, close)| format!("SELECT {}1{}", open.repeat(50_000), close.repeat(50_000)));
    assert_all_handled(nested.into_iter().chain(chains.map(|link| format!("SELECT 1{}", link.repeat(50_000)))));
}
