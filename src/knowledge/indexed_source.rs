//! One source of a knowledge base, with its index, its vectors and the state of its crawl.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use secrecy::ExposeSecret;
use tokio::sync::{Mutex, RwLock, Semaphore, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::archive::Sharing;
use super::index::{Index, Manifest, Upload};
use super::meaning::{Allowance, Table};
use super::scope::Scope;
use super::sources::{self, Catalog, Location, Source, SourceSettings};
use super::status::SourceStatus;
use crate::document::Document;
use crate::net::Net;
use crate::util::ids;
use crate::util::isolate::{Workers, blocking};

/// How long a source that has failed is left alone.
pub const RETRY_INTERVAL: Duration = Duration::from_secs(10);
const CATALOG_TIMEOUT: Duration = Duration::from_secs(120);

/// What a group of sources share. The operator's, callers' sites and callers' stores are a group each, so that none holds up another.
pub struct SourceGroup {
    pub net: Net,
    pub workers: Workers,
    /// Where their indexes are kept. Without it they live in memory.
    pub folder: Option<PathBuf>,
    pub refresh_interval: Duration,
    pub max_pages: usize,
    pub crawl_slots: Semaphore,
    /// Bounds what is embedded for callers' sites.
    pub allowance: Option<Allowance>,
    /// Set if its sites are kept in the database.
    pub sharing: Option<Sharing>,
    /// Servers on other machines may use that database too.
    pub has_replicas: bool,
    /// The pages that `knowledgebase_get` has read, by source id, revision and path. Crawls do not use it.
    pub page_cache: Cache<(String, u64, String), Option<Arc<LivePage>>>,
}

/// A page as it is now, and not as it was indexed.
pub struct LivePage {
    pub path: String,
    pub url: String,
    pub document: Document,
    pub upload: Option<Arc<Upload>>,
}

pub struct IndexedSource {
    pub base_name: String,
    pub settings: SourceSettings,
    /// The name of its index's folder. It is the same for the same pages, whatever their base is called.
    pub id: String,
    /// It is a folder, is at a private address, or needs a token.
    pub is_private: bool,
    pub scope: Scope,
    pub source: Box<dyn Source>,
    pub group: Arc<SourceGroup>,
    pub status: watch::Sender<SourceStatus>,
    /// Cancelled when it is evicted, which stops its crawl.
    pub evicted: CancellationToken,
    pub vectors: Arc<RwLock<Table>>,
    /// Held while a store's index is being updated.
    pub updating: Mutex<()>,
    index: Mutex<Option<Arc<Index>>>,
    catalog: Mutex<Option<(Instant, CatalogResult)>>,
}

type CatalogResult = Result<Arc<Catalog>, String>;

impl IndexedSource {
    /// It does no work: the source is first read when something asks for its pages.
    pub fn new(base_name: &str, settings: SourceSettings, is_private: bool, group: Arc<SourceGroup>) -> Arc<Self> {
        Arc::new(Self {
            base_name: base_name.to_owned(),
            id: id_of(base_name, &settings),
            is_private,
            scope: Scope::new(&settings),
            // Anyone may read a public source, so it must not redirect them to a private address.
            source: sources::open(base_name, &settings, &group.net.reaching(is_private), &group.workers),
            settings,
            group,
            status: watch::Sender::default(),
            evicted: CancellationToken::new(),
            vectors: Arc::default(),
            updating: Mutex::default(),
            index: Mutex::default(),
            catalog: Mutex::default(),
        })
    }

    pub fn is_store(&self) -> bool {
        matches!(self.settings.location, Location::Store(_))
    }

    /// A folder is each replica's own.
    pub fn sharing(&self) -> Option<&Sharing> {
        self.group.sharing.as_ref().filter(|_| matches!(self.settings.location, Location::Aem(_) | Location::Site(_)))
    }

    /// For a folder, the way to ask other replicas to read theirs.
    pub fn relay(&self) -> Option<&Sharing> {
        let is_folder = matches!(self.settings.location, Location::Folder(_));
        self.group.sharing.as_ref().filter(|_| is_folder && self.group.has_replicas)
    }

    pub fn status(&self) -> SourceStatus {
        self.status.borrow().clone()
    }

    /// The pages that the source lists, read again if the last list is older than `max_age`.
    pub async fn catalog(&self, max_age: Duration) -> CatalogResult {
        let mut known = self.catalog.lock().await;
        let is_fresh = |(at, result): &&(Instant, Result<_, _>)| {
            at.elapsed() < if result.is_ok() { max_age } else { max_age.min(RETRY_INTERVAL) }
        };
        if let Some((_, result)) = known.as_ref().filter(is_fresh) {
            return result.clone();
        }
        let loaded = tokio::time::timeout(CATALOG_TIMEOUT, self.source.catalog(self.group.max_pages)).await;
        let result = loaded.unwrap_or_else(|_| Err("listing its pages took too long".into())).map(|mut catalog| {
            catalog.pages.retain(|path, _| self.scope.covers(path, &catalog.root_path));
            catalog.skipped.retain(|path, _| self.scope.covers(path, &catalog.root_path));
            Arc::new(catalog)
        });
        *known = Some((Instant::now(), result.clone()));
        result
    }

    /// Its index. That is opened on first use, and made anew if its folder has been deleted.
    pub async fn index(self: &Arc<Self>) -> Result<Arc<Index>, String> {
        if let Some(index) = self.index.lock().await.as_ref().filter(|index| !self.must_replace(index)) {
            return Ok(index.clone());
        }
        // In a thread of its own, which goes on if the caller hangs up. So no index is ever left half open.
        let source = self.clone();
        blocking(move || source.open_index()).await
    }

    fn must_replace(&self, index: &Index) -> bool {
        let is_idle = !self.status.borrow().crawling && !self.evicted.is_cancelled();
        is_idle && index.folder.as_ref().is_some_and(|folder| folder.is_gone())
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.group.folder.as_ref().map(|parent| parent.join(&self.id))
    }

    fn open_index(&self) -> Result<Arc<Index>, String> {
        let mut current = self.index.blocking_lock();
        if let Some(index) = current.as_ref().filter(|index| !self.must_replace(index)) {
            return Ok(index.clone());
        }
        if current.take().is_some() {
            tracing::warn!(base = self.base_name, "an index's folder was deleted, so it is built again");
        }
        let opened =
            Index::open(self.folder().as_deref()).map_err(|error| format!("its index cannot be made ({error})"))?;
        Ok(self.take_up(&mut current, opened))
    }

    /// An index is in memory if its folder could not be used. This tries the folder again, ahead of a crawl.
    pub async fn return_to_disk(self: &Arc<Self>, index: Arc<Index>) -> Arc<Index> {
        let (source, Some(folder)) = (self.clone(), self.folder().filter(|_| index.folder.is_none())) else {
            return index;
        };
        let reopen = move || {
            // An empty index must not replace one that has pages.
            let is_fit =
                |(_, kept): &(Index, Manifest)| kept.crawled_at.is_some() || source.status().manifest.pages.is_empty();
            let opened = Index::on_disk(&folder).ok().filter(is_fit)?;
            Some(source.take_up(&mut source.index.blocking_lock(), opened))
        };
        tokio::task::spawn_blocking(reopen).await.ok().flatten().unwrap_or(index)
    }

    fn take_up(&self, current: &mut Option<Arc<Index>>, (index, manifest): (Index, Manifest)) -> Arc<Index> {
        self.status.send_modify(|status| status.take_up(Arc::new(manifest), true));
        current.insert(Arc::new(index)).clone()
    }
}

fn id_of(base_name: &str, SourceSettings { location, token, public_url, include, exclude }: &SourceSettings) -> String {
    let place = match location {
        Location::Store(store) => return store.id.clone(),
        Location::Aem(url) => format!("aem {url}"),
        Location::Site(url) => format!("site {url}"),
        // The base's name is in the URLs of a folder's pages.
        Location::Folder(path) => format!("folder {base_name} {}", path.display()),
    };
    let public_url = public_url.as_ref().map(Url::as_str);
    // A site can show each token other pages.
    let token = token.as_ref().map(ExposeSecret::expose_secret);
    ids::digest(format!("{place} {token:?} {public_url:?} {include:?} {exclude:?}"))[..32].to_owned()
}
