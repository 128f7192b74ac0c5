//! The SQL API v2. Each request has a session of its own, and here a failure is an HTTP status.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{ConnectInfo, Path, Query as UrlQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::columns::row_type;
use super::login::{given, identifier};
use super::queries::{Query, stop};
use super::reply::{code_of, merged, message_of};
use super::run::{self, Content, Finished, Job};
use super::spool::Format;
use super::{Context, Payload, bad_request, bindings, json_chunk, parameters};
use crate::engine::{ADMIN_USER, Identity, Login};
use crate::server::http::bearer;
use crate::types::time::NANOS_PER_MILLI;
use crate::types::{Code, Error, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    request_id: Option<String>,
    #[serde(rename = "async")]
    is_detached: Option<bool>,
    nullable: Option<bool>,
    partition: Option<usize>,
}

#[derive(Deserialize)]
struct Statement {
    statement: String,
    timeout: Option<u64>,
    database: Option<String>,
    schema: Option<String>,
    warehouse: Option<String>,
    role: Option<String>,
    bindings: Option<bindings::Sent>,
    parameters: Option<parameters::Sent>,
}

pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.code() {
            Code { state: "28000", .. } => StatusCode::UNAUTHORIZED,
            Code { state: "08001", .. } => StatusCode::BAD_REQUEST,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        (status, Json(failure(&self.0))).into_response()
    }
}

fn failure(error: &Error) -> Value {
    json!({ "code": code_of(error), "sqlState": error.code().state, "message": message_of(error) })
}

fn handle(query: &Query) -> Value {
    let id = query.id.to_string();
    json!({ "statementStatusUrl": format!("/api/v2/statements/{id}"), "statementHandle": id })
}

pub async fn submit(
    State(context): State<Context>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    UrlQuery(options): UrlQuery<Options>,
    headers: HeaderMap,
    payload: Payload,
) -> Result<Response, Refusal> {
    let identity = context.engine.authenticate_bearer(bearer(&headers))?;
    if options.nullable == Some(false) {
        return Err(Error::unsupported("nullable=false").into());
    }
    let statement: Statement = payload.json()?;
    let job = job(&context, identity.clone(), peer, statement).await?;
    let query = Query::new(identity, CancellationToken::new());
    let query = run::start(&context, query, options.request_id.as_deref(), job)?;
    if options.is_detached == Some(true) {
        return Ok(in_progress(&query));
    }
    query.wait(context.patience).await;
    Ok(answer(&query, 0).await?)
}

async fn job(context: &Context, identity: Identity, peer: SocketAddr, request: Statement) -> Result<Job> {
    let mut settings = context.engine.default_settings(&identity)?;
    let timeout = request.timeout.map(|seconds| ("STATEMENT_TIMEOUT_IN_SECONDS".to_owned(), seconds.to_string()));
    for (name, value) in parameters::read(request.parameters.unwrap_or_default()).into_iter().chain(timeout) {
        if name.ends_with("_OUTPUT_FORMAT") {
            return Err(Error::unsupported(format!("{name} in the SQL API")).with_hint("Use TO_VARCHAR with a format."));
        }
        settings.set(&name, Some(value.as_str()))?;
    }
    let bindings = bindings::read(request.bindings.unwrap_or_default(), &settings)?;
    let session = context.engine.connect(Login {
        user: ADMIN_USER.to_owned(),
        identity,
        role: identifier(request.role),
        warehouse: identifier(request.warehouse),
        client: "SQLAPI 2.0.0".to_owned(),
        client_address: Some(peer.ip().to_string()),
        settings: settings.into(),
        ..Login::default()
    })?;
    session.enter(given(request.database), given(request.schema)).await?;
    let (session, sql) = (Arc::new(session), request.statement);
    Ok(Job { session, sql, bindings, settings: Vec::new(), describes_only: false, format: Format::ApiJson })
}

fn own_query(context: &Context, headers: &HeaderMap, id: &str) -> Result<Arc<Query>> {
    let identity = context.engine.authenticate_bearer(bearer(headers))?;
    context.queries.find(id, |query| query.owner == identity)
}

pub async fn result(
    State(context): State<Context>,
    Path(id): Path<String>,
    UrlQuery(options): UrlQuery<Options>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let query = own_query(&context, &headers, &id)?;
    Ok(answer(&query, options.partition.unwrap_or_default()).await?)
}

pub async fn cancel(
    State(context): State<Context>,
    Path(id): Path<String>,
    headers: HeaderMap,
    _: Payload,
) -> Result<Response, Refusal> {
    let query = own_query(&context, &headers, &id)?;
    stop(Some(query.as_ref()))?;
    Ok(Json(merged(failure(&Error::canceled()), handle(&query))).into_response())
}

fn in_progress(query: &Query) -> Response {
    let message =
        "Asynchronous execution in progress. Use provided query id to perform query monitoring and management.";
    (StatusCode::ACCEPTED, Json(merged(json!({ "code": "333334", "message": message }), handle(query)))).into_response()
}

async fn answer(query: &Query, partition: usize) -> Result<Response> {
    let (status, body) = match query.outcome() {
        None => return Ok(in_progress(query)),
        Some(Ok(finished)) => (StatusCode::OK, rows(finished, partition).await?),
        Some(Err(error)) if error.code() == Code::STATEMENT_TIMEOUT => (StatusCode::REQUEST_TIMEOUT, failure(error)),
        Some(Err(error)) => (StatusCode::UNPROCESSABLE_ENTITY, failure(error)),
    };
    Ok((status, Json(merged(body, handle(query)))).into_response())
}

async fn rows(finished: &Finished, partition: usize) -> Result<Value> {
    let spool = match &finished.content {
        Content::Rows(spool) if spool.format == Format::ApiJson => spool,
        Content::Rows(_) => return Err(Error::unsupported("the result of a driver").with_hint("Use RESULT_SCAN.")),
        Content::Transfer(_) => return Err(Error::unsupported("PUT or GET in the SQL API")),
    };
    if partition > 0 && partition >= spool.chunks.len() {
        return Err(bad_request(format!("the result has no partition {partition}")));
    }
    let data = json_chunk::decode(&spool.read(partition).await?)?;
    if partition > 0 {
        return Ok(json!({ "data": data }));
    }
    let partitions =
        spool.chunks.iter().map(|chunk| json!({ "rowCount": chunk.rows, "uncompressedSize": chunk.length }));
    let partitions: Vec<Value> = partitions.collect();
    let created = (finished.ended / NANOS_PER_MILLI) as i64;
    let mut body = json!({
        "code": "090001",
        "sqlState": "00000",
        "message": "Statement executed successfully.",
        "createdOn": created,
        "resultSetMetaData": {
            "numRows": spool.row_count(),
            "format": "jsonv2",
            "rowType": row_type(&spool.columns),
            "partitionInfo": partitions,
        },
        "data": data,
    });
    if let Some(stats) = &finished.stats {
        body["stats"] = stats.clone();
    }
    if !finished.children.is_empty() {
        body["statementHandles"] = finished.children.iter().map(|(id, _)| id.to_string()).collect::<Vec<_>>().into();
    }
    Ok(body)
}
