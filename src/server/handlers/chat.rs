//! `/v1/chat/completions`.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};

use crate::run::{self, Arrival, Services};
use crate::server::body::JsonBody;
use crate::server::extract::{KnowledgeHeaders, PrivateCaller, RequestId};
use crate::util::failure::Failure;
use crate::wire;
use crate::wire::chat::CompletionWriter;

pub async fn create(
    State(services): State<Arc<Services>>,
    PrivateCaller(caller): PrivateCaller,
    KnowledgeHeaders(base): KnowledgeHeaders,
    RequestId(request_id): RequestId,
    JsonBody(body, budget): JsonBody,
) -> Result<Response, Failure> {
    let request = wire::chat::parse(&body, base)?;
    drop(body);
    let arrival = Arrival { budget, request_id: &request_id, socket: None };
    Ok(run::answer::<CompletionWriter>(&services, &caller, request, arrival).await?.into_response())
}
