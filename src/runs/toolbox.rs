//! Which of our tools a run gets.

use std::sync::Arc;

use super::permits::Permits;
use super::{FetchPolicy, HostedTools, RunRequest, Runs, ToolChoice, ToolName};
use crate::access::Caller;
use crate::agent::{
    Activity, Approved, Listing, RemoteCall, Tool, {self},
};
use crate::knowledge::{
    Base, Binding, {self},
};
use crate::tools::mcp;
use crate::tools::web::{
    Payer, {self},
};
use crate::transcript::Entry;
use crate::util::failure::Failure;
use crate::util::text;

pub(super) struct Toolbox {
    pub tools: Vec<Arc<dyn Tool>>,
    pub choice: agent::ToolChoice,
    /// A private base or an MCP server is text from outside before any call.
    starts_with_outside_text: bool,
    /// It has the web tools only because it declared no others.
    has_web_by_default: bool,
    /// What that turn held is not known, and the later ones may repeat it.
    pub follows_deleted_turn: bool,
}

impl Runs {
    /// The base that a caller asks for, if the caller may have it.
    pub fn bind(&self, caller: &Caller, binding: &Binding) -> Result<Option<Arc<Base>>, Failure> {
        let Some(base) = self.services.library.bind(binding)? else { return Ok(None) };
        let name = &base.settings.name;
        if caller.public_limits().is_none() && caller.key_settings().is_some_and(|key| !key.allows_base(name)) {
            let refusal =
                Failure::forbidden(format!("This key may not use the knowledge base '{}'.", text::one_line(name, 200)));
            return if *binding == Binding::Default { Ok(None) } else { Err(refusal) };
        }
        if base.is_private {
            caller.require_trusted("This private knowledge base")?;
        }
        Ok(Some(base))
    }

    pub(super) fn toolbox(&self, caller: &Caller, request: &mut RunRequest) -> Result<Toolbox, Failure> {
        let only = request.only_tools.clone();
        let is_listed = |name: &ToolName| only.as_ref().is_none_or(|only| only.contains(name));
        request.client_tools.retain(|tool| is_listed(&ToolName::Client(tool.name.clone())));
        let base = self.bind(caller, &request.base)?;
        let has_private_base = base.as_ref().is_some_and(|base| base.is_private);
        let has_mcp = !request.mcp_servers.is_empty() || !self.mcp_servers.is_empty();
        let mut tools = Vec::new();
        if let Some(base) = base.filter(|_| is_listed(&ToolName::Knowledge)) {
            tools.extend(knowledge::tools(&base, request.max_passages));
        }
        let asked =
            request.web.is_some() || !request.declares_tools && request.tool_choice == ToolChoice::Named(ToolName::Web);
        let unasked = match self.settings.hosted_tools {
            HostedTools::Auto => !request.declares_tools && !has_private_base,
            HostedTools::Always => true,
            HostedTools::Requested => false,
        };
        if (asked || unasked) && is_listed(&ToolName::Web) && caller.public_limits().is_none() {
            let mut options = request.web.take().unwrap_or_default();
            options.search_only |= self.settings.fetch_policy == FetchPolicy::Off;
            tools.extend(self.services.web.tools(options, payer(caller)));
        }
        if let Some(key) = caller.key_settings() {
            if asked && !key.allows_tool(web::SEARCH_TOOL) {
                return Err(Failure::forbidden("This key may not use web_search.").param("tools"));
            }
            tools.retain(|tool| key.allows_tool(tool.spec().name()));
        }
        // A client's function wins a clash of names.
        tools.retain(|tool| request.client_tools.iter().all(|own| own.name != tool.spec().name()));

        // With MCP servers, the tools are not all known yet.
        let choice = choose(request, &tools).or_else(|failure| has_mcp.then(Default::default).ok_or(failure))?;
        Ok(Toolbox {
            tools,
            choice,
            follows_deleted_turn: false,
            starts_with_outside_text: has_mcp || has_private_base,
            has_web_by_default: !asked && self.settings.hosted_tools == HostedTools::Auto,
        })
    }

    /// A search carries words of the conversation to its provider, so one that holds private text must ask for it.
    pub(super) fn withhold_web(
        &self,
        toolbox: &mut Toolbox,
        request: &RunRequest,
        history: &[Entry],
    ) -> Result<(), Failure> {
        if !toolbox.has_web_by_default
            || !(toolbox.follows_deleted_turn
                || history.iter().any(Entry::has_file)
                || self.services.library.has_given_private_text(history))
        {
            return Ok(());
        }
        toolbox.tools.retain(|tool| ![web::SEARCH_TOOL, web::FETCH_TOOL].contains(&tool.spec().name()));
        if self.mcp_servers.is_empty() {
            toolbox.choice = choose(request, &toolbox.tools)?;
        }
        Ok(())
    }

    /// Whether, after a given transcript, the run may load only the URLs that it has seen.
    pub(super) fn only_seen(&self, toolbox: &Toolbox, history: &[Entry]) -> fn(&[Entry]) -> bool {
        match self.settings.fetch_policy {
            FetchPolicy::Any => |_| false,
            FetchPolicy::Auto
                if !toolbox.starts_with_outside_text
                    && !toolbox.follows_deleted_turn
                    && !web::has_outside_text(history) =>
            {
                web::has_outside_text
            }
            FetchPolicy::Auto | FetchPolicy::Seen | FetchPolicy::Off => |_| true,
        }
    }

    pub(super) async fn add_remote_tools(
        &self,
        caller: &Caller,
        request: &mut RunRequest,
        toolbox: &mut Toolbox,
        approved: &[Approved],
    ) -> Result<Vec<Listing>, Failure> {
        let (mut remote, listings) = self.remote_tools(caller, std::mem::take(&mut request.mcp_servers)).await;
        remote.retain(|tool| request.client_tools.iter().all(|own| own.name != tool.spec().name()));
        remote
            .retain(|tool| request.only_tools.as_ref().is_none_or(|only| only.iter().any(|name| means(name, &**tool))));
        for approval in approved {
            let is_its_tool = |tool: &Arc<dyn Tool>| {
                tool.spec().name() == approval.call.name
                    && identity(&**tool).is_some_and(|own| own.binding == approval.binding)
            };
            if !remote.iter().any(is_its_tool) {
                let message = format!(
                    "The approval '{}' is for a tool that this request lacks. Send the same MCP server again, and check that it is up.",
                    approval.id
                );
                return Err(Failure::invalid("tools", message));
            }
        }
        toolbox.tools.append(&mut remote);
        toolbox.choice = choose(request, &toolbox.tools)?;
        for approval in approved {
            self.spend_approval(&approval.id).await?;
        }
        Ok(listings)
    }

    /// Our tools for an MCP client, which holds a run's place while it uses them.
    pub fn lend_tools(&self, caller: &Caller, base: Binding) -> Result<(Vec<Arc<dyn Tool>>, Permits), Failure> {
        caller.require_trusted("Direct use of the tools")?;
        // We cannot know which URLs the client's model has seen.
        let web = web::Options { search_only: self.settings.fetch_policy == FetchPolicy::Seen, ..Default::default() };
        let web = Some(web).filter(|_| caller.key_settings().is_none_or(|key| key.allows_tool(web::SEARCH_TOOL)));
        Ok((
            self.toolbox(caller, &mut RunRequest { web, base, declares_tools: true, ..RunRequest::default() })?.tools,
            self.permits(caller)?,
        ))
    }
}

fn identity(tool: &dyn Tool) -> Option<RemoteCall> {
    if let Activity::Remote(remote) = tool.activity(&serde_json::Value::Null) { Some(remote) } else { None }
}

fn means(name: &ToolName, tool: &dyn Tool) -> bool {
    let ToolName::Remote { server, name } = name else { return false };
    identity(tool).is_some_and(|own| own.server == *server && name.as_ref().is_none_or(|name| own.name == *name))
}

/// The name, if it is that of one of our own tools.
pub fn own_tool(name: &str) -> Option<&'static str> {
    [web::SEARCH_TOOL, web::FETCH_TOOL].iter().chain(knowledge::TOOL_NAMES).find(|own| **own == name).copied()
}

pub fn payer(caller: &Caller) -> Payer {
    Payer { owner: caller.owner.clone(), upstream_key: caller.upstream_key.clone(), is_trusted: caller.is_trusted() }
}

fn choose(request: &RunRequest, tools: &[Arc<dyn Tool>]) -> Result<agent::ToolChoice, Failure> {
    let offered: Vec<_> = tools
        .iter()
        .map(|tool| tool.spec().name())
        .chain(request.client_tools.iter().map(|tool| tool.name.as_str()))
        .collect();
    let name = match &request.tool_choice {
        ToolChoice::Auto => return Ok(agent::ToolChoice::Auto),
        ToolChoice::None => return Ok(agent::ToolChoice::None),
        ToolChoice::Required if offered.is_empty() => {
            return Err(Failure::invalid("tool_choice", "A tool call is required, but the request has no tools."));
        }
        ToolChoice::Required => return Ok(agent::ToolChoice::Required),
        ToolChoice::Named(ToolName::Web) => web::SEARCH_TOOL,
        ToolChoice::Named(ToolName::Knowledge) => knowledge::SEARCH_TOOL,
        ToolChoice::Named(ToolName::Client(name)) => name,
        ToolChoice::Named(ToolName::Remote { name: None, .. }) => return Ok(agent::ToolChoice::Required),
        ToolChoice::Named(ToolName::Remote { server, name: Some(name) }) => &mcp::tool_name(server, name),
    };
    if !offered.contains(&name) {
        return Err(Failure::invalid(
            "tool_choice",
            format!("The tool '{}' is chosen, but is not among the request's tools.", text::one_line(name, 100)),
        ));
    }
    Ok(agent::ToolChoice::Named(name.to_owned()))
}
