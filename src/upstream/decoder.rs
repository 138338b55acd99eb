//! The bytes of a reply to its deltas and its calls, for any protocol. No I/O.

use std::collections::HashSet;

use serde::Deserialize;

use super::error::AttemptError;
use super::markup::{self, Splitter};
use super::model::{Delta, DeltaSink, ModelReply};
use crate::transcript::ToolDeclaration;
use crate::transcript::{ToolCall, Usage};
use crate::util::failure::Failure;
use crate::util::{ids, json, sse, text};

const MAX_STREAM_BYTES: usize = 128 << 20;
/// Of text, reasoning and calls together.
const MAX_KEPT_BYTES: usize = 8 << 20;
const MAX_CALLS: usize = 128;

/// Puts one protocol's events together into a reply.
pub trait Assembler: Send {
    fn push(&mut self, event: &str, sink: &mut DeltaSink) -> Result<Progress, AttemptError>;

    /// The latest figures. Some upstreams send running totals.
    fn usage(&self) -> Option<Usage>;

    /// `None` if the events stopped short of the reply's end.
    fn finish(self: Box<Self>) -> Option<ModelReply>;
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Progress {
    /// The event only keeps the connection open, which routers also do while a model hangs.
    None,
    Some,
    Ended,
}

/// Reads one reply, in whatever pieces the network delivers it.
pub struct Decoder<'a> {
    form: Form,
    received: usize,
    reply: PartialReply<'a>,
}

enum Form {
    /// Nothing but space has come.
    Unknown,
    Events(sse::Parser),
    /// A server that ignores `stream` sends one JSON document, which is read as one event.
    Document(Vec<u8>),
}

struct PartialReply<'a> {
    tools: &'a [&'a ToolDeclaration],
    assembler: Box<dyn Assembler>,
    splitter: Splitter<'a>,
    /// Set once no more events are read.
    ending: Option<Result<(), AttemptError>>,
}

impl<'a> Decoder<'a> {
    /// The reply may call `tools`.
    pub fn new(assembler: Box<dyn Assembler>, tools: &'a [&'a ToolDeclaration]) -> Self {
        let reply = PartialReply { tools, assembler, splitter: Splitter::new(tools), ending: None };
        Self { form: Form::Unknown, received: 0, reply }
    }

    /// Whether the reply has ended, so that no more bytes are needed.
    pub fn is_over(&self) -> bool {
        self.reply.ending.is_some()
    }

    /// Returns whether the bytes show that the model is at work.
    pub fn push(&mut self, mut bytes: &[u8], sink: &mut DeltaSink) -> Result<bool, AttemptError> {
        self.received += bytes.len();
        if self.received > MAX_STREAM_BYTES {
            return Err(AttemptError::too_large(format!("its reply is larger than {} MiB", MAX_STREAM_BYTES >> 20)));
        }
        if let Form::Unknown = self.form {
            bytes = bytes.trim_ascii_start();
            self.form = match bytes.first() {
                None => Form::Unknown,
                Some(b'{') => Form::Document(Vec::new()),
                Some(_) => Form::Events(sse::Parser::default()),
            };
        }
        let mut progressed = false;
        match &mut self.form {
            Form::Unknown => {}
            Form::Document(document) => document.extend_from_slice(bytes),
            Form::Events(parser) => {
                parser
                    .push(bytes, |event| progressed |= self.reply.push(event, sink))
                    .map_err(AttemptError::too_large)?;
            }
        }
        Ok(progressed)
    }

    /// `transfer` says whether all of the bytes arrived.
    pub fn finish(self, transfer: Result<(), AttemptError>, sink: &mut DeltaSink) -> Result<ModelReply, AttemptError> {
        let Self { form, mut reply, .. } = self;
        let mut last = |event: sse::Event| _ = reply.push(event, sink);
        match form {
            Form::Events(parser) if transfer.is_ok() => parser.finish(last),
            Form::Document(data) if transfer.is_ok() => last(sse::Event { data: &data, is_error: false }),
            _ => {}
        }
        let PartialReply { tools, assembler, splitter, ending } = reply;
        let written = splitter.finish(sink);
        if let Some(usage) = assembler.usage() {
            sink(Delta::Usage(usage));
        }
        transfer.and(ending.unwrap_or(Ok(())))?;
        let reply =
            assembler.finish().ok_or_else(|| AttemptError::broken("ended its stream before the reply was finished"))?;
        let calls = tidy(reply.calls, tools);
        // A server that parses calls may leave their text in as well.
        Ok(ModelReply { calls: if calls.is_empty() { written } else { calls }, ..reply })
    }
}

impl PartialReply<'_> {
    fn push(&mut self, event: sse::Event, sink: &mut DeltaSink) -> bool {
        if self.ending.is_some() {
            return false;
        }
        let progress = self.read(event, sink);
        let progressed = progress.as_ref().is_ok_and(|progress| *progress > Progress::None);
        if !progress.as_ref().is_ok_and(|progress| *progress < Progress::Ended) {
            self.ending = Some(progress.map(drop));
        }
        progressed
    }

    fn read(&mut self, event: sse::Event, sink: &mut DeltaSink) -> Result<Progress, AttemptError> {
        if event.is_error {
            return Err(AttemptError::in_stream(event.data));
        }
        if event.data == b"[DONE]" {
            return Ok(Progress::Ended);
        }
        json::check_values(event.data).map_err(AttemptError::too_large)?;
        let data = std::str::from_utf8(event.data).map_or_else(|_| String::from_utf8_lossy(event.data), Into::into);
        self.assembler.push(&data, &mut |delta| match delta {
            Delta::Text(text) => self.splitter.push(text, sink),
            Delta::Reasoning(thought) => self.splitter.think(thought, sink),
            other => sink(other),
        })
    }
}

/// Gives each call an id of its own, the name of the tool that is meant, and arguments.
fn tidy(mut calls: Vec<ToolCall>, tools: &[&ToolDeclaration]) -> Vec<ToolCall> {
    calls.retain(|call| !call.name.is_empty());
    let mut taken = HashSet::new();
    for call in &mut calls {
        if call.id.is_empty() || !taken.insert(call.id.clone()) {
            call.id = ids::tool_call();
        }
        if matches!(call.arguments.trim(), "" | "null") {
            call.arguments = "{}".into();
        }
        call.name = markup::tool_name(&call.name, tools);
    }
    calls
}

/// How much an assembler has taken in.
#[derive(Default)]
pub struct Kept {
    bytes: usize,
    calls: usize,
}

impl Kept {
    pub fn add_bytes(&mut self, bytes: usize) -> Result<(), AttemptError> {
        self.bytes += bytes;
        if self.bytes > MAX_KEPT_BYTES {
            return Err(AttemptError::too_large(format!("its reply holds more than {} MiB", MAX_KEPT_BYTES >> 20)));
        }
        Ok(())
    }

    /// JSON that is kept as a `Value`, which can be far larger than its text.
    pub fn add_json(&mut self, json: &str) -> Result<(), AttemptError> {
        self.add_bytes(json.len() + json::tree_bytes(json.as_bytes()))
    }

    pub fn add_call(&mut self) -> Result<(), AttemptError> {
        self.calls += 1;
        if self.calls > MAX_CALLS {
            return Err(AttemptError::broken(format!("made more than {MAX_CALLS} tool calls in one reply")));
        }
        Ok(())
    }
}

pub fn parse<'j, T: Deserialize<'j>>(json: &'j str) -> Result<T, AttemptError> {
    serde_json::from_str(json).map_err(|error| unreadable(json, &error))
}

/// The parser's own message would name our types.
pub fn unreadable(json: &str, error: &serde_json::Error) -> AttemptError {
    let why = if error.is_data() { "it is of another shape or protocol" } else { "it is not JSON" };
    let message = format!("The upstream sent a chunk that cannot be read ({why}): {}.", text::one_line(json, 120));
    AttemptError::retryable(Failure::bad_gateway(message).quoting_upstream())
}

/// A count of tokens, which some servers write as a fraction.
pub fn count(tokens: Option<f64>) -> u64 {
    tokens.map_or(0, |tokens| u64::from(tokens as u32))
}
