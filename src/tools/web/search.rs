//! One search: the providers in their order, behind a cache.

use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::hits::{self, Hit};
use super::providers::{Billing, Endpoint, Pace, Provider, ProviderError, Query, Remedy};
use crate::agent::ToolError;
use crate::net::{HttpClient, Net};
use crate::upstream::Dialect;
use crate::util::metrics::Metrics;

const TIMEOUT: Duration = Duration::from_secs(20);
const CACHE_BYTES: u64 = 8 << 20;
const CACHE_TIME: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Settings {
    pub providers: Vec<ProviderSettings>,
    pub gateway_model: String,
}

#[derive(Clone, Debug)]
pub struct ProviderSettings {
    pub provider: Provider,
    pub base_url: Url,
    /// A gateway provider without one is on the upstream's origin, and uses the request's key.
    pub key: Option<SecretString>,
    /// The names of the variables that set these two.
    pub url_variable: String,
    pub key_variable: String,
}

impl ProviderSettings {
    fn advice(&self, remedy: Remedy) -> String {
        match remedy {
            Remedy::CheckUrl => format!("Check its URL ({}).", self.url_variable),
            Remedy::CheckKey => format!("Check its key ({}).", self.key_variable),
            Remedy::Other(advice) => advice.into(),
        }
    }
}

/// The caller that a search is made for, which decides whose key pays for it.
#[derive(Clone)]
pub struct Payer {
    /// Paid results are cached for this owner alone.
    pub owner: String,
    pub upstream_key: Option<SecretString>,
    pub is_trusted: bool,
}

pub struct Results {
    pub hits: Arc<[Hit]>,
    pub provider: &'static str,
    pub cached: bool,
}

struct Configured {
    settings: ProviderSettings,
    http: HttpClient,
    refuses_forced_calls: std::sync::atomic::AtomicBool,
    pace: tokio::sync::Mutex<Pace>,
}

pub struct Search {
    providers: Vec<Configured>,
    gateway_model: String,
    metrics: Arc<Metrics>,
    /// By provider, owner and query.
    cache: moka::future::Cache<(usize, String, Query), Arc<[Hit]>>,
}

impl Search {
    pub fn new(settings: Settings, net: &Net, metrics: Arc<Metrics>) -> Self {
        let configure = |settings: ProviderSettings| Configured {
            http: net.client_for(&settings.base_url),
            settings,
            refuses_forced_calls: false.into(),
            pace: Default::default(),
        };
        let weigh = |(_, _, query): &(usize, String, Query), hits: &Arc<[Hit]>| {
            let domains = query.domains.allowed.iter().chain(&query.domains.blocked).map(String::len);
            let bytes = hits.iter().map(|hit| 150 + hit.url.len() + hit.title.len() + hit.snippet.len()).chain(domains);
            u32::try_from(500 + query.text.len() + bytes.sum::<usize>()).unwrap_or(u32::MAX)
        };
        Self {
            providers: settings.providers.into_iter().map(configure).collect(),
            gateway_model: settings.gateway_model,
            metrics,
            cache: moka::future::Cache::builder()
                .max_capacity(CACHE_BYTES)
                .weigher(weigh)
                .time_to_live(CACHE_TIME)
                .build(),
        }
    }

    pub fn is_on(&self) -> bool {
        !self.providers.is_empty()
    }

    /// As `SEARCH_PROVIDER` would say it.
    pub fn names(&self) -> String {
        let names: Vec<_> = self.providers.iter().map(|configured| configured.settings.provider.name).collect();
        if names.is_empty() { "none".into() } else { names.join(",") }
    }

    pub fn has_paid_keys(&self) -> bool {
        self.providers.iter().any(|configured| configured.settings.key.is_some())
    }

    pub async fn find(&self, query: &Query, payer: &Payer) -> Result<Results, ToolError> {
        let mut failures = Vec::new();
        for (at, configured) in self.providers.iter().enumerate() {
            let provider = configured.settings.provider.name;
            match self.ask(at, configured, query, payer).await {
                Ok((hits, cached)) => return Ok(Results { hits, provider, cached }),
                Err(ProviderError { cause, remedy }) => {
                    failures.push(format!("{provider} {cause}. {}", configured.settings.advice(remedy)))
                }
            }
        }
        let provider = self.providers.last().map(|configured| configured.settings.provider.name);
        let causes = if failures.is_empty() { "SEARCH_PROVIDER is none.".to_owned() } else { failures.join(" ") };
        Err(ToolError { message: format!("The search failed: {causes}"), provider })
    }

    async fn ask(
        &self,
        at: usize,
        configured: &Configured,
        query: &Query,
        payer: &Payer,
    ) -> Result<(Arc<[Hit]>, bool), ProviderError> {
        let ProviderSettings { provider, base_url, key, .. } = &configured.settings;
        let key = match (provider.billing, key, &payer.upstream_key) {
            (Billing::Free, ..) => "",
            (_, Some(key), _) if payer.is_trusted => key.expose_secret(),
            (_, Some(_), _) => {
                return Err(ProviderError::new(
                    "is paid for by the operator",
                    "Callers need a proxy key (PROXY_API_KEY) to use it.",
                ));
            }
            (_, None, Some(key))
                if Dialect::of_key(key.expose_secret()).is_none_or(|vendor| vendor.name == "gateway") =>
            {
                key.expose_secret()
            }
            (_, None, _) => return Err(ProviderError::new("needs a gateway key", "Send one as the bearer token.")),
        };
        let endpoint = Endpoint {
            http: &configured.http,
            base_url,
            key,
            gateway_model: &self.gateway_model,
            refuses_forced_calls: &configured.refuses_forced_calls,
            pace: &configured.pace,
            forbids_storing: false.into(),
        };
        let load = async {
            let too_slow = || {
                ProviderError::new(
                    format!("did not answer within {} s", TIMEOUT.as_secs()),
                    "List a second provider in SEARCH_PROVIDER to take over.",
                )
            };
            let found = tokio::time::timeout(TIMEOUT, (provider.search)(&endpoint, query))
                .await
                .unwrap_or_else(|_| Err(too_slow()));
            self.metrics.provider_asked(provider.name, found.is_ok());
            found.map(|hits| hits::tidy(hits, query).into()).map_err(|mut fault| {
                // A refusal may quote what it was sent.
                for (private, stand_in) in [(key, "(the key)"), (&query.text, "(the query)")] {
                    if private.len() > 3 {
                        fault.cause = fault.cause.replace(private, stand_in);
                    }
                }
                let advice = configured.settings.advice(fault.remedy);
                tracing::warn!(provider = provider.name, "search failed: it {}. {advice}", fault.cause);
                fault
            })
        };
        let owner = if provider.billing == Billing::Free { String::new() } else { payer.owner.clone() };
        let entry = self
            .cache
            .entry((at, owner, query.clone()))
            .or_try_insert_with(load)
            .await
            .map_err(Arc::unwrap_or_clone)?;
        if endpoint.forbids_storing.into_inner() {
            self.cache.invalidate(entry.key()).await;
        }
        Ok((entry.value().clone(), !entry.is_fresh()))
    }
}
