//! The gate for outbound connections. Nothing connects anywhere unless a `--remote` prefix covers its URL.

use std::sync::OnceLock;
use std::time::Duration;

use url::Url;

use super::cloud_url::{UrlPrefix, bad_flag};
use crate::types::limits::REMOTE_CONNECT_TIMEOUT;
use crate::types::{Code, Error, Result};

/// One `--remote` for a cloud store.
#[derive(Debug)]
pub(super) struct StoreRoute {
    pub prefix: UrlPrefix,
    pub endpoint: Option<Url>,
}

/// One `--remote` for queues, topics or webhooks.
#[derive(Debug)]
struct WebRoute {
    prefix: Url,
    endpoint: Option<Url>,
}

#[derive(Debug)]
pub struct Remotes {
    stores: Vec<StoreRoute>,
    web: Vec<WebRoute>,
    cloud_identity: bool,
    /// Time that a server may send nothing.
    timeout: Duration,
    /// Made at first use, since it reads the system's certificates.
    client: OnceLock<Result<reqwest::Client>>,
}

impl Remotes {
    /// From the URL and the endpoint of each flag.
    pub(super) fn new(flags: &[(String, Option<String>)], cloud_identity: bool, timeout: Duration) -> Result<Self> {
        let mut remotes =
            Self { stores: Vec::new(), web: Vec::new(), cloud_identity, timeout, client: OnceLock::new() };
        for (url, endpoint) in flags {
            let invalid = || bad_flag("allow", url, "an endpoint is an http:// or https:// URL");
            let endpoint = endpoint.as_deref().map(|endpoint| web_url(endpoint).ok_or_else(invalid)).transpose()?;
            match web_url(url) {
                Some(prefix) => remotes.web.push(WebRoute { prefix, endpoint }),
                None => remotes.stores.push(StoreRoute { prefix: UrlPrefix::of_flag("allow", url)?, endpoint }),
            }
        }
        Ok(remotes)
    }

    /// Where a request for an `http(s)://` URL goes. An error names only the host, as a path may hold a secret.
    pub fn route(&self, url: &str) -> Result<Url> {
        let url = web_url(url).ok_or_else(|| Error::bad_data("The address is not an http:// or https:// URL."))?;
        let covering = self.web.iter().filter_map(|route| Some((route, route.rest_of(&url)?)));
        let Some((route, rest)) = covering.min_by_key(|(_, rest)| rest.len()) else {
            let origin = url.origin().ascii_serialization();
            let text = format!("No --remote allows a connection to {origin} for this URL.");
            return Err(Error::new(Code::ACCESS_DENIED, text)
                .with_hint(format!("Start thawdb with --remote {origin}, or --remote {origin}=ENDPOINT.")));
        };
        let Some(mut routed) = route.endpoint.clone() else { return Ok(url.clone()) };
        routed.set_path(&format!("{}{rest}", routed.path().trim_end_matches('/')));
        routed.set_query(url.query());
        Ok(routed)
    }

    /// The client for every outbound request. It follows no redirect, which could lead past the gate.
    pub fn http_client(&self) -> Result<reqwest::Client> {
        let build = || {
            reqwest::Client::builder()
                .user_agent(concat!("thawdb/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(REMOTE_CONNECT_TIMEOUT)
                .read_timeout(self.timeout)
                .http1_only()
                .build()
                .map_err(|cause| Error::io("set up the HTTP client", cause))
        };
        self.client.get_or_init(build).clone()
    }

    /// Whether integrations may use the machine's own cloud credentials.
    pub fn uses_cloud_identity(&self) -> bool {
        self.cloud_identity
    }

    /// The narrowest flag that covers a cloud URL.
    pub(super) fn store_route(&self, url: &str) -> Option<&StoreRoute> {
        let covering = self.stores.iter().filter(|route| route.prefix.covers(url));
        covering.max_by_key(|route| route.prefix.as_str().len())
    }
}

impl WebRoute {
    /// The part of the URL's path beyond the prefix, if the prefix covers it. Parsing has resolved any `..`.
    fn rest_of<'a>(&self, url: &'a Url) -> Option<&'a str> {
        let rest = url.path().strip_prefix(self.prefix.path().trim_end_matches('/'))?;
        (url.origin() == self.prefix.origin() && (rest.is_empty() || rest.starts_with('/'))).then_some(rest)
    }
}

fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
