//! A crawl's changes to its index.

use std::sync::{Arc, Mutex, PoisonError};

use tantivy::IndexWriter;

use crate::knowledge::base::Opened;
use crate::knowledge::index::Entries;
use crate::knowledge::manifest::Manifest;

/// Every method blocks, and its error completes "… could not be read: ".
pub struct IndexUpdater {
    pub opened: Arc<Opened>,
    /// Opened on the first change, as it takes threads and memory.
    inner: Mutex<Option<IndexWriter>>,
}

impl IndexUpdater {
    pub fn new(opened: Arc<Opened>) -> Self {
        Self { opened, inner: Mutex::default() }
    }

    /// With no entries, the page is removed.
    pub fn replace(&self, path: &str, entries: Option<Entries>) -> Result<(), String> {
        let mut inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner);
        let writer = match &mut *inner {
            Some(writer) => writer,
            None => inner.insert(self.opened.index.writer().map_err(unwritable)?),
        };
        self.opened.index.remove(writer, path);
        let mut entries = entries.into_iter().flat_map(|found| found.entries);
        entries.try_for_each(|entry| writer.add_document(entry).map(drop)).map_err(unwritable)
    }

    pub fn commit(&self, manifest: &Manifest, is_last: bool) -> Result<(), String> {
        let commit = || {
            let mut inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner);
            inner.as_mut().map(IndexWriter::commit).transpose()?;
            inner.take_if(|_| is_last).map(IndexWriter::wait_merging_threads).transpose()?;
            self.opened.index.reader.reload()?;
            Ok(self.opened.storage.as_ref().map_or(Ok(()), |storage| storage.save(manifest))?)
        };
        commit().map_err(unwritable)
    }
}

/// The cause names paths of the server, so it goes to the log alone.
fn unwritable(error: tantivy::TantivyError) -> String {
    tracing::error!("an index could not be written: {error}");
    "its index could not be written".into()
}
