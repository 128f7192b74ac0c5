//! What statements, the pipeline and the HTTP routes share about pipes.
//!
//! A pipe takes either files or streamed rows. A file reaches its [`queue`] from a listing, an event, a REST call or
//! a REFRESH, and the pipeline loads the queue. Rows come through [`channels`]. All that exactly-once loading rests
//! on is in commits; [`Activity`] adds what is only of interest while the server runs.

mod activity;
pub mod channels;
pub mod default_pipe;
pub mod notification;
pub mod queue;
mod source;
pub mod state;
pub mod status;
pub mod usage;

pub use activity::{Activity, Step, Trouble};
use chrono::{DateTime, SecondsFormat};
pub use source::{Source, is_hidden};

/// A time in nanoseconds, as Snowpipe writes it in JSON.
pub fn iso_time(nanos: i128) -> String {
    let time = i64::try_from(nanos / 1_000_000).ok().and_then(DateTime::from_timestamp_millis);
    time.unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// A JSON object without the members that do not apply.
pub fn without_nulls(mut object: serde_json::Value) -> serde_json::Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}
