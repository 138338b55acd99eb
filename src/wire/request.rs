//! What a caller asks of a run, whichever API it came by.

use std::sync::Arc;

use super::input::TurnInput;
use crate::agent::Goal;
use crate::knowledge::{BaseChoice, SearchOptions};
use crate::tools::mcp::ServerSettings;
use crate::tools::tool_search::ToolGroup;
use crate::tools::web;
use crate::transcript::{ClientTool, ClientToolKind};
use crate::upstream::{JsonFormat, Sampling};
use crate::util::strategy::Strategy;

/// A parsed request. `O` is what its API's writer needs to know of it.
pub struct Request<O> {
    pub run: RunRequest,
    pub input: TurnInput,
    pub writer_options: O,
}

#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    pub goal: Goal,
    pub model: Option<String>,
    pub instructions: Option<String>,
    pub strategy: Option<Strategy>,
    /// The request listed at least one tool of any kind.
    pub declares_tools: bool,
    /// Set if the request asked for the web tools.
    pub web: Option<web::Options>,
    /// The knowledge base that its headers name.
    pub base: BaseChoice,
    /// If set, this is searched in place of `base`.
    pub file_search: Option<FileSearch>,
    pub max_passages: Option<usize>,
    /// Tools that the client runs itself.
    pub client_tools: Vec<Arc<ClientTool>>,
    pub mcp_servers: Vec<ServerSettings>,
    /// The request asked us to search its deferred tools for the model.
    pub hosts_tool_search: bool,
    /// Its namespaces, and those of its MCP servers whose tools are deferred.
    pub tool_groups: Vec<ToolGroup>,
    pub tool_choice: ToolChoice,
    /// If set, no other tool is offered.
    pub only_tools: Option<Vec<ToolName>>,
    pub format: Option<JsonFormat>,
    pub options: Sampling,
    pub max_output_tokens: Option<u64>,
    pub max_tool_calls: Option<u64>,
    /// Old turns may be dropped if the context window is full.
    pub may_truncate: bool,
    /// The size of the prompt, in tokens, past which the conversation is compacted.
    pub compact_threshold: Option<u64>,
    /// Whether to store the response. `None` if the caller did not say.
    pub store: Option<bool>,
    pub delivery: Delivery,
    /// No client will time out, so a reply that is still being written may outlast the run's time.
    pub allows_overtime: bool,
    pub debug: bool,
    /// Its `user` and `safety_identifier`.
    pub end_users: Vec<String>,
}

impl RunRequest {
    pub fn client_tool(&self, flat_name: &str) -> Option<&Arc<ClientTool>> {
        self.client_tools.iter().find(|tool| tool.flat_name() == flat_name)
    }

    /// Whether anyone searches its deferred tools. If not, they are loaded from the start.
    pub fn has_tool_search(&self) -> bool {
        self.hosts_tool_search || self.client_tools.iter().any(|tool| tool.kind == ClientToolKind::ToolSearch)
    }
}

#[derive(Clone, Debug)]
pub struct FileSearch {
    /// The ids of the caller's stores, and the names of the operator's bases.
    pub stores: Vec<String>,
    pub options: SearchOptions,
}

/// How the caller gets its answer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Delivery {
    /// One JSON object, once the run has ended.
    #[default]
    Json,
    /// Events, as the run goes.
    Stream,
    /// The run outlives its request. The caller polls for it, or follows its stored events.
    Background { stream: bool },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Named(ToolName),
}

impl ToolChoice {
    pub const WORDS: &[&str] = &["auto", "none", "required"];

    pub fn from_word(word: Option<&str>) -> Self {
        match word {
            Some("none") => Self::None,
            Some("required") => Self::Required,
            _ => Self::Auto,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ToolName {
    Web,
    Knowledge,
    Client(String),
    /// All the tools of an MCP server, or one.
    Remote {
        server: String,
        name: Option<String>,
    },
}
