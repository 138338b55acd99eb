//! Turns a run's events into a Response, and into the events of its stream.

use super::event::{Payload, ResponseEvent};
use super::item::{self, ItemBody, ItemStatus};
use super::output::Output;
use super::records::{OutputRecords, client_must_carry};
use super::request::ResponseOptions;
use super::response::{IncompleteDetails, Response, ResponseStatus};
use crate::agent::{Deferred, Event, Outcome, Phase, Recorder, ReplyEnded, Summary};
use crate::transcript::{Entry, Record};
use crate::util::failure::Failure;
use crate::util::json;
use crate::wire::fx::FxField;
use crate::wire::writer::{ResponseHead, Seal, WireWriter};

pub struct ResponseWriter {
    options: ResponseOptions,
    model: String,
    created_at: i64,
    is_stored: bool,
    is_background: bool,
    seal: Seal,
    output: Output,
    fx: FxField,
    recorder: Recorder,
    records: OutputRecords,
    /// Set once the run has ended.
    summary: Option<Box<Summary>>,
    ended_at: Option<i64>,
}

impl WireWriter for ResponseWriter {
    type Options = ResponseOptions;
    type Event = ResponseEvent;

    fn new(head: ResponseHead, options: ResponseOptions) -> Self {
        let mut writer = Self {
            output: Output::new(head.id.to_owned(), options.stream),
            options,
            model: head.model.to_owned(),
            created_at: jiff::Timestamp::now().as_second(),
            is_stored: head.is_stored,
            is_background: head.is_background,
            seal: head.seal,
            fx: FxField::new(),
            recorder: Recorder::default(),
            records: OutputRecords::default(),
            summary: None,
            ended_at: None,
        };
        writer.emit_snapshot("response.created");
        writer.emit_snapshot("response.in_progress");
        writer
    }

    fn push(&mut self, event: Event) {
        let entries = self.recorder.record(&event);
        match event {
            Event::Accepted => {}
            Event::FellBack(fallback) => {
                // What the other model had thought led nowhere.
                self.output.end_reasoning(ItemStatus::Incomplete);
                self.model.clone_from(&fallback.to);
                self.fx.fallbacks.push(*fallback);
            }
            Event::Compacting => self.output.start_compaction(),
            Event::Compacted(_) => {
                let sealed = (self.seal)(&[Record { entries: entries.clone(), ..Record::default() }]);
                self.records.add(self.output.finish_compaction(sealed), entries, None);
            }
            Event::Listed(listing) => self.output.add_mcp_listing(*listing),
            Event::Reasoning(delta) => self.output.add_reasoning(delta),
            Event::Text(delta) => self.output.add_text(delta),
            Event::Citation(citation) => self.output.add_citation(*citation),
            Event::ReplyEnded(ended) => self.end_reply(*ended, entries),
            Event::ToolStarted(activity) => {
                self.output.start_tool(ItemBody::of_activity(*activity, self.options.has_file_search))
            }
            Event::ToolFinished(report) => {
                self.fx.add_tool(&report);
                self.records.add(self.output.finish_tool(&report, &self.options), entries, None);
            }
            Event::Judged(evidence) => self.fx.revise_citations(&evidence),
            Event::Finished(summary) => {
                self.output.close_open_items();
                self.fx.set_summary(&summary);
                (self.summary, self.ended_at) = (Some(summary), Some(jiff::Timestamp::now().as_second()));
            }
        }
    }

    /// Every client accepts this event, and it resets Codex's idle timer, which an SSE comment would not.
    fn heartbeat(&mut self) {
        self.emit_snapshot("response.in_progress");
    }

    fn take_events(&mut self) -> Vec<ResponseEvent> {
        std::mem::take(&mut self.output.queue.events)
    }

    fn close_and_record(&mut self, is_kept: bool) -> Vec<Record> {
        if let Some(Outcome::Deferred(calls)) = self.outcome() {
            self.add_client_calls(calls.clone(), is_kept);
        }
        std::mem::take(&mut self.records).merge_with(&self.output.items)
    }

    fn fail_to_store(&mut self, failure: Failure) {
        self.is_stored = false;
        if let Some(summary) = self.summary.as_mut().filter(|summary| summary.outcome.failure().is_none()) {
            summary.outcome = Outcome::Failed(failure);
            self.fx.set_summary(summary);
        }
    }

    fn json(&self) -> Vec<u8> {
        json::to_vec(&self.response())
    }

    fn end(&mut self) {
        let (response, outcome) =
            (json::to_raw(&self.response()), self.summary.as_ref().map(|summary| &summary.outcome));
        let error = outcome.and_then(Outcome::failure).filter(|_| self.options.sends_error_event);
        self.output.queue.emit_terminal(ResponseStatus::of(outcome), error, response);
    }
}

impl ResponseWriter {
    /// `None` while the run is under way.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.summary.as_ref().map(|summary| &summary.outcome)
    }

    /// The text of its messages, without commentary.
    pub fn output_text(&self) -> String {
        let parts = self.output.items.iter().filter_map(|item| match &item.body {
            ItemBody::Message { content, phase, .. } if *phase != Some("commentary") => Some(content),
            _ => None,
        });
        parts.flatten().map(|part| part.text.as_str()).collect()
    }

    fn response(&self) -> Response<'_> {
        let (outcome, status) = (self.outcome(), ResponseStatus::of(self.outcome()));
        Response {
            id: &self.output.response_id,
            created_at: self.created_at,
            model: &self.model,
            store: self.is_stored,
            background: self.is_background,
            echo: &self.options.echo,
            status,
            incomplete_details: outcome.and_then(IncompleteDetails::of),
            error: outcome.and_then(Outcome::failure).map(Into::into),
            completed_at: self.ended_at.filter(|_| status == ResponseStatus::Completed),
            output: &self.output.items,
            usage: self.summary.as_ref().map(|summary| summary.usage.into()),
            output_text: outcome.map(|_| self.output_text()),
            fx: outcome.map(|_| &self.fx),
        }
    }

    fn emit_snapshot(&mut self, kind: &'static str) {
        if self.options.stream {
            let response = json::to_raw(&self.response());
            self.output.queue.emit(kind, None, || Payload::Response { response });
        }
    }

    /// Closes the items of one model reply, whose text is in `entries`.
    fn end_reply(&mut self, ReplyEnded { phase, evidence, .. }: ReplyEnded, entries: Vec<Entry>) {
        self.output.end_reasoning(if phase == Phase::Unfinished {
            ItemStatus::Incomplete
        } else {
            ItemStatus::Completed
        });
        if phase == Phase::Answer {
            // A Response has a message even if the answer is empty.
            self.output.open_message();
        }
        let index = self.output.end_message(phase);
        if let Some(index) = index {
            self.fx.add_citations(evidence, Some(&self.output.items[index].id));
        }
        // Other text with no item was held back from the client, such as JSON that was cut short.
        if index.is_some() || phase == Phase::Commentary {
            self.records.add(index, entries, None);
        }
    }

    /// Adds the calls that the client is to run or approve, after an item with the sealed state if there is any.
    fn add_client_calls(&mut self, mut calls: Vec<Deferred>, is_kept: bool) {
        for Deferred { call, tool, .. } in &mut calls {
            if let Some(arguments) = tool.as_ref().and_then(|tool| item::replayed_arguments(tool.kind, &call.arguments))
            {
                call.arguments = arguments;
            }
        }
        let entries = self.recorder.record_deferred(calls.iter().map(|deferred| deferred.call.clone()));
        let (mut items, mut records) = (Vec::new(), Vec::from_iter(self.records.hosted_calls(&self.output.items)));
        let hosted = records.len();
        for (position, (deferred, entry)) in calls.into_iter().zip(entries).enumerate() {
            let (body, text) = ItemBody::of_deferred(&deferred);
            // A replayed call is found by its call id. An approval is found by its item's id, which follows the sealed item's.
            let server_identity = deferred.needs_approval.map(|remote| remote.server_identity);
            let id =
                if server_identity.is_some() { self.output.future_id(&body, 1 + position) } else { deferred.call.id };
            records.push(Record { id, entries: vec![entry], server_identity, ..Record::default() });
            items.push((body, text));
        }
        if records.iter().any(|record| client_must_carry(record, is_kept)) {
            let index = self
                .output
                .add(ItemBody::Reasoning { summary: Vec::new(), encrypted_content: Some((self.seal)(&records)) });
            self.output.done(index, ItemStatus::Completed);
        }
        for ((body, text), record) in items.into_iter().zip(records.split_off(hosted)) {
            self.records.add(Some(self.output.add_client_call(body, text)), record.entries, record.server_identity);
        }
    }
}
