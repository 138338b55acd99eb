//! The `messages` of a Messages request: the user and the assistant in turn, each with a list of blocks.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::transcript::Content;
use crate::upstream::dialect::CallIds;
use crate::upstream::history::{self, Piece, Turn};
use crate::upstream::model::ModelInput;
use crate::upstream::protocol::Target;

#[derive(Serialize)]
pub struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: Cow<'a, str>,
    },
    Image {
        source: ImageSource<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: Vec<Block<'a>>,
    },
    #[serde(untagged)]
    Thinking(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ImageSource<'a> {
    Base64 { media_type: String, data: &'a str },
    Url { url: &'a str },
}

pub fn messages<'a>(target: &Target, input: &ModelInput<'a>) -> Vec<Message<'a>> {
    let mut messages: Vec<Message> = Vec::new();
    for turn in history::turns(input, target.issuer, CallIds::Plain(64)) {
        let (role, content): (_, Vec<_>) = match turn {
            Turn::User(content) => ("user", content.iter().filter_map(block).collect()),
            Turn::Summary(text) => ("user", vec![Block::Text { text: text.into() }]),
            Turn::Assistant(reply) => ("assistant", reply.pieces().into_iter().map(reply_block).collect()),
            Turn::ToolResult { call_id, text, images } => {
                let text = (!text.trim().is_empty()).then_some(Block::Text { text: text.into() });
                let content = text.into_iter().chain(images.iter().filter_map(block)).collect();
                ("user", vec![Block::ToolResult { tool_use_id: call_id, content }])
            }
        };
        match messages.last_mut() {
            _ if content.is_empty() => {}
            Some(last) if last.role == role => last.content.extend(content),
            _ => messages.push(Message { role, content }),
        }
    }
    messages
}

/// Whether the model is amid a turn of tool calls that did not begin with thinking, such as another model's.
pub fn awaits_results_without_thinking(messages: &[Message]) -> bool {
    let is_question =
        |message: &Message| message.role == "user" && !matches!(message.content[..], [Block::ToolResult { .. }, ..]);
    let turn = messages.iter().rposition(is_question).map_or(0, |at| at + 1);
    messages.get(turn).is_some_and(|reply| !matches!(reply.content[..], [Block::Thinking(_), ..]))
}

fn reply_block(piece: Piece) -> Block {
    match piece {
        Piece::Reasoning(block) => Block::Thinking(block),
        Piece::Text { text, .. } => Block::Text { text: text.into() },
        Piece::Call(call) => Block::ToolUse { id: call.id, name: call.name, input: call.arguments },
    }
}

/// `None` for blank text, which is refused.
fn block(content: &Content) -> Option<Block<'_>> {
    match content {
        Content::Text(text) => (!text.trim().is_empty()).then_some(Block::Text { text: text.into() }),
        Content::Image { url, .. } => {
            Some(Block::Image { source: inline_image(url).unwrap_or(ImageSource::Url { url }) })
        }
    }
}

fn inline_image(url: &str) -> Option<ImageSource<'_>> {
    let (head, data) = url.split_once(',')?;
    let head = head.trim().to_ascii_lowercase();
    let media_type = head.strip_prefix("data:")?.strip_suffix(";base64")?.split(';').next()?;
    Some(ImageSource::Base64 { media_type: media_type.replace("image/jpg", "image/jpeg"), data })
}
