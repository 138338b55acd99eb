//! The parts of a request that it can do without, and which of them an upstream's refusal is about.
//!
//! The loop enforces the tool choice and the format by itself, so those are optional. Sampling settings and the
//! reasoning effort change the answer, so their refusal is passed on to the caller.

use crate::util::failure::Failure;

const UNKNOWN_FIELD_PHRASES: &[&str] = &[
    "unsupported parameter",
    "is unsupported",
    "not supported with this model",
    "not supported on this model",
    "unknown",
    "unrecognized",
    "unexpected",
    "extra inputs",
    "extra_forbidden",
];

pub struct OptionalField {
    /// What an encoder asks `Target::accepts` for.
    pub name: &'static str,
    /// The body has it if it has one of these as a key or a value.
    pub sent_as: &'static [&'static str],
    /// A refusal is about it if it has one of these in lower case, and none of `unless`.
    pub blamed_by: &'static [&'static str],
    pub unless: &'static [&'static str],
    pub lasts: Lasts,
}

/// Whether a refusal holds for the model's later requests too.
#[derive(Clone, Copy)]
pub enum Lasts {
    Yes,
    /// It depends on the rest of the request, such as its reasoning or its schema.
    No,
    IfCalledUnknown,
}

impl OptionalField {
    /// A field that both the body and a refusal call by the first of `names`.
    pub const fn named(names: &'static [&'static str], lasts: Lasts) -> Self {
        Self { name: names[0], sent_as: names, blamed_by: names, unless: &[], lasts }
    }
}

pub struct RefusedField {
    pub name: &'static str,
    pub is_lasting: bool,
}

/// The first of `fields` that the body has and the refusal blames.
pub fn blamed<'f>(
    mut fields: impl Iterator<Item = &'f OptionalField>,
    refusal: &Failure,
    body: &[u8],
) -> Option<RefusedField> {
    let said = format!("{} {}", refusal.message, refusal.param.as_deref().unwrap_or_default()).to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    let was_sent = |word: &&str| memchr::memmem::find(body, format!("\"{word}\"").as_bytes()).is_some();
    let field =
        fields.find(|field| says(field.blamed_by) && !says(field.unless) && field.sent_as.iter().any(was_sent))?;
    let is_lasting = match field.lasts {
        Lasts::Yes => true,
        Lasts::No => false,
        Lasts::IfCalledUnknown => says(UNKNOWN_FIELD_PHRASES),
    };
    Some(RefusedField { name: field.name, is_lasting })
}
