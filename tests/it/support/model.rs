//! What the scripted model does on each request.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;

#[derive(Clone)]
pub enum Step {
    Stream(Vec<Frame>),
    Refuse(u16, String),
    /// Chosen by the request's body.
    Decide(fn(&Value) -> Step),
}

#[derive(Clone)]
pub enum Frame {
    Data(Value),
    Wait(Arc<Notify>),
    Hang,
}

pub fn delta(fields: Value) -> Frame {
    Frame::Data(json!({"choices": [{"delta": fields}]}))
}

pub fn text(piece: &str) -> Frame {
    delta(json!({"content": piece}))
}

/// Every reply costs 100 tokens in and 10 out.
pub fn finish(reason: &str) -> Frame {
    Frame::Data(
        json!({"choices": [{"delta": {}, "finish_reason": reason}], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}),
    )
}

/// Letter by letter, the hardest way to split it.
pub fn say(answer: &str) -> Step {
    Step::Stream(answer.chars().map(|letter| text(&letter.to_string())).chain([finish("stop")]).collect())
}

pub fn tool_call(name: &str, arguments: Value) -> Frame {
    let id = format!("call_{:032x}", rand::random::<u128>());
    delta(json!({"tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments.to_string()}}]}))
}

pub fn call(name: &str, arguments: Value) -> Step {
    Step::Stream(vec![tool_call(name, arguments), finish("tool_calls")])
}

pub fn search(query: &str) -> Step {
    call("web_search", json!({"query": query}))
}

pub fn fetch(url: &str) -> Step {
    call("web_fetch", json!({"url": url}))
}

pub fn refuse(status: u16, message: &str) -> Step {
    Step::Refuse(status, message.to_owned())
}

/// It says "half", and never goes on.
pub fn hang() -> Step {
    Step::Stream(vec![text("half"), Frame::Hang])
}

pub fn may_call(request: &Value) -> bool {
    request["tools"].is_array() && request["tool_choice"] != "none"
}

/// What a strict upstream refuses. Every request of every test is held to it.
pub(super) fn history_fault(messages: &[Value]) -> Option<&'static str> {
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
