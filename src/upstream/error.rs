//! What went wrong with one attempt, and whether another could do better.

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::util::failure::{CONTEXT_FULL, Failure, NO_TOOLS};
use crate::util::{json, text};

const OVERFLOW_PHRASES: &[&str] = &[
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length",
    "prompt is too long",
    "input is too long",
    "exceeds the maximum number of tokens",
    "reduce the length of the messages",
    "exceeds the available context size",
    "prompt too long",
    "longer than the context length",
];

#[rustfmt::skip]
const NO_TOOLS_PHRASES: &[&str] = &[
    "not support tool",                 // Ollama
    "not support function",
    "support tool use",                 // OpenRouter, Bedrock
    "--enable-auto-tool-choice",        // vLLM
    "tools param requires",             // llama.cpp without --jinja
    "unsupported param: tools",
    "unsupported parameter: 'tools'",   // OpenAI
    "tools is not supported",
    "tools are not supported",
    "tool use is not supported",
    "tool calling is not supported",    // Groq
    "function calling is not",          // Gemini, Mistral
];

#[derive(Debug)]
pub struct AttemptError {
    pub failure: Failure,
    /// The same request may succeed if it is sent again.
    pub is_retryable: bool,
    /// What the model wrote, if the upstream's parser refused it.
    pub refused_text: Option<Box<str>>,
}

impl AttemptError {
    /// `what` completes the sentence "The upstream …".
    pub fn broken(what: impl std::fmt::Display) -> Self {
        Self::retryable(Failure::bad_gateway(format!("The upstream {what}.")))
    }

    pub fn too_large(what: impl std::fmt::Display) -> Self {
        Self::permanent(Failure::bad_gateway(format!("The upstream was cut off: {what}.")))
    }

    pub fn retryable(failure: Failure) -> Self {
        Self { failure, is_retryable: true, refused_text: None }
    }

    pub fn permanent(failure: Failure) -> Self {
        Self { is_retryable: false, ..Self::retryable(failure) }
    }

    pub fn refusal(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let mut fault = Self::read(Some(status), body);
        fault.failure.retry_after = crate::net::retry_after(headers);
        fault
    }

    pub fn in_stream(body: &[u8]) -> Self {
        Self::read(None, body)
    }

    /// The server's own words in the body of a refusal.
    pub fn said(body: &[u8]) -> Option<String> {
        words_of(&error_in(body))
    }

    fn read(status: Option<StatusCode>, body: &[u8]) -> Self {
        let error = &error_in(body);
        let stated = ["status_code", "code"].iter().find_map(|field| error[field].as_u64());
        let status = status
            .or_else(|| StatusCode::from_u16(stated?.try_into().ok()?).ok())
            .filter(|status| (400..600).contains(&status.as_u16()))
            .unwrap_or(StatusCode::BAD_GATEWAY);

        let mut failure = Failure::new(status, message(error, status));
        let word = |field: &str| error[field].as_str().map(|word| text::one_line(word, 100));
        failure.code = word("code");
        failure.param = word("param");
        let said = format!("{} {}", failure.message, failure.code.as_deref().unwrap_or_default()).to_lowercase();
        let overflows =
            status != StatusCode::TOO_MANY_REQUESTS && OVERFLOW_PHRASES.iter().any(|phrase| said.contains(phrase));
        if overflows {
            return Self::permanent(Failure { status: StatusCode::BAD_REQUEST, ..failure.code(CONTEXT_FULL) });
        }
        if NO_TOOLS_PHRASES.iter().any(|phrase| said.replace('`', "").contains(phrase)) {
            return Self::permanent(failure.code(NO_TOOLS));
        }
        // llama.cpp quotes the reply in its message, and Groq in a field.
        let quoted = error["message"].as_str().filter(|_| said.starts_with("failed to parse input at pos"));
        let refused_text = error["failed_generation"].as_str().or(quoted).map(Box::from);
        let is_transient = matches!(status.as_u16(), 408 | 429 | 500..) && !failure.has_code("insufficient_quota");
        // Groq refuses a reply in which the model wrote a bad call; the next may be good.
        let is_retryable = is_transient || failure.has_code("tool_use_failed");
        Self { failure, is_retryable, refused_text }
    }
}

fn error_in(body: &[u8]) -> Value {
    let body = String::from_utf8_lossy(body);
    let json: Value = json::parse(&*body).unwrap_or_else(|_| body.as_ref().into());
    let outer = json.get(0).unwrap_or(&json);
    outer.get("error").filter(|error| !error.is_null()).unwrap_or(outer).clone()
}

fn words_of(error: &Value) -> Option<String> {
    let said = [&error["message"], &error["detail"], error].into_iter().find(|value| !value.is_null());
    let mut message = match said {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => String::new(),
    };
    if let Some(cause) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {cause}");
    }
    Some(message).filter(|message| !message.trim().is_empty() && !message.trim_start().starts_with('<'))
}

fn message(error: &Value, status: StatusCode) -> String {
    let Some(mut message) = words_of(error) else {
        return format!("The upstream answered {status} with no API error. Check FX_GATEWAY_BASE_URL.");
    };
    if status == StatusCode::NOT_FOUND && error["message"].is_null() {
        message = format!("The upstream answered 404 ({message}). Check FX_GATEWAY_BASE_URL.");
    }
    text::one_line(&message, 2000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_error_shape_gives_its_message_and_verdict() {
        let cases = [
            (400, r#"[{"error":{"code":400,"message":"bad"}}]"#, "bad", false),
            (401, r#"{"detail":"Invalid key"}"#, "Invalid key", false),
            (422, r#"{"object":"error","message":{"detail":1}}"#, r#"{"detail":1}"#, false),
            (429, r#"{"error":{"message":"No","metadata":{"raw":"busy"}}}"#, "No: busy", true),
            (429, r#"{"error":{"message":"Pay","code":"insufficient_quota"}}"#, "Pay", false),
            (400, r#"{"error":{"message":"Call","code":"tool_use_failed"}}"#, "Call", true),
            (500, r#"{"error":"Prompt too long"}"#, "Prompt too long", false),
            (500, r#"{"error":"tools param requires --jinja flag"}"#, "tools param requires --jinja flag", false),
            (503, "try later", "try later", true),
        ];
        for (status, body, message, is_retryable) in cases {
            let fault =
                AttemptError::refusal(StatusCode::from_u16(status).unwrap(), &HeaderMap::new(), body.as_bytes());
            assert_eq!((fault.failure.message.as_str(), fault.is_retryable), (message, is_retryable));
        }
    }
}
