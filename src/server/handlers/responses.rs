//! `/v1/responses`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, header};
use serde_json::{Value, json};

use crate::run::{self, MemoryBudget, Services, Storage};
use crate::server::body::JsonBody;
use crate::server::extract::{AnyCaller, KnowledgeHeaders, PathIds, PrivateCaller, Query, RequestId};
use crate::server::reply;
use crate::util::failure::Failure;
use crate::wire::responses::{ResponseEvent, ResponseWriter};
use crate::wire::{self, List, Paging};

pub async fn create(
    State(services): State<Arc<Services>>,
    AnyCaller(caller): AnyCaller,
    KnowledgeHeaders(base): KnowledgeHeaders,
    RequestId(request_id): RequestId,
    JsonBody(body, budget): JsonBody,
) -> Result<Response, Failure> {
    let request = wire::responses::parse(&body, base)?;
    // It can be large, and the run may take minutes.
    drop(body);
    Ok(run::answer::<ResponseWriter>(&services, &caller, request, budget, &request_id).await?.into_response())
}

/// On 426, Codex falls back to HTTP at once.
pub async fn refuse_websocket(headers: HeaderMap) -> Failure {
    let status = if headers.contains_key(header::UPGRADE) {
        StatusCode::UPGRADE_REQUIRED
    } else {
        StatusCode::METHOD_NOT_ALLOWED
    };
    Failure::new(status, "Send a POST to this address. WebSockets are not supported.")
}

pub async fn read(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    Query(query): Query,
    budget: MemoryBudget,
) -> Result<Response, Failure> {
    run::responses::reserve(&storage, &caller, &budget, &id).await?;
    if !query.get("stream").is_some_and(|stream| stream.eq_ignore_ascii_case("true") || stream == "1") {
        return Ok(reply::json(run::responses::get(&storage, &caller, &id).await?.json));
    }
    let after = query.get("starting_after").map_or(Ok(-1), |number| number.trim().parse::<i64>());
    let after = after.map_err(|_| Failure::invalid("starting_after", "'starting_after' must be a sequence number."))?;
    let from = after.saturating_add(1).max(0).unsigned_abs();
    Ok(reply::event_stream::<ResponseEvent>(run::responses::resume(storage, caller, id, from).await?))
}

pub async fn delete(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
) -> Result<Json<Value>, Failure> {
    run::responses::delete(&storage, &caller, &id).await?;
    Ok(Json(json!({"id": id, "object": "response", "deleted": true})))
}

pub async fn cancel(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    budget: MemoryBudget,
) -> Result<Response, Failure> {
    run::responses::reserve(&storage, &caller, &budget, &id).await?;
    Ok(reply::json(run::responses::cancel(&storage, &caller, &id).await?.json))
}

pub async fn input_items(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    Query(query): Query,
    budget: MemoryBudget,
) -> Result<Json<List>, Failure> {
    run::responses::input_items(&storage, &caller, &budget, &id, &Paging::from_query(&query)?).await.map(Json)
}
