//! Opening an index: from its folder if that is sound, and otherwise empty.

use std::io::ErrorKind;
use std::path::Path;

use tantivy::directory::error::{LockError, OpenDirectoryError, OpenReadError};
use tantivy::indexer::IndexWriterOptions;
use tantivy::{IndexReader, IndexWriter, ReloadPolicy, TantivyError};

use super::manifest::{FORMAT, Manifest};
use super::schema::{Fields, schema};
use super::storage::IndexFolder;

/// For each of a writer's threads.
const WRITER_BYTES: usize = 32 << 20;
const BULK_WRITER_BYTES: usize = 64 << 20;

pub struct Index {
    index: tantivy::Index,
    pub reader: IndexReader,
    pub fields: Fields,
    /// `None` if it lives in memory.
    pub folder: Option<IndexFolder>,
}

impl Index {
    /// Returns the index with what it holds. It blocks.
    pub fn open(path: Option<&Path>) -> tantivy::Result<(Self, Manifest)> {
        match path.map(Self::on_disk) {
            Some(Ok(opened)) => return Ok(opened),
            // That is usual for a command beside a running server.
            Some(Err(TantivyError::IoError(cause))) if cause.kind() == ErrorKind::WouldBlock => {
                tracing::info!("an index is built in memory, as another process has its folder in FX_DATA_DIR open");
            }
            Some(Err(error)) => {
                tracing::warn!("an index is kept in memory, as its folder in FX_DATA_DIR cannot be used: {error}");
            }
            None => {}
        }
        Ok((Self::new(tantivy::Index::create_in_ram(schema().0))?, empty_manifest()))
    }

    /// What is in the folder is erased only if it is damaged, and never because it cannot be read just now.
    pub fn on_disk(path: &Path) -> tantivy::Result<(Self, Manifest)> {
        let folder = IndexFolder::lock(path)?;
        let kept = match folder.manifest()? {
            Some(manifest) => Self::existing(&folder.segments())?.map(|index| (index, manifest)),
            None => None,
        };
        let (index, manifest) = match kept {
            Some(kept) => kept,
            None => {
                folder.clear()?;
                (Self::new(tantivy::Index::create_in_dir(folder.segments(), schema().0)?)?, empty_manifest())
            }
        };
        Ok((Self { folder: Some(folder), ..index }, manifest))
    }

    /// `None` if there is no index there, or a damaged one, on which tantivy may panic.
    fn existing(path: &Path) -> tantivy::Result<Option<Self>> {
        let open = || {
            let index = tantivy::Index::open_in_dir(path)?;
            let is_sound = index.schema() == schema().0 && index.validate_checksum()?.is_empty();
            is_sound.then(|| Self::new(index)).transpose()
        };
        match std::panic::catch_unwind(open) {
            Ok(Err(error)) if is_fault_of_machine(&error) => Err(error),
            opened => Ok(opened.ok().and_then(Result::ok).flatten()),
        }
    }

    fn new(mut index: tantivy::Index) -> tantivy::Result<Self> {
        index.settings_mut().docstore_compress_dedicated_thread = false;
        let reader =
            index.reader_builder().reload_policy(ReloadPolicy::Manual).doc_store_cache_num_blocks(16).try_into()?;
        Ok(Self { index, reader, fields: schema().1, folder: None })
    }

    pub(super) fn segments_with_removals(&self) -> tantivy::Result<Vec<tantivy::index::SegmentId>> {
        let segments = self.index.searchable_segment_metas()?;
        Ok(segments.iter().filter(|segment| segment.has_deletes()).map(|segment| segment.id()).collect())
    }

    /// It starts as few threads as it can, since the allocator keeps memory for each that has ever run.
    pub(super) fn writer(&self, is_bulk: bool) -> tantivy::Result<IndexWriter> {
        let (threads, bytes) = if is_bulk { (2, BULK_WRITER_BYTES) } else { (1, WRITER_BYTES) };
        let options = IndexWriterOptions::builder().num_worker_threads(threads).memory_budget_per_thread(bytes);
        self.index.writer_with_options(options.num_merge_threads(1).build())
    }
}

/// Whether the system refused something, as it does with no files or memory left. That says nothing about the index.
fn is_fault_of_machine(error: &TantivyError) -> bool {
    let cause = match error {
        TantivyError::IoError(cause)
        | TantivyError::OpenReadError(OpenReadError::IoError { io_error: cause, .. })
        | TantivyError::OpenDirectoryError(OpenDirectoryError::IoError { io_error: cause, .. })
        | TantivyError::LockFailure(LockError::IoError(cause), _) => cause,
        _ => return false,
    };
    cause.raw_os_error().is_some() && cause.kind() != ErrorKind::NotFound
}

fn empty_manifest() -> Manifest {
    Manifest { format: FORMAT, ..Manifest::default() }
}
