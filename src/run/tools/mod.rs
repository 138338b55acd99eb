//! Which of the server's tools a run gets.

mod mcp_servers;
mod toolbox;

use std::sync::Arc;

use self::mcp_servers::McpServers;
pub use self::toolbox::Toolbox;
use super::settings::{FetchPolicy, HostedTools, Settings};
use crate::access::Caller;
use crate::agent::Tool;
use crate::knowledge::{Base, BaseChoice, Library};
use crate::net::Net;
use crate::tools::knowledge;
use crate::tools::web::{self, Payer, Web};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::{RunRequest, ToolChoice, ToolName};

/// Every tool that the server has, and the operator's rules for them.
pub struct ToolRegistry {
    pub web: Web,
    pub library: Library,
    pub(super) mcp_servers: McpServers,
    hosted_tools: HostedTools,
    fetch_policy: FetchPolicy,
}

impl ToolRegistry {
    pub fn new(web: Web, library: Library, net: Net, settings: &Settings) -> Self {
        Self {
            web,
            library,
            mcp_servers: McpServers::new(net, &settings.mcp_servers),
            hosted_tools: settings.hosted_tools,
            fetch_policy: settings.fetch_policy,
        }
    }

    /// The knowledge base that a caller asks for, if the caller may have it.
    pub fn knowledge_base(&self, caller: &Caller, base_choice: &BaseChoice) -> Result<Option<Arc<Base>>, Failure> {
        let Some(base) = self.library.base_for(base_choice)? else { return Ok(None) };
        let name = &base.name;
        if caller.public_limits().is_none() && caller.key_settings().is_some_and(|key| !key.allows_base(name)) {
            let message = format!("This key may not use the knowledge base '{}'.", text::one_line(name, 200));
            return if *base_choice == BaseChoice::Default { Ok(None) } else { Err(Failure::forbidden(message)) };
        }
        if base.is_private() {
            caller.require_trusted("This private knowledge base")?;
        }
        Ok(Some(if caller.is_trusted() { base } else { base.without_models() }))
    }

    /// The knowledge-base and web tools for a request. Those of MCP servers are added later, as that takes a connection.
    ///
    /// It also removes from the request the client tools that `only_tools` leaves out.
    pub(super) fn select_tools(&self, caller: &Caller, request: &mut RunRequest) -> Result<Toolbox, Failure> {
        let only = request.only_tools.clone();
        let is_listed = |name: &ToolName| only.as_ref().is_none_or(|only| only.contains(name));
        request.client_tools.retain(|tool| is_listed(&ToolName::Client(tool.name.clone())));

        let base = self.knowledge_base(caller, &request.base)?;
        let has_private_base = base.as_ref().is_some_and(|base| base.is_private());
        let mut tools = Vec::new();
        if let Some(base) = base.filter(|_| is_listed(&ToolName::Knowledge)) {
            tools.extend(knowledge::tools(&base, request.max_passages));
        }

        let asks_for_web =
            request.web.is_some() || !request.declares_tools && request.tool_choice == ToolChoice::Named(ToolName::Web);
        let gets_web_unasked = match self.hosted_tools {
            HostedTools::Auto => !request.declares_tools && !has_private_base,
            HostedTools::Always => true,
            HostedTools::Requested => false,
        };
        if (asks_for_web || gets_web_unasked) && is_listed(&ToolName::Web) && caller.public_limits().is_none() {
            let mut options = request.web.take().unwrap_or_default();
            options.search_only |= self.fetch_policy == FetchPolicy::Off;
            tools.extend(self.web.tools(options, payer(caller)));
        }

        if let Some(key) = caller.key_settings() {
            if asks_for_web && !key.allows_tool(web::SEARCH_TOOL) {
                return Err(Failure::forbidden("This key may not use web_search.").param("tools"));
            }
            tools.retain(|tool| key.allows_tool(tool.spec().name()));
        }
        // A client's function wins a clash of names.
        tools.retain(|tool| request.client_tools.iter().all(|own| own.name != tool.spec().name()));

        let has_mcp = !request.mcp_servers.is_empty() || self.mcp_servers.has_operators();
        let mut toolbox = Toolbox {
            tools,
            choice: Default::default(),
            starts_with_outside_text: has_mcp || has_private_base,
            has_web_by_default: !asks_for_web && self.hosted_tools == HostedTools::Auto,
        };
        // `plan` settles the choice. This refuses a bad one early, unless an MCP server may yet list its tool.
        if !has_mcp {
            toolbox.resolve_choice(request)?;
        }
        Ok(toolbox)
    }

    /// Our tools for an MCP client, which calls them itself.
    pub fn for_mcp_client(&self, caller: &Caller, base: BaseChoice) -> Result<Vec<Arc<dyn Tool>>, Failure> {
        caller.require_trusted("Direct use of the tools")?;
        // We cannot know which URLs the client's model has seen.
        let web = web::Options { search_only: self.fetch_policy == FetchPolicy::Seen, ..Default::default() };
        let web = Some(web).filter(|_| caller.key_settings().is_none_or(|key| key.allows_tool(web::SEARCH_TOOL)));
        Ok(self
            .select_tools(caller, &mut RunRequest { web, base, declares_tools: true, ..RunRequest::default() })?
            .tools)
    }
}

/// The name, if it is that of a hosted tool.
pub fn hosted_tool_name(name: &str) -> Option<&'static str> {
    [web::SEARCH_TOOL, web::FETCH_TOOL].iter().chain(knowledge::TOOL_NAMES).find(|own| **own == name).copied()
}

/// The caller as web search needs to know it.
pub fn payer(caller: &Caller) -> Payer {
    Payer { owner: caller.owner.clone(), upstream_key: caller.upstream_key.clone(), is_trusted: caller.is_trusted() }
}
