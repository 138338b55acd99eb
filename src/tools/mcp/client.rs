//! A connection to one MCP server, over streamable HTTP.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult, PaginatedRequestParams};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};

use super::ServerSettings;
use super::tool::RemoteTool;
use super::transport::BoundedClient;
use crate::agent::Tool;
use crate::net::HttpClient;
use crate::util::text;

const LISTING_TIME: Duration = Duration::from_secs(8);
const CALL_TIME: Duration = Duration::from_secs(120);
const MAX_TOOLS: usize = 128;
/// Declarations are paid for on every step.
const MAX_DECLARED_BYTES: usize = 256 << 10;

/// Dropping it closes the connection.
pub struct Session {
    pub settings: ServerSettings,
    pub listed: Vec<rmcp::model::Tool>,
    service: RunningService<RoleClient, ()>,
}

impl Session {
    /// `http` follows no redirect, and has been checked for this URL.
    pub async fn open(settings: ServerSettings, http: &HttpClient) -> Result<Arc<Self>, String> {
        let config = StreamableHttpClientTransportConfig::with_uri(settings.url.as_str())
            .custom_headers(settings.headers.clone());
        let client = BoundedClient::new(http.inner().map_err(|error| error.to_string())?.clone());
        let transport = StreamableHttpClientTransport::with_client(client, config);
        let open = async {
            let service = ().serve(transport).await.map_err(|error| describe(&error, &settings))?;
            let listed = list(&service, &settings).await?;
            Ok(Arc::new(Self { settings, listed, service }))
        };
        tokio::time::timeout(LISTING_TIME, open)
            .await
            .unwrap_or_else(|_| Err(format!("it did not list its tools within {} s", LISTING_TIME.as_secs())))
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_transport_closed()
    }

    pub fn tools(self: &Arc<Self>) -> impl Iterator<Item = Arc<dyn Tool>> {
        self.listed.iter().map(|tool| Arc::new(RemoteTool::new(self.clone(), tool)) as Arc<dyn Tool>)
    }

    pub(super) async fn call(&self, request: CallToolRequestParams) -> Result<CallToolResult, String> {
        let called = tokio::time::timeout(CALL_TIME, self.service.call_tool(request)).await;
        called
            .map_err(|_| format!("it did not answer within {} s", CALL_TIME.as_secs()))?
            .map_err(|error| describe(&error, &self.settings))
    }
}

async fn list(
    service: &RunningService<RoleClient, ()>,
    settings: &ServerSettings,
) -> Result<Vec<rmcp::model::Tool>, String> {
    let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
    loop {
        let page = service
            .list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor.clone())))
            .await
            .map_err(|error| describe(&error, settings))?;
        for tool in page.tools.into_iter().filter(|tool| settings.allowed.has(tool)) {
            bytes += serde_json::to_vec(&tool).map_or(0, |json| json.len());
            tools.push(tool);
        }
        if tools.len() > MAX_TOOLS || bytes > MAX_DECLARED_BYTES {
            return Err(format!(
                "it lists more than {MAX_TOOLS} tools or {} KiB. Choose some with allowed_tools",
                MAX_DECLARED_BYTES >> 10
            ));
        }
        match page.next_cursor.filter(|next| !next.is_empty() && Some(next) != cursor.as_ref()) {
            Some(next) => cursor = Some(next),
            None => return Ok(tools),
        }
    }
}

fn describe(error: &dyn std::error::Error, settings: &ServerSettings) -> String {
    text::one_line(&settings.without_secrets(text::root_cause(error)), 300)
}
