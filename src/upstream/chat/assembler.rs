//! Chunks of any dialect to one reply.

use std::collections::HashSet;

use serde_json::Value;

use super::chunk::{CallPiece, Chunk, Piece, as_text};
use crate::transcript::{SignedReasoning, ToolCall, Usage};
use crate::upstream::error::AttemptError;
use crate::upstream::model::{Delta, DeltaSink, Finish, ModelReply};
use crate::util::{ids, json, sse, text};

const MAX_CALLS: usize = 128;
/// Of text, reasoning and calls together.
const MAX_KEPT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Assembler {
    calls: Vec<(Option<i64>, ToolCall)>,
    signed_reasoning: SignedReasoning,
    finish: Option<Finish>,
    fault: Option<AttemptError>,
    saw_done: bool,
    kept_bytes: usize,
    /// The latest figures. Some upstreams send a running total on every chunk.
    pub usage: Option<Usage>,
}

impl Assembler {
    pub fn is_over(&self) -> bool {
        self.saw_done || self.fault.is_some()
    }

    pub fn push(&mut self, event: sse::Event, sink: &mut DeltaSink) {
        if self.is_over() {
            return;
        }
        if event.is_error {
            self.fault = Some(AttemptError::in_stream(event.data));
        } else if event.data == b"[DONE]" {
            self.saw_done = true;
        } else if let Err(cause) = json::check_values(event.data) {
            self.fault = Some(AttemptError::too_large(cause));
        } else {
            let data = std::str::from_utf8(event.data).map_or_else(|_| String::from_utf8_lossy(event.data), Into::into);
            // Some servers put no blank line between chunks, which makes them one event.
            let (data, done) = data.strip_suffix("[DONE]").map_or((&*data, false), |rest| (rest, true));
            let mut chunks = serde_json::Deserializer::from_str(data).into_iter();
            while let Some(chunk) = chunks.next().filter(|_| self.fault.is_none()) {
                match chunk {
                    Ok(chunk) => self.chunk(chunk, sink),
                    Err(error) => {
                        let sample = text::one_line(data, 120);
                        self.fault =
                            Some(AttemptError::broken(format!("sent a chunk that cannot be read ({error}): {sample}")));
                    }
                }
            }
            self.saw_done = done;
        }
    }

    fn chunk(&mut self, chunk: Chunk, sink: &mut DeltaSink) {
        if let Some(usage) = chunk.usage {
            self.usage = Some((*usage).into());
        }
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            if let Some(piece) = choice.delta.or(choice.message.map(|whole| *whole)) {
                self.piece(piece, sink);
            }
            match choice.finish_reason.as_deref() {
                None | Some("") => {}
                Some("length" | "max_tokens" | "model_length") => self.finish = Some(Finish::Length),
                Some("content_filter") => self.finish = Some(Finish::Filtered),
                Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => {
                    self.fault = Some(AttemptError::broken(format!("ended its reply with '{reason}'")));
                }
                Some(_) => self.finish = self.finish.or(Some(Finish::Complete)),
            }
        }
        if let Some(error) = chunk.error {
            self.fault = Some(AttemptError::in_stream(error.get().as_bytes()));
        }
    }

    fn piece(&mut self, piece: Piece, sink: &mut DeltaSink) {
        self.kept_bytes += piece.size();
        if self.kept_bytes > MAX_KEPT_BYTES {
            self.fault =
                Some(AttemptError::too_large(format!("its reply holds more than {} MiB", MAX_KEPT_BYTES >> 20)));
            return;
        }
        let kept = piece.reasoning_content.and_then(as_text);
        if let Some(kept) = &kept {
            self.signed_reasoning.reasoning_content.get_or_insert_default().push_str(kept);
        }
        // The same reasoning often comes in two fields.
        let details = piece.reasoning_details.unwrap_or_default();
        let shown = [kept, piece.reasoning.and_then(as_text)].into_iter().flatten().find(|text| !text.is_empty());
        match shown {
            Some(text) => sink(Delta::Reasoning(&text)),
            None => details.iter().filter_map(detail_text).for_each(|text| sink(Delta::Reasoning(text))),
        }
        details.into_iter().for_each(|detail| self.detail(detail));

        for content in [piece.content, piece.refusal].into_iter().flatten() {
            match as_text(content) {
                Some(text) => sink(Delta::Text(&text)),
                None => content_parts(&serde_json::from_str(content.get()).unwrap_or_default(), sink),
            }
        }
        for call in piece.tool_calls.into_iter().flatten() {
            self.call(call);
            sink(Delta::Calling);
        }
    }

    /// Neighbouring pieces of one block are joined; its signature comes in a late piece.
    fn detail(&mut self, detail: Value) {
        let same_block = |last: &&mut Value| {
            last["type"] == detail["type"] && last["index"] == detail["index"] && text_field(&detail).is_some()
        };
        let last = self.signed_reasoning.reasoning_details.last_mut().filter(same_block);
        let (Some(Value::Object(block)), Some(fields)) = (last, detail.as_object()) else {
            return self.signed_reasoning.reasoning_details.push(detail);
        };
        for (name, value) in fields {
            match (block.get_mut(name), value.as_str()) {
                (Some(Value::String(so_far)), Some(more)) if Some(name.as_str()) == text_field(&detail) => {
                    so_far.push_str(more)
                }
                (Some(_), _) if value.is_null() || value == "" => {}
                _ => drop(block.insert(name.clone(), value.clone())),
            }
        }
    }

    fn call(&mut self, piece: CallPiece) {
        let id = piece.id.filter(|id| !id.is_empty());
        let (name, arguments) = piece.function.map_or((None, None), |function| (function.name, function.arguments));
        let name = name.filter(|name| !name.is_empty());
        let continued = self.calls.iter().rposition(|(index, call)| {
            let same_id = id.as_ref().is_none_or(|id| call.id.is_empty() || *id == call.id);
            same_id && (piece.index.is_none() || *index == piece.index)
        });
        // With no id to tell calls apart, a name and new arguments after whole ones start the next.
        let opens_object =
            arguments.as_ref().is_some_and(|more| more.as_str().is_none_or(|more| more.starts_with('{')));
        let is_whole = |at: &usize| serde_json::from_str::<serde::de::IgnoredAny>(&self.calls[*at].1.arguments).is_ok();
        let at = match continued.filter(|at| !(name.is_some() && opens_object && is_whole(at))) {
            Some(at) => at,
            None if self.calls.len() == MAX_CALLS => {
                self.fault = Some(AttemptError::broken(format!("made more than {MAX_CALLS} tool calls in one reply")));
                return;
            }
            None => {
                self.calls.push((piece.index, ToolCall::default()));
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[at].1;
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                *field = value.unwrap_or_default();
            }
        }
        match arguments {
            Some(Value::String(more)) => call.arguments.push_str(&more),
            Some(whole) => call.arguments = whole.to_string(),
            None => {}
        }
        if piece.extra_content.is_some() {
            call.extra_content = piece.extra_content;
        }
    }

    pub fn finish(self) -> Result<ModelReply, AttemptError> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let finish =
            self.finish.ok_or_else(|| AttemptError::broken("ended its stream before the reply was finished"))?;
        let mut taken = HashSet::new();
        let calls = self.calls.into_iter().map(|(_, call)| call).filter(|call| !call.name.is_empty());
        let calls = calls.map(|mut call| {
            if call.id.is_empty() || !taken.insert(call.id.clone()) {
                call.id = ids::tool_call();
            }
            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".into();
            }
            call
        });
        Ok(ModelReply { calls: calls.collect(), signed_reasoning: self.signed_reasoning, finish })
    }
}

fn text_field(detail: &Value) -> Option<&'static str> {
    match detail["type"].as_str()? {
        "reasoning.text" => Some("text"),
        "reasoning.summary" => Some("summary"),
        _ => None,
    }
}

fn detail_text(detail: &Value) -> Option<&str> {
    detail[text_field(detail)?].as_str()
}

fn content_parts(parts: &Value, sink: &mut DeltaSink) {
    for part in parts.as_array().into_iter().flatten() {
        let thoughts = part["thinking"].as_array().into_iter().flatten().map(|thought| &thought["text"]);
        for thought in thoughts.chain([&part["thinking"]]).filter_map(Value::as_str) {
            sink(Delta::Reasoning(thought));
        }
        if let Some(text) = part["text"].as_str() {
            sink(Delta::Text(text));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn assemble(deltas: &[Value]) -> (ModelReply, String) {
        let (mut assembler, mut shown) = (Assembler::default(), String::new());
        let chunks = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
        for chunk in chunks.chain([json!({"choices": [{"finish_reason": "stop"}]})]) {
            let data = chunk.to_string();
            assembler.push(sse::Event { data: data.as_bytes(), is_error: false }, &mut |delta| match delta {
                Delta::Text(text) => shown.push_str(text),
                Delta::Reasoning(text) => shown.push_str(&text.to_uppercase()),
                _ => {}
            });
        }
        (assembler.finish().unwrap(), shown)
    }

    fn piece(index: Option<i64>, id: &str, name: &str, arguments: &str) -> Value {
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
    }

    #[test]
    fn two_calls_are_told_apart_in_every_dialect() {
        let (a, b) = (r#"{"n":1}"#, r#"{"n":2}"#);
        let dialects = [
            vec![piece(None, "a", "f", a), piece(None, "b", "g", b)],
            vec![piece(None, "", "f", a), piece(None, "", "g", b)],
            vec![piece(Some(0), "a", "f", a), piece(Some(0), "b", "g", b)],
            vec![piece(Some(0), "a", "f", a), piece(Some(1), "a", "g", b)],
            vec![piece(Some(1), "a", "f", "{\"n\""), piece(Some(2), "b", "g", b), piece(Some(1), "", "", ":1}")],
            vec![piece(Some(0), "a", "f", "{\"n\":"), piece(Some(0), "a", "f", "1}"), piece(Some(1), "b", "g", b)],
        ];
        for deltas in dialects {
            let calls = assemble(&deltas).0.calls;
            let found: Vec<_> = calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
            assert_eq!(found, [("f", a), ("g", b)], "{deltas:?}");
            assert!(!calls[0].id.is_empty() && !calls[1].id.is_empty() && calls[0].id != calls[1].id);
        }
    }

    #[test]
    fn reasoning_is_shown_once_and_kept_with_its_signature() {
        let part = |text| json!({"reasoning": text, "reasoning_details": [{"type": "reasoning.text", "text": text, "index": 0}]});
        let signature = json!({"reasoning_details": [{"type": "reasoning.text", "signature": "sig", "index": 0}]});
        let parts =
            json!({"content": [{"type": "thinking", "thinking": [{"text": "c"}]}, {"type": "text", "text": "d"}]});
        let (reply, shown) = assemble(&[part("a"), part("b"), signature, parts]);
        assert_eq!(shown, "ABCd");
        assert_eq!(
            reply.signed_reasoning.reasoning_details,
            [json!({"type": "reasoning.text", "text": "ab", "index": 0, "signature": "sig"})]
        );
        assert_eq!(reply.signed_reasoning.reasoning_content, None);
    }
}
