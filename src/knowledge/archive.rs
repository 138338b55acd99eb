//! Crawled pages in the database, so that one replica crawls a site and the others follow.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::index::{FORMAT, Manifest};
use super::status::RefreshRequest;
use crate::document::Document;
use crate::util::breaker::Breaker;
use crate::util::failure::Failure;
use crate::util::ids::fingerprint;
use crate::util::isolate::blocking;
use crate::util::json;

/// How long a search waits to learn whether another replica has crawled.
const PATIENCE: Duration = Duration::from_secs(1);

/// A site is a manifest, and pages under keys that the manifest implies. Each error is a sentence for the operator.
#[async_trait]
pub trait Archive: Send + Sync {
    /// The latest that was published.
    async fn edition(&self, site: &str) -> Result<Option<Edition>, String>;

    /// As JSON.
    async fn manifest(&self, site: &str) -> Result<Option<Vec<u8>>, String>;

    async fn page(&self, site: &str, key: u64) -> Result<Option<Document>, String>;

    /// The right to crawl the site. `None`, after a moment, if another process has it and is alive.
    async fn lease(&self, site: &str) -> Result<Option<Lease>, String>;

    /// Starts a crawl, and gives the keys of the pages that are there. With `limits`, it is a caller's site, and
    /// the least used of those give way.
    async fn begin(&self, site: &str, limits: Option<SiteLimits>) -> Result<HashSet<u64>, String>;

    /// `document` is JSON.
    async fn save_page(&self, site: &str, key: u64, document: Vec<u8>) -> Result<(), String>;

    /// With `kept`, every other page is erased.
    async fn publish(
        &self,
        site: &str,
        edition: Edition,
        manifest: Vec<u8>,
        kept: Option<HashSet<u64>>,
    ) -> Result<(), String>;
}

/// It is given up when it is dropped.
pub type Lease = Box<dyn Send + Sync>;

#[derive(Clone, Copy)]
pub struct Edition {
    pub id: i64,
    /// In Unix milliseconds. `None` while the first crawl is under way.
    pub crawled_at: Option<i64>,
}

#[derive(Clone, Copy)]
pub struct SiteLimits {
    pub count: usize,
    pub bytes: u64,
}

/// The archive as one group of sources uses it. Each `source` is an id.
pub struct Sharing {
    archive: Arc<dyn Archive>,
    limits: Option<SiteLimits>,
    breaker: Breaker,
}

/// Replicas of two releases may index a page differently, so each keeps to its own.
fn site_of(source: &str) -> String {
    format!("{FORMAT}-{source}")
}

/// A changed page gets a new key, so a crawl that fails leaves the last edition whole.
fn key_of(path: &str, digest: u64) -> u64 {
    fingerprint(path) ^ digest
}

impl Sharing {
    pub fn new(archive: Arc<dyn Archive>, limits: Option<SiteLimits>) -> Self {
        Self { archive, limits, breaker: Breaker::new("The database of crawled pages") }
    }

    /// What was last published, if that is anything. The outer `None` is a database that does not answer.
    pub async fn edition(&self, source: &str) -> Option<Option<Edition>> {
        let (archive, site) = (self.archive.clone(), site_of(source));
        self.breaker.call(PATIENCE, async move { archive.edition(&site).await.map_err(Failure::bad_gateway) }).await
    }

    /// Whether another process has crawled since the index with this manifest was brought up to date.
    pub async fn is_ahead_of(&self, source: &str, own: &Manifest) -> bool {
        let published = self.edition(source).await.flatten();
        published.is_some_and(|edition| Some(edition.id) != own.edition && edition.crawled_at >= own.crawled_at)
    }

    /// A site's manifest, or a folder's request. `None` if there is none that can be read.
    pub async fn published<T: DeserializeOwned + Send + 'static>(&self, source: &str) -> Result<Option<T>, String> {
        let Some(json) = self.archive.manifest(&site_of(source)).await? else { return Ok(None) };
        Ok(blocking(move || serde_json::from_slice(&json)).await.ok())
    }

    pub async fn page(&self, source: &str, path: String, digest: u64) -> Result<Option<Document>, String> {
        self.archive.page(&site_of(source), key_of(&path, digest)).await
    }

    /// Each replica reads a folder for itself, so all that a folder publishes is a request to do that. Gives its id.
    pub async fn relay(&self, source: &str, request: RefreshRequest) -> Result<i64, String> {
        let (site, edition) = (site_of(source), Edition { id: rand::random(), crawled_at: None });
        self.archive.begin(&site, None).await?;
        self.archive.publish(&site, edition, json::to_vec(&request), None).await.map(|()| edition.id)
    }

    /// `None` if another process is crawling the site.
    pub async fn try_publishing(&self, source: &str) -> Result<Option<Publisher>, String> {
        if let Some(fault) = self.breaker.fault() {
            return Err(fault);
        }
        let site = site_of(source);
        let Some(lease) = self.archive.lease(&site).await? else { return Ok(None) };
        let (archive, has_failed) = (self.archive.clone(), AtomicBool::new(false));
        Ok(Some(Publisher {
            stored: archive.begin(&site, self.limits).await?,
            archive,
            site,
            has_failed,
            _lease: lease,
        }))
    }
}

/// Copies one crawl into the archive. If that fails, the crawl goes on for this replica alone.
pub struct Publisher {
    archive: Arc<dyn Archive>,
    site: String,
    stored: HashSet<u64>,
    has_failed: AtomicBool,
    _lease: Lease,
}

impl Publisher {
    pub fn lacks(&self, path: &str, digest: u64) -> bool {
        !self.stored.contains(&key_of(path, digest))
    }

    pub async fn save_page(&self, path: &str, digest: u64, document: Vec<u8>) {
        self.attempt(self.archive.save_page(&self.site, key_of(path, digest), document)).await;
    }

    pub async fn publish(&self, manifest: Arc<Manifest>, is_last: bool) {
        let edition = Edition { id: manifest.edition.unwrap_or_default(), crawled_at: manifest.crawled_at };
        let prepare = move || {
            let keys = || manifest.pages.iter().map(|(path, page)| key_of(path, page.digest)).collect();
            serde_json::to_vec(&*manifest).map(|json| (json, is_last.then(keys)))
        };
        self.attempt(async {
            let (json, kept) = blocking(prepare).await?;
            self.archive.publish(&self.site, edition, json, kept).await
        })
        .await;
    }

    async fn attempt(&self, write: impl Future<Output = Result<(), String>>) {
        if !self.has_failed.load(Ordering::Relaxed)
            && let Err(fault) = write.await
            && !self.has_failed.swap(true, Ordering::Relaxed)
        {
            tracing::warn!("{fault} This crawl is not shared with other replicas.");
        }
    }
}
