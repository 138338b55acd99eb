//! Another server's tool, as one of ours.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{CallToolRequestParams, ContentBlock};
use serde_json::Value;

use super::{ServerSettings, Session};
use crate::agent::{Activity, Output, RemoteCall, Tool, ToolError, ToolSpec};
use crate::transcript::Part;
use crate::transcript::ToolDeclaration;
use crate::util::ids;

pub struct RemoteTool {
    session: Arc<Session>,
    /// As the server knows it.
    name: String,
    spec: ToolSpec,
}

/// The name that the model is given.
pub fn tool_name(label: &str, name: &str) -> String {
    ToolDeclaration::flat_name(Some(&namespace(label)), name)
}

pub fn namespace(label: &str) -> String {
    format!("mcp__{label}")
}

/// What ties an approval to the server that it was given for.
fn server_identity(server: &ServerSettings) -> String {
    ids::digest(format!("{} {}", server.label, server.url))
}

impl RemoteTool {
    pub fn new(session: Arc<Session>, tool: &rmcp::model::Tool) -> Self {
        let server = &session.settings;
        let mut parameters = tool.schema_as_json_value();
        // Some upstreams refuse an object without properties.
        parameters
            .as_object_mut()
            .map(|schema| schema.entry("properties").or_insert(Value::Object(Default::default())));
        let declaration = ToolDeclaration {
            name: tool_name(&server.label, &tool.name),
            description: tool.description.as_deref().unwrap_or_default().to_owned(),
            parameters,
        };
        let spec = ToolSpec::foreign(declaration, server.ask.has(tool) || !server.trusted.has(tool));
        Self { session, name: tool.name.to_string(), spec }
    }
}

#[async_trait]
impl Tool for RemoteTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn activity(&self, arguments: &Value) -> Activity {
        let server = &self.session.settings;
        Activity::Remote(RemoteCall {
            server: server.label.clone(),
            name: self.name.clone(),
            arguments: arguments.to_string(),
            server_identity: server_identity(server),
            approval: None,
        })
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        let request = CallToolRequestParams::new(self.name.clone()).with_arguments(serde_json::from_value(arguments)?);
        let result = self.session.call(request).await.map_err(|cause| format!("The MCP server failed: {cause}."))?;
        let texts: Vec<_> = result.content.iter().map(text_of).filter(|text| !text.trim().is_empty()).collect();
        let text = result
            .structured_content
            .filter(|_| texts.is_empty())
            .map_or_else(|| texts.join("\n\n"), |json| json.to_string());
        let text = self.session.settings.without_secrets(text);
        if result.is_error == Some(true) { Err(text.into()) } else { Ok(vec![Part::Data(text)].into()) }
    }
}

fn text_of(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::Resource(embedded) => embedded.get_text(),
        ContentBlock::ResourceLink(link) => link.uri.clone(),
        _ => "(An image or a sound, which is not passed on.)".into(),
    }
}
