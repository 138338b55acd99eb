//! The agent loop in your own program, with your model, tools, approval prompt and observer.
//!
//! It needs a Tokio runtime. `examples/agent.rs` shows all four.

mod approval;
mod model;
mod tool;

use std::sync::Arc;

use futures_util::StreamExt;

pub use self::approval::{Decision, Question};
pub use self::model::{Message, Model, ModelRequest, Reply, ToolCall};
pub use self::tool::{Tool, ToolDefinition};
use crate::agent::{self, Outcome, Plan, Recorder, StopReason};
use crate::transcript::{self, Entry};

/// What a model, a tool or a turn fails with.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// One conversation.
pub struct Agent {
    model: Arc<dyn crate::upstream::Model>,
    instructions: Vec<String>,
    tools: Vec<Arc<dyn agent::Tool>>,
    approval: Option<approval::Prompt>,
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
    ToolStarted { name: &'a str, arguments: &'a str },
    /// A call has ended, and the model is told `result`. One that failed or was refused has an error too.
    #[non_exhaustive]
    ToolFinished { call: &'a ToolCall, result: &'a str, error: Option<&'a str> },
}

/// The end of a turn.
#[derive(Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The model's last reply.
    pub text: String,
    /// False if it was cut short, or the model was made to answer by the limit on steps or for repeating a call.
    pub is_complete: bool,
    /// The sum of what the turn's replies gave to [`Reply::usage`].
    pub input_tokens: u64,
    /// The same.
    pub output_tokens: u64,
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

    /// `ask` decides on each call that may change something. Without it, every such call is refused.
    pub fn approval<F>(mut self, ask: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        self.approval = Some(Arc::new(move |question| Box::pin(ask(question))));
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
        let mut events = agent::run(Plan {
            instructions: self.instructions.clone(),
            tools: self.tools.clone(),
            gate: Some(Box::new(approval::ApprovalGate(self.approval.clone()))),
            ..Plan::open_ended(self.model.clone(), transcript, self.max_steps)
        });
        let mut recorder = Recorder::with_stop_notes();
        while let Some(event) = events.next().await {
            self.history.extend(recorder.record(&event));
            match &event {
                agent::Event::Text(text) => observer(Event::Text(text)),
                agent::Event::ToolStarted(activity) if let agent::Activity::Local { tool, subject } = &**activity => {
                    observer(Event::ToolStarted { name: tool, arguments: subject });
                }
                agent::Event::ToolFinished(report) => {
                    let (call, result) = (&ToolCall::of(&report.call), &report.result.render());
                    observer(Event::ToolFinished { call, result, error: report.error.as_deref() });
                }
                agent::Event::Finished(summary) if let Outcome::Failed(failure) = &summary.outcome => {
                    return Err(failure.message.clone().into());
                }
                agent::Event::Finished(summary) => {
                    let is_complete = matches!(summary.outcome, Outcome::Answered(StopReason::EndTurn));
                    let (input_tokens, output_tokens) = (summary.usage.input, summary.usage.output);
                    return Ok(Answer { text: recorder.answer().to_owned(), is_complete, input_tokens, output_tokens });
                }
                _ => {}
            }
        }
        Err("The run ended without an outcome.".into())
    }
}
