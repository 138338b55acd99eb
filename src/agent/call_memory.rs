//! What a run remembers of its tool calls, and the numbers that their sources are cited by.

use std::collections::{HashMap, HashSet};

use super::MAX_RESULT_CHARS;
use crate::transcript::citations::defuse_markers;
use crate::transcript::{self, Entry, Part, ToolResult};
use crate::util::text;

pub(super) struct CallMemory {
    source_numbers: HashMap<String, u32>,
    last_number: u32,
    /// Reading calls that succeeded, by name and arguments.
    pub answered: HashSet<String>,
    pub failed: HashSet<String>,
    pub successes: u32,
    /// One of this run's calls gave a source.
    pub has_source: bool,
}

impl CallMemory {
    pub fn new(history: &[Entry]) -> Self {
        let source_numbers: HashMap<_, _> =
            transcript::sources(history).map(|source| (source.url.clone(), source.number)).collect();
        Self {
            source_numbers,
            last_number: transcript::last_source_number(history),
            answered: HashSet::new(),
            failed: HashSet::new(),
            successes: 0,
            has_source: false,
        }
    }

    /// Earlier results are out of date or out of sight, so calls may be made again.
    pub fn forget_results(&mut self) {
        self.answered.clear();
    }

    /// A tool's output as the model may see it: bounded, numbered, and unable to forge a marker.
    pub fn prepare_result(&mut self, call_id: &str, parts: Vec<Part>) -> ToolResult {
        let mut result = ToolResult::new(call_id, parts);
        result.shorten(MAX_RESULT_CHARS);
        // The user's own text stays as it is: `list[s1]` must be found again by an edit.
        for part in result.parts.iter_mut().filter(|part| !matches!(part, Part::Client(_))) {
            defuse_markers(part.text_mut());
            if let Part::Source(source) = part {
                self.has_source = true;
                source.number = self.number(&source.url);
                source.title =
                    text::one_line(if source.title.trim().is_empty() { &source.url } else { &source.title }, 200);
                [&mut source.title]
                    .into_iter()
                    .chain(&mut source.headings)
                    .chain(&mut source.path)
                    .chain(&mut source.date)
                    .for_each(defuse_markers);
            }
        }
        result
    }

    fn number(&mut self, url: &str) -> u32 {
        *self.source_numbers.entry(url.to_owned()).or_insert_with(|| {
            self.last_number += 1;
            self.last_number
        })
    }
}
