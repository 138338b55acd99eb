//! The HTTP door: routes, layers and thin handlers.

mod about;
mod connections;
mod conversations;
mod doors;
mod extract;
mod playground;
mod reply;
mod responses;
mod routes;
mod vector_stores;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::access::Access;
use crate::app;
use crate::config::{Config, ConfigError};
use crate::exchange::Exchanges;
use crate::runs::{Runs, Services};

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// After the drain, the time for last events to be stored and sent.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// A server that is listening, and will answer once it is run.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    state: Arc<State>,
    drain_time: Duration,
}

struct State {
    access: Access,
    runs: Arc<Runs>,
    exchanges: Arc<Exchanges>,
    max_body_bytes: usize,
    sweep_interval: Duration,
    draining: CancellationToken,
}

impl State {
    async fn open(config: &Config) -> Result<Arc<Self>, ConfigError> {
        let runs = Arc::new(app::runs(config, app::open_store(config).await?).await);
        refuse_to_expose(config, &runs.services)?;
        Ok(Arc::new(Self {
            access: Access::new(config.access.clone(), config.listen.ip().is_loopback()),
            exchanges: Arc::new(app::exchanges(config, runs.clone()).await?),
            runs,
            max_body_bytes: config.max_body_bytes,
            sweep_interval: SWEEP_INTERVAL.min(config.store.retention.unwrap_or(SWEEP_INTERVAL)),
            draining: CancellationToken::new(),
        }))
    }

    /// Starts indexing, and erases what expires for as long as the handle is kept.
    fn start_upkeep(&self) -> AbortOnDropHandle<()> {
        let (runs, interval) = (self.runs.clone(), self.sweep_interval);
        runs.services.library.start_indexing();
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(interval).await;
                runs.services.library.remove_unused_indexes().await;
                if let Some(store) = &runs.services.store
                    && let Err(error) = store.sweep().await
                {
                    tracing::warn!("expired responses could not be erased: {error}");
                }
            }
        }))
    }
}

/// The server's routes, for an axum application of your own. `examples/router.rs` shows how.
///
/// Serve it with `ConnectInfo<SocketAddr>`, or no caller counts as local and all share one address.
/// Timeouts for headers and for stalled readers, and draining, are then yours to provide.
/// PDFs and callers' schemas need `fx-proxy` on `PATH`, or `FX_HELPER_PROGRAM`.
pub async fn router(config: &Config) -> Result<axum::Router, ConfigError> {
    let state = State::open(config).await?;
    let upkeep = Arc::new(state.start_upkeep());
    Ok(routes::router(state).layer(axum::Extension(upkeep)))
}

impl Server {
    /// Opens the database and the listening socket.
    pub async fn bind(config: &Config) -> Result<Self, ConfigError> {
        let state = State::open(config).await?;
        let unusable = |error| ConfigError(format!("FX_LISTEN: cannot listen on {}: {error}", config.listen));
        let listener = connections::listen(config.listen).map_err(unusable)?;
        Ok(Self { address: listener.local_addr().map_err(unusable)?, listener, state, drain_time: config.drain_time })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `shutdown` completes, then lets runs finish and ends the rest.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Self { listener, state, .. } = self;
        let (runs, _upkeep) = (&state.runs, state.start_upkeep());

        // The listener stays open while runs finish, so that `/ready` can say what is going on.
        let drain = async {
            shutdown.await;
            state.draining.cancel();
            runs.close();
            let _ = tokio::time::timeout(self.drain_time, state.exchanges.idle()).await;
            runs.halt();
        };
        let open = connections::serve(listener, routes::router(state.clone()), drain).await;
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, async { tokio::join!(open.shutdown(), runs.idle()) }).await;
        if let Some(store) = &runs.services.store {
            let _ = tokio::time::timeout(FLUSH_TIMEOUT, store.close()).await;
        }
    }
}

/// Any account can get a token that an upstream accepts, so a token is no licence for these.
pub(crate) fn refuse_to_expose(config: &Config, services: &Services) -> Result<(), ConfigError> {
    let operators = [
        ("a private upstream", services.upstream_is_private),
        ("a paid search key", services.web.search.has_paid_keys()),
        ("an MCP server", !config.runs.mcp_servers.is_empty()),
        ("a private knowledge base", services.library.has_private_bases()),
    ];
    let is_guarded = config.listen.ip().is_loopback() || !config.access.keys.is_empty() || config.access.allow_open;
    match operators.iter().find(|(_, is_set)| *is_set && !is_guarded) {
        Some((what, _)) => Err(ConfigError(format!(
            "listening on {} would open {what} to anyone. Set PROXY_API_KEY, or FX_ALLOW_OPEN=1 if only you can reach this address",
            config.listen
        ))),
        None => Ok(()),
    }
}
