//! Sends each statement to its handler.

use super::history::Recording;
use super::{Execution, Outcome, copy, dml, explain, objects, query, scripting, session_statement, stages, tasks};
use crate::binder::Dml;
use crate::syntax::{SessionStatement, Source, Statement};
use crate::types::{Error, Result};

/// Runs the execution's text and records it in the query history.
pub(super) async fn run(execution: &mut Execution) -> Result<Outcome> {
    let recording = Recording::start(execution);
    let outcome = run_chain(execution).await;
    execution.session.remember_query(recording.query_id().to_owned());
    recording.follow(outcome, execution)
}

/// One statement, or several joined by `->>`.
async fn run_chain(execution: &mut Execution) -> Result<Outcome> {
    let source = execution.source(execution.environment().statement_text.clone())?;
    let mut chain = source.statements()?.into_iter().peekable();
    if chain.len() > 1 && source.parameter_count() > 0 {
        return Err(Error::unsupported("bind variables in a ->> chain"));
    }
    while let Some(statement) = chain.next() {
        let outcome = run_statement(execution, &source, &statement).await;
        let finished = execution.finish_statement(outcome.is_ok()).await;
        scripting::scope::after_statement(execution);
        finished?;
        if chain.peek().is_none() {
            return outcome;
        }
        let rows = execution.interrupt.guard(outcome?.into_rows().collect()).await?;
        execution.piped.push(rows);
    }
    Err(Error::internal("an empty chain of statements"))
}

async fn run_statement(execution: &mut Execution, source: &Source, statement: &Statement) -> Result<Outcome> {
    super::access::roles::check_session(execution, statement)?;
    scripting::scope::before_statement(execution, statement)?;
    prepare_transaction(execution, statement).await?;
    match statement {
        Statement::Query(query) => query::run(execution, source, query).await,
        Statement::Insert(insert) => dml::run(execution, source, Dml::Insert(insert)).await,
        Statement::Update(update) => dml::run(execution, source, Dml::Update(update)).await,
        Statement::Delete(delete) => dml::run(execution, source, Dml::Delete(delete)).await,
        Statement::Merge(merge) => dml::run(execution, source, Dml::Merge(merge)).await,
        Statement::Truncate { table, if_exists } => dml::truncate(execution, table, *if_exists).await,
        Statement::Copy(statement) => copy::run(execution, source, statement).await,
        Statement::Put(statement) => stages::put::run(execution, statement).await,
        Statement::Unload(statement) => stages::unload::run(execution, source, statement).await,
        Statement::Get(statement) => stages::get::run(execution, statement).await,
        Statement::CopyFiles(statement) => stages::copy_files::run(execution, source, statement).await,
        Statement::List(selection) => stages::list::list(execution, selection).await,
        Statement::Remove(selection) => stages::list::remove(execution, selection).await,
        Statement::Explain { format, statement } => explain::run(execution, source, format.as_deref(), statement).await,
        Statement::Ddl(statement) => objects::run(execution, source, statement).await,
        Statement::Inspect(statement) => objects::inspect(execution, statement).map(Outcome::from),
        Statement::Scripting(statement) => scripting::run(execution, source, statement).await,
        Statement::ExecuteTask(statement) => tasks::execute::run(execution, statement).await,
        Statement::Session(statement) => session_statement::run(execution, source, statement).await,
    }
}

async fn prepare_transaction(execution: &mut Execution, statement: &Statement) -> Result<()> {
    execution.resume_transaction(matches!(statement, Statement::Session(SessionStatement::Rollback)))?;
    match statement {
        // These must work even when the transaction's writes no longer apply.
        Statement::Session(statement) if statement.ends_transaction() => return Ok(()),
        _ if statement.is_ddl() => execution.commit_before_ddl().await?,
        _ if statement.is_dml() && !execution.settings().autocommit => execution.begin(),
        _ => {}
    }
    execution.refresh_snapshot()
}
