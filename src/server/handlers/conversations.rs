//! `/v1/conversations`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::value::RawValue;

use crate::run::{Attachments, MemoryBudget, Storage, conversation_items, conversations};
use crate::server::body::JsonBody;
use crate::server::extract::{PathIds, PrivateCaller, Query};
use crate::util::failure::Failure;
use crate::wire::responses::{ConversationObject, input_items, metadata};
use crate::wire::{Deleted, Field, List, Paging};

type JsonResult<T> = Result<Json<T>, Failure>;

pub async fn create(
    State(storage): State<Arc<Storage>>,
    State(attachments): State<Arc<Attachments>>,
    PrivateCaller(caller): PrivateCaller,
    JsonBody(body, budget): JsonBody,
) -> JsonResult<ConversationObject> {
    let (metadata, items) = (metadata(&Field::root(&body))?, input_items(&Field::root(&body), "items")?);
    drop(body);
    conversations::create(&storage, &attachments, &caller, &budget, &metadata, items).await.map(Json)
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
    JsonBody(body, _budget): JsonBody,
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
) -> JsonResult<Deleted> {
    conversations::delete(&storage, &caller, &id).await?;
    Ok(Json(Deleted::new("conversation.deleted", id)))
}

pub async fn items(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    Query(query): Query,
    budget: MemoryBudget,
) -> JsonResult<List> {
    conversation_items::list(&storage, &caller, &budget, &id, &Paging::from_query(&query)?).await.map(Json)
}

pub async fn add_items(
    State(storage): State<Arc<Storage>>,
    State(attachments): State<Arc<Attachments>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    JsonBody(body, budget): JsonBody,
) -> JsonResult<List> {
    let items = input_items(&Field::root(&body), "items")?;
    drop(body);
    conversations::add_items(&storage, &attachments, &caller, &budget, &id, items).await.map(Json)
}

pub async fn item(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id, item_id]): PathIds<2>,
    budget: MemoryBudget,
) -> JsonResult<Box<RawValue>> {
    conversation_items::get(&storage, &caller, &budget, &id, &item_id).await.map(Json)
}

pub async fn delete_item(
    State(storage): State<Arc<Storage>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id, item_id]): PathIds<2>,
    budget: MemoryBudget,
) -> JsonResult<ConversationObject> {
    conversations::delete_item(&storage, &caller, &budget, &id, &item_id).await.map(Json)
}
