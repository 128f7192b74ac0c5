//! The flags that `serve` and `run` share.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use clap::builder::BoolishValueParser;
use url::Url;

use super::Failure;
use crate::engine::{AdminPassword, EngineConfig};
use crate::stage::{StageConfig, StorageConfig};
use crate::types::limits::{DEFAULT_POLL_INTERVAL, DEFAULT_STORAGE_CACHE_BYTES};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Engine")]
pub struct EngineFlags {
    /// Keep everything in this folder [default for serve: ./thawdb-data]
    #[arg(long, value_name = "DIR", env = "THAWDB_DATA")]
    data: Option<PathBuf>,

    /// Keep nothing after exit [default for run]
    #[arg(long, env = "THAWDB_EPHEMERAL", value_parser = BoolishValueParser::new())]
    ephemeral: bool,

    /// Keep table files and internal stages in an object store, which a --remote must allow
    #[arg(long, value_name = "URL", env = "THAWDB_STORAGE")]
    storage: Option<String>,

    /// How much of --storage is cached in the data folder, as in 20GB [default: 1GiB]
    #[arg(long, value_name = "SIZE", env = "THAWDB_STORAGE_CACHE", requires = "storage")]
    storage_cache: Option<ByteSize>,

    /// Let a local folder stand for a cloud URL prefix, as in s3://sales=./fixtures
    #[arg(long, value_name = "URL=DIR", env = "THAWDB_MOUNT", value_delimiter = ',', value_parser = mount)]
    mount: Vec<(String, PathBuf)>,

    /// Allow real connections for a URL prefix, as in s3://sales or s3://=http://127.0.0.1:9000
    #[arg(long, value_name = "URL[=ENDPOINT]", env = "THAWDB_REMOTE", value_delimiter = ',', value_parser = remote)]
    remote: Vec<(String, Option<String>)>,

    /// How long a remote server may send nothing before its request fails [default: 60]
    #[arg(long, value_name = "SECONDS", env = "THAWDB_REMOTE_TIMEOUT", value_parser = timeout)]
    remote_timeout: Option<Duration>,

    /// Let integrations use this machine's own cloud credentials
    #[arg(long, env = "THAWDB_CLOUD_IDENTITY", value_parser = BoolishValueParser::new())]
    cloud_identity: bool,

    /// The key that encrypts staged files and credentials, made on first start [default: in the data folder]
    #[arg(long, value_name = "FILE", env = "THAWDB_KEY_FILE")]
    key_file: Option<PathBuf>,

    /// A folder that file:// may name [default: the working and temporary folders, or with a password none]
    #[arg(long, value_name = "DIR", env = "THAWDB_FILES", value_delimiter = ',')]
    files: Vec<PathBuf>,

    /// Read S3 events for auto-ingest pipes from this queue, which a --remote must allow
    #[arg(long, value_name = "URL", env = "THAWDB_SQS_QUEUE")]
    sqs_queue: Option<Url>,

    /// How often auto-ingest pipes list a remote stage that no queue serves; 0 for never [default: 10]
    #[arg(long, value_name = "SECONDS", env = "THAWDB_POLL_INTERVAL", value_parser = seconds)]
    poll_interval: Option<Duration>,

    /// Allow THAW$ADVANCE_CLOCK
    #[arg(long, env = "THAWDB_TEST_CLOCK", value_parser = BoolishValueParser::new())]
    test_clock: bool,

    /// The budget for queries and cached table data, as in 2GB [default: 3/4 of the machine's]
    #[arg(long, value_name = "SIZE", env = "THAWDB_MEMORY")]
    memory: Option<ByteSize>,
}

fn mount(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((url, folder)) if url.contains("://") && !folder.is_empty() => Ok((url.into(), folder.into())),
        _ => Err("expected URL=DIR, as in s3://sales=./fixtures"),
    }
}

fn remote(text: &str) -> Result<(String, Option<String>), &'static str> {
    let (url, endpoint) = text.split_once('=').map_or((text, None), |(url, endpoint)| (url, Some(endpoint.into())));
    if url.contains("://") { Ok((url.into(), endpoint)) } else { Err("expected URL or URL=ENDPOINT, as in s3://sales") }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds from 0 to 86400")
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    seconds(text).ok().filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0 and up to 86400")
}

impl EngineFlags {
    /// Without `--data` or `--ephemeral`, data is kept in `default_folder`.
    pub fn into_config(
        self,
        default_folder: Option<&str>,
        admin_password: Option<AdminPassword>,
    ) -> Result<EngineConfig, Failure> {
        let Self {
            data,
            ephemeral,
            storage,
            storage_cache,
            mount,
            remote,
            remote_timeout,
            cloud_identity,
            key_file,
            files,
            sqs_queue,
            poll_interval,
            test_clock,
            memory,
        } = self;
        if ephemeral && data.is_some() {
            return Err(Failure::new("--data and --ephemeral cannot be used together."));
        }
        let uses_default_folders = files.is_empty() && admin_password.is_none();
        let data_folder = data.or_else(|| default_folder.filter(|_| !ephemeral).map(PathBuf::from));
        if storage.is_some() && data_folder.is_none() {
            return Err(Failure::new("--storage needs --data, since only the data folder knows what its files are."));
        }
        let cache_bytes = storage_cache.map_or(DEFAULT_STORAGE_CACHE_BYTES, |size| size.as_u64());
        Ok(EngineConfig {
            data_folder,
            storage: storage.map(|url| StorageConfig { url, cache_bytes }),
            stages: StageConfig {
                mounts: mount,
                remotes: remote,
                remote_timeout,
                cloud_identity,
                key_file,
                file_folders: if uses_default_folders { vec![".".into(), std::env::temp_dir()] } else { files },
                private_files: Vec::new(),
            },
            admin_password,
            sqs_queue,
            poll_interval: Some(poll_interval.unwrap_or(DEFAULT_POLL_INTERVAL)).filter(|interval| !interval.is_zero()),
            test_clock,
            memory_bytes: memory.map(|size| size.as_u64().try_into().unwrap_or(usize::MAX)),
            ..EngineConfig::default()
        })
    }
}
