//! Rerankers, in the shape that Cohere, Jina, vLLM and llama.cpp share, and in that of Text Embeddings Inference.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::json;

use super::endpoint::{Endpoint, EndpointSettings, USUAL_BATCH};
use crate::knowledge::Reranker;
use crate::net::Net;
use crate::util::failure::Failure;
use crate::util::probability::sigmoid;

pub struct HttpReranker {
    endpoint: Endpoint,
    model: Option<String>,
    /// The shape that is tried first: a guess by the URL, and later the one that worked.
    is_tei: AtomicBool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply {
    Cohere { results: Vec<Row> },
    Tei(Vec<Row>),
}

#[derive(Deserialize)]
struct Row {
    index: usize,
    #[serde(alias = "relevance_score")]
    score: f32,
}

impl HttpReranker {
    pub fn new(settings: EndpointSettings, model: Option<String>, net: &Net) -> Self {
        let is_tei = settings.url.path().trim_end_matches('/') == "/rerank";
        Self { endpoint: Endpoint::new("The reranker", settings, net), model, is_tei: is_tei.into() }
    }

    async fn ask_in_either_shape(&self, query: &str, texts: &[String]) -> Result<Vec<f32>, Failure> {
        let is_tei = self.is_tei.load(Ordering::Relaxed);
        match self.ask(is_tei, query, texts).await {
            Err(refusal) if refusal.refuses_input() => {
                let scores = self.ask(!is_tei, query, texts).await.map_err(|_| refusal)?;
                self.is_tei.store(!is_tei, Ordering::Relaxed);
                Ok(scores)
            }
            other => other,
        }
    }

    async fn ask(&self, is_tei: bool, query: &str, texts: &[String]) -> Result<Vec<f32>, Failure> {
        let request = match &self.model {
            _ if is_tei => json!({"query": query, "texts": texts, "truncate": true}),
            Some(model) => json!({"model": model, "query": query, "documents": texts, "top_n": texts.len()}),
            None => json!({"query": query, "documents": texts, "top_n": texts.len()}),
        };
        let (Reply::Cohere { results: rows } | Reply::Tei(rows)) = self.endpoint.post(&request).await?;
        self.endpoint.in_order(rows.into_iter().map(|row| (row.index, row.score)).collect(), texts.len())
    }
}

#[async_trait]
impl Reranker for HttpReranker {
    async fn relevance(&self, query: &str, texts: &[String]) -> Result<Vec<f32>, Failure> {
        let batches = texts.chunks(USUAL_BATCH).map(|batch| self.ask_in_either_shape(query, batch));
        let scores = try_join_all(batches).await?.concat();
        // llama.cpp gives the model's logits, where the others give probabilities.
        let are_logits = scores.iter().any(|score| !(0.0..=1.0).contains(score));
        Ok(scores.into_iter().map(|score| if are_logits { sigmoid(score) } else { score }).collect())
    }
}
