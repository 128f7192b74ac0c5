//! Makes `object_store` clients.
//!
//! Left without credentials, each of its builders would ask a metadata address for the machine's, in places even
//! when told not to sign. So every client is given a provider here, if only an empty one, and only
//! [`Connector::machine_aws`] and its like look for the machine's.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use object_store::aws::{AmazonS3Builder, AwsCredential, AwsCredentialProvider};
use object_store::azure::{AzureConfigKey, AzureCredential, AzureCredentialProvider, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::gcp::{GcpCredential, GcpCredentialProvider, GoogleCloudStorageBuilder};
use object_store::list::PaginatedListStore;
use object_store::{ClientOptions, CredentialProvider, ObjectStore, RetryConfig, StaticCredentialProvider};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{Bucket, store_failure};
use crate::stage::access::{Access, Encryption, Identity};
use crate::stage::cloud_url::{Cloud, bucket_root, scheme};
use crate::stage::remote::Remotes;
use crate::types::limits::{MAX_REMOTE_RETRIES, REMOTE_RETRY_PERIOD};
use crate::types::{Error, Result};

const AZURE_DOMAINS: [&str; 4] =
    ["blob.core.windows.net", "blob.core.usgovcloudapi.net", "blob.core.chinacloudapi.cn", "blob.fabric.microsoft.com"];

pub(super) trait Client: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Client for T {}

/// What all buckets share.
#[derive(Debug)]
pub struct Connector {
    pub remotes: Remotes,
    /// The folder where uploads are written before they go into a stage.
    pub spool: Arc<Path>,
    pub(super) runtime: Handle,
    /// Of S3 buckets, by name.
    regions: Mutex<HashMap<String, String>>,
    // Each of these keeps its token until that expires.
    aws: OnceLock<Result<AwsCredentialProvider>>,
    azure: OnceLock<Result<AzureCredentialProvider>>,
    gcp: OnceLock<Result<GcpCredentialProvider>>,
}

/// Makes a store use the gate's client.
#[derive(Debug)]
struct Gated(reqwest::Client);

impl HttpConnector for Gated {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

impl Connector {
    pub fn new(remotes: Remotes, runtime: Handle, spool: Arc<Path>) -> Self {
        let (aws, azure, gcp) = Default::default();
        Self { remotes, spool, runtime, regions: Mutex::default(), aws, azure, gcp }
    }

    /// It blocks, since the region of an S3 bucket has to be asked for.
    pub(super) fn connect(&self, bucket: &Bucket) -> Result<Arc<dyn Client>> {
        let root = bucket_root(&bucket.root);
        let names: Vec<_> = root.trim_end_matches('/').split('/').skip(2).collect();
        let is_name = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '$')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "$._-".contains(c))
        };
        let endpoint = bucket.endpoint.as_ref().map(|url| url.as_str().trim_end_matches('/'));
        let client = match (Cloud::of(root), names.as_slice()) {
            _ if !names.iter().all(is_name) => None,
            (Cloud::Aws, [name]) => Some(self.s3(scheme(root), name, endpoint, &bucket.access)?),
            (Cloud::Azure, [host, container]) => Some(self.azure(host, container, endpoint, &bucket.access)?),
            (Cloud::Gcp, [name]) => Some(self.gcs(name, endpoint, &bucket.access)?),
            _ => None,
        };
        client.ok_or_else(|| store_failure(format_args!("'{root}' does not name a bucket")))
    }

    /// `None` for requests that are not signed.
    pub(super) fn aws_credentials(&self, access: &Access) -> Result<Option<AwsCredentialProvider>> {
        match access.identity.clone() {
            Identity::AwsKeys { key_id, secret_key, token } => {
                Ok(Some(fixed(AwsCredential { key_id, secret_key, token })))
            }
            Identity::AwsRole => Err(Error::unsupported("AWS_ROLE for a real connection")
                .with_hint("Use a storage integration with --cloud-identity.")),
            _ => self.uses_machine(access).then(|| self.machine_aws()).transpose(),
        }
    }

    /// The machine's own AWS credentials. Only for callers that have checked `--cloud-identity`.
    pub fn machine_aws(&self) -> Result<AwsCredentialProvider> {
        let find = || {
            const SOURCES: [&str; 4] = [
                "AWS_ACCESS_KEY_ID",
                "AWS_WEB_IDENTITY_TOKEN_FILE",
                "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            ];
            let is_disabled = variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"));
            if is_disabled && SOURCES.into_iter().all(|name| variable(name).is_none()) {
                return Err(store_failure(
                    "The environment has no AWS credentials, and AWS_EC2_METADATA_DISABLED is set",
                ));
            }
            let store = AmazonS3Builder::from_env().with_bucket_name("any").build().map_err(store_failure)?;
            Ok(Arc::clone(store.credentials()))
        };
        self.aws.get_or_init(find).clone()
    }

    fn machine_azure(&self) -> Result<AzureCredentialProvider> {
        let find = || MicrosoftAzureBuilder::from_env().with_account("any").with_container_name("any").build();
        self.azure.get_or_init(|| find().map(|it| Arc::clone(it.credentials())).map_err(store_failure)).clone()
    }

    fn machine_gcp(&self) -> Result<GcpCredentialProvider> {
        let find = || GoogleCloudStorageBuilder::from_env().with_bucket_name("any").build();
        self.gcp.get_or_init(|| find().map(|it| Arc::clone(it.credentials())).map_err(store_failure)).clone()
    }

    fn uses_machine(&self, access: &Access) -> bool {
        matches!(access.identity, Identity::Integration) && self.remotes.uses_cloud_identity()
    }

    fn s3(&self, scheme: &str, bucket: &str, endpoint: Option<&str>, access: &Access) -> Result<Arc<dyn Client>> {
        let credentials = self.aws_credentials(access)?;
        let unsigned = || fixed(AwsCredential { key_id: String::new(), secret_key: String::new(), token: None });
        let (endpoint, region) =
            match endpoint.map(str::to_owned).or(access.endpoint.as_ref().map(|host| format!("https://{host}"))) {
                Some(endpoint) => (endpoint, variable("AWS_REGION").unwrap_or_else(|| "us-east-1".into())),
                None => self.aws_home(scheme, bucket)?,
            };
        let builder = AmazonS3Builder::new()
            .with_bucket_name(bucket)
            .with_endpoint(endpoint)
            .with_region(region)
            .with_skip_signature(credentials.is_none())
            .with_credentials(credentials.unwrap_or_else(unsigned))
            .with_retry(retries())
            .with_http_connector(Gated(self.remotes.http_client()?));
        let by_store = "aws_server_side_encryption".parse().map_err(Error::internal)?;
        let builder = match &access.encryption {
            Encryption::Store => builder.with_config(by_store, "AES256"),
            Encryption::KeyService(None) => builder.with_config(by_store, "aws:kms"),
            Encryption::KeyService(Some(key)) => builder.with_sse_kms_encryption(key),
            Encryption::None | Encryption::Client(_) => builder,
        };
        Ok(Arc::new(builder.build().map_err(store_failure)?))
    }

    /// The endpoint and the region of a bucket at AWS. Any region tells where a bucket is, even to a stranger.
    fn aws_home(&self, scheme: &str, bucket: &str) -> Result<(String, String)> {
        let (first_region, domain) = match scheme {
            "s3gov" => ("us-gov-west-1", "amazonaws.com"),
            "s3china" => ("cn-north-1", "amazonaws.com.cn"),
            _ => ("us-east-1", "amazonaws.com"),
        };
        let (endpoint, name) = (|region: &str| format!("https://s3.{region}.{domain}"), format!("{scheme}://{bucket}"));
        if let Some(region) = self.regions.lock().get(&name) {
            return Ok((endpoint(region), region.clone()));
        }
        let request = self.remotes.http_client()?.head(format!("{}/{bucket}", endpoint(first_region)));
        let response = self.runtime.block_on(async { request.send().await }).map_err(store_failure)?;
        let region = response.headers().get("x-amz-bucket-region").and_then(|region| region.to_str().ok());
        let region = region.filter(|region| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
        let region = region.ok_or_else(|| store_failure("The specified bucket does not exist"))?;
        self.regions.lock().insert(name, region.to_owned());
        Ok((endpoint(region), region.to_owned()))
    }

    fn azure(&self, host: &str, container: &str, endpoint: Option<&str>, access: &Access) -> Result<Arc<dyn Client>> {
        if matches!(access.encryption, Encryption::Client(_)) {
            return Err(Error::unsupported("AZURE_CSE for a real connection"));
        }
        let account = host.split_once('.').filter(|(_, domain)| AZURE_DOMAINS.contains(domain)).map(|(name, _)| name);
        let account =
            account.ok_or_else(|| store_failure(format_args!("'{host}' is not an Azure Blob Storage host")))?;
        let builder = MicrosoftAzureBuilder::new()
            .with_account(account)
            .with_container_name(container)
            .with_endpoint(endpoint.map_or_else(|| format!("https://{host}"), str::to_owned))
            .with_retry(retries())
            .with_http_connector(Gated(self.remotes.http_client()?));
        let builder = match &access.identity {
            Identity::AzureSas(token) => builder.with_config(AzureConfigKey::SasKey, token),
            _ if self.uses_machine(access) => builder.with_credentials(self.machine_azure()?),
            _ => builder.with_skip_signature(true).with_credentials(fixed(AzureCredential::SASToken(Vec::new()))),
        };
        Ok(Arc::new(builder.build().map_err(store_failure)?))
    }

    fn gcs(&self, bucket: &str, endpoint: Option<&str>, access: &Access) -> Result<Arc<dyn Client>> {
        let builder = GoogleCloudStorageBuilder::new()
            .with_bucket_name(bucket)
            .with_base_url(endpoint.unwrap_or("https://storage.googleapis.com"))
            .with_retry(retries())
            .with_http_connector(Gated(self.remotes.http_client()?));
        let builder = if self.uses_machine(access) {
            builder.with_credentials(self.machine_gcp()?)
        } else {
            builder.with_skip_signature(true).with_credentials(fixed(GcpCredential { bearer: String::new() }))
        };
        Ok(Arc::new(builder.build().map_err(store_failure)?))
    }
}

fn fixed<T: std::fmt::Debug + Send + Sync + 'static>(credential: T) -> Arc<dyn CredentialProvider<Credential = T>> {
    Arc::new(StaticCredentialProvider::new(credential))
}

fn retries() -> RetryConfig {
    RetryConfig { max_retries: MAX_REMOTE_RETRIES, retry_timeout: REMOTE_RETRY_PERIOD, ..RetryConfig::default() }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
