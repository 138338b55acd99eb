//! The events of a streamed Response, and their numbering.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::item::{Annotation, Item, SummaryPart, TextPart};
use super::response::{Response, ResponseError, ResponseStatus};
use crate::util::failure::Failure;
use crate::wire::error::{ErrorBody, ErrorDetail};
use crate::wire::writer::StreamEvent;

#[derive(Serialize, JsonSchema)]
pub struct ResponseEvent {
    #[serde(rename = "type")]
    kind: &'static str,
    sequence_number: u64,
    #[serde(flatten)]
    place: Option<Place>,
    #[serde(flatten)]
    payload: Payload,
}

impl StreamEvent for ResponseEvent {
    /// Open Responses requires it. OpenAI sends none, and its SDKs ignore it.
    const ENDS_WITH_DONE: bool = true;

    fn name(&self) -> Option<&'static str> {
        Some(self.kind)
    }
}

/// The item that an event is about, and the part of it.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Place {
    pub item_id: Arc<str>,
    pub output_index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_index: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary_index: Option<u8>,
}

/// An event's own fields.
// A Response and an item change later, so they are serialised as they stand.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Payload {
    Response {
        #[schemars(with = "Response")]
        response: Box<RawValue>,
    },
    Item {
        output_index: usize,
        #[schemars(with = "Item")]
        item: Box<RawValue>,
    },
    TextPart {
        part: TextPart,
    },
    TextDelta {
        delta: String,
        logprobs: [(); 0],
    },
    TextDone {
        text: String,
        logprobs: [(); 0],
    },
    Annotation {
        annotation_index: usize,
        annotation: Annotation,
    },
    SummaryPart {
        part: SummaryPart,
    },
    SummaryDone {
        text: String,
    },
    /// More of a reasoning summary, or of a call's arguments or input.
    Delta {
        delta: String,
    },
    FunctionArguments {
        name: String,
        arguments: String,
    },
    McpArguments {
        arguments: String,
    },
    CustomInput {
        input: String,
    },
    /// A tool call has reached the stage that the event's type names.
    Stage {},
    /// The fields are flat for OpenAI's clients, and nested for those of Open Responses.
    Error {
        code: String,
        message: String,
        param: Option<String>,
        error: Box<ErrorDetail>,
    },
}

/// The events that have not been taken yet.
pub struct EventQueue {
    /// A plain JSON answer is written by the same code, with this off.
    pub is_streaming: bool,
    pub next_number: u64,
    pub events: Vec<ResponseEvent>,
}

impl EventQueue {
    pub fn new(is_streaming: bool, next_number: u64) -> Self {
        Self { is_streaming, next_number, events: Vec::new() }
    }

    /// `payload` is not called unless the answer is streamed.
    pub fn emit(&mut self, kind: &'static str, place: Option<&Place>, payload: impl FnOnce() -> Payload) {
        if self.is_streaming {
            self.push(kind, place, payload());
        }
    }

    fn push(&mut self, kind: &'static str, place: Option<&Place>, payload: Payload) {
        self.events.push(ResponseEvent { kind, sequence_number: self.next_number, place: place.cloned(), payload });
        self.next_number += 1;
    }

    /// Ends the stream. Clients read a failure from the `error` event or from the Response, so it is in both.
    pub fn emit_terminal(&mut self, status: ResponseStatus, failure: Option<&Failure>, response: Box<RawValue>) {
        if let Some(failure) = failure {
            self.emit("error", None, || error_payload(failure));
        }
        let kind = match status {
            ResponseStatus::Completed => "response.completed",
            ResponseStatus::Failed => "response.failed",
            // The API has no event for a run that was cancelled.
            ResponseStatus::Incomplete | ResponseStatus::Cancelled | ResponseStatus::InProgress => {
                "response.incomplete"
            }
        };
        self.emit(kind, None, || Payload::Response { response });
    }
}

fn error_payload(failure: &Failure) -> Payload {
    let code = failure.code.clone().unwrap_or_else(|| ResponseError::from(failure).code.to_owned());
    let mut error = Box::new(ErrorBody::from(failure).error);
    error.code = Some(code.clone());
    Payload::Error { code, message: failure.message.clone(), param: failure.param.clone(), error }
}
