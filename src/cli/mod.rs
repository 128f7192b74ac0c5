//! The commands. `docs/cli.md` describes them for users.

mod access_flags;
mod backup;
mod check;
mod demo;
mod engine_flags;
mod examples;
mod local;
mod output;
mod process;
mod remote;
mod run;
mod script;
mod serve;
mod worker;

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, ValueEnum};
use clap_complete::Shell;
use tracing::Level;
use tracing_subscriber::EnvFilter;

use self::process::Process;
use crate::types::Error;

/// What a shell reports for a program that SIGPIPE ended.
const EXIT_CLOSED_PIPE: u8 = 141;

/// Runs Snowflake data pipelines on your own machine.
#[derive(Parser)]
#[command(name = "thawdb", version, after_help = examples::PROGRAM)]
enum Command {
    /// Write a sample pipeline into this folder, and run it
    #[command(after_help = examples::DEMO)]
    Demo,
    /// Serve the console, PostgreSQL clients and Snowflake's drivers
    #[command(after_help = examples::SERVE)]
    Serve(serve::Serve),
    /// Take a share of a server's large queries and loads
    #[command(after_help = examples::WORKER)]
    Worker(worker::Worker),
    /// Run SQL scripts and print their results
    #[command(after_help = examples::RUN)]
    Run(run::Run),
    /// List what is invalid in SQL scripts, unsupported here or absent from Snowflake, without running them
    #[command(after_help = examples::CHECK)]
    Check(check::Check),
    /// Copy a server's data as of one moment
    #[command(after_help = examples::BACKUP)]
    Backup(backup::Backup),
    /// Make a data folder from a backup
    #[command(after_help = examples::RESTORE)]
    Restore(backup::Restore),
    /// Print the script that completes thawdb's commands and flags in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: Shell },
}

/// Why a command ends early.
enum Failure {
    /// Text for standard error.
    Explained(String),
    /// Whoever read the output has seen enough, as `head` does.
    ClosedPipe,
}

impl Failure {
    fn new(reason: impl std::fmt::Display) -> Self {
        Self::Explained(format!("thawdb: {reason}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.hint() {
            Some(hint) => Self::new(format_args!("{error} {hint}")),
            None => Self::new(error),
        }
    }
}

/// A failure to write to standard output.
impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Error::io("write the output", cause).into(),
        }
    }
}

pub fn main() -> ExitCode {
    match start(Command::parse()) {
        Ok(code) => code,
        Err(Failure::ClosedPipe) => EXIT_CLOSED_PIPE.into(),
        Err(Failure::Explained(text)) => {
            tell(&text);
            ExitCode::FAILURE
        }
    }
}

fn start(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Demo => until_done(async |process| demo::run(process).await),
        Command::Serve(serve) => {
            start_logging(Level::INFO, serve.log_format);
            let drain = Duration::from_secs(serve.drain_seconds);
            Process::run(drain, async |process| serve.run(process).await).map(|_| ExitCode::SUCCESS)
        }
        Command::Worker(worker) => {
            start_logging(Level::INFO, worker.log_format);
            Process::run(Duration::ZERO, async |process| worker.run(process).await).map(|_| ExitCode::SUCCESS)
        }
        Command::Run(run) => until_done(async |process| run.run(process).await),
        Command::Check(check) => until_done(async |process| check.run(process).await),
        Command::Backup(backup) => until_done(async |_| backup.run().await),
        Command::Restore(restore) => until_done(async |_| restore.run()),
        Command::Completions { shell } => print_completions(shell).map(|()| ExitCode::SUCCESS),
    }
}

fn print_completions(shell: Shell) -> Result<(), Failure> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "thawdb", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

fn until_done(
    command: impl AsyncFnOnce(&Process) -> Result<(), Failure> + Send + 'static,
) -> Result<ExitCode, Failure> {
    start_logging(Level::WARN, LogFormat::Text);
    Process::run(Duration::ZERO, command).map(|signal| signal.unwrap_or(ExitCode::SUCCESS))
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    /// One object on each line
    Json,
}

fn start_logging(level: Level, format: LogFormat) {
    let filter = EnvFilter::try_from_env("THAWDB_LOG").unwrap_or_else(|_| format!("thawdb={level}").into());
    let logger = tracing_subscriber::fmt().with_env_filter(filter).log_internal_errors(false).with_writer(io::stderr);
    match format {
        LogFormat::Text => logger.with_target(false).with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// Writes to standard error. If that is closed there is no one to tell.
fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{}", output::printable(text));
}
