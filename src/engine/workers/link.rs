//! Connections to workers, from the server or from another worker. gRPC and our own requests share them.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use axum::body::Body;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use bytes::Bytes;
use datafusion::error::Result as DataFusionResult;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{ChannelResolver, WorkerChannel};
use itertools::Itertools;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tower::ServiceExt;
use url::{Host, Url};

use crate::types::limits::{MAX_WORKER_MESSAGE_BYTES, MAX_WORKER_SILENCE, WORKER_CONNECT_WAIT};
use crate::types::{Error, Result};

/// Only a worker of the same version has these routes.
pub const STATEMENTS_PATH: &str = concat!("/thawdb/", env!("CARGO_PKG_VERSION"), "/statements");
pub const LOADS_PATH: &str = concat!("/thawdb/", env!("CARGO_PKG_VERSION"), "/loads");

#[derive(Clone, Default)]
pub struct Link {
    authorization: Option<HeaderValue>,
    /// Vouches for the workers' certificates. With it, every connection has TLS.
    authority: Option<Certificate>,
    channels: Arc<Mutex<HashMap<Url, BoxCloneSyncChannel>>>,
}

pub(super) enum Refusal {
    /// The worker cannot do this statement.
    Statement(String),
    /// It can do none.
    Worker(String),
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

impl Link {
    /// `authority` is PEM.
    pub fn new(secret: Option<&str>, authority: Option<Vec<u8>>) -> Result<Self> {
        let header = |secret| HeaderValue::try_from(format!("Bearer {}", hex::encode(Sha256::digest(secret))));
        let mut authorization = secret.map(header).transpose().map_err(Error::internal)?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));
        Ok(Self { authorization, authority: authority.map(Certificate::from_pem), channels: Arc::default() })
    }

    pub fn has_tls(&self) -> bool {
        self.authority.is_some()
    }

    pub fn has_secret(&self) -> bool {
        self.authorization.is_some()
    }

    /// Whether a request that came in has the secret, if there is one.
    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        self.authorization.as_ref().is_none_or(|own| own.as_bytes().ct_eq(given).into())
    }

    /// It connects at its first request, and again after losing the connection.
    fn channel(&self, url: &Url) -> Result<BoxCloneSyncChannel> {
        if let Some(channel) = self.channels.lock().get(url) {
            return Ok(channel.clone());
        }
        let failed = |cause: String| Error::io(format_args!("connect to {url}"), cause);
        let endpoint = Endpoint::from_shared(url.to_string()).map_err(|cause| failed(causes(&cause)))?;
        let endpoint = endpoint
            .connect_timeout(WORKER_CONNECT_WAIT)
            .http2_adaptive_window(true)
            .http2_keep_alive_interval(MAX_WORKER_SILENCE / 4)
            .keep_alive_timeout(MAX_WORKER_SILENCE / 4 * 3);
        let endpoint = match &self.authority {
            Some(authority) if url.scheme() == "https" => {
                let tls = ClientTlsConfig::new().ca_certificate(authority.clone()).timeout(MAX_WORKER_SILENCE);
                endpoint.tls_config(tls).map_err(|cause| failed(causes(&cause)))?
            }
            None if url.scheme() == "http" && is_loopback(url) => endpoint,
            _ => {
                return Err(failed(
                    "the server and its workers must all have --worker-ca, or all be on loopback".into(),
                ));
            }
        };
        let authorization = self.authorization.clone();
        let channel = BoxCloneSyncChannel::new(endpoint.connect_lazy().map_request(move |mut request: Request<_>| {
            request.headers_mut().extend(authorization.clone().map(|value| (AUTHORIZATION, value)));
            request
        }));
        self.channels.lock().insert(url.clone(), channel.clone());
        Ok(channel)
    }

    /// The body of the answer, once its status has come.
    pub(super) async fn send(&self, url: &Url, method: Method, path: &str, body: Bytes) -> Result<Body, Refusal> {
        let request = Request::builder().method(method).uri(path).body(tonic::body::Body::new(Body::from(body)));
        let request = request.map_err(|cause| Refusal::Statement(cause.to_string()))?;
        let channel = self.channel(url).map_err(|error| Refusal::Worker(error.to_string()))?;
        let answer = channel.oneshot(request).await.map_err(|cause| Refusal::Worker(causes(&cause)))?;
        let (status, body) = (answer.status(), Body::new(answer.into_body()));
        if status == StatusCode::OK {
            return Ok(body);
        }
        let reason = String::from_utf8_lossy(&read(body).await?).into_owned();
        Err(if status == StatusCode::UNPROCESSABLE_ENTITY {
            Refusal::Statement(reason)
        } else {
            Refusal::Worker(reason)
        })
    }
}

pub(super) async fn read(body: Body) -> Result<Bytes, Refusal> {
    axum::body::to_bytes(body, MAX_WORKER_MESSAGE_BYTES).await.map_err(|cause| Refusal::Worker(causes(&cause)))
}

/// The transport's own errors say little, and their sources say what happened.
fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).dedup().join(": ")
}

#[async_trait]
impl ChannelResolver for Link {
    async fn get_worker_client_for_url(&self, url: &Url) -> DataFusionResult<Box<dyn WorkerChannel>> {
        Ok(create_worker_client(self.channel(url)?))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Statement(reason) | Self::Worker(reason)) = self;
        f.write_str(reason)
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Link")
    }
}
