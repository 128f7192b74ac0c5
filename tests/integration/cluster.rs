//! A server with workers.

use std::fs::File;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::harness::{Process, Server, read_log, ready_line, thawdb};

/// Makes every statement that reads a row large enough for workers.
pub const FORCE: &str = "ALTER SESSION SET THAW_LARGE_QUERY_ROWS = 0";

/// `thawdb worker`, in a folder of its own that has nothing of the server's.
pub struct Worker {
    pub process: Process,
    pub address: String,
    pub folder: TempDir,
}

impl Worker {
    pub fn start() -> Self {
        Self::start_with("127.0.0.1:0", |_| ())
    }

    pub fn start_with(address: &str, prepare: impl FnOnce(&mut Command)) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = thawdb(folder.path());
        prepare(command.args(["worker", "--listen", address]).env("TMPDIR", folder.path()));
        let log = File::create(folder.path().join("server.log")).unwrap();
        let mut process = Process(command.stdout(Stdio::piped()).stderr(log).spawn().unwrap());
        let address = ready_line(&mut process, folder.path()).strip_prefix("thawdb ready worker=").unwrap().to_owned();
        Self { process, address, folder }
    }

    pub fn log(&self) -> String {
        read_log(self.folder.path())
    }
}

pub struct Cluster {
    pub server: Server,
    pub workers: [Worker; 2],
}

impl Cluster {
    /// `flags` are the server's, as for [`Server::start_also`].
    pub fn start(flags: &[&str]) -> Self {
        let workers = [Worker::start(), Worker::start()];
        let own = workers.iter().flat_map(|worker| ["--worker", &worker.address]);
        Self { server: Server::start_also(&own.chain(flags.iter().copied()).collect::<Vec<_>>()), workers }
    }
}

impl Server {
    /// How many large statements were spread, kept on the server, and redone there.
    pub fn fates(&self) -> [u64; 3] {
        let page = self.request("GET", "/metrics").send().text;
        ["spread", "kept", "redone"].map(|fate| {
            let name = format!("thawdb_large_statements_total{{fate=\"{fate}\"}} ");
            page.lines().find_map(|line| line.strip_prefix(&name)).map_or(0, |count| count.parse().unwrap())
        })
    }
}
