//! What a run holds while it goes on.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::budget::Progress;
use super::call_memory::CallMemory;
use super::{Event, Plan, StopReason, ToolChoice, Truncation, fit, prompt, query};
use crate::transcript::citations::{Citable, Evidence};
use crate::transcript::{self, ClientTool, Entry, ToolDeclaration, Usage};
use crate::util::strategy::Strategy;

/// One chunk can fall into a delta for each of its bytes, and an event costs hundreds. Past this many, they are joined.
const MAX_WAITING_DELTAS: usize = 1000;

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

    pub progress: Progress,
    pub calls: CallMemory,
    /// Set once a limit is near: the model may then call none of our tools, and must answer.
    pub closing: Option<StopReason>,
    /// The model called a tool that was off, so it is no longer told of any.
    pub ignores_tool_choice: bool,
    /// The request forces a tool call, and none that counts has been made yet.
    pub owes_call: bool,
    pub asked_again: bool,
    pub json_retries: u32,
    /// How many replies have had a call of the client's that broke its strict schema.
    pub invalid_calls: u32,
    pub to_judge: Vec<Evidence>,
}

impl AgentLoop {
    pub fn new(plan: Plan, emitter: Emitter) -> Self {
        let mut run = Self {
            system: String::new(),
            fixed_tokens: 0,
            query: query::of(&plan.transcript),
            set_aside: Vec::new(),
            calls: CallMemory::new(&plan.transcript),
            owes_call: matches!(plan.tool_choice, ToolChoice::Required | ToolChoice::Named(_))
                && plan.approved.is_empty(),
            plan,
            emitter,

            progress: Progress::default(),
            closing: None,
            ignores_tool_choice: false,
            asked_again: false,
            json_retries: 0,
            invalid_calls: 0,
            to_judge: Vec::new(),
        };
        run.set_system(prompt::system(&run.plan));
        run
    }

    pub fn set_system(&mut self, system: String) {
        self.system = system;
        self.count_fixed_tokens();
    }

    fn count_fixed_tokens(&mut self) {
        let hosted = self.plan.tools.iter().map(|tool| tool.spec()).filter(|spec| self.is_known(&spec.declaration));
        let declared: usize =
            hosted.map(|spec| spec.tokens).chain(self.client_declarations().map(fit::declaration_tokens)).sum();
        self.fixed_tokens = fit::text_tokens(&self.system) + if self.is_direct() { 0 } else { declared };
    }

    fn is_known(&self, tool: &ToolDeclaration) -> bool {
        !self.plan.hidden_tools.contains(&tool.name)
    }

    /// Our own tools, less those that are still hidden.
    pub fn hosted_declarations(&self) -> impl Iterator<Item = &ToolDeclaration> {
        self.plan.tools.iter().map(|tool| &tool.spec().declaration).filter(|tool| self.is_known(tool))
    }

    pub fn client_declarations(&self) -> impl Iterator<Item = &ToolDeclaration> {
        self.plan.client_tools.iter().map(|tool| &tool.declaration).filter(|tool| self.is_known(tool))
    }

    pub fn client_tool(&self, name: &str) -> Option<&Arc<ClientTool>> {
        self.plan.client_tools.iter().find(|tool| tool.flat_name() == name)
    }

    pub fn reveal_tools(&mut self, names: &[String]) {
        if names.iter().filter(|name| self.plan.hidden_tools.remove(*name)).count() > 0 {
            self.count_fixed_tokens();
        }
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
    pub has_sent_text: bool,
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
        let Outbox { events, has_sent_text, .. } = &mut *self.outbox();
        *has_sent_text |= matches!(event, Event::Text(_));
        let is_flooded = events.len() > MAX_WAITING_DELTAS;
        match (events.back_mut().filter(|_| is_flooded), event) {
            (Some(Event::Text(text)), Event::Text(more)) | (Some(Event::Reasoning(text)), Event::Reasoning(more)) => {
                text.push_str(&more)
            }
            (_, event) => events.push_back(event),
        }
    }
}
