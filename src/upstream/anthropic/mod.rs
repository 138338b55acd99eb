//! Anthropic's Messages protocol, always streamed.

mod assembler;
mod encoder;
mod messages;

use http::HeaderName;

use self::assembler::BlockAssembler;
use super::decoder::Assembler;
use super::dialect::Dialect;
use super::model::ModelInput;
use super::optional::{Lasts, OptionalField};
use super::protocol::{Protocol, Target};

const VERSION: &str = "2023-06-01";
/// It lets a request have `block_binding`.
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

const OPTIONAL_FIELDS: &[OptionalField] = &[
    OptionalField::named(&["tool_choice"], Lasts::No),
    OptionalField {
        blamed_by: &["output_config.format", "output_format", "output format", "structured output"],
        ..OptionalField::named(&["format"], Lasts::No)
    },
    OptionalField::named(&["cache_control"], Lasts::IfCalledUnknown),
    // The refusal of a stale signature names this field too, as its remedy.
    OptionalField {
        unless: &["bound to a different"],
        ..OptionalField::named(&["block_binding"], Lasts::IfCalledUnknown)
    },
    // An older model is given a budget of tokens instead.
    OptionalField::named(&["adaptive"], Lasts::IfCalledUnknown),
];

pub struct Messages;

impl Protocol for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn headers(&self, key: Option<&str>, dialect: &Dialect) -> Vec<(HeaderName, String)> {
        let beta = dialect.drops_stale_thinking.then_some(BINDING_BETA);
        let headers = [("x-api-key", key), ("anthropic-version", Some(VERSION)), ("anthropic-beta", beta)];
        headers
            .into_iter()
            .filter_map(|(name, value)| Some((HeaderName::from_static(name), value?.to_owned())))
            .collect()
    }

    fn models_query(&self) -> &'static [(&'static str, &'static str)] {
        &[("limit", "1000")]
    }

    fn needs_model_facts(&self) -> bool {
        true
    }

    fn lacks(&self) -> &'static [&'static str] {
        &["seed", "presence_penalty", "frequency_penalty"]
    }

    fn encode(&self, target: &Target, input: &ModelInput) -> serde_json::Result<Vec<u8>> {
        encoder::body(target, input)
    }

    fn counting_route(&self) -> Option<(&'static str, &'static [&'static str])> {
        Some((
            "messages/count_tokens",
            &["model", "system", "messages", "tools", "tool_choice", "thinking", "output_config"],
        ))
    }

    fn assembler(&self, _: &Dialect) -> Box<dyn Assembler> {
        Box::new(BlockAssembler::default())
    }

    fn optional_fields(&self) -> &'static [OptionalField] {
        OPTIONAL_FIELDS
    }
}
