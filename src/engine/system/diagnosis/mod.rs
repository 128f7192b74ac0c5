//! THAW$EXPLAIN_PIPE and THAW$EXPLAIN_TASK: why something has not happened, and the statement that makes it happen.
//!
//! They keep nothing and change nothing. Each asks the rules that the pipeline itself goes by.

mod dynamic_table;
mod grants;
mod pipe;
mod sql;
mod task;

use std::sync::Arc;

use futures::FutureExt;

use super::{Reading, ReadingFunction, required_name};
use crate::catalog::{Object, ObjectKind, Resolver};
use crate::engine::Execution;
use crate::functions::Call;
use crate::types::{Result, ResultColumn, Rows, SqlType};

pub(super) const EXPLAIN_PIPE: ReadingFunction =
    ReadingFunction { name: "THAW$EXPLAIN_PIPE", parameters: &["PIPE_NAME"], read: pipe::explain };

pub(super) const EXPLAIN_TASK: ReadingFunction =
    ReadingFunction { name: "THAW$EXPLAIN_TASK", parameters: &["NAME"], read: explain_task };

#[derive(Debug, Clone)]
struct Finding {
    state: &'static str,
    reason: String,
    fix: Option<String>,
}

impl Finding {
    fn new(state: &'static str, reason: impl Into<String>) -> Self {
        Self { state, reason: reason.into(), fix: None }
    }

    fn fixed_by(self, fix: impl Into<Option<String>>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    fn adding(mut self, sentence: Option<impl AsRef<str>>) -> Self {
        self.reason.extend(sentence.iter().flat_map(|sentence| [" ", sentence.as_ref()]));
        self
    }
}

/// The object that was asked about, and then each that holds back the one before it.
type Chain = Vec<(Arc<Object>, Finding)>;

/// `object` is held back by the first of `causes`, so what mends that mends it.
fn held_back(object: &Arc<Object>, finding: Finding, causes: Chain) -> Chain {
    let fix = finding.fix.clone().or_else(|| causes.first()?.1.fix.clone());
    [(Arc::clone(object), finding.fixed_by(fix))].into_iter().chain(causes).collect()
}

/// Another's message, as one sentence of a reason.
fn sentence(message: &str) -> String {
    format!("{}.", message.replace('\n', " ").trim_end().trim_end_matches('.'))
}

fn table(subject: &str, findings: impl IntoIterator<Item = (Option<String>, Finding)>) -> Result<Rows> {
    let columns = [subject, "STATE", "REASON", "FIX"].map(|name| ResultColumn::new(name, SqlType::VARCHAR));
    let rows =
        findings.into_iter().map(|(name, it)| vec![name.into(), it.state.into(), it.reason.into(), it.fix.into()]);
    Rows::from_values(columns.into(), rows)
}

/// A chain, without the objects whose history the caller may not read.
fn shown(viewer: &Resolver, chain: Chain) -> Result<Rows> {
    let permitted = chain.into_iter().filter(|(object, _)| viewer.check(object).is_ok());
    table("NAME", permitted.map(|(object, finding)| (Some(viewer.catalog.full_name(&object).to_string()), finding)))
}

/// A task and a dynamic table may have one name. The task is then meant.
fn explain_task(execution: &Execution, call: &Call) -> Result<Reading> {
    let (name, viewer) = (required_name(call)?, execution.resolver("MONITOR"));
    if viewer.find(ObjectKind::Task, &name)?.is_none()
        && let Some(table) = viewer.find(ObjectKind::DynamicTable, &name)?
    {
        let rows = shown(&viewer, dynamic_table::explain(execution, table)?);
        return Ok(std::future::ready(rows).boxed());
    }
    Ok(task::explain(execution, viewer.get(ObjectKind::Task, &name)?))
}
