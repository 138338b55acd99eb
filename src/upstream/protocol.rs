//! What a protocol provides to the driver: a request's bytes, and the meaning of a reply's events.

use http::{HeaderName, header};

use super::anthropic::Messages;
use super::catalog::ModelFacts;
use super::chat::ChatCompletions;
use super::decoder::Assembler;
use super::dialect::Dialect;
use super::model::{Choice, JsonFormat, ModelInput};
use super::optional::OptionalField;
use super::responses::Responses;
use crate::transcript::Issuer;
use crate::transcript::ToolDeclaration;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ProtocolName {
    #[default]
    Chat,
    Responses,
    Anthropic,
}

impl ProtocolName {
    pub const CHOICES: [(&str, Self); 3] =
        [("chat", Self::Chat), ("responses", Self::Responses), ("anthropic", Self::Anthropic)];

    pub fn name(self) -> &'static str {
        Self::CHOICES[self as usize].0
    }

    pub fn protocol(self) -> &'static dyn Protocol {
        match self {
            Self::Chat => &ChatCompletions,
            Self::Responses => &Responses,
            Self::Anthropic => &Messages,
        }
    }
}

pub trait Protocol: Send + Sync {
    /// Where requests are posted, below the upstream's base URL.
    fn path(&self) -> &'static str;

    /// The headers of any request to the upstream, among them the one for its key.
    fn headers(&self, key: Option<&str>, _: &Dialect) -> Vec<(HeaderName, String)> {
        Vec::from_iter(key.map(|key| (header::AUTHORIZATION, format!("Bearer {key}"))))
    }

    /// The query that gets the whole list of models in one page.
    fn models_query(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Whether `encode` needs to know what that list says of the model.
    fn needs_model_facts(&self) -> bool {
        false
    }

    /// The sampling settings that it has no field for.
    fn lacks(&self) -> &'static [&'static str] {
        &[]
    }

    /// The JSON body of a streamed request.
    fn encode(&self, target: &Target, input: &ModelInput) -> serde_json::Result<Vec<u8>>;

    /// Its route that counts a prompt's tokens, and which fields of a request's body that takes.
    fn counting_route(&self) -> Option<(&'static str, &'static [&'static str])> {
        None
    }

    /// What reads the events of one reply.
    fn assembler(&self, dialect: &Dialect) -> Box<dyn Assembler>;

    /// What `encode` can do without, or in another way, if the upstream refuses it.
    fn optional_fields(&self) -> &'static [OptionalField];
}

/// The model that a request is written for.
pub struct Target<'a> {
    pub model: &'a str,
    pub dialect: &'a Dialect,
    pub facts: ModelFacts,
    /// The names of the optional fields that this model has refused.
    pub refused_fields: &'a [&'static str],
    /// The upstream, as its signed reasoning names it. `None` to send none of that back.
    pub issuer: Option<&'a Issuer>,
}

impl Target<'_> {
    pub fn accepts(&self, field: &str) -> bool {
        !self.refused_fields.contains(&field)
    }

    /// The tools to declare, and the choice among them to send. A choice that cannot be sent is made by declaring fewer.
    pub fn tools<'i>(&self, input: &ModelInput<'i>) -> (Vec<&'i ToolDeclaration>, Choice<'i>) {
        let obeys_none = self.dialect.obeys_choice_none && self.accepts("tool_choice");
        let can_force = self.dialect.required.is_some();
        let is_offered = |tool: &&ToolDeclaration| match input.tool_choice {
            Choice::None => obeys_none,
            Choice::Hidden => false,
            // Local servers ignore a named choice, so that tool is the only one on offer.
            Choice::Named(name) => tool.name == name || obeys_none && can_force,
            Choice::Auto | Choice::Required => true,
        };
        let tools: Vec<_> = input.tools.iter().copied().filter(is_offered).collect();
        let choice = match input.tool_choice {
            _ if tools.is_empty() || !self.accepts("tool_choice") => Choice::Auto,
            Choice::Required | Choice::Named(_) if !can_force => Choice::Auto,
            choice => choice,
        };
        (tools, choice)
    }

    /// The format to send. Most servers stop calling tools once they have one.
    pub fn format<'i>(&self, input: &ModelInput<'i>) -> Option<&'i JsonFormat> {
        input.format.filter(|_| self.dialect.takes_format_with_tools || !input.may_call_tools())
    }
}

/// The fields that have a value, and then those of the caller's that go to any upstream as they are.
pub fn set_fields<const N: usize>(
    fields: [(&str, Option<serde_json::Value>); N],
    input: &ModelInput,
) -> serde_json::Map<String, serde_json::Value> {
    let asked = input.options;
    let routing = [("providerOptions", asked.provider_options.clone()), ("provider", asked.provider.clone())];
    let set = routing.into_iter().chain(fields).filter_map(|(name, value)| Some((name.to_owned(), value?)));
    set.chain(asked.extensions.clone()).collect()
}
