//! A connection to one MCP server, over streamable HTTP.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult, PaginatedRequestParams, ProtocolVersion};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};

use super::tool::RemoteTool;
use super::transport::BoundedClient;
use super::{ServerSettings, errors};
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
    /// `http` has been checked for this URL's origin.
    pub async fn open(settings: ServerSettings, http: &HttpClient) -> Result<Arc<Self>, String> {
        let (url, headers) = settings.address();
        let client = BoundedClient::new(http.reporting_redirects().map_err(|error| error.to_string())?.clone());
        let start = |lifecycle| {
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers.clone());
            Box::pin(
                ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(client.clone(), config), lifecycle),
            )
        };
        let open = async {
            // Servers from MCP 2026-07-28 on may lack `initialize`. It is still tried first, as older ones meet an
            // unknown request in many ways, and some with silence.
            let service = match start(ClientLifecycleMode::Initialize).await {
                Ok(service) => service,
                Err(error) => {
                    start(ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] })
                        .await
                        .map_err(|_| describe(&error, &settings))?
                }
            };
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

fn describe(error: &(dyn std::error::Error + 'static), settings: &ServerSettings) -> String {
    text::one_line(&settings.without_secrets(errors::in_words(error)), 300)
}
