//! The output items, with the events that announce each change to them.

use std::collections::VecDeque;

use super::frames::{Fields, Frames};
use crate::agent::{Listing, Phase, ToolReport};
use crate::store::item_id;
use crate::transcript::citations::Citation;
use crate::wire::responses::item::{
    Action, Body, Item, Status, SummaryPart, TextPart, {self},
};
use crate::wire::responses::request::Shape;

pub struct Output {
    pub response_id: String,
    pub items: Vec<Item>,
    pub frames: Frames,
    message: Option<Open>,
    reasoning: Option<Open>,
    /// The calls of our tools that have not finished, oldest first.
    running: VecDeque<usize>,
    ids_given: usize,
}

/// An item that text is being added to.
struct Open {
    index: usize,
    /// The fields that each of its events has, written once.
    place: Vec<u8>,
}

impl Output {
    pub fn new(response_id: String, streams: bool) -> Self {
        let frames = Frames { enabled: streams, ..Frames::default() };
        Self {
            response_id,
            // A search and a message, as a rule.
            items: Vec::with_capacity(2),
            frames,
            message: None,
            reasoning: None,
            running: VecDeque::new(),
            ids_given: 0,
        }
    }

    /// The id of the item that will be added after `ahead` others.
    pub fn coming_id(&self, body: &Body, ahead: usize) -> String {
        item_id(body.id_prefix(), &self.response_id, self.ids_given + ahead)
    }

    pub fn add(&mut self, body: Body) -> usize {
        let item = Item { id: self.coming_id(&body, 0), body, status: Status::InProgress };
        let index = self.items.len();
        self.frames
            .event("response.output_item.added", |event| _ = event.add("output_index", &index).add("item", &item));
        self.items.push(item);
        self.ids_given += 1;
        index
    }

    pub fn done(&mut self, index: usize, status: Status) {
        let item = &mut self.items[index];
        item.status = status;
        self.frames.event("response.output_item.done", |event| _ = event.add("output_index", &index).add("item", item));
    }

    fn place(&self, index: usize, part: &str) -> Vec<u8> {
        format!(r#","item_id":"{}","output_index":{index}{part}"#, self.items[index].id).into_bytes()
    }

    pub fn reasoning(&mut self, delta: &str) {
        let open = self.reasoning.take().unwrap_or_else(|| {
            let index = self.add(Body::Reasoning { summary: Vec::new(), encrypted_content: None });
            let place = self.place(index, r#","summary_index":0"#);
            self.frames.event("response.reasoning_summary_part.added", |event| {
                _ = event.add_raw(&place).add("part", &SummaryPart::default())
            });
            self.items[index].body = Body::Reasoning { summary: vec![SummaryPart::default()], encrypted_content: None };
            Open { index, place }
        });
        if let Body::Reasoning { summary, .. } = &mut self.items[open.index].body {
            summary.iter_mut().for_each(|part| part.text.push_str(delta));
        }
        self.frames
            .event("response.reasoning_summary_text.delta", |event| _ = event.add_raw(&open.place).add("delta", delta));
        self.reasoning = Some(open);
    }

    pub fn end_reasoning(&mut self, status: Status) {
        let Some(Open { index, place }) = self.reasoning.take() else { return };
        if let Body::Reasoning { summary, .. } = &self.items[index].body {
            for part in summary {
                self.frames.event("response.reasoning_summary_text.done", |event| {
                    _ = event.add_raw(&place).add("text", &part.text)
                });
                self.frames
                    .event("response.reasoning_summary_part.done", |event| _ = event.add_raw(&place).add("part", part));
            }
        }
        self.done(index, status);
    }

    pub fn open_message(&mut self) {
        self.end_reasoning(Status::Completed);
        if self.message.is_none() {
            let message = |content| Body::Message { role: "assistant", content, phase: None };
            let index = self.add(message(Vec::new()));
            let place = self.place(index, r#","content_index":0"#);
            self.frames.event("response.content_part.added", |event| {
                _ = event.add_raw(&place).add("part", &TextPart::default())
            });
            self.items[index].body = message(vec![TextPart::default()]);
            self.message = Some(Open { index, place });
        }
    }

    /// The open message's text part, with what its events need.
    fn part(&mut self) -> Option<(&mut TextPart, &[u8], &mut Frames)> {
        let open = self.message.as_ref()?;
        let Body::Message { content, .. } = &mut self.items[open.index].body else { return None };
        Some((content.first_mut()?, &open.place, &mut self.frames))
    }

    pub fn text(&mut self, delta: &str) {
        self.open_message();
        if let Some((part, place, frames)) = self.part() {
            part.text.push_str(delta);
            frames.event("response.output_text.delta", |event| {
                _ = event.add_raw(place).add("delta", delta).add_raw(br#","logprobs":[]"#)
            });
        }
    }

    pub fn cite(&mut self, citation: Citation) {
        if let Some((part, place, frames)) = self.part() {
            let (position, annotation) = (part.annotations.len(), citation.into());
            frames.event("response.output_text.annotation.added", |event| {
                _ = event.add_raw(place).add("annotation_index", &position).add("annotation", &annotation)
            });
            part.annotations.push(annotation);
        }
    }

    /// Gives the message's position, if there is one and it stays in the output.
    pub fn end_message(&mut self, phase: Phase) -> Option<usize> {
        if phase.is_aside() {
            if !self.frames.enabled {
                let text = std::mem::take(&mut self.part()?.0.text);
                self.items.remove(self.message.take()?.index);
                if phase == Phase::Thinking {
                    self.reasoning(&text);
                    self.end_reasoning(Status::Completed);
                }
                return None;
            }
            // Most clients join a response's messages with nothing between them.
            let newlines = self.part()?.0.text.bytes().rev().take_while(|byte| *byte == b'\n').count();
            if newlines < 2 {
                self.text(&"\n\n"[newlines..]);
            }
        }
        let (part, place, frames) = self.part()?;
        frames.event("response.output_text.done", |event| {
            _ = event.add_raw(place).add("text", &part.text).add_raw(br#","logprobs":[]"#)
        });
        frames.event("response.content_part.done", |event| _ = event.add_raw(place).add("part", part));
        let index = self.message.take()?.index;
        if let Body::Message { phase: shown, .. } = &mut self.items[index].body {
            *shown = match phase {
                Phase::Commentary | Phase::Thinking => Some("commentary"),
                Phase::Answer => Some("final_answer"),
                Phase::Handover | Phase::Unfinished => None,
            };
        }
        self.done(index, if phase == Phase::Unfinished { Status::Incomplete } else { Status::Completed });
        Some(index)
    }

    fn progress(&mut self, index: usize, stage: &str) {
        let kind = match self.items[index].body {
            Body::FileSearchCall { .. } => "file_search_call",
            Body::McpListTools { .. } => "mcp_list_tools",
            Body::McpCall { .. } => "mcp_call",
            _ => "web_search_call",
        };
        let place = self.place(index, "");
        self.frames.event(&format!("response.{kind}.{stage}"), |event| _ = event.add_raw(&place));
    }

    pub fn start_tool(&mut self, body: Body) {
        let index = self.add(body);
        self.progress(index, "in_progress");
        if let Body::McpCall { arguments, .. } = &self.items[index].body {
            let place = self.place(index, "");
            self.frames.event("response.mcp_call_arguments.done", |event| {
                _ = event.add_raw(&place).add("arguments", arguments)
            });
        } else {
            self.progress(index, "searching");
        }
        self.running.push_back(index);
    }

    pub fn listing(&mut self, Listing { server, tools, error }: Listing) {
        let index = self.add(Body::McpListTools { server_label: server.clone(), tools: Vec::new(), error: None });
        self.progress(index, "in_progress");
        self.progress(index, if error.is_some() { "failed" } else { "completed" });
        let status = if error.is_some() { Status::Failed } else { Status::Completed };
        self.items[index].body = Body::McpListTools { server_label: server, tools, error };
        self.done(index, status);
    }

    pub fn finish_tool(&mut self, report: &ToolReport, shape: &Shape) -> Option<usize> {
        let index = self.running.pop_front()?;
        if let Some(message) = &report.error {
            if let Body::McpCall { error, .. } = &mut self.items[index].body {
                *error = Some(serde_json::json!({"type": "mcp_tool_execution_error", "content": message}));
                self.progress(index, "failed");
            }
            self.done(index, Status::Failed);
            return Some(index);
        }
        match &mut self.items[index].body {
            Body::WebSearchCall { action: Action::Search { sources, .. } } if shape.lists_sources => {
                *sources = Some(item::source_urls(&report.result))
            }
            Body::McpCall { output, .. } => {
                *output = Some(report.result.parts.iter().map(|part| part.text()).collect::<Vec<_>>().join("\n"))
            }
            Body::FileSearchCall { results, .. } if shape.lists_passages => {
                *results = Some(item::passages(&report.result))
            }
            _ => {}
        }
        self.progress(index, "completed");
        self.done(index, Status::Completed);
        Some(index)
    }

    /// A call is sent only once it is whole, so that a client never acts on half of one.
    pub fn client_call(&mut self, body: Body, payload: String) -> usize {
        let index = self.add(body);
        let place = self.place(index, "");
        let delta = |event: &mut Fields| _ = event.add_raw(&place).add("delta", &payload);
        match &mut self.items[index].body {
            Body::FunctionCall { callee, arguments } => {
                self.frames.event("response.function_call_arguments.delta", delta);
                self.frames.event("response.function_call_arguments.done", |event| {
                    _ = event.add_raw(&place).add("name", &callee.name).add("arguments", &payload)
                });
                *arguments = payload;
            }
            Body::CustomToolCall { input, .. } => {
                self.frames.event("response.custom_tool_call_input.delta", delta);
                self.frames.event("response.custom_tool_call_input.done", |event| {
                    _ = event.add_raw(&place).add("input", &payload)
                });
                *input = payload;
            }
            _ => {}
        }
        self.done(index, Status::Completed);
        index
    }

    /// Closes what a run that was stopped has left open.
    pub fn abandon(&mut self) {
        self.end_reasoning(Status::Incomplete);
        self.end_message(Phase::Unfinished);
        while let Some(index) = self.running.pop_front() {
            self.done(index, Status::Failed);
        }
    }
}
