//! The MCP servers of a run: the request's own, and the operator's.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::access::Caller;
use crate::agent::{Listing, Tool};
use crate::net::Net;
use crate::tools::mcp::{ServerSettings, Session};

/// How long an operator's session is used before its tools are listed again.
const SESSION_AGE: Duration = Duration::from_secs(300);
const RETRY_INTERVAL: Duration = Duration::from_secs(15);

pub struct McpServers {
    net: Net,
    operators: Vec<Arc<SharedServer>>,
}

impl McpServers {
    pub fn new(net: Net, operators: &[ServerSettings]) -> Self {
        let share =
            |settings: &ServerSettings| Arc::new(SharedServer { settings: settings.clone(), last: OnceCell::new() });
        Self { net, operators: operators.iter().map(share).collect() }
    }

    pub fn has_operators(&self) -> bool {
        !self.operators.is_empty()
    }

    /// The tools of all servers, and a listing for each of the request's own. One that is down costs only its own tools.
    pub async fn connect(&self, caller: &Caller, requested: Vec<ServerSettings>) -> (Vec<Arc<dyn Tool>>, Vec<Listing>) {
        let net = self.net.reaching(caller.is_trusted());
        let open = async |settings: ServerSettings| {
            let label = settings.label.clone();
            let http = net.checked_client(&settings.url).await.map_err(|error| error.to_string());
            (label, async { Session::open(settings, &http?).await }.await)
        };
        let operators = self.operators.iter().filter(|_| caller.is_trusted() && caller.public_limits().is_none());
        let (own, shared) = tokio::join!(
            join_all(requested.into_iter().map(open)),
            join_all(operators.map(|server| server.session(&self.net)))
        );
        let listings = own.iter().map(|(label, opened)| listing(label, opened)).collect();
        let sessions: Vec<_> =
            own.into_iter().flat_map(|(_, opened)| opened).chain(shared.into_iter().flatten()).collect();
        let mut names = HashSet::new();
        let tools = sessions.iter().flat_map(Session::tools).filter(|tool| names.insert(tool.spec().name().to_owned()));
        let allowed = tools.filter(|tool| caller.key_settings().is_none_or(|key| key.allows_tool(tool.spec().name())));
        (allowed.collect(), listings)
    }
}

fn listing(label: &str, opened: &Result<Arc<Session>, String>) -> Listing {
    let tools = opened.iter().flat_map(|session| &session.listed).map(|tool| {
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema, "annotations": tool.annotations})
    });
    let error = opened.as_ref().err().map(|cause| format!("The MCP server could not be used: {cause}."));
    Listing { server: label.to_owned(), tools: tools.collect(), error }
}

/// One of the operator's servers. All runs share its session.
struct SharedServer {
    settings: ServerSettings,
    last: OnceCell<Mutex<Connection>>,
}

struct Connection {
    tried_at: Instant,
    /// `None` if the attempt failed.
    session: Option<Arc<Session>>,
}

impl SharedServer {
    /// Only the first runs wait for a connection. Later it is reopened in a task, so a server that hangs delays no run.
    async fn session(self: &Arc<Self>, net: &Net) -> Option<Arc<Session>> {
        let last = self.last.get_or_init(async || Mutex::new(self.connect(net).await)).await;
        let Connection { tried_at, session } = &mut *last.lock().unwrap_or_else(PoisonError::into_inner);
        session.take_if(|session| !session.is_open());
        if tried_at.elapsed() > if session.is_some() { SESSION_AGE } else { RETRY_INTERVAL } {
            *tried_at = Instant::now();
            let (server, net) = (self.clone(), net.clone());
            tokio::spawn(async move {
                let connection = server.connect(&net).await;
                if let Some(last) = server.last.get() {
                    *last.lock().unwrap_or_else(PoisonError::into_inner) = connection;
                }
            });
        }
        session.clone()
    }

    async fn connect(&self, net: &Net) -> Connection {
        let opened = Session::open(self.settings.clone(), &net.client_for(&self.settings.url)).await;
        if let Err(cause) = &opened {
            tracing::warn!(server = self.settings.label, "an MCP server could not be used: {cause}");
        }
        Connection { tried_at: Instant::now(), session: opened.ok() }
    }
}
