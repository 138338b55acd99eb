//! Upstreams: their protocols, their habits, their failures, how they are hosted, and several at once.

mod failures;
mod fallback;
mod habits;
mod hosting;
mod protocols;
mod routing;
mod speakers;
mod thinking;

use crate::support::*;

const PIXEL: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn weather_tool() -> Value {
    json!([{"type": "function", "name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}])
}

/// A history in which the client has run a call with this id.
fn after_call(id: &str, output: Value) -> Vec<Value> {
    vec![
        user("Is it wet?"),
        json!({"type": "function_call", "call_id": id, "name": "weather", "arguments": "{}"}),
        json!({"type": "function_call_output", "call_id": id, "output": output}),
    ]
}

fn refusal(status: u16, message: &str) -> Page {
    Page::json(json!({"type": "error", "error": {"message": message}})).status(status)
}
