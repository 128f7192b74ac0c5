//! `thawdb check`. A script marks each finding that it expects with a comment on that line: `--> invalid: part`.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;

use sqllogictest::{DefaultColumnType, QueryExpect, Record, StatementExpect};
use tempfile::TempDir;

use crate::harness::{files_under, repository, thawdb};

/// Returns the findings, having checked that the exit status agrees with them.
#[track_caller]
fn check(folder: &Path, files: &[&str]) -> Vec<String> {
    let output = thawdb(folder).arg("check").args(files).env("TMPDIR", folder).output().unwrap();
    let findings: Vec<_> = String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect();
    let summary = String::from_utf8(output.stderr).unwrap();
    assert!(summary.starts_with("Found ") && summary.lines().count() == 1, "{files:?}: {summary}");
    assert_eq!(output.status.code(), Some(findings.iter().any(|finding| is_fault(finding)).into()), "{findings:#?}");
    findings
}

fn is_fault(finding: &str) -> bool {
    finding.contains(": invalid: ") || finding.contains(": unsupported: ")
}

#[track_caller]
fn assert_findings_in(folder: &Path, scripts: &[&str]) {
    let names: Vec<_> = (1..=scripts.len()).map(|number| format!("{number}.sql")).collect();
    let mut expected = Vec::new();
    for (name, script) in names.iter().zip(scripts) {
        let bare: Vec<_> = script.lines().map(|line| line.split("-->").next().unwrap()).collect();
        fs::write(folder.join(name), bare.join("\n")).unwrap();
        for (number, line) in (1..).zip(script.lines()) {
            let marks = line.split("-->").skip(1).map(|mark| mark.trim().split_once(": ").unwrap());
            expected.extend(marks.map(|(severity, part)| (format!("{name}:{number}: {severity}: "), part)));
        }
    }
    let found = check(folder, &names.iter().map(String::as_str).collect::<Vec<_>>());
    let agrees = |(line, (start, part)): (&String, &(String, &str))| line.starts_with(start) && line.contains(part);
    assert!(
        found.len() == expected.len() && found.iter().zip(&expected).all(agrees),
        "{found:#?}\nis not {expected:#?}"
    );
}

#[track_caller]
fn assert_findings(scripts: &[&str]) {
    assert_findings_in(TempDir::new().unwrap().path(), scripts);
}

#[test]
fn it_goes_on_after_each_error_and_from_file_to_file() {
    assert_findings(&[
        "CREATE TABLE orders (id INT, placed DATE, total NUMBER(10, 2));
         SELEC 1;                                              --> invalid: syntax error unexpected 'SELEC'.
         SELECT id,
                totl                                           --> invalid: 'TOTL'. Did you mean TOTAL?
         FROM orders;
         CREATE MASKING POLICY m AS (v INT) RETURNS INT -> v;  --> unsupported: CREATE MASKING POLICY
         CREATE FILE FORMAT f TYPE = CSV
           SKIP_HEDER = 1;                                     --> invalid: Did you mean SKIP_HEADER?",
        "INSERT INTO orders VALUES (1, CURRENT_DATE());        --> invalid: expecting 3 but got 2
         UPDATE orders SET total = placed;                     --> invalid: expecting NUMBER(10,2) but got DATE
         CREATE TABLE u (a INT); CREATE TABLE u (a INT);       --> invalid: 'U' already exists
         SELECT 'never closed                                  --> invalid: is never closed",
    ]);
}

#[test]
fn it_looks_inside_bodies() {
    assert_findings(&["CREATE TABLE t (a INT, d DATE);
        CREATE STAGE s URL = 's3://bucket/in/' STORAGE_INTEGRATION = made_elsewhere;
        CREATE VIEW v AS
          SELECT a,
                 b FROM t;                                     --> invalid: 'B'
        CREATE DYNAMIC TABLE dt TARGET_LAG = '1 hour' WAREHOUSE = made_elsewhere AS
          SELECT d, COUNT(*) AS n
          FROM t GROUP BY c;                                   --> invalid: 'C'
        CREATE PIPE p AUTO_INGEST = TRUE AS
          COPY INTO t (a, e) FROM @s;                          --> invalid: 'E'
        CREATE PIPE q AS COPY INTO t FROM (
          SELECT $1, TO_DAET($2) FROM @s);                     --> invalid: Did you mean TO_DATE?
        CREATE TASK k WAREHOUSE = made_elsewhere SCHEDULE = '5 MINUTES' AS
          INSERT INTO t
          SELECT f, d FROM t;                                  --> invalid: 'F'
        CREATE FUNCTION fn(x INT) RETURNS INT AS $$
          x + g                                                --> invalid: 'G'
        $$;
        CREATE PROCEDURE pr(n INT) RETURNS INT AS $$
        DECLARE
          rows_of CURSOR FOR SELECT h FROM t;                  --> invalid: 'H'
        BEGIN
          CREATE TEMPORARY TABLE scratch (k INT);
          SELECT COUNT(*) INTO :n
          FROM scratch WHERE i > :n;                           --> invalid: 'I'
          FOR r IN rows_of DO
            IF (r.a > j) THEN                                  --> invalid: 'J'
              DELETE FROM t WHERE a = :m;                      --> invalid: 'M'
              CREATE ALERT a1;                                 --> unsupported: CREATE ALERT
            END IF;
          END FOR;
        EXCEPTION WHEN OTHER THEN
          EXECUTE IMMEDIATE 'SELECT l FROM t';                 --> invalid: 'L'
        END $$;
        CALL pr(1, 2);                                         --> invalid: Invalid argument types
        CREATE PROCEDURE broken() RETURNS INT AS
        $$
        BEGIN
          INSERT t VALUES;                                     --> invalid: syntax error
        END $$;
        BEGIN
          CREATE TABLE made (a INT);
        END;
        SELECT z FROM made;                                    --> invalid: 'Z'"]);
}

#[test]
fn options_and_functions_are_checked_without_their_objects() {
    assert_findings(&["USE SCHEMA elsewhere.raw;
        SELECT DATE_FORMAT(d, 'x'),                            --> invalid: Unknown function DATE_FORMAT
               LEFT(a),                                        --> invalid: not enough arguments
               ST_AREA(g),                                     --> unsupported: ST_AREA
               g::GEOGRAPHY,                                   --> unsupported: GEOGRAPHY
               util.own_function(a)
        FROM t;
        MERGE INTO t USING u ON t.a = u.a
          WHEN MATCHED THEN UPDATE SET b = UPPPER(u.b);        --> invalid: Did you mean UPPER?
        COPY INTO t FROM @s ON_ERROR = CARRY_ON;               --> invalid: 'ON_ERROR'
        COPY INTO t FROM @s
          FILE_FORMAT = (TYPE = JSON SKIP_HEADER = 1);         --> invalid: 'SKIP_HEADER'
        CREATE PIPE p AS COPY INTO t FROM @s PATTERN = '(';    --> invalid: regular expression
        ALTER TASK k SET SCHEDUL = '1 MINUTE';                 --> invalid: Did you mean SCHEDULE?
        CREATE TASK k SCHEDULE = 'hourly' AS SELECT 1;         --> invalid: Invalid schedule
        ALTER SESSION SET TIMEZONEE = 'UTC';                   --> invalid: TIMEZONEE
        CREATE FUNCTION js(a FLOAT) RETURNS FLOAT
          LANGUAGE JAVASCRIPT AS 'return A';                   --> unsupported: LANGUAGE JAVASCRIPT
        SELECT js(1), js(2) AS again;"]);
}

#[test]
fn extensions_and_traps_are_listed_and_do_not_fail() {
    assert_findings(&["SELECT THAW$SETTLE();                   --> extension: THAW$SETTLE
        ALTER SESSION SET THAW_INLINE_ROWS = 0;                --> extension: THAW_INLINE_ROWS
        CREATE FILE FORMAT f TYPE = AUTO;                      --> extension: TYPE = AUTO
        COPY INTO sink FROM @x FILE_FORMAT = (TYPE = AUTO);    --> extension: TYPE = AUTO
        BEGIN; SAVEPOINT a; COMMIT;                            --> extension: savepoints
        CREATE STREAM s ON TABLE elsewhere;
        CREATE TASK one
          SCHEDULE = '1 SECOND' AS                             --> extension: every 10 seconds
          INSERT INTO sink SELECT * FROM s;
        CREATE TASK two AS INSERT INTO sink SELECT * FROM s;   --> notice: Tasks ONE and TWO consume
        CREATE DYNAMIC TABLE d1 WAREHOUSE = w
          TARGET_LAG = '5 seconds' AS SELECT * FROM unknown;   --> extension: below 1 minute
        COPY INTO sink FROM @x ON_ERROR = SKIP_FILE_10%;       --> extension: quotes around SKIP_FILE_10%
        COPY INTO sink FROM @x ON_ERROR = 'SKIP_FILE_10%';
        SELECT NOW();                                          --> extension: PostgreSQL's spelling
        SELECT error_message                                   --> extension: COPY_HISTORY.ERROR_MESSAGE
        FROM TABLE(INFORMATION_SCHEMA.COPY_HISTORY(TABLE_NAME => 'sink', START_TIME => CURRENT_DATE()))
        WHERE status = 'LOAD_FAILED';                          --> notice: Write 'Load failed'.
        CREATE TABLE t (a INT); CREATE STREAM on_t ON TABLE t;
        CREATE OR REPLACE TABLE t (a INT);                     --> notice: ON_T
        CREATE STAGE g URL = 'gcs://bucket/';
        CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO t FROM @g;   --> extension: needs an INTEGRATION
        CREATE PIPE q AUTO_INGEST = TRUE INTEGRATION = 'EVENTS' AS COPY INTO t FROM @g;
        CREATE DYNAMIC TABLE d2 WAREHOUSE = w TARGET_LAG = DOWNSTREAM AS SELECT a FROM t;
        CREATE VIEW v AS SELECT a FROM d2;
        CREATE DYNAMIC TABLE d3 WAREHOUSE = w TARGET_LAG = DOWNSTREAM AS SELECT a FROM v;  --> extension: through a view
        SELECT * FROM events WHERE type = 'AUTO' AND thaw_date > 'THAW$SETTLE';"]);
}

#[test]
fn what_the_scripts_do_not_show_is_no_error() {
    assert_findings(&[
        "USE ROLE loader; USE WAREHOUSE big; USE DATABASE prod; USE SCHEMA raw;
         GRANT READ, WRITE ON STAGE landing TO ROLE analyst;
         CREATE TABLE t (a INT DEFAULT ids.NEXTVAL);
         SELECT a, ids.NEXTVAL, $given_by_the_caller FROM IDENTIFIER($target);
         CREATE OR REPLACE TABLE u (a INT);
         GRANT OWNERSHIP ON TABLE u TO ROLE analyst;
         SELECT a FROM u AT(OFFSET => -3600);
         CREATE OR REPLACE TABLE u AS SELECT * FROM elsewhere;
         CREATE VIEW over_u AS SELECT * FROM u;
         SELECT b FROM over_u;
         CREATE TABLE evolving (a INT) ENABLE_SCHEMA_EVOLUTION = TRUE;
         SELECT from_a_file FROM evolving;
         SHOW PIPES; SELECT \"name\" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
         CREATE TASK child AFTER made_elsewhere AS INSERT INTO late (b) SELECT SYSTEM$GET_PREDECESSOR_RETURN_VALUE();
         ALTER TASK child RESUME; ALTER TASK made_elsewhere RESUME; EXECUTE TASK made_elsewhere;
         CREATE TABLE late (a INT);
         CREATE TASK early AS UPDATE late SET b = 1;
         ALTER TABLE late ADD COLUMN b INT;
         CREATE TABLE days (d DATE);
         SELECT * FROM days WHERE d > $since - 1;
         BEGIN LET today := CURRENT_DATE(); DELETE FROM days WHERE d < :today - 7; END;
         BEGIN LET n INT := 1; INSERT INTO days SELECT :n; END;   --> invalid: expecting DATE
         CREATE TABLE w (a INT);
         CREATE PROCEDURE widen(name STRING) RETURNS INT AS
           BEGIN EXECUTE IMMEDIATE 'ALTER TABLE ' || name || ' ADD COLUMN c INT'; END;
         SELECT c FROM w;                                      --> invalid: 'C'
         CALL widen('w'); CALL made_elsewhere(1);
         SELECT c FROM w;",
        "CREATE DATABASE prod; CREATE TABLE t (a INT);
         BEGIN IF (RANDOM() > 0) THEN ALTER TABLE t RENAME COLUMN a TO b; END IF; END;
         SELECT a FROM t; SELECT b FROM t;",
    ]);
}

#[test]
fn it_has_no_effects_and_always_ends() {
    let (folder, listener) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    fs::write(folder.path().join("rows.csv"), "not a number\n").unwrap();
    let (here, address) = (folder.path().display(), listener.local_addr().unwrap());
    let endless = "SELECT MAX(RANDOM()) AS a FROM TABLE(GENERATOR(ROWCOUNT => 1000000000000000))";
    let script = format!(
        "CREATE TABLE t (a INT); CREATE STAGE s;
         PUT file://{here}/rows.csv @s; PUT file://missing.csv @s;
         COPY INTO t FROM @s PURGE = TRUE;
         COPY INTO @s FROM (SELECT 1); GET @s file://{here}/fetched/; REMOVE @s;
         SELECT THAW$BACKUP('file://{here}/backup');           --> extension: THAW$BACKUP
         CREATE STAGE far URL = 's3compat://bucket/' ENDPOINT = '{address}' DIRECTORY = (ENABLE = TRUE);
         CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO t FROM @far; LIST @far; ALTER PIPE p REFRESH;
         {endless};
         SET n = ({endless});
         CREATE TABLE big AS {endless};
         SELECT * FROM (SELECT a, 1 AS b FROM ({endless})) PIVOT (SUM(b) FOR a IN (ANY));
         CALL SYSTEM$WAIT(1, 'DAYS');
         CREATE PROCEDURE again() RETURNS INT AS BEGIN LOOP CALL again(); CALL again(); END LOOP; END;
         CREATE TASK k SCHEDULE = '1 MINUTE' AS CALL again(); ALTER TASK k RESUME; EXECUTE TASK k AWAIT;
         BEGIN WHILE (TRUE) DO CALL again(); END WHILE; END;"
    );
    assert_findings_in(folder.path(), &[&script]);
    let mut left: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["1.sql", "rows.csv"]);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_missing_file_is_named() {
    let output = thawdb(TempDir::new().unwrap().path()).args(["check", "missing.sql"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("Cannot read missing.sql"));
}

#[test]
fn the_examples_have_no_faults() {
    let mut files = [files_under("examples", "sql"), files_under("src/cli/demo", "sql")].concat();
    // dbt's models are templates.
    files.retain(|file| !file.starts_with(repository("examples/dbt")));
    let files: Vec<_> = files.iter().map(|file| file.to_str().unwrap()).collect();
    for scripts in files.chunks(1).chain([files.as_slice()]) {
        let findings = check(TempDir::new().unwrap().path(), scripts);
        assert!(findings.iter().all(|finding| finding.contains(": extension: ")), "{findings:#?}");
    }
}

/// The statements of a file that must succeed, each on the line that it has there.
fn successes(file: &Path, is_wanted: fn(&str) -> bool) -> String {
    let mut script = String::new();
    for record in sqllogictest::parse_file::<DefaultColumnType>(file).unwrap() {
        if let Record::Statement { loc, sql, expected: StatementExpect::Ok | StatementExpect::Count(_), .. }
        | Record::Query { loc, sql, expected: QueryExpect::Results { .. }, .. } = record
            && is_wanted(&sql)
        {
            script += &"\n".repeat((loc.line() as usize).saturating_sub(script.matches('\n').count()));
            script += &format!("{sql}\n;");
        }
    }
    script
}

/// What would fail in one session, such as a body that the suite stores and does not run: its file, and a part of the finding.
const TRUE_FAULTS: &[(&str, &str)] = &[
    ("scripting-execute_immediate.slt", "invalid identifier 'UNKNOWN_HERE'"),
    ("scripting-procedures.slt", "invalid identifier 'SECRET'"),
    ("pipeline_graph.slt", "invalid identifier 'DECOY'"),
    ("pipeline_graph.slt", "invalid identifier 'NOTE'"),
    // Two connections create it there.
    ("ddl-temporary.slt", "'NOTES' already exists"),
];

fn assert_no_false_alarms(is_wanted: fn(&str) -> bool) {
    let (folder, mut alarms) = (TempDir::new().unwrap(), Vec::new());
    // The statements under postgres/ are for that port alone.
    for file in
        files_under("sqllogictest", "slt").iter().filter(|it| !it.starts_with(repository("sqllogictest/postgres")))
    {
        let name = file.strip_prefix(repository("sqllogictest")).unwrap().to_str().unwrap().replace('/', "-");
        fs::write(folder.path().join(&name), successes(file, is_wanted)).unwrap();
        let is_meant = |finding: &str| TRUE_FAULTS.iter().any(|(own, part)| *own == name && finding.contains(part));
        alarms.extend(check(folder.path(), &[&name]).into_iter().filter(|it| is_fault(it) && !is_meant(it)));
    }
    assert!(alarms.is_empty(), "{}", alarms.join("\n"));
}

#[test]
fn what_succeeds_in_the_sql_suite_has_no_faults() {
    assert_no_false_alarms(|_| true);
}

#[test]
fn nor_has_it_when_its_tables_are_made_elsewhere() {
    assert_no_false_alarms(|sql| !sql.split('(').next().unwrap().to_uppercase().contains(" TABLE "));
}
