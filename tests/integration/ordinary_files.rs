//! Files as people save them, under an explicit format and under `TYPE = AUTO`.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use arrow::array::{ArrayRef, RecordBatch, TimestampMicrosecondArray};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use postgres::error::DbError;
use postgres::{Client, NoTls};
use regex::Regex;
use thawdb::types::limits::DETECTION_BYTES;

use crate::harness::{Server, Sql};

const CLEAN: &str =
    "id,name,price,day\n1,Zoë Müller,1234.50,2026-03-04\n2,René Faure,19.90,2026-01-25\n3,Bob,-5.25,2026-12-01\n";
const ROWS: [&str; 3] = ["1 Zoë Müller 1234.50 2026-03-04", "2 René Faure 19.90 2026-01-25", "3 Bob -5.25 2026-12-01"];
const JSON_LINES: &str = r#"{"id":1,"name":"Zoë Müller","price":1234.50,"day":"2026-03-04"}
{"id":2,"name":"René Faure","price":19.90,"day":"2026-01-25"}
{"id":3,"name":"Bob","price":-5.25,"day":"2026-12-01"}
"#;
const ORDERS: &str = "id INT, name STRING, price NUMBER(12,2), day DATE";
const BY_NAME: &str = "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE";
const EXTENSION: &str = "Snowflake lacks TYPE = AUTO. THAW$DETECT_FORMAT('@stage/path') prints a format that it has.";

struct Lake {
    server: Server,
    client: Client,
    notices: mpsc::Receiver<String>,
}

impl Lake {
    fn start() -> Self {
        let (server, (sender, notices)) = (Server::start(), mpsc::channel());
        let forward = move |notice: DbError| sender.send(notice.message().to_owned()).unwrap();
        let mut client = server.config().notice_callback(forward).connect(NoTls).unwrap();
        client.run("CREATE STAGE lake URL = 's3://bucket/'; CREATE FILE FORMAT detected TYPE = AUTO");
        assert_eq!(notices.try_iter().collect_vec(), [EXTENSION]);
        Self { server, client, notices }
    }

    /// Those raised since the last call, but for the one that AUTO always raises.
    fn notices(&self) -> Vec<String> {
        self.notices.try_iter().filter(|notice| notice != EXTENSION).collect()
    }

    /// Loads a file into a new table. Returns its rows, or else the error's message and hint.
    fn load(&mut self, columns: &str, file: impl AsRef<[u8]>, options: &str) -> Result<Vec<String>, (String, String)> {
        self.server.write("bucket/file", file);
        self.client.run(&format!("CREATE OR REPLACE TABLE t ({columns})"));
        match self.client.simple_query(&format!("COPY INTO t FROM @lake/file {options}")) {
            Ok(_) => Ok(self.client.rows("SELECT * FROM t ORDER BY 1")),
            Err(error) => {
                let error = error.as_db_error().unwrap();
                Err((error.message().lines().next().unwrap().into(), error.hint().unwrap_or_default().into()))
            }
        }
    }

    fn detect(&mut self, columns: &str, file: impl AsRef<[u8]>, options: &str) -> Result<Vec<String>, String> {
        self.load(columns, file, &format!("FILE_FORMAT = (TYPE = AUTO {options})")).map_err(|(message, _)| message)
    }
}

/// The rows of [`CLEAN`] in some other form.
struct Form {
    file: Vec<u8>,
    /// What loads the clean file of its kind: the format's options, and the statement's.
    options: (&'static str, &'static str),
    /// What a hint or a notice must say under those. `None` if they load it as they should.
    cause: Option<&'static str>,
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn western(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into()
}

fn with_dates(text: &str, replacement: &str) -> String {
    Regex::new(r"(\d{4})-(\d\d)-(\d\d)").unwrap().replace_all(text, replacement).into()
}

fn forms() -> Vec<Form> {
    let csv = |file: &[u8], cause| Form { file: file.into(), options: ("SKIP_HEADER = 1", ""), cause };
    let text = |file: &str, cause| csv(file.as_bytes(), Some(cause));
    let named =
        |file: String, matching, cause| Form { file: file.into(), options: ("PARSE_HEADER = TRUE", matching), cause };
    let json = |file: Vec<u8>, cause| Form { file, options: ("TYPE = JSON", BY_NAME), cause };
    let semicolons = CLEAN.replace(',', ";");
    let german = semicolons.replace('.', ",").replace("1234", "1.234");
    let quoted = CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).join("");
    let month_names = with_dates(CLEAN, "$3 m$2 $1").replace("m03", "Mar").replace("m01", "Jan").replace("m12", "Dec");
    let everything = format!("Umsätze;;;\n\n{}", with_dates(&german, "$3.$2.$1")).replace('\n', "\r\n");
    vec![
        csv(CLEAN.as_bytes(), None),
        csv(format!("\u{feff}{CLEAN}").as_bytes(), None),
        csv(CLEAN.replace('\n', "\r\n").as_bytes(), None),
        csv(with_dates(CLEAN, "$2/$3/$1").as_bytes(), None),
        text(&semicolons, "The file looks semicolon-separated: set FIELD_DELIMITER = ';'."),
        text(&CLEAN.replace(',', "\t"), r"The file looks tab-separated: set FIELD_DELIMITER = '\t'."),
        text(&CLEAN.replace(',', "|"), "FIELD_DELIMITER = '|'"),
        text(&format!("sep=;\n{semicolons}"), "semicolon-separated"),
        text(&semicolons.replace('.', ","), "PRICE has decimal commas, as in '1234,50'"),
        text(&german, "PRICE has decimal commas, as in '1.234,50'"),
        text(&german.replace("1.234", "1\u{a0}234"), "decimal commas"),
        text(&CLEAN.replace("1234.50", "\"1,234.50\""), "PRICE has thousands separators"),
        text(&with_dates(CLEAN, "$3/$2/$1"), "DAY has dates such as '25/01/2026': set DATE_FORMAT = 'DD/MM/YYYY'."),
        text(&with_dates(CLEAN, "$3.$2.$1"), "DATE_FORMAT = 'DD.MM.YYYY'"),
        text(&with_dates(CLEAN, "$1/$2/$3"), "DATE_FORMAT = 'YYYY/MM/DD'"),
        text(&with_dates(CLEAN, "$2-$3-$1"), "DATE_FORMAT = 'MM-DD-YYYY'"),
        text(&month_names, "DATE_FORMAT = 'DD MON YYYY'"),
        text(&format!("Orders\n\n{CLEAN}"), "A title stands above the header in line 3: set SKIP_HEADER = 3."),
        text(&format!("Orders,,,\nExported,2026-12-31,,\n,,,\n{CLEAN}"), "SKIP_HEADER = 4"),
        text(&format!("{}\n", CLEAN.replace("\n2", "\n\n2")), "SKIP_BLANK_LINES = TRUE"),
        text(&CLEAN.replace('\n', ",\n"), "The lines end in a delimiter"),
        text(&CLEAN.replace('\n', "\r"), r"The lines end in CR alone: set RECORD_DELIMITER = '\r'."),
        text(&quoted, "Quotes around fields are kept as data: set FIELD_OPTIONALLY_ENCLOSED_BY = '\"'."),
        text(&CLEAN.replace("Bob", "\"Bob\""), "Quotes around fields are kept as data"),
        csv(&utf16(&format!("\u{feff}{CLEAN}"), u16::to_le_bytes), Some("UTF-16: set ENCODING = 'UTF16'.")),
        csv(&utf16(&format!("\u{feff}{CLEAN}"), u16::to_be_bytes), Some("UTF-16: set ENCODING = 'UTF16'.")),
        csv(&utf16(CLEAN, u16::to_le_bytes), Some("UTF-16: set ENCODING = 'UTF16LE'.")),
        csv(&western(CLEAN), Some("Windows-1252: set ENCODING = 'WINDOWS1252'.")),
        csv(&western(&everything), Some("semicolon-separated")),
        named(CLEAN.replace("id,name", "Id,NAME"), BY_NAME, None),
        named(CLEAN.replace("id,name,", "id , name,"), BY_NAME, Some("TRIM_SPACE")),
        named(format!("Orders\n{CLEAN}"), BY_NAME, Some("A title stands above the header in line 2")),
        json(JSON_LINES.into(), None),
        json(format!("[\n{}\n]", JSON_LINES.lines().join(",\n")).into(), Some("array: set STRIP_OUTER_ARRAY = TRUE.")),
        json(utf16(&format!("\u{feff}{JSON_LINES}"), u16::to_le_bytes), Some("The file is in UTF-16")),
        json(with_dates(JSON_LINES, "$3/$2/$1").into(), Some("DATE_FORMAT = 'DD/MM/YYYY'")),
    ]
}

/// Forms that only detection tells from a file with other rows.
fn spreadsheet_forms() -> Vec<Vec<u8>> {
    let reversed = CLEAN.lines().map(|line| line.split(',').rev().join(",")).join("\n");
    let forms = [
        reversed,
        CLEAN.split_once('\n').unwrap().1.into(),
        CLEAN.replace(',', ", "),
        format!("{CLEAN},,,\n  \n,,,\n"),
        CLEAN.replace("id,name,price,day", "Nr,Kunde,Preis,Tag"),
        with_dates(CLEAN, "$1$2$3"),
    ];
    forms.map(Vec::from).into()
}

fn shown(file: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(file))
}

#[test]
fn an_explicit_format_loads_each_form_or_says_what_mends_it() {
    let (mut lake, option) = (Lake::start(), Regex::new(r"([A-Z_]+) = ('[^']*'|\w+)").unwrap());
    for Form { file, options: (format, statement), cause } in forms() {
        let mut options = BTreeMap::new();
        let mut attempt = |advice: &str| {
            options.extend(option.captures_iter(advice).map(|it| (it[1].to_owned(), it[2].to_owned())));
            let format = options.iter().map(|(name, value)| format!("{name} = {value}")).join(" ");
            let outcome = lake.load(ORDERS, &file, &format!("FILE_FORMAT = ({format}) {statement}"));
            let notices = lake.notices().join(" ");
            outcome.map_or_else(|(_, hint)| (Vec::new(), hint), |rows| (rows, notices))
        };
        let (rows, said) = attempt(format);
        let Some(cause) = cause else {
            assert_eq!((rows, said), (ROWS.map(String::from).into(), String::new()), "{}", shown(&file));
            continue;
        };
        assert!(rows != ROWS && said.contains(cause), "{} gave {rows:?} and: {said}", shown(&file));
        assert_eq!(attempt(&said).0, ROWS, "{} after: {said}", shown(&file));
    }
}

#[test]
fn auto_loads_each_form_to_the_rows_of_the_clean_file() {
    let mut lake = Lake::start();
    for file in forms().into_iter().map(|form| form.file).chain(spreadsheet_forms()) {
        assert_eq!(lake.detect(ORDERS, &file, "").map_err(|it| it + &shown(&file)).unwrap(), ROWS, "{}", shown(&file));
        let archive = zstd::encode_all(&file[..], 1).unwrap();
        assert_eq!(lake.load(ORDERS, archive, "FILE_FORMAT = detected").unwrap(), ROWS, "{}", shown(&file));
    }
    for Form { file, .. } in forms() {
        let rows = lake.load(ORDERS, &file, &format!("FILE_FORMAT = detected {BY_NAME}"));
        assert_eq!(rows.unwrap(), ROWS, "{}", shown(&file));
    }
}

#[test]
fn auto_serves_stages_pipes_and_queries() {
    let mut lake = Lake::start();
    lake.client.run(&format!(
        "CREATE TABLE piped ({ORDERS}); CREATE TABLE cast_rows ({ORDERS});
         CREATE STAGE inbox URL = 's3://bucket/in/' FILE_FORMAT = (TYPE = AUTO);
         CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO piped FROM @inbox"
    ));
    assert_eq!(lake.notices.try_iter().collect_vec(), [EXTENSION]);
    let forms = forms();
    for (index, Form { file, options, .. }) in forms.iter().enumerate() {
        lake.server.write(&format!("bucket/in/{index:02}"), file);
        let values = match options.0 {
            "TYPE = JSON" if file.contains(&b'/') => continue,
            "TYPE = JSON" => "$1:id::INT, $1:name::STRING, $1:price::NUMBER(12,2), $1:day::DATE",
            _ => "$1::INT, $2, $3::NUMBER(12,2), $4::DATE",
        };
        let query = format!("SELECT {values} FROM @inbox/{index:02}");
        assert_eq!(lake.client.rows(&query), ROWS, "{}", shown(file));
        lake.client.run(&format!("TRUNCATE TABLE cast_rows; COPY INTO cast_rows FROM ({query})"));
        assert_eq!(lake.client.rows("SELECT * FROM cast_rows ORDER BY 1"), ROWS, "{}", shown(file));
    }
    lake.server.write("bucket/in/unclear", "id,name,price,day\n9,Eve,1,03/04/2026\n");
    lake.client.run("SELECT THAW$SETTLE()");
    let each = ROWS.map(|row| format!("{row} {}", forms.len()));
    assert_eq!(lake.client.rows("SELECT *, COUNT(*) FROM piped GROUP BY ALL ORDER BY 1"), each);
    assert_eq!(
        lake.client.rows("SELECT first_error_message FROM SNOWFLAKE.ACCOUNT_USAGE.COPY_HISTORY WHERE error_count > 0"),
        ["Date '03/04/2026' is ambiguous: set DATE_FORMAT = 'DD/MM/YYYY' or DATE_FORMAT = 'MM/DD/YYYY'"]
    );
    assert!(lake.client.error("SELECT $1:id FROM @inbox/00").message().contains("The file is CSV"));
    let json = format!("SELECT $2 FROM @inbox/{}", forms.len() - 1);
    assert!(lake.client.error(&json).message().contains("The file is JSON"));
    assert!(lake.client.error("COPY INTO @inbox/out FROM piped").message().contains("unloading to AUTO"));
}

#[test]
fn auto_names_each_ambiguity_and_an_option_settles_it() {
    let mut lake = Lake::start();
    let (dates, numbers, words) = ("n INT, day DATE", "n INT, x NUMBER(9,3)", "a STRING, b STRING");
    let three_words = "a STRING, b STRING, c STRING";
    let cases: [(&str, &[u8], &str, &str, &str); 11] = [
        (dates, b"1,03/04/2026", "'03/04/2026' is ambiguous", "DATE_FORMAT = 'DD/MM/YYYY'", "1 2026-04-03"),
        (dates, b"1,03/04/2026", "'MM/DD/YYYY'", "DATE_FORMAT = 'MM/DD/YYYY'", "1 2026-03-04"),
        (dates, b"1,25/04/26", "'DD/MM/YY'", "DATE_FORMAT = 'DD/MM/YY'", "1 2026-04-25"),
        ("t TIMESTAMP", b"3/4/2026 1:05 PM", "HH12:MI AM", "DATE_FORMAT = 'DD/MM/YYYY'", "2026-04-03 13:05:00"),
        (numbers, b"1;1,234", "'1,234' is ambiguous", "THAW_DECIMAL_SEPARATOR = ','", "1 1.234"),
        (numbers, b"1,\"1,234\"", "'1,234' is ambiguous", "THAW_DECIMAL_SEPARATOR = '.'", "1 1234.000"),
        (numbers, b"1;1.234", "'1.234' is ambiguous", "THAW_DECIMAL_SEPARATOR = ','", "1 1234.000"),
        (words, b"Name,Ort\nAnn,Rom", "may be a header or data", "SKIP_HEADER = 1", "Ann Rom"),
        (words, b"x,y;z", "The delimiter is ambiguous", "FIELD_DELIMITER = ';' SKIP_HEADER = 0", "x,y z"),
        (three_words, b"b,c,d\nx,y,z", "order of the fields is ambiguous", "PARSE_HEADER = FALSE", "x y z"),
        (
            words,
            b"a,b\n\xcc\xee\xf1\xea\xe2\xe0,\xe3\xee\xf0\xee\xe4",
            "'WINDOWS1251'",
            "ENCODING = 'WINDOWS1251'",
            "Москва город",
        ),
    ];
    for (columns, file, ambiguity, options, row) in cases {
        let message = lake.detect(columns, file, "").unwrap_err();
        assert!(message.contains(ambiguity), "{}: {message}", shown(file));
        assert_eq!(lake.detect(columns, file, options).unwrap(), [row]);
    }
    assert!(lake.detect(dates, "", "THAW_DECIMAL_SEPARATOR = ';'").unwrap_err().contains("compilation error"));
    lake.client.run("CREATE FILE FORMAT commas TYPE = AUTO THAW_DECIMAL_SEPARATOR = ','");
    let ddl = lake.client.rows("SELECT GET_DDL('file_format', 'commas')").remove(0);
    lake.client.run(&ddl);
    assert!(lake.detect(dates, "1,46085", "").unwrap_err().contains("a spreadsheet's days"));
    assert!(lake.detect(dates, b"PK\x03\x04", "").unwrap_err().contains("workbook"));
    assert!(lake.detect(dates, "1,25/04/2026\n2,04/25/2026\n3,03/04/2026", "").unwrap_err().contains("ambiguous"));
    let exact = "FILE_FORMAT = detected MATCH_BY_COLUMN_NAME = CASE_SENSITIVE";
    assert!(lake.load(ORDERS, CLEAN, exact).unwrap_err().0.contains("CASE_INSENSITIVE"));
}

#[test]
fn auto_leaves_data_as_it_is() {
    let mut lake = Lake::start();
    let cases: [(&str, &str, &[&str]); 8] = [
        ("n INT, x NUMBER(9,3)", "1,1.234", &["1 1.234"]),
        ("x NUMBER(9,2)", "price\n12,5\n3,25", &["12.50", "3.25"]),
        ("a STRING, x NUMBER(9,2)", "Ann;12,5\nBob;3,25", &["Ann 12.50", "Bob 3.25"]),
        ("n INT, a STRING, b STRING", "1;03/04/2026;1,5\n2;007; x", &["1 03/04/2026 1,5", "2 007  x"]),
        ("n INT, a STRING, b STRING", "1,C:\\dir\\,\\\\host\n", &["1 C:\\dir\\ \\\\host"]),
        ("a STRING, b BOOLEAN", "Ann,yes\nBob,no", &["Ann t", "Bob f"]),
        ("v VARIANT", "[{\"a\":1},\n{\"a\":2}]", &["{\"a\":1}", "{\"a\":2}"]),
        ("n INT, v VARIANT", "n,v\n", &[]),
    ];
    for (columns, file, rows) in cases {
        let mut loaded = lake.detect(columns, file, "").map_err(|it| it + file).unwrap();
        loaded.sort();
        assert_eq!(loaded, rows);
    }
    assert_eq!(lake.detect("n INT, a STRING", western("1,£5"), "").unwrap(), ["1 £5"]);
    let (_, hint) = lake.load("a INT, b INT", "a,b,c\n1,2,3", "FILE_FORMAT = detected").unwrap_err();
    assert!(hint.starts_with("The header names 3 fields for 2 columns"), "{hint}");
    // A bad first row is not a header.
    assert!(lake.detect("n INT, x FLOAT", "oops,1.5\n2,2.5", "").unwrap_err().contains("'oops'"));
}

#[test]
fn what_lies_beyond_the_sample_is_never_misread() {
    let mut lake = Lake::start();
    let padding = "x".repeat(4000);
    let mut after = |first: &[u8], last: &[u8], options: &str| {
        let line = [format!("1;{padding};").as_bytes(), first, b"\n"].concat();
        let file = [&line.repeat(DETECTION_BYTES / line.len() + 9)[..], b"2;;", last].concat();
        let loaded = lake.load("n INT, pad STRING, a STRING, x NUMBER(9,3), day DATE", file, options);
        loaded.map(|rows| rows.last().unwrap().replace("2 NULL ", ""))
    };
    let mut detected = |first: &[u8], last: &[u8]| after(first, last, "FILE_FORMAT = detected").map_err(|it| it.0);
    assert_eq!(detected(b"a;1;2026-01-01", b"\"b;c\";2,5;25/04/2026").unwrap(), "b;c 2.500 2026-04-25");
    assert_eq!(detected(b"a;1,5;25/04/2026", b"b;1.234;03/04/2026").unwrap(), "b 1234.000 2026-04-03");
    let refusals: [(&[u8], &[u8], &str); 7] = [
        (b"a;1;", b"b;1.234;", "'1.234' is ambiguous"),
        (b"a;1;", b"b;1;03/04/2026", "'03/04/2026' is ambiguous"),
        (b"a;1,5;", b"b;1.5;", "does not have the file's decimal separator ','"),
        (b"a;1;25/04/2026", b"b;1;04/25/2026", "in the order of the file's other dates"),
        (b"a;1;", b"Zo\xeb;1;", "Invalid UTF8"),
        (b"Ren\xe9 M\xfcller;1;", "Zoë;1;".as_bytes(), "Invalid UTF8"),
        (b"a;1;", b"b;1;;surplus", "Field delimiter ';' found"),
    ];
    for (first, last, cause) in refusals {
        let message = detected(first, last).unwrap_err();
        assert!(message.contains(cause), "{}: {message}", shown(last));
    }
    let (_, hint) = after(b"a;1;", b"b;1;25.04.2026", "FILE_FORMAT = (FIELD_DELIMITER = ';')").unwrap_err();
    assert_eq!(hint, "DAY has dates such as '25.04.2026': set DATE_FORMAT = 'DD.MM.YYYY'.");
}

#[test]
fn a_suspicious_load_raises_a_notice_and_a_clean_one_none() {
    let mut lake = Lake::start();
    let (words, dates, header) = ("a STRING, b STRING", "n INT, day DATE", "FILE_FORMAT = (SKIP_HEADER = 1)");
    let exact = "FILE_FORMAT = (PARSE_HEADER = TRUE) MATCH_BY_COLUMN_NAME = CASE_SENSITIVE";
    let cases = [
        (words, "\"x\",y", "", "Quotes around fields are kept as data"),
        (words, "a,b\nx,y", "", "Line 1 looks like a header, and is read as a row: set SKIP_HEADER = 1."),
        (words, "name,age\nAnn,31", "", "Line 1 looks like a header"),
        ("line STRING", "1;x\n2;y", "", "The file looks semicolon-separated"),
        (dates, "1,03/04/2026", "", "'03/04/2026' in DAY is read month-first, but may be day-first"),
        (dates, "1,12/25/26", "", "a year of the first century: set DATE_FORMAT = 'MM/DD/YY'."),
        (dates, "1,20260304", "", "a count since 1970: set DATE_FORMAT = 'YYYYMMDD'."),
        (dates, "1,46085", "", "a spreadsheet's days"),
        (dates, "1;2026-01-01", "ON_ERROR = CONTINUE", "semicolon-separated"),
        ("n INT, x INT", "1;1.234", "FILE_FORMAT = (FIELD_DELIMITER = ';')", "may separate thousands"),
        (words, "b,a\nx,y", header, "The header has A as field 2"),
        (words, "a,b\nx,y\n,\n", header, "Lines with only delimiters"),
        (words, "A,b\nx,y", exact, "Field 'b' differs in case from its column"),
        ("v VARIANT", "[{\"a\":1}]", "FILE_FORMAT = (TYPE = JSON)", "The file is one JSON array"),
        ("a STRING, n INT", "a,n\nx,1\nTotal,1", "FILE_FORMAT = detected", "Line 3 looks like a row of totals"),
        (dates, "Orders\nn,day\n1,2026-01-01", "FILE_FORMAT = detected", "were skipped as a title"),
    ];
    for (columns, file, options, cause) in cases {
        lake.load(columns, file, options).unwrap();
        let notices = lake.notices();
        assert!(
            matches!(&notices[..], [only] if only.starts_with("'file': ") && only.contains(cause)),
            "{file}: {notices:?}"
        );
    }
    let clean = [
        (words, "Ann,Rome\nBob,Oslo", ""),
        (words, "5\" disk,it's\n'tis,a;b\nx,c;d", ""),
        ("n INT, tags STRING", "1,a|b|c\n2,d|e|f", ""),
        ("line STRING", "one; two\nthree\nfour", ""),
        ("line STRING", "a;b\nc;d", "FILE_FORMAT = (FIELD_DELIMITER = NONE)"),
        ("a STRING, n INT", "x,y^1\nz,w^2", "FILE_FORMAT = (FIELD_DELIMITER = '^')"),
        ("n INT, v VARIANT", "1,\"text\"", ""),
        (dates, "1,03/04/2026\n2,03/25/2026", ""),
        (dates, "1,03/04/2026", "FILE_FORMAT = (DATE_FORMAT = 'MM/DD/YYYY')"),
        (dates, "1,1772582400", ""),
        ("v VARIANT", "[1,2]\n[3]", "FILE_FORMAT = (TYPE = JSON)"),
        (ORDERS, CLEAN, "FILE_FORMAT = detected"),
    ];
    for (columns, file, options) in clean {
        lake.load(columns, file, options).unwrap();
        assert_eq!(lake.notices(), [""; 0], "{file}");
    }
    lake.load(dates, "1,03/04/2026", "VALIDATION_MODE = RETURN_ERRORS").unwrap();
    for (day, count) in [("$2::DATE", 1), ("TO_DATE($2, 'DD/MM/YYYY')", 0)] {
        lake.client.run(&format!("COPY INTO t FROM (SELECT $1, {day} FROM @lake/file) FORCE = TRUE"));
        assert_eq!(lake.notices().len(), count, "{day}");
    }
}

#[test]
fn the_detected_statements_load_the_same_rows() {
    let mut lake = Lake::start();
    let mut rows_by_statements = |file: &[u8], select: &str| {
        lake.server.write("bucket/My orders.txt", file);
        let script = lake.client.rows("SELECT THAW$DETECT_FORMAT('@lake/My orders')").remove(0);
        lake.client
            .run(&format!("DROP TABLE IF EXISTS my_orders; DROP FILE FORMAT IF EXISTS my_orders_format;\n{script}"));
        assert_eq!(lake.notices.try_iter().collect_vec(), [""; 0], "{script}");
        (lake.client.rows(&format!("SELECT {select} FROM my_orders ORDER BY 1")), script)
    };
    for Form { file, options, cause } in forms() {
        // The types of members come from the documents as they are, and Snowflake reads those only as UTF-8.
        if options.0 != "TYPE = JSON" || cause.is_none_or(|cause| cause.contains("array")) {
            let (rows, script) = rows_by_statements(&file, "id, name, price::NUMBER(12,2), day");
            assert_eq!(rows, ROWS, "{script}");
        }
    }
    let file = "Order;Zip;Zip;Due;Paid;Seen;Net (€);\n1;01067;x;25.04.2026;2026/04/03;25.04.2026 10:15;1.234,5;\n\
        2;20095;y;03.04.2026;2026/04/04;03.04.2026 10:15:30;2;\n";
    let (rows, script) = rows_by_statements(file.as_bytes(), "\"ORDER\", zip, zip_2, due, paid, seen, net");
    let expected = [
        "1 01067 x 2026-04-25 2026-04-03 2026-04-25 10:15:00 1234.5",
        "2 20095 y 2026-04-03 2026-04-04 2026-04-03 10:15:30 2.0",
    ];
    assert_eq!(rows, expected, "{script}");

    let long = format!("n;x\n{}1.234;1.234\n", format!("1;0,5{}\n", "0".repeat(20)).repeat(DETECTION_BYTES / 25));
    assert_eq!(rows_by_statements(long.as_bytes(), "MAX(n), MAX(x)::INT").0, ["1234 1234"]);

    lake.server.write("bucket/unclear.csv", "day\n03/04/2026\n");
    assert!(lake.client.error("SELECT THAW$DETECT_FORMAT('@lake/unclear.csv')").message().contains("is ambiguous"));
    lake.client.run("CREATE FILE FORMAT day_first TYPE = AUTO DATE_FORMAT = 'DD/MM/YYYY'");
    let script = lake.client.rows("SELECT THAW$DETECT_FORMAT('@lake/unclear.csv', 'day_first')").remove(0);
    assert_eq!(lake.client.rows(&format!("{script} SELECT * FROM unclear")).last().unwrap(), "2026-04-03");
    assert!(lake.client.error("SELECT THAW$DETECT_FORMAT('@lake/none')").message().contains("No file with data"));
    lake.client.run("CREATE ROLE guest; GRANT USAGE ON DATABASE thawdb TO ROLE guest");
    lake.client.run("GRANT USAGE ON SCHEMA public TO ROLE guest; USE ROLE guest; USE SECONDARY ROLES NONE");
    assert!(lake.client.error("SELECT THAW$DETECT_FORMAT('@lake/unclear.csv')").message().contains("not authorized"));
}

#[test]
fn auto_infers_and_evolves_a_schema() {
    let mut lake = Lake::start();
    let file = format!("Orders\n{}", with_dates(&CLEAN.replace(',', ";").replace('.', ","), "$3/$2/$1"));
    lake.server.write("bucket/file", &file);
    assert_eq!(
        lake.client.rows(
            "SELECT column_name, expression FROM TABLE(INFER_SCHEMA(LOCATION => '@lake', FILE_FORMAT => 'detected'))"
        ),
        ["id $1::NUMBER(1, 0)", "name $2::TEXT", "price $3::NUMBER(6, 2)", "day $4::DATE"]
    );
    lake.client.run("CREATE TABLE t (id INT) ENABLE_SCHEMA_EVOLUTION = TRUE");
    lake.client.run(&format!("COPY INTO t FROM @lake FILE_FORMAT = detected {BY_NAME}"));
    assert_eq!(lake.client.rows("SELECT * FROM t ORDER BY 1"), ROWS);
}

#[test]
fn a_path_that_also_matches_a_sibling_folder_raises_a_notice() {
    let mut lake = Lake::start();
    for path in ["orders/a.csv", "orders_old/a.csv", "2026-03-01/a.csv", "2026-03-02/a.csv"] {
        lake.server.write(&format!("bucket/{path}"), "1\n");
    }
    lake.client.run("CREATE TABLE t (n INT); COPY INTO t FROM @lake/orders/; COPY INTO t FROM @lake/2026-03");
    lake.client.run("COPY INTO t FROM @lake/orders PATTERN = '.*orders/.*'; COPY INTO t FROM @lake");
    assert_eq!(lake.notices(), [""; 0]);
    lake.client.run("COPY INTO t FROM @lake/orders; CREATE PIPE p AS COPY INTO t FROM @lake/orders");
    let notice =
        "The path is a prefix, so 'orders' also matches the folder 'orders_old/'. For one folder, write 'orders/'.";
    assert_eq!(lake.notices(), [notice; 2]);
}

#[test]
fn parquet_timestamps_without_logical_types_raise_a_notice() {
    let mut lake = Lake::start();
    let times: ArrayRef = Arc::new(TimestampMicrosecondArray::from(vec![86_400_000_000]));
    let (batch, mut file) = (RecordBatch::try_from_iter([("seen", times)]).unwrap(), Vec::new());
    let mut writer = ArrowWriter::try_new(&mut file, batch.schema(), None).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
    let mut load = |columns: &str, format: &str| {
        let rows = lake.load(columns, &file, &format!("FILE_FORMAT = ({format}) {BY_NAME}")).unwrap();
        (rows.concat(), lake.notices().concat())
    };
    let notice = "'file': Column 'seen' has local timestamps that are read as UTC, and so may shift: set \
        USE_LOGICAL_TYPE = TRUE.";
    assert_eq!(load("seen TIMESTAMP_NTZ", "TYPE = PARQUET"), ("1970-01-01 16:00:00".into(), notice.into()));
    for format in ["TYPE = PARQUET USE_LOGICAL_TYPE = TRUE", "TYPE = AUTO"] {
        assert_eq!(load("seen TIMESTAMP_NTZ", format), ("1970-01-02 00:00:00".into(), String::new()));
    }
    assert_eq!(load("seen TIMESTAMP_NTZ", "TYPE = PARQUET USE_LOGICAL_TYPE = FALSE").1, "");
    lake.client.run("CREATE FILE FORMAT pq TYPE = PARQUET; SELECT $1 FROM @lake/file (FILE_FORMAT => pq)");
    assert_eq!(lake.notices(), [notice]);
}
