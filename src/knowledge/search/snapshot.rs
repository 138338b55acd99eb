//! One index as a search sees it.

use std::collections::BTreeSet;
use std::sync::Arc;

use tantivy::query::{BooleanQuery, EnableScoring, Query, TermQuery, TermSetQuery};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, Searcher, SegmentReader, TERMINATED, Term};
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

    /// For each segment, those of its entries that may be found and have one of these contents, in order.
    pub(super) fn entries_with(&self, contents: &[u64]) -> tantivy::Result<Vec<Vec<DocId>>> {
        let scope = self
            .scope()
            .map(|scope| scope.weight(EnableScoring::disabled_from_searcher(&self.searcher)))
            .transpose()?;
        let of_segment = |segment: &SegmentReader| {
            let (by_content, mut entries) = (segment.inverted_index(self.fields.content_id)?, BTreeSet::new());
            for content in contents {
                let term = Term::from_field_u64(self.fields.content_id, *content);
                let Some(mut holders) = by_content.read_postings(&term, IndexRecordOption::Basic)? else { continue };
                let all = std::iter::successors(Some(holders.doc()), |_| Some(holders.advance()));
                entries
                    .extend(all.take_while(|entry| *entry != TERMINATED).filter(|entry| !segment.is_deleted(*entry)));
            }
            let mut in_scope =
                scope.as_ref().filter(|_| !entries.is_empty()).map(|scope| scope.scorer(segment, 1.0)).transpose()?;
            entries.retain(|entry| in_scope.as_mut().is_none_or(|allowed| advance_to(allowed, *entry)));
            Ok(Vec::from_iter(entries))
        };
        self.searcher.segment_readers().iter().map(of_segment).collect()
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

/// Whether the set has the entry. It must be asked in rising order.
pub(super) fn advance_to(set: &mut impl DocSet, entry: DocId) -> bool {
    set.doc() == entry || set.doc() < entry && set.seek(entry) == entry
}
