//! The sessions that drivers have open, and the tokens that stand for them.
//!
//! A token is a session's id and a secret. The session token lapses by the engine's clock, and the driver renews it
//! with the master token. That one lasts until the session has been idle for too long in real time, so that a test
//! which moves the clock keeps its session.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, USER_AGENT};
use axum::http::request::Parts;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::reply::Failure;
use super::{Context, is_same_secret, new_secret};
use crate::engine::{Identity, Session};
use crate::server::errors::TOO_MANY_SESSIONS;
use crate::types::limits::{DRIVER_SESSION_IDLE, DRIVER_TOKEN_LIFETIME, MAX_DRIVER_SESSIONS};
use crate::types::{Code, Error, Result};

const SESSION_GONE: Code = Code::new(390_111, "08001");
const TOKEN_EXPIRED: Code = Code::new(390_112, "08001");
/// A page cannot choose its User-Agent.
const CONSOLE_HEADER: &str = "thawdb-console";

/// What a driver can do, by its own account of itself.
#[derive(Clone, Copy)]
pub struct Driver {
    pub reads_arrow: bool,
    /// It reaches a plain HTTP store only by a URL for each file.
    pub needs_file_urls: bool,
    /// It is our own console, which shows values as they are sent, and notices too.
    pub is_console: bool,
}

impl Driver {
    /// A login names whatever is built on the driver, such as Snowpark. Python 4 names itself in the User-Agent.
    pub fn of(headers: &HeaderMap) -> Self {
        let agent = headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
        let (name, version) = agent.split_once('/').unwrap_or_default();
        let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok()).unwrap_or_default();
        let is_python = agent.contains("Python");
        Self {
            reads_arrow: is_python,
            needs_file_urls: name == "Go" || (name == "PythonConnector" && major < 5),
            is_console: headers.contains_key(CONSOLE_HEADER),
        }
    }
}

pub struct Client {
    pub id: u64,
    pub identity: Identity,
    pub driver: Driver,
    pub session: Arc<Session>,
    /// Canceled when the session ends. Each statement's token is its child.
    pub ended: CancellationToken,
    pub master_token: String,
    /// With the time at which it lapses.
    token: Mutex<(String, i128)>,
    last_seen: Mutex<Instant>,
}

impl Client {
    pub fn new(id: u64, identity: Identity, driver: Driver, session: Session) -> Self {
        Self {
            id,
            identity,
            driver,
            session: Arc::new(session),
            ended: CancellationToken::new(),
            master_token: format!("{id}-{}", new_secret()),
            token: Mutex::new((String::new(), i128::MIN)),
            last_seen: Mutex::new(Instant::now()),
        }
    }

    /// A token that is good for a whole lifetime. One that has not lapsed is kept, as other threads may hold it.
    pub fn renew(&self, now: i128) -> String {
        let (token, lapses) = &mut *self.token.lock();
        if *lapses <= now {
            *token = format!("{}-{}", self.id, new_secret());
        }
        *lapses = now + DRIVER_TOKEN_LIFETIME.as_nanos() as i128;
        token.clone()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

#[derive(Default)]
pub struct Clients(Mutex<HashMap<u64, Arc<Client>>>);

fn session_gone() -> Error {
    Error::new(SESSION_GONE, "Session no longer exists.  New login required to access the service.")
}

impl Clients {
    pub fn add(&self, client: Client) -> Result<()> {
        let mut clients = self.0.lock();
        if clients.len() >= MAX_DRIVER_SESSIONS {
            return Err(Error::new(
                TOO_MANY_SESSIONS,
                format!("The server has {MAX_DRIVER_SESSIONS} sessions already."),
            ));
        }
        clients.insert(client.id, Arc::new(client));
        Ok(())
    }

    pub fn remove(&self, client: &Client) {
        client.ended.cancel();
        self.0.lock().remove(&client.id);
    }

    pub fn expire(&self) {
        self.0.lock().retain(|_, client| client.last_seen.lock().elapsed() < DRIVER_SESSION_IDLE);
    }

    /// The client that a request's token claims to be, and that token.
    fn claimed<'a>(&self, headers: &'a HeaderMap) -> Option<(Arc<Client>, &'a str)> {
        let token = headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Snowflake Token=")?.trim_matches('"');
        let id: u64 = token.split_once('-')?.0.parse().ok()?;
        let client = self.0.lock().get(&id).cloned()?;
        Some((client, token))
    }

    pub fn by_master_token(&self, headers: &HeaderMap) -> Result<Arc<Client>> {
        let found = self.claimed(headers).filter(|(client, token)| is_same_secret(&client.master_token, token));
        found.map(|(client, _)| client).ok_or_else(session_gone)
    }

    fn by_session_token(&self, headers: &HeaderMap, now: i128) -> Result<Arc<Client>> {
        let (client, token) = self.claimed(headers).ok_or_else(session_gone)?;
        let (ours, lapses) = client.token.lock().clone();
        if lapses <= now || !is_same_secret(&ours, token) {
            return Err(Error::new(TOKEN_EXPIRED, "Your session has expired. Please login again."));
        }
        *client.last_seen.lock() = Instant::now();
        Ok(client)
    }
}

/// The client whose session token a request carries.
pub struct Caller(pub Arc<Client>);

impl FromRequestParts<Context> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, context: &Context) -> Result<Self, Failure> {
        Ok(Self(context.clients.by_session_token(&request.headers, context.engine.store.clock.now())?))
    }
}
