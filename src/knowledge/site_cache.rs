//! The AEM sites that callers bind by headers. Callers share one index for each, and the least recently used give way.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::index::storage;
use super::indexed_source::IndexedSource;

pub struct SiteCache {
    /// Where their indexes are kept.
    folder: Option<PathBuf>,
    max_sites: usize,
    max_disk_bytes: u64,
    /// The one that was used last comes last.
    sites: Mutex<Vec<Arc<IndexedSource>>>,
}

impl SiteCache {
    pub fn new(folder: Option<PathBuf>, max_sites: usize, max_disk_bytes: u64) -> Self {
        Self { folder, max_sites, max_disk_bytes, sites: Mutex::default() }
    }

    fn sites(&self) -> MutexGuard<'_, Vec<Arc<IndexedSource>>> {
        self.sites.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The shared source for the same site as `wanted`, which is added if there is none.
    pub fn get(&self, wanted: &IndexedSource) -> Arc<IndexedSource> {
        let mut sites = self.sites();
        let site = match sites.iter().position(|site| site.id == wanted.id) {
            Some(at) => sites.remove(at),
            None => {
                IndexedSource::new(&wanted.base_name, wanted.settings.clone(), wanted.is_private, wanted.group.clone())
            }
        };
        sites.push(site.clone());
        if sites.len() > self.max_sites {
            sites.remove(0).evicted.cancel();
        }
        site
    }

    /// Removes indexes from the disk until the rest are within the limits.
    pub async fn trim_disk(self: Arc<Self>) {
        let Some(parent) = self.folder.clone() else { return };
        let trim = move || {
            for folder in storage::least_used(&parent, self.max_sites, self.max_disk_bytes) {
                self.sites().extract_if(.., |site| folder.ends_with(&site.id)).for_each(|site| site.evicted.cancel());
                storage::remove(&folder);
            }
        };
        let _ = tokio::task::spawn_blocking(trim).await;
    }
}
