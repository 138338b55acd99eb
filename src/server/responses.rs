//! `/v1/responses`.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State as Shared;
use http::{HeaderMap, StatusCode, header};
use serde_json::{Value, json};

use super::State;
use super::extract::{AnyCaller, Base, Ids, Json, PrivateCaller, Query, RequestId};
use crate::exchange::Reply;
use crate::util::failure::Failure;
use crate::wire::responses::{List, Paging, Request};

pub async fn create(
    Shared(state): Shared<Arc<State>>,
    AnyCaller(caller): AnyCaller,
    Base(base): Base,
    Extension(id): Extension<RequestId>,
    Json(body): Json,
) -> Result<Reply, Failure> {
    let request = Request::parse(&body, base)?;
    drop(body);
    state.exchanges.create(&caller, request, &id.0).await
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
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id]): Ids<1>,
    Query(query): Query,
) -> Result<Reply, Failure> {
    if !query.get("stream").is_some_and(|stream| stream.eq_ignore_ascii_case("true") || stream == "1") {
        return state.exchanges.response(&caller, &id).await.map(Reply::Json);
    }
    let after = query.get("starting_after").map_or(Ok(-1), |number| number.trim().parse::<i64>());
    let after = after.map_err(|_| Failure::invalid("starting_after", "'starting_after' must be a sequence number."))?;
    state.exchanges.resume(&caller, &id, after.saturating_add(1).max(0).unsigned_abs()).await
}

pub async fn delete(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id]): Ids<1>,
) -> Result<axum::Json<Value>, Failure> {
    state.exchanges.delete(&caller, &id).await?;
    Ok(axum::Json(json!({"id": id, "object": "response", "deleted": true})))
}

pub async fn cancel(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id]): Ids<1>,
) -> Result<Reply, Failure> {
    state.exchanges.cancel(&caller, &id).await.map(Reply::Json)
}

pub async fn input_items(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id]): Ids<1>,
    Query(query): Query,
) -> Result<axum::Json<List>, Failure> {
    state.exchanges.input_items(&caller, &id, &Paging::from_query(&query)?).await.map(axum::Json)
}
