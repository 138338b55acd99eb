//! The body of a Chat Completions request.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::transcript::{Assistant, Content, Entry};
use crate::upstream::model::{Choice, JsonFormat, ModelInput};
use crate::upstream::protocol::Target;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<Declared<'a>>>,
    #[serde(flatten)]
    options: serde_json::Map<String, Value>,
}

#[derive(Default, Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "<[Value]>::is_empty")]
    reasoning_details: &'a [Value],
}

#[derive(Serialize)]
#[serde(untagged)]
enum Text<'a> {
    Plain(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<T> {
    function: T,
}

#[derive(Serialize)]
struct Declared<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Called<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Called<'a> {
    name: &'a str,
    arguments: &'a str,
}

/// Stands for both names of the limit on output tokens. A model that refuses one is sent the other.
pub const TOKEN_LIMIT: &str = "max_tokens";

pub struct Encoder<'a> {
    pub target: &'a Target<'a>,
}

impl Encoder<'_> {
    pub fn body(&self, input: &ModelInput) -> serde_json::Result<Vec<u8>> {
        let obeys_none = self.target.dialect.obeys_choice_none && self.target.accepts("tool_choice");
        let offered = input.tools.iter().filter(|tool| match input.tool_choice {
            Choice::None => obeys_none,
            Choice::Hidden => false,
            // Local servers ignore a named choice, so that tool is the only one on offer.
            Choice::Named(name) => tool.name == name || obeys_none && self.target.dialect.required.is_some(),
            Choice::Auto | Choice::Required => true,
        });
        let tools: Vec<_> = offered
            .map(|tool| Declared { name: &tool.name, description: &tool.description, parameters: &tool.parameters })
            .map(|function| Function { function })
            .collect();
        let options = self.options(input, !tools.is_empty());
        serde_json::to_vec(&Body {
            model: self.target.model,
            stream: true,
            messages: self.messages(input),
            tools,
            options,
        })
    }

    fn options(&self, input: &ModelInput, has_tools: bool) -> serde_json::Map<String, Value> {
        let (target, dialect, asked) = (self.target, self.target.dialect, input.options);
        let token_field = match dialect.completion_tokens == target.accepts(TOKEN_LIMIT) {
            true => "max_completion_tokens",
            false => "max_tokens",
        };
        let effort = match dialect.nested_effort {
            true => ("reasoning", asked.effort.as_ref().map(|effort| json!({"effort": effort}))),
            false => ("reasoning_effort", asked.effort.as_deref().map(Value::from)),
        };
        let counts_usage = dialect.takes_stream_options && target.accepts("stream_options");
        // Most servers stop calling tools once a format is set.
        let takes_format =
            target.accepts("response_format") && (dialect.takes_format_with_tools || !input.may_call_tools());
        let fields = [
            ("stream_options", counts_usage.then(|| json!({"include_usage": true}))),
            (token_field, input.max_tokens.map(Value::from)),
            ("temperature", asked.temperature.map(Value::from)),
            ("top_p", asked.top_p.map(Value::from)),
            ("presence_penalty", asked.presence_penalty.map(Value::from)),
            ("frequency_penalty", asked.frequency_penalty.map(Value::from)),
            effort,
            ("stop", (!asked.stop.is_empty()).then(|| asked.stop.clone().into())),
            ("seed", asked.seed.map(Value::from)),
            ("tool_choice", self.tool_choice(input.tool_choice).filter(|_| has_tools && target.accepts("tool_choice"))),
            (
                "parallel_tool_calls",
                asked
                    .parallel_tool_calls
                    .filter(|_| has_tools && target.accepts("parallel_tool_calls"))
                    .map(Value::from),
            ),
            ("response_format", input.format.filter(|_| takes_format).map(|format| self.response_format(format))),
            ("providerOptions", self.provider_options(asked.provider_options.clone())),
            ("provider", asked.provider.clone()),
        ];
        fields
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .chain(asked.extensions.clone())
            .collect()
    }

    fn tool_choice(&self, choice: Choice) -> Option<Value> {
        match choice {
            Choice::Auto | Choice::Hidden => None,
            Choice::None => Some("none".into()),
            Choice::Required => self.target.dialect.required.map(Value::from),
            Choice::Named(name) => {
                self.target.dialect.required.map(|_| json!({"type": "function", "function": {"name": name}}))
            }
        }
    }

    fn response_format(&self, format: &JsonFormat) -> Value {
        match &format.schema {
            Some(schema) if self.target.dialect.takes_json_schema => json!({
                "type": "json_schema",
                "json_schema": {"name": format.name, "schema": schema, "strict": format.strict},
            }),
            _ => json!({"type": "json_object"}),
        }
    }

    fn provider_options(&self, mut options: Option<Value>) -> Option<Value> {
        if self.target.dialect.asks_for_caching
            && let Some(all) = options.get_or_insert_with(|| json!({})).as_object_mut()
            && let Some(gateway) = all.entry("gateway").or_insert_with(|| json!({})).as_object_mut()
        {
            gateway.entry("caching").or_insert_with(|| "auto".into());
        }
        options
    }

    fn messages<'a>(&self, input: &ModelInput<'a>) -> Vec<Message<'a>> {
        let plain = |role, text: Cow<'a, str>| Message { role, content: Some(Text::Plain(text)), ..Message::default() };
        let mut messages = Vec::with_capacity(input.entries.len() + 1);
        if !input.system.is_empty() {
            messages.push(plain("system", input.system.into()));
        }
        let mut returned_images = Vec::new();
        for (at, entry) in input.entries.iter().enumerate() {
            let next = input.entries.get(at + 1);
            match entry {
                // They are part of the system message.
                Entry::Instruction(_) => {}
                Entry::User(content) => messages.push(user(content)),
                Entry::Assistant(reply) => messages.push(self.assistant(reply)),
                Entry::ToolResult(result) => {
                    let mut text = result.render();
                    if let (Some(note), None) = (input.closing_note, next) {
                        text.extend(["\n\n", note]);
                    }
                    messages.push(Message { tool_call_id: Some(&result.call_id), ..plain("tool", text.into()) });
                    // Only a user message can hold images, and none may come between results.
                    returned_images.extend(result.images.iter().map(part));
                    if !returned_images.is_empty() && !matches!(next, Some(Entry::ToolResult(_))) {
                        let content = Some(Text::Parts(std::mem::take(&mut returned_images)));
                        messages.push(Message { role: "user", content, ..Message::default() });
                    }
                }
            }
        }
        messages
    }

    fn assistant<'a>(&self, reply: &'a Assistant) -> Message<'a> {
        let calls = reply.calls.iter().enumerate().map(|(n, call)| {
            let stand_in = || json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
            let lost = (n == 0 && self.target.dialect.needs_thought_signature).then(|| Cow::Owned(stand_in()));
            // Upstreams refuse a history whose arguments are not a JSON object.
            let is_object = call.arguments.trim_start().starts_with('{')
                && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
            Call {
                id: &call.id,
                function: Called { name: &call.name, arguments: if is_object { &call.arguments } else { "{}" } },
                extra_content: call.extra_content.as_ref().map(Cow::Borrowed).or(lost),
            }
        });
        let lost = (self.target.dialect.needs_reasoning_content && !reply.calls.is_empty()).then_some("");
        Message {
            role: "assistant",
            content: (!reply.text.is_empty() || reply.calls.is_empty())
                .then(|| Text::Plain(reply.text.as_str().into())),
            tool_calls: calls.collect(),
            tool_call_id: None,
            reasoning_content: reply
                .signed_reasoning
                .reasoning_content
                .as_deref()
                .or(lost)
                .filter(|_| self.target.accepts("reasoning_content")),
            reasoning_details: &reply.signed_reasoning.reasoning_details,
        }
    }
}

fn user(content: &[Content]) -> Message<'_> {
    let texts = content.iter().map(|piece| match piece {
        Content::Text(text) => Some(text.as_str()),
        Content::Image { .. } => None,
    });
    let content = match texts.collect::<Option<Vec<_>>>().as_deref() {
        Some([only]) => Text::Plain(Cow::Borrowed(only)),
        Some(texts) => Text::Plain(texts.join("\n\n").into()),
        None => Text::Parts(content.iter().map(part).collect()),
    };
    Message { role: "user", content: Some(content), ..Message::default() }
}

fn part(content: &Content) -> Value {
    match content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image { url, detail: None } => json!({"type": "image_url", "image_url": {"url": url}}),
        Content::Image { url, detail } => json!({"type": "image_url", "image_url": {"url": url, "detail": detail}}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::ToolCall;
    use crate::upstream::model::{Sampling, ToolDeclaration};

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
            options: &Sampling { effort: Some("low".into()), ..Sampling::default() },
        };
        let target = Target { model: "m", dialect: dialect.parse().unwrap(), refused_fields: &[] };
        serde_json::from_slice(&Encoder { target: &target }.body(&input).unwrap()).unwrap()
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
