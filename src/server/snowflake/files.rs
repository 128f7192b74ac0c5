//! PUT and GET through this port, so that the client needs no disk in common with the server.
//!
//! Drivers move files only to a cloud store, and over plain HTTP only to Google's, so this server poses as that. Each
//! statement earns a ticket: a secret folder of one bucket, which stands for one stage path for a short while.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::clients::Driver;
use super::reply::{merged, message_of};
use super::{Context, new_secret};
use crate::engine::{Direction, Transfer};
use crate::server::errors::LIMIT_EXCEEDED;
use crate::types::limits::{MAX_TRANSFER_TICKETS, TRANSFER_TICKET_LIFETIME};
use crate::types::{Error, Result};

pub const BUCKET: &str = "staged-files";
/// Above this size a driver would upload in parts.
const PART_THRESHOLD_BYTES: u64 = 1 << 40;
/// Marks the URL of a file that the driver may yet compress, and so rename.
const MAY_COMPRESS: &str = "may-compress";

type Served = Result<Response, (StatusCode, String)>;

#[derive(Default)]
pub struct Tickets(Mutex<HashMap<String, (Arc<Transfer>, Instant)>>);

impl Tickets {
    fn issue(&self, transfer: &Arc<Transfer>) -> Result<String> {
        let (mut tickets, secret) = (self.0.lock(), new_secret());
        if tickets.len() >= MAX_TRANSFER_TICKETS {
            return Err(Error::new(
                LIMIT_EXCEEDED,
                "Too many PUT and GET statements have run lately. Try again shortly.",
            ));
        }
        tickets.insert(secret.clone(), (Arc::clone(transfer), Instant::now()));
        Ok(secret)
    }

    /// The transfer that `<secret>/<name>` belongs to, and the name.
    fn redeem<'a>(&self, path: &'a str) -> Result<(Arc<Transfer>, &'a str), (StatusCode, String)> {
        let (secret, name) = path.split_once('/').unwrap_or_default();
        let ticket =
            self.0.lock().get(secret).filter(|(_, issued)| issued.elapsed() < TRANSFER_TICKET_LIFETIME).cloned();
        let gone = || (StatusCode::GONE, "This URL has expired, or never existed.".to_owned());
        ticket.map(|(transfer, _)| (transfer, name)).ok_or_else(gone)
    }

    pub fn expire(&self) {
        self.0.lock().retain(|_, (_, issued)| issued.elapsed() < TRANSFER_TICKET_LIFETIME);
    }
}

/// Tells a driver what to copy, and where. The endpoint is always given, or the driver would fall back on Google's.
pub fn instruct(context: &Context, driver: Driver, transfer: &Arc<Transfer>, binds: usize, url: &str) -> Result<Value> {
    let secret = context.tickets.issue(transfer)?;
    let url_of = |name: &str| format!("{url}/{BUCKET}/{secret}/{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    let mut stage = json!({
        "locationType": "GCS",
        "location": format!("{BUCKET}/{secret}/"),
        "path": format!("{secret}/"),
        "region": "local",
        "endPoint": url,
        "isClientSideEncrypted": false,
        "creds": { "GCS_ACCESS_TOKEN": secret },
    });
    let particulars = match &transfer.direction {
        Direction::Upload { auto_compress, source_compression, overwrite } => {
            if driver.needs_file_urls {
                let name = transfer.local_path.rsplit(['/', '\\']).next().unwrap_or_default();
                let may_compress = *auto_compress && source_compression != "GZIP" && !name.ends_with(".gz");
                let file_url = match binds {
                    // With no token it repeats the statement for each file, under the file's final name.
                    0 => {
                        stage["creds"] = json!({});
                        url_of(name)
                    }
                    // It cannot repeat bindings, so it sends every file to this one URL.
                    _ if transfer.local_path.contains(['*', '?', '[']) => {
                        return Err(Error::unsupported("PUT with both bind variables and wildcards")
                            .with_hint("In write_pandas, leave bulk_upload_chunks off, or use connector 5."));
                    }
                    _ if may_compress => format!("{}?{MAY_COMPRESS}", url_of(name)),
                    _ => url_of(name),
                };
                stage["presignedUrl"] = file_url.into();
            }
            json!({
                "command": "UPLOAD",
                "src_locations": [transfer.local_path],
                "autoCompress": auto_compress,
                "sourceCompression": source_compression.to_lowercase(),
                "overwrite": overwrite,
            })
        }
        Direction::Download(files) => {
            let names: Vec<&str> = files.iter().map(|(name, _)| name.as_str()).collect();
            // Node needs the list even when it is empty.
            let urls: Vec<String> = names.iter().filter(|_| driver.needs_file_urls).map(|name| url_of(name)).collect();
            json!({
                "command": "DOWNLOAD",
                "src_locations": names,
                "localLocation": transfer.local_path,
                "presignedUrls": urls,
            })
        }
    };
    Ok(merged(
        particulars,
        json!({ "stageInfo": stage, "parallel": transfer.parallel, "threshold": PART_THRESHOLD_BYTES }),
    ))
}

/// With a status that no driver retries.
fn refused(error: Error) -> (StatusCode, String) {
    (StatusCode::CONFLICT, message_of(&error))
}

pub async fn head(State(context): State<Context>, Path(path): Path<String>) -> Served {
    let (transfer, name) = context.tickets.redeem(&path)?;
    Ok(match transfer.size_of(name).await.map_err(refused)? {
        Some(size) => [(CONTENT_LENGTH, size.to_string())].into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    })
}

pub async fn get(State(context): State<Context>, Path(path): Path<String>) -> Served {
    let (transfer, name) = context.tickets.redeem(&path)?;
    Ok(Body::from_stream(transfer.download(name).await.map_err(refused)?).into_response())
}

/// The body is the file as it is to be kept, whatever its Content-Encoding says.
pub async fn put(
    State(context): State<Context>,
    Path(mut path): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Served {
    // The driver names every compression but its own.
    if query.as_deref() == Some(MAY_COMPRESS) && headers.get(CONTENT_ENCODING).is_none_or(|name| name.is_empty()) {
        path.push_str(".gz");
    }
    let (transfer, name) = context.tickets.redeem(&path)?;
    let (mut upload, mut pieces) = (transfer.upload(name).await.map_err(refused)?, body.into_data_stream());
    while let Some(piece) = pieces.try_next().await.map_err(|cause| refused(Error::io("receive a file", cause)))? {
        upload.write(piece).await.map_err(refused)?;
    }
    upload.finish().await.map_err(refused)?;
    Ok(StatusCode::OK.into_response())
}
