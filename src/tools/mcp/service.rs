//! Our tools, for any MCP client.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use crate::agent::{self, Tool};
use crate::util::text;

#[derive(Clone)]
pub struct McpServer {
    pub tools: Vec<Arc<dyn Tool>>,
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("fx-proxy", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe = |tool: &Arc<dyn Tool>| {
            let declared = tool.spec().declaration.clone();
            let schema = declared.parameters.as_object().cloned().unwrap_or_default();
            rmcp::model::Tool::new(declared.name, declared.description, schema)
                .with_annotations(ToolAnnotations::new().read_only(tool.spec().only_reads))
        };
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || {
            ErrorData::invalid_params(format!("There is no tool named '{}'.", text::one_line(&request.name, 100)), None)
        };
        let tool = self.tools.iter().find(|tool| tool.spec().name() == request.name).ok_or_else(unknown)?;
        let called = context
            .ct
            .run_until_cancelled(agent::call_alone(&**tool, Value::Object(request.arguments.unwrap_or_default())))
            .await;
        Ok(match called.unwrap_or_else(|| Err("The call was cancelled.".into())) {
            Ok(result) => CallToolResult::success(vec![ContentBlock::text(result.render())]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message)]),
        }
        .into())
    }
}
