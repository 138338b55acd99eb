//! The loop: ask the model, run its tools, and tell a reader what happens.

mod budget;
mod call_memory;
mod calls;
mod compaction;
mod condense;
mod count;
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
mod schema;
mod state;
mod step;
mod stream;
mod strict;
mod structured;
mod summary;
mod tool;
mod trial;
mod window;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

pub use calls::call_alone;
pub use count::{TokenCount, count_tokens};
pub use event::{
    Compacted, Deferred, Event, Fallback, FallbackReason, Listing, Outcome, Phase, ReplyEnded, StopReason, Summary,
    ToolReport, Truncation,
};
pub use fallback::Candidate;
pub use fit::{estimate_tokens, tokens};
pub use recorder::Recorder;
pub use schema::{SCHEMA_JOB, check_schema_job};
pub use stream::{Events, run};
pub use structured::Format;
use tokio::time::Instant;
pub use tool::{Activity, Gate, MAX_RESULT_CHARS, Output, RemoteCall, Tool, ToolError, ToolSpec, parse_arguments};
pub use trial::try_tools;

use crate::transcript::citations::Judge;
use crate::transcript::{ClientTool, Entry, ToolCall};
use crate::upstream::{Model, Sampling};
use crate::util::isolate::Workers;
use crate::util::strategy::Strategy;

/// All that one run needs.
pub struct Plan {
    pub goal: Goal,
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
    pub client_tools: Vec<Arc<ClientTool>>,
    /// The names of the tools, of either kind, that the model is not told of until a tool search finds them.
    pub hidden_tools: HashSet<String>,
    /// They check the calls of strict client tools.
    pub workers: Option<Workers>,
    pub compacting: Compacting,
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
            goal: Goal::Answer,
            models: vec![Candidate { name: String::new(), model }],
            strategy: Strategy::Agent,
            search_tool: None,
            transcript,
            instructions: Vec::new(),
            tools: Vec::new(),
            client_tools: Vec::new(),
            hidden_tools: HashSet::new(),
            workers: None,
            compacting: Compacting::default(),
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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Goal {
    #[default]
    Answer,
    /// Only a summary of the whole transcript.
    Compact,
    /// Nothing: the input is only taken in, for a later run to go on from.
    TakeInput,
    /// The plan is for `count_tokens`, and is not run.
    Count,
}

/// When a run compacts its transcript, and what a compaction is to keep that the transcript does not show.
#[derive(Default)]
pub struct Compacting {
    /// The size of the prompt, in tokens, past which a run that answers compacts. With `None`, it never does.
    pub threshold: Option<u64>,
    pub has_private_text: bool,
    pub loaded_tools: Vec<Arc<ClientTool>>,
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
