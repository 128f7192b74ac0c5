//! Finds what is behind a cloud URL: the folder that `--mount` gives for it, or the bucket that `--remote` allows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::runtime::Handle;

use super::backend::Backend;
use super::cloud::{Bucket, Connector, store_failure};
use super::cloud_url::{UrlPrefix, bad_flag, bucket_root};
use super::folder::Folder;
use super::{Access, Remotes, StageConfig};
use crate::types::limits::DEFAULT_REMOTE_TIMEOUT;
use crate::types::{Error, Result};

/// One `--mount URL=DIR`.
#[derive(Debug)]
struct Mount {
    prefix: UrlPrefix,
    folder: PathBuf,
}

#[derive(Debug)]
pub(super) struct Routes {
    mounts: Vec<Mount>,
    pub connector: Arc<Connector>,
}

impl Routes {
    pub fn new(config: &StageConfig, data_folder: &Path, runtime: Handle) -> Result<Self> {
        let mount = |(url, folder): &(String, PathBuf)| {
            let folder = std::path::absolute(folder).map_err(|cause| bad_flag("mount", url, cause))?;
            Ok(Mount { prefix: UrlPrefix::of_flag("mount", url)?, folder })
        };
        let mounts = config.mounts.iter().map(mount).collect::<Result<_>>()?;
        let timeout = config.remote_timeout.unwrap_or(DEFAULT_REMOTE_TIMEOUT);
        let remotes = Remotes::new(&config.remotes, config.cloud_identity, timeout)?;
        Ok(Self { mounts, connector: Connector::new(remotes, runtime, data_folder.join("uploads").into()).into() })
    }

    /// The backend, and the URL that its keys continue. The narrowest flag that covers `url` decides, and of two alike
    /// that is the mount. A mount does not reach the `hidden` paths.
    pub fn find<'a>(&'a self, url: &'a str, access: Access, hidden: Arc<[PathBuf]>) -> Option<(&'a str, Backend)> {
        let mounts = self.mounts.iter().filter(|mount| mount.prefix.covers(url));
        let mount = mounts.max_by_key(|mount| mount.prefix.as_str().len());
        let is_narrower = |prefix: &UrlPrefix| mount.is_none_or(|it| prefix.as_str().len() > it.prefix.as_str().len());
        match self.connector.remotes.store_route(url) {
            Some(route) if is_narrower(&route.prefix) => {
                let root = std::cmp::max_by_key(route.prefix.as_str(), bucket_root(url), |root| root.len());
                let bucket = Bucket::new(Arc::clone(&self.connector), root.to_owned(), route.endpoint.clone(), access);
                Some((root, Backend::Cloud(bucket.into())))
            }
            _ => mount.map(|it| (it.prefix.as_str(), Backend::Mounted(Folder::new(it.folder.clone(), hidden)))),
        }
    }
}

pub(super) fn unmapped(url: &str) -> Error {
    let bucket = bucket_root(url).trim_end_matches('/');
    store_failure(format_args!("No --mount covers '{url}', and no --remote allows it")).with_hint(format!(
        "Start thawdb with --mount {bucket}=DIR to let a local folder stand for it, or with --remote {bucket} to \
         connect to it."
    ))
}
