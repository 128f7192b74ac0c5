//! Starts the real binary in a scratch folder, and talks to it as a user would.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use postgres::error::DbError;
use postgres::{Client, Config, NoTls, SimpleQueryMessage};
use tempfile::TempDir;

/// How long a test waits for something before it calls it a hang.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The flags that let the system choose both ports.
pub const FREE_PORTS: [&str; 4] = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"];

/// The flags that keep a server's files in `./depot`, which stands for an object store.
pub const WITH_STORAGE: [&str; 4] = ["--storage", "s3://depot/thawdb", "--mount", "s3://depot=depot"];

/// A path within the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into())).join(path)
}

/// Every file under a folder of the repository whose name has this extension, in order.
pub fn files_under(folder: &str, extension: &str) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(repository(folder).to_str().unwrap());
    let files: Vec<_> = glob::glob(&format!("{root}/**/*.{extension}")).unwrap().map(Result::unwrap).collect();
    assert!(!files.is_empty(), "{folder} has no .{extension} file");
    files
}

/// How much of a seeded test to run, or from which seed.
pub fn number_from_environment(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// The seeds of a fuzzing run, from `FUZZ_SEED` on: `FUZZ_ROUNDS` of them, or as many as `FUZZ_SECONDS` has room for.
pub fn fuzz_seeds(default_rounds: u64) -> impl Iterator<Item = u64> {
    let (first, rounds) =
        (number_from_environment("FUZZ_SEED", 0), number_from_environment("FUZZ_ROUNDS", default_rounds));
    let end = Instant::now() + Duration::from_secs(number_from_environment("FUZZ_SECONDS", 0));
    (first..).take_while(move |seed| {
        let goes_on = seed - first < rounds || Instant::now() < end;
        if !goes_on {
            println!("{}: {} rounds", thread::current().name().unwrap_or_default(), seed - first);
        }
        goes_on
    })
}

/// The binary, to run in `folder` and unaffected by the caller's own `THAWDB_*` variables. `BINARY` names another
/// build of it, such as a release build for a long run.
pub fn thawdb(folder: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("BINARY").unwrap_or(env!("CARGO_BIN_EXE_thawdb").into()));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("THAWDB_")) {
        command.env_remove(name);
    }
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A child process that does not outlive its test.
pub struct Process(pub Child);

impl Process {
    /// Sends a signal, named as `kill` names it, and waits for the process to end.
    pub fn stop(&mut self, signal: &str) -> ExitStatus {
        let sent = Command::new("sh").args(["-c", &format!("kill -{signal} {}", self.0.id())]).status().unwrap();
        assert!(sent.success());
        self.wait()
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the process ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }

    /// Ends the process with SIGKILL, unless it has ended already.
    pub fn kill(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// `thawdb serve` in a scratch folder of its own.
pub struct Server {
    pub process: Process,
    pub postgres: SocketAddr,
    pub http: SocketAddr,
    command: Command,
    folder: TempDir,
}

impl Server {
    /// A server with a test clock that keeps its data in `./data`, and for which `./bucket` is `s3://bucket`.
    pub fn start() -> Self {
        Self::start_also(&[])
    }

    /// The same with more flags.
    pub fn start_also(flags: &[&str]) -> Self {
        Self::start_with(|folder, command| {
            fs::create_dir(folder.join("bucket")).unwrap();
            command.args(["--data", "data", "--test-clock", "--mount", "s3://bucket=bucket"]).args(flags);
        })
    }

    /// A server whose folder, flags and variables are set up by `prepare`.
    pub fn start_with(prepare: impl FnOnce(&Path, &mut Command)) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = thawdb(folder.path());
        command.arg("serve").args(FREE_PORTS);
        prepare(folder.path(), &mut command);
        let (process, postgres, http) = launch(&mut command, folder.path());
        Self { process, postgres, http, command, folder }
    }

    /// Kills the server if it is still running, and starts another on the same data. The ports change.
    pub fn restart(&mut self) {
        self.process.kill();
        (self.process, self.postgres, self.http) = launch(&mut self.command, self.folder.path());
    }

    /// The same with more flags.
    pub fn restart_also(&mut self, flags: &[&str]) {
        self.command.args(flags);
        self.restart();
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file under the scratch folder. It appears whole, as it would in a bucket.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let (draft, path) = (self.folder().join("draft"), self.folder().join(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, contents).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// What the server has written to its standard error.
    pub fn log(&self) -> String {
        read_log(self.folder())
    }

    pub fn config(&self) -> Config {
        let mut config = Config::new();
        config.hostaddr(self.postgres.ip()).port(self.postgres.port()).user("postgres").connect_timeout(PATIENCE);
        config
    }

    pub fn connect(&self) -> Client {
        self.config().connect(NoTls).unwrap()
    }
}

pub fn read_log(folder: &Path) -> String {
    String::from_utf8_lossy(&fs::read(folder.join("server.log")).unwrap()).into_owned()
}

/// Starts a server and reads its two addresses from the ready line.
fn launch(command: &mut Command, folder: &Path) -> (Process, SocketAddr, SocketAddr) {
    let log = File::options().create(true).append(true).open(folder.join("server.log")).unwrap();
    let mut process = Process(command.stdout(Stdio::piped()).stderr(log).spawn().unwrap());
    let line = ready_line(&mut process, folder);
    let (postgres, http) = line.strip_prefix("thawdb ready postgres=").unwrap().split_once(" http=").unwrap();
    (process, postgres.parse().unwrap(), http.parse().unwrap())
}

pub fn ready_line(process: &mut Process, folder: &Path) -> String {
    let stdout = BufReader::new(process.0.stdout.take().unwrap());
    let (sender, first_line) = mpsc::channel();
    thread::spawn(move || sender.send(stdout.lines().next()));
    let Ok(Some(Ok(line))) = first_line.recv_timeout(PATIENCE) else {
        panic!("the server printed no ready line:\n{}", read_log(folder));
    };
    line
}

/// The text of every cell in a reply to a simple query, with `NULL` for NULL.
pub fn cells(reply: &[SimpleQueryMessage]) -> Vec<Vec<String>> {
    let rows = reply.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    });
    rows.map(|row| (0..row.len()).map(|column| row.get(column).unwrap_or("NULL").to_owned()).collect()).collect()
}

/// Simple queries whose outcome is expected.
pub trait Sql {
    /// Runs statements that must succeed.
    fn run(&mut self, sql: &str);

    /// The rows of a query, each with its columns joined by a space.
    fn rows(&mut self, sql: &str) -> Vec<String>;

    /// The error of a statement that must fail.
    fn error(&mut self, sql: &str) -> DbError;
}

impl Sql for Client {
    #[track_caller]
    fn run(&mut self, sql: &str) {
        self.rows(sql);
    }

    #[track_caller]
    fn rows(&mut self, sql: &str) -> Vec<String> {
        match self.simple_query(sql) {
            Ok(reply) => cells(&reply).iter().map(|row| row.join(" ")).collect(),
            Err(error) => panic!("{sql}\nfailed with {error:?}"),
        }
    }

    #[track_caller]
    fn error(&mut self, sql: &str) -> DbError {
        self.simple_query(sql).expect_err(sql).as_db_error().expect("an error from the server").clone()
    }
}
