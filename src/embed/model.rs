use async_trait::async_trait;

use super::{Error, ToolDefinition};
use crate::failure::Failure;
use crate::model::{self, Delta, Reply, Request, Sink};
use crate::transcript::{self, Content, Entry};

/// Whatever writes the replies.
pub trait Model: Send + Sync + 'static {
    /// Passes the reply's text to `text` as it comes, and gives its calls. A reply without any is the answer.
    fn reply(
        &self,
        request: ModelRequest,
        text: &mut (dyn FnMut(&str) + Send),
    ) -> impl Future<Output = Result<Vec<ToolCall>, Error>> + Send;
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
    /// An earlier reply.
    #[non_exhaustive]
    Assistant { text: String, calls: Vec<ToolCall> },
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
        Self { id: crate::ids::tool_call(), name: name.into(), arguments: arguments.into() }
    }
}

pub(super) struct Adapted<M>(pub M);

#[async_trait]
impl<M: Model> model::Model for Adapted<M> {
    async fn reply(&self, request: &Request<'_>, sink: &mut Sink<'_>) -> Result<Reply, Failure> {
        let offered = request.tools.iter().filter(|_| request.may_call_tools());
        let request = ModelRequest {
            system: request.system.to_owned(),
            messages: request.entries.iter().filter_map(message).collect(),
            tools: offered
                .map(|tool| ToolDefinition::new(&tool.name, &tool.description, tool.parameters.clone()))
                .collect(),
        };
        let calls = self.0.reply(request, &mut |text| sink(Delta::Text(text))).await;
        let own = |ToolCall { id, name, arguments }| transcript::ToolCall { id, name, arguments, extra_content: None };
        let calls = calls.map_err(|error| Failure::bad_gateway(error.to_string()))?.into_iter().map(own).collect();
        Ok(Reply { calls, ..Reply::default() })
    }
}

fn message(entry: &Entry) -> Option<Message> {
    Some(match entry {
        Entry::User(content) if let [Content::Text(text)] = &content[..] => Message::User(text.clone()),
        Entry::Assistant(reply) => {
            let call = |call: &transcript::ToolCall| ToolCall {
                id: call.id.clone(),
                ..ToolCall::new(&call.name, &call.arguments)
            };
            Message::Assistant { text: reply.text.clone(), calls: reply.calls.iter().map(call).collect() }
        }
        Entry::ToolResult(result) => Message::ToolResult { call_id: result.call_id.clone(), text: result.render() },
        Entry::User(_) | Entry::Instruction(_) => return None,
    })
}
