//! `/v1/chat/completions`.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};

use crate::run::{self, Services};
use crate::server::body::JsonBody;
use crate::server::extract::{KnowledgeHeaders, PrivateCaller, RequestIds};
use crate::util::failure::Failure;
use crate::wire;
use crate::wire::chat::CompletionWriter;

pub async fn create(
    State(services): State<Arc<Services>>,
    PrivateCaller(caller): PrivateCaller,
    KnowledgeHeaders(base): KnowledgeHeaders,
    ids: RequestIds,
    JsonBody(body, budget): JsonBody,
) -> Result<Response, Failure> {
    let request = wire::chat::parse(&body, base)?;
    drop(body);
    Ok(run::answer::<CompletionWriter>(&services, &caller, request, ids.arrival(budget)).await?.into_response())
}
