//! Changes to an index. Searches see none of them until they are committed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tantivy::indexer::{LogMergePolicy, NoMergePolicy};
use tantivy::{IndexWriter, Term};

use super::entries::{NewPage, PageFacts};
use super::manifest::Manifest;
use super::open::Index;

/// Every method blocks. Its error is a clause that completes "… could not be read: ".
pub struct IndexUpdater {
    index: Arc<Index>,
    state: Mutex<State>,
    /// What is removed must leave the disk too, and not only the results.
    erases: bool,
    /// So much text is waiting that more threads and memory pay.
    pub is_bulk: bool,
}

#[derive(Default)]
struct State {
    /// Opened on the first change, as it takes threads and memory.
    writer: Option<IndexWriter>,
    has_written: bool,
    /// Pages may still be on their way here when a crawl fails.
    is_discarded: bool,
}

/// Larger segments of an erasing index are not merged, so that erasing one page rewrites little.
const MAX_MERGED_ENTRIES: usize = 2000;

impl IndexUpdater {
    pub fn new(index: Arc<Index>) -> Self {
        Self { index, state: Mutex::default(), erases: false, is_bulk: false }
    }

    pub fn erasing(index: Arc<Index>) -> Self {
        Self { erases: true, ..Self::new(index) }
    }

    fn new_writer(&self) -> tantivy::Result<IndexWriter> {
        let writer = self.index.writer(self.is_bulk)?;
        if self.erases {
            let mut policy = LogMergePolicy::default();
            policy.set_max_docs_before_merge(MAX_MERGED_ENTRIES);
            policy.set_min_layer_size(100);
            writer.set_merge_policy(Box::new(policy));
        }
        Ok(writer)
    }

    /// A removed entry is only marked as such, until its segment is written anew.
    fn erase_removed(&self) -> tantivy::Result<()> {
        for segment in self.index.segments_with_removals()? {
            let mut writer = self.index.writer(false)?;
            writer.set_merge_policy(Box::new(NoMergePolicy));
            writer.merge(&[segment]).wait()?;
            self.index.reader.reload()?;
            writer.garbage_collect_files().wait()?;
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write<T>(&self, change: impl FnOnce(&IndexWriter) -> tantivy::Result<T>) -> Result<T, String> {
        let State { writer, has_written, is_discarded } = &mut *self.state();
        let writer = match writer {
            _ if *is_discarded => return Err("its crawl was stopped".into()),
            Some(writer) => writer,
            None => writer.insert(self.new_writer().map_err(unwritable)?),
        };
        *has_written = true;
        change(writer).map_err(unwritable)
    }

    pub fn remove(&self, path: &str) -> Result<(), String> {
        self.write(|writer| Ok(writer.delete_term(Term::from_field_text(self.index.fields.path, path)))).map(drop)
    }

    pub fn replace(&self, page: NewPage) -> Result<PageFacts, String> {
        let mut outcome = self.remove(page.path);
        let facts = self.index.fields.entries(page, |entry| {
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
            self.index.reader.reload()?;
            if self.erases && is_last { self.erase_removed() } else { Ok(()) }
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
            let _ = self.index.writer(false).and_then(|writer| writer.garbage_collect_files().wait());
        }
    }
}

/// The cause names paths of the server, so it goes to the log alone.
fn unwritable(error: tantivy::TantivyError) -> String {
    tracing::error!("an index could not be written: {error}");
    "its index could not be written. The server's log has the cause".into()
}
