//! One knowledge base: its source, its index, and how fresh that is.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use secrecy::ExposeSecret;
use tokio::sync::{Mutex, OnceCell, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::index::Index;
use super::library::Shared;
use super::manifest::{FORMAT, Manifest};
use super::scope::Scope;
use super::sources::{
    Catalog, Read, Source, {self},
};
use super::storage::Storage;
use super::{BaseSettings, Location, Status, path, template};
use crate::document::Document;
use crate::util::ids;

pub(super) const RETRY_INTERVAL: Duration = Duration::from_secs(10);
const CATALOG_TIME: Duration = Duration::from_secs(120);
const MAX_MOVES: usize = 5;

pub struct Base {
    pub settings: BaseSettings,
    /// The same for the same pages, whatever the base is called.
    pub(super) id: String,
    pub(super) is_named: bool,
    /// It is a folder, is at a private address, or needs a token.
    pub is_private: bool,
    pub(super) scope: Scope,
    pub(super) source: Box<dyn Source>,
    pub(super) shared: Arc<Shared>,
    pub(super) status: watch::Sender<Status>,
    /// Cancelled when the base is evicted.
    pub(super) closed: CancellationToken,
    pub(super) opened: OnceCell<Arc<Opened>>,
    catalog: Mutex<Option<(Instant, Listing)>>,
}

type Listing = Result<Arc<Catalog>, String>;

pub(super) struct Opened {
    pub index: Index,
    pub storage: Option<Storage>,
}

/// A page as it is now.
pub struct LivePage {
    pub path: String,
    pub url: String,
    pub document: Document,
}

impl Base {
    pub(super) fn new(settings: BaseSettings, is_named: bool, is_private: bool, shared: Arc<Shared>) -> Self {
        Self {
            id: Self::id_of(&settings),
            is_named,
            is_private,
            scope: Scope::new(&settings),
            // Anyone may read a public base, so it must not redirect them to a private address.
            source: sources::open(&settings, &shared.net.reaching(is_private), &shared.workers),
            settings,
            shared,
            status: watch::Sender::default(),
            closed: CancellationToken::new(),
            opened: OnceCell::new(),
            catalog: Mutex::default(),
        }
    }

    pub(super) fn id_of(settings: &BaseSettings) -> String {
        let BaseSettings { name, location, token, public_url, include, exclude } = settings;
        let place = match location {
            Location::Aem(url) => format!("aem {url}"),
            Location::Site(url) => format!("site {url}"),
            // A folder's name is in the URLs of its pages.
            Location::Folder(path) => format!("folder {name} {}", path.display()),
        };
        let public_url = public_url.as_ref().map(Url::as_str);
        // A site can show each token other pages.
        let token = token.as_ref().map(ExposeSecret::expose_secret);
        ids::digest(format!("{place} {token:?} {public_url:?} {include:?} {exclude:?}"))[..32].to_owned()
    }

    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    pub(super) async fn catalog(&self, max_age: Duration) -> Result<Arc<Catalog>, String> {
        let mut known = self.catalog.lock().await;
        let is_fresh = |(at, result): &&(Instant, Result<_, _>)| {
            at.elapsed() < if result.is_ok() { max_age } else { max_age.min(RETRY_INTERVAL) }
        };
        if let Some((_, result)) = known.as_ref().filter(is_fresh) {
            return result.clone();
        }
        let loaded = tokio::time::timeout(CATALOG_TIME, self.source.catalog(self.shared.settings.max_pages)).await;
        let result = loaded.unwrap_or_else(|_| Err("listing its pages took too long".into())).map(|mut catalog| {
            catalog.pages.retain(|path, _| self.scope.covers(path, &catalog.root_path));
            catalog.skipped.retain(|path, _| self.scope.covers(path, &catalog.root_path));
            Arc::new(catalog)
        });
        *known = Some((Instant::now(), result.clone()));
        result
    }

    pub(super) async fn opened(&self) -> Result<Arc<Opened>, String> {
        let open = async || {
            let folder = self.shared.folder(self.is_named).map(|parent| parent.join(&self.id));
            let opened = tokio::task::spawn_blocking(move || open(folder)).await.map_err(|error| error.to_string())?;
            let (opened, manifest) = opened.map_err(|error| format!("its index cannot be made ({error})"))?;
            self.status.send_modify(|status| status.manifest = Arc::new(manifest));
            Ok::<_, String>(Arc::new(opened))
        };
        self.opened.get_or_try_init(open).await.cloned()
    }

    /// How many pages are known without a crawl.
    pub async fn listed_pages(&self) -> Result<usize, String> {
        let catalog = self.catalog(Duration::ZERO).await?;
        Some(catalog.pages.len())
            .filter(|pages| *pages > 0 || catalog.entrance.is_some())
            .ok_or_else(|| "it has no pages".into())
    }

    /// The page at a path as a model wrote it; `None` if there is none.
    pub(super) async fn page(&self, written: &str) -> Result<Option<LivePage>, String> {
        let path = path::of_link(written).ok_or("the path leads out of the knowledge base")?;
        // A site that has no catalog may still have the page.
        let catalog = self.catalog(self.shared.settings.refresh).await.unwrap_or_default();
        if Url::parse(written.trim()).is_ok_and(|url| url.has_host() && !self.source.has_address(&url, &catalog)) {
            return Err("the URL is another site's. Give the path of a page of this knowledge base".into());
        }
        let manifest = self.status().manifest;
        let inner = path::below(&path, &catalog.root_path).filter(|inner| *inner != path);
        let readings = || inner.into_iter().chain([path.as_str()]);
        let address = written.trim().split_once('#').map_or(written.trim(), |(address, _)| address);
        let query = address.split_once('?').map(|(_, query)| query).filter(|_| self.source.is_found_by_links());
        let variants = readings().filter_map(|path| path::with_query(path, Some(query?)));
        let mut spellings: Vec<_> = variants.chain(readings().flat_map(|path| self.source.spellings(path))).collect();
        // A file's name can hold `#`, `?` and `%`.
        spellings.extend(path::clean(written.trim()).filter(|literal| catalog.pages.contains_key(literal)));
        spellings.sort_by_key(|path| !catalog.pages.contains_key(path) && !manifest.pages.contains_key(path));
        let mut tried = std::collections::HashSet::new();
        for mut path in spellings {
            for _ in 0..MAX_MOVES {
                if !self.scope.covers(&path, &catalog.root_path) || !tried.insert(path.clone()) {
                    break;
                }
                match self.source.read(&path, &catalog, None).await? {
                    Read::Page(page) if page.document.is_draft => break,
                    Read::Page(page) => {
                        let mut document = page.document;
                        if document.is_html && !document.declares_body {
                            let blocks = template::blocks(&document);
                            manifest.template.strip(&path, &mut document, &blocks);
                        }
                        document.title = title(&document, &path, &catalog);
                        return Ok(Some(LivePage { url: self.source.public_url(&path, &catalog), path, document }));
                    }
                    Read::Moved(next) => path = next,
                    Read::Closed(fault) | Read::Skipped(fault) => return Err(fault),
                    Read::Missing | Read::Unchanged => break,
                }
            }
        }
        Ok(None)
    }
}

/// A prefix as a model wrote it, which may start with the site's own path.
pub(super) fn within_root(written: &str, manifest: &Manifest) -> Result<String, String> {
    let prefix = path::of_link(written).ok_or("the prefix leads out of the knowledge base")?;
    let has_pages = || manifest.pages.range(prefix.clone()..).next().is_some_and(|(path, _)| path.starts_with(&prefix));
    Ok(path::below(&prefix, &manifest.root_path).filter(|_| !has_pages()).unwrap_or(&prefix).to_owned())
}

pub(super) fn title(document: &Document, path: &str, catalog: &Catalog) -> String {
    let listed = catalog.pages.get(path).map(|listed| listed.title.as_str());
    [Some(document.title.as_str()), listed]
        .into_iter()
        .flatten()
        .find(|title| !title.is_empty())
        .unwrap_or(path)
        .to_owned()
}

fn open(folder: Option<PathBuf>) -> tantivy::Result<(Opened, Manifest)> {
    let empty = Manifest { format: FORMAT, ..Manifest::default() };
    let on_disk = |folder: PathBuf| -> tantivy::Result<_> {
        let storage = Storage::claim(&folder)?;
        let kept = storage.manifest().and_then(|manifest| Some((Index::open(&storage.index_folder())?, manifest)));
        let (index, manifest) = match kept {
            Some(kept) => kept,
            None => {
                storage.clear()?;
                (Index::create(Some(&storage.index_folder()))?, empty.clone())
            }
        };
        Ok((Opened { index, storage: Some(storage) }, manifest))
    };
    match folder.map(on_disk) {
        Some(Ok(opened)) => return Ok(opened),
        Some(Err(error)) => tracing::warn!(
            "an index is kept in memory, as its folder in FX_DATA_DIR is in use or cannot be written: {error}"
        ),
        None => {}
    }
    Ok((Opened { index: Index::create(None)?, storage: None }, empty))
}
