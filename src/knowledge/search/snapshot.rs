//! One index as a search sees it.

use std::sync::Arc;

use tantivy::Searcher;

use crate::knowledge::index::{Fields, Index, Manifest};

/// It stays as it was, whatever a crawl commits during the search.
pub struct Snapshot {
    pub(super) searcher: Searcher,
    pub(super) fields: Fields,
    pub(super) manifest: Arc<Manifest>,
    /// If set, only the pages under this path are searched.
    pub(super) prefix: Option<String>,
}

impl Snapshot {
    pub fn new(index: &Index, manifest: Arc<Manifest>, prefix: Option<String>) -> Self {
        Self { searcher: index.reader.searcher(), fields: index.fields, manifest, prefix }
    }
}
