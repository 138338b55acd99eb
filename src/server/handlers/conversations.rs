//! `/v1/conversations`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::run::{Attachments, Storage, conversations};
use crate::server::extract::{JsonBody, PathIds, PrivateCaller, Query};
use crate::util::failure::Failure;
use crate::wire::responses::{ConversationObject, input_items, metadata};
use crate::wire::{Field, List, Paging};

type JsonResult<T> = Result<Json<T>, Failure>;

pub async fn create(
    State(storage): State<Arc<Storage>>,
    State(attachments): State<Arc<Attachments>>,
    PrivateCaller(caller): PrivateCaller,
    JsonBody(body): JsonBody,
) -> JsonResult<ConversationObject> {
    let body = Field::root(&body);
    conversations::create(&storage, &attachments, &caller, &metadata(&body)?, input_items(&body, "items")?)
        .await
        .map(Json)
}

pub async fn read(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
) -> JsonResult<ConversationObject> {
    conversations::get(&storage, &caller, &id).await.map(Json)
}

pub async fn update(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    JsonBody(body): JsonBody,
) -> JsonResult<ConversationObject> {
    let body = Field::root(&body);
    // Here `null` clears the metadata, so only a missing field is refused.
    body.value.get("metadata").ok_or_else(|| body.missing("metadata"))?;
    conversations::set_metadata(&storage, &caller, &id, &metadata(&body)?).await.map(Json)
}

pub async fn delete(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
) -> JsonResult<Value> {
    conversations::delete(&storage, &caller, &id).await?;
    Ok(Json(json!({"id": id, "object": "conversation.deleted", "deleted": true})))
}

pub async fn items(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    Query(query): Query,
) -> JsonResult<List> {
    conversations::items(&storage, &caller, &id, &Paging::from_query(&query)?).await.map(Json)
}

pub async fn add_items(
    State(storage): State<Arc<Storage>>,
    State(attachments): State<Arc<Attachments>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    JsonBody(body): JsonBody,
) -> JsonResult<List> {
    let items = input_items(&Field::root(&body), "items")?;
    conversations::add_items(&storage, &attachments, &caller, &id, items).await.map(Json)
}

pub async fn item(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id, item_id]): PathIds<2>,
) -> JsonResult<Box<RawValue>> {
    conversations::item(&storage, &caller, &id, &item_id).await.map(Json)
}

pub async fn delete_item(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id, item_id]): PathIds<2>,
) -> JsonResult<ConversationObject> {
    conversations::delete_item(&storage, &caller, &id, &item_id).await.map(Json)
}
