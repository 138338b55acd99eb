//! All the bases: those that the operator named, and the AEM sites that callers bind.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::base::LivePage;
use super::{AemSite, Base, BaseSettings, DEFAULT_NAME, Location, Settings, TOOL_NAMES, storage};
use crate::net::{
    Net, {self},
};
use crate::transcript::{
    Entry, ToolResult, {self},
};
use crate::util::failure::Failure;
use crate::util::isolate::Workers;
use crate::util::text;

const CRAWLS_AT_ONCE: usize = 4;
/// A command or another server may share the folder, so an index that we do not name is not removed at once.
const UNUSED_INDEX_TIME: Duration = Duration::from_secs(7 * 86_400);
const PAGE_CACHE_BYTES: u64 = 32 << 20;

/// The base that a request asks for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Binding {
    /// The default base, if there is one.
    #[default]
    Default,
    Named(String),
    Aem(AemSite),
}

pub(super) struct Shared {
    pub settings: Settings,
    pub net: Net,
    pub workers: Workers,
    /// For `knowledgebase_get` alone, by base and path. A crawl goes past it.
    pub pages: moka::future::Cache<(String, String), Option<Arc<LivePage>>>,
    /// Callers' sites cannot hold up the operator's.
    named_crawls: Semaphore,
    site_crawls: Semaphore,
    /// The one used last comes last.
    sites: Mutex<Vec<Arc<Base>>>,
}

pub struct Library {
    shared: Arc<Shared>,
    named: Vec<Arc<Base>>,
    aem_is_private: bool,
}

impl Library {
    pub async fn new(settings: Settings, net: Net, workers: Workers) -> Self {
        let weigh = |(_, path): &(String, String), page: &Option<Arc<LivePage>>| {
            u32::try_from(200 + path.len() + page.as_ref().map_or(0, |page| page.document.weight())).unwrap_or(u32::MAX)
        };
        let pages = moka::future::Cache::builder()
            .max_capacity(PAGE_CACHE_BYTES)
            .weigher(weigh)
            .time_to_live(settings.refresh.min(Duration::from_secs(300)))
            .build();
        let shared = Arc::new(Shared {
            settings,
            net,
            workers,
            pages,
            named_crawls: Semaphore::new(CRAWLS_AT_ONCE),
            site_crawls: Semaphore::new(CRAWLS_AT_ONCE),
            sites: Mutex::default(),
        });
        let bind = async |settings: &BaseSettings| {
            let is_private = match &settings.location {
                Location::Aem(url) | Location::Site(url) => settings.token.is_some() || net::is_private(url).await,
                Location::Folder(_) => true,
            };
            Arc::new(Base::new(settings.clone(), true, is_private, shared.clone()))
        };
        let named = futures_util::future::join_all(shared.settings.named.iter().map(bind)).await;
        let template = &shared.settings.aem_origin;
        let aem_is_private = match template.example() {
            Ok(url) if !template.is_default() => net::is_private(&url).await,
            _ => false,
        };
        let library = Self { shared, named, aem_is_private };
        library.remove_unused_indexes().await;
        library
    }

    pub fn named(&self) -> impl Iterator<Item = &Arc<Base>> {
        self.named.iter()
    }

    pub fn has_private_bases(&self) -> bool {
        self.aem_is_private || self.named.iter().any(|base| base.is_private)
    }

    /// Whether a private base's text is in a conversation. A result that does not say where it is from may be.
    pub fn has_given_private_text(&self, history: &[Entry]) -> bool {
        let is_private = |result: &ToolResult| result.is_private.unwrap_or_else(|| self.has_private_bases());
        // Some clients replay only the messages, in which a folder's pages are cited.
        let cites_folder = |entry: &Entry| matches!(entry, Entry::Assistant(reply) if reply.text.contains("](kb://"));
        transcript::results(history).any(|(tool, result)| TOOL_NAMES.contains(&tool) && is_private(result))
            || history.iter().any(cites_folder)
    }

    /// Indexes each named base, or checks it for what has changed since the last start.
    pub fn start_indexing(&self) {
        for base in self.named.iter().cloned() {
            base.status.send_modify(|status| status.needs_check = true);
            tokio::spawn(async move { base.keep_fresh().await });
        }
    }

    /// An index holds its pages' text, which must not outlast the base for long.
    pub async fn remove_unused_indexes(&self) {
        let parents = [true, false].map(|is_named| self.shared.folder(is_named));
        let named: Vec<_> = self.named.iter().map(|base| base.id.clone()).collect();
        let remove = move || {
            let unused = parents.iter().flatten().flat_map(|parent| storage::unused_for(parent, UNUSED_INDEX_TIME));
            unused
                .filter(|folder| !named.iter().any(|id| folder.ends_with(id)))
                .for_each(|folder| storage::remove(&folder));
        };
        let _ = tokio::task::spawn_blocking(remove).await;
    }

    /// Binding does no work: a site is first asked for anything when a tool is called.
    pub fn bind(&self, binding: &Binding) -> Result<Option<Arc<Base>>, Failure> {
        let named =
            |name: &str| self.named.iter().find(|base| base.settings.name.eq_ignore_ascii_case(name.trim())).cloned();
        match binding {
            Binding::Default => Ok(named(DEFAULT_NAME)),
            Binding::Named(name) => {
                let unknown = || {
                    Failure::not_found(format!("There is no knowledge base named '{}'.", text::one_line(name, 100)))
                        .code("vector_store_not_found")
                };
                named(name).map(Some).ok_or_else(unknown)
            }
            Binding::Aem(site) => {
                let url = self
                    .shared
                    .settings
                    .aem_origin
                    .url(site)
                    .map_err(|fault| Failure::invalid("x-org", format!("The AEM site's address is {fault}.")))?;
                let settings = BaseSettings::new(&net::without_secrets(&url), Location::Aem(url));
                Ok(Some(Arc::new(Base::new(settings, false, self.aem_is_private, self.shared.clone()))))
            }
        }
    }
}

impl Base {
    /// The base that all who use this site share. Only a tool call asks for it, so a request that
    /// the upstream refuses pushes nothing out.
    pub fn in_use(self: &Arc<Self>) -> Arc<Self> {
        if self.is_named {
            return self.clone();
        }
        let mut sites = self.shared.sites();
        let base = sites.iter().position(|site| site.id == self.id).map_or_else(
            || Arc::new(Self::new(self.settings.clone(), false, self.is_private, self.shared.clone())),
            |at| sites.remove(at),
        );
        sites.push(base.clone());
        if sites.len() > self.shared.settings.max_sites {
            sites.remove(0).closed.cancel();
        }
        base
    }
}

impl Shared {
    fn sites(&self) -> MutexGuard<'_, Vec<Arc<Base>>> {
        self.sites.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn folder(&self, is_named: bool) -> Option<PathBuf> {
        Some(self.settings.folder.as_ref()?.join(if is_named { "named" } else { "sites" }))
    }

    pub fn crawls(&self, is_named: bool) -> &Semaphore {
        if is_named { &self.named_crawls } else { &self.site_crawls }
    }

    pub async fn evict_least_used(self: &Arc<Self>) {
        let (shared, Some(parent)) = (self.clone(), self.folder(false)) else { return };
        let evict = move || {
            for folder in storage::least_used(&parent, shared.settings.max_sites, shared.settings.max_disk_bytes) {
                shared.sites().extract_if(.., |site| folder.ends_with(&site.id)).for_each(|site| site.closed.cancel());
                storage::remove(&folder);
            }
        };
        let _ = tokio::task::spawn_blocking(evict).await;
    }
}
