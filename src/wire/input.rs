//! What a request adds to its conversation, whichever API it came by.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::agent::Activity;
use crate::transcript::{ClientTool, Content, Entry, ToolCall};
use crate::util::json;

/// At 60 tokens each, these fill a window of a million.
pub const MAX_ITEMS: usize = 16_000;

/// The new items, and the stored history that they follow.
pub struct TurnInput {
    pub items: Vec<InputItem>,
    /// The request field that held the items, for error messages.
    pub param: &'static str,
    pub previous_response_id: Option<String>,
    pub conversation: Option<String>,
}

pub struct InputItem {
    pub listing: Listing,
    /// The id that the client sent.
    pub id: Option<String>,
    pub kind: ItemKind,
    /// The client's tools that it declares.
    pub tools: Vec<Arc<ClientTool>>,
    /// Its path in the request, for error messages.
    pub param: String,
}

pub enum ItemKind {
    /// An instruction or an assistant message, which is ready for the transcript.
    Entry(Entry),
    User(Vec<InputPart>),
    /// A call of one of the client's tools, which the client replays.
    Call(ToolCall),
    /// What one of the client's tools returned.
    Output {
        call_id: String,
        parts: Vec<InputPart>,
    },
    /// A call of one of our own tools, replayed without its result.
    Hosted(Activity),
    /// A replayed MCP call, whose item holds its result.
    McpCall {
        activity: Activity,
        result: Option<String>,
        approval_id: Option<String>,
    },
    ApprovalRequest,
    ApprovalAnswer {
        request_id: String,
        approve: bool,
        reason: Option<String>,
    },
    /// An `encrypted_content`, which we or another provider may have written.
    Sealed(String),
    /// The `encrypted_content` of a compaction, which only we can have written.
    Compaction(String),
    /// What our tool search found, by the names that the model is given.
    FoundTools(Vec<String>),
    /// The id of a stored item.
    Reference,
    /// It adds nothing to the transcript.
    Nothing,
}

pub enum InputPart {
    Content(Content),
    /// It still has to be read to text.
    File(File),
    Image(UploadedImage),
}

pub struct UploadedImage {
    pub id: String,
    pub detail: Option<String>,
    /// Its path in the request, for error messages.
    pub param: String,
}

#[derive(Debug)]
pub struct File {
    pub name: String,
    pub source: FileSource,
    /// Its path in the request, for error messages.
    pub param: String,
}

#[derive(Debug)]
pub enum FileSource {
    Data {
        bytes: Vec<u8>,
        media_type: Option<String>,
    },
    Url(url::Url),
    /// By its id.
    Upload(String),
}

/// An item as `input_items` will list it. It is kept as text, since a tree of values takes several times the memory.
#[derive(Default)]
pub struct Listing {
    item_type: String,
    /// A JSON object that has a type and no id, or nothing if the API lists no items.
    object: Box<str>,
}

impl Listing {
    pub fn new(mut item: Value) -> Self {
        item.as_object_mut().and_then(|fields| fields.shift_remove("id"));
        Self { item_type: item["type"].as_str().unwrap_or_default().into(), object: json::to_string(&item).into() }
    }

    /// What OpenAI's ids for this kind of item start with.
    pub fn id_prefix(&self) -> &'static str {
        match self.item_type.as_str() {
            "message" => "msg",
            "function_call" => "fc",
            "function_call_output" => "fco",
            "reasoning" => "rs",
            "web_search_call" => "ws",
            "compaction" => "cmp",
            _ => "item",
        }
    }

    /// Other items are listed only if the model sees something of them.
    pub fn is_always_listed(&self) -> bool {
        matches!(self.item_type.as_str(), "reasoning" | "mcp_approval_response")
    }

    pub fn with_id(&self, id: &str) -> Option<Box<RawValue>> {
        RawValue::from_string([self.object.strip_suffix('}')?, r#","id":"#, &json::to_string(&id), "}"].concat()).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_listed_item_has_our_id_and_not_the_clients() {
        let listed = Listing::new(json!({"id": "theirs", "type": "message", "x": {"id": 1}})).with_id("ours");
        assert_eq!(listed.unwrap().get(), r#"{"type":"message","x":{"id":1},"id":"ours"}"#);
    }
}
