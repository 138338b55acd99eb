//! The replies of `POST /v1/responses/compact` and `/input_tokens`.

use schemars::JsonSchema;
use serde::Serialize;

use super::event::ResponseEvent;
use super::item::ItemStatus;
use super::response::ResponseUsage;
use crate::agent::{Compacted, Event, TokenCount};
use crate::transcript::{Content, Entry, Record, Usage, item_id};
use crate::util::json;
use crate::wire::schema::Tag;
use crate::wire::writer::{ResponseHead, Seal, WireWriter};

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "response.compaction")]
#[schemars(!tag, rename = "CompactedResponse", transform = Tag("object", "response.compaction"))]
pub struct CompactedResponse {
    id: String,
    created_at: i64,
    /// The start of the next request's `input`.
    output: Vec<CompactedItem>,
    usage: ResponseUsage,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CompactedItem {
    Message { id: String, role: &'static str, status: ItemStatus, content: [InputText; 1] },
    Compaction { id: String, encrypted_content: String },
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename = "input_text")]
#[schemars(!tag, rename = "InputText", transform = Tag("type", "input_text"))]
struct InputText {
    text: String,
}

pub struct CompactionWriter {
    response: CompactedResponse,
    seal: Seal,
}

impl WireWriter for CompactionWriter {
    type Options = ();
    type Event = ResponseEvent;

    fn new(head: ResponseHead, (): ()) -> Self {
        let (id, created_at) = (head.id.to_owned(), jiff::Timestamp::now().as_second());
        Self {
            response: CompactedResponse { id, created_at, output: Vec::new(), usage: Usage::default().into() },
            seal: head.seal,
        }
    }

    fn push(&mut self, event: Event) {
        match event {
            Event::Compacted(compacted) => self.set_output(*compacted),
            Event::Finished(summary) => self.response.usage = summary.usage.into(),
            _ => {}
        }
    }

    fn json(&self) -> Vec<u8> {
        json::to_vec(&self.response)
    }
}

impl CompactionWriter {
    fn set_output(&mut self, Compacted { compaction, retained }: Compacted) {
        let CompactedResponse { id, output, .. } = &mut self.response;
        for entry in retained {
            let (role, text) = match entry {
                Entry::Instruction(text) => ("developer", text),
                Entry::User(content) => ("user", Content::only_text(&content).unwrap_or_default().into_owned()),
                _ => continue,
            };
            let id = item_id("msg", id, output.len());
            output.push(CompactedItem::Message {
                id,
                role,
                status: ItemStatus::Completed,
                content: [InputText { text }],
            });
        }
        let encrypted_content =
            (self.seal)(&[Record { entries: vec![Entry::Compaction(Box::new(compaction))], ..Record::default() }]);
        output.push(CompactedItem::Compaction { id: item_id("cmp", id, output.len()), encrypted_content });
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "response.input_tokens")]
#[schemars(!tag, rename = "InputTokens", transform = Tag("object", "response.input_tokens"))]
pub struct InputTokens {
    input_tokens: u64,
    fx: InputTokensFx,
}

#[derive(Serialize, JsonSchema)]
struct InputTokensFx {
    /// The upstream could not count, so the number is worked out from the prompt's bytes.
    estimated: bool,
}

impl From<TokenCount> for InputTokens {
    fn from(count: TokenCount) -> Self {
        Self { input_tokens: count.tokens, fx: InputTokensFx { estimated: count.is_estimate } }
    }
}
