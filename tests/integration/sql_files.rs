//! Runs every file under `sqllogictest/`, each against a fresh server, and again under settings that must change
//! no answer. `SLT=text cargo test sql_files` runs only the files whose path contains `text`.

use std::fmt::{self, Display};
use std::path::Path;
use std::thread;

use parking_lot::Mutex;
use postgres::{Client, NoTls, SimpleQueryMessage};
use sqllogictest::{DB, DBOutput, DefaultColumnType, Record, Runner};

use crate::harness::{Server, WITH_STORAGE, cells, files_under};

#[test]
fn with_default_settings() {
    run_every_file(&[], "");
}

#[test]
fn with_wide_numbers() {
    run_every_file(&[], "ALTER SESSION SET THAW_WIDE_NUMBERS = TRUE");
}

#[test]
fn with_no_inlining() {
    run_every_file(&[], "ALTER SESSION SET THAW_INLINE_ROWS = 0");
}

#[test]
fn with_every_row_in_an_object_store() {
    run_every_file(&WITH_STORAGE, "ALTER SESSION SET THAW_INLINE_ROWS = 0");
}

#[test]
fn with_compaction_after_every_commit() {
    run_every_file(&[], "ALTER SESSION SET THAW_COMPACT_ON_COMMIT = TRUE");
}

/// Runs the files side by side, with `setup` as the first statement of each connection.
fn run_every_file(flags: &[&str], setup: &str) {
    let wanted = std::env::var("SLT").unwrap_or_default();
    let mut files = files_under("sqllogictest", "slt");
    files.retain(|file| file.to_string_lossy().contains(&wanted));
    assert!(!files.is_empty(), "no file's path contains {wanted}");

    let waiting = Mutex::new(files.iter());
    let next_file = || waiting.lock().next();
    let work = || {
        std::iter::from_fn(next_file)
            .filter_map(|file| run_file(&Server::start_also(flags), file, setup).err())
            .collect::<Vec<_>>()
    };
    let failures: Vec<String> = thread::scope(|scope| {
        let count = thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{} of {} files failed\n\n{}", failures.len(), files.len(), failures.join("\n"));
}

pub fn run_file(server: &Server, file: &Path, setup: &str) -> Result<(), String> {
    let mut records = sqllogictest::parse_file(file).map_err(|error| error.to_string())?;
    for record in &mut records {
        if let Record::System { command, .. } = record {
            *command = format!("cd '{}' || exit\n{command}", server.folder().display());
        }
    }
    let mut runner = Runner::new(|| std::future::ready(Connection::open(server, setup)));
    if server.folder().join("data/storage").exists() {
        runner.add_label("storage");
    }
    runner.run_multi(records).map_err(|error| format!("{}{}", error.display(false), server.log()))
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
