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
const WINDOW_FIELDS: &[&str] = &[
    "/context_window",
    "/context_length",
    "/max_context_length",
    "/meta/n_ctx",
    "/max_model_len",
    "/max_input_tokens",
];

#[derive(Debug)]
pub struct ListedModel {
    pub id: String,
    pub created: u64,
    pub owned_by: Option<String>,
    facts: ModelFacts,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ModelFacts {
    pub window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub thinking: Thinking,
}

/// How a model of Anthropic's is made to think.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Thinking {
    #[default]
    ByEffort,
    ByBudget,
    /// By effort, and it cannot be turned off.
    Always,
}

pub struct Catalog {
    connection: Arc<Connection>,
    /// By the digest of the key, as each account may have models of its own.
    lists: Cache<String, Arc<[ListedModel]>>,
    /// By the model's name.
    facts: Cache<String, ModelFacts>,
    ignores_tools: Cache<(), bool>,
}

impl Catalog {
    pub fn new(connection: Arc<Connection>) -> Self {
        Self {
            connection,
            lists: Cache::builder().max_capacity(64).time_to_live(CACHE_TIME).build(),
            facts: Cache::builder().max_capacity(1000).time_to_live(CACHE_TIME).build(),
            ignores_tools: Cache::builder().time_to_live(CACHE_TIME).build(),
        }
    }

    pub async fn models(&self, key: Option<&SecretString>) -> Result<Arc<[ListedModel]>, Failure> {
        let load = async {
            if !self.connection.dialect().lists_own_models {
                return Ok(Arc::default());
            }
            let request = self.connection.request(Method::GET, "models", key)?;
            let list = self.connection.metadata(request.query(self.connection.protocol.models_query()), key).await?;
            let models: Arc<[_]> = list["data"].as_array().into_iter().flatten().filter_map(listed).collect();
            // These servers give their own name as the owner of their models.
            for server in [&dialect::LLAMA_CPP, &dialect::VLLM] {
                if models.iter().any(|model| model.owned_by.as_deref() == Some(server.name)) {
                    self.connection.note_dialect(server);
                }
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

    pub(super) async fn facts(&self, model: &str, key: Option<&SecretString>) -> ModelFacts {
        if let Some(known) = self.facts.get(model).await {
            return known;
        }
        let models = match Box::pin(self.models(key)).await {
            // One caller's bad key or empty account says nothing about the model.
            Err(failure) if matches!(failure.status.as_u16(), 400..=403 | 429) => return ModelFacts::default(),
            other => other.unwrap_or_default(),
        };
        // A name without a date stands for the latest that has one.
        let is_dated = |listed: &&ListedModel| {
            let date = listed.id.strip_prefix(model).and_then(|rest| rest.strip_prefix('-'));
            date.is_some_and(|date| date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit()))
        };
        let only = models.first().filter(|_| models.len() == 1);
        let listed = models.iter().find(|listed| listed.id == model).or_else(|| models.iter().find(is_dated)).or(only);
        let mut facts = listed.map(|listed| listed.facts).unwrap_or_default();
        if facts.window.is_none() && !self.connection.is_public_service() {
            facts.window = Box::pin(ollama::context_window(&self.connection, model)).await;
            // Not cached, since Ollama may have loaded the model by next time.
            if facts.window.is_none() && *self.connection.dialect() == dialect::OLLAMA {
                return facts;
            }
        }
        self.facts.insert(model.to_owned(), facts).await;
        facts
    }

    /// Whether the server would drop a request's tools without saying so.
    pub(super) async fn ignores_tools(&self) -> bool {
        *self.connection.dialect() == dialect::LLAMA_CPP
            && self.ignores_tools.get_with((), Box::pin(llama_cpp::template_lacks_tools(&self.connection))).await
    }
}

fn listed(entry: &Value) -> Option<ListedModel> {
    let tokens = |field: &str| entry.pointer(field)?.as_u64().filter(|tokens| *tokens > 0);
    let supports = |kind: &str| entry["capabilities"]["thinking"]["types"][kind]["supported"].as_bool();
    let thinking = match (supports("adaptive"), supports("disabled")) {
        (Some(false), _) => Thinking::ByBudget,
        (Some(true), Some(false)) => Thinking::Always,
        _ => Thinking::ByEffort,
    };
    let dated = || entry["created_at"].as_str()?.parse::<jiff::Timestamp>().ok()?.as_second().try_into().ok();
    Some(ListedModel {
        id: entry["id"].as_str()?.to_owned(),
        created: entry["created"].as_u64().or_else(dated).unwrap_or(0),
        owned_by: entry["owned_by"].as_str().map(str::to_owned),
        facts: ModelFacts {
            window: WINDOW_FIELDS.iter().copied().find_map(tokens),
            max_output_tokens: tokens("/max_tokens"),
            thinking,
        },
    })
}
