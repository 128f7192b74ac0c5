//! The TPC-H queries run, and neither the width of numbers nor workers change their answers. `bench/tpch.py` checks the answers
//! themselves, against DuckDB.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;

use itertools::Itertools;
use postgres::Client;
use serde::Deserialize;
use tpchgen::distribution::Distributions;
use tpchgen::generators as rows;
use tpchgen::q_and_a::queries;
use tpchgen::text::TextPool;

use crate::cluster::{Cluster, FORCE};
use crate::harness::{Server, Sql, repository};

const ALONE: &str = "ALTER SESSION SET THAW_LARGE_QUERY_ROWS = 1000000000";
const SCALE: f64 = 0.01;
/// The standard's 300 MB of filler text take minutes to make without optimisation.
const TEXT_POOL_BYTES: i32 = 1 << 20;

#[derive(Deserialize)]
struct Substitutions {
    respellings: BTreeMap<String, String>,
    parameters: Vec<Vec<String>>,
}

fn query(number: usize, substitutions: &Substitutions) -> String {
    let mut sql = queries::query(number as i32).unwrap().to_owned();
    for (standard, snowflake) in &substitutions.respellings {
        sql = sql.replace(standard, snowflake);
    }
    for (index, value) in substitutions.parameters[number - 1].iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    sql
}

fn load(server: &Server, client: &mut Client) {
    fn lines(rows: impl Iterator<Item = impl Display>) -> Vec<String> {
        rows.map(|row| row.to_string().trim_end_matches('|').to_owned()).collect()
    }
    let words = Distributions::static_default();
    let text = &TextPool::new(TEXT_POOL_BYTES, words);
    macro_rules! scaled {
        ($generator:ident) => {
            lines(rows::$generator::new_with_distributions_and_text_pool(SCALE, 1, 1, words, text).iter())
        };
    }
    let tables = [
        ("region", lines(rows::RegionGenerator::new_with_distributions_and_text_pool(words, text).iter())),
        ("nation", lines(rows::NationGenerator::new_with_distributions_and_text_pool(words, text).iter())),
        ("partsupp", lines(rows::PartSuppGenerator::new_with_text_pool(SCALE, 1, 1, text).iter())),
        ("supplier", scaled!(SupplierGenerator)),
        ("customer", scaled!(CustomerGenerator)),
        ("part", scaled!(PartGenerator)),
        ("orders", scaled!(OrderGenerator)),
        ("lineitem", scaled!(LineItemGenerator)),
    ];
    client.run(&fs::read_to_string(repository("bench/tpch_schema.sql")).unwrap());
    client.run("CREATE STAGE files URL = 's3://bucket/' FILE_FORMAT = (FIELD_DELIMITER = '|')");
    for (table, lines) in tables {
        server.write(&format!("bucket/{table}.tbl"), lines.join("\n"));
        client.run(&format!("COPY INTO {table} FROM @files/{table}.tbl"));
        assert_eq!(client.rows(&format!("SELECT COUNT(*) FROM {table}")), [lines.len().to_string()]);
    }
}

#[test]
fn all_queries_agree_with_wide_numbers_and_on_workers() {
    let substitutions = fs::read_to_string(repository("bench/tpch_parameters.json")).unwrap();
    let substitutions = serde_json::from_str(&substitutions).unwrap();
    let Cluster { server, workers: _workers } = Cluster::start(&[]);
    let (mut narrow, mut wide, mut spread) = (server.connect(), server.connect(), server.connect());
    load(&server, &mut narrow);
    narrow.run(ALONE);
    wide.run(ALONE);
    spread.run(FORCE);
    wide.run("ALTER SESSION SET THAW_WIDE_NUMBERS = TRUE");
    for number in 1..=22 {
        // Sorted, because the queries leave the order of some rows open.
        let answer =
            |client: &mut Client| client.rows(&query(number, &substitutions)).into_iter().sorted().collect_vec();
        let expected = answer(&mut narrow);
        assert!(!expected.is_empty(), "query {number} found nothing to compare");
        assert_eq!(answer(&mut wide), expected, "query {number}");
        let [before, ..] = server.fates();
        assert_eq!(answer(&mut spread), expected, "query {number} on workers");
        assert_eq!(server.fates(), [before + 1, 0, 0], "query {number} was not spread");
    }
}
