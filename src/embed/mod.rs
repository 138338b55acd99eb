//! The agent loop in your own program, with your model, tools, approval prompt and observer.
//!
//! It needs a Tokio runtime. `examples/agent.rs` shows all four.

mod model;
mod tool;

use std::sync::Arc;

use futures_util::StreamExt;
use serde_json::Value;

pub use self::model::{Message, Model, ModelRequest, ToolCall};
pub use self::tool::{Tool, ToolDefinition};
use crate::agent::{self, Events, Outcome, Plan, Recorder, StopReason};
use crate::transcript::{self, Entry};

/// What a model, a tool or a turn fails with.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// One conversation.
pub struct Agent {
    model: Arc<dyn crate::model::Model>,
    instructions: Vec<String>,
    tools: Vec<Arc<dyn agent::Tool>>,
    approval: Option<tool::Approval>,
    max_steps: u32,
    history: Vec<Entry>,
}

/// What an observer is told.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// More of the model's text: commentary before a call, or the answer.
    Text(&'a str),
    /// A call is about to be checked and run. Calls finish in the order in which they started.
    #[non_exhaustive]
    ToolStarted { name: &'a str },
    /// A call has ended. One that was refused has an error too.
    #[non_exhaustive]
    ToolFinished { name: &'a str, error: Option<&'a str> },
}

/// The end of a turn.
#[derive(Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The model's last reply.
    pub text: String,
    /// False if the model was made to answer, by the limit on steps or for repeating a call.
    pub is_complete: bool,
}

impl Agent {
    /// It has no tools yet, and takes up to 24 steps a turn.
    pub fn new(model: impl Model) -> Self {
        Self {
            model: Arc::new(model::Adapted(model)),
            instructions: Vec::new(),
            tools: Vec::new(),
            approval: None,
            max_steps: 24,
            history: Vec::new(),
        }
    }

    /// Adds to the system message.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.instructions.push(text.into());
        self
    }

    /// Adds a tool, in place of any that has its name.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        let tool = tool::adapted(tool);
        self.tools.retain(|other| other.spec().name() != tool.spec().name());
        self.tools.push(tool);
        self
    }

    /// `ask` gets the name and the arguments of each call that may change something, and says whether it
    /// may run. Without it, every such call is refused.
    pub fn approval<F>(mut self, ask: impl Fn(String, Value) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.approval = Some(Arc::new(move |name, arguments| Box::pin(ask(name, arguments))));
        self
    }

    /// Limits the model requests of one turn. 0 is no limit.
    pub fn max_steps(mut self, steps: u32) -> Self {
        self.max_steps = steps;
        self
    }

    /// Runs one turn. Dropping the future stops the model and the tools, and keeps the calls that had ended.
    pub async fn ask(&mut self, prompt: &str, mut observer: impl FnMut(Event)) -> Result<Answer, Error> {
        self.history.push(Entry::user(prompt));
        let transcript = transcript::assemble(self.history.clone())?;
        let mut events = Events::new(Plan {
            instructions: self.instructions.clone(),
            tools: self.tools.clone(),
            gate: Some(Box::new(tool::ApprovalGate(self.approval.clone()))),
            ..Plan::open_ended(self.model.clone(), transcript, self.max_steps)
        });
        let mut recorder = Recorder::default();
        while let Some(event) = events.next().await {
            self.history.extend(recorder.entries(&event));
            match &event {
                agent::Event::Text(text) => observer(Event::Text(text)),
                agent::Event::ToolStarted(activity) if let agent::Activity::Local { tool, .. } = &**activity => {
                    observer(Event::ToolStarted { name: tool });
                }
                agent::Event::ToolFinished(report) => {
                    observer(Event::ToolFinished { name: &report.call.name, error: report.error.as_deref() });
                }
                agent::Event::Finished(summary) if let Outcome::Failed(failure) = &summary.outcome => {
                    return Err(failure.message.clone().into());
                }
                agent::Event::Finished(summary) => {
                    let is_complete = matches!(summary.outcome, Outcome::Answered(StopReason::EndTurn));
                    return Ok(Answer { text: recorder.answer, is_complete });
                }
                _ => {}
            }
        }
        Err("The run ended without an outcome.".into())
    }
}
