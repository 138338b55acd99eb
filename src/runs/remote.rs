//! The MCP servers of a run: the request's own, and the operator's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::Runs;
use crate::access::Caller;
use crate::agent::{Listing, Tool};
use crate::failure::Failure;
use crate::mcp::{ServerSettings, Session};

const LISTING_AGE: Duration = Duration::from_secs(300);
const RETRY_INTERVAL: Duration = Duration::from_secs(15);

/// One of the operator's servers. All runs share its session.
pub(super) struct Shared {
    settings: ServerSettings,
    session: tokio::sync::Mutex<Option<(Instant, Option<Arc<Session>>)>>,
}

impl Shared {
    pub fn new(settings: ServerSettings) -> Self {
        Self { settings, session: Default::default() }
    }
}

impl Runs {
    /// A server that cannot be reached costs its own tools only.
    pub(super) async fn remote_tools(
        &self,
        caller: &Caller,
        asked: Vec<ServerSettings>,
    ) -> (Vec<Arc<dyn Tool>>, Vec<Listing>) {
        let open = async |settings: ServerSettings| {
            let label = settings.label.clone();
            let http = self.services.net.checked_client(&settings.url).await.map_err(|error| error.to_string());
            (label, async { Session::open(settings, &http?).await }.await)
        };
        let operators = self.mcp_servers.iter().filter(|_| caller.may_use_operators() && caller.pinned().is_none());
        let (own, shared) = tokio::join!(
            join_all(asked.into_iter().map(open)),
            join_all(operators.map(|server| self.shared_session(server)))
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
            tools.filter(|tool| caller.rules().is_none_or(|rules| rules.allows_tool(tool.spec().name()))).collect(),
            listings,
        )
    }

    async fn shared_session(&self, server: &Shared) -> Option<Arc<Session>> {
        let mut known = server.session.lock().await;
        let is_good = |(at, session): &(Instant, Option<Arc<Session>>)| match session {
            Some(session) => session.is_open() && at.elapsed() < LISTING_AGE,
            None => at.elapsed() < RETRY_INTERVAL,
        };
        if !known.as_ref().is_some_and(is_good) {
            let opened = Session::open(server.settings.clone(), &self.services.net.service(&server.settings.url)).await;
            let session = opened.inspect_err(|cause| {
                tracing::warn!(server = server.settings.label, "an MCP server could not be used: {cause}")
            });
            *known = Some((Instant::now(), session.ok()));
        }
        known.as_ref()?.1.clone()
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
