//! COPY and pipes under concurrency, slow writers and crashes, and the limits of mounts and `file://`.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use arrow::array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::statistics::Statistics;
use postgres::error::DbError;
use postgres::{Client, NoTls};
use thawdb::types::limits::MAX_HELD_FILE_BYTES;

use crate::harness::{PATIENCE, Server, Sql, repository, thawdb, wait_until};

const SETUP: &str = "CREATE TABLE t (n INT); CREATE STAGE lake URL = 's3://bucket/'";
const PIPE: &str = "CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO t FROM @lake";
const TOTALS: &str = "SELECT COUNT(*), COUNT(DISTINCT n) FROM t";
const HISTORY: &str = "SELECT COUNT(*), SUM(row_count) FROM TABLE(INFORMATION_SCHEMA.COPY_HISTORY(
    TABLE_NAME => 't', START_TIME => DATEADD(day, -1, CURRENT_TIMESTAMP())))";

fn start() -> (Server, Client) {
    let server = Server::start();
    let mut client = server.connect();
    client.run(SETUP);
    (server, client)
}

/// A file whose numbers no other has.
fn write_numbers(server: &Server, file: usize, rows: usize) {
    let text: String = (file * rows..(file + 1) * rows).map(|n| format!("{n}\n")).collect();
    server.write(&format!("bucket/{file}.csv"), text);
}

#[test]
fn copies_at_once_never_load_a_file_twice() {
    let (server, mut client) = start();
    for round in 0..5 {
        (round * 20..(round + 1) * 20).for_each(|file| write_numbers(&server, file, 200));
        let clients: Vec<_> = (0..4).map(|_| server.connect()).collect();
        thread::scope(|scope| {
            for mut client in clients {
                scope.spawn(move || client.run("COPY INTO t FROM @lake"));
            }
        });
    }
    assert_eq!(client.rows(TOTALS), ["20000 20000"]);
    assert_eq!(client.rows(HISTORY), ["100 20000"]);
}

#[test]
fn a_closed_connection_gives_up_its_files() {
    let (server, mut client) = start();
    write_numbers(&server, 0, 3);
    let mut leaver = server.connect();
    leaver.run("BEGIN; COPY INTO t FROM @lake");
    drop(leaver);
    wait_until("the file can be loaded", || client.rows("COPY INTO t FROM @lake")[0].contains("LOADED"));
    assert_eq!(client.rows(TOTALS), ["3 3"]);
}

#[test]
fn staged_files_and_load_history_survive_a_kill() {
    let (mut server, mut client) = start();
    server.write("a.csv", "1\n");
    server.write("b.csv", "2\n");
    client.run("CREATE STAGE inbox; PUT file://a.csv @inbox; COPY INTO t FROM @inbox; PUT file://b.csv @inbox");
    client.run("BEGIN; COPY INTO t FROM @inbox");
    server.restart();
    let mut client = server.connect();
    assert_eq!(client.rows("COPY INTO t FROM @inbox"), ["inbox/b.csv.gz LOADED 1 1 1 0 NULL NULL NULL NULL"]);
    assert_eq!(client.rows(TOTALS), ["2 2"]);
}

#[test]
fn a_large_file_is_kept_or_dropped_whole() {
    let (server, mut client) = start();
    let rows: String = (0..12_000).map(|n| format!("{n},{}\n", "x".repeat(1000))).collect();
    server.write("bucket/bad.csv", format!("{rows}oops,\n"));
    server.write("bucket/good.csv", format!("{rows}99999999999999999999,wider than 64 bits\n"));
    client.run("ALTER TABLE t ADD COLUMN note STRING");
    assert!(client.error("COPY INTO t FROM @lake").message().contains("line 12001"));
    client.run("COPY INTO t FROM @lake ON_ERROR = SKIP_FILE");
    assert_eq!(client.rows("SELECT COUNT(*), MAX(n) FROM t"), ["12001 99999999999999999999"]);
    let table_files = || fs::read_dir(server.folder().join("data/tables")).unwrap().count();
    client.run("ALTER TABLE t SET DATA_RETENTION_TIME_IN_DAYS = 0; DROP TABLE t");
    wait_until("no file of either load is left", || table_files() == 0);
}

#[test]
fn a_file_on_several_cores_keeps_its_row_numbers_and_its_first_error() {
    let (server, mut client) = start();
    let number = |n: usize| if n.is_multiple_of(9000) { "x".to_owned() } else { n.to_string() };
    let padding = "y".repeat(150);
    let csv: String = (1..=30_000).map(|n| format!("{},\"{padding}\n{n},\"\n", number(n))).collect();
    let json: String = (1..=30_000).map(|n| format!("{{\"n\":{},\"note\":\"{padding}\"}}\n", number(n))).collect();
    server.write("bucket/a.csv", csv);
    server.write("bucket/a.json", json);
    client.run("ALTER TABLE t ADD COLUMN line INT");
    let loads =
        [("$1", "a.csv", "FIELD_OPTIONALLY_ENCLOSED_BY = '\"'", 17_999), ("$1:n", "a.json", "TYPE = JSON", 9000)];
    for (field, file, format, line) in loads {
        let copy = format!(
            "COPY INTO t FROM (SELECT {field}, METADATA$FILE_ROW_NUMBER FROM @lake/{file}) FILE_FORMAT = ({format})"
        );
        assert!(client.error(&copy).message().contains(&format!("line {line},")));
        let result = client.rows(&format!("{copy} ON_ERROR = CONTINUE"));
        assert!(result[0].contains("PARTIALLY_LOADED 30000 29997 30000 3 "), "{result:?}");
        assert_eq!(client.rows("SELECT COUNT(DISTINCT n), COUNT_IF(n = line) FROM t"), ["29997 29997"]);
        client.run("TRUNCATE t");
    }
}

#[test]
fn each_row_group_holds_one_stretch_of_a_large_file() {
    const ROWS: i64 = 400_000;
    let (server, mut client) = start();
    server.write("bucket/a.csv", (0..ROWS).map(|n| format!("{n},the same in every row\n")).collect::<String>());
    client.run("ALTER TABLE t ADD COLUMN note STRING; COPY INTO t FROM @lake");
    let span = |group: &RowGroupMetaData| match group.column(0).statistics() {
        Some(Statistics::Int64(numbers)) => numbers.max_opt().unwrap() - numbers.min_opt().unwrap() + 1,
        other => panic!("the numbers have the statistics {other:?}"),
    };
    let files = fs::read_dir(server.folder().join("data/tables")).unwrap().map(|it| File::open(it.unwrap().path()));
    let footers = files.map(|file| ParquetMetaDataReader::new().parse_and_finish(&file.unwrap()).unwrap());
    let spanned: i64 = footers.map(|footer| footer.row_groups().iter().map(span).sum::<i64>()).sum();
    assert!((ROWS..ROWS * 3 / 2).contains(&spanned), "the row groups span {spanned} numbers");
    assert_eq!(client.rows("SELECT COUNT(note), SUM(n) FROM t"), ["400000 79999800000"]);
}

/// The encodings are chosen from the first rows, which the last are nothing like.
#[test]
fn packed_columns_keep_their_extremes_and_nulls() {
    let (server, mut client) = start();
    let usual: String = (0..2000).map(|n| format!("{},2026-03-{:02}\n", n % 7, n % 28 + 1)).collect();
    server.write("bucket/a.csv", format!("{usual}{},0001-01-01\n,\n{},9999-12-31\n", i64::MAX, i64::MIN));
    client.run("ALTER TABLE t ADD COLUMN d DATE; ALTER SESSION SET THAW_INLINE_ROWS = 0; COPY INTO t FROM @lake");
    assert_eq!(
        client.rows("SELECT n, d FROM t WHERE n IS NULL OR n NOT BETWEEN 0 AND 6 ORDER BY n"),
        ["-9223372036854775808 9999-12-31", "9223372036854775807 0001-01-01", "NULL NULL"]
    );
    assert_eq!(client.rows("SELECT SUM(n), SUM(DAY(d)) FROM t WHERE YEAR(d) = 2026"), ["5995 28904"]);
}

#[test]
fn parquet_decimals_load_whether_or_not_they_fit_64_bits() {
    let (server, mut client) = start();
    for (name, digits) in [("narrow", i128::from(i64::MIN)), ("wide", i128::from(i64::MAX) + 1)] {
        let numbers = Decimal128Array::from(vec![Some(7), None, Some(digits)]).with_precision_and_scale(20, 0).unwrap();
        let rows = RecordBatch::try_from_iter([("n", Arc::new(numbers) as ArrayRef)]).unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
        writer.write(&rows).unwrap();
        server.write(&format!("bucket/{name}.parquet"), writer.into_inner().unwrap());
    }
    client.run("COPY INTO t FROM @lake FILE_FORMAT = (TYPE = PARQUET) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE");
    assert_eq!(
        client.rows("SELECT n FROM t ORDER BY n"),
        ["-9223372036854775808", "7", "7", "9223372036854775808", "NULL", "NULL"]
    );
}

#[test]
fn of_two_loads_that_evolve_a_table_at_once_the_second_must_run_again() {
    let (server, mut client) = start();
    server.write("bucket/a.json", r#"{"n":1,"a":"first"}"#);
    server.write("bucket/b.json", r#"{"n":2,"b":true}"#);
    let copy = |file| {
        format!("COPY INTO t FROM @lake/{file} FILE_FORMAT = (TYPE = JSON) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE")
    };
    client.run("ALTER TABLE t SET ENABLE_SCHEMA_EVOLUTION = TRUE; BEGIN");
    client.run(&copy("b"));
    server.connect().run(&copy("a"));
    assert_eq!(client.error("COMMIT").code().code(), "40001");
    client.run(&copy("b"));
    assert_eq!(client.rows("SELECT * FROM t ORDER BY n"), ["1 first NULL", "2 NULL t"]);
}

#[test]
fn a_file_that_changes_while_it_is_read_loads_no_rows() {
    let (server, mut client) = start();
    write_numbers(&server, 0, 50_000);
    let (file, is_done) =
        (File::options().write(true).open(server.folder().join("bucket/0.csv")).unwrap(), AtomicBool::new(false));
    let mut result = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            let deadline = Instant::now() + PATIENCE;
            for second in (0..).take_while(|_| !is_done.load(Ordering::Relaxed) && Instant::now() < deadline) {
                file.set_modified(UNIX_EPOCH + Duration::from_secs(second)).unwrap();
                thread::yield_now();
            }
        });
        wait_until("a load overlaps a write", || {
            client.run("TRUNCATE t");
            result = client.rows("COPY INTO t FROM @lake ON_ERROR = CONTINUE");
            result[0].contains("LOAD_FAILED")
        });
        is_done.store(true, Ordering::Relaxed);
    });
    assert!(result[0].contains("changed while"), "{result:?}");
    assert_eq!(client.rows(TOTALS), ["0 0"]);
}

#[test]
fn a_parquet_file_too_large_to_hold_is_read_by_ranges() {
    let (server, mut client) = start();
    let numbers = Arc::new(Int64Array::from_iter_values(0..20_000));
    let notes = Arc::new(StringArray::from_iter_values((0..20_000).map(|n| format!("{n:0>500}"))));
    let rows = RecordBatch::try_from_iter([("note", notes as ArrayRef), ("n", numbers as ArrayRef)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();
    let file = writer.into_inner().unwrap();
    assert!(file.len() > MAX_HELD_FILE_BYTES);
    server.write("bucket/a.parquet", file);
    client.run("COPY INTO t FROM @lake FILE_FORMAT = (TYPE = PARQUET) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE");
    assert_eq!(client.rows("SELECT COUNT(DISTINCT n), SUM(n) FROM t"), ["20000 199990000"]);
}

#[test]
fn a_load_that_may_not_be_what_was_meant_raises_a_notice() {
    let (server, _) = start();
    server.write("bucket/a.json", r#"{"number":-1}"#);
    let (sender, notices) = mpsc::channel();
    let forward = move |notice: DbError| sender.send(notice.message().to_owned()).unwrap();
    let mut client = server.config().notice_callback(forward).connect(NoTls).unwrap();
    let options = "FILE_FORMAT = (TYPE = JSON) FORCE = TRUE";
    client.run(&format!("COPY INTO t FROM @lake MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE {options}"));
    client.run(&format!("COPY INTO t FROM (SELECT ABS(NVL($1:number::NUMBER(9), 0)) FROM @lake) {options}"));
    server.write("bucket/b.csv", "a, b\n1, 2\n");
    client.run("CREATE TABLE pairs (a INT, b INT)");
    for trims in [false, true] {
        client.run(&format!(
            "COPY INTO pairs FROM @lake/b.csv MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE FORCE = TRUE
             FILE_FORMAT = (TYPE = CSV PARSE_HEADER = TRUE TRIM_SPACE = {trims})"
        ));
    }
    assert_eq!(client.rows("SELECT * FROM pairs ORDER BY b"), ["1 2", "1 NULL"]);
    assert_eq!(
        notices.try_iter().collect::<Vec<_>>(),
        [
            "'a.json' gave only NULLs. If it has values, check that its names match the columns.",
            "Snowflake does not list ABS among the functions that a COPY may call.",
            "Field ' b' of 'b.csv' was not loaded, as its name is padded: set TRIM_SPACE = TRUE."
        ]
    );
}

#[test]
fn a_canceled_copy_keeps_nothing_and_gives_up_its_files() {
    let (server, mut client) = start();
    // Hundreds of gigabytes of blank lines, as one archive.
    server.write("bucket/a.csv", zstd::encode_all(&vec![b'\n'; 1 << 24][..], 1).unwrap().repeat(20_000));
    client.run("ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = 1");
    assert_eq!(client.error("COPY INTO t FROM @lake").code().code(), "57014");
    server.write("bucket/a.csv", "1\n");
    let mut other = server.connect();
    other.run("COPY INTO t FROM @lake");
    assert_eq!(other.rows(HISTORY), ["1 1"]);
    assert_eq!(other.rows(TOTALS), ["1 1"]);
}

#[test]
fn a_prepared_copy_keeps_its_columns_when_there_are_no_files() {
    let (_server, mut client) = start();
    let row = client.query_one("COPY INTO t FROM @lake", &[]).unwrap();
    assert_eq!(row.get::<_, &str>("status"), "Copy executed with 0 files processed.");
}

#[test]
fn a_dropped_stage_leaves_no_files() {
    let (server, mut client) = start();
    server.write("a.csv", "1\n");
    client.run("CREATE STAGE inbox; PUT file://a.csv @inbox");
    let folders = || fs::read_dir(server.folder().join("data/stages")).unwrap().count();
    assert_eq!(folders(), 1);
    client.run("DROP STAGE inbox");
    wait_until("the stage's folder is gone", || folders() == 0);
}

#[test]
fn a_pipe_loads_each_file_once_across_kills() {
    let (mut server, mut client) = start();
    write_numbers(&server, 1000, 1500);
    client.run(PIPE);
    for round in 0..6 {
        (round * 10..round * 10 + 8).for_each(|file| write_numbers(&server, file, 1500));
        if round % 2 == 1 {
            let mut client = server.connect();
            let before = client.rows(HISTORY);
            write_numbers(&server, round * 10 + 8, 1500);
            wait_until("a load commits", || client.rows(HISTORY) != before);
        }
        server.process.kill();
        write_numbers(&server, round * 10 + 9, 1500);
        server.restart();
    }
    let mut client = server.connect();
    client.run("SELECT THAW$SETTLE()");
    assert_eq!(client.rows(TOTALS), ["85500 85500"]);
    assert_eq!(client.rows(HISTORY), ["57 85500"]);
}

#[test]
fn the_queue_of_a_refresh_survives_a_kill() {
    let (mut server, mut client) = start();
    write_numbers(&server, 0, 3);
    client.run("CREATE PIPE p AS COPY INTO t FROM @lake; ALTER PIPE p SET PIPE_EXECUTION_PAUSED = TRUE");
    client.run("ALTER PIPE p REFRESH");
    server.restart();
    let mut client = server.connect();
    client.run("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = FALSE");
    wait_until("the file is loaded", || client.rows(TOTALS) == ["3 3"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_is_not_loaded_while_its_writer_holds_it() {
    let (server, mut client) = start();
    client.run(PIPE);
    client.run("SELECT THAW$SETTLE()");
    let mut file = File::create(server.folder().join("bucket/slow.csv")).unwrap();
    for part in ["", "1\n2", "3\n"] {
        file.write_all(part.as_bytes()).unwrap();
        client.run("SELECT THAW$SETTLE()");
        assert_eq!(client.rows(HISTORY), ["0 NULL"]);
    }
    drop(file);
    client.run("SELECT THAW$SETTLE()");
    assert_eq!(client.rows("SELECT n FROM t ORDER BY n"), ["1", "23"]);
}

#[test]
fn the_longest_mount_wins_and_its_folder_may_come_later() {
    let server = Server::start_with(|_, command| {
        command.args(["--data", "data", "--mount", "s3://=buckets", "--mount", "s3://sales/eu=europe"]);
    });
    let mut client = server.connect();
    client.run("CREATE TABLE t (n INT); CREATE STAGE sales URL = 's3://sales'");
    client.run("CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO t FROM @sales/eu/");
    server.write("buckets/sales/us/a.csv", "1\n");
    server.write("buckets/sales2/us/b.csv", "2\n");
    server.write("buckets/sales/eu/c.csv", "4\n");
    server.write("europe/d.csv", "8\n");
    wait_until("the pipe loads", || client.rows("SELECT SUM(n) FROM t") == ["8"]);
    assert_eq!(client.rows("COPY INTO t FROM @sales/us"), ["s3://sales/us/a.csv LOADED 1 1 1 0 NULL NULL NULL NULL"]);
}

#[test]
fn a_mount_never_shows_the_data_folder() {
    let server = Server::start_with(|_, command| {
        command.args(["--data", "data", "--mount", "s3://all=."]);
    });
    let mut client = server.connect();
    client.run("CREATE STAGE everything URL = 's3://all'; CREATE TABLE t (line STRING)");
    server.write("data.csv", "1\n");
    assert_eq!(client.rows("REMOVE @everything/data"), ["s3://all/data.csv removed"]);
    let error = client.error("COPY INTO t FROM @everything FILES = ('data/format-version')");
    assert!(error.message().contains("was not found"), "{error}");
}

#[test]
fn put_reads_only_the_folders_of_files() {
    let server = Server::start_with(|_, command| {
        command.args(["--data", "data", "--files", "shared"]);
    });
    server.write("shared/a.csv", "1\n");
    server.write("private/b.csv", "2\n");
    symlink("../private/b.csv", server.folder().join("shared/link.csv")).unwrap();
    let mut client = server.connect();
    client.run("CREATE STAGE inbox; PUT file://shared/a.csv @inbox");
    for path in ["private/b.csv", "private/missing.csv", "shared/../private/b.csv", "shared/link.csv", "shared/*"] {
        assert_eq!(client.error(&format!("PUT file://{path} @inbox")).code().code(), "42501", "{path}");
    }
    assert_eq!(client.rows("LIST @inbox").len(), 1);
}

#[test]
fn the_example_shows_the_changes_flowing() {
    let output = thawdb(&repository("")).args(["run", "--format", "csv", "examples/pipeline.sql"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    for line in ["2026-03-03.csv.gz,Load failed,0", "1,shipped,INSERT", "2,open,DELETE", "4,2026-03-02,上海,open,70.25"]
    {
        assert!(printed.contains(line), "{line} is not in:\n{printed}");
    }
}
