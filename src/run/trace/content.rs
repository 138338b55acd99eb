//! Prompts and replies as span attributes, for an operator who has asked for them.

use opentelemetry::KeyValue;
use serde_json::{Value, json};

use crate::transcript::{Content, Entry, ToolCall};
use crate::upstream::ModelInput;
use crate::util::text;

/// Spans wait in memory to be sent, so each text is cut here, and only the latest messages are kept.
const MAX_CHARS: usize = 8000;
const MAX_MESSAGES: usize = 16;

pub fn attribute(name: &'static str, text: &str) -> KeyValue {
    KeyValue::new(name, text::clip(text, MAX_CHARS).to_owned())
}

pub fn input(request: &ModelInput) -> [KeyValue; 2] {
    let latest = &request.entries[request.entries.len().saturating_sub(MAX_MESSAGES)..];
    [
        KeyValue::new("gen_ai.system_instructions", json!([text_part(request.system)]).to_string()),
        KeyValue::new("gen_ai.input.messages", Value::from_iter(latest.iter().map(message)).to_string()),
    ]
}

pub fn output(text: &str, calls: &[ToolCall], finish_reason: &str) -> KeyValue {
    let message = json!({"role": "assistant", "parts": reply_parts(text, calls), "finish_reason": finish_reason});
    KeyValue::new("gen_ai.output.messages", json!([message]).to_string())
}

fn message(entry: &Entry) -> Value {
    let (role, parts) = match entry {
        Entry::Instruction(text) => ("system", vec![text_part(text)]),
        Entry::Compaction(compaction) => ("user", vec![text_part(&compaction.render())]),
        Entry::User(content) => ("user", content.iter().filter_map(Content::typed_text).map(text_part).collect()),
        Entry::Assistant(reply) => ("assistant", reply_parts(&reply.text, &reply.calls)),
        Entry::ToolResult(result) => {
            let response = text::clip(&result.render(), MAX_CHARS).to_owned();
            ("tool", vec![json!({"type": "tool_call_response", "id": result.call_id, "response": response})])
        }
    };
    json!({"role": role, "parts": parts})
}

fn reply_parts(text: &str, calls: &[ToolCall]) -> Vec<Value> {
    let part = |call: &ToolCall| json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": text::clip(&call.arguments, MAX_CHARS)});
    (!text.is_empty()).then(|| text_part(text)).into_iter().chain(calls.iter().map(part)).collect()
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "content": text::clip(text, MAX_CHARS)})
}
