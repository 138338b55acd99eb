//! A crawl's changes to its index. Searches see none of them until they are committed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tantivy::{IndexWriter, Term};

use super::entries::PageFacts;
use super::manifest::Manifest;
use super::open::Index;
use crate::document::Document;

/// Every method blocks. Its error is a clause that completes "… could not be read: ".
pub struct IndexUpdater {
    index: Arc<Index>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Opened on the first change, as it takes threads and memory.
    writer: Option<IndexWriter>,
    has_written: bool,
    /// Pages may still be on their way here when a crawl fails.
    is_discarded: bool,
}

impl IndexUpdater {
    pub fn new(index: Arc<Index>) -> Self {
        Self { index, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write<T>(&self, change: impl FnOnce(&IndexWriter) -> tantivy::Result<T>) -> Result<T, String> {
        let State { writer, has_written, is_discarded } = &mut *self.state();
        let writer = match writer {
            _ if *is_discarded => return Err("its crawl was stopped".into()),
            Some(writer) => writer,
            None => writer.insert(self.index.writer().map_err(unwritable)?),
        };
        *has_written = true;
        change(writer).map_err(unwritable)
    }

    pub fn remove(&self, path: &str) -> Result<(), String> {
        self.write(|writer| Ok(writer.delete_term(Term::from_field_text(self.index.fields.path, path)))).map(drop)
    }

    pub fn replace(&self, path: &str, title: &str, page: &Document) -> Result<PageFacts, String> {
        let mut outcome = self.remove(path);
        let facts = self.index.fields.entries(path, title, page, |entry| {
            if outcome.is_ok() {
                outcome = self.write(|writer| writer.add_document(entry)).map(drop);
            }
        });
        outcome.map(|()| facts)
    }

    pub fn has_written(&self) -> bool {
        self.state().has_written
    }

    pub fn commit(&self, manifest: &Manifest, is_last: bool) -> Result<(), String> {
        let commit = || {
            // It is written first, so that a disk that fills up cannot part the index from its manifest.
            let draft = self.index.folder.as_ref().map(|folder| folder.draft(manifest)).transpose()?;
            let writer = &mut self.state().writer;
            writer.as_mut().map(IndexWriter::commit).transpose()?;
            draft.map(|draft| draft.save()).transpose()?;
            // A merge that fails leaves the commit as it is.
            let _ = writer.take_if(|_| is_last).map(IndexWriter::wait_merging_threads);
            self.index.reader.reload()
        };
        commit().map_err(unwritable)
    }

    /// Saves a manifest that describes the index as it was last committed.
    pub fn save_manifest(&self, manifest: &Manifest) -> std::io::Result<()> {
        self.index.folder.as_ref().map_or(Ok(()), |folder| folder.draft(manifest)?.save())
    }

    /// Drops what was not committed, and gives its space back.
    pub fn discard(&self) {
        let mut state = self.state();
        (state.writer, state.is_discarded) = (None, true);
        if state.has_written {
            let _ = self.index.writer().and_then(|writer| writer.garbage_collect_files().wait());
        }
    }
}

/// The cause names paths of the server, so it goes to the log alone.
fn unwritable(error: tantivy::TantivyError) -> String {
    tracing::error!("an index could not be written: {error}");
    "its index could not be written. The server's log has the cause".into()
}
