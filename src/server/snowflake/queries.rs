//! The statements that are running or have lately run, by query id and by request id.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::new_secret;
use super::run::{Content, Finished};
use crate::engine::Identity;
use crate::server::errors::LIMIT_EXCEEDED;
use crate::types::limits::{
    MAX_KEPT_RESULTS_BYTES, MAX_REMEMBERED_QUERIES, MAX_REMEMBERED_REQUESTS, MAX_RUNNING_REQUESTS, MAX_SPOOL_BYTES,
    MAX_SPOOL_FILES, SPOOL_LIFETIME,
};
use crate::types::{Code, Error, Result};

const NO_SUCH_STATEMENT: Code = Code::new(709, "02000");
const NOT_RUNNING: Code = Code::new(605, "57014");

pub struct Query {
    pub id: Uuid,
    pub owner: Identity,
    /// The right to fetch its chunks, for which drivers send no token.
    pub secret: String,
    pub cancel: CancellationToken,
    outcome: OnceLock<Result<Finished>>,
    finished: CancellationToken,
    last_used: Mutex<Instant>,
}

impl Query {
    pub fn new(owner: Identity, cancel: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            id: Uuid::new_v4(),
            owner,
            secret: new_secret(),
            cancel,
            outcome: OnceLock::new(),
            finished: CancellationToken::new(),
            last_used: Mutex::new(Instant::now()),
        })
    }

    /// `None` while it runs.
    pub fn outcome(&self) -> Option<&Result<Finished>> {
        self.outcome.get()
    }

    pub async fn wait(&self, patience: Duration) {
        tokio::time::timeout(patience, self.finished.cancelled()).await.ok();
    }
}

/// Cancels a query, if there is one and it still runs.
pub fn stop(query: Option<&Query>) -> Result<()> {
    let not_running = || Error::new(NOT_RUNNING, "Identified SQL statement is not currently executing.");
    query.filter(|query| query.outcome().is_none()).map(|query| query.cancel.cancel()).ok_or_else(not_running)
}

#[derive(Default)]
pub struct Queries(Mutex<State>);

#[derive(Default)]
struct State {
    queries: HashMap<Uuid, Arc<Query>>,
    running: usize,
    kept: Usage,
    /// These outlive their results, so that a late retry fails and does not run again.
    requests: HashMap<Uuid, Uuid>,
    request_order: VecDeque<Uuid>,
}

#[derive(Default)]
struct Usage {
    queries: usize,
    memory_bytes: u64,
    files: usize,
    file_bytes: u64,
}

impl Usage {
    fn add(&mut self, query: &Query) {
        self.queries += 1;
        match query.outcome() {
            Some(Ok(Finished { content: Content::Rows(spool), .. })) if spool.is_on_disk => {
                self.files += 1;
                self.file_bytes += spool.length;
            }
            Some(Ok(Finished { content: Content::Rows(spool), .. })) => self.memory_bytes += spool.length,
            _ => {}
        }
    }

    /// Whether it is over a limit when multiplied by `factor`.
    fn is_excessive(&self, factor: usize) -> bool {
        self.queries * factor > MAX_REMEMBERED_QUERIES
            || self.memory_bytes as usize * factor > MAX_KEPT_RESULTS_BYTES
            || self.files * factor > MAX_SPOOL_FILES
            || self.file_bytes * factor as u64 > 2 * MAX_SPOOL_BYTES
    }
}

fn not_found(id: impl std::fmt::Display) -> Error {
    Error::new(NO_SUCH_STATEMENT, format!("Statement {id} not found"))
}

/// One user's request id means nothing to another.
fn request_key(owner: &Identity, request_id: &str) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{owner:?} {request_id}").as_bytes())
}

impl Queries {
    /// Takes in a query that is about to run. If its request has come before, returns the earlier query instead.
    pub fn begin(&self, query: &Arc<Query>, request_id: Option<&str>) -> Result<Option<Arc<Query>>> {
        let key = request_id.map(|id| request_key(&query.owner, id));
        let state = &mut *self.0.lock();
        if let Some(earlier) = key.and_then(|key| state.requests.get(&key)) {
            let expired = || not_found(earlier).with_hint("This request has run before, and its result has expired.");
            return state.queries.get(earlier).cloned().map(Some).ok_or_else(expired);
        }
        if state.running >= MAX_RUNNING_REQUESTS {
            return Err(Error::new(LIMIT_EXCEEDED, format!("{MAX_RUNNING_REQUESTS} statements are running already.")));
        }
        if let Some(key) = key {
            state.requests.insert(key, query.id);
            state.request_order.push_back(key);
        }
        if state.request_order.len() > MAX_REMEMBERED_REQUESTS
            && let Some(oldest) = state.request_order.pop_front()
        {
            state.requests.remove(&oldest);
        }
        state.running += 1;
        state.queries.insert(query.id, Arc::clone(query));
        Ok(None)
    }

    /// Follows every [`Self::begin`] that returned `None`.
    pub fn finish(&self, query: &Query, outcome: Result<Finished>) {
        let state = &mut *self.0.lock();
        query.outcome.get_or_init(|| outcome);
        *query.last_used.lock() = Instant::now();
        query.finished.cancel();
        state.running -= 1;
        state.kept.add(query);
        if state.kept.is_excessive(1) {
            state.trim(2);
        }
    }

    pub fn expire(&self) {
        self.0.lock().trim(1);
    }

    /// The query with this id, if `may_use` allows it. Otherwise it does not seem to exist.
    pub fn find(&self, id: &str, may_use: impl FnOnce(&Query) -> bool) -> Result<Arc<Query>> {
        let query = Uuid::parse_str(id).ok().and_then(|id| self.0.lock().queries.get(&id).cloned());
        let query = query.filter(|query| may_use(query.as_ref())).ok_or_else(|| not_found(id))?;
        *query.last_used.lock() = Instant::now();
        Ok(query)
    }

    pub fn of_request(&self, owner: &Identity, request_id: &str) -> Option<Arc<Query>> {
        let state = self.0.lock();
        state.requests.get(&request_key(owner, request_id)).and_then(|id| state.queries.get(id)).cloned()
    }
}

impl State {
    /// Keeps the results that were used last, up to the limits divided by `divisor`.
    fn trim(&mut self, divisor: usize) {
        let mut finished: Vec<_> = self.queries.values().filter(|it| it.outcome().is_some()).cloned().collect();
        finished.sort_by_cached_key(|query| std::cmp::Reverse(*query.last_used.lock()));
        let mut wanted = Usage::default();
        self.kept = Usage::default();
        for query in finished {
            wanted.add(&query);
            if wanted.is_excessive(divisor) || query.last_used.lock().elapsed() > SPOOL_LIFETIME {
                self.queries.remove(&query.id);
            } else {
                self.kept.add(&query);
            }
        }
    }
}
