//! OpenAI's Responses protocol. The upstream stores nothing: each request has the whole history.

mod assembler;
mod encoder;

use self::assembler::EventAssembler;
use super::decoder::Assembler;
use super::dialect::Dialect;
use super::model::ModelInput;
use super::optional::{Lasts, OptionalField};
use super::protocol::{Protocol, Target};

const OPTIONAL_FIELDS: &[OptionalField] = &[
    OptionalField::named(&["parallel_tool_calls"], Lasts::IfCalledUnknown),
    OptionalField::named(&["tool_choice"], Lasts::No),
    OptionalField { blamed_by: &["text.format", "response_format"], ..OptionalField::named(&["format"], Lasts::No) },
    // OpenAI gives summaries only to accounts that it has verified.
    OptionalField {
        blamed_by: &["reasoning.summary", "reasoning summaries"],
        ..OptionalField::named(&["summary"], Lasts::No)
    },
    OptionalField {
        blamed_by: &["'include'", "\"include\"", "`include`", ": include", "encrypted content is not supported"],
        ..OptionalField::named(&["include"], Lasts::IfCalledUnknown)
    },
];

pub struct Responses;

impl Protocol for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn lacks(&self) -> &'static [&'static str] {
        &["stop", "seed", "presence_penalty", "frequency_penalty"]
    }

    fn encode(&self, target: &Target, input: &ModelInput) -> serde_json::Result<Vec<u8>> {
        encoder::body(target, input)
    }

    fn counting_route(&self) -> Option<(&'static str, &'static [&'static str])> {
        Some((
            "responses/input_tokens",
            &["model", "instructions", "input", "tools", "tool_choice", "text", "reasoning"],
        ))
    }

    fn assembler(&self, _: &Dialect) -> Box<dyn Assembler> {
        Box::new(EventAssembler::default())
    }

    fn optional_fields(&self) -> &'static [OptionalField] {
        OPTIONAL_FIELDS
    }
}
