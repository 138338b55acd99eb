//! The Response object.

use schemars::JsonSchema;
use serde::Serialize;

use super::item::Item;
use super::request::Echo;
use crate::agent::{Outcome, StopReason};
use crate::transcript::Usage;
use crate::util::failure::Failure;
use crate::wire::fx::FxField;
use crate::wire::schema::Tag;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "response")]
#[schemars(!tag, rename = "Response", transform = Tag("object", "response"))]
pub struct Response<'a> {
    pub id: &'a str,
    pub created_at: i64,
    pub model: &'a str,
    pub store: bool,
    pub background: bool,
    #[serde(flatten)]
    pub echo: &'a Echo,
    pub status: ResponseStatus,
    pub incomplete_details: Option<IncompleteDetails>,
    pub error: Option<ResponseError<'a>>,
    pub completed_at: Option<i64>,
    pub output: &'a [Item],
    pub usage: Option<ResponseUsage>,
    /// Absent until the run has ended. SDKs work it out from a stream's deltas only if no snapshot has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fx: Option<&'a FxField>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResponseStatus {
    InProgress,
    Completed,
    Incomplete,
    Failed,
    Cancelled,
}

impl ResponseStatus {
    /// `outcome` is `None` while the run is under way.
    pub fn of(outcome: Option<&Outcome>) -> Self {
        match outcome {
            None => Self::InProgress,
            Some(outcome) if IncompleteDetails::of(outcome).is_some() => Self::Incomplete,
            Some(Outcome::Answered(_) | Outcome::Deferred(_)) => Self::Completed,
            Some(Outcome::Failed(_)) => Self::Failed,
            Some(Outcome::Cancelled) => Self::Cancelled,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct IncompleteDetails {
    reason: &'static str,
}

impl IncompleteDetails {
    pub fn of(outcome: &Outcome) -> Option<Self> {
        match outcome {
            Outcome::Answered(StopReason::MaxOutputTokens) => Some(Self { reason: "max_output_tokens" }),
            Outcome::Answered(StopReason::Refused) => Some(Self { reason: "content_filter" }),
            _ => None,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ResponseError<'a> {
    pub code: &'static str,
    message: &'a str,
}

impl<'a> From<&'a Failure> for ResponseError<'a> {
    /// The codes are a closed list. Codex retries a `server_error`, and not an `invalid_prompt`.
    fn from(failure: &'a Failure) -> Self {
        let code = match failure.status.as_u16() {
            429 => "rate_limit_exceeded",
            408 | 500.. => "server_error",
            _ => "invalid_prompt",
        };
        Self { code, message: &failure.message }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ResponseUsage {
    input_tokens: u64,
    input_tokens_details: InputDetails,
    output_tokens: u64,
    output_tokens_details: OutputDetails,
    total_tokens: u64,
}

#[derive(Serialize, JsonSchema)]
struct InputDetails {
    cached_tokens: u64,
    cache_write_tokens: u64,
}

#[derive(Serialize, JsonSchema)]
struct OutputDetails {
    reasoning_tokens: u64,
}

impl From<Usage> for ResponseUsage {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: usage.input,
            input_tokens_details: InputDetails {
                cached_tokens: usage.cached_input,
                cache_write_tokens: usage.cache_write,
            },
            output_tokens: usage.output,
            output_tokens_details: OutputDetails { reasoning_tokens: usage.reasoning },
            total_tokens: usage.total(),
        }
    }
}
