//! The MCP servers of a run: the request's own, and the operator's.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::Runs;
use crate::access::Caller;
use crate::agent::{Listing, Tool};
use crate::net::Net;
use crate::tools::mcp::{ServerSettings, Session};
use crate::util::failure::Failure;

const LISTING_AGE: Duration = Duration::from_secs(300);
const RETRY_INTERVAL: Duration = Duration::from_secs(15);

/// One of the operator's servers. All runs share its session.
pub(super) struct Shared {
    settings: ServerSettings,
    /// When it was last tried, and what came of that.
    state: tokio::sync::OnceCell<Mutex<Attempt>>,
}

type Attempt = (Instant, Option<Arc<Session>>);

impl Shared {
    pub fn new(settings: ServerSettings) -> Arc<Self> {
        Arc::new(Self { settings, state: Default::default() })
    }

    /// Only the first runs wait for it. Later it is reopened behind them, so a server that hangs delays none.
    async fn session(self: &Arc<Self>, net: &Net) -> Option<Arc<Session>> {
        let state = self.state.get_or_init(async || Mutex::new(self.open(net).await)).await;
        let (tried, session) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
        session.take_if(|session| !session.is_open());
        if tried.elapsed() > if session.is_some() { LISTING_AGE } else { RETRY_INTERVAL } {
            *tried = Instant::now();
            let (shared, net) = (self.clone(), net.clone());
            tokio::spawn(async move {
                let attempt = shared.open(&net).await;
                if let Some(state) = shared.state.get() {
                    *state.lock().unwrap_or_else(PoisonError::into_inner) = attempt;
                }
            });
        }
        session.clone()
    }

    async fn open(&self, net: &Net) -> Attempt {
        let opened = Session::open(self.settings.clone(), &net.client_for(&self.settings.url)).await;
        (
            Instant::now(),
            opened
                .inspect_err(|cause| {
                    tracing::warn!(server = self.settings.label, "an MCP server could not be used: {cause}")
                })
                .ok(),
        )
    }
}

impl Runs {
    /// A server that cannot be reached costs its own tools only.
    pub(super) async fn remote_tools(
        &self,
        caller: &Caller,
        asked: Vec<ServerSettings>,
    ) -> (Vec<Arc<dyn Tool>>, Vec<Listing>) {
        let net = self.services.net.reaching(caller.is_trusted());
        let open = async |settings: ServerSettings| {
            let label = settings.label.clone();
            let http = net.checked_client(&settings.url).await.map_err(|error| error.to_string());
            (label, async { Session::open(settings, &http?).await }.await)
        };
        let operators = self.mcp_servers.iter().filter(|_| caller.is_trusted() && caller.public_limits().is_none());
        let (own, shared) = tokio::join!(
            join_all(asked.into_iter().map(open)),
            join_all(operators.map(|server| server.session(&self.services.net)))
        );

        let listing = |(server, opened): &(String, Result<Arc<Session>, String>)| {
            Listing {
            server: server.clone(),
            tools: opened.iter().flat_map(|session| &session.listed).map(|tool| serde_json::json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema, "annotations": tool.annotations})).collect(),
            error: opened.as_ref().err().map(|cause| format!("The MCP server could not be used: {cause}.")),
        }
        };
        let listings = own.iter().map(listing).collect();
        let sessions: Vec<_> =
            own.into_iter().flat_map(|(_, opened)| opened).chain(shared.into_iter().flatten()).collect();
        let mut names = std::collections::HashSet::new();
        let tools = sessions.iter().flat_map(Session::tools).filter(|tool| names.insert(tool.spec().name().to_owned()));
        (
            tools.filter(|tool| caller.key_settings().is_none_or(|key| key.allows_tool(tool.spec().name()))).collect(),
            listings,
        )
    }

    /// An approval lets its call run once, on whichever replica is first.
    pub(super) async fn spend_approval(&self, id: &str) -> Result<(), Failure> {
        let is_first = match &self.services.store {
            Some(store) => store.spend_approval(id).await?,
            None => self.spent_approvals.entry_by_ref(id).or_insert(()).await.is_fresh(),
        };
        if is_first {
            Ok(())
        } else {
            Err(Failure::invalid(
                "input",
                format!("The approval '{id}' has been used. Its call ran once, and does not run again."),
            ))
        }
    }
}
