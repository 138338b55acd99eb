//! What the upstream says about its models.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::fault::AttemptError;
use super::{Upstream, dialect, ollama};
use crate::net;
use crate::util::failure::Failure;
use crate::util::ids;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 16 << 20;
/// Below this, a search and a page or two no longer fit.
pub const SMALL_WINDOW: u64 = 16_000;
const WINDOW_FIELDS: &[&str] =
    &["/context_window", "/context_length", "/max_context_length", "/meta/n_ctx", "/max_model_len"];

#[derive(Debug)]
pub struct Listed {
    pub id: String,
    pub created: u64,
    pub owned_by: Option<String>,
    window: Option<u64>,
}

pub struct Cache {
    /// By the digest of the key, as each account may have models of its own.
    lists: moka::future::Cache<String, Arc<[Listed]>>,
    windows: moka::future::Cache<String, Option<u64>>,
    pub(super) drops_tools: moka::future::Cache<(), bool>,
}

impl Default for Cache {
    fn default() -> Self {
        let ttl = Duration::from_secs(300);
        Self {
            lists: moka::future::Cache::builder().max_capacity(64).time_to_live(ttl).build(),
            windows: moka::future::Cache::builder().max_capacity(1000).time_to_live(ttl).build(),
            drops_tools: moka::future::Cache::builder().time_to_live(ttl).build(),
        }
    }
}

impl Upstream {
    pub async fn models(&self, key: Option<&SecretString>) -> Result<Arc<[Listed]>, Failure> {
        let load = async {
            let list = self.get(net::append_path(self.base_url(), "models"), key).await?;
            let models: Arc<[Listed]> = list["data"].as_array().into_iter().flatten().filter_map(listed).collect();
            if models.iter().any(|model| model.owned_by.as_deref() == Some("llamacpp")) {
                let _ = self.detected.set(dialect::LLAMA_CPP);
            }
            Ok(models)
        };
        let account = ids::digest(key.map_or("", ExposeSecret::expose_secret));
        self.catalog.lists.try_get_with(account, load).await.map_err(Arc::unwrap_or_clone)
    }

    /// The first that is listed. A user of a local server does not expect their prompts to leave it.
    pub async fn default_model(&self, key: Option<&SecretString>) -> Result<Option<String>, Failure> {
        Ok(self.models(key).await?.iter().map(|model| &model.id).find(|name| !ollama::is_in_cloud(name)).cloned())
    }

    pub(super) async fn context_window(&self, model: &str, key: Option<&SecretString>) -> Option<u64> {
        if let Some(known) = self.catalog.windows.get(model).await {
            return known;
        }
        let models = match Box::pin(self.models(key)).await {
            // One caller's bad key says nothing about the model.
            Err(failure) if matches!(failure.status.as_u16(), 401 | 403) => return None,
            other => other.unwrap_or_default(),
        };
        let alone = models.first().filter(|_| models.len() == 1);
        let mut window = models.iter().find(|listed| listed.id == model).or(alone).and_then(|listed| listed.window);
        if window.is_none() && !self.needs_key() {
            window = Box::pin(self.ollama_window(model)).await;
            // It may be loaded next time.
            if window.is_none() && self.dialect() == dialect::OLLAMA {
                return None;
            }
        }
        self.catalog.windows.insert(model.to_owned(), window).await;
        window
    }

    /// A local server's own route. It lies outside the base URL, so it gets no key.
    pub(super) fn beside_api(&self, route: &str) -> Url {
        let mut url = self.base_url().clone();
        url.set_path(&format!("{}/{route}", self.base_url().path().trim_end_matches('/').trim_end_matches("/v1")));
        url
    }

    pub(super) async fn get(&self, url: Url, key: Option<&SecretString>) -> Result<Value, Failure> {
        self.ask(self.http(Method::GET, url, key)?).await
    }

    pub(super) async fn ask(&self, request: reqwest::RequestBuilder) -> Result<Value, Failure> {
        let ask = async {
            let mut response = net::send(request).await?;
            std::io::Result::Ok((response.body(MAX_BYTES).await?, response))
        };
        let answer = tokio::time::timeout(TIMEOUT, ask).await.unwrap_or_else(|late| Err(late.into()));
        let (body, response) = answer.map_err(|error| self.unreachable(&error))?;
        if !response.status.is_success() {
            return Err(AttemptError::refusal(response.status, &response.headers, &body.bytes).failure);
        }
        serde_json::from_slice(&body.bytes)
            .map_err(|_| Failure::bad_gateway("The upstream's model list is not JSON. Check FX_GATEWAY_BASE_URL."))
    }
}

fn listed(entry: &Value) -> Option<Listed> {
    Some(Listed {
        id: entry["id"].as_str()?.to_owned(),
        created: entry["created"].as_u64().unwrap_or(0),
        owned_by: entry["owned_by"].as_str().map(str::to_owned),
        window: WINDOW_FIELDS.iter().find_map(|field| entry.pointer(field)?.as_u64().filter(|tokens| *tokens > 0)),
    })
}
