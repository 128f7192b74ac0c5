//! The routes by which a driver runs statements, follows them, and fetches their results.

use std::sync::Arc;

use axum::extract::{Path, Query as UrlQuery, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::clients::{Caller, Client, Driver};
use super::columns::row_type;
use super::queries::{Query, stop};
use super::reply::{Failure, Reply, code_of, merged, message_of, success};
use super::run::{self, Content, Finished, Job};
use super::spool::{Format, Spool};
use super::{Context, Payload, bindings, files, is_same_secret, json_chunk, parameters};
use crate::syntax::first_word;
use crate::types::{Error, Result};

const STILL_RUNNING: &str = "333333";
const RUNNING_DETACHED: &str = "333334";
/// Snowpark's way to create its temporary objects inside a transaction.
const DDL_WITHOUT_COMMIT: &str = "SNOWPARK_SKIP_TXN_COMMIT_IN_DDL";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestId {
    request_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueryRequest {
    sql_text: Option<String>,
    async_exec: Option<bool>,
    describe_only: Option<bool>,
    parameters: Option<parameters::Sent>,
    bindings: Option<bindings::Sent>,
    bind_stage: Option<String>,
}

pub async fn submit(
    State(context): State<Context>,
    Caller(client): Caller,
    UrlQuery(RequestId { request_id }): UrlQuery<RequestId>,
    headers: HeaderMap,
    payload: Payload,
) -> Reply {
    let request: QueryRequest = payload.json()?;
    let is_detached = request.async_exec == Some(true);
    let query = Query::new(client.identity.clone(), client.ended.child_token());
    let query = run::start(&context, query, request_id.as_deref(), job(&client, request)?)?;
    if is_detached {
        return Ok(in_progress(&query, RUNNING_DETACHED));
    }
    answer(&context, &client, &query, &headers).await
}

fn job(client: &Client, request: QueryRequest) -> Result<Job> {
    let (sql, sent) = (request.sql_text.unwrap_or_default(), request.parameters.unwrap_or_default());
    if request.bind_stage.is_some() {
        return Err(Error::unsupported("bind variables in a stage"));
    }
    if sent.get(DDL_WITHOUT_COMMIT) == Some(&Value::Bool(true))
        && client.session.in_transaction()
        && matches!(first_word(&sql).as_deref(), Some("CREATE" | "ALTER" | "DROP"))
    {
        return Err(Error::unsupported(DDL_WITHOUT_COMMIT).with_hint("This DDL would commit the open transaction."));
    }
    Ok(Job {
        session: Arc::clone(&client.session),
        sql,
        bindings: bindings::read(request.bindings.unwrap_or_default(), &client.session.settings())?,
        settings: parameters::read(sent),
        describes_only: request.describe_only == Some(true),
        format: match client.driver {
            Driver { is_console: true, .. } => Format::Shown,
            Driver { reads_arrow: true, .. } => Format::Arrow,
            _ => Format::Json,
        },
    })
}

fn own_query(context: &Context, client: &Client, id: &str) -> Result<Arc<Query>> {
    context.queries.find(id, |query| query.owner == client.identity)
}

pub async fn result(
    State(context): State<Context>,
    Caller(client): Caller,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Reply {
    let query = own_query(&context, &client, &id)?;
    answer(&context, &client, &query, &headers).await
}

fn in_progress(query: &Query, code: &str) -> axum::Json<Value> {
    let data = json!({ "queryId": query.id.to_string(), "getResultUrl": format!("/queries/{}/result", query.id) });
    axum::Json(json!({ "data": data, "code": code, "message": "Query execution in progress.", "success": true }))
}

async fn answer(context: &Context, client: &Client, query: &Query, headers: &HeaderMap) -> Reply {
    query.wait(context.patience).await;
    let data = match query.outcome() {
        None => return Ok(in_progress(query, STILL_RUNNING)),
        Some(Ok(finished)) => describe(context, client, query, finished, headers).await,
        Some(Err(error)) => Err(error.clone()),
    };
    data.map(success).map_err(|error| Failure { error, query_id: Some(query.id) })
}

async fn describe(
    context: &Context,
    client: &Client,
    query: &Query,
    finished: &Finished,
    headers: &HeaderMap,
) -> Result<Value> {
    let (standing, url) = (&finished.standing, context.url(headers)?);
    let mut data = json!({
        "queryId": query.id.to_string(),
        "statementTypeId": finished.type_id,
        "version": 1,
        "numberOfBinds": finished.bind_count,
        "arrayBindSupported": finished.type_id == run::INSERT,
        "parameters": parameters::announce(&standing.settings),
        "finalDatabaseName": standing.database,
        "finalSchemaName": standing.schema,
        "finalWarehouseName": standing.warehouse,
        "finalRoleName": standing.role,
    });
    if let Some(stats) = &finished.stats {
        data["stats"] = stats.clone();
    }
    if client.driver.is_console {
        data["notices"] = client.session.take_notices().into();
        data["inTransaction"] = client.session.in_transaction().into();
    }
    if !finished.children.is_empty() {
        data["resultIds"] = finished.children.iter().map(|(id, _)| id).join(",").into();
        data["resultTypes"] = finished.children.iter().map(|(_, type_id)| type_id).join(",").into();
    }
    let content = match &finished.content {
        Content::Rows(spool) => rows(client, query, spool, &url).await?,
        Content::Transfer(transfer) => files::instruct(context, client.driver, transfer, finished.bind_count, &url)?,
    };
    Ok(merged(data, content))
}

/// The first chunk, and where to find the others.
async fn rows(client: &Client, query: &Query, spool: &Spool, url: &str) -> Result<Value> {
    let first = spool.read(0).await?;
    let mut data = match spool.format {
        Format::Json => json!({ "queryResultFormat": "json", "rowset": json_chunk::decode(&first)? }),
        Format::Shown if client.driver.is_console => json!({ "rowset": json_chunk::decode(&first)? }),
        Format::Arrow if client.driver.reads_arrow => {
            json!({ "queryResultFormat": "arrow", "rowsetBase64": BASE64_STANDARD.encode(first) })
        }
        _ => return Err(Error::unsupported("the result of another kind of client").with_hint("Use RESULT_SCAN.")),
    };
    data["rowtype"] = row_type(&spool.columns).into();
    data["total"] = spool.row_count().into();
    data["returned"] = spool.row_count().into();
    if spool.chunks.len() > 1 {
        let chunks = spool.chunks.iter().enumerate().skip(1).map(|(index, chunk)| {
            json!({
                "url": format!("{url}/results/{}/{}/{index}", query.id, query.secret),
                "rowCount": chunk.rows,
                "uncompressedSize": chunk.length,
                "compressedSize": chunk.length,
            })
        });
        data["chunks"] = chunks.collect::<Vec<_>>().into();
        data["chunkHeaders"] = json!({ "Accept": "*/*" });
    }
    Ok(data)
}

/// Anything that came with a 200 would be read as rows, so here a failure is a status.
pub async fn chunk(
    State(context): State<Context>,
    Path((id, secret, index)): Path<(String, String, usize)>,
) -> Response {
    let query = context.queries.find(&id, |query| is_same_secret(&query.secret, &secret)).ok();
    let spool = match query.as_ref().and_then(|query| query.outcome()) {
        Some(Ok(Finished { content: Content::Rows(spool), .. })) if index < spool.chunks.len() => spool,
        _ => return (StatusCode::GONE, "This result has expired, or never existed.\n").into_response(),
    };
    let kind = if spool.format == Format::Arrow { "application/octet-stream" } else { "text/plain; charset=utf-8" };
    match spool.read(index).await {
        Ok(bytes) => ([(CONTENT_TYPE, kind)], bytes).into_response(),
        Err(error) => (StatusCode::GONE, error.to_string()).into_response(),
    }
}

pub async fn status(State(context): State<Context>, Caller(client): Caller, Path(id): Path<String>) -> Reply {
    let id = id.trim_start_matches('/');
    let Ok(query) = own_query(&context, &client, id) else { return Ok(success(json!({ "queries": [] }))) };
    Ok(success(match query.outcome() {
        None => json!({ "queries": [{ "id": id, "status": "RUNNING" }] }),
        Some(Ok(_)) => json!({ "queries": [{ "id": id, "status": "SUCCESS" }] }),
        Some(Err(error)) => {
            let (code, message) = (code_of(error), message_of(error));
            let entry = json!({ "id": id, "status": "FAILED_WITH_ERROR", "errorCode": code, "errorMessage": message });
            json!({ "queries": [entry], "sqlState": error.code().state })
        }
    }))
}

pub async fn abort(
    State(context): State<Context>,
    Caller(client): Caller,
    Path(id): Path<String>,
    _: Payload,
) -> Reply {
    stop(own_query(&context, &client, &id).ok().as_deref())?;
    Ok(success(Value::Null))
}

pub async fn abort_request(State(context): State<Context>, Caller(client): Caller, payload: Payload) -> Reply {
    let request: RequestId = payload.json()?;
    stop(request.request_id.and_then(|id| context.queries.of_request(&client.identity, &id)).as_deref())?;
    Ok(success(Value::Null))
}
