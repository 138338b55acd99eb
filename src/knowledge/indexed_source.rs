//! One source of a knowledge base, with its index and the state of its crawl.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use secrecy::ExposeSecret;
use tokio::sync::{Mutex, OnceCell, Semaphore, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::index::Index;
use super::scope::Scope;
use super::sources::{self, Catalog, Location, Source, SourceSettings};
use super::status::SourceStatus;
use crate::document::Document;
use crate::net::Net;
use crate::util::ids;
use crate::util::isolate::Workers;

/// How long a source that has failed is left alone.
pub const RETRY_INTERVAL: Duration = Duration::from_secs(10);
const CATALOG_TIMEOUT: Duration = Duration::from_secs(120);

/// What a group of sources share. The operator's are one group and callers' sites another, so that neither holds up the other.
pub struct SourceGroup {
    pub net: Net,
    pub workers: Workers,
    /// Where their indexes are kept. Without it they live in memory.
    pub folder: Option<PathBuf>,
    pub refresh_interval: Duration,
    pub max_pages: usize,
    pub crawl_slots: Semaphore,
    /// The pages that `knowledgebase_get` has read, by source id and path. Crawls do not use it.
    pub page_cache: Cache<(String, String), Option<Arc<LivePage>>>,
}

/// A page as it is now, and not as it was indexed.
pub struct LivePage {
    pub path: String,
    pub url: String,
    pub document: Document,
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
    index: OnceCell<Arc<Index>>,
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
            index: OnceCell::new(),
            catalog: Mutex::default(),
        })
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

    /// Its index, which is opened on first use.
    pub async fn index(self: &Arc<Self>) -> Result<Arc<Index>, String> {
        if let Some(index) = self.index.get() {
            return Ok(index.clone());
        }
        // In a task of its own, so that a caller who hangs up cannot drop a half-opened index.
        let source = self.clone();
        let open = async move { source.index.get_or_try_init(|| source.open_index()).await.cloned() };
        tokio::spawn(open).await.map_err(|error| error.to_string())?
    }

    async fn open_index(&self) -> Result<Arc<Index>, String> {
        let folder = self.group.folder.as_ref().map(|parent| parent.join(&self.id));
        let opened = tokio::task::spawn_blocking(move || Index::open(folder.as_deref()))
            .await
            .map_err(|error| error.to_string())?;
        let (index, manifest) = opened.map_err(|error| format!("its index cannot be made ({error})"))?;
        self.status.send_modify(|status| status.manifest = Arc::new(manifest));
        Ok(Arc::new(index))
    }
}

fn id_of(base_name: &str, SourceSettings { location, token, public_url, include, exclude }: &SourceSettings) -> String {
    let place = match location {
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
