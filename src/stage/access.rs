//! How an external stage is reached: its credentials, its encryption and the limits that an integration sets.

use std::fmt::{self, Debug};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::cloud::variable;
use super::cloud_url::{Cloud, covers, scheme};
use crate::syntax::options::{OptionValue, Options};
use crate::syntax::stage::{CREDENTIALS_OPTIONS, ENCRYPTION_OPTIONS, option_group};
use crate::types::{Code, Error, Result};

#[derive(Clone, Default)]
pub struct Access {
    pub(super) identity: Identity,
    pub(super) encryption: Encryption,
    /// The host of an S3-compatible store.
    pub(super) endpoint: Option<String>,
    pub(super) fence: Option<Fence>,
    /// STORAGE_AWS_OBJECT_ACL.
    pub sets_object_acl: bool,
}

#[derive(Clone, Default)]
pub(super) enum Identity {
    #[default]
    Anonymous,
    AwsKeys {
        key_id: String,
        secret_key: String,
        token: Option<String>,
    },
    AwsRole,
    AzureSas(String),
    /// The machine's own, if `--cloud-identity` allows it.
    Integration,
}

#[derive(Clone, Default)]
pub(super) enum Encryption {
    #[default]
    None,
    /// By the client, under this master key.
    Client(Vec<u8>),
    /// By the store, under a key of its own.
    Store,
    /// By the store, under the named key or else the bucket's default.
    KeyService(Option<String>),
}

/// The locations that a storage integration allows and blocks. Each is a URL in normal form, and like any path a
/// plain prefix.
#[derive(Debug, Clone)]
pub struct Fence {
    pub allowed: Vec<String>,
    pub blocked: Vec<String>,
}

impl Fence {
    /// A fence that also blocks `url`.
    pub(super) fn blocking(fence: Option<Self>, url: &str) -> Self {
        let mut fence = fence.unwrap_or_else(|| Self { allowed: vec![String::new()], blocked: Vec::new() });
        fence.blocked.push(url.to_owned());
        fence
    }

    pub fn admits(&self, url: &str) -> bool {
        let any_covers = |prefixes: &[String]| prefixes.iter().any(|prefix| covers(prefix, url));
        any_covers(&self.allowed) && !any_covers(&self.blocked)
    }
}

impl Access {
    /// For `--storage`: the AWS keys in the environment, or else what a storage integration has.
    pub(super) fn of_server(url: &str) -> Self {
        let keys = variable("AWS_ACCESS_KEY_ID").zip(variable("AWS_SECRET_ACCESS_KEY"));
        let identity = match keys.filter(|_| Cloud::of(url) == Cloud::Aws) {
            Some((key_id, secret_key)) => {
                Identity::AwsKeys { key_id, secret_key, token: variable("AWS_SESSION_TOKEN") }
            }
            None => Identity::Integration,
        };
        Self { identity, ..Self::default() }
    }

    /// From the options of a stage or a COPY, with their secrets in the clear. `url` is in normal form, and `fence`
    /// is that of the integration that the options name.
    pub fn new(url: &str, options: &Options, fence: Option<Fence>) -> Result<Self> {
        let credentials = option_group(options, "CREDENTIALS", CREDENTIALS_OPTIONS)?;
        let identity = match fence {
            Some(_) if !credentials.is_empty() => {
                return Err(Error::semantic("Only one of STORAGE_INTEGRATION and CREDENTIALS may be given."));
            }
            Some(_) => Identity::Integration,
            None => identity(url, &credentials)?,
        };
        let encryption = encryption(url, &option_group(options, "ENCRYPTION", ENCRYPTION_OPTIONS)?)?;
        Ok(Self { identity, encryption, endpoint: endpoint(url, options)?, fence, sets_object_acl: false })
    }

    /// Takes the credentials out of what a store has said.
    pub(super) fn without_secrets(&self, text: String) -> String {
        let secrets = match &self.identity {
            Identity::AwsKeys { secret_key, token, .. } => {
                token.iter().chain([secret_key]).map(AsRef::as_ref).collect()
            }
            Identity::AzureSas(token) => token.split(['?', '&']).filter_map(|pair| pair.strip_prefix("sig=")).collect(),
            _ => Vec::<&str>::new(),
        };
        secrets.into_iter().filter(|secret| !secret.is_empty()).fold(text, |text, secret| text.replace(secret, "***"))
    }
}

impl Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Access")
    }
}

fn identity(url: &str, credentials: &Options) -> Result<Identity> {
    let text = |name: &str| credentials.get(name).and_then(OptionValue::as_str).map(str::to_owned);
    // They go into request headers.
    let is_printable = |name: &&String| text(name).is_some_and(|text| text.bytes().all(|byte| byte.is_ascii_graphic()));
    if let Some(name) = credentials.keys().find(|name| !is_printable(name)) {
        return Err(invalid(format!("{name} may hold only printable ASCII characters, and no spaces.")));
    }
    let (names, given): (Vec<_>, _) =
        (credentials.keys().map(String::as_str).collect(), |name| text(name).unwrap_or_default());
    match (Cloud::of(url), names.as_slice()) {
        (_, []) => Ok(Identity::Anonymous),
        (Cloud::Aws, ["AWS_KEY_ID", "AWS_SECRET_KEY"] | ["AWS_KEY_ID", "AWS_SECRET_KEY", "AWS_TOKEN"]) => {
            Ok(Identity::AwsKeys {
                key_id: given("AWS_KEY_ID"),
                secret_key: given("AWS_SECRET_KEY"),
                token: text("AWS_TOKEN"),
            })
        }
        (Cloud::Aws, ["AWS_ROLE"]) => Ok(Identity::AwsRole),
        (Cloud::Azure, ["AZURE_SAS_TOKEN"]) => Ok(Identity::AzureSas(given("AZURE_SAS_TOKEN"))),
        (Cloud::Aws, _) => {
            Err(invalid("CREDENTIALS for S3 are AWS_KEY_ID and AWS_SECRET_KEY, with or without AWS_TOKEN."))
        }
        (Cloud::Azure, _) => Err(invalid("CREDENTIALS for Azure are AZURE_SAS_TOKEN alone.")),
        (Cloud::Gcp, _) => Err(invalid("Google Cloud Storage takes no CREDENTIALS. Use a STORAGE_INTEGRATION.")),
    }
}

fn encryption(url: &str, options: &Options) -> Result<Encryption> {
    let text = |name: &str| options.get(name).and_then(OptionValue::as_str);
    match (Cloud::of(url), text("TYPE"), text("MASTER_KEY"), text("KMS_KEY_ID")) {
        (_, None | Some("NONE"), None, None) => Ok(Encryption::None),
        (Cloud::Aws, None | Some("AWS_CSE"), Some(key), None)
        | (Cloud::Azure, None | Some("AZURE_CSE"), Some(key), None) => {
            let key = BASE64_STANDARD.decode(key).ok().filter(|key| [16, 32].contains(&key.len()));
            key.map(Encryption::Client).ok_or_else(|| invalid("MASTER_KEY must be a 128-bit or 256-bit key in Base64."))
        }
        (Cloud::Aws, Some("AWS_SSE_S3"), None, None) => Ok(Encryption::Store),
        (Cloud::Aws, Some("AWS_SSE_KMS"), None, key) | (Cloud::Gcp, Some("GCS_SSE_KMS"), None, key) => {
            Ok(Encryption::KeyService(key.map(str::to_owned)))
        }
        (cloud, ..) => Err(invalid(format!("These ENCRYPTION settings do not apply to a {}:// URL.", scheme(url)))
            .with_hint(match cloud {
                Cloud::Aws => {
                    "Use TYPE = AWS_CSE with MASTER_KEY, AWS_SSE_S3, AWS_SSE_KMS with or without KMS_KEY_ID, or NONE."
                }
                Cloud::Azure => "Use TYPE = AZURE_CSE with MASTER_KEY, or NONE.",
                Cloud::Gcp => "Use TYPE = GCS_SSE_KMS with or without KMS_KEY_ID, or NONE.",
            })),
    }
}

fn endpoint(url: &str, options: &Options) -> Result<Option<String>> {
    let is_host = |host: &str| !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:".contains(c));
    match (scheme(url), options.get("ENDPOINT").and_then(OptionValue::as_str)) {
        ("s3compat", Some(host)) if is_host(host) => Ok(Some(host.to_owned())),
        ("s3compat", _) => Err(invalid("An s3compat:// URL needs an ENDPOINT, which is a host name.")),
        (_, Some(_)) => Err(invalid("ENDPOINT applies only to an s3compat:// URL.")),
        (_, None) => Ok(None),
    }
}

fn invalid(text: impl Into<String>) -> Error {
    Error::compilation(Code::INVALID_VALUE, text)
}
