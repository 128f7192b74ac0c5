//! Runs the text of a request to its end, for drivers and the SQL API alike.

use std::sync::Arc;

use serde_json::{Map, Value as Json};
use uuid::Uuid;

use super::Context;
use super::queries::Query;
use super::spool::{Format, Spool};
use crate::engine::{Answer, Bindings, Outcome, Request, RowStream, Session, Standing, Transfer};
use crate::server::errors::wrong_statement_count;
use crate::syntax::{first_word, split};
use crate::types::{Code, Error, Result, ResultColumn, Rows, SqlType};

const EMPTY_STATEMENT: Code = Code::new(900, "42601");
const STATEMENT_COUNT: &str = "MULTI_STATEMENT_COUNT";
const RESULT_FORMAT: &str = "PYTHON_CONNECTOR_QUERY_RESULT_FORMAT";

const SELECT: u32 = 0x1000;
pub const INSERT: u32 = 0x3100;
const MERGE: u32 = 0x3400;
const MULTI_STATEMENT: u32 = 0xA000;

pub struct Job {
    pub session: Arc<Session>,
    pub sql: String,
    pub bindings: Vec<Bindings>,
    pub settings: Vec<(String, String)>,
    pub describes_only: bool,
    /// The best that the client reads. As in Snowflake, only a SELECT gives Arrow.
    pub format: Format,
}

pub struct Finished {
    /// Snowflake's number for the kind of statement.
    pub type_id: u32,
    pub content: Content,
    pub standing: Standing,
    pub bind_count: usize,
    /// For DML, the rows inserted, updated and deleted.
    pub stats: Option<Json>,
    /// For several statements, the query id and kind of each.
    pub children: Vec<(Uuid, u32)>,
    pub ended: i128,
}

pub enum Content {
    Rows(Spool),
    Transfer(Arc<Transfer>),
}

/// Starts the job as `query`, unless its request has come before. Returns the query that answers the request.
pub fn start(context: &Context, query: Arc<Query>, request_id: Option<&str>, job: Job) -> Result<Arc<Query>> {
    if let Some(earlier) = context.queries.begin(&query, request_id)? {
        return Ok(earlier);
    }
    let work = tokio::spawn(run(Arc::clone(context), Arc::clone(&query), job));
    let (context, running) = (Arc::clone(context), Arc::clone(&query));
    tokio::spawn(async move {
        let outcome = work.await.unwrap_or_else(|cause| Err(Error::internal(cause)));
        context.queries.finish(&running, outcome);
    });
    Ok(query)
}

async fn run(context: Context, query: Arc<Query>, mut job: Job) -> Result<Finished> {
    let (statements, wanted) = (split(&job.sql), job.setting(STATEMENT_COUNT).unwrap_or_else(|| "1".to_owned()));
    let count = statements.len();
    if count > 0 && wanted != "0" && wanted != count.to_string() {
        return Err(wrong_statement_count(count, &wanted));
    }
    let texts: Vec<String> = match statements.as_slice() {
        [] => return Err(Error::compilation(EMPTY_STATEMENT, "Empty SQL statement.")),
        // With the comments before it, which the positions in its errors count.
        [only] => vec![job.sql[..only.offset + only.text.len()].to_owned()],
        several => several.iter().map(|statement| statement.text.to_owned()).collect(),
    };
    if let [only] = texts.as_slice() {
        let bindings = std::mem::take(&mut job.bindings);
        return job.run_one(&context, &query, only, bindings).await;
    }
    job.run_several(&context, &query, &texts).await
}

impl Job {
    /// The value that the request gives one of the drivers' parameters, or else the session's.
    fn setting(&self, name: &str) -> Option<String> {
        let own = self.settings.iter().find(|(it, _)| it == name).map(|(_, value)| value.clone());
        own.or_else(|| self.session.settings().inert.get(name).cloned())
    }

    async fn run_one(&self, context: &Context, query: &Query, sql: &str, bindings: Vec<Bindings>) -> Result<Finished> {
        let mut bind_count = bindings.first().map_or(0, Vec::len);
        let (answer, standing) = {
            let (id, cancel, settings) = (query.id, query.cancel.clone(), self.settings.clone());
            let request =
                Request { id, sql: sql.to_owned(), bindings, settings, describes_only: self.describes_only, cancel };
            self.session.submit(request).await?
        };
        let (mut type_id, mut stats) = (type_id(sql), None);
        let content = match answer {
            Answer::Transfer(transfer) => Content::Transfer(Arc::new(transfer)),
            Answer::Described(description) => {
                bind_count = description.parameters.len();
                // Python 5 cannot read a result that has no columns.
                let status = || vec![ResultColumn::new("status", SqlType::VARCHAR)];
                let rows = Rows { columns: description.columns.unwrap_or_else(status), batches: Vec::new() };
                self.keep(context, rows.into(), type_id, &standing).await?
            }
            Answer::Ran(outcome) => {
                match &outcome {
                    Outcome::Done { count: Some(_), summary, .. } if is_dml(type_id) => {
                        stats = Some(stats_of(summary)?)
                    }
                    // A chain that starts with DML ends with something else.
                    _ if is_dml(type_id) => type_id = SELECT,
                    _ => {}
                }
                self.keep(context, outcome.into_rows(), type_id, &standing).await?
            }
        };
        let ended = context.engine.store.clock.now();
        Ok(Finished { type_id, content, standing, bind_count, stats, children: Vec::new(), ended })
    }

    /// Stops at the first statement that fails. Those before it have taken effect.
    async fn run_several(&self, context: &Context, query: &Query, texts: &[String]) -> Result<Finished> {
        let moves_files = texts.iter().any(|sql| matches!(first_word(sql).as_deref(), Some("PUT" | "GET")));
        if moves_files || self.describes_only || !self.bindings.is_empty() {
            return Err(Error::unsupported("PUT, GET, bind variables or describe with multiple statements"));
        }
        let mut children = Vec::new();
        for sql in texts {
            let child = Query::new(query.owner.clone(), query.cancel.child_token());
            context.queries.begin(&child, None)?;
            let outcome = self.run_one(context, &child, sql, Vec::new()).await;
            let type_id = outcome.as_ref().map(|finished| finished.type_id).map_err(Error::clone);
            context.queries.finish(&child, outcome);
            children.push((child.id, type_id?));
        }
        let (outcome, standing) = self.session.conclude_script(query.id, &self.sql).await?;
        let content = self.keep(context, outcome.into_rows(), MULTI_STATEMENT, &standing).await?;
        let ended = context.engine.store.clock.now();
        Ok(Finished { type_id: MULTI_STATEMENT, content, standing, bind_count: 0, stats: None, children, ended })
    }

    async fn keep(&self, context: &Context, rows: RowStream, type_id: u32, standing: &Standing) -> Result<Content> {
        let wants_json = self.setting(RESULT_FORMAT).is_some_and(|format| format.eq_ignore_ascii_case("JSON"));
        let format = match self.format {
            Format::Arrow if wants_json || type_id != SELECT => Format::Json,
            format => format,
        };
        Spool::fill(rows, format, &standing.settings, context.engine.store.folder.path()).await.map(Content::Rows)
    }
}

fn type_id(sql: &str) -> u32 {
    match first_word(sql).as_deref() {
        None | Some("SELECT" | "WITH") => SELECT,
        Some("EXPLAIN") => 0x2000,
        Some("INSERT") => INSERT,
        Some("UPDATE") => 0x3200,
        Some("DELETE") => 0x3300,
        Some("MERGE") => MERGE,
        Some("COPY") => 0x3600,
        Some("SET" | "UNSET") => 0x4100,
        Some("USE") => 0x4300,
        Some("SHOW") => 0x4400,
        Some("DESC" | "DESCRIBE") => 0x4500,
        Some("LIST" | "LS") => 0x4701,
        Some("BEGIN" | "START" | "COMMIT" | "ROLLBACK") => 0x5000,
        Some("GET") => 0x7101,
        Some("PUT") => 0x7102,
        Some("REMOVE" | "RM") => 0x7103,
        Some("CALL" | "EXECUTE" | "DECLARE") => 0x9000,
        Some(_) => 0x6000,
    }
}

fn is_dml(type_id: u32) -> bool {
    (INSERT..=MERGE).contains(&type_id)
}

fn stats_of(summary: &Rows) -> Result<Json> {
    let counts: Vec<i128> = summary.values()?.iter().flatten().map(|it| it.as_count().unwrap_or_default()).collect();
    let fields = [
        ("numRowsInserted", "number of rows inserted"),
        ("numRowsUpdated", "number of rows updated"),
        ("numRowsDeleted", "number of rows deleted"),
        ("numDmlDuplicates", "number of multi-joined rows updated"),
    ];
    let mut stats = Map::new();
    for (field, heading) in fields {
        let cells = summary.columns.iter().zip(&counts).filter(|(column, _)| column.name.starts_with(heading));
        stats.insert(field.to_owned(), Json::from(cells.map(|(_, count)| *count as u64).sum::<u64>()));
    }
    Ok(Json::Object(stats))
}
