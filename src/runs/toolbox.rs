//! Which of our tools a run gets.

use std::sync::Arc;

use serde_json::json;

use super::{FetchPolicy, HostedTools, RunRequest, Runs, ToolChoice, ToolName};
use crate::access::Caller;
use crate::agent::{self, Activity, Gate, Tool};
use crate::failure::Failure;
use crate::knowledge::{self, Binding, Bound};
use crate::transcript::{Assistant, Entry, Part, ToolCall, ToolResult};
use crate::web::{self, OnlySeenUrls, Payer};
use crate::{ids, text};

#[derive(Default)]
pub(super) struct Toolbox {
    pub tools: Vec<Arc<dyn Tool>>,
    pub choice: agent::ToolChoice,
    pub gate: Option<Box<dyn Gate>>,
    pub only_seen: bool,
}

impl Runs {
    /// The base that a caller asks for, if the caller may have it.
    pub fn bind(&self, caller: &Caller, binding: &Binding) -> Result<Option<Bound>, Failure> {
        let Some(bound) = self.services.library.bind(binding)? else { return Ok(None) };
        let name = &bound.base.settings.name;
        if caller.pinned().is_none() && caller.rules().is_some_and(|rules| !rules.allows_base(name)) {
            let refusal =
                Failure::forbidden(format!("This key may not use the knowledge base '{}'.", text::one_line(name, 200)));
            return if *binding == Binding::Default { Ok(None) } else { Err(refusal) };
        }
        if bound.is_private {
            caller.require_operators("This private knowledge base")?;
        }
        Ok(Some(bound))
    }

    pub(super) fn toolbox(&self, caller: &Caller, request: &mut RunRequest) -> Result<Toolbox, Failure> {
        let only = request.only_tools.take();
        let is_listed = |name: &ToolName| only.as_ref().is_none_or(|only| only.contains(name));
        request.client_tools.retain(|tool| is_listed(&ToolName::Client(tool.name.clone())));
        let bound = self.bind(caller, &request.base)?;
        let only_seen = match self.settings.fetch_policy {
            FetchPolicy::Auto => bound.as_ref().is_some_and(|bound| bound.is_private),
            FetchPolicy::Any => false,
            FetchPolicy::Seen | FetchPolicy::Off => true,
        };

        let mut tools = Vec::new();
        if let Some(bound) = bound.filter(|_| is_listed(&ToolName::Knowledge)) {
            tools.extend(knowledge::tools(&bound.base, request.max_passages));
        }
        let unasked = match self.settings.hosted_tools {
            HostedTools::Auto => !request.declares_tools,
            HostedTools::Always => true,
            HostedTools::Requested => false,
        };
        let asked = request.web.is_some();
        if (asked || unasked) && is_listed(&ToolName::Web) && caller.pinned().is_none() {
            let mut options = request.web.take().unwrap_or_default();
            options.search_only |= self.settings.fetch_policy == FetchPolicy::Off;
            tools.extend(self.services.web.tools(options, payer(caller)));
        }
        if let Some(rules) = caller.rules() {
            if asked && !rules.allows_tool(web::SEARCH_TOOL) {
                return Err(Failure::forbidden("This key may not use web_search.").param("tools"));
            }
            tools.retain(|tool| rules.allows_tool(tool.spec().name()));
        }
        // A client's function wins a clash of names.
        tools.retain(|tool| request.client_tools.iter().all(|own| own.name != tool.spec().name()));

        let names = || {
            tools
                .iter()
                .map(|tool| tool.spec().name())
                .chain(request.client_tools.iter().map(|tool| tool.name.as_str()))
        };
        let choice = choose(&request.tool_choice, &names().collect::<Vec<_>>())?;
        Ok(Toolbox { tools, choice, gate: only_seen.then(|| Box::new(OnlySeenUrls) as Box<dyn Gate>), only_seen })
    }
}

pub fn payer(caller: &Caller) -> Payer {
    Payer {
        owner: caller.owner.clone(),
        upstream_key: caller.upstream_key.clone(),
        may_use_operators_keys: caller.may_use_operators(),
    }
}

fn choose(choice: &ToolChoice, offered: &[&str]) -> Result<agent::ToolChoice, Failure> {
    let name = match choice {
        ToolChoice::Auto => return Ok(agent::ToolChoice::Auto),
        ToolChoice::None => return Ok(agent::ToolChoice::None),
        ToolChoice::Required if offered.is_empty() => {
            return Err(Failure::invalid("tool_choice", "A tool call is required, but the request has no tools."));
        }
        ToolChoice::Required => return Ok(agent::ToolChoice::Required),
        ToolChoice::Named(ToolName::Web) => web::SEARCH_TOOL,
        ToolChoice::Named(ToolName::Knowledge) => knowledge::SEARCH_TOOL,
        ToolChoice::Named(ToolName::Client(name)) => name,
    };
    if !offered.contains(&name) {
        return Err(Failure::invalid(
            "tool_choice",
            format!("The tool '{}' is chosen, but is not among the request's tools.", text::one_line(name, 100)),
        ));
    }
    Ok(agent::ToolChoice::Named(name.to_owned()))
}

/// Entries for a call of ours that a client replays without its result.
///
/// It stays a call: a model that is shown its searches as prose starts to write them as prose.
pub fn recall(activity: &Activity, position: usize) -> Vec<Entry> {
    let (name, arguments) = match activity {
        Activity::Search { query } => (web::SEARCH_TOOL, json!({"query": query})),
        Activity::PassageSearch { query } => (knowledge::SEARCH_TOOL, json!({"query": query})),
        Activity::OpenPage { url } => (web::FETCH_TOOL, json!({"url": url})),
        Activity::FindInPage { url, pattern } => (web::FETCH_TOOL, json!({"url": url, "find": pattern})),
    };
    // The same on every turn, so that the upstream's prompt cache still hits.
    let id = ids::digest(format!("{position} {arguments}"))[..9].to_owned();
    let call = ToolCall { id, name: name.into(), arguments: arguments.to_string(), extra_content: None };
    let result = ToolResult::new(
        &call.id,
        vec![Part::Note("(The result is no longer kept. Call again if you need it.)".into())],
    );
    vec![Entry::Assistant(Assistant { calls: vec![call], ..Assistant::default() }), Entry::ToolResult(result)]
}
