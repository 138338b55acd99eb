//! What a stored turn holds: each item that the client saw, beside the entries that the model sees.
//! Its JSON form is part of the database format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{ClientTool, Compaction, Entry, ToolCall};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Records {
    pub input: Vec<Record>,
    pub output: Vec<Record>,
}

/// One item as the client saw it, with the entries that the model sees for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Empty, like `item`, for entries that the client was not shown.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Entry>,
    /// For a request for approval: the MCP server that the call would go to.
    #[serde(rename = "binding", skip_serializing_if = "Option::is_none")]
    pub server_identity: Option<String>,
    /// The client's tools that the item declares for the rest of its conversation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Arc<ClientTool>>,
}

impl Record {
    /// Whether this is a call of one of our own tools, which has its result beside it.
    pub fn is_hosted_call(&self) -> bool {
        self.entries.len() > 1
    }

    /// Whether it holds a compaction that needs nothing before it.
    pub fn is_checkpoint(&self) -> bool {
        self.entries.iter().filter_map(Entry::compaction).any(Compaction::is_checkpoint)
    }

    /// The call, if this is the record of one that the client was to run or approve.
    pub fn client_call(&self) -> Option<&ToolCall> {
        if let [Entry::Assistant(reply)] = &self.entries[..] { reply.calls.first() } else { None }
    }
}

impl Records {
    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.input.iter().chain(&self.output)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.iter().flat_map(|record| &record.entries)
    }

    /// A run needs only what the model sees.
    pub fn drop_items(&mut self) {
        self.input.iter_mut().chain(&mut self.output).for_each(|record| record.item = None);
    }

    pub fn all(self) -> impl Iterator<Item = Record> {
        self.input.into_iter().chain(self.output)
    }
}

const TURN_PREFIX: &str = "resp_";
const TURN_DIGITS: usize = 32;

/// An item's id holds its turn's, so that finding an item needs no index of its own.
pub fn item_id(kind: &str, turn: &str, position: usize) -> String {
    format!("{kind}_{}{position:04x}", turn.trim_start_matches(TURN_PREFIX))
}

pub fn turn_of(item_id: &str) -> Option<String> {
    let digits = item_id.rsplit_once('_')?.1;
    let is_ours = digits.len() >= TURN_DIGITS + 4 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_ours.then(|| format!("{TURN_PREFIX}{}", &digits[..TURN_DIGITS]))
}
