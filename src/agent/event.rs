//! The events of a run, and how it ends.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;

use super::{Activity, RemoteCall};
use crate::transcript::citations::{Citation, Evidence};
use crate::transcript::{Assistant, ClientTool, Compaction, Entry, ToolCall, ToolResult, Usage};
use crate::util::failure::Failure;
use crate::util::strategy::Strategy;

/// What a run tells its reader. The last one is `Finished`.
#[derive(Debug)]
pub enum Event {
    /// What an MCP server of the request offers.
    Listed(Box<Listing>),
    /// The upstream took the first request.
    Accepted,
    /// Another model is asked from now on.
    FellBack(Box<Fallback>),
    /// A summary of the conversation is being written.
    Compacting,
    Compacted(Box<Compacted>),
    Reasoning(String),
    Text(String),
    Citation(Box<Citation>),
    /// The step's text is over, if it had any.
    ReplyEnded(Box<ReplyEnded>),
    /// One of our tools was called. Calls finish in the order in which they started.
    ToolStarted(Box<Activity>),
    ToolFinished(Box<ToolReport>),
    /// Evidence of earlier `ReplyEnded` events, with the verdicts that the judge has led to.
    Judged(Vec<Evidence>),
    Finished(Box<Summary>),
}

#[derive(Debug)]
pub struct Listing {
    pub server: String,
    pub tools: Vec<serde_json::Value>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, serde::Serialize, JsonSchema)]
pub struct Fallback {
    pub from: String,
    pub to: String,
    pub reason: FallbackReason,
    /// For the log.
    #[serde(skip)]
    pub cause: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FallbackReason {
    Down,
    OverLimit,
    ContextWindow,
    KeepsFailing,
}

impl From<FallbackReason> for &'static str {
    fn from(reason: FallbackReason) -> Self {
        match reason {
            FallbackReason::Down => "down",
            FallbackReason::OverLimit => "over_limit",
            FallbackReason::ContextWindow => "context_window",
            FallbackReason::KeepsFailing => "keeps_failing",
        }
    }
}

/// A call that the client is to run, or to approve.
#[derive(Clone, Debug)]
pub struct Deferred {
    pub call: ToolCall,
    /// One of these two is set.
    pub tool: Option<Arc<ClientTool>>,
    pub needs_approval: Option<RemoteCall>,
}

#[derive(Debug)]
pub struct Compacted {
    pub compaction: Compaction,
    /// The instructions and the user's latest messages, for a client that starts a new chain to put before it.
    pub retained: Vec<Entry>,
}

#[derive(Debug)]
pub struct ReplyEnded {
    /// The reply as the transcript has it, less its calls.
    pub reply: Assistant,
    /// Those calls, if we are now to run them.
    pub calls: Vec<ToolCall>,
    pub phase: Phase,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// Said before a call to one of our tools.
    Commentary,
    /// It was sent as text before it turned out to be thinking. The reply goes on.
    Thinking,
    /// Said before a call that the client is to run.
    Handover,
    Answer,
    /// The reply stopped short.
    Unfinished,
}

impl Phase {
    /// The text is no part of the answer, so it is left out where it has not been sent yet.
    pub fn is_aside(self) -> bool {
        matches!(self, Self::Commentary | Self::Thinking)
    }
}

#[derive(Debug)]
pub struct ToolReport {
    pub call: ToolCall,
    pub result: ToolResult,
    pub provider: Option<&'static str>,
    pub cached: bool,
    pub facts: Option<serde_json::Value>,
    /// The call was made in an earlier run, which ended to have it approved.
    pub was_approved: bool,
    pub elapsed: Duration,
    pub error: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub outcome: Outcome,
    /// The strategy that gave the answer, which is never `Auto`.
    pub strategy: Strategy,
    pub usage: Usage,
    pub model_requests: u32,
    pub tool_calls: u64,
    pub truncation: Truncation,
}

/// What the model did not see, as its context window was full.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, JsonSchema)]
pub struct Truncation {
    pub dropped_turns: usize,
    /// The ids of the calls whose results were cut.
    pub shortened_calls: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Answered(StopReason),
    /// The client is to come back with a result or an answer for each.
    Deferred(Vec<Deferred>),
    Failed(Failure),
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    EndTurn,
    MaxSteps,
    MaxRunTokens,
    MaxRunSeconds,
    MaxToolCalls,
    RepeatedCalls,
    /// The answer is whole, unlike that of `MaxOutputTokens`.
    LowOutputTokens,
    MaxOutputTokens,
    Refused,
}

impl Outcome {
    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Failed(failure) = self { Some(failure) } else { None }
    }

    /// The value of `fx.stop_reason`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Answered(StopReason::EndTurn) => "end_turn",
            Self::Answered(StopReason::MaxSteps) => "max_model_turns",
            Self::Answered(StopReason::MaxRunTokens) => "max_run_tokens",
            Self::Answered(StopReason::MaxRunSeconds) => "max_run_seconds",
            Self::Answered(StopReason::MaxToolCalls) => "max_tool_calls",
            Self::Answered(StopReason::RepeatedCalls) => "repeated_calls",
            Self::Answered(StopReason::LowOutputTokens) => "low_output_tokens",
            Self::Answered(StopReason::MaxOutputTokens) => "max_output_tokens",
            Self::Answered(StopReason::Refused) => "refused",
            Self::Deferred(_) => "client_tool_calls",
            Self::Failed(_) => "error",
            Self::Cancelled => "cancelled",
        }
    }
}
