//! `/v1/conversations`.

use std::sync::Arc;

use axum::extract::State as Shared;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::State;
use super::extract::{Ids, Json, PrivateCaller, Query};
use crate::util::failure::Failure;
use crate::wire::responses::{List, Paging};

type Answer<T> = Result<axum::Json<T>, Failure>;

pub async fn create(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Json(body): Json,
) -> Answer<Value> {
    state.exchanges.create_conversation(&caller, &body).await.map(axum::Json)
}

pub async fn read(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id]): Ids<1>,
) -> Answer<Value> {
    state.exchanges.describe_conversation(&caller, &id).await.map(axum::Json)
}

pub async fn update(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id]): Ids<1>,
    Json(body): Json,
) -> Answer<Value> {
    state.exchanges.update_conversation(&caller, &id, &body).await.map(axum::Json)
}

pub async fn delete(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id]): Ids<1>,
) -> Answer<Value> {
    state.exchanges.delete_conversation(&caller, &id).await?;
    Ok(axum::Json(json!({"id": id, "object": "conversation.deleted", "deleted": true})))
}

pub async fn items(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id]): Ids<1>,
    Query(query): Query,
) -> Answer<List> {
    state.exchanges.items(&caller, &id, &Paging::from_query(&query)?).await.map(axum::Json)
}

pub async fn add_items(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id]): Ids<1>,
    Json(body): Json,
) -> Answer<List> {
    state.exchanges.add_items(&caller, &id, &body).await.map(axum::Json)
}

pub async fn item(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id, item]): Ids<2>,
) -> Answer<Box<RawValue>> {
    state.exchanges.item(&caller, &id, &item).await.map(axum::Json)
}

pub async fn delete_item(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Ids([id, item]): Ids<2>,
) -> Answer<Value> {
    state.exchanges.delete_item(&caller, &id, &item).await.map(axum::Json)
}
