//! Opening an index: from its folder if that is sound, and otherwise empty.

use std::path::Path;

use tantivy::{IndexReader, IndexWriter, ReloadPolicy};

use super::manifest::{FORMAT, Manifest};
use super::schema::{Fields, schema};
use super::storage::IndexFolder;

const WRITER_BYTES: usize = 32 << 20;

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
            Some(Err(error)) => tracing::warn!(
                "an index is kept in memory, as its folder in FX_DATA_DIR is in use or cannot be written: {error}"
            ),
            None => {}
        }
        Ok((Self::new(tantivy::Index::create_in_ram(schema().0))?, empty_manifest()))
    }

    fn on_disk(path: &Path) -> tantivy::Result<(Self, Manifest)> {
        let folder = IndexFolder::lock(path)?;
        let kept = folder.manifest().and_then(|manifest| Some((Self::existing(&folder.segments())?, manifest)));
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
    fn existing(path: &Path) -> Option<Self> {
        let open = || {
            let index = tantivy::Index::open_in_dir(path).ok()?;
            let is_sound = index.schema() == schema().0 && index.validate_checksum().ok()?.is_empty();
            is_sound.then(|| Self::new(index).ok())?
        };
        std::panic::catch_unwind(open).ok()?
    }

    fn new(index: tantivy::Index) -> tantivy::Result<Self> {
        let reader =
            index.reader_builder().reload_policy(ReloadPolicy::Manual).doc_store_cache_num_blocks(16).try_into()?;
        Ok(Self { index, reader, fields: schema().1, folder: None })
    }

    pub(super) fn writer(&self) -> tantivy::Result<IndexWriter> {
        self.index.writer_with_num_threads(1, WRITER_BYTES)
    }
}

fn empty_manifest() -> Manifest {
    Manifest { format: FORMAT, ..Manifest::default() }
}
