//! The earlier turns that a new turn follows.

use std::collections::HashSet;
use std::sync::Arc;

use super::KeptTurn;
use super::lock::ConversationLock;
use crate::store::StoredTurn;
use crate::transcript::{ClientTool, Entry, Part, Records, ToolResult};

#[derive(Default)]
pub struct Chain {
    /// The id of the latest turn.
    pub parent: Option<String>,
    /// Oldest first. They may start shortly before a checkpoint, and not at the chain's own start.
    pub turns: Vec<StoredTurn>,
    /// Those that follow them in a WebSocket's memory.
    pub kept: Vec<Arc<KeptTurn>>,
    /// Held if the chain is a conversation.
    pub lock: Option<ConversationLock>,
}

impl Chain {
    /// The entries of all turns, with calls and results still in pairs.
    ///
    /// Deleting a turn or an item can break a pair. A call whose result was deleted gets a note in its place, and
    /// a result whose call was deleted is left out.
    pub fn entries(&self) -> Vec<Entry> {
        let (mut entries, mut called, mut unanswered) = (Vec::new(), HashSet::new(), Vec::new());
        for (records, is_deleted) in self.records() {
            if is_deleted {
                let deleted =
                    |id| Entry::ToolResult(ToolResult::new(id, vec![Part::Note("The result was deleted.".into())]));
                entries.extend(unanswered.iter().cloned().map(deleted));
            }
            unanswered.clear();
            for entry in records.entries() {
                match entry {
                    Entry::Compaction(compaction) if compaction.is_checkpoint() => entries.clear(),
                    Entry::Assistant(reply) => {
                        called.extend(reply.calls.iter().map(|call| &call.id));
                        unanswered.extend(reply.calls.iter().map(|call| &call.id));
                    }
                    Entry::ToolResult(result) if !called.contains(&result.call_id) => continue,
                    Entry::ToolResult(result) => unanswered.retain(|id| **id != result.call_id),
                    _ => {}
                }
                entries.push(entry.clone());
            }
        }
        entries
    }

    /// The records of each turn, and whether it was deleted.
    fn records(&self) -> impl Iterator<Item = (&Records, bool)> {
        self.turns
            .iter()
            .map(|turn| (&turn.records, turn.is_deleted))
            .chain(self.kept.iter().map(|turn| (&turn.records, false)))
    }

    /// The client's tools that its items have declared.
    pub fn tools(&self) -> impl Iterator<Item = &Arc<ClientTool>> {
        self.records().flat_map(|(records, _)| records.iter()).flat_map(|record| &record.tools)
    }

    pub fn has_deleted_turn(&self) -> bool {
        self.turns.iter().any(|turn| turn.is_deleted)
    }
}
