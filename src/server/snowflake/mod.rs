//! Snowflake's own HTTP protocol, which its drivers speak, and the SQL API.
//!
//! A statement runs as a task of its own, which outlives the request that started it and writes the whole result to a
//! spool. Requests only wait for that task and read the spool. So a dropped connection cancels nothing, and a request
//! that is sent again finds the first one's task by its request id.
//!
//! Drivers retry almost every HTTP error, some of them without end. A failure is therefore a 200 with Snowflake's code.

mod arrow_chunk;
mod bindings;
mod clients;
mod columns;
mod files;
mod json_chunk;
mod login;
mod parameters;
mod queries;
mod reply;
mod run;
mod spool;
mod sql_api;
mod statements;

use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequest, Request};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bytes::Bytes;
pub(super) use clients::Caller;
pub(super) use reply::{Reply, success};
use serde::de::DeserializeOwned;

use super::snowpipe;
use super::transport::Transport;
use crate::engine::Engine;
use crate::types::limits::{DRIVER_SWEEP_INTERVAL, MAX_RESULT_WAIT};
use crate::types::{Code, Error, Result};

pub(super) type Context = Arc<Port>;

pub(super) struct Port {
    engine: Arc<Engine>,
    /// Its budget for request bodies is the whole port's.
    snowpipe: snowpipe::Context,
    clients: clients::Clients,
    queries: queries::Queries,
    tickets: files::Tickets,
    scheme: &'static str,
    /// How long a request waits for its statement. The port closes a connection that goes unanswered for too long.
    patience: Duration,
}

pub(super) fn routes(engine: Arc<Engine>, snowpipe: snowpipe::Context, transport: &Transport) -> Router {
    let context = Arc::new(Port {
        engine,
        snowpipe,
        clients: Default::default(),
        queries: Default::default(),
        tickets: Default::default(),
        scheme: if transport.tls.is_some() { "https" } else { "http" },
        patience: MAX_RESULT_WAIT.min(transport.login_timeout / 2),
    });
    tokio::spawn(sweep(Arc::downgrade(&context)));
    Router::new()
        .route("/session/v1/login-request", post(login::log_in))
        .route("/session/token-request", post(login::renew))
        .route("/session/heartbeat", post(login::acknowledge))
        .route("/session", post(login::log_out))
        .route("/telemetry/send", post(login::acknowledge))
        .route("/queries/v1/query-request", post(statements::submit))
        .route("/queries/v1/abort-request", post(statements::abort_request))
        .route("/queries/{id}/result", get(statements::result))
        .route("/queries/{id}/abort-request", post(statements::abort))
        // Python 5 doubles the slash before the id.
        .route("/monitoring/queries/{*id}", get(statements::status))
        .route("/results/{id}/{secret}/{index}", get(statements::chunk))
        .route(&format!("/{}/{{*path}}", files::BUCKET), get(files::get).head(files::head).put(files::put))
        .route("/api/v2/statements", post(sql_api::submit))
        .route("/api/v2/statements/{id}", get(sql_api::result))
        .route("/api/v2/statements/{id}/cancel", post(sql_api::cancel))
        .merge(super::console::routes(context.engine.is_open()))
        .with_state(context)
}

/// Lets go of what clients have abandoned.
async fn sweep(port: Weak<Port>) {
    loop {
        tokio::time::sleep(DRIVER_SWEEP_INTERVAL).await;
        let Some(port) = port.upgrade() else { return };
        port.clients.expire();
        port.queries.expire();
        port.tickets.expire();
    }
}

impl Port {
    /// This server as the client reaches it, which a port mapping may have changed.
    fn url(&self, headers: &HeaderMap) -> Result<String> {
        let authority = super::http::authority(headers).ok_or_else(|| bad_request("it has no Host header"))?;
        Ok(format!("{}://{authority}", self.scheme))
    }
}

fn bad_request(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::new(390_142, "08001"), format!("The request is not valid: {cause}."))
}

fn new_secret() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}

fn is_same_secret(ours: &str, theirs: &str) -> bool {
    subtle::ConstantTimeEq::ct_eq(ours.as_bytes(), theirs.as_bytes()).into()
}

/// A request's body, within the port's limits and without its Content-Encoding.
pub(super) struct Payload(Bytes);

impl FromRequest<Context> for Payload {
    type Rejection = Response;

    async fn from_request(request: Request, context: &Context) -> Result<Self, Response> {
        let body = <snowpipe::Body as FromRequest<snowpipe::Context>>::from_request(request, &context.snowpipe).await;
        body.map(|body| Self(body.bytes)).map_err(IntoResponse::into_response)
    }
}

impl Payload {
    /// The error says only where the fault is, since the text there may be a password.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_slice(&self.0).map_err(|cause| {
            bad_request(format_args!("its JSON is unexpected at line {}, column {}", cause.line(), cause.column()))
        })
    }
}
