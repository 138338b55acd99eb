//! Searching all of a base's sources at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};

use super::Base;
use crate::knowledge::indexed_source::IndexedSource;
use crate::knowledge::meaning::{Reranking, fill};
use crate::knowledge::search::{self, Hit, Method, Snapshot};
use crate::knowledge::status::Status;
use crate::util::isolate::blocking;

impl Base {
    /// The best passages of all sources, with the status of what was searched. `prefix` is as a model wrote it.
    pub async fn search(&self, query: &str, prefix: Option<&str>, limit: usize) -> Result<(Vec<Hit>, Status), String> {
        self.search_each(&[query], prefix, limit).await
    }

    /// The same for several wordings of a question.
    pub async fn search_each(
        &self,
        queries: &[&str],
        prefix: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<Hit>, Status), String> {
        let sources = self.live_sources();
        let statuses = self.fresh_statuses(&sources).await?;
        let found = try_join_all(queries.iter().map(|query| self.rank(&sources, query, prefix, limit))).await?;
        let mut hits = search::merge(found.concat());
        hits.retain(|hit| hit.score >= self.options.least_score);
        hits.truncate(limit);
        Ok((hits, Status { sources: statuses, models: self.models.clone() }))
    }

    async fn rank(
        &self,
        sources: &[Arc<IndexedSource>],
        query: &str,
        prefix: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Hit>, String> {
        let (method, mut snapshots) = (self.method(sources, query).await, Vec::new());
        // Searches that locked several sources in different orders could wait for one another for ever.
        let (mut in_order, mut tables) = (Vec::from_iter(sources.iter().enumerate()), BTreeMap::new());
        in_order.sort_by_key(|(_, source)| &source.id);
        for (at, source) in in_order {
            tables.insert(at, source.vectors.clone().read_owned().await);
        }
        for (source, vectors) in sources.iter().zip(tables.into_values()) {
            let (index, manifest) = (source.index().await?, source.status().manifest);
            let prefix = prefix.map(|prefix| manifest.resolve_prefix(prefix)).transpose()?;
            snapshots.push(Snapshot::new(&index, manifest, vectors, prefix));
        }
        let reranking = self.models.reranking.as_ref().filter(|_| !self.options.skips_reranker);
        let count = reranking.map_or(limit, |_| Reranking::candidates(limit));
        let (words, filter) = (query.to_owned(), self.options.filter.clone());
        let mut hits = blocking(move || {
            filter.iter().for_each(|filter| snapshots.iter_mut().for_each(|snapshot| snapshot.restrict(filter)));
            search::search(&snapshots, &words, &method, count)
        })
        .await?;
        if let Some(reranking) = reranking {
            reranking.reorder(query, &mut hits).await;
        }
        Ok(hits)
    }

    async fn method(&self, sources: &[Arc<IndexedSource>], query: &str) -> Method {
        let hybrid = |vector| Method::Hybrid { vector, meaning_share: self.options.meaning_share };
        let Some(embeddings) = &self.models.embeddings else {
            // Plain BM25 gives every hit in a few files a score near 0, and apps made for OpenAI's stores have thresholds.
            return if self.has_uploads() { hybrid(None) } else { Method::Words };
        };
        join_all(sources.iter().map(|source| fill::wait_briefly(source))).await;
        let has_vectors = sources.iter().any(|source| source.status.borrow().vectors.stored > 0);
        hybrid(if has_vectors { embeddings.query(query).await } else { None })
    }
}
