//! A bucket in a real cloud store, behind blocking calls.
//!
//! An object's ETag is its checksum. Every read names the ETag that was seen when the object was opened, so an
//! object that is replaced meanwhile is an error and never a mixture.

mod connect;
mod envelope;

use std::fmt::{self, Debug, Display};
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use connect::Client;
pub use connect::{Connector, variable};
pub use envelope::EnvelopeWriter;
use futures::StreamExt;
use object_store::aws::AwsCredential;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{Attributes, GetOptions, GetResult, ObjectMeta, ObjectStoreExt, WriteMultipart};
use url::Url;

use super::access::{Access, Encryption, Identity};
use super::cloud_url::{Cloud, path_in_bucket};
use super::reader::RangeReader;
use super::source::{Source, Stream, changed, pieces};
use crate::storage::{Content, Stamp};
use crate::types::limits::{MAX_UPLOAD_PARTS, PARALLEL_UPLOAD_PARTS, UPLOAD_PART_BYTES};
use crate::types::{Code, Error, Result};

const STORE_FAILURE: Code = Code::new(91_003, "22000");
/// A store has refused the credentials.
pub const ACCESS_DENIED: Code = Code::new(91_003, "42501");

pub fn store_failure(cause: impl Display) -> Error {
    failure(STORE_FAILURE, cause)
}

/// Whether the disk or the store has failed, as opposed to a file being missing or malformed.
pub fn is_store_failure(error: &Error) -> bool {
    [STORE_FAILURE, ACCESS_DENIED, Code::IO, Code::INTERNAL].contains(&error.code())
}

fn failure(code: Code, cause: impl Display) -> Error {
    Error::new(code, format!("Failure using stage area. Cause: [{cause}]"))
}

pub struct Bucket {
    connector: Arc<Connector>,
    /// The URL that keys continue: the bucket's, or that of the folder in it which `--remote` allows.
    root: String,
    endpoint: Option<Url>,
    access: Access,
    client: OnceLock<Arc<dyn Client>>,
}

impl Bucket {
    pub fn new(connector: Arc<Connector>, root: String, endpoint: Option<Url>, access: Access) -> Self {
        Self { connector, root, endpoint, access, client: OnceLock::new() }
    }

    /// The objects whose keys start with `prefix` and are `wanted`, in the order of their keys.
    pub fn list(&self, prefix: &str, mut wanted: impl FnMut(&str) -> bool) -> io::Result<Vec<(String, Content)>> {
        let (client, base) = (self.client()?, path_in_bucket(&self.root));
        let (full_prefix, mut page_token, mut objects) = (format!("{base}{prefix}"), None, Vec::new());
        loop {
            let options = PaginatedListOptions { page_token, ..PaginatedListOptions::default() };
            let page =
                self.wait(client.list_paginated(Some(full_prefix.as_str()).filter(|it| !it.is_empty()), options))?;
            let keyed = page.result.objects.iter().filter_map(|object| {
                Some((object.location.as_ref().strip_prefix(base)?.to_owned(), content_of(object)))
            });
            objects.extend(keyed.filter(|(key, _)| key.starts_with(prefix) && wanted(key)));
            page_token = page.page_token;
            if page_token.is_none() {
                return self.without_folder_markers(objects);
            }
        }
    }

    pub fn find(&self, key: &str) -> io::Result<Option<Content>> {
        Ok(self.head(key)?.map(|object| content_of(&object.meta)))
    }

    pub fn open(self: &Arc<Self>, key: &str) -> io::Result<Option<RangeReader>> {
        let Some(GetResult { meta, attributes, .. }) = self.head(key)? else { return Ok(None) };
        let Content { stamp, checksum } = content_of(&meta);
        let stored = Arc::new(Object { bucket: Arc::clone(self), meta });
        Ok(Some(RangeReader::fixed(envelope::open(stored, &attributes, self.master_key())?, stamp, checksum)))
    }

    /// One request, for an object that is never replaced.
    pub fn read(&self, key: &str, range: Range<u64>) -> io::Result<Option<Bytes>> {
        let (client, Some(path)) = (self.client()?, self.path_for(key)) else { return Ok(None) };
        self.wait_unless_missing(client.get_range(&path, range))
    }

    pub fn remove(&self, key: &str) -> io::Result<()> {
        let (client, Some(path)) = (self.client()?, self.path_for(key)) else { return Ok(()) };
        self.wait_unless_missing(client.delete(&path)).map(drop)
    }

    /// Stores `file` under the key. The object appears whole or not at all.
    pub fn put(&self, key: &str, mut file: File, attributes: Attributes) -> io::Result<()> {
        if Cloud::of(&self.root) == Cloud::Gcp && matches!(self.access.encryption, Encryption::KeyService(Some(_))) {
            return Err(io::Error::other(Error::unsupported("KMS_KEY_ID for a real connection to GCS")));
        }
        if self.access.sets_object_acl {
            return Err(io::Error::other(Error::unsupported("STORAGE_AWS_OBJECT_ACL for a real connection")));
        }
        let path = &self.path_for(key).ok_or(io::ErrorKind::InvalidFilename)?;
        let (client, size) = (self.client()?, file.metadata()?.len());
        let part_bytes = UPLOAD_PART_BYTES.max(size.div_ceil(MAX_UPLOAD_PARTS));
        let mut next_part = || {
            let mut part = Vec::new();
            file.by_ref().take(part_bytes).read_to_end(&mut part).map(|_| part)
        };
        if size <= part_bytes {
            return self.wait(client.put_opts(path, next_part()?.into(), attributes.into())).map(drop);
        }
        let upload = self.wait(client.put_multipart_opts(path, attributes.into()))?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, part_bytes as usize);
        let sent = (0..size.div_ceil(part_bytes)).try_for_each(|_| {
            let part = next_part()?;
            self.wait(async { upload.wait_for_capacity(PARALLEL_UPLOAD_PARTS).await.map(|()| upload.put(part.into())) })
        });
        if sent.is_ok() {
            return self.wait(upload.finish()).map(drop);
        }
        if let Err(cause) = self.wait(upload.abort()) {
            tracing::warn!("an unfinished upload is left in {}: {cause}", self.root);
        }
        sent
    }

    /// `None` for a key that `object_store` cannot name as it is, such as one with `..` in it.
    pub fn path_for(&self, key: &str) -> Option<Path> {
        let full_key = format!("{}{key}", path_in_bucket(&self.root));
        Path::parse(&full_key).ok().filter(|path| !key.is_empty() && path.as_ref() == full_key)
    }

    pub fn spool(&self) -> &std::path::Path {
        &self.connector.spool
    }

    /// The key of client-side encryption.
    pub fn master_key(&self) -> Option<&[u8]> {
        match &self.access.encryption {
            Encryption::Client(key) => Some(key),
            _ => None,
        }
    }

    pub async fn aws_credential(&self) -> Result<Option<Arc<AwsCredential>>> {
        let Some(provider) = self.connector.aws_credentials(&self.access)? else { return Ok(None) };
        provider.get_credential().await.map(Some).map_err(|cause| self.explain(&cause))
    }

    fn client(&self) -> io::Result<&Arc<dyn Client>> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = self.connector.connect(self).map_err(io::Error::other)?;
        Ok(self.client.get_or_init(|| client))
    }

    fn head(&self, key: &str) -> io::Result<Option<GetResult>> {
        let (client, Some(path)) = (self.client()?, self.path_for(key)) else { return Ok(None) };
        self.wait_unless_missing(client.get_opts(&path, GetOptions { head: true, ..GetOptions::default() }))
    }

    /// Consoles mark a folder with an empty object called `folder/`, which a listing gives as `folder`.
    fn without_folder_markers(&self, mut objects: Vec<(String, Content)>) -> io::Result<Vec<(String, Content)>> {
        objects.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let has_children = |key: &str| {
            let folder = format!("{key}/");
            objects.get(objects.partition_point(|(key, _)| *key < folder)).is_some_and(|it| it.0.starts_with(&folder))
        };
        let mut files = Vec::new();
        for (key, content) in &objects {
            if content.stamp.size > 0 || (!has_children(key) && self.find(key)?.is_some()) {
                files.push((key.clone(), content.clone()));
            }
        }
        Ok(files)
    }

    fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        self.connector.runtime.block_on(request).map_err(|cause| match cause {
            object_store::Error::Precondition { .. } => changed(),
            _ => io::Error::other(self.explain(&cause)),
        })
    }

    fn wait_unless_missing<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<Option<T>> {
        self.wait(async {
            match request.await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                outcome => outcome.map(Some),
            }
        })
    }

    /// Keeps only the gist of a failure. The rest repeats the request, signature and all.
    fn explain(&self, error: &object_store::Error) -> Error {
        let text = error.to_string();
        let between = |start: &str, ends: &[char]| text.split_once(start)?.1.split(ends).next();
        let status = between("status code: ", &[' ']);
        let cause = match (status, between("<Code>", &['<']), between("<Message>", &['<', '\n'])) {
            (Some(status), Some(code), Some(message)) => {
                format!("{message} (Status Code: {status}; Error Code: {code})")
            }
            (Some(status), ..) => format!("The request was refused (Status Code: {status})"),
            _ => {
                let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
                causes.last().map(ToString::to_string).unwrap_or_default()
            }
        };
        let code = if matches!(status, Some("401" | "403")) { ACCESS_DENIED } else { STORE_FAILURE };
        let failure = failure(code, self.access.without_secrets(cause));
        let lacks_identity =
            matches!(self.access.identity, Identity::Integration) && !self.connector.remotes.uses_cloud_identity();
        if lacks_identity && status.is_some() {
            return failure
                .with_hint("A storage integration has no credentials unless thawdb runs with --cloud-identity.");
        }
        failure
    }
}

impl Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bucket").field(&self.root).finish()
    }
}

/// A listing and a read must agree, though they differ in the quotes of an ETag and in fractions of a second.
fn content_of(object: &ObjectMeta) -> Content {
    let modified = object.last_modified.timestamp().saturating_mul(1_000_000_000);
    let tag = object.e_tag.as_deref().map(|tag| tag.trim_matches('"').to_owned());
    let checksum = tag.unwrap_or_else(|| format!("{}-{modified}", object.size));
    Content { stamp: Stamp::of_object(object.size, modified, &checksum), checksum }
}

/// One version of an object, as it is stored.
struct Object {
    bucket: Arc<Bucket>,
    meta: ObjectMeta,
}

impl Source for Object {
    fn size(&self) -> u64 {
        self.meta.size
    }

    fn stream(&self, range: Range<u64>) -> io::Result<Stream> {
        let (bucket, length) = (Arc::clone(&self.bucket), range.end - range.start);
        let options =
            GetOptions { if_match: self.meta.e_tag.clone(), range: Some(range.into()), ..GetOptions::default() };
        let mut body = bucket.wait(bucket.client()?.get_opts(&self.meta.location, options))?.into_stream();
        let next_piece = move || bucket.wait(async { body.next().await.transpose() }).transpose();
        Ok(pieces(std::iter::from_fn(next_piece), 0, length))
    }
}
