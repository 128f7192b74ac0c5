//! Carries our errors from a worker to the server, through a transport that keeps only their text.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::engine::adapter::{Adapter, Plan};
use crate::types::{Code, Error};

const MARK: &str = "thawdb error: ";

#[derive(Serialize, Deserialize)]
struct Sent {
    number: i32,
    state: String,
    message: String,
    hint: Option<String>,
}

pub(super) const REPORT: &str = "Report";

/// Readies the input's errors for sending. A panic becomes one, since a broadcast would take it for the end of the rows.
pub(super) fn reporting(input: Plan) -> Plan {
    Arc::new(Adapter { name: REPORT, input, adapt: reported })
}

fn reported(input: SendableRecordBatchStream, _: &TaskContext) -> SendableRecordBatchStream {
    let (schema, panicked) = (input.schema(), |_| Err(Error::internal("a stage panicked").into()));
    let batches = AssertUnwindSafe(input).catch_unwind().map(move |batch| batch.unwrap_or_else(panicked));
    Box::pin(RecordBatchStreamAdapter::new(schema, batches.map_err(for_sending)))
}

fn for_sending(error: DataFusionError) -> DataFusionError {
    let sent = Error::behind(&error).map(|ours| Sent {
        number: ours.code().number,
        state: ours.code().state.into(),
        message: ours.to_string(),
        hint: ours.hint().map(str::to_owned),
    });
    let json = sent.and_then(|sent| serde_json::to_string(&sent).ok());
    json.map_or(error, |json| DataFusionError::Execution(format!("{MARK}{json}")))
}

pub(super) fn received(error: DataFusionError) -> Error {
    if Error::behind(&error).is_some() || matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) {
        return error.into();
    }
    let text = error.find_root().message();
    match text.strip_prefix(MARK).and_then(|json| serde_json::from_str(json).ok()) {
        Some(Sent { number, state, message, hint }) => {
            hint.into_iter().fold(Error::new(Code::new(number, lasting(state)), message), Error::with_hint)
        }
        None => lost(text),
    }
}

pub(super) fn lost(cause: impl std::fmt::Display) -> Error {
    Error::io("finish the statement, as a worker failed", cause).with_hint("It has changed nothing. Run it again.")
}

/// There are few SQLSTATEs, so each is kept for good.
fn lasting(state: String) -> &'static str {
    static STATES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut states = STATES.lock();
    let state = states.get(state.as_str()).copied().unwrap_or_else(|| state.leak());
    states.insert(state);
    state
}
