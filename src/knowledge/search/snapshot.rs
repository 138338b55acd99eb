//! One index as a search sees it.

use std::sync::Arc;

use tantivy::query::TermQuery;
use tantivy::schema::IndexRecordOption;
use tantivy::{Searcher, Term};
use tokio::sync::OwnedRwLockReadGuard;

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
}

impl Snapshot {
    pub fn new(
        index: &Index,
        manifest: Arc<Manifest>,
        vectors: OwnedRwLockReadGuard<Table>,
        prefix: Option<String>,
    ) -> Self {
        Self { searcher: index.reader.searcher(), fields: index.fields, manifest, vectors, prefix }
    }

    /// The entries that may be found, unless that is all of them.
    pub(super) fn scope(&self) -> Option<TermQuery> {
        let prefix = Some(self.prefix.as_deref()?.trim_end_matches('/')).filter(|prefix| !prefix.is_empty())?;
        Some(TermQuery::new(Term::from_field_text(self.fields.prefix, prefix), IndexRecordOption::Basic))
    }
}
