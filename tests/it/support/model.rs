//! The pieces of a script: the mock model's replies, in the Chat Completions format.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;

/// The model's reply to one request.
#[derive(Clone)]
pub enum Step {
    Stream(Vec<Frame>),
    /// An HTTP status, and the message for its error body.
    HttpError(u16, String),
    /// Chosen by the request's body.
    Decide(fn(&Value) -> Step),
}

/// One piece of a streamed reply.
#[derive(Clone)]
pub enum Frame {
    /// A `data:` line with this JSON.
    Data(Value),
    /// Nothing is sent until the test notifies.
    Wait(Arc<Notify>),
    /// Nothing more is sent, and the connection stays open.
    Hang,
}

/// A chunk with these fields as its `delta`.
pub fn delta(fields: Value) -> Frame {
    Frame::Data(json!({"choices": [{"delta": fields}]}))
}

pub fn text(piece: &str) -> Frame {
    delta(json!({"content": piece}))
}

/// The last chunk, with its `finish_reason`. Every reply costs 100 tokens in and 10 out.
pub fn finish(reason: &str) -> Frame {
    Frame::Data(
        json!({"choices": [{"delta": {}, "finish_reason": reason}], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}),
    )
}

/// A whole answer, sent one character a chunk, which is the hardest way to split it.
pub fn say(answer: &str) -> Step {
    Step::Stream(answer.chars().map(|letter| text(&letter.to_string())).chain([finish("stop")]).collect())
}

/// A chunk with one whole tool call.
pub fn tool_call(name: &str, arguments: Value) -> Frame {
    let id = format!("call_{:032x}", rand::random::<u128>());
    delta(json!({"tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments.to_string()}}]}))
}

/// A reply that is one tool call and nothing else.
pub fn call(name: &str, arguments: Value) -> Step {
    Step::Stream(vec![tool_call(name, arguments), finish("tool_calls")])
}

pub fn search(query: &str) -> Step {
    call("web_search", json!({"query": query}))
}

pub fn fetch(url: &str) -> Step {
    call("web_fetch", json!({"url": url}))
}

pub fn http_error(status: u16, message: &str) -> Step {
    Step::HttpError(status, message.to_owned())
}

/// A reply that says "half" and never goes on.
pub fn hang() -> Step {
    Step::Stream(vec![text("half"), Frame::Hang])
}

/// Whether a request to the model lets it call a tool.
pub fn allows_tool_calls(request: &Value) -> bool {
    request["tools"].is_array() && request["tool_choice"] != "none"
}

/// Why a strict upstream would reject these messages, if it would. The mock checks every request of every test.
pub(super) fn history_error(messages: &[Value]) -> Option<&'static str> {
    let mut waiting: Vec<&Value> = Vec::new();
    for (at, message) in messages.iter().enumerate() {
        match message["role"].as_str() {
            Some("tool") if waiting.first() == Some(&&message["tool_call_id"]) => drop(waiting.remove(0)),
            _ if !waiting.is_empty() => return Some("a tool call is not followed by its result"),
            Some("system") if at == 0 => {}
            Some("user" | "assistant") => {
                waiting.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]))
            }
            _ => return Some("a message is out of place"),
        }
    }
    (!waiting.is_empty()).then_some("a tool call has no result")
}
