//! The HTTP port.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_SECURITY_POLICY, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;

use super::transport::{HttpListener, Transport};
use super::{metrics, snowflake, snowpipe};
use crate::engine::Engine;
use crate::types::{Error, Result};

pub async fn serve(listener: TcpListener, engine: Arc<Engine>, transport: Transport) -> Result<()> {
    let is_open = engine.is_open();
    let context = snowpipe::Context::new(Arc::clone(&engine));
    let routes = Router::new()
        .route("/health", get(async || "ok\n"))
        .route("/metrics", get(metrics::scrape).with_state(Arc::clone(&engine)))
        .merge(snowpipe::routes(context.clone()))
        .merge(snowflake::routes(engine, context.clone(), &transport))
        .layer(from_fn_with_state(is_open, refuse_other_hosts))
        // These carry their own secret, and reach us through tunnels and proxies under any name.
        .merge(snowpipe::secret_routes(context))
        .layer(from_fn(refuse_other_origins))
        .layer(map_response(keep_inert));
    // Of listeners that are not its own, axum gives the client's address only for a tapped one.
    let listener = HttpListener::new(listener, transport).tap_io(|_| {});
    axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>())
        .await
        .map_err(|cause| Error::io("serve HTTP", cause))
}

/// The host and port that the client asked for.
pub(super) fn authority(headers: &HeaderMap) -> Option<Authority> {
    headers.get(HOST)?.to_str().ok()?.parse().ok()
}

/// What follows the scheme in the Authorization header, if it is this scheme.
pub(super) fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(credentials.trim())
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    credentials(headers, "bearer")
}

/// A site can point its own name at 127.0.0.1, which makes this server look like the site itself to a browser. It can
/// do that with neither an address nor `localhost`. A server with logins needs no such check, and may have any name.
async fn refuse_other_hosts(State(is_open): State<bool>, request: Request, next: Next) -> Response {
    let is_ours = authority(request.headers()).is_some_and(|authority| {
        let host = authority.host().to_ascii_lowercase();
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || host.rsplit('.').next() == Some("localhost")
    });
    if is_ours || !is_open || !request.headers().contains_key(HOST) {
        return next.run(request).await;
    }
    (StatusCode::FORBIDDEN, "The Host header must name localhost or an IP address.\n").into_response()
}

/// Staged files and results come from the same origin as the console, so a browser must never run them as a page.
async fn keep_inert(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static("default-src 'none'; sandbox"));
    response
}

/// A browser says which site's page is making a request. Other clients say nothing.
async fn refuse_other_origins(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_ours = headers.get(ORIGIN).is_none_or(|origin| {
        let site = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        site.zip(authority(headers)).is_some_and(|((_, site), ours)| ours == site)
    });
    if is_ours {
        return next.run(request).await;
    }
    (StatusCode::FORBIDDEN, "The Origin header names another site, whose pages may not use this server.\n")
        .into_response()
}
