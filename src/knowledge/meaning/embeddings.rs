//! Vectors for queries and passages, each known to be in the space of the model that is there now.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout};

use super::pace::Pace;
use super::ports::{Embedder, VectorStore};
use super::space::{self, LANDMARK, QueryVector, REFERENCES, Space};
use super::vector::Vector;
use crate::util::breaker::Breaker;
use crate::util::failure::Failure;
use crate::util::{ids, text};

const MAX_QUERY_CHARS: usize = 1000;
/// Indexing that has waited this long for one request says so. It goes on waiting, as a model may be loading.
const STALL_TIME: Duration = Duration::from_secs(10);
const STALLED: &str = "The embedder is slow to answer, or does not answer at all.";
const INDEXING_TIMEOUT: Duration = Duration::from_secs(120);
const RETRY_DELAYS: [Duration; 3] = [Duration::from_millis(200), Duration::from_millis(600), Duration::from_secs(1)];

#[derive(Clone, Debug)]
pub struct EmbeddingSettings {
    pub model: String,
    pub query_prefix: Option<String>,
    pub passage_prefix: Option<String>,
    /// How long a search waits for its query's vector.
    pub patience: Duration,
}

pub struct Embeddings {
    settings: EmbeddingSettings,
    embedder: Box<dyn Embedder>,
    pub(in crate::knowledge) store: Box<dyn VectorStore>,
    /// `None` until the model has been asked, and again once another has answered in its place.
    space: Mutex<Option<Arc<Space>>>,
    /// Sources take turns with it, so that the server gets one batch at a time and a shared passage is embedded once.
    pub(super) pace: tokio::sync::Mutex<Pace>,
    is_stalled: AtomicBool,
    queries: Breaker,
}

impl Embeddings {
    pub fn new(settings: EmbeddingSettings, embedder: Box<dyn Embedder>, store: Box<dyn VectorStore>) -> Self {
        Self {
            pace: Pace::new(embedder.max_batch()).into(),
            settings,
            embedder,
            store,
            space: Mutex::default(),
            is_stalled: AtomicBool::new(false),
            queries: Breaker::new("The embedder"),
        }
    }

    pub(super) fn known_space(&self) -> Option<Arc<Space>> {
        self.space.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn query_fault(&self) -> Option<String> {
        self.queries.fault()
    }

    pub(in crate::knowledge) fn stall(&self) -> Option<&'static str> {
        self.is_stalled.load(Ordering::Relaxed).then_some(STALLED)
    }

    /// Asks the model and the database, as indexing would, and says what it found.
    pub async fn check(&self) -> Result<String, String> {
        let space = timeout(3 * STALL_TIME, self.space()).await.map_err(|_| STALLED)??;
        Ok(format!("{} gives vectors of {} dimensions", self.settings.model, space.dimensions()))
    }

    pub(super) async fn space(&self) -> Result<Arc<Space>, String> {
        let _turn = self.pace.lock().await;
        if let Some(space) = self.known_space() {
            return Ok(space);
        }
        let reference = |(question, answer)| async move {
            let texts = [self.as_query(question), self.as_passage(answer)];
            self.embed_for_indexing(&texts).await.map(|vectors| (vectors[0].clone(), vectors[1].clone()))
        };
        let references = try_join_all(REFERENCES.map(reference)).await.map_err(|failure| failure.message)?;
        let EmbeddingSettings { model, passage_prefix, .. } = &self.settings;
        let name = ids::digest(format!("{model}\n{}", passage_prefix.as_deref().unwrap_or_default()));
        let landmark = references[0].1.clone();
        let id = self.store.space(&name, &landmark).await?;
        let space = Arc::new(Space { id, landmark, baseline: space::baseline(&references) });
        *self.space.lock().unwrap_or_else(PoisonError::into_inner) = Some(space.clone());
        Ok(space)
    }

    /// `None` if the search must go by words.
    pub(in crate::knowledge) async fn query(self: &Arc<Self>, query: &str) -> Option<QueryVector> {
        let space = self.known_space().filter(|_| !query.trim().is_empty())?;
        let texts = [self.as_query(text::clip(query.trim(), MAX_QUERY_CHARS)), self.as_passage(LANDMARK)];
        let this = self.clone();
        let embedding = async move {
            let vector = this.confirm(&space, this.embedder.embed(&texts).await?)?.swap_remove(0);
            Ok(QueryVector { space, vector })
        };
        self.queries.call(self.settings.patience, embedding).await
    }

    pub(super) async fn passages(&self, space: &Space, texts: &[&str]) -> Result<Vec<Vector>, Failure> {
        let texts: Vec<_> = texts.iter().chain([&LANDMARK]).map(|text| self.as_passage(text)).collect();
        self.confirm(space, self.embed_for_indexing(&texts).await?)
    }

    /// Takes the landmark off the end, and refuses the other vectors if it is not that of the space.
    fn confirm(&self, space: &Space, mut vectors: Vec<Vector>) -> Result<Vec<Vector>, Failure> {
        if vectors.pop().is_some_and(|landmark| landmark.is_same_as(&space.landmark)) {
            return Ok(vectors);
        }
        self.space.lock().unwrap_or_else(PoisonError::into_inner).take_if(|known| known.id == space.id);
        Err(Failure::bad_gateway("The embedder gives other vectors than before, so it has another model now."))
    }

    async fn embed_for_indexing(&self, texts: &[String]) -> Result<Vec<Vector>, Failure> {
        let mut embedding = pin!(self.embed_with_retries(texts));
        let outcome = match timeout(STALL_TIME, &mut embedding).await {
            Ok(outcome) => outcome,
            Err(_) => {
                if !self.is_stalled.swap(true, Ordering::Relaxed) {
                    tracing::warn!("{STALLED}");
                }
                timeout(INDEXING_TIMEOUT, embedding).await.unwrap_or_else(|_| Err(Failure::bad_gateway(STALLED)))
            }
        };
        self.is_stalled.store(false, Ordering::Relaxed);
        outcome
    }

    async fn embed_with_retries(&self, texts: &[String]) -> Result<Vec<Vector>, Failure> {
        for delay in RETRY_DELAYS {
            match self.embedder.embed(texts).await {
                Err(failure) if matches!(failure.status.as_u16(), 408 | 429 | 502..=504) => {
                    sleep(failure.retry_after.unwrap_or(delay)).await
                }
                outcome => return outcome,
            }
        }
        self.embedder.embed(texts).await
    }

    fn as_query(&self, text: &str) -> String {
        prefixed(self.settings.query_prefix.as_deref(), text)
    }

    fn as_passage(&self, text: &str) -> String {
        prefixed(self.settings.passage_prefix.as_deref(), text)
    }
}

fn prefixed(prefix: Option<&str>, text: &str) -> String {
    prefix.map_or_else(|| text.to_owned(), |prefix| format!("{prefix} {text}"))
}
