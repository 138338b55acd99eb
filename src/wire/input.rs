//! What a request adds to its conversation, whichever API it came by.

use std::sync::Arc;

use serde_json::Value;

use crate::agent::Activity;
use crate::transcript::{ClientTool, Content, Entry, ToolCall};

/// Each takes about 3 KB besides its text. At 60 tokens each, these fill a window of a million.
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
    /// The item as `input_items` lists it, without its id.
    pub wire: Value,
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
    McpCall(Activity),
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

impl InputItem {
    /// What OpenAI's ids for this kind of item start with.
    pub fn id_prefix(&self) -> &'static str {
        match self.wire["type"].as_str() {
            Some("message") => "msg",
            Some("function_call") => "fc",
            Some("function_call_output") => "fco",
            Some("reasoning") => "rs",
            Some("web_search_call") => "ws",
            Some("compaction") => "cmp",
            _ => "item",
        }
    }
}
