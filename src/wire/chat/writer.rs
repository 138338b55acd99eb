//! Folds a run's events into a chat completion, writing its chunks on the way.

use std::io::Write;

use serde_json::{Value, json};

use super::request::Shape;
use crate::agent::{Deferred, Event, Outcome, Phase, Replied, StopReason, Summary};
use crate::util::ids;
use crate::wire::responses::{Facts, Fold, envelope};

pub struct Writer {
    shape: Shape,
    /// The fields that every object has, as the inside of a JSON object.
    head: String,
    frames: Vec<u8>,
    content: String,
    /// The characters of commentary before the current message. A completion has one text.
    offset: usize,
    reasoning: String,
    reasoning_details: Vec<Value>,
    annotations: Vec<Value>,
    facts: Facts,
    summary: Option<Summary>,
}

impl Writer {
    pub fn new(model: &str, shape: Shape) -> Self {
        let id = ids::random("chatcmpl").replacen('_', "-", 1);
        let head =
            format!(r#""id":"{id}","created":{},"model":{}"#, jiff::Timestamp::now().as_second(), Value::from(model));
        let mut writer = Self {
            shape,
            head,
            frames: Vec::new(),
            content: String::new(),
            offset: 0,
            reasoning: String::new(),
            reasoning_details: Vec::new(),
            annotations: Vec::new(),
            facts: Facts::new(),
            summary: None,
        };
        writer.delta("role", "assistant");
        writer
    }

    /// `write` adds the fields after `choices`' name.
    fn chunk(&mut self, write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) {
        if self.shape.stream {
            // Writing to memory cannot fail.
            let _ = write!(self.frames, r#"data: {{{},"object":"chat.completion.chunk","choices":"#, self.head)
                .and_then(|()| write(&mut self.frames));
            self.frames.extend_from_slice(b"}\n\n");
        }
    }

    fn delta(&mut self, field: &str, value: &(impl serde::Serialize + ?Sized)) {
        self.chunk(|out| {
            write!(out, r#"[{{"index":0,"finish_reason":null,"delta":{{"{field}":"#)?;
            serde_json::to_writer(&mut *out, value)?;
            out.write_all(b"}}]")
        });
    }

    fn text(&mut self, delta: &str) {
        self.content.push_str(delta);
        self.delta("content", delta);
    }

    fn replied(&mut self, Replied { reply, phase, mut evidence }: Replied) {
        if phase.is_aside() && !self.shape.stream {
            if phase == Phase::Thinking {
                self.reasoning.push_str(&self.content);
            }
            (self.content, self.annotations) = Default::default();
            return;
        }
        evidence.iter_mut().for_each(|found| found.span = found.span.start + self.offset..found.span.end + self.offset);
        self.facts.add_citations(evidence, None);
        if phase.is_aside() && !self.content.is_empty() && !self.content.ends_with("\n\n") {
            self.text("\n\n");
        }
        self.offset = self.content.chars().count();
        if phase == Phase::Handover {
            self.reasoning_details = reply.replay.reasoning_details;
        }
    }

    /// The fields of the message that are known only at the end.
    fn closing_fields(&self) -> Vec<(&'static str, Vec<Value>)> {
        let call = |(index, Deferred { call, .. }): (usize, &Deferred)| {
            let name = self.shape.tool_names.get(&call.name).unwrap_or(&call.name);
            let mut wire =
                json!({"id": call.id, "type": "function", "function": {"name": name, "arguments": call.arguments}});
            let optional =
                [("index", self.shape.stream.then(|| index.into())), ("extra_content", call.extra_content.clone())];
            optional
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .for_each(|(name, value)| wire[name] = value);
            wire
        };
        let calls = if let Some(Outcome::Deferred(calls)) = self.outcome() {
            calls.iter().enumerate().map(call).collect()
        } else {
            Vec::new()
        };
        let fields = [
            ("annotations", self.annotations.clone()),
            ("reasoning_details", self.reasoning_details.clone()),
            ("tool_calls", calls),
        ];
        fields.into_iter().filter(|(_, list)| !list.is_empty()).collect()
    }

    fn finish_reason(&self) -> &'static str {
        match self.outcome() {
            Some(Outcome::Answered(StopReason::MaxOutputTokens)) => "length",
            Some(Outcome::Answered(StopReason::Refused)) => "content_filter",
            Some(Outcome::Deferred(_)) => "tool_calls",
            _ => "stop",
        }
    }

    fn usage(&self) -> Value {
        let usage = self.summary.as_ref().map(|summary| summary.usage).unwrap_or_default();
        json!({
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.total(),
            "prompt_tokens_details": {"cached_tokens": usage.cached_input},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        })
    }

    /// A run that failed ends with its error, and with neither a finish reason nor `[DONE]`.
    fn end_stream(&mut self) {
        if let Some(Outcome::Failed(failure)) = self.outcome() {
            let error = envelope(failure);
            let _ = write!(self.frames, "data: {error}\n\n");
            return;
        }
        for (field, list) in self.closing_fields() {
            self.delta(field, &list);
        }
        let (choices, fx, usage) = (
            json!([{"index": 0, "delta": {}, "finish_reason": self.finish_reason()}]),
            json!(self.facts),
            self.usage(),
        );
        self.chunk(|out| write!(out, r#"{choices},"fx":{fx}"#));
        if self.shape.streams_usage {
            self.chunk(|out| write!(out, r#"[],"usage":{usage}"#));
        }
        self.frames.extend_from_slice(b"data: [DONE]\n\n");
    }

    pub fn json(&self) -> Vec<u8> {
        let only_calls = self.content.is_empty() && self.finish_reason() == "tool_calls";
        let mut message = json!({"role": "assistant", "content": (!only_calls).then_some(&self.content), "refusal": null, "annotations": []});
        if !self.reasoning.is_empty() {
            message["reasoning_content"] = self.reasoning.as_str().into();
        }
        self.closing_fields().into_iter().for_each(|(field, list)| message[field] = list.into());
        let choices =
            json!([{"index": 0, "message": message, "finish_reason": self.finish_reason(), "logprobs": null}]);
        format!(
            r#"{{{},"object":"chat.completion","choices":{choices},"usage":{},"fx":{}}}"#,
            self.head,
            self.usage(),
            json!(self.facts)
        )
        .into()
    }
}

impl Fold for Writer {
    fn push(&mut self, event: Event) {
        match event {
            Event::Accepted | Event::Listed(_) | Event::ToolStarted(_) => {}
            Event::Reasoning(delta) => {
                self.reasoning.push_str(&delta);
                self.delta("reasoning_content", &delta);
            }
            Event::Text(delta) => self.text(&delta),
            Event::Citation(cited) => {
                let citation = json!({"url": cited.url, "title": cited.title, "start_index": cited.span.start + self.offset, "end_index": cited.span.end + self.offset});
                self.annotations.push(json!({"type": "url_citation", "url_citation": citation}));
            }
            Event::Replied(replied) => self.replied(*replied),
            Event::ToolFinished(report) => self.facts.add_tool(&report),
            Event::Finished(summary) => {
                self.facts.conclude(&summary);
                self.summary = Some(*summary);
                if self.shape.stream {
                    self.end_stream();
                }
            }
        }
    }

    fn heartbeat(&mut self) {
        self.delta("content", "");
    }

    fn outcome(&self) -> Option<&Outcome> {
        self.summary.as_ref().map(|summary| &summary.outcome)
    }

    fn frames(&mut self) -> &mut Vec<u8> {
        &mut self.frames
    }
}
