//! Ollama's context window. It is not in the list of models, and a prompt that passes it is cut without a word.

use http::Method;
use serde_json::{Value, json};

use super::{SMALL_WINDOW, Upstream, dialect};
use crate::util::failure::Failure;

/// Ollama lists these beside its own, and runs them on its maker's servers.
pub(super) fn is_in_cloud(model: &str) -> bool {
    [":cloud", "-cloud"].iter().any(|ending| model.to_ascii_lowercase().ends_with(ending))
}

impl Upstream {
    /// Ollama tells the window of a loaded model only, so the model is loaded now rather than by its first step.
    pub(super) async fn ollama_window(&self, model: &str) -> Option<u64> {
        let mut window = self.loaded_window(model).await?;
        if window.is_none() && !is_in_cloud(model) {
            let load = self
                .http(Method::POST, self.beside_api("api/generate"), None)
                .ok()?
                .json(&json!({"model": model, "stream": false}));
            let _ = tokio::time::timeout(self.settings.idle_timeout, crate::net::send(load)).await;
            window = self.loaded_window(model).await?;
        }
        if window.is_some_and(|window| window < SMALL_WINDOW) {
            tracing::warn!(
                window,
                "Ollama's context window is small, so pages will be cut short. Start it with OLLAMA_CONTEXT_LENGTH=32768"
            );
        }
        window
    }

    /// `None` if the server is no Ollama, and `Some(None)` if the model is not loaded.
    async fn loaded_window(&self, model: &str) -> Option<Option<u64>> {
        let running = self.get(self.beside_api("api/ps"), None).await.ok()?;
        let running = running["models"].as_array()?;
        let _ = self.detected.set(dialect::OLLAMA);
        let is_model = |name: &Value| {
            name.as_str().is_some_and(|name| {
                name.trim_end_matches(":latest").eq_ignore_ascii_case(model.trim_end_matches(":latest"))
            })
        };
        let entry = running.iter().find(|entry| is_model(&entry["name"]) || is_model(&entry["model"]));
        Some(entry.and_then(|entry| entry["context_length"].as_u64()).filter(|window| *window > 0))
    }

    /// The window, if this is an Ollama.
    async fn window_that_cuts(&self, model: &str) -> Option<u64> {
        if self.dialect() == dialect::OLLAMA { Box::pin(self.context_window(model, None)).await } else { None }
    }

    /// Ollama leaves out the oldest messages until the rest fit, and no count shows that. Its rendering of them does.
    pub(super) async fn check_messages_will_stay(&self, model: &str, body: &[u8]) -> Result<(), Failure> {
        // No token is shorter than a byte.
        let Some(window) = self.window_that_cuts(model).await.filter(|window| body.len() as u64 > *window) else {
            return Ok(());
        };
        let request: Value = serde_json::from_slice(body).unwrap_or_default();
        let messages: Vec<_> = request["messages"].as_array().into_iter().flatten().map(native_message).collect();
        let mut said = messages.iter().filter(|message| message["role"] != "system");
        let (Some(oldest), Some(_)) = (said.next().and_then(|message| message["content"].as_str()), said.next()) else {
            return Ok(());
        };
        let render = json!({"model": model, "messages": messages, "tools": request["tools"], "stream": false,
                            "_debug_render_only": true, "options": {"num_predict": 1}});
        let reply = self.ask(self.http(Method::POST, self.beside_api("api/chat"), None)?.json(&render)).await;
        match reply.unwrap_or_default()["_debug_info"]["rendered_template"].as_str() {
            Some(prompt) if !prompt.contains(oldest.trim()) => {
                Err(Failure::context_full("would be cut by Ollama", window))
            }
            _ => Ok(()),
        }
    }

    /// A last message that is too long by itself is cut so that it fills the window to the last token.
    pub(super) async fn check_prompt_was_whole(&self, model: &str, prompt_tokens: u64) -> Result<(), Failure> {
        match self.window_that_cuts(model).await {
            Some(window) if prompt_tokens == window => Err(Failure::context_full("was cut by Ollama", window)),
            _ => Ok(()),
        }
    }
}

/// A Chat Completions message as Ollama's own API takes it, less its images.
fn native_message(message: &Value) -> Value {
    let parts = message["content"].as_array().into_iter().flatten().map(|part| &part["text"]);
    let content: String = parts.chain([&message["content"]]).filter_map(Value::as_str).collect();
    let call = |call: &Value| {
        let arguments =
            call["function"]["arguments"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        json!({"function": {"name": call["function"]["name"], "arguments": arguments}})
    };
    let calls: Vec<_> = message["tool_calls"].as_array().into_iter().flatten().map(call).collect();
    json!({"role": message["role"], "content": content, "tool_calls": calls})
}
