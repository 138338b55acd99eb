//! Builds the rooms from their settings, for the server and the command line alike.

pub mod checks;
pub mod command;

use std::sync::Arc;

use secrecy::ExposeSecret;

use crate::config::{Config, ConfigError};
use crate::exchange::{Exchanges, Sealer};
use crate::knowledge::Library;
use crate::net::{
    Net, {self},
};
use crate::runs::{Runs, Services};
use crate::store::{
    Location, Store, {self},
};
use crate::tools::web::{Pages, Search, Web};
use crate::upstream::Upstream;
use crate::util::isolate::Workers;
use crate::util::metrics::Metrics;
use crate::util::{ids, text};

pub async fn open_store(config: &Config) -> Result<Option<Store>, ConfigError> {
    let Some(location) = &config.store.location else { return Ok(None) };
    Store::open(location).await.map(Some).map_err(|error| store_error(location, &error))
}

fn store_error(location: &Location, error: &store::Error) -> ConfigError {
    let cause = text::root_cause(error);
    ConfigError(match location {
        Location::Sqlite(path) => format!(
            "FX_DATABASE_URL: {} cannot be used: {cause}. Set FX_DATA_DIR to another folder, or FX_DATABASE_URL=none",
            path.display()
        ),
        Location::Postgres(_) => format!(
            "FX_DATABASE_URL: PostgreSQL cannot be used: {cause}. Check that it is running, and the URL's host, user and database"
        ),
    })
}

pub async fn runs(config: &Config, store: Option<Store>) -> Runs {
    let (net, workers, metrics) =
        (Net::new(config.net.clone()), Workers::new(config.helper.clone()), Arc::new(Metrics::default()));
    let upstream = Upstream::new(config.upstream.clone(), &net);
    let services = Services {
        upstream_is_private: !upstream.needs_key() && net::is_private(upstream.base_url()).await,
        upstream: Arc::new(upstream),
        web: Web {
            search: Arc::new(Search::new(config.search.clone(), &net, metrics.clone())),
            pages: Arc::new(Pages::new(net.clone(), workers.clone())),
        },
        library: Library::new(config.knowledge.clone(), net.clone(), workers.clone()).await,
        net,
        workers,
        store,
        metrics,
    };
    Runs::new(services, config.runs.clone())
}

pub async fn exchanges(config: &Config, runs: Arc<Runs>) -> Result<Exchanges, ConfigError> {
    let mut shared_secret = None;
    if let Some((store, location)) = runs.services.store.as_ref().zip(config.store.location.as_ref()) {
        apply_retention(config, store).await.map_err(|error| store_error(location, &error))?;
        if config.state_key.is_none() {
            shared_secret = Some(store.shared_secret("state").await.map_err(|error| store_error(location, &error))?);
        }
    }
    let secret = config
        .state_key
        .as_ref()
        .map(|key| key.expose_secret().to_owned())
        .or(shared_secret)
        .unwrap_or_else(|| ids::random(&ids::random("state")));
    Ok(Exchanges::new(runs, Sealer::new(&secret), config.store.retention))
}

/// The keys come first, as a key's own retention wins over the server's.
async fn apply_retention(config: &Config, store: &Store) -> store::Result<()> {
    for key in &config.access.keys {
        store.apply_retention(Some(&key.owner()), key.retention.or(config.store.retention)).await?;
    }
    store.apply_retention(None, config.store.retention).await
}
