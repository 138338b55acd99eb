//! New settings for a running server. A request keeps the state that it began with.

use std::sync::Arc;

use axum::Router;
use tokio::sync::{Mutex, watch};

use super::routes;
use super::state::AppState;
use crate::app;
use crate::config::{Config, ConfigError};

pub struct Reloader {
    first: Config,
    state: Mutex<AppState>,
    pub(super) router: watch::Sender<Router>,
}

impl Reloader {
    pub(super) fn new(config: &Config, state: AppState) -> Arc<Self> {
        Arc::new(Self {
            first: config.clone(),
            router: watch::Sender::new(routes::router(state.clone())),
            state: Mutex::new(state),
        })
    }

    /// Gives the settings that have changed but need a restart. After an error, nothing has changed.
    pub async fn reload(&self, config: Config) -> Result<Vec<String>, ConfigError> {
        let mut state = self.state.lock().await;
        let (config, waiting) = config.for_reload_of(&self.first)?;
        if state.access.has_keys() && config.access.keys.is_empty() {
            return Err(ConfigError(
                "it has no keys, which would open the server. To run with none, restart it".into(),
            ));
        }
        let (services, bases) = app::reload(&state.services, &config).await?;
        let next = AppState {
            access: Arc::new(state.access.with_settings(config.access)),
            services: Arc::new(services),
            max_body_bytes: state.max_body_bytes,
            successor: Arc::default(),
        };
        // The keys come first, so that no new base is ever open to the old ones.
        drop(self.router.send_replace(routes::router(next.clone())));
        let _ = state.successor.set(next.clone());
        next.services.tools.library.set_named(bases);
        *state = next;
        Ok(waiting)
    }
}
