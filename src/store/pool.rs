//! The options that every pool of connections has, on either database.

use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};

use super::Result;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn connect_options(url: &str) -> Result<AnyConnectOptions> {
    Ok(url.parse::<AnyConnectOptions>()?.disable_statement_logging())
}

pub(super) fn pool_options(connections: u32) -> AnyPoolOptions {
    AnyPoolOptions::new().max_connections(connections).acquire_timeout(ACQUIRE_TIMEOUT)
}
