//! `thawdb serve`.

use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use tokio::net::{TcpListener, lookup_host};

use super::access_flags::AccessFlags;
use super::engine_flags::EngineFlags;
use super::process::Process;
use super::script::{Script, run_all};
use super::worker::ClusterFlags;
use super::{Failure, LogFormat, local};
use crate::server::{http, postgres};

pub const DEFAULT_DATA_FOLDER: &str = "thawdb-data";
pub const DEFAULT_HTTP_ADDRESS: &str = "127.0.0.1:8765";

#[derive(Args)]
pub struct Serve {
    /// Where PostgreSQL clients connect. Port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", env = "THAWDB_LISTEN", default_value = "127.0.0.1:5433")]
    listen: String,

    /// Where the console is, and where HTTP clients connect. Port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", env = "THAWDB_HTTP", default_value = DEFAULT_HTTP_ADDRESS)]
    http: String,

    /// A script to run at every start, before any client is served
    #[arg(long, value_name = "FILE.sql", env = "THAWDB_INIT", value_delimiter = ',')]
    init: Vec<PathBuf>,

    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", env = "THAWDB_LOG_FORMAT", default_value = "text")]
    pub(super) log_format: LogFormat,

    /// How long running statements may go on after SIGTERM or SIGINT
    #[arg(long, value_name = "SECONDS", env = "THAWDB_DRAIN_SECONDS", default_value = "5")]
    pub drain_seconds: u64,

    #[command(flatten)]
    access: AccessFlags,

    #[command(flatten)]
    engine: EngineFlags,

    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Serve {
    pub async fn run(self, process: &Process) -> Result<(), Failure> {
        let scripts = Script::read_all(&self.init)?;
        let mut config = self.engine.into_config(Some(DEFAULT_DATA_FOLDER), self.access.password()?)?;
        config.stages.private_files.extend(self.access.private_files());
        self.cluster.apply_to(&mut config)?;
        let transport = self.access.transport()?;
        let only_loopback = (config.admin_password.is_none())
            .then_some("without THAWDB_PASSWORD or --password-file the server listens only on loopback addresses");
        let (postgres_listener, postgres_address) = listen(&self.listen, "--listen", only_loopback).await?;
        let (http_listener, http_address) = listen(&self.http, "--http", only_loopback).await?;
        if transport.tls.is_none() && [postgres_address, http_address].iter().any(|it| !it.ip().is_loopback()) {
            tracing::warn!("without --tls-cert, statements, rows and tokens cross the network unencrypted");
        }
        let engine = process.open_engine(config).await?;
        let scheme = if transport.tls.is_some() { "https" } else { "http" };
        engine.pipes.http_url.get_or_init(|| format!("{scheme}://{http_address}"));
        if !scripts.is_empty() {
            let session = local::connect(&engine)?;
            run_all(&scripts, async |sql| local::run_quietly(&session, sql).await).await?;
        }
        tracing::info!("keeping data in {}", engine.store.folder.path().display());
        writeln!(io::stdout(), "thawdb ready postgres={postgres_address} http={http_address}")?;
        tokio::select! {
            never = postgres::serve(postgres_listener, engine.clone(), transport.clone()) => never,
            end = http::serve(http_listener, engine, transport) => Ok(end?),
        }
    }
}

/// Binds the address that `flag` gave, and says which port that took. `only_loopback` is the reason to refuse any other.
pub(super) async fn listen(
    address: &str,
    flag: &str,
    only_loopback: Option<&str>,
) -> Result<(TcpListener, SocketAddr), Failure> {
    let failed = |cause: io::Error| match cause.kind() {
        ErrorKind::AddrInUse => Failure::new(format_args!("{address} is in use. Choose another port with {flag}.")),
        _ => Failure::new(format_args!("Cannot listen on {flag} {address}: {cause}")),
    };
    let candidates: Vec<_> = lookup_host(address).await.map_err(failed)?.collect();
    if let Some(reason) = only_loopback.filter(|_| !candidates.iter().all(|candidate| candidate.ip().is_loopback())) {
        return Err(Failure::new(format_args!("{flag} {address} is refused: {reason}.")));
    }
    let listener = TcpListener::bind(&candidates[..]).await.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    Ok((listener, bound))
}
