//! `thawdb worker`, and the flags by which a server finds its workers.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::Args;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tonic::transport::Identity;
use url::Url;

use super::access_flags::read_secret;
use super::process::Process;
use super::serve::listen;
use super::{Failure, LogFormat};
use crate::engine::EngineConfig;
use crate::engine::workers::{self, Link, is_loopback};
use crate::server::transport::load_tls;
use crate::types::Error;

/// There is no flag for it, because every user of a machine can read a command line.
const SECRET_VARIABLE: &str = "THAWDB_WORKER_SECRET";

#[derive(Args)]
pub struct Worker {
    /// Where the server and the other workers connect. Port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", env = "THAWDB_WORKER_LISTEN", default_value = "127.0.0.1:5434")]
    listen: String,

    /// The budget for queries and cached table data, as in 2GB [default: 3/4 of the machine's]
    #[arg(long, value_name = "SIZE", env = "THAWDB_MEMORY")]
    memory: Option<ByteSize>,

    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", env = "THAWDB_LOG_FORMAT", default_value = "text")]
    pub(super) log_format: LogFormat,

    /// Serve over TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", env = "THAWDB_TLS_CERT", requires_all = ["tls_key", "worker_ca"])]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", env = "THAWDB_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    #[command(flatten)]
    link: LinkFlags,
}

/// The flags of `serve`.
#[derive(Args)]
#[command(next_help_heading = "Workers")]
pub struct ClusterFlags {
    /// Spread large queries and loads over this `thawdb worker`. Repeat it for each
    #[arg(long, value_name = "HOST:PORT", env = "THAWDB_WORKER", value_delimiter = ',')]
    worker: Vec<String>,

    #[command(flatten)]
    link: LinkFlags,
}

#[derive(Args)]
struct LinkFlags {
    /// This file's first line is the secret that a server and its workers share. THAWDB_WORKER_SECRET does the same
    #[arg(long, value_name = "FILE", env = "THAWDB_WORKER_SECRET_FILE")]
    worker_secret_file: Option<PathBuf>,

    /// Reach workers over TLS, trusting the certificates in this PEM file
    #[arg(long, value_name = "FILE", env = "THAWDB_WORKER_CA")]
    worker_ca: Option<PathBuf>,
}

impl Worker {
    pub async fn run(self, process: &Process) -> Result<(), Failure> {
        let (link, identity) = (self.link.link()?, self.identity()?);
        if link.has_tls() && identity.is_none() {
            return Err(Failure::new("A worker with --worker-ca needs --tls-cert too."));
        }
        let only_loopback = (identity.is_none() || !link.has_secret())
            .then_some("a worker listens beyond loopback only with THAWDB_WORKER_SECRET and --tls-cert");
        let (listener, address) = listen(&self.listen, "--listen", only_loopback).await?;
        let worker = workers::Worker::new(link, self.memory.map(|size| size.as_u64().try_into().unwrap_or(usize::MAX)));
        let (watcher, log_panic) = (worker.clone(), std::panic::take_hook());
        std::panic::set_hook(Box::new(move |panic| {
            watcher.record_mishap();
            log_panic(panic);
        }));
        let _stopping = Stopping(worker.clone());
        // Decoding a plan recurses as deeply as planning it did.
        let serving = process.statements().spawn(crate::server::worker::serve(listener, worker, identity)?);
        writeln!(io::stdout(), "thawdb ready worker={address}")?;
        Ok(serving.await.map_err(Error::internal)??)
    }

    fn identity(&self) -> Result<Option<Identity>, Failure> {
        let Some((certificate, key)) = self.tls_cert.as_deref().zip(self.tls_key.as_deref()) else { return Ok(None) };
        // For its clearer errors.
        load_tls(certificate, key)?;
        Ok(Some(Identity::from_pem(read(certificate, "--tls-cert")?, read(key, "--tls-key")?)))
    }
}

/// Dropped when the command ends, before the threads that run stages do.
struct Stopping(workers::Worker);

impl Drop for Stopping {
    fn drop(&mut self) {
        self.0.record_mishap();
        self.0.remove_temporary_folders();
    }
}

impl ClusterFlags {
    pub fn apply_to(self, config: &mut EngineConfig) -> Result<(), Failure> {
        let link = self.link.link()?;
        for address in &self.worker {
            let url = Url::parse(&format!("{}://{address}", if link.has_tls() { "https" } else { "http" })).ok();
            let has_port = address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let Some(url) = url.filter(|url| has_port && url.path() == "/" && url.username().is_empty()) else {
                return Err(Failure::new(format_args!("--worker {address} is not HOST:PORT.")));
            };
            if !(is_loopback(&url) || link.has_tls() && link.has_secret()) {
                let reason = "a worker beyond loopback needs THAWDB_WORKER_SECRET and --worker-ca";
                return Err(Failure::new(format_args!("--worker {address} is refused: {reason}.")));
            }
            if config.workers.contains(&url) {
                return Err(Failure::new(format_args!("--worker {address} is given twice.")));
            }
            config.workers.push(url);
        }
        config.stages.private_files.extend(self.link.worker_secret_file);
        config.worker_link = link;
        Ok(())
    }
}

impl LinkFlags {
    fn link(&self) -> Result<Link, Failure> {
        let secret =
            read_secret("secret", self.worker_secret_file.as_deref(), "--worker-secret-file", SECRET_VARIABLE)?;
        let authority = self.worker_ca.as_deref().map(|file| read(file, "--worker-ca")).transpose()?;
        if authority.as_deref().is_some_and(|pem| CertificateDer::from_pem_slice(pem).is_err()) {
            return Err(Failure::new("--worker-ca holds no PEM certificate."));
        }
        Ok(Link::new(secret.as_deref(), authority)?)
    }
}

fn read(file: &Path, flag: &str) -> Result<Vec<u8>, Failure> {
    std::fs::read(file).map_err(|cause| Failure::new(format_args!("Cannot read {flag} {}: {cause}", file.display())))
}
