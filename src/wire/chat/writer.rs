//! Turns a run's events into a chat completion, and into its chunks.

use std::mem::take;
use std::sync::Arc;

use serde_json::Value;

use super::completion::{
    ChunkChoice, Completion, CompletionChoice, CompletionChunk, CompletionEvent, CompletionHead, CompletionUsage,
    Function, FunctionCall, Message, MessageDelta, UrlAnnotation, UrlCitation,
};
use super::request::CompletionOptions;
use super::signed;
use crate::agent::{Deferred, Event, Fallback, Outcome, Phase, ReplyEnded, StopReason, Summary};
use crate::transcript::Issuer;
use crate::transcript::citations::Citation;
use crate::util::{ids, json};
use crate::wire::fx::FxField;
use crate::wire::writer::{ResponseHead, WireWriter};

pub struct CompletionWriter {
    options: CompletionOptions,
    head: Arc<CompletionHead>,
    events: Vec<CompletionEvent>,
    content: String,
    /// The characters of `content` before the current reply. A completion has one text, so spans are shifted by this.
    offset: usize,
    reasoning: String,
    reasoning_details: Vec<Value>,
    /// Who gave the signatures of the client's calls.
    issuer: Option<Issuer>,
    annotations: Vec<UrlAnnotation>,
    fx: FxField,
    /// Set once the run has ended.
    summary: Option<Box<Summary>>,
}

impl WireWriter for CompletionWriter {
    type Options = CompletionOptions;
    type Event = CompletionEvent;

    fn new(head: ResponseHead, options: CompletionOptions) -> Self {
        let (id, created) = (ids::random("chatcmpl").replacen('_', "-", 1), jiff::Timestamp::now().as_second());
        let mut writer = Self {
            options,
            head: Arc::new(CompletionHead { id, created, model: head.model.to_owned() }),
            events: Vec::new(),
            content: String::new(),
            offset: 0,
            reasoning: String::new(),
            reasoning_details: Vec::new(),
            issuer: None,
            annotations: Vec::new(),
            fx: FxField::new(),
            summary: None,
        };
        writer.emit(MessageDelta::Role("assistant"));
        writer
    }

    fn push(&mut self, event: Event) {
        match event {
            Event::Accepted | Event::Listed(_) | Event::ToolStarted(_) | Event::Compacting | Event::Compacted(_) => {}
            Event::FellBack(fallback) => self.change_model(*fallback),
            Event::Reasoning(delta) => {
                self.reasoning.push_str(&delta);
                self.emit(MessageDelta::ReasoningContent(delta));
            }
            Event::Text(delta) => self.add_text(delta),
            Event::Citation(citation) => self.add_citation(*citation),
            Event::ReplyEnded(ended) => self.end_reply(*ended),
            Event::ToolFinished(report) => self.fx.add_tool(&report),
            Event::Judged(evidence) => self.fx.revise_citations(&evidence),
            Event::Finished(summary) => {
                self.fx.set_summary(&summary);
                self.summary = Some(summary);
            }
        }
    }

    fn heartbeat(&mut self) {
        self.emit(MessageDelta::Content(String::new()));
    }

    fn take_events(&mut self) -> Vec<CompletionEvent> {
        take(&mut self.events)
    }

    fn json(&self) -> Vec<u8> {
        let (tool_calls, finish_reason) = (self.tool_calls(), self.finish_reason());
        let message = Message {
            role: "assistant",
            content: Some(self.content.as_str()).filter(|text| !text.is_empty() || tool_calls.is_empty()),
            refusal: (),
            annotations: &self.annotations,
            reasoning_content: &self.reasoning,
            reasoning_details: &self.reasoning_details,
            tool_calls,
        };
        let choices = [CompletionChoice { index: 0, message, finish_reason, logprobs: () }];
        json::to_vec(&Completion {
            head: &self.head,
            object: "chat.completion",
            choices,
            usage: self.usage(),
            fx: &self.fx,
        })
    }

    fn end(&mut self) {
        if let Some(failure) = self.outcome().and_then(Outcome::failure) {
            return self.events.push(CompletionEvent::Error(failure.into()));
        }
        let (annotations, details, calls) =
            (take(&mut self.annotations), take(&mut self.reasoning_details), self.tool_calls());
        let closing = [
            (!annotations.is_empty()).then_some(MessageDelta::Annotations(annotations)),
            (!details.is_empty()).then_some(MessageDelta::ReasoningDetails(details)),
            (!calls.is_empty()).then_some(MessageDelta::ToolCalls(calls)),
        ];
        closing.into_iter().flatten().for_each(|delta| self.emit(delta));

        let finish = ChunkChoice { index: 0, finish_reason: Some(self.finish_reason()), delta: MessageDelta::Empty {} };
        let last = CompletionChunk { fx: Some(Box::new(take(&mut self.fx))), ..self.chunk(vec![finish]) };
        let usage =
            self.options.streams_usage.then(|| CompletionChunk { usage: Some(self.usage()), ..self.chunk(Vec::new()) });
        self.events.extend([last].into_iter().chain(usage).map(CompletionEvent::Chunk));
        self.events.push(CompletionEvent::Done);
    }
}

impl CompletionWriter {
    fn chunk(&self, choices: Vec<ChunkChoice>) -> CompletionChunk {
        CompletionChunk { head: self.head.clone(), object: "chat.completion.chunk", choices, fx: None, usage: None }
    }

    fn emit(&mut self, delta: MessageDelta) {
        if self.options.stream {
            self.events.push(CompletionEvent::Chunk(self.chunk(vec![ChunkChoice {
                index: 0,
                finish_reason: None,
                delta,
            }])));
        }
    }

    /// Clients take the model's name from the first chunk, so those that have not been sent yet get it too.
    fn change_model(&mut self, fallback: Fallback) {
        self.head = Arc::new(CompletionHead {
            id: self.head.id.clone(),
            created: self.head.created,
            model: fallback.to.clone(),
        });
        for event in &mut self.events {
            if let CompletionEvent::Chunk(chunk) = event {
                chunk.head = self.head.clone();
            }
        }
        self.fx.fallbacks.push(fallback);
    }

    fn add_text(&mut self, delta: String) {
        self.content.push_str(&delta);
        self.emit(MessageDelta::Content(delta));
    }

    fn add_citation(&mut self, Citation { url, title, span, .. }: Citation) {
        let (start_index, end_index) = (span.start + self.offset, span.end + self.offset);
        self.annotations.push(UrlAnnotation { url_citation: UrlCitation { url, title, start_index, end_index } });
    }

    fn end_reply(&mut self, ReplyEnded { reply, phase, mut evidence, .. }: ReplyEnded) {
        // Unlike a stream, a JSON answer has sent nothing yet, so it can leave commentary out.
        if phase.is_aside() && !self.options.stream {
            if phase == Phase::Thinking {
                self.reasoning.push_str(&self.content);
            }
            (self.content, self.annotations) = Default::default();
            return;
        }
        for found in &mut evidence {
            found.span = found.span.start + self.offset..found.span.end + self.offset;
        }
        self.fx.add_citations(evidence, None);
        if phase.is_aside() && !self.content.is_empty() && !self.content.ends_with("\n\n") {
            self.add_text("\n\n".into());
        }
        self.offset = self.content.chars().count();
        if phase == Phase::Handover {
            self.issuer = reply.signed_reasoning.issuer.clone();
            self.reasoning_details = signed::details(reply.signed_reasoning);
        }
    }

    fn outcome(&self) -> Option<&Outcome> {
        self.summary.as_ref().map(|summary| &summary.outcome)
    }

    /// The calls that the client is to run.
    fn tool_calls(&self) -> Vec<FunctionCall> {
        let Some(Outcome::Deferred(calls)) = self.outcome() else { return Vec::new() };
        let on_wire = |(index, Deferred { call, tool, .. }): (usize, &Deferred)| FunctionCall {
            id: call.id.clone(),
            kind: "function",
            function: Function {
                name: tool.as_ref().map_or(&call.name, |tool| &tool.name).clone(),
                arguments: call.arguments.clone(),
            },
            index: self.options.stream.then_some(index),
            extra_content: call.extra_content.clone().map(|extra| signed::with_issuer(extra, self.issuer.as_ref())),
        };
        calls.iter().enumerate().map(on_wire).collect()
    }

    fn finish_reason(&self) -> &'static str {
        match self.outcome() {
            Some(Outcome::Answered(StopReason::MaxOutputTokens)) => "length",
            Some(Outcome::Answered(StopReason::Refused)) => "content_filter",
            Some(Outcome::Deferred(_)) => "tool_calls",
            _ => "stop",
        }
    }

    fn usage(&self) -> CompletionUsage {
        self.summary.as_ref().map(|summary| summary.usage).unwrap_or_default().into()
    }
}
