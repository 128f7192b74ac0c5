//! SYSTEM$ABORT_TRANSACTION.

use std::sync::Arc;

use futures::FutureExt;

use super::Action;
use crate::engine::Execution;
use crate::functions::Call;
use crate::types::Result;

pub(super) fn abort_transaction(execution: &Execution, call: &Call) -> Result<Action> {
    call.expect_arity(1..=1)?;
    let id = call.constant_integer(0)?.unwrap_or_default();
    let user = (!execution.rights().is_administrator()).then(|| execution.environment().user.clone());
    let engine = Arc::clone(&execution.engine);
    let action = async move {
        Ok(match engine.locks.abort(id.cast_unsigned(), user.as_deref()) {
            true => format!("Aborted transaction id: {id}"),
            false => format!("Could not abort transaction with id: {id}"),
        })
    };
    Ok(action.boxed())
}
