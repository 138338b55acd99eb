//! OpenAI's `/embeddings`, which Ollama, vLLM, llama.cpp and Text Embeddings Inference also serve.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::dialect::Dialect;
use super::endpoint::{Endpoint, EndpointSettings, USUAL_BATCH};
use crate::knowledge::{Embedder, Vector};
use crate::net::Net;
use crate::util::failure::Failure;

pub struct HttpEmbedder {
    endpoint: Endpoint,
    model: String,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    /// Gemini leaves out an index of 0.
    index: Option<usize>,
    embedding: Vec<f32>,
}

impl HttpEmbedder {
    pub fn new(settings: EndpointSettings, model: String, net: &Net) -> Self {
        Self { endpoint: Endpoint::new("The embedder", settings, net), model }
    }
}

#[async_trait]
impl Embedder for HttpEmbedder {
    fn max_batch(&self) -> usize {
        Dialect::of(&self.endpoint.settings.url).embedding_batch.unwrap_or(USUAL_BATCH)
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vector>, Failure> {
        let request = json!({"model": self.model, "input": texts, "encoding_format": "float"});
        let Reply { data } = self.endpoint.post(&request).await?;
        let rows = data.into_iter().enumerate().map(|(at, row)| (row.index.unwrap_or(at), row.embedding));
        let rows = self.endpoint.in_order(rows.collect(), texts.len())?;
        let vector = |row: &Vec<f32>| Vector::new(row).filter(|_| row.len() == rows[0].len());
        let vectors: Option<_> = rows.iter().map(vector).collect();
        vectors.ok_or_else(|| {
            self.endpoint.nonsense("has vectors that are empty, all zero, too long or of unequal length")
        })
    }
}
