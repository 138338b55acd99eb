//! The events of a Responses stream to one reply. Text comes from the deltas, and all else from finished items.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::transcript::{Block, SignedReasoning, ToolCall, Usage};
use crate::upstream::decoder::{Assembler, Kept, Progress, count, parse};
use crate::upstream::error::AttemptError;
use crate::upstream::model::{Delta, DeltaSink, Finish, ModelReply};
use crate::util::json::as_text;

/// What sets one message, or one part of the reasoning, apart from the one before.
const PARAGRAPH: &str = "\n\n";

#[derive(Deserialize)]
struct Event<'a> {
    /// A whole Response, or an error's body, has none.
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    delta: Option<&'a RawValue>,
    #[serde(borrow)]
    item: Option<&'a RawValue>,
    #[serde(borrow)]
    response: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Response<'a> {
    status: Option<String>,
    #[serde(borrow)]
    output: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    #[serde(default)]
    incomplete_details: Value,
    usage: Option<Value>,
    max_output_tokens: Option<f64>,
}

#[derive(Default)]
pub struct EventAssembler {
    text: Shown,
    reasoning: Shown,
    /// Of a summary and the reasoning itself, only the one that came first is shown.
    shows_summary: Option<bool>,
    finished_items: usize,
    blocks: Vec<Block>,
    calls: Vec<ToolCall>,
    finish: Option<Finish>,
    kept: Kept,
    usage: Option<Usage>,
}

/// How much has gone to the sink: of the current item or part, and of the earlier ones.
#[derive(Default)]
struct Shown {
    current: usize,
    earlier: usize,
}

impl Shown {
    fn add(&mut self, more: &str, mut show: impl FnMut(&str)) {
        let starts_another = self.current == 0 && self.earlier > 0 && !more.is_empty();
        for text in starts_another.then_some(PARAGRAPH).into_iter().chain([more]) {
            self.current += text.len();
            show(text);
        }
    }

    /// Gives the bytes of what has ended.
    fn end(&mut self) -> usize {
        self.earlier += self.current;
        std::mem::take(&mut self.current)
    }
}

impl Assembler for EventAssembler {
    fn push(&mut self, json: &str, sink: &mut DeltaSink) -> Result<Progress, AttemptError> {
        let event: Event = parse(json)?;
        let delta = || event.delta.and_then(as_text).unwrap_or_default();
        match event.kind.strip_prefix("response.").unwrap_or(&event.kind) {
            "output_text.delta" | "refusal.delta" => self.text.add(&delta(), |text| sink(Delta::Text(text))),
            "reasoning_summary_text.delta" => self.think(&delta(), true, sink),
            "reasoning_text.delta" | "reasoning.delta" => self.think(&delta(), false, sink),
            "reasoning_summary_part.added" => _ = self.reasoning.end(),
            "function_call_arguments.delta" => sink(Delta::Calling),
            "output_item.done" => event.item.into_iter().try_for_each(|item| self.item(item, sink))?,
            status @ ("completed" | "incomplete" | "failed") => {
                return self.end(parse(event.response.map_or("{}", RawValue::get))?, status, sink);
            }
            "error" => return Err(AttemptError::in_stream(json.as_bytes())),
            "keepalive" | "ping" => return Ok(Progress::None),
            "" => {
                let mut whole: Response = parse(json)?;
                if let Some(status) = whole.status.take().or(whole.error.map(|_| "failed".into())) {
                    return self.end(whole, &status, sink);
                }
            }
            _ => {}
        }
        Ok(Progress::Some)
    }

    fn usage(&self) -> Option<Usage> {
        self.usage
    }

    fn finish(self: Box<Self>) -> Option<ModelReply> {
        let is_wanted_back = |block: &Block| matches!(block, Block::Reasoning(_) | Block::Text { phase: Some(_), .. });
        let blocks = if self.blocks.iter().any(is_wanted_back) { self.blocks } else { Vec::new() };
        let signed_reasoning = SignedReasoning { blocks, ..SignedReasoning::default() };
        Some(ModelReply { calls: self.calls, signed_reasoning, finish: self.finish? })
    }
}

impl EventAssembler {
    fn think(&mut self, more: &str, is_summary: bool, sink: &mut DeltaSink) {
        if !more.is_empty() && *self.shows_summary.get_or_insert(is_summary) == is_summary {
            self.reasoning.add(more, |thought| sink(Delta::Reasoning(thought)));
        }
    }

    /// Takes a finished item. Its text is shown now if no delta has brought it.
    fn item(&mut self, json: &RawValue, sink: &mut DeltaSink) -> Result<(), AttemptError> {
        self.kept.add_json(json.get())?;
        self.finished_items += 1;
        let mut item: Value = parse(json.get())?;
        let word = |field: &str| item[field].as_str().map(str::to_owned);
        match item["type"].as_str() {
            Some("message") => {
                if self.text.current == 0 {
                    texts(&item["content"]).for_each(|text| self.text.add(text, |text| sink(Delta::Text(text))));
                }
                self.blocks.push(Block::Text { bytes: self.text.end(), phase: word("phase") });
            }
            Some("function_call") => {
                self.kept.add_call()?;
                let (id, name) = (word("call_id").unwrap_or_default(), word("name").unwrap_or_default());
                let arguments = word("arguments").unwrap_or_else(|| item["arguments"].to_string());
                self.blocks.push(Block::Call { id: id.clone() });
                self.calls.push(ToolCall { id, name, arguments, extra_content: None });
                sink(Delta::Calling);
            }
            Some("reasoning") => {
                if self.reasoning.end() == 0 {
                    for (field, is_summary) in [("summary", true), ("content", false)] {
                        for text in texts(&item[field]) {
                            self.think(text, is_summary, sink);
                            self.reasoning.end();
                        }
                    }
                }
                // With only its id, it would be looked for among stored items, and there are none.
                if item["encrypted_content"].is_string() || texts(&item["content"]).next().is_some() {
                    item.as_object_mut()
                        .into_iter()
                        .for_each(|fields| fields.retain(|name, value| name != "status" && !value.is_null()));
                    self.blocks.push(Block::Reasoning(item));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, response: Response, status: &str, sink: &mut DeltaSink) -> Result<Progress, AttemptError> {
        self.usage = response.usage.as_ref().map(usage);
        // Ollama calls a response completed even if it cut it at this limit.
        let reached = |(usage, limit): (Usage, f64)| limit > 0.0 && usage.output >= count(Some(limit));
        let is_cut = response.status.as_deref() == Some("incomplete")
            || self.usage.zip(response.max_output_tokens).is_some_and(reached);
        self.finish = Some(match (status, response.incomplete_details["reason"].as_str(), response.error) {
            (_, _, Some(error)) => return Err(AttemptError::in_stream(error.get().as_bytes())),
            ("incomplete", Some("content_filter"), _) => Finish::Filtered,
            ("incomplete", ..) => Finish::Length,
            ("completed", ..) if is_cut => Finish::Length,
            ("completed", ..) => Finish::Complete,
            _ => return Err(AttemptError::broken("did not complete its response, and gave no cause")),
        });
        // Some servers announce no item by itself.
        if self.finished_items == 0 {
            response.output.into_iter().flatten().try_for_each(|item| self.item(item, sink))?;
        }
        Ok(Progress::Ended)
    }
}

fn texts(parts: &Value) -> impl Iterator<Item = &str> {
    parts.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
}

fn usage(wire: &Value) -> Usage {
    let tokens = |pointer| count(wire.pointer(pointer).and_then(Value::as_f64));
    Usage {
        input: tokens("/input_tokens"),
        cached_input: tokens("/input_tokens_details/cached_tokens"),
        cache_write: tokens("/input_tokens_details/cache_write_tokens"),
        output: tokens("/output_tokens"),
        reasoning: tokens("/output_tokens_details/reasoning_tokens"),
        cost: wire["cost"].as_f64(),
    }
}
