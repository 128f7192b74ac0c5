//! Reads request bodies within one budget of memory, which the drivers' routes share with Snowpipe's.
//!
//! A request holds its share from its first byte until it has been answered, which for an append is after its
//! commit. So when writers outrun storage the budget runs out, and they are told to slow down.

use std::io::Read;
use std::sync::Arc;

use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_ENCODING;
use bytes::Bytes;
use futures::StreamExt;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Context;
use super::refusal::{Refusal, Reply};
use crate::engine::load::blocking;
use crate::types::limits::{
    MAX_DECODED_BODY_BYTES, MAX_HELD_BODY_BYTES, MAX_REQUEST_BODY_BYTES, READ_WINDOW_BYTES, REQUEST_BODY_TIMEOUT,
};

#[derive(Clone)]
pub struct Budget(Arc<Semaphore>);

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(MAX_HELD_BODY_BYTES).into())
    }
}

impl Budget {
    /// A buffer that takes its share as it grows.
    fn buffer(&self) -> Held {
        Held { bytes: Vec::new(), budget: self.clone(), share: None }
    }

    /// A buffer with the share of `length` bytes, once that is free. For a request that cannot be sent again.
    pub async fn reserve(&self, length: usize) -> Reply<Held> {
        let count = u32::try_from(length).ok().filter(|_| length <= MAX_DECODED_BODY_BYTES);
        let waiting = Arc::clone(&self.0).acquire_many_owned(count.ok_or_else(|| too_large(MAX_DECODED_BODY_BYTES))?);
        let share =
            tokio::time::timeout(REQUEST_BODY_TIMEOUT, waiting).await.ok().and_then(Result::ok).ok_or_else(used_up)?;
        Ok(Held { bytes: Vec::with_capacity(length), budget: self.clone(), share: Some(share) })
    }
}

fn used_up() -> Refusal {
    Refusal::overloaded("Too much data is waiting to be stored. Send this again shortly.")
}

/// Bytes, with their share of the budget.
pub struct Held {
    bytes: Vec<u8>,
    budget: Budget,
    share: Option<OwnedSemaphorePermit>,
}

impl Held {
    fn push(&mut self, more: &[u8], limit: usize) -> Reply<()> {
        let length = self.bytes.len() + more.len();
        if length > limit {
            return Err(too_large(limit));
        }
        let lacking = length.saturating_sub(self.share.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
        let share =
            u32::try_from(lacking).ok().and_then(|count| Arc::clone(&self.budget.0).try_acquire_many_owned(count).ok());
        match (&mut self.share, share.ok_or_else(used_up)?) {
            (Some(earlier), share) => earlier.merge(share),
            (none, share) => *none = Some(share),
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub fn too_large(limit: usize) -> Refusal {
    let message = format!("The request's body is larger than {} MB.", limit >> 20);
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "PAYLOAD_TOO_LARGE", message)
}

/// A whole body, without its Content-Encoding.
pub struct Body {
    /// They keep their share of the budget for as long as they live.
    pub bytes: Bytes,
    /// Its size as it was sent.
    pub sent_length: usize,
}

impl Body {
    /// An empty body reads as an empty object.
    pub fn json<T: DeserializeOwned>(&self) -> Reply<T> {
        let text = Some(self.bytes.trim_ascii()).filter(|text| !text.is_empty()).unwrap_or(b"{}");
        serde_json::from_slice(text)
            .map_err(|cause| Refusal::bad_request(format!("The request's body is not valid: {cause}.")))
    }
}

impl FromRequest<Context> for Body {
    type Rejection = Refusal;

    async fn from_request(request: Request, context: &Context) -> Reply<Self> {
        let encoding = request.headers().get(CONTENT_ENCODING);
        let encoding = encoding.map(|name| String::from_utf8_lossy(name.as_bytes()).trim().to_ascii_lowercase());
        let receiving = tokio::time::timeout(REQUEST_BODY_TIMEOUT, receive(request, &context.budget)).await;
        let slow = |_| {
            Refusal::new(StatusCode::REQUEST_TIMEOUT, "REQUEST_TIMEOUT", "The request's body took too long to arrive.")
        };
        let sent = receiving.map_err(slow)??;
        let sent_length = sent.bytes.len();
        let bytes = match encoding.filter(|name| name != "identity") {
            Some(encoding) => blocking(move |_| Ok(decode(sent.as_ref(), &encoding, sent.budget.buffer()))).await??,
            None => Bytes::from_owner(sent),
        };
        Ok(Self { bytes, sent_length })
    }
}

/// It reads on after a refusal, keeping nothing: a client that is cut off while it sends never sees the reason.
async fn receive(request: Request, budget: &Budget) -> Reply<Held> {
    let (mut chunks, mut held) = (request.into_body().into_data_stream(), Ok(budget.buffer()));
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|cause| Refusal::bad_request(format!("The request's body broke off: {cause}.")))?;
        held = held.and_then(|mut held| held.push(&chunk, MAX_REQUEST_BODY_BYTES).map(|()| held));
    }
    held
}

/// Undoes a Content-Encoding. It blocks.
pub fn decode(sent: &[u8], encoding: &str, mut decoded: Held) -> Reply<Bytes> {
    let invalid = |cause| Refusal::bad_request(format!("The request's body is not valid {encoding}: {cause}."));
    let mut reader: Box<dyn Read> = match encoding {
        "gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(sent)),
        "zstd" => Box::new(zstd::Decoder::with_buffer(sent).map_err(invalid)?),
        "aws-chunked" => return unchunk(sent, decoded),
        _ => {
            let message = format!("Content-Encoding '{encoding}' is not supported. Use gzip or zstd.");
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "UNSUPPORTED_ENCODING", message));
        }
    };
    let mut window = vec![0; READ_WINDOW_BYTES];
    loop {
        match reader.read(&mut window).map_err(invalid)? {
            0 => return Ok(Bytes::from_owner(decoded)),
            length => decoded.push(&window[..length], MAX_DECODED_BODY_BYTES)?,
        }
    }
}

/// An S3 client sends each chunk after a line with its length in hex, and ends with an empty one.
fn unchunk(mut rest: &[u8], mut whole: Held) -> Reply<Bytes> {
    let next_chunk = |rest: &mut &[u8]| -> Option<usize> {
        let (line, after) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
        *rest = after;
        usize::from_str_radix(str::from_utf8(line).ok()?.split(';').next()?.trim(), 16)
            .ok()
            .filter(|length| *length <= after.len())
    };
    loop {
        match next_chunk(&mut rest)
            .ok_or_else(|| Refusal::bad_request("The request's body is not valid aws-chunked."))?
        {
            0 => return Ok(Bytes::from_owner(whole)),
            length => {
                whole.push(&rest[..length], MAX_REQUEST_BODY_BYTES)?;
                rest = rest.get(length + 2..).unwrap_or_default();
            }
        }
    }
}
