//! A second opinion on a search's best hits, from a model that reads the query and each passage together.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::ports::Reranker;
use super::space::REFERENCES;
use crate::knowledge::index::text_for_models;
use crate::knowledge::search::Hit;
use crate::util::breaker::Breaker;
use crate::util::probability::{logit, sigmoid};
use crate::util::text;

const CANDIDATES: usize = 30;
/// Its part in a hit's score. The rest is the search's own, which knows the hit's page and the base's rare names.
const RERANKER_SHARE: f32 = 0.5;
/// The query and a passage share the model's window.
const MAX_QUERY_CHARS: usize = 500;
/// Enough for a server to load its model.
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Reranking {
    reranker: Arc<dyn Reranker>,
    patience: Duration,
    breaker: Breaker,
}

impl Reranking {
    pub fn new(reranker: Arc<dyn Reranker>, patience: Duration) -> Self {
        Self { reranker, patience, breaker: Breaker::new("The reranker") }
    }

    /// How many hits to give it, so that the best `limit` are likely among them.
    pub(in crate::knowledge) fn candidates(limit: usize) -> usize {
        limit.max(CANDIDATES)
    }

    pub(super) fn fault(&self) -> Option<String> {
        self.breaker.fault()
    }

    /// The hits stay as they are if the reranker fails.
    pub(in crate::knowledge) async fn reorder(&self, query: &str, hits: &mut [Hit]) {
        if hits.is_empty() {
            return;
        }
        let (reranker, query) = (self.reranker.clone(), text::clip(query, MAX_QUERY_CHARS).to_owned());
        let texts: Vec<_> = hits.iter().map(|hit| text_for_models(&hit.title, &hit.headings, &hit.text)).collect();
        let scoring = async move { reranker.relevance(&query, &texts).await };
        let Some(scores) = self.breaker.call(self.patience, scoring).await else { return };

        for (hit, relevance) in hits.iter_mut().zip(scores) {
            hit.score = sigmoid(RERANKER_SHARE * logit(relevance) + (1.0 - RERANKER_SHARE) * logit(hit.score));
            hit.strength = hit.score;
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    }

    /// Asks it which of several texts answers a question, and says what it found.
    pub async fn check(&self) -> Result<String, String> {
        let (question, answers) = (REFERENCES[1].0, REFERENCES.map(|(_, answer)| answer.to_owned()));
        let scores = timeout(CHECK_TIMEOUT, self.reranker.relevance(question, &answers)).await;
        let scores = scores.map_err(|_| "The reranker did not answer in time.")?.map_err(|failure| failure.message)?;
        match scores.iter().filter(|score| Some(*score) >= scores.get(1)).count() {
            1 => Ok("it puts the answer to a question first".into()),
            _ => Err("The reranker does not put the answer to a simple question first.".into()),
        }
    }
}
