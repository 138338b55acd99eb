//! Which of the server's tools a run gets.

mod deferred;
mod mcp_servers;
mod toolbox;

use std::sync::Arc;

pub use self::deferred::add_loaded_tools;
use self::mcp_servers::McpServers;
pub use self::toolbox::Toolbox;
use super::settings::{FetchPolicy, HostedTools, Settings};
use crate::access::Caller;
use crate::agent::Tool;
use crate::knowledge::{Base, BaseChoice, Library};
use crate::net::Net;
use crate::store::uploads::number_in;
use crate::tools::web::{self, Payer, Web};
use crate::tools::{knowledge, tool_search};
use crate::uploads::Uploads;
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::{FileSearch, RunRequest, ToolChoice, ToolName};

/// Every tool that the server has, and the operator's rules for them.
pub struct ToolRegistry {
    pub web: Web,
    pub library: Arc<Library>,
    uploads: Arc<Uploads>,
    pub(super) mcp_servers: McpServers,
    hosted_tools: HostedTools,
    fetch_policy: FetchPolicy,
}

impl ToolRegistry {
    pub fn new(web: Web, library: Arc<Library>, uploads: Arc<Uploads>, net: Net, settings: &Settings) -> Self {
        Self {
            web,
            library,
            uploads,
            mcp_servers: McpServers::new(net, &settings.mcp_servers),
            hosted_tools: settings.hosted_tools,
            fetch_policy: settings.fetch_policy,
        }
    }

    /// A base that the operator has named, or one of the caller's own stores.
    pub async fn vector_store(&self, caller: &Caller, id: &str) -> Result<Arc<Base>, Failure> {
        let (id, unknown) = (id.trim(), || Library::not_found(id));
        if self.library.find_named(id).is_some() {
            return self.crawled_base(caller, &BaseChoice::Named(id.to_owned()))?.ok_or_else(unknown);
        }
        let account = self.uploads.account(caller).ok().filter(|_| number_in(id).is_some()).ok_or_else(unknown)?;
        account.use_store(id).await?;
        self.library.store(id)
    }

    /// What a request searches, if the caller may have it.
    async fn knowledge_base(&self, caller: &Caller, request: &RunRequest) -> Result<Option<Arc<Base>>, Failure> {
        match (&request.file_search, &base_for(caller, &request.base)) {
            (Some(FileSearch { stores, options }), _) => {
                let mut bases = Vec::new();
                for id in stores {
                    bases.push(self.vector_store(caller, id).await.map_err(|failure| failure.param("tools"))?);
                }
                Ok(Base::join(&bases).map(|base| base.with_options(options.clone()).into()))
            }
            (None, BaseChoice::Named(id)) => self.vector_store(caller, id).await.map(Some),
            (None, other) => self.crawled_base(caller, other),
        }
    }

    fn crawled_base(&self, caller: &Caller, base_choice: &BaseChoice) -> Result<Option<Arc<Base>>, Failure> {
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
    pub(super) async fn select_tools(&self, caller: &Caller, request: &mut RunRequest) -> Result<Toolbox, Failure> {
        let only = request.only_tools.clone();
        let is_listed = |name: &ToolName| only.as_ref().is_none_or(|only| only.contains(name));
        request.client_tools.retain(|tool| is_listed(&ToolName::Client(tool.flat_name().into())));

        let base = Box::pin(self.knowledge_base(caller, request)).await?;
        let has_private_base = base.as_ref().is_some_and(|base| base.is_private());
        let (base, mut tools) = (base.filter(|_| is_listed(&ToolName::Knowledge)), Vec::new());
        if let Some(base) = &base {
            tools.extend(knowledge::tools(base, request.max_passages));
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
        tools.retain(|tool| request.client_tool(tool.spec().name()).is_none());

        let has_mcp = !request.mcp_servers.is_empty() || self.mcp_servers.has_operators();
        let mut toolbox = Toolbox {
            tools,
            choice: Default::default(),
            base,
            starts_with_outside_text: has_mcp || has_private_base,
            has_web_by_default: !asks_for_web && self.hosted_tools == HostedTools::Auto,
        };
        // `plan` settles the choice. This refuses a bad one early, unless an MCP server or a tool search may yet give its tool.
        if !has_mcp && !request.has_tool_search() {
            toolbox.resolve_choice(request)?;
        }
        Ok(toolbox)
    }

    /// Our tools for an MCP client, which calls them itself.
    pub async fn for_mcp_client(&self, caller: &Caller, base: BaseChoice) -> Result<Vec<Arc<dyn Tool>>, Failure> {
        caller.require_trusted("Direct use of the tools")?;
        // We cannot know which URLs the client's model has seen.
        let web = web::Options { search_only: self.fetch_policy == FetchPolicy::Seen, ..Default::default() };
        let web = Some(web).filter(|_| caller.key_settings().is_none_or(|key| key.allows_tool(web::SEARCH_TOOL)));
        Ok(self
            .select_tools(caller, &mut RunRequest { web, base, declares_tools: true, ..RunRequest::default() })
            .await?
            .tools)
    }
}

/// The knowledge base of a request that has asked for this one.
pub fn base_for(caller: &Caller, asked: &BaseChoice) -> BaseChoice {
    let own = caller.key_settings().and_then(|key| key.base.clone()).filter(|_| *asked == BaseChoice::Default);
    own.map_or_else(|| asked.clone(), BaseChoice::Named)
}

/// The name, if it is that of a hosted tool.
pub fn hosted_tool_name(name: &str) -> Option<&'static str> {
    [web::SEARCH_TOOL, web::FETCH_TOOL, tool_search::NAME]
        .iter()
        .chain(knowledge::TOOL_NAMES)
        .find(|own| **own == name)
        .copied()
}

/// The caller as web search needs to know it.
pub fn payer(caller: &Caller) -> Payer {
    Payer { owner: caller.owner.clone(), upstream_key: caller.upstream_key.clone(), is_trusted: caller.is_trusted() }
}
