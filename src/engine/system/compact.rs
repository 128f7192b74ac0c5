//! THAW$COMPACT.

use std::sync::Arc;

use futures::FutureExt;

use super::Action;
use crate::catalog::ObjectKind;
use crate::engine::{Compaction, Execution};
use crate::functions::Call;
use crate::storage::Effort;
use crate::syntax::parse_name;
use crate::types::limits::COMPACTION_LOCK_WAIT;
use crate::types::{Code, Error, Result};

pub(super) fn compact(execution: &Execution, call: &Call) -> Result<Action> {
    call.expect_arity(1..=1)?;
    let name = parse_name(&call.constant_text(0)?.unwrap_or_default(), call.settings())?;
    let resolver = execution.resolver(call.name);
    let found = resolver.candidates(ObjectKind::Table, &name)?.into_iter().find(|object| object.as_table().is_some());
    let table = resolver.get(found.map_or(ObjectKind::Table, |object| object.kind()), &name)?.id;
    let (engine, inline_rows) = (Arc::clone(&execution.engine), call.settings().inline_rows);
    let action = async move {
        engine.expire_history().await?;
        match engine.compact(table, Effort::Thorough, inline_rows, COMPACTION_LOCK_WAIT).await? {
            Compaction::Done(segments) => Ok(format!("Compacted {segments} segment(s).")),
            Compaction::Locked => Err(Error::new(
                Code::LOCK_TIMEOUT,
                format!("Table '{name}' was not compacted, because an open transaction holds its lock."),
            )),
        }
    };
    Ok(action.boxed())
}
