//! THAW$VERIFY and THAW$BACKUP.

use std::sync::Arc;

use futures::FutureExt;
use itertools::Itertools;

use super::Action;
use crate::engine::Execution;
use crate::engine::load::{blocking, unless_canceled};
use crate::functions::Call;
use crate::types::limits::MAX_REPORTED_DAMAGE;
use crate::types::privilege::OWNERSHIP;
use crate::types::{Code, Error, Result};

pub(super) fn verify(execution: &Execution, call: &Call) -> Result<Action> {
    call.expect_arity(0..=0)?;
    execution.rights().require_administrator_or(OWNERSHIP)?;
    let engine = Arc::clone(&execution.engine);
    let action = blocking(move |canceled| {
        let (snapshot, mut files, mut faults) = (engine.store.snapshot(), 0, Vec::new());
        for outcome in engine.store.verify(&snapshot).chain(engine.stages.verify()) {
            unless_canceled(canceled)?;
            files += 1;
            faults.extend(outcome.err());
        }
        if faults.is_empty() {
            return Ok(format!("Verified {files} file(s)."));
        }
        let listed = faults.iter().take(MAX_REPORTED_DAMAGE).map(Error::text).join("\n");
        let error = Error::new(Code::IO, format!("{} of {files} file(s) are damaged.\n{listed}", faults.len()));
        Err(error.with_hint("Table files never change, so one of the same name from a backup can replace it."))
    });
    Ok(action.boxed())
}

pub(super) fn back_up(execution: &Execution, call: &Call) -> Result<Action> {
    call.expect_arity(1..=1)?;
    execution.check_local_files()?;
    let (engine, url) = (Arc::clone(&execution.engine), call.constant_text(0)?.unwrap_or_default());
    let Some(path) = url.strip_prefix("file://").filter(|path| !path.is_empty()).map(str::to_owned) else {
        let error = Error::compilation(Code::INVALID_VALUE, format!("invalid value ['{url}'] for THAW$BACKUP"));
        return Err(error.with_hint("Name a new folder on the server, as in 'file:///backups/monday'."));
    };
    let action = blocking(move |canceled| {
        let folder = engine.stages.local_files.target_folder(&path)?;
        let manifest = engine.store.back_up(&folder, || unless_canceled(canceled))?;
        Ok(format!("Backed up {manifest}, to {path}."))
    });
    Ok(action.boxed())
}
