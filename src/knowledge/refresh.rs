//! When a source is crawled, and how long a search waits for that.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::crawl;
use super::indexed_source::{IndexedSource, RETRY_INTERVAL};
use super::site_cache::SiteCache;
use super::status::SourceStatus;

/// How long a search waits for a crawl.
const CRAWL_WAIT: Duration = Duration::from_secs(5);

/// Starts a crawl, unless one is under way or the index is younger than `max_age`. `cache` is the one that holds the source.
pub async fn start_if_due(
    source: &Arc<IndexedSource>,
    max_age: Duration,
    cache: Option<Arc<SiteCache>>,
) -> Result<(), String> {
    let index = source.index().await?;
    index.folder.iter().for_each(|folder| folder.mark_used());
    let starts = source.status.send_if_modified(|status| {
        let just_failed =
            status.fault.is_some() && status.ended_at.is_some_and(|at| at.elapsed() < max_age.min(RETRY_INTERVAL));
        let is_stale = status.needs_check || status.fault.is_some() || status.age().is_none_or(|age| age >= max_age);
        let is_due = !status.crawling && !just_failed && is_stale;
        if is_due {
            (status.crawling, status.pages_read, status.pages_found) = (true, 0, 0);
            (status.started_at, status.needs_check) = (Some(Instant::now()), false);
        }
        is_due
    });
    if starts {
        let source = source.clone();
        tokio::spawn(async move {
            crawl::run(&source, source.return_to_disk(index).await).await;
            if let Some(cache) = cache {
                cache.trim_disk().await;
            }
        });
    }
    Ok(())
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
