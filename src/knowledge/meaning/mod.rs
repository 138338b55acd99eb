//! Search by meaning: the parts that need a model.
//!
//! `fill` gives each passage of an index a `vector`, from the database or else from the embedder, and keeps it in the
//! source's `table`. `embeddings` asks the embedder, and makes sure by `space` that no two models' vectors are compared.
//! `reranking` puts a search's best hits in a better order.

mod allowance;
mod embeddings;
pub mod fill;
mod pace;
mod ports;
mod reranking;
mod space;
mod table;
mod vector;

use std::sync::Arc;

pub use self::allowance::Allowance;
pub use self::embeddings::{EmbeddingSettings, Embeddings};
pub use self::ports::{Embedder, Reranker, VectorStore};
pub use self::reranking::Reranking;
pub use self::space::QueryVector;
pub use self::table::Table;
pub use self::vector::Vector;

/// The models that help a search. With neither, it goes by words alone.
#[derive(Clone, Default)]
pub struct SearchModels {
    pub embeddings: Option<Arc<Embeddings>>,
    pub reranking: Option<Arc<Reranking>>,
}

impl SearchModels {
    pub fn is_empty(&self) -> bool {
        self.embeddings.is_none() && self.reranking.is_none()
    }

    /// Why the last search had to do without one of them.
    pub fn fault(&self) -> Option<String> {
        let of_embedder = self.embeddings.as_ref().and_then(|embeddings| embeddings.query_fault());
        of_embedder.or_else(|| self.reranking.as_ref()?.fault())
    }
}
