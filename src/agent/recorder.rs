//! Turns a run's events into the entries that its conversation keeps. The server, fx-agent and `embed` all use it.

use std::collections::VecDeque;

use super::{Activity, Event, Outcome, Phase};
use crate::transcript::{Assistant, Entry, SignedReasoning, ToolCall};
use crate::util::text;

#[derive(Default)]
pub struct Recorder {
    /// The model reply whose tool calls are being run.
    reply_id: Option<u64>,
    /// That reply's signed reasoning, which is recorded with its first call.
    signed_reasoning: SignedReasoning,
    is_replay_recorded: bool,
    /// `None` for the server, whose Response holds the text and says how the run ended.
    shown: Option<Shown>,
}

/// What the user has seen of the turn, with links in place of source markers.
#[derive(Default)]
struct Shown {
    answer: String,
    current_reply: String,
    running_calls: VecDeque<Activity>,
}

impl Recorder {
    /// A recorder that also keeps the answer, and ends a stopped turn with a note that says so.
    pub fn with_stop_notes() -> Self {
        Self { shown: Some(Shown::default()), ..Self::default() }
    }

    /// The answer as the user saw it. Only a recorder `with_stop_notes` keeps it.
    pub fn answer(&self) -> &str {
        self.shown.as_ref().map_or("", |shown| &shown.answer)
    }

    /// The entries that an event adds. They are pieces, which `transcript::assemble` joins into whole replies.
    pub fn record(&mut self, event: &Event) -> Vec<Entry> {
        if let Some(note) = self.shown.as_mut().and_then(|shown| shown.follow(event)) {
            return vec![note];
        }
        match event {
            Event::ReplyEnded(ended) => {
                let mut reply = ended.reply.clone();
                if ended.phase != Phase::Answer {
                    (self.reply_id, self.signed_reasoning) =
                        (reply.reply_id, std::mem::take(&mut reply.signed_reasoning));
                    self.is_replay_recorded = false;
                }
                Vec::from_iter((!reply.text.is_empty()).then_some(Entry::Assistant(reply)))
            }
            Event::Compacted(compacted) => vec![Entry::Compaction(Box::new(compacted.compaction.clone()))],
            Event::ToolFinished(report) => {
                // An approved call was recorded by the run that asked for the approval.
                let call = (!report.was_approved).then(|| self.call(report.call.clone()));
                call.into_iter().chain([Entry::ToolResult(report.result.clone())]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// An entry for each call that the client is to run or approve.
    pub fn record_deferred(&mut self, calls: impl IntoIterator<Item = ToolCall>) -> Vec<Entry> {
        // Some clients drop our own calls when they replay a response, so their first call has the reasoning too.
        self.is_replay_recorded = false;
        calls.into_iter().map(|call| self.call(call)).collect()
    }

    fn call(&mut self, call: ToolCall) -> Entry {
        let is_first = !std::mem::replace(&mut self.is_replay_recorded, true);
        let signed_reasoning = if is_first { self.signed_reasoning.clone() } else { SignedReasoning::default() };
        Entry::Assistant(Assistant {
            reply_id: self.reply_id,
            calls: vec![call],
            signed_reasoning,
            ..Assistant::default()
        })
    }
}

impl Shown {
    /// Returns the note for a turn that was stopped, so that the next turn does not take it for finished.
    fn follow(&mut self, event: &Event) -> Option<Entry> {
        match event {
            Event::Text(text) => self.current_reply.push_str(text),
            Event::ToolStarted(activity) => self.running_calls.push_back((**activity).clone()),
            Event::ToolFinished(_) => drop(self.running_calls.pop_front()),
            Event::ReplyEnded(ended) => {
                let text = std::mem::take(&mut self.current_reply);
                if matches!(ended.phase, Phase::Answer | Phase::Unfinished) {
                    self.answer = text;
                }
            }
            Event::Finished(summary) if matches!(summary.outcome, Outcome::Cancelled | Outcome::Failed(_)) => {
                return Some(self.stop_note());
            }
            _ => {}
        }
        None
    }

    fn stop_note(&self) -> Entry {
        let call = match self.running_calls.front() {
            Some(Activity::Local { tool, subject }) => {
                format!(" My call `{tool} {}` may have had part of its effect.", text::one_line(subject, 200))
            }
            _ => String::new(),
        };
        let text = format!("{}\n\n(This turn was stopped before its end.{call})", self.current_reply);
        Entry::Assistant(Assistant { text: text.trim_start().to_owned(), ..Assistant::default() })
    }
}
