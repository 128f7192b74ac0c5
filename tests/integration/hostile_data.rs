//! No file, format model or parameter, however broken, ends the server or gives an internal error.
//!
//! Inputs are valid ones with random damage. `FUZZ_SEED=n FUZZ_SECONDS=n cargo test hostile_data` searches further.

use bytes::BytesMut;
use itertools::Itertools;
use postgres::Client;
use postgres::error::SqlState;
use postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::harness::{Server, Sql, fuzz_seeds};

const FILES_PER_ROUND: usize = 20;
/// What parsers branch on, and numbers at the ends of their types.
const PIECES: &[&[u8]] = &[
    b"\"",
    b"'",
    b"\\",
    b",",
    b"\n",
    b"\r\n",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\xe4\xb8",
    "上".as_bytes(),
    b"{",
    b"}",
    b"[",
    b"]",
    b":",
    b"<",
    b">",
    b"</",
    b"&",
    b"&#x",
    b"<![CDATA[",
    b"<!--",
    b"\\u",
    b"\\ud800",
    b"-",
    b".",
    b"e",
    b"e999",
    b"0",
    b"99999999999999999999999999999999999999999",
    b"9223372036854775808",
    b"\x7f\xff\xff\xff",
    b"\x80\0\0\0",
    b" ",
];

fn damaged(random: &mut StdRng, samples: &[&[u8]]) -> Vec<u8> {
    let mut bytes = samples.choose(random).unwrap().to_vec();
    for _ in 0..random.random_range(0..4) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes.len().min(start + [0, 0, 1, 3, 1000].choose(random).unwrap());
        let other = samples.choose(random).unwrap();
        let piece = match random.random_range(0..6) {
            0 => Vec::new(),
            1 => vec![random.random()],
            2 => other[random.random_range(0..other.len())..].to_vec(),
            3 => PIECES.choose(random).unwrap().repeat(random.random_range(2..70)),
            _ => PIECES.choose(random).unwrap().to_vec(),
        };
        bytes.splice(start..end, piece);
    }
    bytes
}

/// Each round has a seed of its own, so that a failure can be repeated alone.
fn survive(rounds: u64, mut round: impl FnMut(&Server, &mut Client, &mut StdRng) -> Result<(), postgres::Error>) {
    let server = Server::start();
    let (mut client, mut accepted) = (server.connect(), 0);
    client.run("CREATE STAGE s URL = 's3://bucket/'");
    for seed in fuzz_seeds(rounds) {
        match round(&server, &mut client, &mut StdRng::seed_from_u64(seed)) {
            Ok(()) => accepted += 1,
            Err(error) if error.code().is_some_and(|state| *state != SqlState::INTERNAL_ERROR) => {}
            Err(error) => panic!("seed {seed}: {error:?}\n{}", server.log()),
        }
    }
    // A load reports a file's fault in its result, and not as an error.
    assert!(!server.log().contains("ERROR"), "{}", server.log());
    assert!(accepted > 0, "every input was refused");
}

fn load_files(columns: &str, format: &str, options: &[&str], samples: &[&[u8]]) {
    survive(25, |server, client, random| {
        (0..FILES_PER_ROUND).for_each(|file| server.write(&format!("bucket/{file}"), damaged(random, samples)));
        let options = options.iter().filter(|_| random.random_bool(0.3)).join(" ");
        client.batch_execute(&format!(
            "CREATE OR REPLACE TEMPORARY TABLE t ({columns});
             COPY INTO t FROM @s FILE_FORMAT = (TYPE = {format} {options}) ON_ERROR = CONTINUE; SELECT * FROM t"
        ))
    });
}

#[test]
fn csv_files() {
    let options = [
        r#"FIELD_OPTIONALLY_ENCLOSED_BY = '"'"#,
        r"ESCAPE = '\\'",
        "TRIM_SPACE = TRUE",
        "SKIP_HEADER = 1",
        "SKIP_BLANK_LINES = TRUE",
        "ERROR_ON_COLUMN_COUNT_MISMATCH = FALSE",
        "REPLACE_INVALID_CHARACTERS = TRUE",
        "MULTI_LINE = FALSE",
    ];
    let samples: [&[u8]; 2] = [
        b"1,19.90,1e3,2026-03-01,2026-03-01 10:00:00.5 +01:00,true,plain,[1]\n-2,.5,inf,01-Mar-2026,1700000000,0,\\N,{}\n",
        "\"3\",,,03/01/2026,2026-03-01T10:00Z,no,\"Köln, \"\"a\"\"\nb\",\"{\"\"k\"\": 1}\"\r\n".as_bytes(),
    ];
    let columns = "a INT, b NUMBER(6,2), c FLOAT, d DATE, e TIMESTAMP_TZ, f BOOLEAN, g VARCHAR(20), h VARIANT";
    load_files(columns, "CSV", &options, &samples);
}

#[test]
fn json_files() {
    let options =
        ["STRIP_OUTER_ARRAY = TRUE", "ALLOW_DUPLICATE = TRUE", "STRIP_NULL_VALUES = TRUE", "ENABLE_OCTAL = TRUE"];
    let samples: [&[u8]; 2] = [
        br#"{"a": 1, "b": [1.50, -2e-3, true, null, {"c": "x\n\u00e9\ud83d\ude00"}], "d": {}}
{"a": 017, b: 'single', "d": [,undefined, NaN]}"#,
        br#"[{"a": 12345678901234567890123456789012345678}, {"a": "long enough to leave the inline form of a view"}]"#,
    ];
    load_files("v VARIANT", "JSON", &options, &samples);
}

#[test]
fn xml_files() {
    let options = ["STRIP_OUTER_ELEMENT = TRUE", "PRESERVE_SPACE = TRUE", "DISABLE_AUTO_CONVERT = TRUE"];
    let samples: [&[u8]; 2] = [
        br#"<?xml version="1.0"?><a id="1" b='x &amp; y'><b>1.5</b><b/>text &#233;<![CDATA[<raw>]]><!-- c --></a>"#,
        br#"<!DOCTYPE r [<!ENTITY e "x">]><r xmlns:n="u"><n:i>true</n:i> <i>&e;</i></r><r>2</r>"#,
    ];
    load_files("v VARIANT", "XML", &options, &samples);
}

#[test]
fn files_of_a_type_to_detect() {
    let samples: [&[u8]; 4] = [
        "Bestellungen\r\n\r\nA;B;C;D\r\n1;1.234,50;25.04.2026;\"Köln; Süd\"\r\n2;12,5;03.04.2026 10:00;x\r\n"
            .as_bytes(),
        b"d\tc\tb\ta\n'x'\tApril 25, 2026\t1'234.5\t1\ncaf\xe9\t20260425\t-2\t2\n",
        b"\xff\xfe1\0,\x002\0,\0,\0x\0\r\0",
        br#"[{"a": 1, "b": "1,5", "c": "04/25/2026"}, {"d": "x"}]"#,
    ];
    load_files("a INT, b NUMBER(8,2), c TIMESTAMP_NTZ, d STRING", "AUTO", &["SKIP_HEADER = 1"], &samples);
}

#[test]
fn format_models() {
    let models: [&[u8]; 6] = [
        b"YYYY-MM-DD\"T\"HH24:MI:SS.FF3 TZH:TZM",
        b"DY, DD MON YY HH12 AM MMMM UUUU",
        b"S$999G999D00",
        b"FM0.0EEEEMI",
        b"TM9|TME|0XXX",
        b"B999%_",
    ];
    let texts: [&[u8]; 4] =
        [b"2026-03-01T10:00:00.123 +01:00", b"Sun, 01 Mar 26 10 AM March 2026", b"+$1,234.50", b"1.2E+03-"];
    let calls = [
        "TO_CHAR('2026-03-01 10:00 +01:00'::TIMESTAMP_TZ, $1) || $2",
        "TO_CHAR(-1234.567, $1) || $2",
        "TO_CHAR(1e300::FLOAT, $1) || $2",
        "TO_TIMESTAMP_TZ($2, $1)",
        "TO_NUMBER($2, $1, 38, 4)",
        "TO_DOUBLE($2, $1)",
    ];
    survive(300, |_, client, random| {
        let [model, text] =
            [&models[..], &texts].map(|samples| String::from_utf8_lossy(&damaged(random, samples)).into_owned());
        let sql = format!("SELECT ({})::STRING", calls.choose(random).unwrap());
        client.query_typed(&sql, &[(&model, Type::TEXT), (&text, Type::TEXT)]).map(drop)
    });
}

/// A parameter that is sent as it is, whatever its type.
#[derive(Debug)]
struct Raw {
    bytes: Vec<u8>,
    is_text: bool,
}

impl ToSql for Raw {
    fn to_sql(&self, _: &Type, output: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        output.extend_from_slice(&self.bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        if self.is_text { Format::Text } else { Format::Binary }
    }

    to_sql_checked!();
}

#[test]
fn parameters_of_the_postgresql_protocol() {
    let eight: &[u8] = b"\0\0\0\x10\0\0\0\x01";
    let kinds: [(Type, &[u8], &[u8]); 13] = [
        (Type::BOOL, b"true", b"\x01"),
        (Type::INT8, b"-42", eight),
        (Type::FLOAT8, b"1.5e3", eight),
        (Type::NUMERIC, b"-12345.678", b"\0\x03\0\x01\x40\0\0\x03\0\x01\x09\x29\x1a\x7c"),
        (Type::DATE, b"2026-03-01 BC", b"\0\0\x25\x00"),
        (Type::TIME, b"10:00:00.5", eight),
        (Type::TIMESTAMP, b"2026-03-01 10:00:00", eight),
        (Type::TIMESTAMPTZ, b"2026-03-01 10:00:00+01", eight),
        (Type::BYTEA, b"\\x00ff", b"\0\xff"),
        (Type::JSONB, b"{\"a\": [1]}", b"\x01{\"a\": [1]}"),
        (Type::UUID, b"123e4567-e89b-12d3-a456-426614174000", b"0123456789abcdef"),
        (Type::TEXT_ARRAY, b"{a,\"b \\\" c\",NULL}", b"\0\0\0\x01\0\0\0\0\0\0\0\x19\0\0\0\x01\0\0\0\x01\0\0\0\x01a"),
        (Type::INT4_ARRAY, b"{{1,2},{3,4}}", b"\0\0\0\x01\0\0\0\0\0\0\0\x17\0\0\0\x01\0\0\0\x01\0\0\0\x04\0\0\0\x07"),
    ];
    survive(500, |_, client, random| {
        let ((pg, text, binary), is_text) = (kinds.choose(random).unwrap(), random.random());
        let value = Raw { bytes: damaged(random, &[if is_text { text } else { binary }]), is_text };
        client.query_typed("SELECT $1, $1::STRING", &[(&value, pg.clone())]).map(drop)
    });
}
