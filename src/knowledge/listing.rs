//! The paths and titles of a base's pages.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::index::{Manifest, name_of};
use super::indexed_source::IndexedSource;
use super::path;
use super::search::Filter;
use super::sources::Catalog;
use super::status::{self, SourceStatus};

pub struct PageList {
    pub(super) sources: Vec<SourcePages>,
    pub(super) filter: Option<Arc<Filter>>,
}

pub struct SourcePages {
    catalog: Arc<Catalog>,
    manifest: Arc<Manifest>,
    /// The source lists all of its pages, so one that only the index has is gone.
    is_catalog_whole: bool,
    shortfall: Option<String>,
}

impl SourcePages {
    pub async fn of(source: &IndexedSource, status: SourceStatus) -> Result<Self, String> {
        let is_catalog_whole = source.source.lists_all_titles();
        let catalog = match source.catalog(source.group.refresh_interval).await {
            // A finished crawl knows better than the source's own lists.
            _ if !is_catalog_whole && status.manifest.crawled_at.is_some() => Arc::default(),
            Err(fault) if status.manifest.pages.is_empty() => return Err(fault),
            catalog => catalog.unwrap_or_default(),
        };
        let shortfall = match is_catalog_whole {
            true => catalog.incomplete.then(|| "Part of the site's list could not be read.".to_owned()),
            false => status.shortfall(),
        };
        Ok(Self { catalog, manifest: status.manifest, is_catalog_whole, shortfall })
    }

    pub fn missing(fault: &str) -> Self {
        let shortfall = Some(status::missing_source(fault));
        Self { catalog: Arc::default(), manifest: Arc::default(), is_catalog_whole: false, shortfall }
    }

    fn titles(&self) -> BTreeMap<&str, &str> {
        let mut pages: BTreeMap<_, _> =
            self.catalog.pages.iter().map(|(path, listed)| (path.as_str(), listed.title.as_str())).collect();
        let adds_indexed = !self.is_catalog_whole || pages.is_empty();
        for (path, indexed) in &self.manifest.pages {
            if pages.get(path.as_str()).map_or(adds_indexed, |title| title.is_empty()) {
                pages.insert(path, if indexed.title == *path { "" } else { &indexed.title });
            }
        }
        pages
    }
}

/// The part of a `PageList` that lies under one prefix.
#[derive(Default)]
pub struct PagesUnder<'l> {
    /// As it stands at the start of these paths.
    pub prefix: String,
    /// Each path with its title, which is empty if the page has none.
    pub pages: Vec<(&'l str, &'l str)>,
    /// How many pages the whole base has.
    pub total: usize,
}

impl PageList {
    /// `prefix` is as a model wrote it.
    pub fn under(&self, prefix: &str) -> Result<PagesUnder<'_>, String> {
        let mut found = PagesUnder::default();
        for (at, source) in self.sources.iter().enumerate() {
            let (mut titles, indexed) = (source.titles(), &source.manifest.pages);
            if let Some(filter) = &self.filter {
                titles.retain(|path, _| indexed.get(*path).is_some_and(|page| filter.admits(path, page)));
            }
            let earlier = || self.sources[..at].iter().map(|other| &*other.manifest);
            let name = |(path, title)| (indexed.get(path).map_or(path, |page| name_of(earlier(), path, page)), title);
            found.prefix = source.manifest.resolve_prefix(prefix)?;
            found.total += titles.len();
            found
                .pages
                .extend(titles.into_iter().filter(|(path, _)| path::below(path, &found.prefix).is_some()).map(name));
        }
        Ok(found)
    }

    /// Why pages may be missing from the list.
    pub fn shortfalls(&self) -> impl Iterator<Item = String> {
        self.sources.iter().filter_map(|source| source.shortfall.clone())
    }
}
