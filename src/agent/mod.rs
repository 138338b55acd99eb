//! The loop: ask the model, run its tools, and tell a reader what happens.

mod budget;
mod call_memory;
mod calls;
mod condense;
mod direct;
mod event;
mod fallback;
mod fit;
mod forced_call;
mod judging;
mod main_loop;
mod prompt;
mod query;
mod quotes;
mod recorder;
mod state;
mod step;
mod stream;
mod structured;
mod tool;
mod trial;
mod window;

use std::sync::Arc;
use std::time::Duration;

pub use calls::call_alone;
pub use event::{
    Deferred, Event, Fallback, FallbackReason, Listing, Outcome, Phase, ReplyEnded, StopReason, Summary, ToolReport,
    Truncation,
};
pub use fallback::Candidate;
pub use fit::{estimate_tokens, tokens};
pub use recorder::Recorder;
pub use stream::{Events, run};
pub use structured::{Format, SCHEMA_JOB, check_schema_job};
use tokio::time::Instant;
pub use tool::{Activity, Gate, MAX_RESULT_CHARS, Output, RemoteCall, Tool, ToolError, ToolSpec, parse_arguments};
pub use trial::try_tools;

use crate::transcript::citations::Judge;
use crate::transcript::{Entry, ToolCall};
use crate::upstream::{Model, Sampling, ToolDeclaration};
use crate::util::strategy::Strategy;

/// All that one run needs.
pub struct Plan {
    /// The model to ask, and then its fallbacks. With none, the answer only quotes what the search found.
    pub models: Vec<Candidate>,
    pub strategy: Strategy,
    /// The name of the tool that the `direct` strategy calls on the model's behalf.
    pub search_tool: Option<&'static str>,
    pub transcript: Vec<Entry>,
    /// The operator's instructions, then the caller's.
    pub instructions: Vec<String>,
    pub tools: Vec<Arc<dyn Tool>>,
    /// Tools that the caller runs. A call to one ends the run.
    pub client_tools: Vec<ToolDeclaration>,
    /// Calls of the transcript that are to be run before the first step.
    pub approved: Vec<Approved>,
    /// The tool lists of the request's MCP servers, which are reported before any other event.
    pub listings: Vec<Listing>,
    pub tool_choice: ToolChoice,
    /// Decides whether each tool call may run.
    pub gate: Option<Box<dyn Gate>>,
    pub format: Option<Format>,
    pub options: Sampling,
    /// When the request came. `limits.time` counts from here.
    pub started: Instant,
    pub limits: Limits,
    /// When the context window is full, old turns may be dropped and the outputs of the caller's tools shortened.
    pub may_truncate: bool,
    /// Given the transcript so far, whether the answer may show only images whose URLs are in it. A made-up URL could
    /// carry private text to another server.
    pub restricts_urls: fn(&[Entry]) -> bool,
    /// A paragraph with no marker is cited to the source that says it.
    pub cites_unmarked: bool,
    /// Checks the citations by their meaning, once the answer is whole.
    pub judge: Option<Arc<dyn Judge>>,
    /// Repeated calls and those of unknown tools are reported too. The wire formats have no item for them.
    pub reports_skipped_calls: bool,
    /// Log each model request and tool call, arguments included.
    pub debug: bool,
}

impl Plan {
    /// The model that is asked now.
    fn model(&self) -> Option<&dyn Model> {
        self.models.first().map(|candidate| &*candidate.model)
    }

    /// For a user who can stop the run, so that only its steps are limited. 0 steps are no limit.
    pub fn open_ended(model: Arc<dyn Model>, transcript: Vec<Entry>, steps: u32) -> Self {
        Self {
            models: vec![Candidate { name: String::new(), model }],
            strategy: Strategy::Agent,
            search_tool: None,
            transcript,
            instructions: Vec::new(),
            tools: Vec::new(),
            client_tools: Vec::new(),
            approved: Vec::new(),
            listings: Vec::new(),
            tool_choice: ToolChoice::Auto,
            gate: None,
            format: None,
            options: Sampling::default(),
            started: Instant::now(),
            limits: Limits {
                steps: if steps == 0 { u32::MAX } else { steps },
                tokens: u64::MAX,
                time: Duration::from_secs(365 * 86_400),
                allows_overtime: true,
                output_tokens: None,
                tool_calls: None,
            },
            may_truncate: true,
            restricts_urls: |_| false,
            cites_unmarked: false,
            judge: None,
            reports_skipped_calls: true,
            debug: false,
        }
    }
}

/// An MCP call from an earlier run, which the client has now approved.
#[derive(Clone, Debug)]
pub struct Approved {
    pub id: String,
    pub call: ToolCall,
    /// Identifies the MCP server that the user approved the call for. See `RemoteCall::server_identity`.
    pub server_identity: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Named(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub steps: u32,
    pub tokens: u64,
    pub time: Duration,
    /// A reply that is still being written may go on past `time`, as a stream keeps its client from timing out.
    pub allows_overtime: bool,
    pub output_tokens: Option<u64>,
    pub tool_calls: Option<u64>,
}
