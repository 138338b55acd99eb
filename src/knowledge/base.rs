//! A knowledge base: a name for a list of sources, which are read, listed and searched together.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use super::index::{Contents, storage};
use super::indexed_source::{IndexedSource, LivePage, SourceGroup};
use super::listing::{PageList, SourcePages};
use super::meaning::{Reranking, SearchModels, fill};
use super::refresh::RefreshRequest;
use super::search::{self, Hit, Method, SearchOptions, Snapshot};
use super::site_cache::SiteCache;
use super::sources::{Catalog, Location};
use super::status::{SourceStatus, Status};
use super::{lookup, refresh, stores};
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
    pub(super) options: SearchOptions,
}

impl Base {
    pub(super) fn new(
        name: &str,
        sources: Vec<Arc<IndexedSource>>,
        group: &SourceGroup,
        models: &SearchModels,
    ) -> Self {
        let (name, workers, models) = (name.to_owned(), group.workers.clone(), models.clone());
        Self { name, workers, sources, site_cache: None, models, options: SearchOptions::default() }
    }

    /// The sources of all these bases, none of which is a caller's site, under one search.
    pub fn join(bases: &[Arc<Self>]) -> Option<Self> {
        let mut joined = Self { sources: Vec::new(), ..Self::clone(bases.first()?) };
        for source in bases.iter().flat_map(|base| &base.sources) {
            if joined.sources.iter().all(|other| other.id != source.id) {
                joined.sources.push(source.clone());
            }
        }
        Some(joined)
    }

    pub fn with_options(self, options: SearchOptions) -> Self {
        Self { options, ..self }
    }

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

    /// Starts a crawl of each source now, or after the one that is under way.
    pub async fn request_refresh(&self, request: RefreshRequest) {
        self.live_sources()
            .iter()
            .for_each(|source| source.status.send_modify(|status| status.request = Some(request)));
        self.keep_fresh().await;
    }

    /// Passes the request on to a server that has a source's index open, unless that follows the database anyway.
    /// Gives the base with the sources that are left for us to crawl.
    pub fn pass_on_refresh(&self, request: RefreshRequest) -> std::io::Result<Option<Self>> {
        let mut ours = Vec::new();
        for source in &self.sources {
            let folder = source.folder().filter(|_| source.sharing().is_none());
            if !folder.map_or(Ok(false), |folder| storage::leave_request(&folder, &request))? {
                ours.push(source.clone());
            }
        }
        Ok((!ours.is_empty()).then(|| Self { sources: ours, ..self.clone() }))
    }

    /// The same as `refresh`, at the configured interval. An error goes into the status.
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
        match source.is_store() {
            true => stores::catch_up_in_time(source).await?,
            false => refresh::start_if_due(source, max_age, self.site_cache.clone()).await?,
        }
        self.start_fill(source);
        Ok(())
    }

    /// Brings a source's index up to date if that is quick, and says what it then holds.
    async fn fresh_status(&self, source: &Arc<IndexedSource>) -> Result<SourceStatus, String> {
        self.start_refresh(source, source.group.refresh_interval).await?;
        refresh::wait_briefly(source).await
    }

    /// The sources with their statuses. One site that is down does not fail the others, as its status says so.
    async fn fresh_statuses(&self, sources: &[Arc<IndexedSource>]) -> Result<Vec<SourceStatus>, String> {
        let outcomes = join_all(sources.iter().map(|source| self.fresh_status(source))).await;
        let has_any = outcomes.iter().any(Result::is_ok);
        let status = |(source, outcome): (&Arc<IndexedSource>, Result<_, _>)| match outcome {
            Err(fault) if has_any && !source.is_store() => Ok(SourceStatus { fault: Some(fault), ..source.status() }),
            outcome => outcome,
        };
        sources.iter().zip(outcomes).map(status).collect()
    }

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
            return if sources.iter().any(|source| source.is_store()) { hybrid(None) } else { Method::Words };
        };
        join_all(sources.iter().map(|source| fill::wait_briefly(source))).await;
        let has_vectors = sources.iter().any(|source| source.status.borrow().vectors.stored > 0);
        hybrid(if has_vectors { embeddings.query(query).await } else { None })
    }

    /// The page from the first source that has it, and whether it came from the cache.
    pub async fn page(&self, written: &str) -> Result<Option<(Arc<LivePage>, bool)>, String> {
        let mut faults = Vec::new();
        let sources = self.live_sources();
        for source in &sources {
            if source.is_store() || self.options.filter.is_some() {
                self.start_refresh(source, source.group.refresh_interval).await?;
            }
            match lookup::page(source, written).await {
                Ok(Some(found)) if self.admits(source, &found.0.path) => return Ok(Some(found)),
                other => faults.extend(other.err()),
            }
        }
        // A URL is another site's to all sources but one.
        let is_foreign = |fault: &String| fault == lookup::FOREIGN_URL;
        let is_foreign_to_all = faults.iter().filter(|fault| is_foreign(fault)).count() == sources.len();
        faults.into_iter().find(|fault| is_foreign_to_all || !is_foreign(fault)).map_or(Ok(None), Err)
    }

    fn admits(&self, source: &IndexedSource, path: &str) -> bool {
        let (filter, manifest) = (self.options.filter.as_ref(), source.status().manifest);
        match manifest.pages.get(path) {
            Some(page) => filter.is_none_or(|filter| filter.admits(path, page)),
            None => filter.is_none() && !source.is_store(),
        }
    }

    /// The paths that look most like one that was not found.
    pub async fn similar_paths(&self, written: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for source in self.live_sources() {
            let similar = lookup::similar_paths(&source, written).await;
            paths.extend(similar.into_iter().filter(|path| self.admits(&source, path)));
        }
        paths
    }

    /// Where a reader is likely to find a page. It is known without asking any source.
    pub fn likely_url(&self, path: &str) -> String {
        let holder = self.sources.iter().find(|source| source.status().manifest.pages.contains_key(path));
        let url = |source: &Arc<IndexedSource>| source.source.public_url(path, &Catalog::default());
        holder.or(self.sources.first()).map_or_else(|| path.to_owned(), url)
    }

    pub async fn list(&self) -> Result<PageList, String> {
        let (filter, sources) = (self.options.filter.clone(), self.live_sources());
        let needs_index = filter.is_some() || sources.iter().any(|source| !source.source.lists_all_titles());
        let statuses = match needs_index {
            true => self.fresh_statuses(&sources).await?,
            false => sources.iter().map(|source| source.status()).collect(),
        };
        let listed =
            join_all(sources.iter().zip(statuses).map(|(source, status)| SourcePages::of(source, status))).await;
        let has_any = listed.iter().any(Result::is_ok);
        let sources = listed.into_iter().filter(|pages| pages.is_ok() || !has_any).collect::<Result<_, _>>()?;
        Ok(PageList { sources, filter })
    }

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

    /// For each of a store's files, the contents that its passages' vectors are kept under.
    pub async fn contents_of(&self, files: Vec<String>) -> Result<Vec<Vec<u64>>, String> {
        let index = self.sources.first().ok_or("it has no source")?.index().await?;
        blocking(move || files.iter().map(|id| Contents::of_page(&index, &format!("/{id}"))).collect()).await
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
