//! Stage 3: everything that the loop needs, now that the history is known.

use futures_util::FutureExt;

use super::admission::{Admitted, Setup, check_extractive};
use super::history::History;
use super::services::Services;
use super::settings::FetchPolicy;
use super::tools::{ToolRegistry, Toolbox, add_loaded_tools};
use crate::agent::{Compacting, Format, Goal, Limits, Plan};
use crate::tools::knowledge;
use crate::tools::web::{self, OnlySeenUrls};
use crate::transcript::Entry;
use crate::util::failure::Failure;
use crate::util::strategy::Strategy;

pub async fn plan(
    Services { settings, models, tools, storage, workers, .. }: &Services,
    admitted: &Admitted,
    setup: Box<Setup>,
    mut history: History,
) -> Result<Plan, Failure> {
    let Admitted { caller, model_name, .. } = admitted;
    let Setup { mut request, candidates, mut strategy, mut toolbox } = *setup;
    let loaded_tools = add_loaded_tools(&mut request, std::mem::take(&mut history.tools))?;
    if !loaded_tools.is_empty() && !candidates.is_empty() {
        // Only a model that is offered the caller's tools can call them.
        strategy = Strategy::Agent;
        toolbox.tools.retain(|tool| request.client_tool(tool.spec().name()).is_none());
    }
    let may_compact = request.goal == Goal::Compact || request.compact_threshold.is_some();
    let has_private_text = (toolbox.has_web_by_default || may_compact) && may_hold_private_text(&history, tools);
    // A web search sends words of the conversation to its provider. So one that holds private text gets the web tools
    // only if the request asks for them, as does one with tools of its own.
    if toolbox.has_web_by_default && (has_private_text || !loaded_tools.is_empty()) {
        toolbox.remove_web_tools();
    }
    let has_model = !candidates.is_empty();
    if !has_model {
        check_extractive(&request, &toolbox)?;
    } else if strategy == Strategy::Direct {
        // The search comes before the first step, which would otherwise check these.
        models.verify_token(caller, Some(model_name)).await?;
        models.check_quota(caller).await?;
    }

    let mut format = None;
    if let Some(wanted) = request.format.take() {
        if wanted.schema.is_some() {
            models.verify_token(caller, Some(model_name)).await?;
        }
        format = Some(Box::pin(admitted.in_time(Format::new(wanted, workers.clone()))).await?);
    }

    let mut listings = Vec::new();
    let gets_operators_servers = tools.mcp_servers.has_operators() && strategy != Strategy::Direct;
    if !history.approved.is_empty() && matches!(request.goal, Goal::Compact | Goal::TakeInput) {
        return Err(Failure::invalid("input", "An approved call runs only in a request that generates an answer."));
    }
    let has_mcp = gets_operators_servers || !request.mcp_servers.is_empty() || !history.approved.is_empty();
    if has_mcp && matches!(request.goal, Goal::Answer | Goal::Count) {
        models.verify_token(caller, Some(model_name)).await?;
        let connecting = tools.mcp_servers.connect(caller, std::mem::take(&mut request.mcp_servers));
        let mcp_tools;
        (mcp_tools, listings) = Box::pin(admitted.in_time(connecting.map(Ok))).await?;
        toolbox.add_mcp_tools(mcp_tools, &request, &history.approved)?;
    }
    if matches!(request.goal, Goal::Answer | Goal::Count) {
        toolbox.resolve_choice(&request)?;
    }
    let hidden_tools = toolbox.hide_deferred(&request, &history.transcript, workers);
    // An approval works once, so it is spent after everything else that could refuse the request.
    if !history.approved.is_empty() && request.goal == Goal::Answer {
        models.check_quota(caller).await?;
        Box::pin(storage.spend_approvals(&history.approved)).await?;
    }

    let restricts_urls = url_rule(settings.fetch_policy, &toolbox, &history);
    let key = caller.key_settings();
    let about_base = toolbox
        .base
        .as_ref()
        .and_then(|base| base.description.as_ref())
        .map(|about| format!("The knowledge base holds: {about}"));
    let instructions =
        [about_base, settings.instructions.clone(), key.and_then(|key| key.instructions.clone()), request.instructions];
    let instructions = Vec::from_iter(instructions.into_iter().flatten());
    Ok(Plan {
        goal: request.goal,
        cites_unmarked: settings.cites_unmarked && has_model,
        judge: has_model.then(|| models.open_judge(caller, admitted.span.as_ref())).flatten(),
        models: candidates,
        strategy,
        search_tool: toolbox.search_tool(),
        transcript: history.transcript,
        gate: Some(Box::new(OnlySeenUrls { restricts_urls, instructions: instructions.clone() })),
        instructions,
        tools: toolbox.tools,
        client_tools: request.client_tools,
        hidden_tools,
        workers: Some(workers.clone()),
        compacting: Compacting { threshold: request.compact_threshold, has_private_text, loaded_tools },
        approved: history.approved,
        listings,
        tool_choice: toolbox.choice,
        format,
        options: request.options,
        started: admitted.started,
        limits: Limits {
            steps: key.and_then(|key| key.steps).unwrap_or(settings.max_steps),
            tokens: settings.max_tokens,
            time: settings.max_time,
            allows_overtime: request.allows_overtime,
            output_tokens: request.max_output_tokens,
            tool_calls: request.max_tool_calls,
        },
        may_truncate: request.may_truncate,
        restricts_urls,
        reports_skipped_calls: false,
        debug: request.debug,
    })
}

fn may_hold_private_text(History { transcript, has_deleted_turn, .. }: &History, tools: &ToolRegistry) -> bool {
    let is_private =
        |entry: &Entry| entry.has_file() || entry.compaction().is_some_and(|compaction| compaction.has_private_text);
    *has_deleted_turn || transcript.iter().any(is_private) || knowledge::has_private_text(transcript, &tools.library)
}

/// A test of whether, after a given transcript, the run may load only URLs that it has seen.
///
/// Text from outside could tell the model to put private data into a URL of the attacker's.
fn url_rule(policy: FetchPolicy, toolbox: &Toolbox, history: &History) -> fn(&[Entry]) -> bool {
    let has_outside_text =
        || toolbox.starts_with_outside_text || history.has_deleted_turn || web::has_outside_text(&history.transcript);
    match policy {
        FetchPolicy::Any => |_| false,
        FetchPolicy::Auto if !has_outside_text() => web::has_outside_text,
        FetchPolicy::Auto | FetchPolicy::Seen | FetchPolicy::Off => |_| true,
    }
}
