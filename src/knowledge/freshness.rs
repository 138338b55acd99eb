//! When a base is crawled, and how long a search waits for that.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::base::{RETRY_INTERVAL, within_root};
use super::storage::Storage;
use super::{Base, Hit, Status, crawl};

/// How long a search waits for a crawl.
const CRAWL_WAIT: Duration = Duration::from_secs(5);

impl Base {
    /// Starts a crawl, unless one is under way or the index is younger than `max_age`.
    pub async fn refresh(self: &Arc<Self>, max_age: Duration) -> Result<(), String> {
        // In a task of its own, so that a caller who leaves cannot drop a half-opened index.
        let base = self.clone();
        let opened = match self.opened.get() {
            Some(opened) => opened.clone(),
            None => tokio::spawn(async move { base.opened().await }).await.map_err(|error| error.to_string())??,
        };
        opened.storage.iter().for_each(Storage::mark_used);
        let starts = self.status.send_if_modified(|status| {
            let just_failed =
                status.fault.is_some() && status.ended_at.is_some_and(|at| at.elapsed() < max_age.min(RETRY_INTERVAL));
            let is_due = !status.crawling
                && !just_failed
                && (status.needs_check || status.age().is_none_or(|age| age >= max_age));
            if is_due {
                (status.crawling, status.pages_read, status.pages_found) = (true, 0, 0);
                (status.started_at, status.needs_check) = (Some(Instant::now()), false);
            }
            is_due
        });
        if starts {
            tokio::spawn(crawl::run(self.clone(), opened));
        }
        Ok(())
    }

    pub async fn keep_fresh(self: &Arc<Self>) {
        if let Err(fault) = self.refresh(self.shared.settings.refresh).await {
            self.status.send_modify(|status| status.fault = Some(fault));
        }
    }

    pub fn watch(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// Brings the index up to date if that is quick, and says what it then holds.
    pub(super) async fn settle(self: &Arc<Self>) -> Result<Status, String> {
        self.refresh(self.shared.settings.refresh).await?;
        let (mut watched, status) = (self.watch(), self.status());
        if status.crawling {
            // A refresh that has shown itself to be long holds up no further search.
            let since = status.started_at.filter(|_| status.crawled_at().is_some()).unwrap_or_else(Instant::now);
            let _ = tokio::time::timeout_at(since + CRAWL_WAIT, watched.wait_for(|status| !status.crawling)).await;
        }
        match self.status() {
            Status { fault: Some(fault), crawling: false, manifest, .. } if manifest.pages.is_empty() => Err(fault),
            status => Ok(status),
        }
    }

    pub async fn search(
        self: &Arc<Self>,
        query: &str,
        prefix: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<Hit>, Status), String> {
        let status = self.settle().await?;
        let (opened, manifest, query) = (self.opened().await?, status.manifest.clone(), query.to_owned());
        let prefix = prefix.map(|prefix| within_root(prefix, &manifest)).transpose()?;
        let hits =
            tokio::task::spawn_blocking(move || opened.index.search(&manifest, &query, prefix.as_deref(), limit)).await;
        Ok((hits.map_err(|error| error.to_string())?.map_err(|error| error.to_string())?, status))
    }
}
