use async_trait::async_trait;
use serde_json::Value;

use super::{Error, ToolDefinition};
use crate::transcript::{self, Content, Entry, Usage};
use crate::upstream::{self, Delta, DeltaSink, Finish, ModelInput};
use crate::util::failure::Failure;

/// Whatever writes the replies.
pub trait Model: Send + Sync + 'static {
    /// Writes one reply. One without calls is the answer.
    fn reply(&self, request: ModelRequest, reply: &mut Reply<'_>) -> impl Future<Output = Result<(), Error>> + Send;

    /// Its size in tokens. If it is given, old results are shortened and old turns left out to fit it.
    fn context_window(&self) -> Option<u64> {
        None
    }
}

/// All that a model is to know for one reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The system message. It may be empty.
    pub system: String,
    /// Oldest first. Each call is followed by its result.
    pub messages: Vec<Message>,
    /// Empty on a turn's last step, when the model must answer.
    pub tools: Vec<ToolDefinition>,
}

/// One message of the conversation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// A prompt.
    User(String),
    /// An earlier reply, with what it gave to [`Reply::keep`].
    #[non_exhaustive]
    Assistant { text: String, calls: Vec<ToolCall>, kept: Vec<Value> },
    /// What a call gave, or why it failed.
    #[non_exhaustive]
    ToolResult { call_id: String, text: String },
}

/// A model's call of a tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Its result names it by this.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// JSON, as the model wrote it. The loop checks it.
    pub arguments: String,
}

impl ToolCall {
    /// It gets a random id, which you may replace.
    pub fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { id: crate::util::ids::tool_call(), name: name.into(), arguments: arguments.into() }
    }

    pub(super) fn of(call: &transcript::ToolCall) -> Self {
        Self { id: call.id.clone(), name: call.name.clone(), arguments: call.arguments.clone() }
    }
}

/// A reply that a model is writing.
pub struct Reply<'a> {
    sink: &'a mut DeltaSink<'a>,
    whole: upstream::ModelReply,
}

impl Reply<'_> {
    /// More text. The observer gets it as it comes.
    pub fn text(&mut self, more: &str) {
        (self.sink)(Delta::Text(more));
    }

    /// A call, which runs once the reply has ended.
    pub fn call(&mut self, ToolCall { id, name, arguments }: ToolCall) {
        self.whole.calls.push(transcript::ToolCall { id, name, arguments, extra_content: None });
    }

    /// What the reply cost, in tokens.
    pub fn usage(&mut self, input: u64, output: u64) {
        (self.sink)(Delta::Usage(Usage { input, output, ..Usage::default() }));
    }

    /// Something that the model wants back with this reply, such as signed reasoning.
    pub fn keep(&mut self, value: Value) {
        self.whole.signed_reasoning.reasoning_details.push(value);
    }

    /// The reply was cut short, as by a limit on tokens. Its calls do not run, and the turn ends.
    pub fn cut_short(&mut self) {
        self.whole.finish = Finish::Length;
    }
}

pub(super) struct Adapted<M>(pub M);

#[async_trait]
impl<M: Model> upstream::Model for Adapted<M> {
    async fn reply(&self, request: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<upstream::ModelReply, Failure> {
        let mut messages: Vec<_> = request.entries.iter().filter_map(message).collect();
        if let (Some(note), Some(Message::ToolResult { text, .. })) = (request.closing_note, messages.last_mut()) {
            text.extend(["\n\n", note]);
        }
        let offered = request.tools.iter().filter(|_| request.may_call_tools());
        let tools = offered.map(|tool| ToolDefinition::new(&tool.name, &tool.description, tool.parameters.clone()));
        let request = ModelRequest { system: request.system.to_owned(), messages, tools: tools.collect() };
        let mut reply = Reply { sink, whole: upstream::ModelReply::default() };
        self.0.reply(request, &mut reply).await.map_err(|error| Failure::bad_gateway(error.to_string()))?;
        Ok(reply.whole)
    }

    async fn context_window(&self) -> Option<u64> {
        self.0.context_window()
    }
}

fn message(entry: &Entry) -> Option<Message> {
    Some(match entry {
        Entry::User(content) if let [Content::Text(text)] = &content[..] => Message::User(text.clone()),
        Entry::Assistant(reply) => Message::Assistant {
            text: reply.text.clone(),
            calls: reply.calls.iter().map(ToolCall::of).collect(),
            kept: reply.signed_reasoning.reasoning_details.clone(),
        },
        Entry::ToolResult(result) => Message::ToolResult { call_id: result.call_id.clone(), text: result.render() },
        Entry::User(_) | Entry::Instruction(_) | Entry::Compaction(_) => return None,
    })
}
