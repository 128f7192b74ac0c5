//! A worker's one port: HTTP/2, with gRPC for the stages of queries and three routes of our own.

use std::convert::Infallible;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{post, put};
use futures::{StreamExt, stream};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};

use crate::engine::workers::{LOADS_PATH, STATEMENTS_PATH, Worker};
use crate::types::limits::{MAX_WORKER_MESSAGE_BYTES, MAX_WORKER_SILENCE};
use crate::types::{Error, Result};

/// Checks the certificate, and gives the future that serves.
pub fn serve(
    listener: TcpListener,
    worker: Worker,
    identity: Option<Identity>,
) -> Result<impl Future<Output = Result<()>> + use<>> {
    let own = Router::new()
        .route(&format!("{STATEMENTS_PATH}/{{id}}"), put(take_query).get(confirm))
        .route(LOADS_PATH, post(load))
        .layer(DefaultBodyLimit::max(MAX_WORKER_MESSAGE_BYTES))
        .with_state(worker.clone());
    let other_version = concat!("it is thawdb ", env!("CARGO_PKG_VERSION"), ", which the server is not");
    let routes = (worker.stage_routes().into_axum_router().merge(own))
        .fallback(async move || (StatusCode::NOT_FOUND, other_version))
        .layer(middleware::from_fn_with_state(worker, admit));
    let mut server = Server::builder()
        .http2_adaptive_window(Some(true))
        .max_concurrent_streams(None)
        .http2_keepalive_interval(Some(MAX_WORKER_SILENCE))
        // A query with a LIMIT abandons many streams at once, which HTTP/2 servers take for an attack.
        .http2_max_pending_accept_reset_streams(Some(usize::MAX));
    if let Some(identity) = identity {
        let tls = ServerTlsConfig::new().identity(identity).timeout(MAX_WORKER_SILENCE);
        server = server.tls_config(tls).map_err(|cause| Error::io("use --tls-cert", cause))?;
    }
    let serving =
        server.add_routes(routes.into()).serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)));
    Ok(async { serving.await.map_err(|cause| Error::io("serve", cause)) })
}

async fn admit(State(worker): State<Worker>, request: Request, next: Next) -> Response {
    match worker.link().admits(request.headers()) {
        true => next.run(request).await,
        false => (StatusCode::UNAUTHORIZED, "its secret is not the server's").into_response(),
    }
}

/// The answer never ends. The server hangs up when the statement does.
async fn take_query(State(worker): State<Worker>, Path(id): Path<u128>, order: Bytes) -> Response {
    answer(worker.take_query(id, &order).await, |held| {
        Body::from_stream(stream::pending::<Result<Bytes, Infallible>>().inspect(move |_| _ = &held))
    })
}

async fn confirm(State(worker): State<Worker>, Path(id): Path<u128>) -> Response {
    answer(Ok(worker.confirm(id)), Body::from)
}

async fn load(State(worker): State<Worker>, order: Bytes) -> Response {
    answer(worker.load(&order).await, Body::from)
}

fn answer<T>(outcome: Result<Result<T>>, body: impl FnOnce(T) -> Body) -> Response {
    match outcome {
        Ok(Ok(done)) => body(done).into_response(),
        Ok(Err(error)) => (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()).into_response(),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()).into_response(),
    }
}
