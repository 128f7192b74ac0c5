//! Snowpipe's HTTP routes: the REST API for files, Snowpipe Streaming, and push deliveries of cloud events.

mod body;
mod caller;
mod files;
mod push;
mod refusal;
mod sdk;
mod streaming;
mod uploads;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post, put};
pub(super) use body::Body;
use body::Budget;
use uploads::{BUCKET, Uploads};

use crate::engine::Engine;
use crate::engine::pipes::notification::PUSH_PATH;

#[derive(Clone)]
pub(super) struct Context {
    engine: Arc<Engine>,
    budget: Budget,
    uploads: Uploads,
}

impl Context {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, budget: Budget::default(), uploads: Uploads::default() }
    }
}

/// Each of these takes a [`Caller`](caller::Caller).
pub(super) fn routes(context: Context) -> Router {
    const SCHEMA: &str = "databases/{database}/schemas/{schema}";
    Router::new()
        .route("/v1/data/pipes/{pipe}/insertFiles", post(files::insert_files))
        .route("/v1/data/pipes/{pipe}/insertReport", get(files::insert_report))
        .route("/v1/data/pipes/{pipe}/loadHistoryScan", get(files::load_history_scan))
        .route("/oauth/token", post(caller::scoped_token))
        .route("/v2/streaming/hostname", get(sdk::hostname))
        .route("/telemetry/send/sessionless", post(sdk::telemetry))
        .route(&format!("/v2/streaming/{SCHEMA}/pipes/{{pipe}}"), post(streaming::pipe_method))
        .route(&format!("/v2/streaming/{SCHEMA}/tables/{{table}}"), post(streaming::table_method))
        .route(
            &format!("/v2/streaming/{SCHEMA}/pipes/{{pipe}}/channels/{{channel}}"),
            put(streaming::open_channel).delete(streaming::drop_channel),
        )
        .route(
            &format!("/v2/streaming/data/{SCHEMA}/pipes/{{pipe}}/channels/{{channel}}/rows"),
            post(streaming::append),
        )
        .route(&format!("/v2/streaming/data/{SCHEMA}/tables/{{table}}/rows"), post(streaming::append_to_table))
        .route(
            &format!("/v2/streaming/data/{SCHEMA}/pipes/{{pipe}}/channels/{{channel}}/filebuffer"),
            post(streaming::append_uploads),
        )
        .route(
            &format!("/v2/streaming/data/{SCHEMA}/tables/{{table}}/filebuffer"),
            post(streaming::append_uploads_to_table),
        )
        .with_state(context)
}

/// The secret in the path is their only credential.
pub(super) fn secret_routes(context: Context) -> Router {
    Router::new()
        .route(&format!("{PUSH_PATH}/{{pipe}}/{{secret}}"), post(push::deliver))
        .route(&format!("/{BUCKET}/{{pipe}}/{{secret}}/{{*name}}"), put(uploads::put))
        .with_state(context)
}
