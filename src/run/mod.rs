//! One request, from admission to commit. Start reading at `answer`.

mod admission;
mod attachments;
mod background;
mod capacity;
pub mod conversation_items;
pub mod conversations;
mod finish;
mod history;
mod memory;
mod meter;
mod model_list;
mod models;
mod plan;
mod public_key;
mod question;
mod quota;
mod reader;
pub mod responses;
mod services;
mod settings;
mod storage;
mod tools;
mod trace;
mod tracking;

use self::admission::admit;
pub use self::admission::{screen_caller, screen_token};
pub use self::attachments::Attachments;
pub use self::capacity::{Capacity, shutting_down};
pub use self::finish::Answer;
use self::finish::finish;
use self::history::load_history;
pub use self::memory::{MemoryBudget, MemoryPool, SMALL_REQUEST_BYTES};
pub use self::meter::Meter;
pub use self::model_list::OfferedModel;
pub use self::models::{EXTRACTIVE, JudgeChoice, Models};
use self::plan::plan;
pub use self::services::Services;
pub use self::settings::{FetchPolicy, HostedTools, Settings};
pub use self::storage::{SocketMemory, SocketTurn, Storage};
pub use self::tools::{ToolRegistry, base_for, hosted_tool_name, payer};
pub use self::trace::{TraceParent, Traces};
use self::tracking::TrackedEvents;
use crate::access::Caller;
use crate::agent::{self, TokenCount};
use crate::util::failure::Failure;
use crate::wire::{Request, WireWriter};

/// How a request arrived.
pub struct Arrival {
    /// It has been charged for the body.
    pub budget: MemoryBudget,
    /// Only for the log.
    pub request_id: String,
    pub trace_parent: TraceParent,
    pub socket: Option<SocketTurn>,
}

impl Arrival {
    pub fn by_command(services: &Services) -> Self {
        let (budget, request_id) = (services.memory.new_budget(), crate::util::ids::random("req"));
        Self { budget, request_id, trace_parent: TraceParent::default(), socket: None }
    }
}

/// Answers a request of any API. The HTTP routes, WebSockets and `fx-proxy ask` all come through here.
pub async fn answer<W: WireWriter>(
    services: &Services,
    caller: &Caller,
    mut request: Request<W::Options>,
    mut arrival: Arrival,
) -> Result<Answer<W::Event>, Failure> {
    let mut socket = arrival.socket.take();
    if socket.as_ref().is_some_and(|socket| socket.earlier.is_some()) {
        // Its history is not in the store.
        request.run.store.get_or_insert(false);
    }
    // 1. Decide whether the caller may have this run, and with which model and tools.
    let (admitted, setup) = admit(services, caller, request.run, arrival).await?;
    // 2. Load the earlier turns, and add the request's own items and files.
    let (history, turn) =
        load_history(&services.storage, &services.attachments, &admitted, request.input, socket.as_mut())
            .await
            .inspect_err(|failure| admitted.trace_failure(failure))?;
    // 3. Connect to MCP servers, fit the tools to that history, and spend its approvals.
    let plan =
        plan(services, &admitted, setup, history).await.inspect_err(|failure| admitted.trace_failure(failure))?;
    // 4. Start the loop. It works only while its events are being read.
    let events = TrackedEvents::start(services, admitted, plan);
    // 5. Return them as JSON, a stream or a background run. Each commits the turn before its terminal event.
    finish::<W>(&services.storage, events, turn, socket, request.writer_options).await
}

/// The first three stages of `answer`, and then the size of the prompt that the model would get.
pub async fn count_tokens(
    services: &Services,
    caller: &Caller,
    request: Request<()>,
    arrival: Arrival,
) -> Result<TokenCount, Failure> {
    let (admitted, setup) = admit(services, caller, request.run, arrival).await?;
    let (history, _) = load_history(&services.storage, &services.attachments, &admitted, request.input, None).await?;
    agent::count_tokens(plan(services, &admitted, setup, history).await?).await
}
