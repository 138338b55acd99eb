//! One run from admission to its log line, for every door.

mod admission;
mod attachment;
mod metered;
mod permits;
mod public;
mod recall;
mod remote;
mod run;
mod strategy;
mod toolbox;

use std::sync::Arc;
use std::time::Duration;

pub use admission::Ticket;
pub use attachment::{File, FileSource};
pub use public::check_input;
pub use recall::recall;
pub use run::Run;
pub use strategy::EXTRACTIVE;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
pub use toolbox::{own_tool, payer};

use crate::knowledge::{Binding, Library};
use crate::store::Store;
use crate::tools::mcp::ServerSettings;
use crate::tools::web::{
    Web, {self},
};
use crate::upstream::{JsonFormat, Sampling, ToolDeclaration, Upstream};
use crate::util::isolate::Workers;
use crate::util::metrics::Metrics;
use crate::util::strategy::Strategy;

#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` for the first model that the upstream lists.
    pub default_model: Option<String>,
    pub instructions: Option<String>,
    pub strategy: Strategy,
    pub cites_unmarked: bool,
    pub max_steps: u32,
    pub max_tokens: u64,
    pub max_time: Duration,
    pub max_concurrent: usize,
    pub hosted_tools: HostedTools,
    pub fetch_policy: FetchPolicy,
    /// Every run gets their tools.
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FetchPolicy {
    /// `Any` until the run holds text from outside, and then `Seen`.
    Auto,
    Any,
    Seen,
    Off,
}

/// What a caller wants, whatever wire it came by.
#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    pub model: Option<String>,
    pub instructions: Option<String>,
    pub strategy: Option<Strategy>,
    /// It listed at least one tool of any kind.
    pub declares_tools: bool,
    /// It asked for the web tools.
    pub web: Option<web::Options>,
    pub base: Binding,
    pub max_passages: Option<usize>,
    pub client_tools: Vec<ToolDeclaration>,
    pub mcp_servers: Vec<ServerSettings>,
    pub tool_choice: ToolChoice,
    /// If set, no other tool is offered.
    pub only_tools: Option<Vec<ToolName>>,
    pub format: Option<JsonFormat>,
    pub options: Sampling,
    pub max_output_tokens: Option<u64>,
    pub max_tool_calls: Option<u64>,
    pub may_truncate: bool,
    /// It is a stream or a background run, so no client times out while it waits.
    pub allows_overtime: bool,
    pub debug: bool,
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

/// All that runs draw on.
pub struct Services {
    pub upstream: Arc<Upstream>,
    pub upstream_is_private: bool,
    pub web: Web,
    pub library: Library,
    pub net: crate::net::Net,
    pub workers: Workers,
    pub store: Option<Store>,
    pub metrics: Arc<Metrics>,
}

pub struct Runs {
    pub services: Services,
    pub settings: Settings,
    slots: Arc<Semaphore>,
    /// The owners whose tokens the upstream has accepted.
    verified: moka::future::Cache<String, ()>,
    mcp_servers: Vec<Arc<remote::Shared>>,
    /// Used only without a store.
    spent_approvals: moka::future::Cache<String, ()>,
    closed: CancellationToken,
    /// Cancelled when the time for a shutdown is up.
    halt: CancellationToken,
}

impl Runs {
    pub fn new(services: Services, settings: Settings) -> Self {
        Self {
            services,
            slots: Arc::new(Semaphore::new(settings.max_concurrent)),
            mcp_servers: settings.mcp_servers.iter().cloned().map(remote::Shared::new).collect(),
            spent_approvals: moka::future::Cache::builder()
                .max_capacity(100_000)
                .eviction_policy(moka::policy::EvictionPolicy::lru())
                .build(),
            settings,
            verified: moka::future::Cache::builder()
                .max_capacity(10_000)
                .time_to_live(Duration::from_secs(3600))
                .build(),
            closed: CancellationToken::new(),
            halt: CancellationToken::new(),
        }
    }

    /// Lets no more runs in.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Returns once no run is under way.
    pub async fn idle(&self) {
        drop(self.slots.acquire_many(self.settings.max_concurrent.try_into().unwrap_or(u32::MAX)).await);
    }

    /// Ends every run with a failure that its reader is told of.
    pub fn halt(&self) {
        self.halt.cancel();
    }
}
