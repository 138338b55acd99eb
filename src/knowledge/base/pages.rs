//! Reading and listing a base's pages.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::Base;
use crate::knowledge::indexed_source::{IndexedSource, LivePage};
use crate::knowledge::listing::{PageList, SourcePages};
use crate::knowledge::lookup;
use crate::knowledge::sources::Catalog;

impl Base {
    /// The page from the first source that has it, and whether it came from the cache.
    pub async fn page(&self, written: &str) -> Result<Option<(Arc<LivePage>, bool)>, String> {
        let mut faults = Vec::new();
        let sources = self.live_sources();
        for source in &sources {
            if source.is_store() || self.options.filter.is_some() {
                self.start_refresh(source, source.group.refresh_interval).await?;
            }
            match lookup::page(source, written).await {
                Ok(Some(found)) if self.admits(source, &found.0.path) => return Ok(Some(found)),
                other => faults.extend(other.err()),
            }
        }
        // A URL is another site's to all sources but one.
        let is_foreign = |fault: &String| fault == lookup::FOREIGN_URL;
        let is_foreign_to_all = faults.iter().filter(|fault| is_foreign(fault)).count() == sources.len();
        faults.into_iter().find(|fault| is_foreign_to_all || !is_foreign(fault)).map_or(Ok(None), Err)
    }

    fn admits(&self, source: &IndexedSource, path: &str) -> bool {
        let (filter, manifest) = (self.options.filter.as_ref(), source.status().manifest);
        match manifest.pages.get(path) {
            Some(page) => filter.is_none_or(|filter| filter.admits(path, page)),
            None => filter.is_none() && !source.is_store(),
        }
    }

    /// The paths that look most like one that was not found.
    pub async fn similar_paths(&self, written: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for source in self.live_sources() {
            let similar = lookup::similar_paths(&source, written).await;
            paths.extend(similar.into_iter().filter(|path| self.admits(&source, path)));
        }
        paths
    }

    /// Where a reader is likely to find a page. It is known without asking any source.
    pub fn likely_url(&self, path: &str) -> String {
        let holder = self.sources.iter().find(|source| source.status().manifest.pages.contains_key(path));
        let url = |source: &Arc<IndexedSource>| source.source.public_url(path, &Catalog::default());
        holder.or(self.sources.first()).map_or_else(|| path.to_owned(), url)
    }

    pub async fn list(&self) -> Result<PageList, String> {
        let (filter, sources) = (self.options.filter.clone(), self.live_sources());
        let needs_index = filter.is_some() || sources.iter().any(|source| !source.source.lists_all_titles());
        let statuses = match needs_index {
            true => self.fresh_statuses(&sources).await?,
            false => sources.iter().map(|source| source.status()).collect(),
        };
        let listed =
            join_all(sources.iter().zip(statuses).map(|(source, status)| SourcePages::of(source, status))).await;
        let has_any = listed.iter().any(Result::is_ok);
        let excuse = |fault: String| if has_any { Ok(SourcePages::missing(&fault)) } else { Err(fault) };
        let sources = listed.into_iter().map(|pages| pages.or_else(excuse)).collect::<Result<_, _>>()?;
        Ok(PageList { sources, filter })
    }

    /// Whether each source can be opened. It makes no crawl, and its error is for the operator.
    pub async fn check(&self) -> Result<(), String> {
        for source in self.live_sources() {
            let catalog = source.catalog(Duration::ZERO).await.map_err(|fault| super::located(&source, &fault))?;
            if catalog.pages.is_empty() && catalog.entrance.is_none() {
                return Err(super::located(&source, "it has no pages"));
            }
        }
        Ok(())
    }
}
