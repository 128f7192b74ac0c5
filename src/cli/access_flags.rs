//! The flags of `serve` that decide who gets in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, value_parser};

use super::Failure;
use crate::engine::AdminPassword;
use crate::server::transport::{Transport, load_tls};
use crate::types::limits::{DEFAULT_MAX_CONNECTIONS, STARTUP_SECONDS};

/// There is no flag for it, because every user of a machine can read a command line.
const PASSWORD_VARIABLE: &str = "THAWDB_PASSWORD";

#[derive(Args)]
#[command(next_help_heading = "Access")]
pub struct AccessFlags {
    /// Require logins, with this file's first line as user ADMIN's password. THAWDB_PASSWORD does the same
    #[arg(long, value_name = "FILE", env = "THAWDB_PASSWORD_FILE")]
    password_file: Option<PathBuf>,

    /// Serve both ports over TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", env = "THAWDB_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", env = "THAWDB_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// The most connections on each port
    #[arg(long, value_name = "N", env = "THAWDB_MAX_CONNECTIONS", default_value_t = DEFAULT_MAX_CONNECTIONS,
        value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,

    /// How long a client has to log in
    #[arg(long, value_name = "SECONDS", env = "THAWDB_LOGIN_TIMEOUT", default_value_t = STARTUP_SECONDS,
        value_parser = value_parser!(u64).range(1..=3600))]
    login_timeout: u64,
}

impl AccessFlags {
    pub fn password(&self) -> Result<Option<AdminPassword>, Failure> {
        let password = read_secret("password", self.password_file.as_deref(), "--password-file", PASSWORD_VARIABLE)?;
        Ok(password.map(|password| AdminPassword::new(&password)))
    }

    pub fn transport(&self) -> Result<Transport, Failure> {
        let files = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        Ok(Transport {
            tls: files.map(|(certificate, key)| load_tls(certificate, key)).transpose()?,
            max_connections: self.max_connections as usize,
            login_timeout: Duration::from_secs(self.login_timeout),
        })
    }

    /// The files that `file://` must never reach.
    pub fn private_files(&self) -> impl Iterator<Item = PathBuf> {
        self.password_file.iter().chain(&self.tls_key).cloned()
    }
}

/// The first line of the file that `flag` named, or the value of `variable`.
pub fn read_secret(what: &str, file: Option<&Path>, flag: &str, variable: &str) -> Result<Option<String>, Failure> {
    let secret = match (file, std::env::var_os(variable)) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => return Err(Failure::new(format_args!("{flag} and {variable} cannot be used together."))),
        (None, Some(secret)) => {
            secret.into_string().map_err(|_| Failure::new(format_args!("{variable} is not UTF-8.")))?
        }
        (Some(file), None) => {
            let failed = |cause| Failure::new(format_args!("Cannot read {flag} {}: {cause}", file.display()));
            std::fs::read_to_string(file).map_err(failed)?.lines().next().unwrap_or_default().to_owned()
        }
    };
    if secret.is_empty() {
        return Err(Failure::new(format_args!("The {what} from {variable} or {flag} is empty.")));
    }
    Ok(Some(secret))
}
