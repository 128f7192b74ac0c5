//! THAW$SETTLE and THAW$ADVANCE_CLOCK, with which tests wait for the pipeline and move its time, and SYSTEM$WAIT.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use super::Action;
use crate::engine::Execution;
use crate::functions::{Call, Typed, datetime};
use crate::types::privilege::OWNERSHIP;
use crate::types::render::render;
use crate::types::{Code, Error, Result, SqlType, Value};

/// The clock stays within the years that timestamps are made for.
const END_OF_YEAR_9000_MILLIS: i128 = 221_876_928_000_000;

pub(super) fn settle(execution: &Execution, call: &Call) -> Result<Action> {
    call.expect_arity(0..=0)?;
    refuse_in_task(execution, call)?;
    let engine = Arc::clone(&execution.engine);
    Ok(async move { engine.settle().await.map(|()| "Settled.".to_owned()) }.boxed())
}

pub(super) fn advance(execution: &Execution, call: &Call) -> Result<Action> {
    call.expect_arity(1..=1)?;
    refuse_in_task(execution, call)?;
    if !execution.engine.config.test_clock {
        let error = Error::semantic("THAW$ADVANCE_CLOCK is not allowed on this server.");
        return Err(error.with_hint("Start it with --test-clock."));
    }
    execution.rights().require_administrator_or(OWNERSHIP)?;
    let interval = call.constant_text(0)?.unwrap_or_default();
    let now = call.environment.now;
    let start = Typed::literal(&Value::Timestamp(now), SqlType::TIMESTAMP_NTZ)?;
    let end = datetime::add_interval(start, &interval, None, false, call.environment)?.constant();
    let end = end.and_then(|end| end.as_count()).filter(|end| (now..END_OF_YEAR_9000_MILLIS * 1_000_000).contains(end));
    let end = end.ok_or_else(|| {
        Error::compilation(Code::INVALID_VALUE, format!("The clock cannot advance by '{interval}'."))
            .with_hint("It moves only forward, and no further than the year 9000.")
    })?;
    let (engine, settings) = (Arc::clone(&execution.engine), Arc::clone(call.settings()));
    let action = async move {
        engine.pipeline()?.advance_clock(end - now).await?;
        render(&Value::Timestamp(engine.store.clock.now()), SqlType::TIMESTAMP_LTZ, &settings)
    };
    Ok(action.boxed())
}

/// It waits in real time, as a slow statement would.
pub(super) fn wait(_: &Execution, call: &Call) -> Result<Action> {
    call.expect_arity(1..=2)?;
    let amount = call.constant_integer(0)?.unwrap_or_default();
    let unit = call.constant_text(1)?.map_or_else(|| "seconds".to_owned(), |unit| unit.to_lowercase());
    let one = match unit.as_str() {
        "days" => Some(Duration::from_hours(24)),
        "hours" => Some(Duration::from_hours(1)),
        "minutes" => Some(Duration::from_mins(1)),
        "seconds" => Some(Duration::from_secs(1)),
        "milliseconds" => Some(Duration::from_millis(1)),
        "microseconds" => Some(Duration::from_micros(1)),
        "nanoseconds" => Some(Duration::from_nanos(1)),
        _ => None,
    };
    let length = one.and_then(|one| one.checked_mul(amount.try_into().ok()?));
    let length =
        length.ok_or_else(|| Error::compilation(Code::INVALID_VALUE, format!("Cannot wait {amount} {unit}.")))?;
    Ok(tokio::time::sleep(length).map(move |()| Ok(format!("waited {amount} {unit}"))).boxed())
}

/// The task would wait for itself.
fn refuse_in_task(execution: &Execution, call: &Call) -> Result<()> {
    match execution.task {
        Some(_) => Err(Error::semantic(format!("{} cannot be called from a task.", call.name))),
        None => Ok(()),
    }
}
