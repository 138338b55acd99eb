//! `/mcp`: our tools for an MCP client. There is no run, since the client's own model calls them.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::request::Parts;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use crate::run::{Capacity, ToolRegistry};
use crate::server::body::JsonBody;
use crate::server::extract::{KnowledgeHeaders, PrivateCaller};
use crate::tools::mcp::McpServer;
use crate::util::failure::Failure;

/// It keeps no session: each request gets the tools of its own caller and headers.
pub async fn serve(
    State(registry): State<Arc<ToolRegistry>>,
    State(capacity): State<Arc<Capacity>>,
    PrivateCaller(caller): PrivateCaller,
    KnowledgeHeaders(base): KnowledgeHeaders,
    mut head: Parts,
    JsonBody(body, _budget): JsonBody,
) -> Result<Response, Failure> {
    let tools = registry.for_mcp_client(&caller, base).await?;
    let _permit = capacity.acquire(&caller)?;
    // `PrivateCaller` has already dealt with foreign hosts and origins.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let new_server = move || Ok(McpServer { tools: tools.clone() });
    let service = StreamableHttpService::new(new_server, Arc::new(NeverSessionManager::default()), config);
    head.headers.remove(http::header::CONTENT_LENGTH);
    Ok(service.handle(http::Request::from_parts(head, Body::from(body.to_string()))).await.map(Body::new))
}
