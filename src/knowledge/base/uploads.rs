//! A caller's store, for the worker that takes in its files.

use std::time::Duration;

use super::Base;

use crate::knowledge::stores;

impl Base {
    /// Brings a store's index up to date, however long that takes, and starts to embed what is new.
    pub async fn catch_up(&self) -> Result<(), String> {
        for source in &self.sources {
            stores::catch_up(source).await?;
            self.start_fill(source);
        }
        Ok(())
    }

    /// Also true if there is no embedder, or it has failed.
    pub async fn has_vectors_within(&self, patience: Duration) -> bool {
        for source in self.sources.iter().filter(|_| self.models.embeddings.is_some()) {
            let mut watched = source.status.subscribe();
            let _ = tokio::time::timeout(patience, watched.wait_for(|status| !status.awaits_vectors())).await;
        }
        self.status().vectors().is_none_or(|vectors| !vectors.is_pending)
    }
}
