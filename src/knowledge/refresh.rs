//! When a source is crawled, by whom, and how long a search waits for that.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use tokio::time::Instant;

use super::archive::{Publisher, Sharing};
use super::index::{Index, IndexUpdater};
use super::indexed_source::{IndexedSource, RETRY_INTERVAL};
use super::site_cache::SiteCache;
use super::status::{RefreshRequest, SourceStatus};
use super::{crawl, follow};

/// How long a search waits for a crawl.
const CRAWL_WAIT: Duration = Duration::from_secs(5);

/// Why an update was started.
#[derive(Clone, Copy)]
struct Need {
    request: Option<RefreshRequest>,
    /// Otherwise the index only has to follow another replica's crawl.
    is_stale: bool,
    max_age: Duration,
}

/// Starts an update, unless one is under way or the index is younger than `max_age`. `cache` is the one that holds the source.
pub async fn start_if_due(
    source: &Arc<IndexedSource>,
    max_age: Duration,
    cache: Option<Arc<SiteCache>>,
) -> Result<(), String> {
    let index = source.index().await?;
    index.folder.iter().for_each(|folder| folder.mark_used());
    let left_for_us = index.folder.as_ref().and_then(|folder| folder.take_request());
    let left_for_us = relayed_request(source).await.or(left_for_us);
    let is_behind = match source.sharing().filter(|_| !source.status().crawling) {
        Some(sharing) => sharing.is_ahead_of(&source.id, &source.status().manifest).await,
        None => false,
    };
    let mut need = None;
    source.status.send_if_modified(|status| {
        status.request = left_for_us.or(status.request);
        let just_failed =
            status.fault.is_some() && status.ended_at.is_some_and(|at| at.elapsed() < max_age.min(RETRY_INTERVAL));
        let is_stale = status.needs_check || status.fault.is_some() || status.age().is_none_or(|age| age >= max_age);
        let is_stale = is_stale && !just_failed;
        if !status.crawling && (status.request.is_some() || is_stale || is_behind) {
            need = Some(Need { request: status.begin_crawl(), is_stale, max_age });
        }
        need.is_some()
    });
    if let Some(need) = need {
        let source = source.clone();
        tokio::spawn(async move {
            run(&source, source.return_to_disk(index).await, need).await;
            if let Some(cache) = cache {
                cache.trim_disk().await;
            }
        });
    }
    Ok(())
}

/// The request for a folder that another process has left in the database since we last looked.
async fn relayed_request(source: &IndexedSource) -> Option<RefreshRequest> {
    let relay = source.relay()?;
    let (latest, mut is_new) = (relay.edition(&source.id).await?.map(|edition| edition.id), false);
    source
        .status
        .send_modify(|status| is_new = status.relayed_request.replace(latest).is_some_and(|seen| seen != latest));
    if is_new { relay.published(&source.id).await.ok()? } else { None }
}

/// Asks for a crawl by this process, and for a folder by every other replica too.
pub async fn request(source: &IndexedSource, request: RefreshRequest) {
    if let Some(relay) = source.relay() {
        match relay.relay(&source.id, request).await {
            Ok(id) => source.status.send_modify(|status| status.relayed_request = Some(Some(id))),
            Err(fault) => {
                tracing::warn!(base = source.base_name, "{fault} Other replicas have not heard of the refresh.")
            }
        }
    }
    source.status.send_modify(|status| status.request = Some(request));
}

/// A request that arrives meanwhile gets a crawl of its own, as this one may have passed the pages that changed.
async fn run(source: &IndexedSource, index: Arc<Index>, mut need: Need) {
    loop {
        let work = std::panic::AssertUnwindSafe(update(source, index.clone(), need)).catch_unwind();
        let outcome = source.evicted.run_until_cancelled(work).await;
        let fault = outcome.and_then(Result::ok).unwrap_or_else(|| Err("its crawl was stopped".into())).err();
        let (base, location, status) = (&source.base_name, source.settings.location.to_string(), source.status());
        if let Some(fault) = &fault {
            tracing::warn!(base, location, "the knowledge base could not be read: {fault}");
        } else if status.ended_at.is_none() || status.revised_at > status.started_at {
            tracing::info!(base, location, pages = status.manifest.pages.len(), "the knowledge base is indexed");
        }
        source.status.send_modify(|status| {
            (status.crawling, status.fault, status.ended_at) = (false, fault, Some(Instant::now()));
            need.request = status.request.and_then(|_| status.begin_crawl());
        });
        if need.request.is_none() {
            return;
        }
    }
}

async fn update(source: &IndexedSource, index: Arc<Index>, need: Need) -> Result<(), String> {
    let mut publisher = None;
    if let Some(sharing) = source.sharing() {
        match follow_or_lead(source, sharing, &index, need).await {
            Ok(None) => return Ok(()),
            Ok(leading) => publisher = leading,
            Err(fault) => {
                tracing::warn!(base = source.base_name, "the crawls of other replicas cannot be followed: {fault}");
                if !need.is_stale && need.request.is_none() {
                    return Err("its newest pages could not be taken from the database".into());
                }
            }
        }
    }
    crawl::run(source, index, publisher.as_ref(), need.request.unwrap_or_default()).await
}

/// Follows other replicas' crawls until the index is fresh, or until it is our turn to crawl.
async fn follow_or_lead(
    source: &IndexedSource,
    sharing: &Sharing,
    index: &Arc<Index>,
    Need { request, mut is_stale, max_age }: Need,
) -> Result<Option<Publisher>, String> {
    let mut publisher = None;
    loop {
        if sharing.is_ahead_of(&source.id, &source.status().manifest).await {
            let load = |path: &str, digest| sharing.page(&source.id, path.to_owned(), digest);
            let is_whole = match sharing.published(&source.id).await? {
                Some(wanted) => follow::update(source, IndexUpdater::new(index.clone()), wanted, load).await?,
                None => false,
            };
            is_stale = !is_whole || source.status().age().is_none_or(|age| age >= max_age);
        }
        if !is_stale && request.is_none() {
            return Ok(None);
        }
        if publisher.is_some() {
            return Ok(publisher);
        }
        publisher = sharing.try_publishing(&source.id).await?;
    }
}

/// Waits a little for a crawl that is under way, and returns what the index then holds.
pub async fn wait_briefly(source: &IndexedSource) -> Result<SourceStatus, String> {
    let (mut watched, status) = (source.status.subscribe(), source.status());
    if status.crawling {
        // A refresh is waited for only in its first seconds, since the old index can answer. A first crawl always is.
        let since = status.started_at.filter(|_| status.manifest.crawled_at.is_some()).unwrap_or_else(Instant::now);
        let _ = tokio::time::timeout_at(since + CRAWL_WAIT, watched.wait_for(|status| !status.crawling)).await;
    }
    match source.status() {
        SourceStatus { fault: Some(fault), crawling: false, manifest, .. } if manifest.pages.is_empty() => Err(fault),
        status => Ok(status),
    }
}
