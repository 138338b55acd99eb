//! The tools of one run, and the choice among them that its request forces.

use std::sync::Arc;

use crate::agent::{self, Activity, Approved, RemoteCall, Tool};
use crate::knowledge::Base;
use crate::tools::{knowledge, mcp, web};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::{RunRequest, ToolChoice, ToolName};

pub struct Toolbox {
    pub tools: Vec<Arc<dyn Tool>>,
    pub choice: agent::ToolChoice,
    /// The knowledge base that they search.
    pub base: Option<Arc<Base>>,
    /// A private base or an MCP server counts as text that the caller did not write, even before any call.
    pub starts_with_outside_text: bool,
    /// If it has the web tools, that is only because the request declared no others.
    pub has_web_by_default: bool,
}

impl Toolbox {
    /// The search tool that the request forces, or else the knowledge base's, or else the web's.
    pub fn search_tool(&self) -> Option<&'static str> {
        let offered = [knowledge::SEARCH_TOOL, web::SEARCH_TOOL].into_iter().filter(|name| self.has(name));
        offered.min_by_key(|name| !matches!(&self.choice, agent::ToolChoice::Named(forced) if forced == name))
    }

    fn has(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.spec().name() == name)
    }

    pub fn remove_web_tools(&mut self) {
        self.tools.retain(|tool| ![web::SEARCH_TOOL, web::FETCH_TOOL].contains(&tool.spec().name()));
    }

    /// Adds the MCP tools that the request allows. Each approved call must find its tool among them.
    pub fn add_mcp_tools(
        &mut self,
        mut tools: Vec<Arc<dyn Tool>>,
        request: &RunRequest,
        approved: &[Approved],
    ) -> Result<(), Failure> {
        tools.retain(|tool| request.client_tool(tool.spec().name()).is_none());
        tools.retain(|tool| {
            request.only_tools.as_ref().is_none_or(|only| only.iter().any(|name| names_mcp_tool(name, &**tool)))
        });
        for approval in approved {
            let is_its_tool = |tool: &Arc<dyn Tool>| {
                tool.spec().name() == approval.call.name
                    && mcp_identity(&**tool).is_some_and(|own| own.server_identity == approval.server_identity)
            };
            if !tools.iter().any(is_its_tool) {
                let message = format!(
                    "The approval '{}' is for a tool that this request lacks. Send the same MCP server again, and check that it is up.",
                    approval.id
                );
                return Err(Failure::invalid("tools", message));
            }
        }
        self.tools.append(&mut tools);
        Ok(())
    }

    /// Sets `choice` from the request's `tool_choice`, which must name a tool that the run has.
    pub fn resolve_choice(&mut self, request: &RunRequest) -> Result<(), Failure> {
        let named = |name: &str| {
            if self.has(name) || request.client_tool(name).is_some() {
                return Ok(agent::ToolChoice::Named(name.to_owned()));
            }
            let message =
                format!("The tool '{}' is chosen, but is not among the request's tools.", text::one_line(name, 100));
            Err(Failure::invalid("tool_choice", message))
        };
        self.choice = match &request.tool_choice {
            ToolChoice::Auto => agent::ToolChoice::Auto,
            ToolChoice::None => agent::ToolChoice::None,
            ToolChoice::Required if self.tools.is_empty() && request.client_tools.is_empty() => {
                return Err(Failure::invalid("tool_choice", "A tool call is required, but the request has no tools."));
            }
            ToolChoice::Required | ToolChoice::Named(ToolName::Remote { name: None, .. }) => {
                agent::ToolChoice::Required
            }
            ToolChoice::Named(ToolName::Web) => named(web::SEARCH_TOOL)?,
            ToolChoice::Named(ToolName::Knowledge) => named(knowledge::SEARCH_TOOL)?,
            ToolChoice::Named(ToolName::Client(name)) => named(name)?,
            ToolChoice::Named(ToolName::Remote { server, name: Some(name) }) => named(&mcp::tool_name(server, name))?,
        };
        Ok(())
    }
}

/// The server and name of an MCP tool. `None` for any other tool.
pub(super) fn mcp_identity(tool: &dyn Tool) -> Option<RemoteCall> {
    if let Activity::Remote(remote) = tool.activity(&serde_json::Value::Null) { Some(remote) } else { None }
}

fn names_mcp_tool(name: &ToolName, tool: &dyn Tool) -> bool {
    let ToolName::Remote { server, name } = name else { return false };
    mcp_identity(tool).is_some_and(|own| own.server == *server && name.as_ref().is_none_or(|name| own.name == *name))
}
