//! The operator's settings for every run.

use std::time::Duration;

use crate::tools::mcp::ServerSettings;
use crate::util::strategy::Strategy;

#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` for the first model that the upstream lists.
    pub default_model: Option<String>,
    pub instructions: Option<String>,
    pub strategy: Strategy,
    /// A sentence with no marker is cited to the source that says it.
    pub cites_unmarked: bool,
    pub max_steps: u32,
    pub max_tokens: u64,
    pub max_time: Duration,
    pub max_concurrent: usize,
    pub hosted_tools: HostedTools,
    pub fetch_policy: FetchPolicy,
    /// The operator's MCP servers. Every trusted caller's run gets their tools.
    pub mcp_servers: Vec<ServerSettings>,
}

/// When a request gets our web tools.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostedTools {
    /// If it asks for them, or declares no tools at all and holds no private text.
    Auto,
    Always,
    Requested,
}

/// Which URLs the model may open: any, only those that it has seen in the conversation, or none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FetchPolicy {
    /// `Any` until the run holds text from outside, and then `Seen`.
    Auto,
    Any,
    Seen,
    Off,
}
