//! The entries of several indexes, as one search refers to them.

use tantivy::DocAddress;
use tantivy::columnar::Column;

use super::snapshot::Snapshot;

#[derive(Clone, Copy)]
pub struct Address {
    pub snapshot: usize,
    pub document: DocAddress,
}

/// One field's values, by snapshot and segment.
pub struct Columns(Vec<Vec<Column<u64>>>);

impl Columns {
    pub fn open(snapshots: &[Snapshot], field: &str) -> tantivy::Result<Self> {
        let of_snapshot = |snapshot: &Snapshot| {
            snapshot.searcher.segment_readers().iter().map(|segment| segment.fast_fields().u64(field)).collect()
        };
        snapshots.iter().map(of_snapshot).collect::<Result<_, _>>().map(Self)
    }

    pub fn of(&self, Address { snapshot, document }: Address) -> Option<u64> {
        self.0.get(snapshot)?.get(document.segment_ord as usize)?.first(document.doc_id)
    }
}
