//! `thawdb check`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;
use tempfile::TempDir;

use super::output::printable;
use super::process::Process;
use super::script::Script;
use super::{Failure, local, tell};
use crate::engine::{EngineConfig, Finding, Severity};
use crate::types::Error;

#[derive(Args)]
pub struct Check {
    /// Scripts to read as one session would, in order
    #[arg(value_name = "FILE.sql", required = true)]
    scripts: Vec<PathBuf>,
}

impl Check {
    pub async fn run(self, process: &Process) -> Result<(), Failure> {
        let scripts = Script::read_all(&self.scripts)?;
        let buckets = TempDir::with_prefix("thawdb-").map_err(|cause| Error::io("create a temporary folder", cause))?;
        let session = local::connect(&process.open_idle_engine(EngineConfig::for_check(buckets.path())).await?)?;
        let findings = session.check(scripts.iter().map(|script| script.text.clone()).collect()).await?;
        for Finding { script, line, severity, message } in &findings {
            let text = format!("{}:{line}: {}: {message}", scripts[*script].name, label(*severity));
            writeln!(io::stdout(), "{}", printable(&text))?;
        }
        let summary = summary(&findings);
        if findings.iter().any(|finding| matches!(finding.severity, Severity::Invalid | Severity::Unsupported)) {
            return Err(Failure::Explained(summary));
        }
        tell(&summary);
        Ok(())
    }
}

fn label(severity: Severity) -> &'static str {
    match severity {
        Severity::Invalid => "invalid",
        Severity::Unsupported => "unsupported",
        Severity::Extension => "extension",
        Severity::Notice => "notice",
    }
}

fn summary(findings: &[Finding]) -> String {
    let counts = findings.iter().map(|finding| finding.severity).sorted().dedup_with_count();
    let mut parts = counts.map(|(count, severity)| {
        let is_noun = matches!(severity, Severity::Extension | Severity::Notice);
        format!("{count} {}{}", label(severity), if is_noun && count > 1 { "s" } else { "" })
    });
    if findings.is_empty() { "Found nothing wrong.".into() } else { format!("Found {}.", parts.join(", ")) }
}
