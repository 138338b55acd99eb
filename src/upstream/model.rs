//! What the loop needs of a model, whatever protocol it is reached by.

use async_trait::async_trait;
use serde_json::Value;

use crate::transcript::{Entry, SignedReasoning, ToolCall, ToolDeclaration, Usage};
use crate::util::failure::Failure;

#[async_trait]
pub trait Model: Send + Sync {
    /// Asks for one reply. Text goes to `sink` as it arrives, borrowed from the network buffer.
    async fn reply(&self, request: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<ModelReply, Failure>;

    /// The size of the context window in tokens, if it can be found out.
    async fn context_window(&self) -> Option<u64> {
        None
    }

    /// The tokens of the request's prompt, if its upstream can count them.
    async fn count_tokens(&self, _request: &ModelInput<'_>) -> Result<Option<u64>, Failure> {
        Ok(None)
    }

    /// Whether it has failed so often of late that another model should be asked first.
    fn keeps_failing(&self) -> bool {
        false
    }
}

/// Receives the pieces of a reply as they arrive.
pub type DeltaSink<'a> = dyn FnMut(Delta) + Send + 'a;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delta<'a> {
    /// The upstream took the request, and with it the caller's key.
    Accepted,
    Text(&'a str),
    Reasoning(&'a str),
    /// All the text so far turned out to be thinking, of which only the end was marked.
    TextWasThinking,
    /// More of a tool call has come. It is given with the reply, once it is whole.
    Calling,
    /// What one attempt cost, whether or not it succeeded.
    Usage(Usage),
}

/// All that a model is given for one reply.
#[derive(Clone, Copy)]
pub struct ModelInput<'a> {
    pub system: &'a str,
    pub entries: &'a [Entry],
    /// Added to the end of the last tool result, for this request only.
    pub closing_note: Option<&'a str>,
    pub tools: &'a [&'a ToolDeclaration],
    pub tool_choice: Choice<'a>,
    pub format: Option<&'a JsonFormat>,
    pub max_tokens: Option<u64>,
    pub options: &'a Sampling,
    /// Another model takes over if this one is down, so no time is spent on retries.
    pub has_fallback: bool,
}

impl<'a> ModelInput<'a> {
    /// The cheapest request there is: it shows whether the key and the model work.
    pub fn probe(entries: &'a [Entry], options: &'a Sampling) -> Self {
        Self {
            system: "",
            entries,
            closing_note: None,
            tools: &[],
            tool_choice: Choice::Auto,
            format: None,
            max_tokens: Some(1),
            options,
            has_fallback: false,
        }
    }

    pub fn may_call_tools(&self) -> bool {
        !self.tools.is_empty() && !matches!(self.tool_choice, Choice::None | Choice::Hidden)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice<'a> {
    Auto,
    None,
    /// The model is not even told of the tools. A call that it writes anyway is parsed as a call, and not shown.
    Hidden,
    Required,
    Named(&'a str),
}

/// The caller wants JSON: any object, or one that fits a schema.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JsonFormat {
    pub name: String,
    pub description: Option<String>,
    pub schema: Option<Value>,
    pub strict: bool,
}

/// Settings that the caller asked for. The others are not sent, as many models refuse them.
#[derive(Clone, Debug, Default)]
pub struct Sampling {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub presence_penalty: Option<f64>,
    pub frequency_penalty: Option<f64>,
    pub effort: Option<String>,
    pub stop: Vec<String>,
    pub seed: Option<i64>,
    pub parallel_tool_calls: Option<bool>,
    pub provider_options: Option<Value>,
    pub provider: Option<Value>,
    /// Fields that are not OpenAI's, such as `top_k`. They go to the upstream as they are.
    pub extensions: serde_json::Map<String, Value>,
}

impl Sampling {
    /// Whether the caller gave this setting a value that changes the answer.
    pub fn sets(&self, field: &str) -> bool {
        match field {
            "stop" => !self.stop.is_empty(),
            "seed" => self.seed.is_some(),
            "presence_penalty" => self.presence_penalty.is_some_and(|penalty| penalty != 0.0),
            "frequency_penalty" => self.frequency_penalty.is_some_and(|penalty| penalty != 0.0),
            _ => false,
        }
    }
}

/// What a reply holds besides its text, which has gone to the sink.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelReply {
    pub calls: Vec<ToolCall>,
    pub signed_reasoning: SignedReasoning,
    pub finish: Finish,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Finish {
    #[default]
    Complete,
    Length,
    Filtered,
}
