//! The body of a Chat Completions request.

use serde::Serialize;
use serde_json::{Value, json};

use super::TOKEN_LIMIT;
use super::messages::{Message, messages};
use crate::upstream::dialect::Caching;
use crate::upstream::model::{Choice, JsonFormat, ModelInput};
use crate::upstream::protocol::{Target, set_fields};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<'a>>,
    #[serde(flatten)]
    options: serde_json::Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a> {
    function: Declared<'a>,
}

#[derive(Serialize)]
struct Declared<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

pub fn body(target: &Target, input: &ModelInput) -> serde_json::Result<Vec<u8>> {
    let (tools, choice) = target.tools(input);
    let tools: Vec<_> = tools
        .into_iter()
        .map(|tool| Declared { name: &tool.name, description: &tool.description, parameters: &tool.parameters })
        .map(|function| Function { function })
        .collect();
    let (messages, options) =
        (messages(target, input, !tools.is_empty()), options(target, input, choice, !tools.is_empty()));
    serde_json::to_vec(&Body { model: target.model, stream: true, messages, tools, options })
}

fn options(target: &Target, input: &ModelInput, choice: Choice, has_tools: bool) -> serde_json::Map<String, Value> {
    let (dialect, asked) = (target.dialect, input.options);
    let token_field = match dialect.completion_tokens == target.accepts(TOKEN_LIMIT) {
        true => "max_completion_tokens",
        false => "max_tokens",
    };
    let effort = match dialect.nested_effort {
        true => ("reasoning", asked.effort.as_ref().map(|effort| json!({"effort": effort}))),
        false => ("reasoning_effort", asked.effort.as_deref().map(Value::from)),
    };
    let tool_choice = match choice {
        Choice::Auto | Choice::Hidden => None,
        Choice::None => Some("none".into()),
        Choice::Required => dialect.required.map(Value::from),
        Choice::Named(name) => Some(json!({"type": "function", "function": {"name": name}})),
    };
    let counts_usage = dialect.takes_stream_options && target.accepts("stream_options");
    let parallel = asked.parallel_tool_calls.filter(|_| has_tools && target.accepts("parallel_tool_calls"));
    let format = target.format(input).filter(|_| target.accepts("response_format"));
    let fields = [
        ("stream_options", counts_usage.then(|| json!({"include_usage": true}))),
        (token_field, input.max_tokens.map(Value::from)),
        ("temperature", asked.temperature.map(Value::from)),
        ("top_p", asked.top_p.map(Value::from)),
        ("presence_penalty", asked.presence_penalty.map(Value::from)),
        ("frequency_penalty", asked.frequency_penalty.map(Value::from)),
        effort,
        ("stop", (!asked.stop.is_empty()).then(|| asked.stop.clone().into())),
        (dialect.seed_field, asked.seed.map(Value::from)),
        ("tool_choice", tool_choice),
        ("parallel_tool_calls", parallel.map(Value::from)),
        ("response_format", format.map(|format| response_format(format, dialect.takes_json_schema))),
        caching(target, input),
    ];
    set_fields(fields, input)
}

fn response_format(format: &JsonFormat, takes_json_schema: bool) -> Value {
    match &format.schema {
        Some(schema) if takes_json_schema => json!({
            "type": "json_schema",
            "json_schema": {"name": format.name, "schema": schema, "strict": format.strict},
        }),
        _ => json!({"type": "json_object"}),
    }
}

/// The field that asks for the prompt to be cached.
fn caching(target: &Target, input: &ModelInput) -> (&'static str, Option<Value>) {
    if target.dialect.caching == Caching::ProviderOptions {
        let mut options = input.options.provider_options.clone().unwrap_or_else(|| json!({}));
        if let Some(all) = options.as_object_mut()
            && let Some(gateway) = all.entry("gateway").or_insert_with(|| json!({})).as_object_mut()
        {
            gateway.entry("caching").or_insert_with(|| "auto".into());
        }
        return ("providerOptions", Some(options));
    }
    let is_asked = target.dialect.caching == Caching::CacheControl
        && target.model.to_ascii_lowercase().contains("claude")
        && target.accepts("cache_control");
    ("cache_control", is_asked.then(|| json!({"type": "ephemeral"})))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::ToolDeclaration;
    use crate::transcript::{Assistant, Entry, ToolCall};
    use crate::upstream::Dialect;
    use crate::upstream::model::Sampling;

    fn body(dialect: &str, tool_choice: Choice) -> Value {
        let tool = ToolDeclaration { name: "f".into(), description: "d".into(), parameters: json!({}) };
        let calls =
            vec![ToolCall { id: "a".into(), name: "f".into(), arguments: "{\"cut".into(), extra_content: None }];
        let input = ModelInput {
            system: "s",
            entries: &[Entry::Assistant(Assistant { calls, ..Assistant::default() })],
            closing_note: None,
            tools: &[&tool],
            tool_choice,
            format: Some(&JsonFormat { schema: Some(json!({})), ..JsonFormat::default() }),
            max_tokens: Some(9),
            options: &Sampling { effort: Some("low".into()), seed: Some(7), ..Sampling::default() },
            has_fallback: false,
        };
        let dialect = Dialect::named(dialect).unwrap();
        let target = Target { model: "claude", dialect, facts: Default::default(), refused_fields: &[], issuer: None };
        serde_json::from_slice(&super::body(&target, &input).unwrap()).unwrap()
    }

    #[test]
    fn each_upstream_gets_its_exceptions() {
        let signature = "/messages/1/tool_calls/0/extra_content/google/thought_signature";
        let cases = [
            ("generic", Choice::Auto, "/messages/1/tool_calls/0/function/arguments", json!("{}")),
            ("generic", Choice::Auto, "/response_format", Value::Null),
            ("generic", Choice::None, "/response_format/type", json!("json_schema")),
            ("generic", Choice::None, "/tool_choice", json!("none")),
            ("openai", Choice::Auto, "/max_completion_tokens", json!(9)),
            ("openai", Choice::Auto, "/response_format/type", json!("json_schema")),
            ("gateway", Choice::Auto, "/providerOptions/gateway/caching", json!("auto")),
            ("openrouter", Choice::Auto, "/reasoning/effort", json!("low")),
            ("deepseek", Choice::Required, "/tool_choice", Value::Null),
            ("deepseek", Choice::None, "/response_format/type", json!("json_object")),
            ("deepseek", Choice::Auto, "/messages/1/reasoning_content", json!("")),
            ("gemini", Choice::Auto, signature, json!("skip_thought_signature_validator")),
            ("mistral", Choice::Required, "/tool_choice", json!("any")),
            ("mistral", Choice::Auto, "/stream_options", Value::Null),
            ("mistral", Choice::Auto, "/random_seed", json!(7)),
            ("mistral", Choice::Auto, "/seed", Value::Null),
            ("openrouter", Choice::Auto, "/cache_control/type", json!("ephemeral")),
            ("generic", Choice::Auto, "/cache_control", Value::Null),
            ("azure", Choice::Auto, "/max_completion_tokens", json!(9)),
            ("ollama", Choice::None, "/tools", Value::Null),
            ("groq", Choice::None, "/tool_choice", Value::Null),
        ];
        for (dialect, choice, pointer, expected) in cases {
            assert_eq!(
                body(dialect, choice).pointer(pointer).unwrap_or(&Value::Null),
                &expected,
                "{dialect} {pointer}"
            );
        }
    }
}
