//! Ties the entries that the recorder makes to the output items that show them.

use super::item::Item;
use crate::transcript::{Entry, Record};
use crate::util::json::to_raw;

/// Each record has the index of its item. Commentary that a JSON answer leaves out has none.
#[derive(Default)]
pub struct OutputRecords(Vec<(Option<usize>, Record)>);

impl OutputRecords {
    pub fn add(&mut self, item_index: Option<usize>, entries: Vec<Entry>, server_identity: Option<String>) {
        if !entries.is_empty() {
            self.0.push((item_index, Record { entries, server_identity, ..Record::default() }));
        }
    }

    /// The calls of our own tools, each with its result, under the id of its item.
    pub fn hosted_calls(&self, items: &[Item]) -> impl Iterator<Item = Record> {
        // A compaction stands for those before it.
        let first = self.0.iter().rposition(|(_, record)| record.is_checkpoint()).unwrap_or(0);
        let calls = self.0[first..].iter().filter(|(_, record)| record.is_hosted_call());
        calls.filter_map(|(index, record)| Some(Record { id: items[(*index)?].id.clone(), ..record.clone() }))
    }

    /// A record for every item and for every entry, in order.
    pub fn merge_with(self, items: &[Item]) -> Vec<Record> {
        let of_item =
            |(_, item): (usize, &Item)| Record { id: item.id.clone(), item: Some(to_raw(item)), ..Record::default() };
        let (mut items, mut records) = (items.iter().enumerate().peekable(), Vec::new());
        for (index, Record { entries, server_identity, .. }) in self.0 {
            while let Some(earlier) = items.next_if(|(at, _)| Some(*at) < index) {
                records.push(of_item(earlier));
            }
            let own = items.next_if(|(at, _)| Some(*at) == index).map(of_item);
            records.push(Record { entries, server_identity, ..own.unwrap_or_default() });
        }
        records.extend(items.map(of_item));
        records
    }
}

/// Whether a record holds something that the client's next request needs, and that its visible items do not have.
///
/// Signatures always count, since a client may replay items without their ids. The rest is lost only with no store.
pub fn client_must_carry(record: &Record, is_stored: bool) -> bool {
    let is_needed = |entry: &Entry| match entry {
        Entry::Assistant(reply) => {
            !reply.signed_reasoning.is_empty() || reply.calls.iter().any(|call| call.extra_content.is_some())
        }
        _ => !is_stored,
    };
    record.entries.iter().any(is_needed) || record.server_identity.is_some() && !is_stored
}
