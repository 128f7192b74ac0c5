//! The console: the pages in `web/`, and what they ask for that no driver does.
//!
//! To the server the console is one more driver, which logs in, runs statements and uploads files by the routes of
//! [`super::snowflake`]. What it polls for is served here instead, since as statements those requests would crowd the
//! users' own out of the query history.

mod assets;

use axum::Router;
use axum::extract::Query;
use axum::routing::{get, post};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::snowflake::{Caller, Context, Payload, Reply, success};
use crate::engine::Execution;
use crate::engine::load::blocking;
use crate::syntax::split;
use crate::types::{Error, Result};

pub(super) fn routes(is_open: bool) -> Router<Context> {
    assets::routes(is_open)
        .route("/console/pipeline", get(pipeline))
        .route("/console/loads", get(loads))
        .route("/console/split", post(split_script))
}

/// Reads as the caller's session, away from the sockets.
async fn report<T: Serialize>(
    Caller(client): Caller,
    read: impl FnOnce(&Execution) -> Result<T> + Send + 'static,
) -> Reply {
    let execution = client.session.hold().await;
    // Checking a pipe binds its COPY, which takes the stack of an engine thread.
    let runtime = execution.engine.runtime.clone();
    let reading = runtime.spawn(blocking(move |_| serde_json::to_value(read(&execution)?).map_err(Error::internal)));
    Ok(success(reading.await.map_err(Error::internal)??))
}

async fn pipeline(caller: Caller) -> Reply {
    report(caller, Execution::overview).await
}

#[derive(Deserialize)]
struct Periods {
    length: u32,
    count: usize,
    origin: i32,
}

async fn loads(caller: Caller, Query(Periods { length, count, origin }): Query<Periods>) -> Reply {
    report(caller, move |execution| execution.load_report(length, count, origin)).await
}

/// The statements of a script, each with its start in UTF-16 units, which is how JavaScript counts.
async fn split_script(_: Caller, payload: Payload) -> Reply {
    let script: String = payload.json()?;
    let (mut counted, mut start) = (0, 0);
    let statements = split(&script).into_iter().map(|statement| {
        start += script[counted..statement.offset].encode_utf16().count();
        counted = statement.offset;
        json!({ "text": statement.text, "start": start })
    });
    Ok(success(statements.collect()))
}
