//! What a run holds while it goes on.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::time::Instant;

use super::budget::Progress;
use super::{Event, MAX_RESULT_CHARS, Plan, StopReason, Truncation, fit, prompt, query};
use crate::transcript::citations::{Citable, defuse_markers};
use crate::transcript::{
    Entry, Part, ToolResult, Usage, {self},
};
use crate::util::strategy::Strategy;
use crate::util::text;

pub(super) struct AgentLoop {
    pub plan: Plan,
    pub emitter: Emitter,
    pub system: String,
    /// The tokens of the system message and the tool declarations.
    pub fixed_tokens: usize,
    /// What the conversation asks, as a search.
    pub query: String,
    /// Tool results that the model is no longer sent as such. Their sources can still be cited.
    pub set_aside: Vec<Entry>,
    pub started: Instant,
    pub progress: Progress,
    pub calls: Calls,
    /// Set once a limit is near: the model may then call none of our tools, and must answer.
    pub closing: Option<StopReason>,
    /// The model called a tool that was off, so it is no longer told of any.
    pub ignores_tool_choice: bool,
    pub asked_again: bool,
    pub json_retries: u32,
}

impl AgentLoop {
    pub fn new(plan: Plan, emitter: Emitter) -> Self {
        let mut run = Self {
            system: String::new(),
            fixed_tokens: 0,
            query: query::of(&plan.transcript),
            set_aside: Vec::new(),
            calls: Calls::new(&plan.transcript),
            plan,
            emitter,
            started: Instant::now(),
            progress: Progress::default(),
            closing: None,
            ignores_tool_choice: false,
            asked_again: false,
            json_retries: 0,
        };
        run.set_system(prompt::system(&run.plan));
        run
    }

    pub fn set_system(&mut self, system: String) {
        let ours = self.plan.tools.iter().map(|tool| tool.spec().tokens);
        let declared = ours.chain(self.plan.client_tools.iter().map(fit::declaration_tokens));
        self.fixed_tokens = fit::text_tokens(&system) + if self.is_direct() { 0 } else { declared.sum() };
        self.system = system;
    }

    pub fn is_direct(&self) -> bool {
        self.plan.strategy == Strategy::Direct
    }

    pub fn citable(&self) -> Citable<'_> {
        let sources = transcript::sources(&self.set_aside).chain(transcript::sources(&self.plan.transcript));
        Citable::new(sources.collect(), &self.query, &self.plan.transcript)
    }
}

#[derive(Default)]
pub(super) struct Outbox {
    pub events: VecDeque<Event>,
    pub usage: Usage,
    pub is_direct: bool,
    pub model_requests: u32,
    pub tool_calls: u64,
    pub truncation: Truncation,
}

#[derive(Clone, Default)]
pub(super) struct Emitter(Arc<Mutex<Outbox>>);

impl Emitter {
    pub fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn emit(&self, event: Event) {
        self.outbox().events.push_back(event);
    }
}

/// What a run remembers of its calls.
pub(super) struct Calls {
    source_numbers: HashMap<String, u32>,
    last_number: u32,
    /// Reading calls that succeeded, by name and arguments.
    pub answered: HashSet<String>,
    pub failed: HashSet<String>,
    pub successes: u32,
    /// One of this run's calls gave a source.
    pub has_source: bool,
}

impl Calls {
    pub fn new(history: &[Entry]) -> Self {
        let source_numbers: HashMap<_, _> =
            transcript::sources(history).map(|source| (source.url.clone(), source.number)).collect();
        let last_number = transcript::sources(history).map(|source| source.number).max().unwrap_or(0);
        Self {
            source_numbers,
            last_number,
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
    pub fn result(&mut self, call_id: &str, parts: Vec<Part>) -> ToolResult {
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
