//! The stored turns that a new turn follows.

use std::collections::HashSet;

use super::lock::ConversationLock;
use crate::store::StoredTurn;
use crate::transcript::{Entry, Part, ToolResult};

#[derive(Default)]
pub struct Chain {
    /// The id of the latest turn.
    pub parent: Option<String>,
    /// Oldest first.
    pub turns: Vec<StoredTurn>,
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
        for turn in &self.turns {
            if turn.is_deleted {
                let deleted =
                    |id| Entry::ToolResult(ToolResult::new(id, vec![Part::Note("The result was deleted.".into())]));
                entries.extend(unanswered.iter().cloned().map(deleted));
            }
            unanswered.clear();
            for entry in turn.records.entries() {
                match entry {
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

    pub fn has_deleted_turn(&self) -> bool {
        self.turns.iter().any(|turn| turn.is_deleted)
    }
}
