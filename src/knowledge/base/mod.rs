//! A knowledge base: a name for a list of sources, which are read, listed and searched together.

mod pages;
mod searching;
mod uploads;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::index::storage;
use super::indexed_source::{IndexedSource, SourceGroup};
use super::meaning::{SearchModels, fill};

use super::search::SearchOptions;
use super::site_cache::SiteCache;
use super::sources::Location;
use super::status::{RefreshRequest, SourceStatus, Status};
use super::{refresh, stores};
use crate::util::isolate::Workers;

/// The error of each method is a clause that completes "The knowledge base could not be read: ".
#[derive(Clone)]
pub struct Base {
    pub name: String,
    pub description: Option<String>,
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
        Self { name, description: None, workers, sources, site_cache: None, models, options: SearchOptions::default() }
    }

    /// The sources of all these bases, none of which is a caller's site, under one search.
    pub fn join(bases: &[Arc<Self>]) -> Option<Self> {
        let described = bases.iter().filter_map(|base| base.description.clone());
        let description = described.reduce(|all, next| format!("{all}; {next}"));
        let mut joined = Self { sources: Vec::new(), description, ..Self::clone(bases.first()?) };
        for source in bases.iter().flat_map(|base| &base.sources) {
            if joined.sources.iter().all(|other| other.id != source.id) {
                joined.sources.push(source.clone());
            }
        }
        Some(joined)
    }

    /// Why the last crawl of a source failed, and where that source is. It is for the operator.
    pub fn located_fault(&self) -> Option<String> {
        self.live_sources().iter().find_map(|source| Some(located(source, &source.status().fault?)))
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

    pub fn has_uploads(&self) -> bool {
        self.sources.iter().any(|source| source.is_store())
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
        for source in self.live_sources() {
            refresh::request(&source, request).await;
        }
        self.keep_fresh().await;
    }

    /// Passes the request on to a server that has a source's index open, unless that follows the database anyway.
    /// Gives the base with the sources that are left for us to crawl.
    pub fn pass_on_refresh(&self, request: RefreshRequest) -> std::io::Result<Option<Self>> {
        let mut ours = Vec::new();
        for source in &self.sources {
            let folder = source.folder().filter(|_| source.sharing().or(source.relay()).is_none());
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
}

fn located(source: &IndexedSource, fault: &str) -> String {
    format!("{}: {fault}", source.settings.location)
}
