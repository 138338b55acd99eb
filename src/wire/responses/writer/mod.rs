//! Folds a run's events into a Response, writing the stream's events on the way.

mod facts;
mod frames;
mod output;

pub use facts::{AGENT, Facts, RUNTIME};
pub(super) use frames::{Fields, Frames};
use serde_json::{Value, json};

use self::output::Output;
use super::error;
use super::item::{Body, Status};
use super::request::Shape;
use crate::agent::{Event, Outcome, Phase, Replied, StopReason, Summary, ToolReport};
use crate::store::Record;
use crate::transcript::{Assistant, Entry, Replay, ToolCall};
use crate::util::failure::Failure;

/// A wire's reader of run events.
pub trait Fold {
    fn push(&mut self, event: Event);

    /// Writes something that changes nothing, for a stream that has been silent.
    fn heartbeat(&mut self);

    /// `None` until the run has finished.
    fn outcome(&self) -> Option<&Outcome>;

    /// What has been written to the stream and not taken yet.
    fn frames(&mut self) -> &mut Vec<u8>;
}

pub struct Writer {
    shape: Shape,
    /// The fields that never change, from the opening brace on.
    head: Vec<u8>,
    output: Output,
    facts: Facts,
    /// The output's entries, by the position of their item. Commentary that is left out has none.
    records: Vec<(Option<usize>, Record)>,
    /// The reply whose calls are being run.
    step: Option<u64>,
    replay: Replay,
    replay_is_kept: bool,
    summary: Option<(Summary, i64)>,
}

impl Writer {
    pub fn new(id: &str, model: &str, mut shape: Shape, stored: bool, background: bool) -> Self {
        let mut head = br#"{"object":"response""#.to_vec();
        let mut fields = Fields(&mut head);
        fields
            .add("id", id)
            .add("created_at", &jiff::Timestamp::now().as_second())
            .add("model", model)
            .add("store", &stored)
            .add("background", &background);
        fields.add_raw(b",").add_raw(std::mem::take(&mut shape.echo).as_bytes());
        let output = Output::new(id.to_owned(), shape.stream);
        let mut writer = Self {
            shape,
            head,
            output,
            facts: Facts::new(),
            records: Vec::new(),
            step: None,
            replay: Replay::default(),
            replay_is_kept: false,
            summary: None,
        };
        writer.snapshot("response.created");
        writer.snapshot("response.in_progress");
        writer
    }

    fn replied(&mut self, Replied { mut reply, phase, evidence }: Replied) {
        self.output.end_reasoning(if phase == Phase::Unfinished { Status::Incomplete } else { Status::Completed });
        if phase == Phase::Answer {
            self.output.open_message();
        }
        let index = self.output.end_message(phase);
        if let Some(index) = index {
            self.facts.add_citations(evidence, Some(&self.output.items[index].id));
        }
        if phase != Phase::Answer {
            (self.step, self.replay, self.replay_is_kept) = (reply.step, std::mem::take(&mut reply.replay), false);
        }
        if !reply.text.is_empty() && (index.is_some() || phase == Phase::Commentary) {
            self.records.push((index, Record { entries: vec![Entry::Assistant(reply)], ..Record::default() }));
        }
    }

    /// One call of the current reply. The first carries the reply's signed reasoning.
    fn call_entry(&mut self, call: ToolCall) -> Entry {
        let replay =
            if std::mem::replace(&mut self.replay_is_kept, true) { Replay::default() } else { self.replay.clone() };
        Entry::Assistant(Assistant { step: self.step, calls: vec![call], replay, ..Assistant::default() })
    }

    fn tool_finished(&mut self, report: ToolReport) {
        self.facts.add_tool(&report);
        let index = self.output.finish_tool(&report, &self.shape);
        let call = (!report.was_approved).then(|| self.call_entry(report.call));
        self.records.push((
            index,
            Record {
                entries: call.into_iter().chain([Entry::ToolResult(report.result)]).collect(),
                ..Record::default()
            },
        ));
    }

    /// Adds the calls that the client is to run or approve. `seal` may make an `encrypted_content` of
    /// what a client that replays the items would otherwise lose.
    pub fn hand_over(&mut self, seal: impl FnOnce(Vec<Record>) -> Option<String>) {
        let Some(Outcome::Deferred(calls)) = self.outcome() else { return };
        // Some clients drop our own calls, so the client's first call has the reasoning too.
        let (calls, mut coming) = (calls.clone(), Vec::new());
        self.replay_is_kept = false;
        for (position, deferred) in calls.into_iter().enumerate() {
            let (body, payload) = Body::of_deferred(&deferred, self.shape.client_tools.get(&deferred.call.name));
            // A replayed call is known by its call id, and an approval by its item's, after the sealed one.
            let id = if deferred.needs_approval.is_some() {
                self.output.coming_id(&body, 1 + position)
            } else {
                deferred.call.id.clone()
            };
            let record = Record {
                id,
                item: None,
                binding: deferred.needs_approval.map(|remote| remote.binding),
                entries: vec![self.call_entry(deferred.call)],
            };
            coming.push((body, payload, record));
        }
        let hosted =
            self.records.iter().filter(|(_, record)| record.entries.len() > 1).filter_map(|(index, record)| {
                Some(Record { id: self.output.items[(*index)?].id.clone(), ..record.clone() })
            });
        if let Some(sealed) = seal(hosted.chain(coming.iter().map(|(.., record)| record.clone())).collect()) {
            let index = self.output.add(Body::Reasoning { summary: Vec::new(), encrypted_content: Some(sealed) });
            self.output.done(index, Status::Completed);
        }
        for (body, payload, record) in coming {
            self.records.push((Some(self.output.client_call(body, payload)), record));
        }
    }

    fn failure(&self) -> Option<&Failure> {
        if let Some(Outcome::Failed(failure)) = self.outcome() { Some(failure) } else { None }
    }

    /// A finished run fails after all.
    pub fn fail(&mut self, failure: Failure) {
        if let Some((summary, _)) = &mut self.summary {
            summary.outcome = Outcome::Failed(failure);
            self.facts.conclude(summary);
        }
    }

    /// Every output item with its entries, in order.
    pub fn take_records(&mut self) -> Vec<Record> {
        let record = |item: &super::item::Item| Record {
            id: item.id.clone(),
            item: serde_json::value::to_raw_value(item).ok(),
            ..Record::default()
        };
        let (mut items, mut records) = (self.output.items.iter().enumerate().peekable(), Vec::new());
        for (index, Record { entries, binding, .. }) in std::mem::take(&mut self.records) {
            while let Some((_, item)) = items.next_if(|(at, _)| Some(*at) < index) {
                records.push(record(item));
            }
            let own = items.next_if(|(at, _)| Some(*at) == index).map(|(_, item)| record(item));
            records.push(Record { entries, binding, ..own.unwrap_or_default() });
        }
        records.extend(items.map(|(_, item)| record(item)));
        records
    }

    fn status(&self) -> (&'static str, Value) {
        match self.outcome() {
            None => ("in_progress", Value::Null),
            Some(Outcome::Answered(StopReason::MaxOutputTokens)) => {
                ("incomplete", json!({"reason": "max_output_tokens"}))
            }
            Some(Outcome::Answered(StopReason::Refused)) => ("incomplete", json!({"reason": "content_filter"})),
            Some(Outcome::Answered(_) | Outcome::Deferred(_)) => ("completed", Value::Null),
            Some(Outcome::Failed(_)) => ("failed", Value::Null),
            Some(Outcome::Cancelled) => ("cancelled", Value::Null),
        }
    }

    pub fn output_text(&self) -> String {
        let parts = self.output.items.iter().filter_map(|item| match &item.body {
            Body::Message { content, phase, .. } if *phase != Some("commentary") => Some(content),
            _ => None,
        });
        parts.flatten().map(|part| part.text.as_str()).collect()
    }

    /// The Response as it stands.
    pub fn json(&self) -> Vec<u8> {
        let (status, incomplete_details) = self.status();
        let mut json = self.head.clone();
        let mut fields = Fields(&mut json);
        fields
            .add("status", status)
            .add("incomplete_details", &incomplete_details)
            .add("error", &self.failure().map(error::in_response));
        fields.add("completed_at", &self.summary.as_ref().filter(|_| status == "completed").map(|(_, at)| at));
        fields
            .add("output", &self.output.items)
            .add("usage", &self.summary.as_ref().map(|(summary, _)| facts::usage(&summary.usage)));
        // SDKs work `output_text` out from a stream, unless a snapshot has it.
        if self.summary.is_some() {
            fields.add("output_text", &self.output_text()).add("fx", &self.facts);
        }
        json.push(b'}');
        json
    }

    fn snapshot(&mut self, kind: &str) {
        if self.output.frames.enabled {
            let json = self.json();
            self.output.frames.event(kind, |event| _ = event.add_raw(br#","response":"#).add_raw(&json));
        }
    }

    /// Writes the terminal event around `json`, the Response that was committed.
    pub fn end(&mut self, json: &[u8]) {
        let (failure, (status, _)) = (self.failure().cloned(), self.status());
        end(&mut self.output.frames, status, failure.as_ref(), json);
    }

    pub fn frames_written(&self) -> u64 {
        self.output.frames.next_number
    }
}

impl Fold for Writer {
    /// After `Finished`, the caller adds `hand_over` and `end`, with its commit between them.
    fn push(&mut self, event: Event) {
        match event {
            Event::Accepted => {}
            Event::Listed(listing) => self.output.listing(*listing),
            Event::Reasoning(delta) => self.output.reasoning(&delta),
            Event::Text(delta) => self.output.text(&delta),
            Event::Citation(citation) => self.output.cite(*citation),
            Event::Replied(replied) => self.replied(*replied),
            Event::ToolStarted(activity) => {
                self.output.start_tool(Body::of_activity(*activity, self.shape.has_file_search))
            }
            Event::ToolFinished(report) => self.tool_finished(*report),
            Event::Finished(summary) => {
                self.output.abandon();
                self.facts.conclude(&summary);
                self.summary = Some((*summary, jiff::Timestamp::now().as_second()));
            }
        }
    }

    /// An event that every client accepts and that resets Codex's idle timer, as a comment would not.
    fn heartbeat(&mut self) {
        self.snapshot("response.in_progress");
    }

    fn outcome(&self) -> Option<&Outcome> {
        self.summary.as_ref().map(|(summary, _)| &summary.outcome)
    }

    fn frames(&mut self) -> &mut Vec<u8> {
        &mut self.output.frames.buffer
    }
}

/// Clients read a failure from the `error` event or from the Response, so it is in both.
pub(super) fn end(frames: &mut Frames, status: &str, failure: Option<&Failure>, json: &[u8]) {
    if let Some(Value::Object(fields)) = failure.map(error::event) {
        frames.event("error", |event| fields.iter().for_each(|(name, value)| _ = event.add(name, value)));
    }
    // There is no event for a run that was cancelled.
    let kind = format!("response.{}", if status == "cancelled" { "incomplete" } else { status });
    frames.event(&kind, |event| _ = event.add_raw(br#","response":"#).add_raw(json));
}
