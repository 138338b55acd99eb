//! `/v1/responses`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};

use crate::agent::Goal;
use crate::run::{self, MemoryBudget, Services, Storage};
use crate::server::body::JsonBody;
use crate::server::extract::{AnyCaller, KnowledgeHeaders, PathIds, PrivateCaller, Query, RequestIds};
use crate::server::reply;
use crate::util::failure::Failure;
use crate::wire::responses::{CompactionWriter, InputTokens, ResponseEvent, ResponseWriter};
use crate::wire::{self, Deleted, FeedbackObject, List, Paging};

pub async fn create(
    State(services): State<Arc<Services>>,
    AnyCaller(caller): AnyCaller,
    KnowledgeHeaders(base): KnowledgeHeaders,
    ids: RequestIds,
    JsonBody(body, budget): JsonBody,
) -> Result<Response, Failure> {
    let request = wire::responses::parse(&body, base)?;
    // It can be large, and the run may take minutes.
    drop(body);
    Ok(run::answer::<ResponseWriter>(&services, &caller, request, ids.arrival(budget)).await?.into_response())
}

pub async fn compact(
    State(services): State<Arc<Services>>,
    PrivateCaller(caller): PrivateCaller,
    KnowledgeHeaders(base): KnowledgeHeaders,
    ids: RequestIds,
    JsonBody(body, budget): JsonBody,
) -> Result<Response, Failure> {
    let request = wire::responses::parse_prompt(Goal::Compact, &body, base)?;
    drop(body);
    Ok(run::answer::<CompactionWriter>(&services, &caller, request, ids.arrival(budget)).await?.into_response())
}

pub async fn input_tokens(
    State(services): State<Arc<Services>>,
    PrivateCaller(caller): PrivateCaller,
    KnowledgeHeaders(base): KnowledgeHeaders,
    ids: RequestIds,
    JsonBody(body, budget): JsonBody,
) -> Result<Json<InputTokens>, Failure> {
    let request = wire::responses::parse_prompt(Goal::Count, &body, base)?;
    drop(body);
    Ok(Json(run::count_tokens(&services, &caller, request, ids.arrival(budget)).await?.into()))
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
) -> Result<Json<Deleted>, Failure> {
    run::responses::delete(&storage, &caller, &id).await?;
    Ok(Json(Deleted::new("response", id)))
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

pub async fn feedback(
    State(storage): State<Arc<Storage>>,
    AnyCaller(caller): AnyCaller,
    PathIds([id]): PathIds<1>,
    JsonBody(body, _): JsonBody,
) -> Result<Json<FeedbackObject>, Failure> {
    let given = FeedbackObject::parse(&id, &body)?;
    run::responses::save_feedback(&storage, &caller, &id, &given.feedback).await?;
    Ok(Json(given))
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
