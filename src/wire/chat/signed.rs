//! Signed reasoning in the messages of a Chat Completions client, which carries it for us as nothing is stored.
//!
//! The default upstream's own fields pass as they are. Any other's are wrapped or marked with their issuer, so that
//! they go back to no other upstream.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::transcript::{Issuer, SignedReasoning, ToolCall};
use crate::util::json;

const FORMAT: &str = "fx-proxy";
const ISSUER_FIELD: &str = "fx_issuer";

/// The `reasoning_details` of a message.
pub fn details(signed: SignedReasoning) -> Vec<Value> {
    if signed.issuer.as_ref().is_none_or(Issuer::is_implied) {
        return signed.reasoning_details;
    }
    vec![json!({"type": "reasoning.encrypted", "format": FORMAT, "index": 0, "data": json::to_raw(&signed).get()})]
}

/// The `extra_content` of a call. Some clients send that back, and no `reasoning_details`.
pub fn with_issuer(mut extra_content: Value, issuer: Option<&Issuer>) -> Value {
    if let Some((fields, issuer)) = extra_content.as_object_mut().zip(issuer.filter(|issuer| !issuer.is_implied())) {
        fields.insert(ISSUER_FIELD.into(), json!(issuer));
    }
    extra_content
}

/// What a client sent back with a message. The marks are taken off its calls.
pub fn read(reasoning_content: Option<&str>, reasoning_details: Vec<Value>, calls: &mut [ToolCall]) -> SignedReasoning {
    let extras = calls.iter_mut().filter_map(|call| call.extra_content.as_mut()?.as_object_mut());
    let marks: Vec<_> = extras.filter_map(|fields| fields.shift_remove(ISSUER_FIELD)).collect();
    if let Some(wrapped) = reasoning_details.iter().find(|detail| detail["format"] == FORMAT) {
        return json::parse(wrapped["data"].as_str().unwrap_or_default()).unwrap_or_default();
    }
    SignedReasoning {
        issuer: marks.first().and_then(|mark| Issuer::deserialize(mark).ok()),
        reasoning_content: reasoning_content.map(str::to_owned),
        reasoning_details,
        ..SignedReasoning::default()
    }
}
