//! The indexes of callers' stores. One is opened when it is used, and brought up to date before each search.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, UNIX_EPOCH};

use tokio::time::{Instant, timeout};

use super::follow;
use super::index::{FORMAT, IndexUpdater, Indexed, Manifest, Upload, storage};
use super::indexed_source::{IndexedSource, SourceGroup};
use super::sources::{Catalog, Location, Source, SourceSettings, StoreFile, StoreReader, StoreSource};
use crate::util::isolate::blocking;

/// These two bound the memory of stores that nobody is searching.
const MAX_IDLE: usize = 32;
const IDLE_TIME: Duration = Duration::from_secs(600);
/// How long a search waits for an index that is being built from the database.
const BUILD_WAIT: Duration = Duration::from_secs(60);
/// By how much the clocks of replicas may differ.
const CLOCK_SLACK_MILLISECONDS: i64 = 30_000;

pub struct Stores {
    reader: Arc<dyn StoreReader>,
    group: Arc<SourceGroup>,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    /// A folder can be opened only once, so one that is still in use is found here.
    by_id: HashMap<String, Weak<IndexedSource>>,
    /// The one that was used last comes last.
    recent: VecDeque<(Instant, Arc<IndexedSource>)>,
}

impl Stores {
    pub fn new(reader: Arc<dyn StoreReader>, group: Arc<SourceGroup>) -> Self {
        Self { reader, group, open: Mutex::default() }
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn if_open(&self, id: &str) -> Option<Arc<IndexedSource>> {
        self.open().by_id.get(id)?.upgrade()
    }

    /// It does no work. `id` is one that the database gave, and so is a safe name for a folder.
    pub fn get(&self, id: &str) -> Arc<IndexedSource> {
        let Open { by_id, recent } = &mut *self.open();
        let source = by_id.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let location = Location::Store(StoreSource { id: id.to_owned(), reader: self.reader.clone() });
            let source = IndexedSource::new(id, SourceSettings::new(location), true, self.group.clone());
            by_id.retain(|_, other| other.strong_count() > 0);
            by_id.insert(id.to_owned(), Arc::downgrade(&source));
            source
        });
        recent.retain(|(_, other)| other.id != id);
        recent.push_back((Instant::now(), source.clone()));
        recent.drain(..recent.len().saturating_sub(MAX_IDLE));
        source
    }

    /// Erases what this replica's index has of files that have left the store, or all of it if the store is gone.
    pub async fn erase_removed(&self, id: &str) -> Result<(), String> {
        let folder = self.group.folder.as_ref().map(|parent| parent.join(id));
        if self.if_open(id).is_none() && !folder.as_ref().is_some_and(|folder| folder.exists()) {
            return Ok(());
        }
        if self.reader.edition(id).await?.is_some() {
            return catch_up(&self.get(id)).await;
        }
        self.open().recent.retain(|(_, source)| source.id != id);
        self.if_open(id).iter().for_each(|source| source.evicted.cancel());
        blocking(move || folder.map_or(Ok(()), |folder| storage::erase(&folder))).await
    }

    /// It opens no index, so it works beside the server that holds them.
    pub async fn erase_deleted(&self) -> Result<(), String> {
        for folder in Vec::from_iter(self.group.folder.iter().flat_map(|parent| storage::folders(parent))) {
            if self.reader.edition(&folder.file_name().unwrap_or_default().to_string_lossy()).await?.is_none() {
                blocking(move || storage::erase(&folder)).await?;
            }
        }
        Ok(())
    }

    /// Closes idle indexes, and erases what was deleted on other replicas.
    pub async fn maintain(&self) -> Result<(), String> {
        self.open().recent.retain(|(used_at, _)| used_at.elapsed() < IDLE_TIME);
        let Some(parent) = self.group.folder.clone() else { return Ok(()) };
        let last_use = |folder: std::path::PathBuf| {
            let since_1970 = storage::last_use(&folder)?.duration_since(UNIX_EPOCH).ok()?;
            Some((folder.file_name()?.to_str()?.to_owned(), since_1970.as_millis() as i64))
        };
        let listing = tokio::task::spawn_blocking(move || storage::folders(&parent).filter_map(last_use).collect());
        let on_disk: HashMap<_, _> = listing.await.unwrap_or_default();
        let removals = self.reader.last_removals(&Vec::from_iter(on_disk.keys().cloned())).await?;
        let removals: HashMap<_, _> = removals.into_iter().collect();
        for (id, used_at) in on_disk {
            if removals.get(&id).is_none_or(|removed_at| removed_at + CLOCK_SLACK_MILLISECONDS >= used_at) {
                self.erase_removed(&id).await?;
            }
        }
        Ok(())
    }
}

/// The same as `catch_up`, for a caller who cannot wait for ever.
pub async fn catch_up_in_time(source: &Arc<IndexedSource>) -> Result<(), String> {
    let late = |_| Err("its index is still being built on this server, so try again shortly".into());
    timeout(BUILD_WAIT, catch_up(source)).await.unwrap_or_else(late)
}

/// Gives a store's index every change that the database had when this was called.
pub async fn catch_up(source: &Arc<IndexedSource>) -> Result<(), String> {
    let source = source.clone();
    // In a task, so that a caller who hangs up leaves no update half done.
    let task = tokio::spawn(async move {
        let Location::Store(store) = &source.settings.location else { return Ok(()) };
        if missing_edition(&source, store).await?.is_some() {
            let _turn = source.updating.lock().await;
            if let Some(edition) = missing_edition(&source, store).await? {
                update(&source, store, edition).await?;
            }
        }
        source.index().await?.folder.iter().for_each(|folder| folder.mark_used());
        Ok(())
    });
    task.await.map_err(|_| "its indexing was stopped")?
}

async fn missing_edition(source: &Arc<IndexedSource>, store: &StoreSource) -> Result<Option<i64>, String> {
    let edition = store.reader.edition(&store.id).await?.ok_or("it has been deleted")?;
    source.index().await?;
    Ok(Some(edition).filter(|edition| source.status().manifest.edition != Some(*edition)))
}

async fn update(source: &Arc<IndexedSource>, store: &StoreSource, edition: i64) -> Result<(), String> {
    let page = |StoreFile { upload, version, bytes }| {
        let (path, title) = (format!("/{}", upload.id), Upload::title_for(&upload.name));
        let (url, upload) = (store.public_url(&path, &Catalog::default()), Some(Arc::new(upload)));
        (path, Indexed { title, url, digest: version, bytes, upload, ..Indexed::default() })
    };
    let wanted = Manifest {
        format: FORMAT,
        edition: Some(edition),
        pages: store.reader.files(&store.id).await?.into_iter().map(page).collect(),
        crawled_at: Some(jiff::Timestamp::now().as_millisecond()),
        ..Manifest::default()
    };
    let load = |path: &str, _| {
        let file = path.trim_start_matches('/').to_owned();
        async move { store.reader.text(&store.id, &file).await }
    };
    follow::update(source, IndexUpdater::erasing(source.index().await?), wanted, load).await.map(drop)
}
