//! Which strategy a run starts with, and what it searches if the model cannot.

use super::toolbox::Toolbox;
use super::{RunRequest, Runs};
use crate::access::Caller;
use crate::agent::ToolChoice;
use crate::knowledge;
use crate::tools::web;
use crate::util::failure::Failure;
use crate::util::strategy::Strategy;

/// The built-in model: `direct` with no model to ask.
pub const EXTRACTIVE: &str = "fx/extractive";

impl Runs {
    /// The request's choice wins over its key's, and that over the server's.
    pub(super) fn strategy(&self, caller: &Caller, request: &RunRequest) -> Result<Strategy, Failure> {
        // Only a model that is offered the caller's tools can call them.
        let has_own_tools = !request.client_tools.is_empty() || !request.mcp_servers.is_empty();
        match request.strategy {
            Some(Strategy::Direct) if has_own_tools => Err(Failure::invalid(
                "fx.strategy",
                "The strategy 'direct' offers the model no tools, so it cannot be used with function, custom or MCP tools.",
            )),
            _ if has_own_tools => Ok(Strategy::Agent),
            asked => Ok(asked.or(caller.key_settings().and_then(|key| key.strategy)).unwrap_or(self.settings.strategy)),
        }
    }
}

impl Toolbox {
    /// The search that the caller forces, or else the base's, or else the web's.
    pub(super) fn search_tool(&self) -> Option<&'static str> {
        let offered = [knowledge::SEARCH_TOOL, web::SEARCH_TOOL].into_iter();
        let offered = offered.filter(|name| self.tools.iter().any(|tool| tool.spec().name() == *name));
        offered.min_by_key(|name| !matches!(&self.choice, ToolChoice::Named(forced) if forced == name))
    }
}

pub(super) fn check_extractive(request: &RunRequest, toolbox: &Toolbox) -> Result<(), Failure> {
    if request.format.is_some() {
        return Err(Failure::invalid(
            "text.format",
            format!("{EXTRACTIVE} only quotes passages, and cannot write JSON."),
        ));
    }
    if toolbox.search_tool().is_none()
        || request.tool_choice == super::ToolChoice::None
        || request.max_tool_calls == Some(0)
    {
        return Err(Failure::invalid(
            "model",
            format!("{EXTRACTIVE} needs a knowledge base or web search to quote from."),
        ));
    }
    Ok(())
}
