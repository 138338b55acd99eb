//! What went wrong with one attempt, and whether another could do better.

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::util::failure::{CONTEXT_FULL, Failure, NO_TOOLS, Outage};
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
    "range of input length should be",
    "exceed context limit",
];

/// The account has no money left, which no retry mends.
const SPENT_PHRASES: &[&str] = &[QUOTA_SPENT, "enforced_spend_limit_reached", "credit balance is too low"];
const QUOTA_SPENT: &str = "insufficient_quota";

/// An error within a stream has no status, so the start of its `code` or `type` stands for one.
const STATUS_BY_NAME: &[(&str, u16)] = &[
    ("invalid_api_key", 401),
    ("invalid_", 400),
    ("authentication", 401),
    ("billing", 402),
    ("permission", 403),
    ("not_found", 404),
    ("rate_limit", 429),
    ("too_many_requests", 429),
    (QUOTA_SPENT, 429),
    ("overloaded", 503),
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

    /// `url_setting` is named if the reply is no API's.
    pub fn refusal(status: StatusCode, headers: &HeaderMap, body: &[u8], url_setting: &str) -> Self {
        let error = error_in(body);
        let said = match words_of(&error) {
            None => format!("The upstream answered {status} with no API error. Check {url_setting}."),
            Some(said) if status == StatusCode::NOT_FOUND && error["message"].is_null() => {
                format!("The upstream answered 404 ({said}). Check {url_setting}.")
            }
            Some(said) => said,
        };
        let mut fault = Self::read(Some(status), &error, &said);
        fault.failure.retry_after = crate::net::retry_after(headers);
        if let Some(advice) = headers.get("x-should-retry") {
            fault.is_retryable = advice == "true";
        }
        fault
    }

    pub fn in_stream(body: &[u8]) -> Self {
        let error = error_in(body);
        let stated = ["status_code", "code"].iter().find_map(|field| error[field].as_u64()?.try_into().ok());
        let by_name = |field: &&str| {
            let name = error[field].as_str()?;
            STATUS_BY_NAME.iter().find(|(start, _)| name.starts_with(start)).map(|(_, status)| *status)
        };
        let status = stated.or_else(|| ["code", "type"].iter().find_map(by_name));
        let said = words_of(&error).unwrap_or_else(|| "The upstream sent an error with no message.".into());
        Self::read(status.and_then(|status| StatusCode::from_u16(status).ok()), &error, &said)
    }

    /// The server's own words in the body of a refusal.
    pub fn said(body: &[u8]) -> Option<String> {
        words_of(&error_in(body))
    }

    fn read(status: Option<StatusCode>, error: &Value, message: &str) -> Self {
        let status = match status.map(|status| status.as_u16()) {
            // Anthropic's own status for overload, which no other client or proxy knows.
            Some(529) => StatusCode::SERVICE_UNAVAILABLE,
            _ => status.filter(|status| (400..600).contains(&status.as_u16())).unwrap_or(StatusCode::BAD_GATEWAY),
        };
        let mut failure = Failure::new(status, text::one_line(message, 2000)).quoting_upstream();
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
        let whole = error.to_string();
        if status.is_client_error() && SPENT_PHRASES.iter().any(|phrase| whole.contains(phrase)) {
            let code = failure.code.take().unwrap_or_else(|| QUOTA_SPENT.into());
            return Self::permanent(Failure { outage: Some(Outage::OverLimit), ..failure.code(&code) });
        }
        // llama.cpp quotes the reply in its message, and Groq in a field.
        let quoted = error["message"].as_str().filter(|_| said.starts_with("failed to parse input at pos"));
        let refused_text = error["failed_generation"].as_str().or(quoted).map(Box::from);
        let is_transient = matches!(status.as_u16(), 408 | 409 | 429 | 500..);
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
            (429, r#"{"error":{"message":"Pay","type":"insufficient_quota","code":"other"}}"#, "Pay", false),
            (
                429,
                r#"{"error":{"message":"Pay","details":{"error_code":"enforced_spend_limit_reached"}}}"#,
                "Pay",
                false,
            ),
            (529, r#"{"type":"error","error":{"type":"overloaded_error","message":"Busy"}}"#, "Busy", true),
            (400, r#"{"error":{"message":"Call","code":"tool_use_failed"}}"#, "Call", true),
            (500, r#"{"error":"Prompt too long"}"#, "Prompt too long", false),
            (500, r#"{"error":"tools param requires --jinja flag"}"#, "tools param requires --jinja flag", false),
            (503, "try later", "try later", true),
        ];
        for (status, body, message, is_retryable) in cases {
            let fault = AttemptError::refusal(
                StatusCode::from_u16(status).unwrap(),
                &HeaderMap::new(),
                body.as_bytes(),
                "its URL",
            );
            assert_eq!((fault.failure.message.as_str(), fault.is_retryable), (message, is_retryable));
        }
    }
}
