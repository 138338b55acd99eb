//! A run's events to what its conversation keeps of them.

use std::collections::VecDeque;

use super::{Activity, Event, Outcome, Phase};
use crate::transcript::{Assistant, Entry};

#[derive(Default)]
pub struct Recorder {
    /// As its reader saw it, with links in place of markers.
    pub answer: String,
    shown: String,
    step: Option<u64>,
    running: VecDeque<Activity>,
}

impl Recorder {
    /// Pieces for `transcript::assemble`.
    pub fn entries(&mut self, event: &Event) -> Vec<Entry> {
        match event {
            Event::Text(text) => self.shown.push_str(text),
            Event::ToolStarted(activity) => self.running.push_back((**activity).clone()),
            Event::Replied(replied) => {
                let (reply, shown) = (&replied.reply, std::mem::take(&mut self.shown));
                self.step = reply.step;
                if matches!(replied.phase, Phase::Answer | Phase::Unfinished) {
                    self.answer = shown;
                }
                if !reply.text.is_empty() || !reply.replay.is_empty() {
                    return vec![Entry::Assistant(reply.clone())];
                }
            }
            Event::ToolFinished(report) => {
                self.running.pop_front();
                let call = Assistant { step: self.step, calls: vec![report.call.clone()], ..Assistant::default() };
                return vec![Entry::Assistant(call), Entry::ToolResult(report.result.clone())];
            }
            Event::Finished(summary) if matches!(summary.outcome, Outcome::Cancelled | Outcome::Failed(_)) => {
                return vec![self.broken_off()];
            }
            _ => {}
        }
        Vec::new()
    }

    /// The next turn must not take this one for finished.
    pub fn broken_off(&self) -> Entry {
        let call = match self.running.front() {
            Some(Activity::Local { tool, subject }) => {
                format!(
                    " My call `{tool} {}` may have had part of its effect.",
                    crate::util::text::one_line(subject, 200)
                )
            }
            _ => String::new(),
        };
        let text = format!("{}\n\n(This turn was stopped before its end.{call})", self.shown).trim_start().to_owned();
        Entry::Assistant(Assistant { text, ..Assistant::default() })
    }
}
