//! One index as a search sees it.

use std::sync::Arc;

use tantivy::query::{BooleanQuery, Query, TermQuery, TermSetQuery};
use tantivy::schema::IndexRecordOption;
use tantivy::{Searcher, Term};
use tokio::sync::OwnedRwLockReadGuard;

use super::Filter;
use crate::knowledge::index::{Fields, Index, Manifest};
use crate::knowledge::meaning::Table;

/// It stays as it was, whatever a crawl commits during the search.
pub struct Snapshot {
    pub(super) searcher: Searcher,
    pub(super) fields: Fields,
    pub(super) manifest: Arc<Manifest>,
    pub(super) vectors: OwnedRwLockReadGuard<Table>,
    /// If set, only the pages under this path are searched.
    prefix: Option<String>,
    /// If set, only these pages are.
    paths: Option<TermSetQuery>,
}

impl Snapshot {
    pub fn new(
        index: &Index,
        manifest: Arc<Manifest>,
        vectors: OwnedRwLockReadGuard<Table>,
        prefix: Option<String>,
    ) -> Self {
        Self { searcher: index.reader.searcher(), fields: index.fields, manifest, vectors, prefix, paths: None }
    }

    pub fn restrict(&mut self, filter: &Filter) {
        let admitted = self.manifest.pages.iter().filter(|(path, page)| filter.admits(path, page));
        self.paths = Some(TermSetQuery::new(admitted.map(|(path, _)| Term::from_field_text(self.fields.path, path))));
    }

    /// The entries that may be found, unless that is all of them.
    pub(super) fn scope(&self) -> Option<BooleanQuery> {
        let prefix = self.prefix.as_deref().map(|prefix| prefix.trim_end_matches('/')).filter(|rest| !rest.is_empty());
        let under =
            |prefix| TermQuery::new(Term::from_field_text(self.fields.prefix, prefix), IndexRecordOption::Basic);
        let mut bounds = Vec::from_iter(prefix.map(|prefix| Box::new(under(prefix)) as Box<dyn Query>));
        bounds.extend(self.paths.clone().map(|paths| Box::new(paths) as Box<dyn Query>));
        (!bounds.is_empty()).then(|| BooleanQuery::intersection(bounds))
    }
}
