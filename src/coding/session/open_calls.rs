//! The calls that the model has asked for and that have no result yet. After a crash, each gets one that is true.

use std::collections::VecDeque;

use crate::transcript::{Assistant, Entry, Part, ToolCall, ToolResult};

const MAY_HAVE_RUN: &str = "The agent died while this call was under way. It may have had all, part or none of its effect. \
    Check before you repeat it.";
const DID_NOT_RUN: &str = "The agent died before this call began, so it did not run.";

#[derive(Default)]
pub struct OpenCalls {
    reply_id: Option<u64>,
    /// They start and finish in this order.
    calls: VecDeque<ToolCall>,
    started: usize,
    /// The latest to start has done nothing yet, as it waits for the user.
    pub is_waiting: bool,
}

impl OpenCalls {
    pub fn new(reply_id: Option<u64>, calls: Vec<ToolCall>) -> Self {
        Self { reply_id, calls: calls.into(), ..Self::default() }
    }

    pub fn start_next(&mut self) {
        (self.started, self.is_waiting) = (self.started + 1, false);
    }

    pub fn follow(&mut self, entry: &Entry) {
        match entry {
            Entry::ToolResult(_) => {
                self.calls.pop_front();
                (self.started, self.is_waiting) = (self.started.saturating_sub(1), false);
            }
            Entry::Assistant(reply) if !reply.calls.is_empty() => {}
            // The note of a turn that was stopped, or the next turn.
            _ => *self = Self::default(),
        }
    }

    pub fn closing_entries(&self) -> Vec<Entry> {
        let close = |(at, call): (usize, &ToolCall)| {
            let note = if at + usize::from(self.is_waiting) < self.started { MAY_HAVE_RUN } else { DID_NOT_RUN };
            [
                Entry::Assistant(Assistant {
                    reply_id: self.reply_id,
                    calls: vec![call.clone()],
                    ..Assistant::default()
                }),
                Entry::ToolResult(ToolResult::new(&call.id, vec![Part::Note(note.into())])),
            ]
        };
        self.calls.iter().enumerate().flat_map(close).collect()
    }
}
