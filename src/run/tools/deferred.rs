//! The client's tools that a conversation has loaded, and the tools that stay hidden until a search finds them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::toolbox::{Toolbox, mcp_identity};
use crate::agent;
use crate::tools::mcp;
use crate::tools::tool_search::{self, DeferredTool, ToolSearch};
use crate::transcript::{self, ClientTool, ClientToolKind, Entry};
use crate::util::failure::Failure;
use crate::util::isolate::Workers;
use crate::wire::{RunRequest, ToolName};

const MAX_CLIENT_TOOLS: usize = 4000;

/// Adds `loaded` to the request's own client tools, and returns one of each. The request's definition of a name wins,
/// and otherwise the latest. A tool that has once been found stays found.
pub fn add_loaded_tools(
    request: &mut RunRequest,
    loaded: Vec<Arc<ClientTool>>,
) -> Result<Vec<Arc<ClientTool>>, Failure> {
    if loaded.is_empty() {
        return Ok(loaded);
    }
    let loaded = latest_of_each(loaded);
    let is_allowed = |tool: &&Arc<ClientTool>| {
        request.only_tools.as_ref().is_none_or(|only| only.contains(&ToolName::Client(tool.flat_name().into())))
    };
    let own: HashSet<_> = request.client_tools.iter().map(|tool| tool.flat_name()).collect();
    let found: HashSet<_> = loaded.iter().filter(|tool| !tool.is_deferred).map(|tool| tool.flat_name()).collect();
    let more: Vec<_> =
        loaded.iter().filter(|tool| !own.contains(tool.flat_name())).filter(is_allowed).cloned().collect();
    for tool in request.client_tools.iter_mut().filter(|tool| tool.is_deferred && found.contains(tool.flat_name())) {
        Arc::make_mut(tool).is_deferred = false;
    }
    request.client_tools.extend(more);
    if request.client_tools.len() > MAX_CLIENT_TOOLS {
        return Err(Failure::invalid(
            "input",
            format!("The conversation has loaded more than {MAX_CLIENT_TOOLS} tools."),
        ));
    }
    Ok(loaded)
}

fn latest_of_each(tools: Vec<Arc<ClientTool>>) -> Vec<Arc<ClientTool>> {
    let (mut positions, mut latest) = (HashMap::new(), Vec::<Arc<ClientTool>>::new());
    for mut tool in tools {
        let at = *positions.entry(tool.flat_name().to_owned()).or_insert(latest.len());
        match latest.get_mut(at) {
            Some(earlier) => {
                if tool.is_deferred && !earlier.is_deferred {
                    Arc::make_mut(&mut tool).is_deferred = false;
                }
                *earlier = tool;
            }
            None => latest.push(tool),
        }
    }
    latest
}

impl Toolbox {
    /// The names of the deferred tools that have not been found. If the request wants us to search them, adds that tool.
    pub fn hide_deferred(&mut self, request: &RunRequest, history: &[Entry], workers: &Workers) -> HashSet<String> {
        if !request.has_tool_search() {
            return HashSet::new();
        }
        let groups: HashMap<_, _> = request.tool_groups.iter().map(|group| (group.name.as_str(), group)).collect();
        let group = |name: &str| groups.get(name).copied().cloned();
        let clients = request.client_tools.iter().filter(|tool| tool.is_deferred).map(|tool| DeferredTool {
            declaration: tool.declaration.clone(),
            name: tool.name.clone(),
            group: tool.namespace.as_deref().and_then(group),
            is_custom: tool.kind == ClientToolKind::Custom,
            is_strict: tool.is_strict,
        });
        // A client's own search knows nothing of an MCP server's tools, so only ours can hide those.
        let is_hosted = request.hosts_tool_search && request.client_tool(tool_search::NAME).is_none();
        let remote = self.tools.iter().filter(|_| is_hosted).filter_map(|tool| {
            let (remote, declaration) = (mcp_identity(&**tool)?, tool.spec().declaration.clone());
            let group = Some(group(&mcp::namespace(&remote.server))?);
            Some(DeferredTool { declaration, name: remote.name, group, is_custom: false, is_strict: false })
        });
        let deferred: Vec<_> = clients.chain(remote).collect();
        let mut hidden: HashSet<_> = deferred.iter().map(|tool| tool.declaration.name.clone()).collect();
        let forced = if let agent::ToolChoice::Named(name) = &self.choice { Some(name) } else { None };
        for name in transcript::found_tools(history).chain(forced) {
            hidden.remove(name);
        }
        if is_hosted && !deferred.is_empty() {
            self.tools.push(Arc::new(ToolSearch::new(deferred, workers.clone())));
        }
        hidden
    }
}
