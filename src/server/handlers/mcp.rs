//! `/mcp`: our tools for an MCP client. There is no run, since the client's own model calls them.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, header};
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
    // MCP has a client list both kinds of reply, and `rmcp` insists on that. Many list one, or leave it to `*/*`.
    let (takes_json, takes_stream) =
        (accepts(&head.headers, "application/json"), accepts(&head.headers, "text/event-stream"));
    if !takes_json && !takes_stream {
        return Err(Failure::new(
            StatusCode::NOT_ACCEPTABLE,
            "The Accept header must allow application/json or text/event-stream.",
        ));
    }
    head.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    // `PrivateCaller` has already dealt with foreign hosts and origins.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(takes_json)
        .disable_allowed_hosts();
    let new_server = move || Ok(McpServer { tools: tools.clone() });
    let service = StreamableHttpService::new(new_server, Arc::new(NeverSessionManager::default()), config);
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(service.handle(http::Request::from_parts(head, Body::from(body.to_string()))).await.map(Body::new))
}

/// The most exact range that covers the type decides. No range at all allows anything.
fn accepts(headers: &HeaderMap, media_type: &str) -> bool {
    let values = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    let listed = Vec::from_iter(values).join(",").to_ascii_lowercase().replace([' ', '\t'], "");
    let family = format!("{}/*", media_type.split('/').next().unwrap_or_default());
    let find = |wanted: &&str| listed.split(',').find(|range| range.split(';').next() == Some(wanted));
    let is_refused = |range: &str| {
        range.split(';').any(|parameter| parameter.strip_prefix("q=").is_some_and(|q| q.parse() == Ok(0.0)))
    };
    listed.is_empty() || [media_type, &family, "*/*"].iter().find_map(find).is_some_and(|range| !is_refused(range))
}
