//! The events of a Messages stream to one reply. Its blocks come one after another, each in pieces.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::transcript::{Block, SignedReasoning, ToolCall, Usage};
use crate::upstream::decoder::{Assembler, Kept, Progress, count, parse};
use crate::upstream::error::AttemptError;
use crate::upstream::model::{Delta, DeltaSink, Finish, ModelReply};
use crate::util::json::{self, as_text};

/// How far back a piece's block is looked for, so that a long stream cannot cost the square of its length.
const MAX_OPEN_BLOCKS: usize = 256;

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    #[serde(default)]
    index: usize,
    #[serde(borrow, default)]
    delta: Piece<'a>,
    content_block: Option<Value>,
    usage: Option<Map<String, Value>>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Piece<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(borrow)]
    thinking: Option<&'a RawValue>,
    #[serde(borrow)]
    signature: Option<&'a RawValue>,
    #[serde(borrow)]
    partial_json: Option<&'a RawValue>,
    stop_reason: Option<String>,
}

/// Empty at the start of a stream, and whole from a server that ignores `stream`.
#[derive(Deserialize)]
struct Message {
    content: Option<Vec<Value>>,
    stop_reason: Option<String>,
    usage: Option<Map<String, Value>>,
}

#[derive(Default)]
pub struct BlockAssembler {
    /// Each with its index.
    blocks: Vec<(usize, OpenBlock)>,
    finish: Option<Finish>,
    kept: Kept,
    /// A later event has the running totals of some of its fields.
    usage: Map<String, Value>,
}

enum OpenBlock {
    Text {
        bytes: usize,
    },
    Thinking(Value),
    /// `input` counts only if no piece of the arguments comes.
    Call {
        call: ToolCall,
        input: String,
    },
}

impl Assembler for BlockAssembler {
    fn push(&mut self, json: &str, sink: &mut DeltaSink) -> Result<Progress, AttemptError> {
        let event: Event = parse(json)?;
        match &*event.kind {
            _ if event.error.is_some() => return Err(AttemptError::in_stream(json.as_bytes())),
            "content_block_delta" => self.add(event.index, &event.delta, sink)?,
            "content_block_start" => self.start(event.index, event.content_block.unwrap_or_default(), sink)?,
            "message_start" => self.message(parse(event.message.map_or("{}", RawValue::get))?, sink)?,
            "message" => self.message(parse(json)?, sink)?,
            "message_delta" => {
                self.message(Message { content: None, stop_reason: event.delta.stop_reason, usage: event.usage }, sink)?
            }
            "message_stop" => return Ok(Progress::Ended),
            "ping" => return Ok(Progress::None),
            _ => {}
        }
        Ok(Progress::Some)
    }

    fn usage(&self) -> Option<Usage> {
        let tokens = |field: &str| count(self.usage.get(field).and_then(Value::as_f64));
        let (cached_input, cache_write) = (tokens("cache_read_input_tokens"), tokens("cache_creation_input_tokens"));
        let thinking = self.usage.get("output_tokens_details").and_then(|details| details["thinking_tokens"].as_f64());
        (!self.usage.is_empty()).then(|| Usage {
            // `input_tokens` is only what was neither read from the cache nor written to it.
            input: tokens("input_tokens") + cached_input + cache_write,
            cached_input,
            cache_write,
            output: tokens("output_tokens"),
            reasoning: count(thinking),
            cost: self.usage.get("cost").and_then(Value::as_f64),
        })
    }

    fn finish(self: Box<Self>) -> Option<ModelReply> {
        let (mut blocks, mut calls) = (Vec::new(), Vec::new());
        for (_, block) in self.blocks {
            match block {
                OpenBlock::Text { bytes } => blocks.push(Block::Text { bytes, phase: None }),
                OpenBlock::Thinking(block) => blocks.push(Block::Reasoning(block)),
                OpenBlock::Call { call, input } => {
                    blocks.push(Block::Call { id: call.id.clone() });
                    calls.push(if call.arguments.is_empty() { ToolCall { arguments: input, ..call } } else { call });
                }
            }
        }
        if !blocks.iter().any(|block| matches!(block, Block::Reasoning(_))) {
            blocks.clear();
        }
        let signed_reasoning = SignedReasoning { blocks, ..SignedReasoning::default() };
        Some(ModelReply { calls, signed_reasoning, finish: self.finish? })
    }
}

impl BlockAssembler {
    fn message(&mut self, message: Message, sink: &mut DeltaSink) -> Result<(), AttemptError> {
        let usage = message.usage.unwrap_or_default();
        self.kept.add_json(json::to_raw(&usage).get())?;
        self.usage.extend(usage.into_iter().filter(|(_, value)| !value.is_null() && *value != 0));
        for (index, block) in message.content.into_iter().flatten().enumerate() {
            self.start(index, block, sink)?;
        }
        self.finish = match message.stop_reason.as_deref() {
            None | Some("") => self.finish,
            Some("max_tokens" | "model_context_window_exceeded") => Some(Finish::Length),
            Some("refusal") => Some(Finish::Filtered),
            Some(_) => Some(Finish::Complete),
        };
        Ok(())
    }

    fn start(&mut self, index: usize, block: Value, sink: &mut DeltaSink) -> Result<(), AttemptError> {
        self.kept.add_json(&block.to_string())?;
        let word = |field: &str| block[field].as_str().unwrap_or_default();
        let opened = match word("type") {
            "text" => {
                sink(Delta::Text(word("text")));
                OpenBlock::Text { bytes: word("text").len() }
            }
            "thinking" | "redacted_thinking" => {
                sink(Delta::Reasoning(word("thinking")));
                OpenBlock::Thinking(block)
            }
            "tool_use" => {
                self.kept.add_call()?;
                sink(Delta::Calling);
                let call = ToolCall { id: word("id").into(), name: word("name").into(), ..ToolCall::default() };
                OpenBlock::Call { call, input: block["input"].to_string() }
            }
            _ => return Ok(()),
        };
        self.blocks.push((index, opened));
        Ok(())
    }

    fn add(&mut self, index: usize, piece: &Piece, sink: &mut DeltaSink) -> Result<(), AttemptError> {
        let [text, thinking, signature, json] = [piece.text, piece.thinking, piece.signature, piece.partial_json]
            .map(|raw| raw.and_then(as_text).unwrap_or_default());
        self.kept.add_bytes(text.len() + thinking.len() + signature.len() + json.len())?;
        if !text.is_empty() {
            sink(Delta::Text(&text));
        }
        match self.blocks.iter_mut().rev().take(MAX_OPEN_BLOCKS).find(|(own, _)| *own == index) {
            Some((_, OpenBlock::Text { bytes })) => *bytes += text.len(),
            Some((_, OpenBlock::Thinking(block))) => {
                sink(Delta::Reasoning(&thinking));
                for (field, more) in
                    [("thinking", thinking), ("signature", signature)].into_iter().filter(|(_, more)| !more.is_empty())
                {
                    match &mut block[field] {
                        Value::String(so_far) => so_far.push_str(&more),
                        unset => *unset = more.into(),
                    }
                }
            }
            Some((_, OpenBlock::Call { call, .. })) => {
                call.arguments.push_str(&json);
                sink(Delta::Calling);
            }
            None => {}
        }
        Ok(())
    }
}
