//! A chat completion, and the chunks of a streamed one.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::transcript::Usage;
use crate::wire::error::ErrorBody;
use crate::wire::fx::FxField;
use crate::wire::schema::Tag;
use crate::wire::writer::StreamEvent;

/// The fields that the completion and each of its chunks begin with.
#[derive(Serialize, JsonSchema)]
pub struct CompletionHead {
    pub id: String,
    pub created: i64,
    pub model: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Completion<'a> {
    #[serde(flatten)]
    pub head: &'a CompletionHead,
    pub object: &'static str,
    pub choices: [CompletionChoice<'a>; 1],
    pub usage: CompletionUsage,
    pub fx: &'a FxField,
}

#[derive(Serialize, JsonSchema)]
pub struct CompletionChoice<'a> {
    pub index: u8,
    pub message: Message<'a>,
    pub finish_reason: &'static str,
    pub logprobs: (),
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CompletionMessage")]
pub struct Message<'a> {
    pub role: &'static str,
    pub content: Option<&'a str>,
    pub refusal: (),
    pub annotations: &'a [UrlAnnotation],
    #[serde(skip_serializing_if = "str::is_empty")]
    pub reasoning_content: &'a str,
    #[serde(skip_serializing_if = "<[Value]>::is_empty")]
    pub reasoning_details: &'a [Value],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<FunctionCall>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename = "url_citation")]
#[schemars(!tag, rename = "UrlAnnotation", transform = Tag("type", "url_citation"))]
pub struct UrlAnnotation {
    pub url_citation: UrlCitation,
}

#[derive(Serialize, JsonSchema)]
pub struct UrlCitation {
    pub url: String,
    pub title: String,
    pub start_index: usize,
    pub end_index: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct FunctionCall {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub function: Function,
    /// Only in a stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
pub struct Function {
    pub name: String,
    pub arguments: String,
}

#[derive(Serialize, JsonSchema)]
pub struct CompletionUsage {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
    prompt_tokens_details: PromptDetails,
    completion_tokens_details: CompletionDetails,
}

#[derive(Serialize, JsonSchema)]
struct PromptDetails {
    cached_tokens: u64,
}

#[derive(Serialize, JsonSchema)]
struct CompletionDetails {
    reasoning_tokens: u64,
}

impl From<Usage> for CompletionUsage {
    fn from(usage: Usage) -> Self {
        Self {
            prompt_tokens: usage.input,
            completion_tokens: usage.output,
            total_tokens: usage.total(),
            prompt_tokens_details: PromptDetails { cached_tokens: usage.cached_input },
            completion_tokens_details: CompletionDetails { reasoning_tokens: usage.reasoning },
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum CompletionEvent {
    Chunk(CompletionChunk),
    /// A run that failed ends with this, and with neither a finish reason nor `Done`.
    Error(ErrorBody),
    Done,
}

impl StreamEvent for CompletionEvent {
    fn sentinel(&self) -> Option<&'static str> {
        matches!(self, Self::Done).then_some("[DONE]")
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CompletionChunk {
    #[serde(flatten)]
    pub head: Arc<CompletionHead>,
    pub object: &'static str,
    pub choices: Vec<ChunkChoice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fx: Option<Box<FxField>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<CompletionUsage>,
}

#[derive(Serialize, JsonSchema)]
pub struct ChunkChoice {
    pub index: u8,
    pub finish_reason: Option<&'static str>,
    pub delta: MessageDelta,
}

/// One field of the message, such as `{"content": "Hi"}`.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessageDelta {
    Role(&'static str),
    Content(String),
    ReasoningContent(String),
    Annotations(Vec<UrlAnnotation>),
    ReasoningDetails(Vec<Value>),
    ToolCalls(Vec<FunctionCall>),
    #[serde(untagged)]
    Empty {},
}
