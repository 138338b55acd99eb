//! The HTTP server. `routes` lists every route, and `handlers` has a file for each group of them.

mod body;
mod connections;
mod extract;
mod handlers;
mod layers;
mod maintenance;
mod openapi;
mod pages;
mod refusals;
mod reload;
mod reply;
mod routes;
mod socket;
mod state;
mod upload;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::timeout;

pub use self::reload::Reloader;
use self::state::AppState;
use crate::access::Access;
use crate::app;
use crate::config::{Config, ConfigError};
use crate::run::Services;

/// After the drain, the time that aborted runs get to store and send their last events.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// A server that is listening, and will answer once it is run.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    services: Arc<Services>,
    pub(crate) reloader: Arc<Reloader>,
    drain_time: Duration,
    sweep_interval: Duration,
}

/// The server's routes, for an axum application of your own. `examples/router.rs` shows how.
///
/// Serve it with `ConnectInfo<SocketAddr>`, or no caller counts as local and all share one address.
/// Timeouts for headers and for stalled readers, and draining, are then yours to provide.
/// PDFs and callers' schemas need `fx-proxy` on `PATH`, or `FX_HELPER_PROGRAM`.
pub async fn router(config: &Config) -> Result<axum::Router, ConfigError> {
    let state = open_state(config).await?;
    // The router owns the task, which ends when the router is dropped.
    let maintenance = Arc::new(maintenance::start(&state.services, maintenance::interval(config)));
    Ok(routes::router(state).layer(axum::Extension(maintenance)))
}

impl Server {
    /// Opens the database and the listening socket.
    pub async fn bind(config: &Config) -> Result<Self, ConfigError> {
        let state = open_state(config).await?;
        let unusable = |error| ConfigError(format!("FX_LISTEN: cannot listen on {}: {error}", config.listen));
        let listener = connections::listen(config.listen).map_err(unusable)?;
        let address = listener.local_addr().map_err(unusable)?;
        Ok(Self {
            listener,
            address,
            services: state.services.clone(),
            reloader: Reloader::new(config, state),
            drain_time: config.drain_time,
            sweep_interval: maintenance::interval(config),
        })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `shutdown` completes, then lets runs finish and ends the rest.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Services { capacity, storage, traces, .. } = &*self.services;
        let _maintenance = maintenance::start(&self.services, self.sweep_interval);
        // The listener stays open while runs finish, so that `/ready` can say what is going on.
        let drain = async {
            shutdown.await;
            capacity.start_draining();
            let _ = timeout(self.drain_time, async {
                tokio::join!(capacity.drained(), storage.live_runs.followers_ended())
            })
            .await;
            capacity.abort_runs();
        };
        let open = connections::serve(self.listener, self.reloader.router.subscribe(), drain).await;
        let _ = timeout(FLUSH_TIMEOUT, async { tokio::join!(open.shutdown(), capacity.drained()) }).await;
        if let Some(store) = &storage.store {
            let _ = timeout(FLUSH_TIMEOUT, store.close()).await;
        }
        if let Some(traces) = traces.clone() {
            let _ = tokio::task::spawn_blocking(move || traces.provider.shutdown_with_timeout(FLUSH_TIMEOUT)).await;
        }
    }
}

async fn open_state(config: &Config) -> Result<AppState, ConfigError> {
    Ok(AppState {
        services: Arc::new(app::server_services(config).await?),
        access: Arc::new(Access::new(config.access.clone(), config.listen.ip().is_loopback())),
        max_body_bytes: config.max_body_bytes,
        successor: Arc::default(),
    })
}
