//! What was said: entries, the sources they hold, and the tokens they cost.
//!
//! Entries are stored as JSON, so their serialised form is part of the database format.

mod assemble;
pub mod citations;
mod compaction;
mod record;
mod signed_reasoning;
mod source;
mod tool;
mod usage;

use std::borrow::Cow;

pub use assemble::assemble;
pub use compaction::Compaction;
pub use record::{Record, Records, item_id, turn_of};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use signed_reasoning::{Block, Issuer, SignedReasoning};
pub use source::{Extent, Part, Source, ToolResult, UploadedFile, found_tools, last_source_number, results, sources};
pub use tool::{ClientTool, ClientToolKind, ToolDeclaration};
pub use usage::Usage;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// A system or developer message.
    Instruction(String),
    User(Vec<Content>),
    Assistant(Assistant),
    ToolResult(ToolResult),
    Compaction(Box<Compaction>),
}

impl Entry {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User(vec![Content::Text(text.into())])
    }

    pub fn compaction(&self) -> Option<&Compaction> {
        if let Self::Compaction(compaction) = self { Some(compaction) } else { None }
    }

    /// Its attached files, or what a tool of the caller's returned.
    pub fn supplied_texts(&self) -> Vec<&str> {
        match self {
            Self::User(content) => content
                .iter()
                .filter_map(|piece| match piece {
                    Content::Text(text) if text.starts_with(FILE_START) => Some(text.as_str()),
                    _ => None,
                })
                .collect(),
            Self::ToolResult(result) => {
                result.parts.iter().filter(|part| matches!(part, Part::Client(_))).map(Part::text).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn has_file(&self) -> bool {
        self.supplied_texts().iter().any(|text| text.starts_with(FILE_START))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Image { url: String, detail: Option<String> },
}

const FILE_START: &str = "<file name=";

impl Content {
    /// An attached file as the model sees it.
    pub fn file_text(name: &str, markdown: &str) -> String {
        format!("{FILE_START}{name:?}>\n{markdown}\n</file>")
    }

    /// All the pieces as one text, unless one of them is an image.
    pub fn only_text(pieces: &[Self]) -> Option<Cow<'_, str>> {
        let texts = pieces.iter().map(|piece| if let Self::Text(text) = piece { Some(text.as_str()) } else { None });
        Some(match texts.collect::<Option<Vec<_>>>()?[..] {
            [only] => only.into(),
            ref texts => texts.join("\n\n").into(),
        })
    }

    /// Text that is no attached file.
    pub fn typed_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) if !text.starts_with(FILE_START) => Some(text),
            _ => None,
        }
    }
}

/// One reply of the model, or a piece of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Assistant {
    /// Pieces with the same id are one reply. Pieces that a client wrote have none.
    #[serde(rename = "step", skip_serializing_if = "Option::is_none")]
    pub reply_id: Option<u64>,
    /// As the model wrote it, with its source markers.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(rename = "replay", skip_serializing_if = "SignedReasoning::is_empty")]
    pub signed_reasoning: SignedReasoning,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always JSON.
    pub arguments: String,
    /// A signature that the upstream wants back with this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}
