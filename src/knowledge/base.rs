//! A knowledge base: a name for a list of sources, which are read, listed and searched together.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use super::indexed_source::{IndexedSource, LivePage};
use super::listing::{PageList, SourcePages};
use super::meaning::{Reranking, SearchModels, fill};
use super::search::{self, Hit, Method, Snapshot};
use super::site_cache::SiteCache;
use super::sources::{Catalog, Location};
use super::status::{SourceStatus, Status};
use super::{lookup, refresh};
use crate::util::isolate::{Workers, blocking};

/// The error of each method is a clause that completes "The knowledge base could not be read: ".
#[derive(Clone)]
pub struct Base {
    pub name: String,
    pub workers: Workers,
    pub(super) sources: Vec<Arc<IndexedSource>>,
    /// Set for a site that a caller has bound by headers. `sources` then only says which site it is.
    pub(super) site_cache: Option<Arc<SiteCache>>,
    pub(super) models: SearchModels,
}

impl Base {
    /// A caller's site enters the cache here, on first use, so a request that the upstream refuses evicts nothing.
    fn live_sources(&self) -> Vec<Arc<IndexedSource>> {
        match &self.site_cache {
            Some(cache) => self.sources.iter().map(|source| cache.get(source)).collect(),
            None => self.sources.clone(),
        }
    }

    /// The same base for a caller who may not use the operator's models.
    pub fn without_models(self: Arc<Self>) -> Arc<Self> {
        if self.models.is_empty() {
            self
        } else {
            Arc::new(Self { models: SearchModels::default(), ..Self::clone(&self) })
        }
    }

    /// Only trusted callers may use a private base.
    pub fn is_private(&self) -> bool {
        self.sources.iter().any(|source| source.is_private)
    }

    pub fn has_only_folders(&self) -> bool {
        self.sources.iter().all(|source| matches!(source.settings.location, Location::Folder(_)))
    }

    pub fn status(&self) -> Status {
        Status {
            sources: self.live_sources().iter().map(|source| source.status()).collect(),
            models: self.models.clone(),
        }
    }

    /// Starts a crawl of each source whose index is older than `max_age`.
    pub async fn refresh(&self, max_age: Duration) -> Result<(), String> {
        for source in self.live_sources() {
            self.start_refresh(&source, max_age).await?;
        }
        Ok(())
    }

    /// The same at the configured interval. An error goes into the status.
    pub async fn keep_fresh(&self) {
        for source in self.live_sources() {
            if let Err(fault) = self.start_refresh(&source, source.group.refresh_interval).await {
                source.status.send_modify(|status| status.fault = Some(fault));
            }
        }
    }

    /// Waits until no source is being crawled or embedded.
    pub async fn indexing_ended(&self) {
        for source in self.live_sources() {
            let _ = source.status.subscribe().wait_for(|status| !status.crawling && !status.vectors.is_filling).await;
        }
    }

    /// Starts to embed the passages that have no vector.
    pub(super) fn fill_vectors(&self) {
        self.live_sources().iter().for_each(|source| self.start_fill(source));
    }

    fn start_fill(&self, source: &Arc<IndexedSource>) {
        if let Some(embeddings) = &self.models.embeddings {
            fill::start_if_due(source, embeddings);
        }
    }

    async fn start_refresh(&self, source: &Arc<IndexedSource>, max_age: Duration) -> Result<(), String> {
        refresh::start_if_due(source, max_age, self.site_cache.clone()).await?;
        self.start_fill(source);
        Ok(())
    }

    /// Brings a source's index up to date if that is quick, and says what it then holds.
    async fn fresh_status(&self, source: &Arc<IndexedSource>) -> Result<SourceStatus, String> {
        self.start_refresh(source, source.group.refresh_interval).await?;
        refresh::wait_briefly(source).await
    }

    /// The best passages of all sources, with the status of what was searched. `prefix` is as a model wrote it.
    pub async fn search(&self, query: &str, prefix: Option<&str>, limit: usize) -> Result<(Vec<Hit>, Status), String> {
        let sources = self.live_sources();
        let statuses = try_join_all(sources.iter().map(|source| self.fresh_status(source))).await?;
        let method = self.method(&sources, query).await;
        let mut snapshots = Vec::new();
        for (source, SourceStatus { manifest, .. }) in sources.iter().zip(&statuses) {
            let prefix = prefix.map(|prefix| manifest.resolve_prefix(prefix)).transpose()?;
            let index = source.index().await?;
            snapshots.push(Snapshot::new(&index, manifest.clone(), source.vectors.clone().read_owned().await, prefix));
        }
        let (words, reranking) = (query.to_owned(), self.models.reranking.as_ref());
        let count = reranking.map_or(limit, |_| Reranking::candidates(limit));
        let mut hits = blocking(move || search::search(&snapshots, &words, &method, count)).await?;
        if let Some(reranking) = reranking {
            reranking.reorder(query, &mut hits).await;
        }
        hits.truncate(limit);
        Ok((hits, Status { sources: statuses, models: self.models.clone() }))
    }

    async fn method(&self, sources: &[Arc<IndexedSource>], query: &str) -> Method {
        let Some(embeddings) = &self.models.embeddings else { return Method::Words };
        join_all(sources.iter().map(|source| fill::wait_briefly(source))).await;
        let has_vectors = sources.iter().any(|source| source.status.borrow().vectors.stored > 0);
        Method::Hybrid(if has_vectors { embeddings.query(query).await } else { None })
    }

    /// The page from the first source that has it, and whether it came from the cache.
    pub async fn page(&self, written: &str) -> Result<Option<(Arc<LivePage>, bool)>, String> {
        let mut missing = Ok(None);
        for source in self.live_sources() {
            match lookup::page(&source, written).await {
                Ok(Some(page)) => return Ok(Some(page)),
                other => missing = missing.and(other),
            }
        }
        missing
    }

    /// The paths that look most like one that was not found.
    pub async fn similar_paths(&self, written: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for source in self.live_sources() {
            paths.extend(lookup::similar_paths(&source, written).await);
        }
        paths
    }

    /// Where a reader is likely to find a page. It is known without asking any source.
    pub fn likely_url(&self, path: &str) -> String {
        self.sources.first().map_or_else(|| path.to_owned(), |first| first.source.public_url(path, &Catalog::default()))
    }

    pub async fn list(&self) -> Result<PageList, String> {
        let mut listed = Vec::new();
        for source in self.live_sources() {
            let status =
                if source.source.lists_all_titles() { source.status() } else { self.fresh_status(&source).await? };
            listed.push(SourcePages::of(&source, status).await?);
        }
        Ok(PageList(listed))
    }

    /// How many pages the sources list, without a crawl.
    pub async fn count_listed_pages(&self) -> Result<usize, String> {
        let mut pages = 0;
        for source in self.live_sources() {
            let catalog = source.catalog(Duration::ZERO).await?;
            if catalog.pages.is_empty() && catalog.entrance.is_none() {
                return Err("it has no pages".into());
            }
            pages += catalog.pages.len();
        }
        Ok(pages)
    }
}
