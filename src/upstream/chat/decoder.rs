//! The bytes of a reply to its deltas and its calls. No I/O.

use super::assembler::Assembler;
use crate::upstream::error::AttemptError;
use crate::upstream::markup::{self, Splitter};
use crate::upstream::model::{Delta, DeltaSink, ModelReply, ToolDeclaration};
use crate::upstream::protocol::Decoder;
use crate::util::sse;

const MAX_STREAM_BYTES: usize = 128 << 20;

pub struct ChatDecoder<'a> {
    tools: &'a [&'a ToolDeclaration],
    form: Form,
    received: usize,
    assembler: Assembler,
    splitter: Splitter<'a>,
}

enum Form {
    /// Nothing but space has come.
    Unknown,
    Events(sse::Parser),
    /// A server that ignores `stream` sends one JSON document, which is read as one event.
    Document(Vec<u8>),
}

impl<'a> ChatDecoder<'a> {
    pub fn new(tools: &'a [&'a ToolDeclaration]) -> Self {
        Self {
            tools,
            form: Form::Unknown,
            received: 0,
            assembler: Assembler::default(),
            splitter: Splitter::new(tools),
        }
    }
}

impl Decoder for ChatDecoder<'_> {
    fn is_over(&self) -> bool {
        self.assembler.is_over()
    }

    fn push(&mut self, mut bytes: &[u8], sink: &mut DeltaSink) -> Result<bool, AttemptError> {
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
                let pushed = parser.push(bytes, |event| {
                    progressed = true;
                    read(event, &mut self.assembler, &mut self.splitter, sink);
                });
                pushed.map_err(AttemptError::too_large)?;
            }
        }
        Ok(progressed)
    }

    fn finish(
        self: Box<Self>,
        transfer: Result<(), AttemptError>,
        sink: &mut DeltaSink,
    ) -> Result<ModelReply, AttemptError> {
        let Self { tools, form, mut assembler, mut splitter, .. } = *self;
        let mut last = |event: sse::Event| read(event, &mut assembler, &mut splitter, sink);
        match form {
            Form::Events(parser) if transfer.is_ok() => parser.finish(last),
            Form::Document(data) if transfer.is_ok() => last(sse::Event { data: &data, is_error: false }),
            _ => {}
        }
        let usage = assembler.usage;
        let reply = transfer.and_then(|()| assembler.finish());
        let written = splitter.finish(sink);
        if let Some(usage) = usage {
            sink(Delta::Usage(usage));
        }
        let mut reply = reply?;
        reply.calls.iter_mut().for_each(|call| call.name = markup::tool_name(&call.name, tools));
        // A server that parses calls may leave their text in as well.
        Ok(if reply.calls.is_empty() { ModelReply { calls: written, ..reply } } else { reply })
    }
}

fn read(event: sse::Event, assembler: &mut Assembler, splitter: &mut Splitter, sink: &mut DeltaSink) {
    assembler.push(event, &mut |delta| match delta {
        Delta::Text(text) => splitter.push(text, sink),
        Delta::Reasoning(thought) => splitter.think(thought, sink),
        other => sink(other),
    });
}
