//! Statements on workers: what travels, what stays, and what happens when a worker is lost or is a stranger.
//! `sql_files`, `tpch` and `large_queries` also run with workers.

use std::fs;
use std::process::Command;
use std::thread;

use itertools::Itertools;
use postgres::Client;
use postgres::fallible_iterator::FallibleIterator;

use crate::cluster::{Cluster, FORCE, Worker};
use crate::harness::{FREE_PORTS, Server, Sql, WITH_STORAGE, thawdb, wait_until};

const ROWS: u64 = 20_000;
const TOTALS: &str = "SELECT COUNT(*), SUM(n) FROM t WHERE n >= 0";

fn totals(rows: u64) -> [String; 1] {
    [format!("{rows} {}", rows * (rows - 1) / 2)]
}

/// A session that forces distribution, and a table `t` whose `n` counts to [`ROWS`] over ten files.
fn with_numbers(server: &Server) -> Client {
    let mut client = server.connect();
    client.run("CREATE TABLE t (n INT)");
    for first in (0..ROWS).step_by(ROWS as usize / 10) {
        client.run(&format!("INSERT INTO t SELECT {first} + SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => {}))", ROWS / 10));
    }
    client.run(FORCE);
    client
}

/// The rows of a statement, which must leave the server and need no second try.
#[track_caller]
fn spread(server: &Server, client: &mut Client, sql: &str) -> Vec<String> {
    let [spread, _, redone] = server.fates();
    let rows = client.rows(sql);
    let [spread_after, _, redone_after] = server.fates();
    assert!(spread_after > spread && redone_after == redone, "{sql} was not spread\n{}", server.log());
    rows
}

/// The processor time that a worker has used, in hundredths of a second.
fn ticks(worker: &Worker) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", worker.process.0.id())).unwrap();
    stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).map(|count| count.parse::<u64>().unwrap()).sum()
}

fn table_files(server: &Server) -> usize {
    fs::read_dir(server.folder().join("data/tables")).unwrap().count()
}

#[test]
fn deletions_inline_rows_and_open_transactions_travel() {
    for flags in [&[][..], &WITH_STORAGE] {
        let Cluster { server, workers: _workers } = Cluster::start(flags);
        let mut client = with_numbers(&server);
        client.run("CREATE STREAM news ON TABLE t; SET before = CURRENT_TIMESTAMP()");
        spread(&server, &mut client, "DELETE FROM t WHERE n >= 10");
        client.run("INSERT INTO t VALUES (10), (11); ALTER TABLE t ADD COLUMN note STRING DEFAULT 'old'");
        client.run("BEGIN; INSERT INTO t VALUES (12, 'new')");
        let mut rows = |sql| spread(&server, &mut client, sql);
        assert_eq!(rows(TOTALS), totals(13));
        assert_eq!(rows("SELECT note, SUM(n) FROM t GROUP BY 1 ORDER BY 1"), ["new 12", "old 66"]);
        assert_eq!(rows("SELECT COUNT(*), SUM(n) FROM t AT(TIMESTAMP => $before)"), totals(ROWS));
        assert_eq!(
            rows("SELECT METADATA$ACTION, COUNT(*) FROM news GROUP BY 1 ORDER BY 1"),
            ["DELETE 19990", "INSERT 2"]
        );
    }
}

#[test]
fn every_kind_of_statement_is_spread() {
    let Cluster { server, workers: _workers } = Cluster::start(&[]);
    let mut client = with_numbers(&server);
    client.run("ALTER SESSION SET TIMEZONE = 'Asia/Tokyo'; CREATE STAGE out URL = 's3://bucket/'");
    let mut rows = |sql| spread(&server, &mut client, sql);
    assert_eq!(rows("SELECT MAX(TO_CHAR(TO_TIMESTAMP_LTZ(n), 'HH24:MI')) FROM t WHERE n < 61"), ["09:01"]);
    rows("CREATE TABLE groups AS SELECT n % 3 AS k, COUNT(*) AS size FROM t GROUP BY 1");
    rows("UPDATE groups SET size = 0 WHERE k = 2");
    let merge = "MERGE INTO groups USING (SELECT n FROM t WHERE n < 5) s ON k = n
                 WHEN MATCHED THEN UPDATE SET size = size + 1 WHEN NOT MATCHED THEN INSERT VALUES (n, -1)";
    rows(merge);
    assert_eq!(rows("SELECT * FROM groups ORDER BY k"), ["0 6668", "1 6668", "2 1", "3 -1", "4 -1"]);
    assert!(rows("COPY INTO @out FROM (SELECT n + 1 FROM t)")[0].starts_with("20000 "));
    assert_eq!(
        client.query_one("SELECT COUNT(*)::STRING FROM t WHERE n % $1 = 0", &[&8_i64]).unwrap().get::<_, &str>(0),
        "2500"
    );

    // A refresh has a session of its own, so this one must be large by itself.
    client.run("INSERT INTO t SELECT t.n FROM t, groups");
    let create = "CREATE DYNAMIC TABLE d TARGET_LAG = DOWNSTREAM WAREHOUSE = compute_wh
                  AS SELECT n % 2 AS k, COUNT(*) AS size FROM t GROUP BY 1";
    spread(&server, &mut client, create);
    assert_eq!(client.rows("SELECT * FROM d ORDER BY k"), ["0 60000", "1 60000"]);
}

#[test]
fn small_statements_stay_and_explain_shows_the_stages_of_large_ones() {
    let Cluster { server, workers: _workers } = Cluster::start(&[]);
    let mut client = with_numbers(&server);
    let explain = "EXPLAIN USING TEXT SELECT n % 7, COUNT(*) FROM t GROUP BY 1";
    let plan = client.rows(explain).join("");
    assert!(plan.contains("NetworkCoalesce  stage 2, 2 tasks"), "{plan}");
    assert!(plan.contains("NetworkShuffle  THAWDB.PUBLIC.T  stage 1, 2 tasks"), "{plan}");
    client.run("ALTER SESSION UNSET THAW_LARGE_QUERY_ROWS");
    assert!(!client.rows(explain).join("").contains("Network"));
    assert_eq!(client.rows(TOTALS), totals(ROWS));
    assert_eq!(server.fates(), [0, 0, 0]);
}

#[test]
fn rows_that_were_sorted_before_a_shuffle_are_sorted_after_it() {
    let Cluster { server, workers: _workers } = Cluster::start(&[]);
    let mut client = with_numbers(&server);
    let ranked = "SELECT n, RANK() OVER (ORDER BY n) AS r FROM t";
    let sql = format!("SELECT DISTINCT n, r FROM ({ranked} UNION ALL {ranked}) ORDER BY n, r");
    assert!(spread(&server, &mut client, &sql).into_iter().eq((0..ROWS).map(|n| format!("{n} {}", n + 1))));
    let by_constant =
        "SELECT MAX(r) FROM (SELECT RANK() OVER (PARTITION BY x ORDER BY n) AS r FROM (SELECT 1 AS x, n FROM t))";
    assert_eq!(client.rows(by_constant), [ROWS.to_string()]);
    assert_eq!(server.fates()[2], 0, "{}", server.log());
}

#[test]
fn no_number_is_given_out_twice() {
    let Cluster { server, workers: _workers } = Cluster::start(&[]);
    let mut client = with_numbers(&server);
    client.run("CREATE SEQUENCE ids; CREATE TABLE numbered (id INT AUTOINCREMENT, n INT)");
    for value in ["ids.NEXTVAL", "SEQ8()", "RANDOM(7)"] {
        assert_eq!(client.rows(&format!("SELECT COUNT(DISTINCT v) FROM (SELECT {value} AS v FROM t)")), ["20000"]);
    }
    assert_eq!(client.rows("SELECT COUNT_IF(is_first) FROM (SELECT n >= 0 AND SEQ8() = 0 AS is_first FROM t)"), ["1"]);
    // The groups are made on workers, and numbered on the server.
    spread(&server, &mut client, "INSERT INTO numbered (n) SELECT n FROM t GROUP BY n");
    server.write("bucket/a.csv", "1\n");
    server.write("bucket/b.csv", "2\n");
    client.run("COPY INTO numbered (n) FROM 's3://bucket/'");
    assert_eq!(client.rows("SELECT COUNT(DISTINCT id) FROM numbered"), ["20002"]);
}

#[test]
fn an_error_on_a_worker_is_the_one_that_the_server_would_give() {
    let Cluster { server, workers: _workers } = Cluster::start(&[]);
    let (mut forced, mut alone) = (with_numbers(&server), server.connect());
    let sql = "SELECT SUM(1 / (n - 19999)) FROM t";
    assert_eq!(forced.error(sql), alone.error(sql));
    assert_eq!(server.fates(), [1, 0, 0]);
}

#[test]
fn workers_load_files_and_the_server_commits_them() {
    for flags in [&[][..], &WITH_STORAGE] {
        let Cluster { mut server, workers } = Cluster::start(flags);
        let mut client = server.connect();
        client.run("CREATE TABLE t (n INT, file STRING); CREATE STREAM news ON TABLE t; CREATE STAGE inbox");
        for file in 0..4 {
            let lines = (file * 5000..(file + 1) * 5000).join("\n");
            server.write(&format!("drop/{file}.csv"), if file == 3 { lines + "\nbad" } else { lines });
        }
        client.run(&format!("PUT 'file://{}/drop/*' @inbox; {FORCE}", server.folder().display()));
        let copy = "COPY INTO t FROM (SELECT $1, METADATA$FILENAME FROM @inbox)";
        assert!(client.error(copy).message().contains("'bad'"));
        assert_eq!(table_files(&server), 0);
        let report = spread(&server, &mut client, &format!("{copy} ON_ERROR = CONTINUE"));
        assert_eq!(
            report.iter().map(|row| row.split(' ').nth(1).unwrap()).join(" "),
            "LOADED LOADED LOADED PARTIALLY_LOADED"
        );
        assert!(workers.iter().all(|worker| worker.log().contains("working for the server")));
        assert_eq!(client.rows(copy), ["Copy executed with 0 files processed."]);

        server.restart();
        let mut client = server.connect();
        assert_eq!(client.rows(TOTALS), totals(ROWS));
        assert_eq!(client.rows("SELECT COUNT(DISTINCT METADATA$ROW_ID), COUNT(DISTINCT file) FROM news"), ["20000 4"]);
        assert_eq!(client.rows("SELECT COUNT(*) FROM TABLE(THAW$REJECTED_ROWS('t'))"), ["1"]);
        client.run("SELECT THAW$VERIFY()");
    }
}

#[test]
fn a_worker_serves_one_server_after_another_without_mixing_their_rows() {
    let worker = Worker::start();
    for factor in [1, 2] {
        let server = Server::start_also(&["--worker", &worker.address]);
        let mut client = server.connect();
        client.run(&format!("CREATE TABLE t AS SELECT {factor} AS n FROM TABLE(GENERATOR(ROWCOUNT => 5000)); {FORCE}"));
        assert_eq!(spread(&server, &mut client, "SELECT SUM(n) FROM t"), [(factor * 5000).to_string()]);
    }
}

/// Runs `sql`, and sends `signal` to the first worker once that is at work on it.
fn interrupted(cluster: &mut Cluster, client: &mut Client, signal: &str, sql: &str) -> Vec<String> {
    let (worker, before) = (&mut cluster.workers[0], cluster.server.fates());
    let idle = ticks(worker);
    let rows = thread::scope(|scope| {
        let running = scope.spawn(|| client.rows(sql));
        wait_until("the worker is busy", || ticks(worker) > idle + 15);
        worker.process.stop(signal);
        running.join().unwrap()
    });
    assert_eq!(cluster.server.fates()[2], before[2] + 1, "{}", cluster.server.log());
    rows
}

#[test]
fn a_query_starts_again_when_its_worker_is_lost() {
    for signal in ["KILL", "TERM"] {
        let mut cluster = Cluster::start(&[]);
        let mut client = with_numbers(&cluster.server);
        spread(&cluster.server, &mut client, TOTALS);
        let slow = "SELECT COUNT(*), SUM(n) FROM t WHERE EDITDISTANCE(REPEAT(n, 8), REPEAT(n + 1, 8)) > 0";
        assert_eq!(interrupted(&mut cluster, &mut client, signal, slow), totals(ROWS));
        assert_eq!(spread(&cluster.server, &mut client, TOTALS), totals(ROWS));
    }
}

#[test]
fn a_load_starts_again_when_its_worker_is_lost() {
    let mut cluster = Cluster::start(&[]);
    let mut client = cluster.server.connect();
    client.run(&format!("CREATE TABLE t (n INT, d INT); CREATE STAGE files URL = 's3://bucket/'; {FORCE}"));
    for file in 0..10 {
        cluster.server.write(&format!("bucket/{file}.csv"), (file * 2000..(file + 1) * 2000).join("\n"));
    }
    let slow = "COPY INTO t FROM (SELECT $1, EDITDISTANCE(REPEAT($1, 8), REPEAT($1 || '1', 8)) FROM @files)";
    assert_eq!(interrupted(&mut cluster, &mut client, "KILL", slow).len(), 10);
    assert_eq!(client.rows(TOTALS), totals(ROWS));
    assert_eq!(client.rows("SELECT COUNT(*) FROM information_schema.load_history"), ["10"]);
}

#[test]
fn a_result_that_a_lost_worker_cuts_short_ends_in_an_error() {
    let Cluster { server, mut workers } = Cluster::start(&[]);
    let mut client = with_numbers(&server);
    let mut rows = client.query_raw("SELECT a.n + b.n FROM t a, t b WHERE b.n < 1000", [""; 0]).unwrap();
    rows.next().unwrap().unwrap();
    assert_eq!(server.fates(), [1, 0, 0]);
    workers.iter_mut().for_each(|worker| worker.process.kill());
    let error = rows.count().unwrap_err();
    assert!(error.as_db_error().unwrap().message().contains("as a worker failed"), "{error:?}");
}

#[test]
fn a_canceled_query_frees_its_workers() {
    let Cluster { server, workers } = Cluster::start(&[]);
    let mut client = with_numbers(&server);
    client.run("ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = 2");
    assert!(client.error("SELECT MAX(a.n * b.n + c.n) FROM t a, t b, t c").message().contains("timeout"));
    wait_until("the workers are idle", || {
        let before = workers.each_ref().map(ticks);
        thread::sleep(std::time::Duration::from_millis(500));
        workers.each_ref().map(ticks) == before
    });
    assert!(workers.iter().map(ticks).sum::<u64>() > 20);
}

#[test]
fn the_server_goes_on_alone_until_a_worker_is_back() {
    let Cluster { server, mut workers } = Cluster::start(&[]);
    let mut client = with_numbers(&server);
    spread(&server, &mut client, TOTALS);
    for worker in &mut workers {
        assert!(worker.process.stop("TERM").success());
        assert_eq!(fs::read_dir(worker.folder.path()).unwrap().count(), 1, "more than its log is left");
    }
    assert_eq!(client.rows(TOTALS), totals(ROWS));
    assert_eq!(server.fates(), [1, 1, 0]);
    assert!(server.log().contains(&format!("going on without the worker at {}", workers[0].address)));

    let _back = Worker::start_with(&workers[0].address, |_| ());
    wait_until("the worker is used again", || {
        assert_eq!(client.rows(TOTALS), totals(ROWS));
        server.fates()[0] > 1
    });
}

#[test]
fn workers_take_a_secret_and_tls() {
    let keys = tempfile::tempdir().unwrap();
    for name in ["own", "other"] {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(keys.path().join(format!("{name}.pem")), issued.cert.pem()).unwrap();
        fs::write(keys.path().join(format!("{name}.key")), issued.signing_key.serialize_pem()).unwrap();
    }
    let trust = |command: &mut Command, secret: &str, authority: &str| {
        command.env("THAWDB_WORKER_SECRET", secret).arg("--worker-ca").arg(keys.path().join(authority));
    };
    let workers = [(); 2].map(|()| {
        Worker::start_with("127.0.0.1:0", |command| {
            trust(command, "hush", "own.pem");
            command
                .arg("--tls-cert")
                .arg(keys.path().join("own.pem"))
                .arg("--tls-key")
                .arg(keys.path().join("own.key"));
        })
    });
    for (secret, authority, refusal) in [
        ("hush", "own.pem", None),
        ("guess", "own.pem", Some("its secret is not the server's")),
        ("hush", "other.pem", Some("certificate")),
    ] {
        let server = Server::start_with(|_, command| {
            trust(command, secret, authority);
            command.arg("--worker").arg(workers.iter().map(|worker| &worker.address).join(","));
        });
        let mut client = with_numbers(&server);
        assert_eq!(client.rows("SELECT COUNT(*), SUM(n) FROM (SELECT DISTINCT n FROM t)"), totals(ROWS));
        assert_eq!(server.fates(), if refusal.is_some() { [0, 1, 0] } else { [1, 0, 0] }, "{}", server.log());
        assert!(refusal.is_none_or(|reason| server.log().contains(reason)), "{}", server.log());
    }
}

/// None of these gets as far as opening a socket.
#[test]
fn unsafe_or_mistaken_flags_stop_the_start() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("text"), "hush\n").unwrap();
    let serve = format!("serve --ephemeral {}", FREE_PORTS.join(" "));
    for (flags, expected) in [
        ("worker --listen 0.0.0.0:0".to_owned(), "only with THAWDB_WORKER_SECRET and --tls-cert"),
        (
            "worker --listen 0.0.0.0:0 --worker-secret-file text".to_owned(),
            "only with THAWDB_WORKER_SECRET and --tls-cert",
        ),
        (
            format!("{serve} --worker far.invalid:5434 --worker-secret-file text"),
            "needs THAWDB_WORKER_SECRET and --worker-ca",
        ),
        (format!("{serve} --worker localhost"), "is not HOST:PORT"),
        (format!("{serve} --worker 127.0.0.1:0,127.0.0.1:0"), "is given twice"),
        (format!("{serve} --worker-ca text"), "holds no PEM certificate"),
    ] {
        let output = thawdb(folder.path()).args(flags.split(' ')).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(expected), "{flags}: {message}");
    }
}
