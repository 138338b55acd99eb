//! Builds the rooms from their settings, for the server and the command line alike.

pub mod checks;
pub mod command;
mod meaning;
mod traces;

use std::sync::Arc;

use secrecy::ExposeSecret;

use crate::config::{Config, ConfigError};
use crate::knowledge::{Base, Database, Library};
use crate::net::{self, Net};
use crate::run::{Attachments, Capacity, JudgeChoice, MemoryPool, Meter, Models, Services, Storage, ToolRegistry};
use crate::store::{self, LazyStore, Location, Store};
use crate::tools::web::Web;
use crate::uploads::Uploads;
use crate::upstream::Router;
use crate::util::isolate::Workers;
use crate::util::metrics::Metrics;
use crate::util::{ids, text};

/// The services of a server. It opens the database, and refuses settings that would be unsafe to serve.
pub async fn server_services(config: &Config) -> Result<Services, ConfigError> {
    let store = open_store(config).await?;
    let mut secret = config.state_key.as_ref().map(|key| key.expose_secret().to_owned());
    if let Some((store, location)) = store.as_ref().zip(config.store.location.as_ref()) {
        let unusable = |error| store_error(location, &error);
        apply_retention(config, store).await.map_err(unusable)?;
        if secret.is_none() {
            secret = Some(store.shared_secret("state").await.map_err(unusable)?);
        }
    }
    let traces = config.traces.as_ref().map(traces::start).transpose()?;
    let services = Services { traces, ..build(config, store, secret).await };
    check_exposure(config, &services)?;
    Ok(services)
}

/// The services of a command such as `ask`, which stores nothing but crawled pages and vectors.
pub async fn command_services(config: &Config) -> Services {
    build(config, None, None).await
}

/// The same for a command that works on the server's data.
pub async fn services_on(config: &Config, store: Store) -> Services {
    build(config, Some(store), None).await
}

/// Without a `secret`, what this process seals cannot be opened by any other.
async fn build(config: &Config, store: Option<Store>, secret: Option<String>) -> Services {
    let (net, workers) = (Net::new(config.net.clone()), Workers::new(config.helper.clone()));
    let metrics = Arc::new(Metrics::default());
    let search_models = meaning::search_models(&config.meaning, store.clone(), &net);
    let database = knowledge_database(config, store.as_ref());
    let library =
        Arc::new(Library::new(config.knowledge.clone(), search_models, database, net.clone(), workers.clone()).await);
    let uploads = Arc::new(Uploads::new(config.uploads, store.clone(), library, workers.clone()));
    let (models, tools, attachments) =
        changeable(config, Meter::new(store.clone()), &net, &workers, &uploads, &metrics).await;
    let secret = secret.unwrap_or_else(|| ids::random(&ids::random("state")));
    Services {
        settings: config.runs.clone(),
        capacity: Arc::new(Capacity::new(config.runs.max_concurrent)),
        memory: Arc::new(MemoryPool::new(config.max_body_bytes)),
        storage: Arc::new(Storage::new(store, &secret, config.store.retention)),
        net,
        models,
        tools,
        attachments,
        uploads,
        workers,
        metrics,
        traces: None,
    }
}

/// The services that a reload makes anew.
async fn changeable(
    config: &Config,
    meter: Meter,
    net: &Net,
    workers: &Workers,
    uploads: &Arc<Uploads>,
    metrics: &Arc<Metrics>,
) -> (Arc<Models>, Arc<ToolRegistry>, Arc<Attachments>) {
    let (router, url) = (Router::new(config.upstream.clone(), config.routing.clone(), net), &config.upstream.base_url);
    let is_private = net::has_credentials(url) || !router.default.needs_key() && net::is_private(url).await;
    let judge = meaning::judge(&config.meaning, net);
    let models = Arc::new(Models::new(router, is_private, config.runs.default_model.clone(), judge, meter));
    let web = Web::new(config.search.clone(), net, workers.clone(), metrics.clone());
    let tools = ToolRegistry::new(web, uploads.library.clone(), uploads.clone(), net.clone(), &config.runs);
    let attachments =
        Attachments::new(net.clone(), workers.clone(), models.clone(), uploads.clone(), config.runs.max_time);
    (models, Arc::new(tools), Arc::new(attachments))
}

/// The services for new settings, and the bases to give their library once they are in use.
pub async fn reload(old: &Services, config: &Config) -> Result<(Services, Vec<Arc<Base>>), ConfigError> {
    let (models, tools, attachments) =
        changeable(config, old.models.meter.clone(), &old.net, &old.workers, &old.uploads, &old.metrics).await;
    let bases = tools.library.open_named(config.knowledge.named.clone()).await;
    let services = Services { settings: config.runs.clone(), models, tools, attachments, ..old.clone() };
    check_exposure_of(config, &services, bases.iter().any(|base| base.is_private()))?;
    if let Some((store, location)) = services.storage.store.as_ref().zip(config.store.location.as_ref()) {
        apply_retention(config, store).await.map_err(|error| store_error(location, &error))?;
    }
    Ok((services, bases))
}

fn knowledge_database(config: &Config, store: Option<&Store>) -> Database {
    let Some(location) = &config.store.location else { return Database::default() };
    Database {
        sites: Some(Arc::new(LazyStore::new(location.clone(), store.cloned()))),
        has_replicas: matches!(location, Location::Postgres(_)),
        stores: store.map(|store| Arc::new(store.clone()) as _),
    }
}

/// Refuses to open what the operator provides to the whole network. A valid upstream token is no protection, since
/// anyone can get one.
pub fn check_exposure(config: &Config, services: &Services) -> Result<(), ConfigError> {
    check_exposure_of(config, services, services.tools.library.has_private_bases())
}

fn check_exposure_of(config: &Config, services: &Services, has_private_base: bool) -> Result<(), ConfigError> {
    let operators = [
        ("a private upstream", services.models.is_private),
        ("a named upstream", !config.routing.upstreams.is_empty()),
        ("a paid search key", services.tools.web.search.has_paid_keys()),
        ("an MCP server", !config.runs.mcp_servers.is_empty()),
        ("a private knowledge base", has_private_base),
        ("an embedder or a reranker", !services.tools.library.models.is_empty()),
        ("a judge", matches!(services.models.judge, Some(JudgeChoice::Classifier(_)))),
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
        _ if matches!(error, store::Error::PoolerRefusesParameter) => {
            format!("FX_DATABASE_URL: PostgreSQL cannot be used: {cause}")
        }
        Location::Postgres(_) => format!(
            "FX_DATABASE_URL: PostgreSQL cannot be used: {cause}. Check that it is running, and the URL's host, user and database"
        ),
    })
}

/// The keys come first, as a key's own retention wins over the server's.
async fn apply_retention(config: &Config, store: &Store) -> store::Result<()> {
    for key in &config.access.keys {
        store.apply_retention(Some(&key.owner()), key.retention.or(config.store.retention)).await?;
    }
    store.apply_retention(None, config.store.retention).await
}
