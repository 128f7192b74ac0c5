//! Who is calling. Every route without a secret in its path starts here, and finds its objects with the caller's
//! resolver.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::Response;

use super::Context;
use super::body::Body;
use super::refusal::{Refusal, Reply};
use super::sdk::text_or_json;
use crate::catalog::{Authority, Resolver, Rights};
use crate::engine::Engine;
use crate::server::http::bearer;
use crate::storage::Snapshot;

const JWT_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

pub struct Caller {
    pub engine: Arc<Engine>,
    authority: Authority,
}

impl FromRequestParts<Context> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, context: &Context) -> Reply<Self> {
        let engine = Arc::clone(&context.engine);
        let authority = engine.bearer_authority(bearer(&request.headers))?;
        Ok(Self { engine, authority })
    }
}

impl Caller {
    /// `operation` is OPERATE or MONITOR for a pipe, and INSERT for the table of a default pipe.
    pub fn resolver<'a>(&'a self, snapshot: &'a Snapshot, operation: &'a str) -> Resolver<'a> {
        Resolver::sessionless(Rights::new(&snapshot.catalog, &self.authority), &snapshot.catalog, operation)
    }
}

/// Trades a key-pair JWT for the token that the streaming routes take.
pub async fn scoped_token(caller: Caller, headers: HeaderMap, body: Body) -> Reply<Response> {
    let form: HashMap<_, _> = url::form_urlencoded::parse(&body.bytes).collect();
    if form.get("grant_type").is_none_or(|grant| grant != JWT_GRANT) {
        return Err(Refusal::bad_request(format!("grant_type must be {JWT_GRANT}.")));
    }
    Ok(text_or_json(&headers, "token", &caller.engine.scoped_token(bearer(&headers))?))
}
