//! Ollama's context window. Its list of models does not give the size, and it silently cuts a prompt that is longer.

use http::Method;
use serde_json::{Value, json};

use super::connection::Connection;
use super::dialect;
use crate::net;
use crate::util::failure::Failure;
use crate::util::json;

/// In a window of fewer tokens, a search and a page or two do not fit.
pub const SMALL_WINDOW: u64 = 16_000;

/// Ollama lists these beside its own, and runs them on its maker's servers.
pub fn is_in_cloud(model: &str) -> bool {
    [":cloud", "-cloud"].iter().any(|ending| model.to_ascii_lowercase().ends_with(ending))
}

/// Ollama tells the window of a loaded model only, so the model is loaded now rather than by its first step.
pub async fn context_window(connection: &Connection, model: &str) -> Option<u64> {
    let mut window = loaded_window(connection, model).await?;
    if window.is_none() && !is_in_cloud(model) {
        let load = connection.native_request(Method::POST, "api/generate").ok()?;
        let load = net::send(load.json(&json!({"model": model, "stream": false})));
        let _ = tokio::time::timeout(connection.settings.idle_timeout, load).await;
        window = loaded_window(connection, model).await?;
    }
    if window.is_some_and(|window| window < SMALL_WINDOW) {
        tracing::warn!(
            window,
            "Ollama's context window is small, so pages will be cut short. Start it with OLLAMA_CONTEXT_LENGTH=32768"
        );
    }
    window
}

/// `None` if the server is not Ollama, and `Some(None)` if the model is not loaded.
async fn loaded_window(connection: &Connection, model: &str) -> Option<Option<u64>> {
    let running = connection.metadata(connection.native_request(Method::GET, "api/ps").ok()?, None).await.ok()?;
    let running = running["models"].as_array()?;
    connection.note_dialect(&dialect::OLLAMA);
    let is_model = |name: &Value| {
        name.as_str().is_some_and(|name| {
            name.trim_end_matches(":latest").eq_ignore_ascii_case(model.trim_end_matches(":latest"))
        })
    };
    let entry = running.iter().find(|entry| is_model(&entry["name"]) || is_model(&entry["model"]));
    Some(entry.and_then(|entry| entry["context_length"].as_u64()).filter(|window| *window > 0))
}

/// Refuses a Chat Completions body whose oldest messages Ollama would leave out. No token count shows that,
/// so Ollama is asked to render the prompt.
pub async fn check_messages_fit(connection: &Connection, body: &[u8], window: u64) -> Result<(), Failure> {
    // No token is shorter than a byte.
    if body.len() as u64 <= window {
        return Ok(());
    }
    let request: Value = serde_json::from_slice(body).unwrap_or_default();
    let messages: Vec<_> = request["messages"].as_array().into_iter().flatten().map(native_message).collect();
    let mut turns = messages.iter().filter(|message| message["role"] != "system");
    let (Some(oldest), Some(_)) = (turns.next().and_then(|message| message["content"].as_str()), turns.next()) else {
        return Ok(());
    };
    let render = json!({"model": request["model"], "messages": messages, "tools": request["tools"], "stream": false,
        "_debug_render_only": true, "options": {"num_predict": 1}});
    let reply = connection.metadata(connection.native_request(Method::POST, "api/chat")?.json(&render), None).await;
    match reply.unwrap_or_default()["_debug_info"]["rendered_template"].as_str() {
        Some(prompt) if !prompt.contains(oldest.trim()) => Err(Failure::context_full("would be cut by Ollama", window)),
        _ => Ok(()),
    }
}

/// A last message that is too long by itself is cut so that it fills the window to the last token.
pub fn check_prompt_was_whole(prompt_tokens: u64, window: u64) -> Result<(), Failure> {
    if prompt_tokens == window { Err(Failure::context_full("was cut by Ollama", window)) } else { Ok(()) }
}

/// A Chat Completions message as Ollama's own API takes it, less its images.
fn native_message(message: &Value) -> Value {
    let parts = message["content"].as_array().into_iter().flatten().map(|part| &part["text"]);
    let content: String = parts.chain([&message["content"]]).filter_map(Value::as_str).collect();
    let call = |call: &Value| {
        let arguments = call["function"]["arguments"].as_str().and_then(|text| json::parse::<Value>(text).ok());
        json!({"function": {"name": call["function"]["name"], "arguments": arguments}})
    };
    let calls: Vec<_> = message["tool_calls"].as_array().into_iter().flatten().map(call).collect();
    json!({"role": message["role"], "content": content, "tool_calls": calls})
}
