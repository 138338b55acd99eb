//! What search by meaning needs from outside. Each error's message is a whole sentence for the operator.

use async_trait::async_trait;

use super::vector::Vector;
use crate::util::failure::Failure;

#[async_trait]
pub trait Embedder: Send + Sync {
    /// The most texts that one call may have.
    fn max_batch(&self) -> usize;

    /// One vector for each text, all of one length.
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vector>, Failure>;
}

#[async_trait]
pub trait Reranker: Send + Sync {
    /// How well each text answers the query, from 0 to 1.
    async fn relevance(&self, query: &str, texts: &[String]) -> Result<Vec<f32>, Failure>;
}

/// A vector is kept under its model's space and its content, which is the fingerprint of its text.
#[async_trait]
pub trait VectorStore: Send + Sync {
    /// The id of the space of the model with this name and this landmark. It is added if it is new.
    async fn space(&self, model: &str, landmark: &Vector) -> Result<i64, String>;

    /// Those that it has, which are then kept for longer. `contents` is not empty.
    async fn load(&self, space: i64, contents: &[u64]) -> Result<Vec<(u64, Vector)>, String>;

    /// `vectors` is not empty.
    async fn save(&self, space: i64, vectors: &[(u64, Vector)]) -> Result<(), String>;

    /// Erases those that have not been loaded for months.
    async fn sweep(&self) -> Result<(), String>;
}
