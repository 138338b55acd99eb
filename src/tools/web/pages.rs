//! Pages of the open web, downloaded once for all who ask.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::DomainFilter;
use crate::document::{Document, Raw};
use crate::net::{Get, Net};
use crate::util::isolate::Workers;

const CACHE_BYTES: u64 = 64 << 20;
const CACHE_TIME: Duration = Duration::from_secs(900);
/// Each can hold 20 MiB.
const MAX_DOWNLOADS: usize = 64;
const MAX_REFRESHES: usize = 2;

pub struct Page {
    /// Where the redirects ended.
    pub url: Url,
    pub document: Document,
    may_store: bool,
}

/// Where a caller's downloads may lead. It decides which redirects are followed, so it is part of a page's key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reach {
    pub filter: DomainFilter,
    /// The private ones that the operator has opened.
    pub allowed_addresses: bool,
}

pub struct Pages {
    net: Net,
    pub(super) workers: Workers,
    downloads: tokio::sync::Semaphore,
    cache: moka::future::Cache<(Url, Reach), Arc<Page>>,
}

impl Pages {
    pub fn new(net: Net, workers: Workers) -> Self {
        let weigh = |_: &(Url, Reach), page: &Arc<Page>| u32::try_from(page.document.weight()).unwrap_or(u32::MAX);
        let cache =
            moka::future::Cache::builder().max_capacity(CACHE_BYTES).weigher(weigh).time_to_live(CACHE_TIME).build();
        Self { net, workers, downloads: tokio::sync::Semaphore::new(MAX_DOWNLOADS), cache }
    }

    /// The page, and whether it came from the cache. An error completes "… could not be read: ".
    pub async fn open(&self, url: &Url, reach: &Reach) -> Result<(Arc<Page>, bool), String> {
        let mut key = (url.clone(), reach.clone());
        key.0.set_fragment(None);
        let entry = self
            .cache
            .entry_by_ref(&key)
            .or_try_insert_with(Box::pin(self.load(&key.0, reach)))
            .await
            .map_err(Arc::unwrap_or_clone)?;
        if !entry.value().may_store {
            self.cache.invalidate(&key).await;
        }
        Ok((entry.value().clone(), !entry.is_fresh()))
    }

    async fn load(&self, url: &Url, reach: &Reach) -> Result<Arc<Page>, String> {
        let _permit = self.downloads.acquire().await;
        let mut page = self.download(url.clone(), reach).await?;
        for _ in 0..MAX_REFRESHES {
            match page.document.refresh.take().filter(|next| *next != page.url) {
                Some(next) => page = self.download(next, reach).await?,
                None => break,
            }
        }
        (page.document.links, page.document.anchors) = Default::default();
        Ok(Arc::new(page))
    }

    async fn download(&self, url: Url, reach: &Reach) -> Result<Page, String> {
        const FILTERED: &str = "outside the domains that this request allows";
        if !reach.filter.permits(&url) {
            return Err(format!("it is {FILTERED}"));
        }
        let download = self
            .net
            .reaching(reach.allowed_addresses)
            .download(Get { follow: &|next| reach.filter.permits(next), ..Get::new(url) })
            .await
            .map_err(|error| error.to_string())?;
        if download.redirect().is_some() {
            return Err(format!("it redirects to a site {FILTERED}"));
        }
        if !download.status.is_success() {
            return Err(format!("the site answered {}", download.status));
        }
        let may_store = !crate::net::forbids_storing(&download.headers);
        let url = download.url.clone();
        let document = Document::read(Raw::from(download), &self.workers).await.map_err(|error| error.to_string())?;
        Ok(Page { url, document, may_store })
    }
}
