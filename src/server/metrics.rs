//! `GET /metrics`, for Prometheus, which logs in with a name and a password.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::http::credentials;
use crate::engine::load::blocking;
use crate::engine::{Engine, Identity};
use crate::types::{Code, Result};

pub(super) async fn scrape(
    State(engine): State<Arc<Engine>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
) -> Response {
    let Some(caller) = caller(&engine, peer.ip().to_canonical(), &headers).await else {
        let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="thawdb""#)];
        return (StatusCode::UNAUTHORIZED, challenge, "Give a user's name and password.\n").into_response();
    };
    let metrics: Result<String> = blocking(move |_| engine.metrics(&caller)).await;
    match metrics {
        Ok(text) => ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) if error.code() == Code::ACCESS_DENIED => {
            (StatusCode::FORBIDDEN, format!("{error}\n")).into_response()
        }
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")).into_response(),
    }
}

async fn caller(engine: &Engine, peer: IpAddr, headers: &HeaderMap) -> Option<Identity> {
    if !headers.contains_key(AUTHORIZATION) {
        return engine.is_open().then_some(Identity::Guest);
    }
    let decoded = String::from_utf8(BASE64_STANDARD.decode(credentials(headers, "basic")?).ok()?).ok()?;
    let (name, password) = decoded.split_once(':')?;
    engine.log_in(name, password.to_owned(), peer).await.ok()
}
