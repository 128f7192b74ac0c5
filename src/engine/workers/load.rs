//! The server's side of a COPY whose files workers load. They write table files, and the server commits them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::http::Method;
use futures::future::join_all;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use url::Url;

use super::brief::Brief;
use super::cluster::Fate;
use super::link::{self, LOADS_PATH, Refusal};
use crate::engine::Execution;
use crate::engine::load::{Candidate, Loaded, LoadedShare, Loader, blocking};
use crate::syntax::Source;
use crate::types::limits::TYPICAL_ROW_BYTES;
use crate::types::{Code, Error, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct LoadOrder {
    pub brief: Brief,
    pub text: Arc<str>,
    pub files: Vec<Candidate>,
}

/// What the files hold, or `None` if the server is to load them alone. That also gives any error of theirs.
pub(in crate::engine) async fn load(
    execution: &Execution,
    source: &Source,
    loader: &Arc<Loader>,
    files: &[Candidate],
) -> Option<Loaded> {
    let (cluster, bytes) = (&execution.engine.cluster, files.iter().map(Candidate::size).sum::<u64>());
    if !cluster.has_workers() || files.is_empty() || bytes / TYPICAL_ROW_BYTES < execution.settings().large_query_rows {
        return None;
    }
    let workers = cluster.present();
    if workers.is_empty() || !loader.can_be_shared() {
        return cluster.give_up(Fate::Kept, "no worker can take this COPY");
    }
    execution.progress().total_bytes.store(bytes, Ordering::Relaxed);
    let shares = workers.iter().zip(deal(files, workers.len())).filter(|(_, files)| !files.is_empty());
    // Each is waited for, so that the files of those that succeed are deleted if another fails.
    let outcomes = join_all(shares.map(|(url, files)| load_share(execution, source, loader, url, files))).await;
    match outcomes.into_iter().collect::<Result<Vec<_>>>().and_then(|shares| loader.joined(shares)) {
        Ok(loaded) => {
            cluster.count(Fate::Spread);
            Some(loaded)
        }
        Err(error) => {
            execution.progress().read_bytes.store(0, Ordering::Relaxed);
            cluster.give_up(if error.code() == Code::UNSUPPORTED { Fate::Kept } else { Fate::Redone }, error)
        }
    }
}

/// Shares of about the same size, each in the order of its paths.
fn deal(files: &[Candidate], count: usize) -> impl Iterator<Item = Vec<Candidate>> + use<> {
    let mut shares = vec![(0, Vec::new()); count];
    for file in files.iter().sorted_by_key(|file| file.size()).rev() {
        if let Some((bytes, share)) = shares.iter_mut().min_by_key(|(bytes, share)| (*bytes, share.len())) {
            *bytes += file.size();
            share.push(file.clone());
        }
    }
    shares.iter_mut().for_each(|(_, share)| share.sort_by(|a: &Candidate, b| a.stored_path.cmp(&b.stored_path)));
    shares.into_iter().map(|(_, share)| share)
}

async fn load_share(
    execution: &Execution,
    source: &Source,
    loader: &Arc<Loader>,
    url: &Url,
    files: Vec<Candidate>,
) -> Result<Loaded> {
    let cluster = &execution.engine.cluster;
    let failed = |refusal| match refusal {
        Refusal::Statement(reason) => Error::new(Code::UNSUPPORTED, reason),
        Refusal::Worker(reason) => Error::io(format_args!("load files on the worker at {}", url.authority()), reason),
    };
    let brief = Brief::of(execution, cluster.run, &BTreeSet::new())?;
    let order = LoadOrder { brief, text: Arc::clone(source.text()), files };
    let request = serde_json::to_vec(&order).map_err(Error::internal)?;
    let answer = cluster.send(url, Method::POST, LOADS_PATH, request.into()).await.map_err(failed)?;
    let share: LoadedShare =
        serde_json::from_slice(&link::read(answer).await.map_err(failed)?).map_err(Error::internal)?;
    execution.progress().read_bytes.fetch_add(order.files.iter().map(Candidate::size).sum(), Ordering::Relaxed);
    let (loader, files) = (Arc::clone(loader), order.files);
    blocking(move |_| loader.adopt(share, &files)).await
}
