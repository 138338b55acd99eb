//! The parts of the Responses API that coding agents lean on.

mod compaction;
mod deferred;
mod items;
mod openapi;
mod sockets;

use crate::support::*;

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn function(name: &str, description: &str) -> Value {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"], "additionalProperties": false});
    json!({"type": "function", "name": name, "description": description, "parameters": parameters})
}

fn types_of(response: &Value) -> Vec<Value> {
    pluck(as_list(&response["output"]), "/type")
}
