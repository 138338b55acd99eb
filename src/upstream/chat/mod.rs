//! The Chat Completions protocol, always streamed.

mod assembler;
mod chunk;
mod decoder;
mod encoder;

use reqwest::RequestBuilder;

use self::decoder::ChatDecoder;
use self::encoder::Encoder;
use super::model::{ModelInput, ToolDeclaration};
use super::protocol::{Decoder, Protocol, RefusedField, Target};

/// The loop enforces the tool choice and the format by itself, so a request can do without these. Sampling settings
/// and the reasoning effort change the answer, so their refusal is passed on to the caller.
const OPTIONAL_FIELDS: &[&str] =
    &["stream_options", "parallel_tool_calls", "tool_choice", "response_format", "reasoning_content"];
/// A message with one of these is about the value of the token limit, and not about its name.
const BAD_VALUE_PHRASES: &[&str] = &["too large", "at most", "less than", "maximum", "minimum", "range"];

const UNKNOWN_FIELD_PHRASES: &[&str] = &[
    "unsupported parameter",
    "is unsupported",
    "not supported with this model",
    "unknown",
    "unrecognized",
    "unexpected",
    "extra inputs",
    "extra_forbidden",
];

pub struct ChatCompletions;

impl Protocol for ChatCompletions {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    fn encode(&self, target: &Target, input: &ModelInput) -> serde_json::Result<Vec<u8>> {
        Encoder { target }.body(input)
    }

    fn decoder<'a>(&self, tools: &'a [&'a ToolDeclaration]) -> Box<dyn Decoder + 'a> {
        Box::new(ChatDecoder::new(tools))
    }

    fn blamed_field(&self, message: &str, body: &[u8]) -> Option<RefusedField> {
        let was_sent = |field: &str| memchr::memmem::find(body, format!("\"{field}\":").as_bytes()).is_some();
        let is_blamed = |field: &str| message.contains(field) && was_sent(field);
        let blames_limit = (is_blamed("max_tokens") || is_blamed("max_completion_tokens"))
            && !BAD_VALUE_PHRASES.iter().any(|phrase| message.contains(phrase));
        let optional = OPTIONAL_FIELDS.iter().copied().find(|field| is_blamed(field));
        let name = optional.or(blames_limit.then_some(encoder::TOKEN_LIMIT))?;
        let says_unknown = || UNKNOWN_FIELD_PHRASES.iter().any(|phrase| message.to_lowercase().contains(phrase));
        let is_unknown = match name {
            // Whether these are taken depends on the rest of the request, such as its reasoning or its schema.
            "tool_choice" | "response_format" => false,
            "stream_options" => true,
            _ => says_unknown(),
        };
        Some(RefusedField { name, is_unknown })
    }
}
