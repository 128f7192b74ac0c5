//! A server's workers, and which of them answer.

use std::collections::HashMap;
use std::time::Instant;

use axum::body::Body;
use axum::http::Method;
use bytes::Bytes;
use parking_lot::Mutex;
use prometheus::{IntCounterVec, Opts};
use url::Url;
use uuid::Uuid;

use super::link::{Link, Refusal};
use crate::types::limits::{ABSENT_WORKER_WAIT, MAX_WORKER_SILENCE, SILENT_WORKER_WAIT};
use crate::types::{Error, Result};

pub(in crate::engine) struct Cluster {
    pub(super) run: u128,
    pub(super) link: Link,
    workers: Vec<Url>,
    /// When each worker that is absent is to be tried again.
    failures: Mutex<HashMap<Url, Instant>>,
    pub statements: IntCounterVec,
}

/// What became of a large statement.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    Spread,
    /// It never left the server.
    Kept,
    /// The workers failed, and the server did it again alone.
    Redone,
}

impl Cluster {
    pub fn new(workers: Vec<Url>, link: Link) -> Result<Self> {
        let about = Opts::new("thawdb_large_statements_total", "Statements that were large enough for workers.");
        let statements = IntCounterVec::new(about, &["fate"]).map_err(Error::internal)?;
        Ok(Self { run: Uuid::new_v4().as_u128(), link, workers, failures: Mutex::default(), statements })
    }

    pub fn has_workers(&self) -> bool {
        !self.workers.is_empty()
    }

    /// The workers that have not failed lately.
    pub(super) fn present(&self) -> Vec<Url> {
        let failures = self.failures.lock();
        let is_present = |url: &&Url| failures.get(url).is_none_or(|again| *again < Instant::now());
        self.workers.iter().filter(is_present).cloned().collect()
    }

    pub(super) async fn send(&self, url: &Url, method: Method, path: &str, body: Bytes) -> Result<Body, Refusal> {
        let began = Instant::now();
        let (answer, address) = (self.link.send(url, method, path, body).await, url.authority());
        // Trying a silent worker holds a statement up, so that is done seldom.
        let wait = if began.elapsed() < MAX_WORKER_SILENCE / 2 { ABSENT_WORKER_WAIT } else { SILENT_WORKER_WAIT };
        let mut failures = self.failures.lock();
        match &answer {
            Err(Refusal::Worker(reason)) if failures.insert(url.clone(), Instant::now() + wait).is_none() => {
                tracing::warn!("going on without the worker at {address}: {reason}");
            }
            Ok(_) if failures.remove(url).is_some() => tracing::info!("the worker at {address} is back"),
            _ => {}
        }
        answer
    }

    pub(super) fn count(&self, fate: Fate) {
        let label = match fate {
            Fate::Spread => "spread",
            Fate::Kept => "kept",
            Fate::Redone => "redone",
        };
        self.statements.with_label_values(&[label]).inc();
    }

    /// Records that the server does a statement alone.
    pub(super) fn give_up<T>(&self, fate: Fate, reason: impl std::fmt::Display) -> Option<T> {
        match fate {
            Fate::Redone => tracing::warn!("a statement starts again without workers: {reason}"),
            _ => tracing::debug!("a statement stays on the server: {reason}"),
        }
        self.count(fate);
        None
    }
}
