//! Runs every file under `sqllogictest/`, each against a fresh server, and again under settings that must change
//! no answer. `SLT=text cargo test sql_files` runs only the files whose path contains `text`.

use std::fmt::{self, Display};
use std::path::Path;
use std::thread;

use parking_lot::Mutex;
use postgres::{Client, NoTls, SimpleQueryMessage};
use sqllogictest::{DB, DBOutput, DefaultColumnType, QueryExpect, Record, Runner, SortMode};

use crate::cluster::{Cluster, FORCE};
use crate::harness::{Server, WITH_STORAGE, cells, files_under};

#[test]
fn with_default_settings() {
    run_every_file(|file| run_file(&Server::start(), file, ""));
}

#[test]
fn with_wide_numbers() {
    run_every_file(|file| run_file(&Server::start(), file, "ALTER SESSION SET THAW_WIDE_NUMBERS = TRUE"));
}

#[test]
fn with_no_inlining() {
    run_every_file(|file| run_file(&Server::start(), file, "ALTER SESSION SET THAW_INLINE_ROWS = 0"));
}

#[test]
fn with_every_row_in_an_object_store() {
    run_every_file(|file| run_file(&Server::start_also(&WITH_STORAGE), file, "ALTER SESSION SET THAW_INLINE_ROWS = 0"));
}

#[test]
fn with_compaction_after_every_commit() {
    run_every_file(|file| run_file(&Server::start(), file, "ALTER SESSION SET THAW_COMPACT_ON_COMMIT = TRUE"));
}

#[test]
fn with_every_statement_on_workers() {
    let all = Mutex::new([0; 3]);
    run_every_file(|file| {
        let Cluster { server, workers: _workers } = Cluster::start(&[]);
        run_file(&server, file, FORCE)?;
        let fates = server.fates();
        all.lock().iter_mut().zip(fates).for_each(|(total, count)| *total += count);
        let has_fault = server.log().contains("as a worker failed");
        if has_fault { Err(format!("{}: {}", file.display(), server.log())) } else { Ok(()) }
    });
    let [spread, kept, redone] = all.into_inner();
    println!("{spread} statements were spread, {kept} kept and {redone} redone");
    assert!(spread > 0 || std::env::var_os("SLT").is_some());
}

/// Runs the files side by side.
fn run_every_file(run: impl Fn(&Path) -> Result<(), String> + Sync) {
    let wanted = std::env::var("SLT").unwrap_or_default();
    let mut files = files_under("sqllogictest", "slt");
    files.retain(|file| file.to_string_lossy().contains(&wanted));
    assert!(!files.is_empty(), "no file's path contains {wanted}");

    let waiting = Mutex::new(files.iter());
    let next_file = || waiting.lock().next();
    let work = || std::iter::from_fn(next_file).filter_map(|file| run(file).err()).collect::<Vec<_>>();
    let failures: Vec<String> = thread::scope(|scope| {
        let count = thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{} of {} files failed\n\n{}", failures.len(), files.len(), failures.join("\n"));
}

/// `setup` is the first statement of each connection.
pub fn run_file(server: &Server, file: &Path, setup: &str) -> Result<(), String> {
    let mut records = sqllogictest::parse_file(file).map_err(|error| error.to_string())?;
    let has_workers = setup == FORCE;
    for record in &mut records {
        // Rows from workers come in no order unless the query gives one.
        if let Record::Query { sql, expected: QueryExpect::Results { sort_mode, results, .. }, .. } = record
            && has_workers
            && sort_mode.is_none()
            && !ends_with_an_order(sql)
        {
            *sort_mode = Some(SortMode::RowSort);
            results.sort();
        }
        if let Record::System { command, .. } = record {
            *command = format!("cd '{}' || exit\n{command}", server.folder().display());
        }
    }
    let mut runner = Runner::new(|| std::future::ready(Connection::open(server, setup)));
    if server.folder().join("data/storage").exists() {
        runner.add_label("storage");
    }
    if has_workers {
        runner.add_label("workers");
    }
    runner.run_multi(records).map_err(|error| format!("{}{}", error.display(false), server.log()))
}

fn ends_with_an_order(sql: &str) -> bool {
    let sql = sql.to_uppercase();
    sql.rsplit_once("ORDER BY").is_some_and(|(_, rest)| rest.matches('(').count() == rest.matches(')').count())
}

struct Connection(Client);

impl Connection {
    fn open(server: &Server, setup: &str) -> Result<Self, Failure> {
        let mut client = server.config().connect(NoTls).map_err(Failure)?;
        client.batch_execute(setup).map_err(Failure)?;
        Ok(Self(client))
    }
}

/// Gives what the stock `sqllogictest` client gives, so that a file passes under both or neither.
impl DB for Connection {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
        let reply = self.0.simple_query(sql).map_err(Failure)?;
        let first_end = reply.iter().enumerate().find_map(|(index, message)| match message {
            SimpleQueryMessage::CommandComplete(count) => Some((index, *count)),
            _ => None,
        });
        let (end, count) = first_end.unwrap_or_default();
        let mut rows = cells(&reply[..end]);
        rows.iter_mut().flatten().filter(|cell| cell.is_empty()).for_each(|cell| cell.push_str("(empty)"));
        Ok(match rows.first() {
            Some(row) => DBOutput::Rows { types: vec![DefaultColumnType::Any; row.len()], rows },
            None => DBOutput::StatementComplete(count),
        })
    }

    fn error_sql_state(failure: &Failure) -> Option<String> {
        failure.0.code().map(|state| state.code().to_owned())
    }
}

/// The client's error, shown with the server's message, detail and hint.
#[derive(Debug)]
struct Failure(postgres::Error);

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_db_error() {
            Some(error) => write!(f, "db error: {error}"),
            None => write!(f, "{:?}", self.0),
        }
    }
}

impl std::error::Error for Failure {}
