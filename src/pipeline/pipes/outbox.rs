//! The notices of pipes and tasks that wait to be sent to a notification integration.
//!
//! A notice is stored in the commit that records what it tells of, and removed once it has been delivered. So it is
//! delivered at least once, even across a crash or after its pipe or task is dropped.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::integrations;
use super::worker::{Backoff, Job, Next};
use crate::catalog::{ObjectId, ObjectKind};
use crate::engine::Engine;
use crate::engine::pipes::Step;
use crate::storage::{Change, Record, Snapshot};
use crate::types::Result;
use crate::types::limits::{MAX_NOTICES_PER_ROUND, MAX_WAITING_NOTICES};

/// The account's record, under a key that sorts by age.
#[derive(Debug, Serialize, Deserialize)]
struct Notice {
    /// Or the root of a task graph.
    pipe: ObjectId,
    integration: String,
    payload: String,
}

impl Record for Notice {
    const KIND: &'static str = "pipe failure notice";
}

pub fn any_waiting(snapshot: &Snapshot) -> bool {
    snapshot.record_keys::<Notice>(ObjectId::NONE).next().is_some()
}

/// The changes that store notices from a pipe or a task, and drop the oldest if too many are waiting.
pub fn store(
    engine: &Engine,
    snapshot: &Snapshot,
    source: ObjectId,
    integration: &str,
    payloads: Vec<serde_json::Value>,
) -> Result<Vec<Change>> {
    let room = MAX_WAITING_NOTICES.saturating_sub(payloads.len());
    let surplus = snapshot.record_keys::<Notice>(ObjectId::NONE).rev().skip(room);
    let mut changes: Vec<_> = surplus.map(|key| Change::remove_record::<Notice>(ObjectId::NONE, key)).collect();
    if !changes.is_empty() {
        tracing::warn!("dropping {} notices: more than {MAX_WAITING_NOTICES} are waiting", changes.len());
    }
    for payload in payloads {
        let notice = Notice { pipe: source, integration: integration.to_owned(), payload: payload.to_string() };
        changes.push(Change::put_record(ObjectId::NONE, format!("{:020}", engine.store.counters.ids(1)), &notice)?);
    }
    Ok(changes)
}

#[derive(Default)]
pub struct Courier {
    backoff: Backoff,
    /// Every commit wakes it, so it must remember that it is backing off.
    resumes_at: Option<Instant>,
}

impl Job for Courier {
    async fn round(&mut self, engine: &Arc<Engine>, is_settling: bool) -> Next {
        if let Some(wait) =
            self.resumes_at.filter(|_| !is_settling).and_then(|at| at.checked_duration_since(Instant::now()))
        {
            return Next::After(wait);
        }
        let snapshot = engine.store.snapshot();
        let waiting = snapshot.records::<Notice>(ObjectId::NONE).flatten();
        let by_integration: HashMap<_, _> = waiting.into_group_map_by(|(_, notice)| notice.integration.clone());
        if by_integration.is_empty() {
            return Next::WhenWoken;
        }
        let deliveries: Vec<_> =
            by_integration.values().map(|notices| deliver_in_order(engine, &snapshot, notices)).collect();
        let removals: Vec<_> = join_all(deliveries).await.into_iter().flatten().collect();
        if !removals.is_empty() && engine.store.commit_changes(removals).await.is_ok() {
            self.resumes_at = None;
            self.backoff.reset();
            return Next::Unsettled(Duration::ZERO);
        }
        let wait = self.backoff.after_failure();
        self.resumes_at = Some(Instant::now() + wait);
        Next::After(wait)
    }
}

/// Stops at the first that cannot be delivered, and returns the changes that remove the others.
async fn deliver_in_order(engine: &Engine, snapshot: &Snapshot, notices: &[(&str, Notice)]) -> Vec<Change> {
    let mut removals = Vec::new();
    for (key, notice) in notices.iter().take(MAX_NOTICES_PER_ROUND) {
        let outcome = deliver(engine, snapshot, notice).await;
        engine.report_pipe_step(notice.pipe, Step::Notifying, outcome.as_ref().err());
        if outcome.is_err() {
            break;
        }
        removals.push(Change::remove_record::<Notice>(ObjectId::NONE, *key));
    }
    removals
}

async fn deliver(engine: &Engine, snapshot: &Snapshot, notice: &Notice) -> Result<()> {
    let found = snapshot.catalog.account_object(ObjectKind::NotificationIntegration, &notice.integration);
    let Some(integration) = found.filter(|integration| integration.option("ENABLED") != Some("FALSE")) else {
        tracing::warn!("a notice goes undelivered: integration {} is missing or disabled", notice.integration);
        return Ok(());
    };
    integrations::send(engine, integration, snapshot.catalog.get(notice.pipe), &notice.payload).await
}
