//! The body of a Messages request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::messages::{Message, awaits_results_without_thinking, messages};
use crate::transcript::ToolDeclaration;
use crate::upstream::catalog::Thinking;
use crate::upstream::model::{Choice, ModelInput};
use crate::upstream::protocol::{Target, set_fields};

/// `max_tokens` is required. This is sent for a model whose own limit is not listed.
const USUAL_MAX_TOKENS: u64 = 8192;
const MIN_THINKING_BUDGET: u64 = 1024;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[SystemText<'a>; 1]>,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(flatten)]
    options: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct SystemText<'a> {
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Cow<'a, Value>,
}

pub fn body(target: &Target, input: &ModelInput) -> serde_json::Result<Vec<u8>> {
    let (asked, (tools, choice)) = (input.options, target.tools(input));
    let (messages, max_tokens) = (messages(target, input), max_tokens(target, input));
    let thinking = thinking(target, asked.effort.as_deref(), max_tokens, &messages);
    let is_adaptive = thinking.as_ref().is_some_and(|thinking| thinking["type"] == "adaptive");
    let effort =
        asked.effort.as_deref().filter(|_| is_adaptive).map(|effort| if effort == "minimal" { "low" } else { effort });
    let schema = target.format(input).and_then(|format| format.schema.as_ref()).filter(|_| target.accepts("format"));
    let output_config = [
        ("effort", effort.map(Value::from)),
        ("format", schema.map(|schema| json!({"type": "json_schema", "schema": schema}))),
    ];
    let output_config: Map<_, _> =
        output_config.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
    let one_call_at_a_time =
        asked.parallel_tool_calls == Some(false) && !tools.is_empty() && target.accepts("tool_choice");
    // One mark follows the end of the conversation. The other lets conversations share the tools and the system message.
    let cache_control = target.accepts("cache_control").then(|| json!({"type": "ephemeral"}));
    let fields = [
        ("cache_control", cache_control.clone()),
        ("temperature", asked.temperature.map(Value::from)),
        ("top_p", asked.top_p.map(Value::from)),
        ("stop_sequences", (!asked.stop.is_empty()).then(|| asked.stop.clone().into())),
        ("tool_choice", tool_choice(choice, one_call_at_a_time)),
        ("thinking", thinking),
        ("output_config", (!output_config.is_empty()).then_some(output_config.into())),
    ];
    serde_json::to_vec(&Body {
        model: target.model,
        stream: true,
        max_tokens,
        system: (!input.system.is_empty()).then_some([SystemText { text: input.system, cache_control }]),
        messages,
        tools: tools.into_iter().map(tool).collect(),
        options: set_fields(fields, input),
    })
}

/// Unasked, it leaves most of the window to the prompt, as some servers refuse a request if both together do not fit.
fn max_tokens(target: &Target, input: &ModelInput) -> u64 {
    let most = target.facts.max_output_tokens;
    match input.max_tokens {
        Some(asked) => most.map_or(asked, |most| asked.min(most)),
        None => most.unwrap_or(USUAL_MAX_TOKENS).min(target.facts.window.map_or(u64::MAX, |window| window.div_ceil(4))),
    }
}

/// With no effort, a model thinks or not as it does by default.
fn thinking(target: &Target, effort: Option<&str>, max_tokens: u64, messages: &[Message]) -> Option<Value> {
    let mut thinking = match effort {
        None if target.facts.thinking != Thinking::Always || !target.accepts("adaptive") => return None,
        Some("none") => return Some(json!({"type": "disabled"})),
        Some(effort) if target.facts.thinking == Thinking::ByBudget || !target.accepts("adaptive") => {
            // Such a model refuses to start thinking in the middle of its turn.
            let budget = budget(effort, max_tokens).filter(|_| !awaits_results_without_thinking(messages))?;
            json!({"type": "enabled", "budget_tokens": budget})
        }
        _ => json!({"type": "adaptive", "display": "summarized"}),
    };
    if target.dialect.drops_stale_thinking && target.accepts("block_binding") {
        thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    }
    Some(thinking)
}

/// `None` if the reply has no room for the least thinking that can be asked for.
fn budget(effort: &str, max_tokens: u64) -> Option<u64> {
    let wanted = match effort {
        "minimal" => MIN_THINKING_BUDGET,
        "low" => 2048,
        "medium" => 8192,
        "high" => 16_384,
        _ => 32_768,
    };
    Some(wanted.min(max_tokens - max_tokens / 4).max(MIN_THINKING_BUDGET)).filter(|budget| *budget < max_tokens)
}

fn tool_choice(choice: Choice, one_call_at_a_time: bool) -> Option<Value> {
    let mut choice = match choice {
        Choice::None => return Some(json!({"type": "none"})),
        Choice::Auto | Choice::Hidden => one_call_at_a_time.then(|| json!({"type": "auto"}))?,
        Choice::Required => json!({"type": "any"}),
        Choice::Named(name) => json!({"type": "tool", "name": name}),
    };
    if one_call_at_a_time {
        choice["disable_parallel_tool_use"] = true.into();
    }
    Some(choice)
}

fn tool(declared: &ToolDeclaration) -> Tool<'_> {
    let mut input_schema = Cow::Borrowed(&declared.parameters);
    // Other protocols take an object for granted.
    if input_schema.as_object().is_some_and(|schema| !schema.contains_key("type")) {
        input_schema.to_mut()["type"] = "object".into();
    }
    Tool { name: &declared.name, description: &declared.description, input_schema }
}
