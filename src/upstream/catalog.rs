//! What the upstream says about its models, cached for a few minutes.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use moka::future::Cache;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::connection::Connection;
use super::{dialect, llama_cpp, ollama};
use crate::util::failure::Failure;
use crate::util::ids;

const CACHE_TIME: Duration = Duration::from_secs(300);
/// Where each kind of server puts a model's context window.
const WINDOW_FIELDS: &[&str] =
    &["/context_window", "/context_length", "/max_context_length", "/meta/n_ctx", "/max_model_len"];

#[derive(Debug)]
pub struct ListedModel {
    pub id: String,
    pub created: u64,
    pub owned_by: Option<String>,
    window: Option<u64>,
}

pub struct Catalog {
    connection: Arc<Connection>,
    /// By the digest of the key, as each account may have models of its own.
    lists: Cache<String, Arc<[ListedModel]>>,
    /// By the model's name.
    windows: Cache<String, Option<u64>>,
    ignores_tools: Cache<(), bool>,
}

impl Catalog {
    pub fn new(connection: Arc<Connection>) -> Self {
        Self {
            connection,
            lists: Cache::builder().max_capacity(64).time_to_live(CACHE_TIME).build(),
            windows: Cache::builder().max_capacity(1000).time_to_live(CACHE_TIME).build(),
            ignores_tools: Cache::builder().time_to_live(CACHE_TIME).build(),
        }
    }

    pub async fn models(&self, key: Option<&SecretString>) -> Result<Arc<[ListedModel]>, Failure> {
        let load = async {
            let list = self.connection.metadata(self.connection.request(Method::GET, "models", key)?, key).await?;
            let models: Arc<[_]> = list["data"].as_array().into_iter().flatten().filter_map(listed).collect();
            if models.iter().any(|model| model.owned_by.as_deref() == Some("llamacpp")) {
                self.connection.note_dialect(dialect::LLAMA_CPP);
            }
            Ok(models)
        };
        let account = ids::digest(key.map_or("", ExposeSecret::expose_secret));
        self.lists.try_get_with(account, load).await.map_err(Arc::unwrap_or_clone)
    }

    /// The first model that the server runs itself. Users of a local server do not expect their prompts to leave it.
    pub async fn default_model(&self, key: Option<&SecretString>) -> Result<Option<String>, Failure> {
        Ok(self.models(key).await?.iter().map(|model| &model.id).find(|name| !ollama::is_in_cloud(name)).cloned())
    }

    pub(super) async fn context_window(&self, model: &str, key: Option<&SecretString>) -> Option<u64> {
        if let Some(known) = self.windows.get(model).await {
            return known;
        }
        let models = match Box::pin(self.models(key)).await {
            // One caller's bad key or empty account says nothing about the model.
            Err(failure) if matches!(failure.status.as_u16(), 400..=403 | 429) => return None,
            other => other.unwrap_or_default(),
        };
        let only = models.first().filter(|_| models.len() == 1);
        let mut window = models.iter().find(|listed| listed.id == model).or(only).and_then(|listed| listed.window);
        if window.is_none() && !self.connection.is_public_service() {
            window = Box::pin(ollama::context_window(&self.connection, model)).await;
            // Not cached, since Ollama may have loaded the model by next time.
            if window.is_none() && self.connection.dialect() == dialect::OLLAMA {
                return None;
            }
        }
        self.windows.insert(model.to_owned(), window).await;
        window
    }

    /// Whether the server would drop a request's tools without saying so.
    pub(super) async fn ignores_tools(&self) -> bool {
        self.connection.dialect() == dialect::LLAMA_CPP
            && self.ignores_tools.get_with((), Box::pin(llama_cpp::template_lacks_tools(&self.connection))).await
    }
}

fn listed(entry: &Value) -> Option<ListedModel> {
    Some(ListedModel {
        id: entry["id"].as_str()?.to_owned(),
        created: entry["created"].as_u64().unwrap_or(0),
        owned_by: entry["owned_by"].as_str().map(str::to_owned),
        window: WINDOW_FIELDS.iter().find_map(|field| entry.pointer(field)?.as_u64().filter(|tokens| *tokens > 0)),
    })
}
