//! Cloud URLs, and prefixes of them.

use std::fmt::Display;

use crate::syntax::secrets::is_signed_url;
use crate::types::{Code, Error, Result};

const INVALID_URL: Code = Code::new(1011, "42601");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cloud {
    Aws,
    Azure,
    Gcp,
}

impl Cloud {
    pub const SCHEMES: [&str; 6] = ["s3", "s3gov", "s3china", "s3compat", "azure", "gcs"];

    /// The cloud of a URL in normal form.
    pub fn of(url: &str) -> Self {
        match scheme(url) {
            "azure" => Self::Azure,
            "gcs" => Self::Gcp,
            _ => Self::Aws,
        }
    }

    /// As SHOW STAGES names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Aws => "AWS",
            Self::Azure => "AZURE",
            Self::Gcp => "GCP",
        }
    }
}

/// A folder of URLs. It ends in a slash, so that `s3://sales` does not cover `s3://sales-eu`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UrlPrefix(String);

impl UrlPrefix {
    /// The prefix given with a flag, such as `--mount`. A scheme alone, such as `s3://`, covers every bucket.
    pub fn of_flag(flag: &str, url: &str) -> Result<Self> {
        let invalid = || bad_flag(flag, url, format_args!("a URL starts with {}", schemes()));
        let (scheme, rest) = split_scheme(url).ok_or_else(invalid)?;
        let slash = if rest.is_empty() || rest.ends_with('/') { "" } else { "/" };
        Ok(Self(format!("{scheme}://{rest}{slash}")))
    }

    pub fn covers(&self, url: &str) -> bool {
        covers(&self.0, url)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A folder also covers its own name.
pub(super) fn covers(prefix: &str, url: &str) -> bool {
    url.starts_with(prefix) || prefix.strip_suffix('/') == Some(url)
}

/// A stage's URL with its scheme in lower case and a slash after its bucket.
pub fn normalize_url(url: &str) -> Result<String> {
    if is_signed_url(url) {
        return Err(Error::compilation(INVALID_URL, "A stage's URL cannot hold a signature.")
            .with_hint("End the URL before the '?'. Give a SAS as CREDENTIALS = (AZURE_SAS_TOKEN = '?sv=...')."));
    }
    let (scheme, rest) = split_scheme(url).ok_or_else(|| invalid_url(url))?;
    let url_so_far = format!("{scheme}://{rest}");
    let names: Vec<_> = rest.split('/').collect();
    match names.get(..bucket_parts(&url_so_far)) {
        Some(bucket) if !bucket.contains(&"") => Ok(url_so_far + if names.len() > bucket.len() { "" } else { "/" }),
        _ => Err(invalid_url(url)),
    }
}

pub fn scheme(url: &str) -> &str {
    url.split_once("://").map_or("", |(scheme, _)| scheme)
}

/// The part of a URL that follows its bucket, or on Azure its account and container.
pub fn path_in_bucket(url: &str) -> &str {
    let slashes = bucket_parts(url) + 2;
    url.splitn(slashes + 1, '/').nth(slashes).unwrap_or_default()
}

/// The part before that, with its slash.
pub fn bucket_root(url: &str) -> &str {
    &url[..url.len() - path_in_bucket(url).len()]
}

pub(super) fn bad_flag(flag: &str, url: &str, cause: impl Display) -> Error {
    Error::io(format_args!("{flag} '{url}'"), cause)
}

fn bucket_parts(url: &str) -> usize {
    if Cloud::of(url) == Cloud::Azure { 2 } else { 1 }
}

fn split_scheme(url: &str) -> Option<(&'static str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    Some((Cloud::SCHEMES.into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?, rest))
}

fn invalid_url(url: &str) -> Error {
    Error::compilation(INVALID_URL, format!("invalid URL prefix found in: '{url}'"))
        .with_hint(format!("A stage's URL starts with {} and a bucket, or an account and a container.", schemes()))
}

fn schemes() -> String {
    format!("one of {}", Cloud::SCHEMES.map(|scheme| format!("{scheme}://")).join(", "))
}
