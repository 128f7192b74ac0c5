//! The threads that a command runs on, and its orderly end.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Failure;
use crate::engine::{Engine, EngineConfig, statement_runtime};
use crate::types::limits::{COMMAND_STOP_WAIT, DRAIN_REPLY_WAIT, SHUTDOWN_SECONDS, SOCKET_STACK_BYTES};
use crate::types::{Error, Result};

/// Shells report a signal as this plus its number.
const EXIT_BY_SIGNAL: i32 = 128;

pub struct Process {
    statements: Handle,
    engine: OnceLock<Weak<Engine>>,
    ephemeral_folder: OnceLock<PathBuf>,
}

impl Process {
    /// Runs `command` until it ends, or until SIGINT or SIGTERM, for which it returns the customary exit code.
    ///
    /// Running statements then have `drain` to end, or until another signal, and are dropped. Whatever was reported as
    /// committed is on the disk already.
    pub fn run(
        drain: Duration,
        command: impl AsyncFnOnce(&Self) -> Result<(), Failure> + Send + 'static,
    ) -> Result<Option<ExitCode>, Failure> {
        let mut sockets = Builder::new_multi_thread();
        sockets.thread_name("socket").thread_stack_size(SOCKET_STACK_BYTES).enable_all();
        let sockets = sockets.build().map_err(|cause| Error::io("start threads", cause))?;
        let statements = statement_runtime()?;
        let process = Arc::new(Self {
            statements: statements.handle().clone(),
            engine: OnceLock::new(),
            ephemeral_folder: OnceLock::new(),
        });

        let end = sockets.block_on(Arc::clone(&process).until_signal(drain, command));
        sockets.shutdown_timeout(Duration::from_secs(SHUTDOWN_SECONDS));
        statements.shutdown_timeout(Duration::from_secs(SHUTDOWN_SECONDS));
        // The engine removes the folder when dropped, but a thread that outlasts the wait keeps the engine alive.
        if let Some(folder) = process.ephemeral_folder.get().filter(|folder| folder.exists()) {
            std::fs::remove_dir_all(folder).map_err(|cause| Error::io("remove the temporary data folder", cause))?;
        }
        end
    }

    async fn until_signal(
        self: Arc<Self>,
        drain: Duration,
        command: impl AsyncFnOnce(&Self) -> Result<(), Failure> + Send + 'static,
    ) -> Result<Option<ExitCode>, Failure> {
        let listen = |kind| signal(kind).map_err(|cause| Error::io("listen for signals", cause));
        let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let stop = CancellationToken::new();
        let stop_on_drop = stop.clone().drop_guard();
        // On a thread of its own, since it may block on a terminal or a pipe.
        let process = Arc::clone(&self);
        let mut running = tokio::task::spawn_blocking(move || {
            Handle::current().block_on(stop.run_until_cancelled(command(&process)))
        });
        let signal = tokio::select! {
            end = &mut running => return end.map_err(Error::internal)?.transpose().map(|_| None),
            _ = interrupt.recv() => SignalKind::interrupt(),
            _ = terminate.recv() => SignalKind::terminate(),
        };
        // It must let go of its sockets and timers while their runtime is still there.
        let engine = self.engine.get().and_then(Weak::upgrade).filter(|_| !drain.is_zero());
        drop(stop_on_drop);
        tokio::time::timeout(COMMAND_STOP_WAIT, running).await.ok();
        if let Some(engine) = engine {
            tracing::info!("stopping");
            tokio::select! {
                drained = tokio::time::timeout(drain, engine.drain()) => match drained {
                    Ok(true) => tokio::time::sleep(DRAIN_REPLY_WAIT).await,
                    Ok(false) => {}
                    Err(_) => tracing::warn!("canceling the statements that outlasted --drain-seconds"),
                },
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        }
        Ok(Some(ExitCode::from((EXIT_BY_SIGNAL + signal.as_raw_value()) as u8)))
    }

    /// The threads that have stacks deep enough for planning.
    pub fn statements(&self) -> &Handle {
        &self.statements
    }

    pub async fn open_engine(&self, config: EngineConfig) -> Result<Arc<Engine>> {
        self.open_idle_engine(config).await.inspect(crate::pipeline::start)
    }

    /// One in which nothing runs by itself.
    pub async fn open_idle_engine(&self, config: EngineConfig) -> Result<Arc<Engine>> {
        let engine = Engine::open(config, self.statements.clone()).await?;
        self.engine.get_or_init(|| Arc::downgrade(&engine));
        if engine.config.data_folder.is_none() {
            self.ephemeral_folder.get_or_init(|| engine.store.folder.path().to_owned());
        }
        Ok(engine)
    }
}
