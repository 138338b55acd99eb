//! A Response's output items, with the events that announce each change to them.

use std::collections::VecDeque;

use serde_json::json;

use super::event::{EventQueue, Payload, Place};
use super::item::{self, Action, Annotation, Item, ItemBody, ItemStatus, SummaryPart, TextPart};
use super::request::ResponseOptions;
use crate::agent::{Listing, Phase, ToolReport};
use crate::transcript::citations::Citation;
use crate::transcript::item_id;
use crate::util::json::to_raw;

pub struct Output {
    pub response_id: String,
    pub items: Vec<Item>,
    pub queue: EventQueue,
    /// The message and the reasoning item that text is being added to.
    message: Option<Place>,
    reasoning: Option<Place>,
    /// The indexes of our tool calls that have not finished, oldest first.
    running: VecDeque<usize>,
    ids_given: usize,
}

impl Output {
    pub fn new(response_id: String, is_streaming: bool) -> Self {
        Self {
            response_id,
            // Most responses have a search and a message.
            items: Vec::with_capacity(2),
            queue: EventQueue::new(is_streaming, 0),
            message: None,
            reasoning: None,
            running: VecDeque::new(),
            ids_given: 0,
        }
    }

    /// The id that an item will get if it is added after `ahead` others.
    pub fn future_id(&self, body: &ItemBody, ahead: usize) -> String {
        item_id(body.id_prefix(), &self.response_id, self.ids_given + ahead)
    }

    /// Announces a new item, and returns its index.
    pub fn add(&mut self, body: ItemBody) -> usize {
        let item = Item { id: self.future_id(&body, 0), body, status: ItemStatus::InProgress };
        let output_index = self.items.len();
        self.queue.emit("response.output_item.added", None, || Payload::Item { output_index, item: to_raw(&item) });
        self.items.push(item);
        self.ids_given += 1;
        output_index
    }

    pub fn done(&mut self, output_index: usize, status: ItemStatus) {
        let item = &mut self.items[output_index];
        item.status = status;
        self.queue.emit("response.output_item.done", None, || Payload::Item { output_index, item: to_raw(item) });
    }

    fn place(&self, output_index: usize) -> Place {
        let item_id = self.items[output_index].id.as_str().into();
        Place { item_id, output_index, content_index: None, summary_index: None }
    }

    pub fn add_reasoning(&mut self, delta: String) {
        let place = self.reasoning.take().unwrap_or_else(|| {
            let reasoning = |summary| ItemBody::Reasoning { summary, encrypted_content: None };
            let index = self.add(reasoning(Vec::new()));
            let place = Place { summary_index: Some(0), ..self.place(index) };
            let empty = || Payload::SummaryPart { part: SummaryPart::default() };
            self.queue.emit("response.reasoning_summary_part.added", Some(&place), empty);
            self.items[index].body = reasoning(vec![SummaryPart::default()]);
            place
        });
        if let ItemBody::Reasoning { summary, .. } = &mut self.items[place.output_index].body {
            summary.iter_mut().for_each(|part| part.text.push_str(&delta));
        }
        self.queue.emit("response.reasoning_summary_text.delta", Some(&place), || Payload::Delta { delta });
        self.reasoning = Some(place);
    }

    pub fn end_reasoning(&mut self, status: ItemStatus) {
        let Some(place) = self.reasoning.take() else { return };
        if let ItemBody::Reasoning { summary, .. } = &self.items[place.output_index].body {
            for part in summary {
                let text = || Payload::SummaryDone { text: part.text.clone() };
                self.queue.emit("response.reasoning_summary_text.done", Some(&place), text);
                let whole = || Payload::SummaryPart { part: part.clone() };
                self.queue.emit("response.reasoning_summary_part.done", Some(&place), whole);
            }
        }
        self.done(place.output_index, status);
    }

    /// Starts a message, unless one is open.
    pub fn open_message(&mut self) {
        self.end_reasoning(ItemStatus::Completed);
        if self.message.is_none() {
            let message = |content| ItemBody::Message { role: "assistant", content, phase: None };
            let index = self.add(message(Vec::new()));
            let place = Place { content_index: Some(0), ..self.place(index) };
            self.queue
                .emit("response.content_part.added", Some(&place), || Payload::TextPart { part: TextPart::default() });
            self.items[index].body = message(vec![TextPart::default()]);
            self.message = Some(place);
        }
    }

    /// The open message's text part, with what is needed to emit events about it.
    fn open_part(&mut self) -> Option<(&mut TextPart, &Place, &mut EventQueue)> {
        let place = self.message.as_ref()?;
        let ItemBody::Message { content, .. } = &mut self.items[place.output_index].body else { return None };
        Some((content.first_mut()?, place, &mut self.queue))
    }

    pub fn add_text(&mut self, delta: String) {
        self.open_message();
        if let Some((part, place, queue)) = self.open_part() {
            part.text.push_str(&delta);
            queue.emit("response.output_text.delta", Some(place), || Payload::TextDelta { delta, logprobs: [] });
        }
    }

    pub fn add_citation(&mut self, citation: Citation) {
        if let Some((part, place, queue)) = self.open_part() {
            let (annotation_index, annotation) = (part.annotations.len(), Annotation::from(citation));
            let added = || Payload::Annotation { annotation_index, annotation: annotation.clone() };
            queue.emit("response.output_text.annotation.added", Some(place), added);
            part.annotations.push(annotation);
        }
    }

    /// Returns the message's index, if one was open and it stays in the output.
    pub fn end_message(&mut self, phase: Phase) -> Option<usize> {
        if phase.is_aside() {
            // Unlike a stream, a JSON answer has sent nothing yet, so it can leave commentary out.
            if !self.queue.is_streaming {
                let text = std::mem::take(&mut self.open_part()?.0.text);
                self.items.remove(self.message.take()?.output_index);
                if phase == Phase::Thinking {
                    self.add_reasoning(text);
                    self.end_reasoning(ItemStatus::Completed);
                }
                return None;
            }
            // Most clients join a response's messages with nothing between them.
            let newlines = self.open_part()?.0.text.bytes().rev().take_while(|byte| *byte == b'\n').count();
            if newlines < 2 {
                self.add_text("\n".repeat(2 - newlines));
            }
        }
        let (part, place, queue) = self.open_part()?;
        queue.emit("response.output_text.done", Some(place), || Payload::TextDone {
            text: part.text.clone(),
            logprobs: [],
        });
        queue.emit("response.content_part.done", Some(place), || Payload::TextPart { part: part.clone() });
        let index = self.message.take()?.output_index;
        if let ItemBody::Message { phase: shown, .. } = &mut self.items[index].body {
            *shown = match phase {
                Phase::Commentary | Phase::Thinking => Some("commentary"),
                Phase::Answer => Some("final_answer"),
                Phase::Handover | Phase::Unfinished => None,
            };
        }
        self.done(index, if phase == Phase::Unfinished { ItemStatus::Incomplete } else { ItemStatus::Completed });
        Some(index)
    }

    fn emit_stage(&mut self, kind: &'static str, index: usize) {
        let place = self.place(index);
        self.queue.emit(kind, Some(&place), || Payload::Stage {});
    }

    pub fn start_tool(&mut self, body: ItemBody) {
        let index = self.add(body);
        match &self.items[index].body {
            ItemBody::ToolSearchCall { .. } => {}
            ItemBody::McpCall { arguments, .. } => {
                let (place, arguments) = (self.place(index), arguments.clone());
                self.emit_stage("response.mcp_call.in_progress", index);
                self.queue
                    .emit("response.mcp_call_arguments.done", Some(&place), || Payload::McpArguments { arguments });
            }
            ItemBody::FileSearchCall { .. } => {
                self.emit_stage("response.file_search_call.in_progress", index);
                self.emit_stage("response.file_search_call.searching", index);
            }
            _ => {
                self.emit_stage("response.web_search_call.in_progress", index);
                self.emit_stage("response.web_search_call.searching", index);
            }
        }
        self.running.push_back(index);
    }

    /// Ends the oldest running call, and returns its index.
    pub fn finish_tool(&mut self, report: &ToolReport, options: &ResponseOptions) -> Option<usize> {
        let index = self.running.pop_front()?;
        if let ItemBody::ToolSearchCall { .. } = self.items[index].body {
            return Some(self.finish_tool_search(index, report));
        }
        let stage = match (&mut self.items[index].body, &report.error) {
            (ItemBody::McpCall { error, .. }, Some(message)) => {
                *error = Some(json!({"type": "mcp_tool_execution_error", "content": message}));
                Some("response.mcp_call.failed")
            }
            // The API has no event for a search that failed.
            (_, Some(_)) => None,
            (ItemBody::McpCall { output, .. }, None) => {
                *output = Some(report.result.parts.iter().map(|part| part.text()).collect::<Vec<_>>().join("\n"));
                Some("response.mcp_call.completed")
            }
            (ItemBody::FileSearchCall { results, .. }, None) => {
                *results = options.lists_passages.then(|| item::passages(&report.result));
                Some("response.file_search_call.completed")
            }
            (body, None) => {
                if let ItemBody::WebSearchCall { action: Action::Search { sources, .. } } = body {
                    *sources = options.lists_sources.then(|| item::source_urls(&report.result));
                }
                Some("response.web_search_call.completed")
            }
        };
        if let Some(kind) = stage {
            self.emit_stage(kind, index);
        }
        self.done(index, if report.error.is_some() { ItemStatus::Failed } else { ItemStatus::Completed });
        Some(index)
    }

    /// What it found is an item of its own, whose index is returned.
    fn finish_tool_search(&mut self, call: usize, report: &ToolReport) -> usize {
        self.done(call, ItemStatus::Completed);
        let tools = report.facts.clone().unwrap_or_else(|| json!([]));
        let index = self.add(ItemBody::ToolSearchOutput { call_id: (), execution: "server", tools });
        self.done(index, ItemStatus::Completed);
        index
    }

    pub fn start_compaction(&mut self) {
        let index = self.add(ItemBody::Compaction { encrypted_content: String::new() });
        self.emit_stage("response.compaction.compacting", index);
        self.running.push_back(index);
    }

    pub fn finish_compaction(&mut self, encrypted_content: String) -> Option<usize> {
        let index = self.running.pop_front()?;
        self.items[index].body = ItemBody::Compaction { encrypted_content };
        self.done(index, ItemStatus::Completed);
        Some(index)
    }

    pub fn add_mcp_listing(&mut self, Listing { server, tools, error }: Listing) {
        let index = self.add(ItemBody::McpListTools { server_label: server.clone(), tools: Vec::new(), error: None });
        let (stage, status) = match error {
            Some(_) => ("response.mcp_list_tools.failed", ItemStatus::Failed),
            None => ("response.mcp_list_tools.completed", ItemStatus::Completed),
        };
        self.emit_stage("response.mcp_list_tools.in_progress", index);
        self.emit_stage(stage, index);
        self.items[index].body = ItemBody::McpListTools { server_label: server, tools, error };
        self.done(index, status);
    }

    /// Adds a call for the client. `text`, its arguments or input, is sent whole so that no client acts on half of it.
    pub fn add_client_call(&mut self, body: ItemBody, text: String) -> usize {
        let index = self.add(body);
        let (place, delta) = (self.place(index), || Payload::Delta { delta: text.clone() });
        match &mut self.items[index].body {
            ItemBody::FunctionCall { callee, arguments } => {
                self.queue.emit("response.function_call_arguments.delta", Some(&place), delta);
                let done = || Payload::FunctionArguments { name: callee.name.clone(), arguments: text.clone() };
                self.queue.emit("response.function_call_arguments.done", Some(&place), done);
                *arguments = text;
            }
            ItemBody::CustomToolCall { input, .. } => {
                self.queue.emit("response.custom_tool_call_input.delta", Some(&place), delta);
                let done = || Payload::CustomInput { input: text.clone() };
                self.queue.emit("response.custom_tool_call_input.done", Some(&place), done);
                *input = text;
            }
            _ => {}
        }
        self.done(index, ItemStatus::Completed);
        index
    }

    /// Closes the items that a stopped run has left open.
    pub fn close_open_items(&mut self) {
        self.end_reasoning(ItemStatus::Incomplete);
        self.end_message(Phase::Unfinished);
        while let Some(index) = self.running.pop_front() {
            let can_fail =
                !matches!(self.items[index].body, ItemBody::ToolSearchCall { .. } | ItemBody::Compaction { .. });
            self.done(index, if can_fail { ItemStatus::Failed } else { ItemStatus::Incomplete });
        }
    }
}
