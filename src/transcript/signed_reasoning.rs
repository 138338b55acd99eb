//! What an upstream wants back with one of its replies, and which upstream that is.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ToolCall;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SignedReasoning {
    /// Who gave all this, and the `extra_content` of the reply's calls. No other upstream is sent any of it.
    /// With none on record, it is the default upstream's, by Chat Completions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<Issuer>,
    /// The issuer refused what it had given with earlier replies, so that is no longer sent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub voids_earlier: bool,

    /// These three are the fields of a Chat Completions message.
    pub reasoning_content: Option<String>,
    pub reasoning_details: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,

    /// For the other protocols, which mix reasoning with text and calls, and want all three back in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Block>,
}

impl SignedReasoning {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it, or one of its reply's calls, holds anything to send back.
    pub fn has_content(&self, calls: &[ToolCall]) -> bool {
        let has_text = self.reasoning_content.is_some() || self.reasoning.is_some();
        has_text
            || !self.reasoning_details.is_empty()
            || !self.blocks.is_empty()
            || calls.iter().any(|call| call.extra_content.is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issuer {
    pub protocol: String,
    /// The `NAME` of `[upstreams.NAME]`, or `None` for the default upstream.
    pub upstream: Option<String>,
    /// A digest of its URL, as a name can be given to another server.
    pub address: String,
}

impl Issuer {
    /// Whether reasoning that has no issuer on record is taken to be this one's.
    pub fn is_implied(&self) -> bool {
        self.protocol == "chat" && self.upstream.is_none()
    }
}

/// One piece of a reply. The text and the calls themselves are in the `Assistant` entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    /// As the upstream sent it.
    Reasoning(Value),
    Text {
        bytes: usize,
        phase: Option<String>,
    },
    Call {
        id: String,
    },
}

#[cfg(test)]
mod tests {
    use crate::transcript::Entry;

    /// Databases, sealed items and fx-agent's sessions all hold this JSON, so every later version must read it whole.
    #[test]
    fn a_stored_reply_of_each_protocol_is_read_whole() {
        for line in include_str!("../../tests/fixtures/signed-replies.jsonl").lines() {
            let entry: Entry = serde_json::from_str(line).unwrap();
            assert_eq!(serde_json::to_string(&entry).unwrap(), line);
        }
    }
}
