//! A crawl's changes to its index.

use std::sync::{Arc, Mutex, PoisonError};

use tantivy::{IndexWriter, Term};

use super::entries::Entries;
use super::manifest::Manifest;
use super::open::Index;

/// Every method blocks. Its error is a clause that completes "… could not be read: ".
pub struct IndexUpdater {
    pub index: Arc<Index>,
    /// Opened on the first change, as it takes threads and memory.
    inner: Mutex<Option<IndexWriter>>,
}

impl IndexUpdater {
    pub fn new(index: Arc<Index>) -> Self {
        Self { index, inner: Mutex::default() }
    }

    /// With no entries, the page is removed.
    pub fn replace(&self, path: &str, entries: Option<Entries>) -> Result<(), String> {
        let mut inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner);
        let writer = match &mut *inner {
            Some(writer) => writer,
            None => inner.insert(self.index.writer().map_err(unwritable)?),
        };
        writer.delete_term(Term::from_field_text(self.index.fields.path, path));
        let mut entries = entries.into_iter().flat_map(|found| found.entries);
        entries.try_for_each(|entry| writer.add_document(entry).map(drop)).map_err(unwritable)
    }

    pub fn commit(&self, manifest: &Manifest, is_last: bool) -> Result<(), String> {
        let commit = || {
            let mut inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner);
            inner.as_mut().map(IndexWriter::commit).transpose()?;
            inner.take_if(|_| is_last).map(IndexWriter::wait_merging_threads).transpose()?;
            self.index.reader.reload()?;
            Ok(self.index.folder.as_ref().map_or(Ok(()), |folder| folder.save(manifest))?)
        };
        commit().map_err(unwritable)
    }
}

/// The cause names paths of the server, so it goes to the log alone.
fn unwritable(error: tantivy::TantivyError) -> String {
    tracing::error!("an index could not be written: {error}");
    "its index could not be written".into()
}
