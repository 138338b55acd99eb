//! The fields of a Response that repeat its request, in the forms that strict clients require.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::upstream::JsonFormat;
use crate::util::failure::Failure;
use crate::util::json::to_raw;
use crate::util::text;
use crate::wire::field::Field;
use crate::wire::input::TurnInput;
use crate::wire::request::RunRequest;

#[derive(Serialize, JsonSchema)]
pub struct Echo {
    instructions: Option<String>,
    metadata: Value,
    tools: Box<RawValue>,
    tool_choice: Value,
    parallel_tool_calls: bool,
    temperature: f64,
    top_p: f64,
    presence_penalty: f64,
    frequency_penalty: f64,
    top_logprobs: u64,
    max_output_tokens: Option<u64>,
    max_tool_calls: Option<u64>,
    previous_response_id: Option<String>,
    reasoning: Reasoning,
    text: Text,
    truncation: &'static str,
    service_tier: &'static str,
    safety_identifier: Option<String>,
    prompt_cache_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_retention: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conversation: Option<Conversation>,
}

#[derive(Serialize, JsonSchema)]
struct Reasoning {
    effort: Option<String>,
    summary: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
struct Text {
    format: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verbosity: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
struct Conversation {
    id: String,
}

impl Echo {
    pub fn new(body: &Field, run: &RunRequest, input: &TurnInput, tools: &[Value]) -> Result<Self, Failure> {
        let sampling = &run.options;
        let owned = |name| body.text(name).map(|text| text.map(str::to_owned));
        // A hint that we ignore is left out rather than refused if its value is unknown.
        let hint = |holder: Option<Field>, name, words: &[&'static str]| holder?.word(name, words).ok()?;
        Ok(Self {
            instructions: owned("instructions")?,
            metadata: metadata(body)?,
            tools: to_raw(&tools),
            tool_choice: body.get("tool_choice").map_or("auto".into(), |choice| tool_choice(choice.value)),
            parallel_tool_calls: sampling.parallel_tool_calls.unwrap_or(true),
            temperature: sampling.temperature.unwrap_or(1.0),
            top_p: sampling.top_p.unwrap_or(1.0),
            presence_penalty: sampling.presence_penalty.unwrap_or(0.0),
            frequency_penalty: sampling.frequency_penalty.unwrap_or(0.0),
            top_logprobs: body.count("top_logprobs", 0..=20)?.unwrap_or(0),
            max_output_tokens: run.max_output_tokens,
            max_tool_calls: run.max_tool_calls,
            previous_response_id: input.previous_response_id.clone(),
            reasoning: Reasoning {
                effort: sampling.effort.clone(),
                summary: hint(body.get("reasoning"), "summary", &["auto", "concise", "detailed"]),
            },
            text: Text {
                format: to_raw(&format(run.format.as_ref())),
                verbosity: hint(body.get("text"), "verbosity", &["low", "medium", "high"]),
            },
            truncation: if run.may_truncate { "auto" } else { "disabled" },
            service_tier: "default",
            safety_identifier: body.text("safety_identifier")?.map(|id| text::clip(id, 64).to_owned()),
            prompt_cache_key: owned("prompt_cache_key")?,
            user: owned("user")?,
            prompt_cache_retention: hint(Some(body.clone()), "prompt_cache_retention", &["in_memory", "24h"]),
            conversation: input.conversation.clone().map(|id| Conversation { id }),
        })
    }
}

fn tool_choice(sent: &Value) -> Value {
    match sent {
        Value::String(word) => word.trim().to_lowercase().into(),
        // OpenAI's schema knows the choice of web search by its older name only.
        object if object["type"].as_str().is_some_and(|kind| kind.starts_with("web_search")) => {
            json!({"type": "web_search_preview"})
        }
        object => object.clone(),
    }
}

fn format(format: Option<&JsonFormat>) -> Value {
    match format {
        None => json!({"type": "text"}),
        Some(JsonFormat { schema: None, .. }) => json!({"type": "json_object"}),
        Some(JsonFormat { name, description, schema, strict }) => {
            json!({"type": "json_schema", "name": name, "description": description.as_deref().unwrap_or_default(), "schema": schema, "strict": strict})
        }
    }
}

/// At most 16 pairs of text, with OpenAI's limits on their lengths.
pub fn metadata(body: &Field) -> Result<Value, Failure> {
    let Some(field) = body.object("metadata")? else { return Ok(json!({})) };
    let pairs = field.value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let pairs: serde_json::Map<_, _> = pairs.map(|(key, value)| (key.clone(), value.clone())).collect();
    let fits = |(key, value): (&String, &Value)| {
        key.chars().count() <= 64 && value.as_str().is_some_and(|text| text.chars().count() <= 512)
    };
    if pairs.len() > 16 || !pairs.iter().all(fits) {
        return Err(field.refuse("takes at most 16 keys of up to 64 characters, each with a string of up to 512"));
    }
    Ok(pairs.into())
}
