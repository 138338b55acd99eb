//! The fields of a Response that repeat its request, in the forms that strict clients require.

use serde_json::{Value, json};

use crate::runs::RunRequest;
use crate::upstream::JsonFormat;
use crate::util::failure::Failure;
use crate::wire::responses::Field;

pub fn fields(
    body: &Field,
    run: &RunRequest,
    tools: Vec<Value>,
    conversation: Option<&str>,
) -> Result<String, Failure> {
    let options = &run.options;
    // A hint that we ignore is left out rather than refused if its value is unknown.
    let hint = |holder: Option<Field>, name, words: &[&'static str]| {
        holder.and_then(|holder| holder.word(name, words).ok()?)
    };
    let mut text = json!({"format": format(run.format.as_ref())});
    if let Some(verbosity) = hint(body.get("text"), "verbosity", &["low", "medium", "high"]) {
        text["verbosity"] = verbosity.into();
    }
    let tool_choice = body.get("tool_choice").map_or("auto".into(), |choice| match choice.value {
        Value::String(word) => word.trim().to_lowercase().into(),
        // OpenAI's schema knows the choice of web search by its older name only.
        object if object["type"].as_str().is_some_and(|kind| kind.starts_with("web_search")) => {
            json!({"type": "web_search_preview"})
        }
        object => object.clone(),
    });
    let mut echo = json!({
        "instructions": body.text("instructions")?,
        "metadata": metadata(body)?,
        "tools": tools,
        "tool_choice": tool_choice,
        "parallel_tool_calls": options.parallel_tool_calls.unwrap_or(true),
        "temperature": options.temperature.unwrap_or(1.0),
        "top_p": options.top_p.unwrap_or(1.0),
        "presence_penalty": options.presence_penalty.unwrap_or(0.0),
        "frequency_penalty": options.frequency_penalty.unwrap_or(0.0),
        "top_logprobs": body.count("top_logprobs", 0..=20)?.unwrap_or(0),
        "max_output_tokens": run.max_output_tokens,
        "max_tool_calls": run.max_tool_calls,
        "previous_response_id": body.name("previous_response_id")?,
        "reasoning": {"effort": options.effort, "summary": hint(body.get("reasoning"), "summary", &["auto", "concise", "detailed"])},
        "text": text,
        "truncation": if run.may_truncate { "auto" } else { "disabled" },
        "service_tier": "default",
        "safety_identifier": body.text("safety_identifier")?.map(|id| crate::util::text::clip(id, 64)),
        "prompt_cache_key": body.text("prompt_cache_key")?,
    });
    let retention = hint(Some(body.clone()), "prompt_cache_retention", &["in_memory", "24h"]);
    let optional = [
        ("user", body.text("user")?.map(Value::from)),
        ("prompt_cache_retention", retention.map(Value::from)),
        ("conversation", conversation.map(|id| json!({"id": id}))),
    ];
    for (name, value) in optional.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        echo[name] = value;
    }
    let object = echo.to_string();
    Ok(object[1..object.len() - 1].to_owned())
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
