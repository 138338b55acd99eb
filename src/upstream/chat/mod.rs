//! The Chat Completions protocol, always streamed.

mod assembler;
mod chunk;
mod encoder;
mod messages;

use self::assembler::ChunkAssembler;
use super::decoder::Assembler;
use super::dialect::{Dialect, WantsBack};
use super::model::ModelInput;
use super::optional::{Lasts, OptionalField};
use super::protocol::{Protocol, Target};

/// Stands for both names of the limit on output tokens. A model that refuses one is sent the other.
const TOKEN_LIMIT: &str = "max_tokens";
/// A chat template has these habits too, on whatever server it runs, and only its refusal shows them.
const ANY_ORDER_OF_ROLES: &str = "any order of roles";
const ANY_CALL_ID: &str = "any call id";

const OPTIONAL_FIELDS: &[OptionalField] = &[
    OptionalField::named(&["stream_options"], Lasts::Yes),
    OptionalField::named(&["parallel_tool_calls"], Lasts::IfCalledUnknown),
    OptionalField::named(&["tool_choice"], Lasts::No),
    OptionalField::named(&["response_format"], Lasts::No),
    OptionalField::named(&["reasoning_content"], Lasts::IfCalledUnknown),
    OptionalField::named(&["cache_control"], Lasts::IfCalledUnknown),
    OptionalField {
        // These are about the limit's value, and not about its name.
        unless: &["too large", "at most", "less than", "maximum", "minimum", "range"],
        ..OptionalField::named(&[TOKEN_LIMIT, "max_completion_tokens"], Lasts::IfCalledUnknown)
    },
    OptionalField {
        sent_as: &["messages"],
        blamed_by: &["roles must alternate", "after role", "successive user"],
        ..OptionalField::named(&[ANY_ORDER_OF_ROLES], Lasts::Yes)
    },
    OptionalField {
        sent_as: &["tool_call_id"],
        blamed_by: &["length of 9", "length 9"],
        ..OptionalField::named(&[ANY_CALL_ID], Lasts::Yes)
    },
];

pub struct ChatCompletions;

impl Protocol for ChatCompletions {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn encode(&self, target: &Target, input: &ModelInput) -> serde_json::Result<Vec<u8>> {
        encoder::body(target, input)
    }

    fn assembler(&self, dialect: &Dialect) -> Box<dyn Assembler> {
        Box::new(ChunkAssembler::new(matches!(dialect.wants_back, WantsBack::Reasoning | WantsBack::ThinkingParts)))
    }

    fn optional_fields(&self) -> &'static [OptionalField] {
        OPTIONAL_FIELDS
    }
}
