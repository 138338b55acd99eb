//! All the bases: those that the operator named, the AEM sites that callers bind, and callers' stores.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use futures_util::future::join_all;
use moka::future::Cache;
use tokio::sync::Semaphore;

use super::archive::{Archive, Sharing, SiteLimits};
use super::base::Base;
use super::index::storage;
use super::indexed_source::{IndexedSource, LivePage, SourceGroup};
use super::meaning::{Allowance, SearchModels};
use super::settings::{BaseSettings, DEFAULT_NAME, Settings};
use super::site_cache::SiteCache;
use super::sources::{AemSite, AemTemplate, Location, SourceSettings, StoreReader};
use super::stores::Stores;
use crate::net::{self, Net};
use crate::util::failure::Failure;
use crate::util::isolate::Workers;
use crate::util::text;

const CRAWLS_AT_ONCE: usize = 4;
/// A command or another server may share the folder, so an index that we do not name is not removed at once.
const UNUSED_INDEX_TIME: Duration = Duration::from_secs(7 * 86_400);
const PAGE_CACHE_BYTES: u64 = 32 << 20;
const MAX_PAGE_CACHE_TIME: Duration = Duration::from_secs(300);

/// The base that a request asks for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum BaseChoice {
    /// The default base, if there is one.
    #[default]
    Default,
    Named(String),
    Aem(AemSite),
}

/// What the database keeps for the library.
#[derive(Default)]
pub struct Database {
    pub sites: Option<Arc<dyn Archive>>,
    pub has_replicas: bool,
    pub stores: Option<Arc<dyn StoreReader>>,
}

pub struct Library {
    named: RwLock<Vec<Arc<Base>>>,
    named_group: Arc<SourceGroup>,
    sites: Arc<SiteCache>,
    site_group: Arc<SourceGroup>,
    stores: Option<Stores>,
    store_group: Arc<SourceGroup>,
    aem_origin: AemTemplate,
    aem_is_private: bool,
    pub models: SearchModels,
}

impl Library {
    pub async fn new(settings: Settings, models: SearchModels, database: Database, net: Net, workers: Workers) -> Self {
        let weigh = |(.., path): &(String, u64, String), page: &Option<Arc<LivePage>>| {
            u32::try_from(200 + path.len() + page.as_ref().map_or(0, |page| page.document.weight())).unwrap_or(u32::MAX)
        };
        let page_time = settings.refresh.min(MAX_PAGE_CACHE_TIME);
        let page_cache = Cache::builder().max_capacity(PAGE_CACHE_BYTES).weigher(weigh).time_to_live(page_time).build();
        let limits = SiteLimits { count: settings.max_sites, bytes: settings.max_disk_bytes };
        // Only replicas gain from having callers' sites there, and SQLite's file would not shrink when they give way.
        let callers_sites = database.sites.clone().filter(|_| database.has_replicas);
        let groups = [
            ("named", None, database.sites.clone().map(|archive| Sharing::new(archive, None))),
            (
                "sites",
                Some(Allowance::new(settings.site_passages_per_day)),
                callers_sites.map(|archive| Sharing::new(archive, Some(limits))),
            ),
            ("stores", None, None),
        ];
        let [named_group, site_group, store_group] = groups.map(|(name, allowance, sharing)| {
            Arc::new(SourceGroup {
                net: net.clone(),
                workers: workers.clone(),
                folder: settings.folder.as_ref().map(|folder| folder.join(name)),
                refresh_interval: settings.refresh,
                max_pages: settings.max_pages,
                crawl_slots: Semaphore::new(CRAWLS_AT_ONCE),
                allowance,
                sharing,
                has_replicas: database.has_replicas,
                page_cache: page_cache.clone(),
            })
        });
        let aem_is_private = match settings.aem_origin.example() {
            Ok(url) if !settings.aem_origin.is_default() => net::is_private(&url).await,
            _ => false,
        };
        let mut library = Self {
            named: RwLock::default(),
            named_group,
            sites: Arc::new(SiteCache::new(site_group.folder.clone(), settings.max_sites, settings.max_disk_bytes)),
            site_group,
            stores: database.stores.map(|reader| Stores::new(reader, store_group.clone())),
            store_group,
            aem_origin: settings.aem_origin,
            aem_is_private,
            models,
        };
        library.named = library.open_named(settings.named).await.into();
        library.remove_unused_indexes().await;
        library
    }

    pub fn named(&self) -> Vec<Arc<Base>> {
        self.named.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Bases for `set_named`. A source that is in use and has not changed is shared, with its index and its crawl.
    pub async fn open_named(&self, settings: Vec<BaseSettings>) -> Vec<Arc<Base>> {
        let in_use = self.named_sources();
        join_all(settings.into_iter().map(|base| named_base(base, &in_use, &self.named_group, &self.models))).await
    }

    /// Puts these in the place of the named bases, and indexes what is new. A run keeps the base that it has.
    pub fn set_named(&self, bases: Vec<Arc<Base>>) {
        let before = self.named_sources();
        *self.named.write().unwrap_or_else(PoisonError::into_inner) = bases;
        let (after, is_among) =
            (self.named_sources(), |source, all: &[_]| all.iter().any(|other| Arc::ptr_eq(source, other)));
        before.iter().filter(|source| !is_among(*source, &after)).for_each(|gone| gone.evicted.cancel());
        for base in self.named() {
            let new = base.sources.iter().filter(|source| before.iter().all(|old| !Arc::ptr_eq(source, old)));
            check_for_changes(Base { sources: new.cloned().collect(), ..Base::clone(&base) }.into());
        }
    }

    fn named_sources(&self) -> Vec<Arc<IndexedSource>> {
        self.named().iter().flat_map(|base| base.sources.clone()).collect()
    }

    pub fn has_private_bases(&self) -> bool {
        self.aem_is_private || self.named().iter().any(|base| base.is_private())
    }

    /// Indexes each named base, or checks it for what has changed since the last start.
    pub fn start_indexing(&self) {
        self.named().into_iter().for_each(check_for_changes);
    }

    /// Erases this machine's indexes of stores that have been deleted.
    pub async fn erase_deleted_stores(&self) -> Result<(), String> {
        match &self.stores {
            Some(stores) => stores.erase_deleted().await,
            None => Ok(()),
        }
    }

    /// Takes up embedding that has failed, and erases the indexes and vectors that nothing uses any more.
    pub async fn maintain(&self) {
        self.named().iter().for_each(|base| base.fill_vectors());
        self.remove_unused_indexes().await;
        if let Some(stores) = &self.stores
            && let Err(fault) = stores.maintain().await
        {
            tracing::warn!("the indexes of stores could not be tidied: {fault}");
        }
        if let Some(embeddings) = &self.models.embeddings
            && let Err(fault) = embeddings.store.sweep().await
        {
            tracing::warn!("unused vectors could not be erased: {fault}");
        }
    }

    /// An index holds its pages' text, which must not outlast its base for long.
    async fn remove_unused_indexes(&self) {
        let parents = [&self.named_group, &self.site_group, &self.store_group].map(|group| group.folder.clone());
        let in_use: Vec<_> = self.named_sources().iter().map(|source| source.id.clone()).collect();
        let remove = move || {
            let unused = parents.iter().flatten().flat_map(|parent| storage::unused_for(parent, UNUSED_INDEX_TIME));
            unused
                .filter(|folder| !in_use.iter().any(|id| folder.ends_with(id)))
                .for_each(|folder| storage::remove(&folder));
        };
        let _ = tokio::task::spawn_blocking(remove).await;
    }

    /// This does no work: a site is first asked for anything when a tool is called.
    pub fn base_for(&self, base_choice: &BaseChoice) -> Result<Option<Arc<Base>>, Failure> {
        match base_choice {
            BaseChoice::Default => Ok(self.find_named(DEFAULT_NAME)),
            BaseChoice::Named(name) => self.find_named(name).map(Some).ok_or_else(|| Self::not_found(name)),
            BaseChoice::Aem(site) => self.aem_base(site).map(Some),
        }
    }

    pub fn find_named(&self, name: &str) -> Option<Arc<Base>> {
        let named = self.named.read().unwrap_or_else(PoisonError::into_inner);
        named.iter().find(|base| base.name.eq_ignore_ascii_case(name.trim())).cloned()
    }

    pub fn not_found(name: &str) -> Failure {
        let message = format!("There is no vector store or knowledge base named '{}'.", text::one_line(name, 100));
        Failure::not_found(message).code("vector_store_not_found")
    }

    /// A store that the database has. It does not check whose that is.
    pub fn store(&self, id: &str) -> Result<Arc<Base>, Failure> {
        let source = self.stores.as_ref().ok_or_else(|| Self::not_found(id))?.get(id);
        Ok(Arc::new(Base::new(id, vec![source], &self.store_group, &self.models)))
    }

    /// Why a store lacks vectors, as far as this replica knows.
    pub fn model_fault_of_store(&self, id: &str) -> Option<String> {
        let source = self.stores.as_ref()?.if_open(id)?;
        Base::new(id, vec![source], &self.store_group, &self.models).status().model_fault()
    }

    /// Erases the passages of files that have left a store. Searches miss them even before that.
    pub async fn erase_removed(&self, store: &str) {
        if let Some(stores) = &self.stores
            && let Err(fault) = stores.erase_removed(store).await
        {
            tracing::warn!(store, "deleted files could not be erased from an index yet: {fault}");
        }
    }

    fn aem_base(&self, site: &AemSite) -> Result<Arc<Base>, Failure> {
        let url = self
            .aem_origin
            .url(site)
            .map_err(|fault| Failure::invalid("x-org", format!("The AEM site's address is {fault}.")))?;
        let (name, settings) = (net::without_secrets(&url), SourceSettings::new(Location::Aem(url)));
        let sources = vec![IndexedSource::new(&name, settings, self.aem_is_private, self.site_group.clone())];
        let base = Base::new(&name, sources, &self.site_group, &self.models);
        Ok(Arc::new(Base { site_cache: Some(self.sites.clone()), ..base }))
    }
}

fn check_for_changes(base: Arc<Base>) {
    base.sources.iter().for_each(|source| source.status.send_modify(|status| status.needs_check = true));
    tokio::spawn(async move { base.keep_fresh().await });
}

async fn named_base(
    BaseSettings { name, description, sources: configured }: BaseSettings,
    in_use: &[Arc<IndexedSource>],
    group: &Arc<SourceGroup>,
    models: &SearchModels,
) -> Arc<Base> {
    let mut sources = Vec::new();
    for settings in configured {
        let is_private = match &settings.location {
            Location::Aem(url) | Location::Site(url) => settings.token.is_some() || net::is_private(url).await,
            Location::Folder(_) | Location::Store(_) => true,
        };
        let source = IndexedSource::new(&name, settings, is_private, group.clone());
        sources.push(in_use.iter().find(|old| old.id == source.id).cloned().unwrap_or(source));
    }
    Arc::new(Base { description, ..Base::new(&name, sources, group, models) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge::Hit;

    const PAGES: [(&str, &str); 4] = [
        ("ferry.md", "# Ferry\n\nThe ferry leaves at six, and the ferry carries cars."),
        ("tides.md", "# Tides\n\nThe ferry waits for high water before it leaves the harbour."),
        ("buses.md", "# Buses\n\nA bus meets each ferry at the pier."),
        ("parking.md", "# Parking\n\nCars can stay at the pier for a week."),
    ];

    /// A base with one folder for each list of pages.
    async fn base_of(folders: &[&[(&str, &str)]]) -> (Arc<Base>, tempfile::TempDir) {
        let root = tempfile::tempdir().unwrap();
        let source = |(number, pages): (usize, &&[(&str, &str)])| {
            let folder = root.path().join(number.to_string());
            std::fs::create_dir(&folder).unwrap();
            pages.iter().for_each(|(name, text)| std::fs::write(folder.join(name), text).unwrap());
            SourceSettings::new(Location::Folder(folder))
        };
        let settings = Settings {
            named: vec![BaseSettings {
                name: DEFAULT_NAME.into(),
                description: None,
                sources: folders.iter().enumerate().map(source).collect(),
            }],
            aem_origin: AemTemplate::default(),
            folder: None,
            refresh: Duration::from_secs(300),
            max_pages: 100,
            max_sites: 1,
            max_disk_bytes: 0,
            site_passages_per_day: 0,
        };
        let library = Library::new(
            settings,
            SearchModels::default(),
            Database::default(),
            Net::new(Default::default()),
            Workers::new("unused".into()),
        )
        .await;
        let base = library.base_for(&BaseChoice::Default).unwrap().unwrap();
        base.keep_fresh().await;
        base.indexing_ended().await;
        (base, root)
    }

    #[tokio::test]
    async fn pages_rank_the_same_in_two_sources_as_in_one() {
        let ((one, _a), (two, _b)) = (base_of(&[&PAGES]).await, base_of(&[&PAGES[..1], &PAGES[1..]]).await);
        let ranked = async |base: &Base| {
            let hits = base.search("Does the ferry take cars?", None, 10).await.unwrap().0;
            Vec::from_iter(hits.into_iter().map(|Hit { path, score, .. }| format!("{path} {score:.4}")))
        };
        let together = ranked(&one).await;
        assert_eq!(together.len(), 4);
        assert_eq!(ranked(&two).await, together);
    }

    #[tokio::test]
    async fn a_base_lists_and_reads_the_pages_of_every_source() {
        let (base, _folder) = base_of(&[&PAGES[..1], &PAGES[1..]]).await;
        assert_eq!((base.status().pages(), base.list().await.unwrap().under("/").unwrap().pages.len()), (4, 4));
        assert_eq!(base.page("/tides").await.unwrap().unwrap().0.document.title, "Tides");
        assert!(base.page("/trains").await.unwrap().is_none());
    }
}
