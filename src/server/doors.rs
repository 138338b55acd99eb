//! The other ways in: Chat Completions and MCP.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State as Shared;
use axum::response::Response;
use http::request::Parts;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::State;
use super::extract::{Base, Json, PrivateCaller, RequestId};
use crate::exchange::Reply;
use crate::tools::mcp;
use crate::util::failure::Failure;
use crate::wire::chat;

pub async fn chat(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Base(base): Base,
    Extension(id): Extension<RequestId>,
    Json(body): Json,
) -> Result<Reply, Failure> {
    let request = chat::Request::parse(&body, base)?;
    drop(body);
    state.exchanges.complete(&caller, request, &id.0).await
}

/// Stateless: each request gets the tools of its own caller and headers.
pub async fn mcp(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
    Base(base): Base,
    mut head: Parts,
    Json(body): Json,
) -> Result<Response, Failure> {
    let (tools, _permits) = state.runs.lend_tools(&caller, base)?;
    // `PrivateCaller` has already dealt with foreign hosts and origins.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let service = StreamableHttpService::new(
        move || Ok(mcp::McpServer { tools: tools.clone() }),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    head.headers.remove(http::header::CONTENT_LENGTH);
    Ok(service.handle(http::Request::from_parts(head, Body::from(body.to_string()))).await.map(Body::new))
}
