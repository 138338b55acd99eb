//! Chunks of any dialect to one reply.

use serde_json::Value;

use super::chunk::{CallPiece, Chunk, Piece};
use crate::transcript::{SignedReasoning, ToolCall, Usage};
use crate::upstream::decoder::{Assembler, Kept, Progress, unreadable};
use crate::upstream::error::AttemptError;
use crate::upstream::model::{Delta, DeltaSink, Finish, ModelReply};
use crate::util::json::as_text;

#[derive(Default)]
pub struct ChunkAssembler {
    /// Whether the upstream wants back the reasoning that others only show.
    keeps_plain_reasoning: bool,
    calls: Vec<(Option<i64>, ToolCall)>,
    signed_reasoning: SignedReasoning,
    finish: Option<Finish>,
    kept: Kept,
    usage: Option<Usage>,
}

impl Assembler for ChunkAssembler {
    fn push(&mut self, event: &str, sink: &mut DeltaSink) -> Result<Progress, AttemptError> {
        // Some servers put no blank line between chunks, which makes them one event.
        let (data, progress) =
            event.strip_suffix("[DONE]").map_or((event, Progress::Some), |rest| (rest, Progress::Ended));
        for chunk in serde_json::Deserializer::from_str(data).into_iter() {
            self.chunk(chunk.map_err(|error| unreadable(data, &error))?, sink)?;
        }
        Ok(progress)
    }

    fn usage(&self) -> Option<Usage> {
        self.usage
    }

    fn finish(self: Box<Self>) -> Option<ModelReply> {
        let calls = self.calls.into_iter().map(|(_, call)| call).collect();
        Some(ModelReply { calls, signed_reasoning: self.signed_reasoning, finish: self.finish? })
    }
}

impl ChunkAssembler {
    pub fn new(keeps_plain_reasoning: bool) -> Self {
        Self { keeps_plain_reasoning, ..Self::default() }
    }

    fn chunk(&mut self, chunk: Chunk, sink: &mut DeltaSink) -> Result<(), AttemptError> {
        if let Some(usage) = chunk.usage {
            self.usage = Some((*usage).into());
        }
        let mut outcome = Ok(());
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            if let Some(piece) = choice.delta.or(choice.message.map(|whole| *whole)) {
                self.piece(piece, sink)?;
            }
            match choice.finish_reason.as_deref() {
                None | Some("") => {}
                Some("length" | "max_tokens" | "model_length") => self.finish = Some(Finish::Length),
                Some("content_filter") => self.finish = Some(Finish::Filtered),
                Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => {
                    outcome = Err(AttemptError::broken(format!("ended its reply with '{reason}'")));
                }
                Some(_) => self.finish = self.finish.or(Some(Finish::Complete)),
            }
        }
        chunk.error.map_or(outcome, |error| Err(AttemptError::in_stream(error.get().as_bytes())))
    }

    fn piece(&mut self, piece: Piece, sink: &mut DeltaSink) -> Result<(), AttemptError> {
        self.kept.add_bytes(piece.size())?;
        let signed = piece.reasoning_content.and_then(as_text);
        if let Some(signed) = &signed {
            self.signed_reasoning.reasoning_content.get_or_insert_default().push_str(signed);
        }
        let plain = piece.reasoning.and_then(as_text);
        self.keep_plain_reasoning(plain.as_deref().unwrap_or_default());
        // The same reasoning often comes in two fields.
        let details = piece.reasoning_details.unwrap_or_default();
        match [signed, plain].into_iter().flatten().find(|text| !text.is_empty()) {
            Some(text) => sink(Delta::Reasoning(&text)),
            None => details.iter().filter_map(detail_text).for_each(|text| sink(Delta::Reasoning(text))),
        }
        details.into_iter().for_each(|detail| self.detail(detail));

        for content in [piece.content, piece.refusal].into_iter().flatten() {
            match as_text(content) {
                Some(text) => sink(Delta::Text(&text)),
                None => self.content_parts(&serde_json::from_str(content.get()).unwrap_or_default(), sink),
            }
        }
        for call in piece.tool_calls.into_iter().flatten() {
            self.call(call)?;
            sink(Delta::Calling);
        }
        Ok(())
    }

    fn content_parts(&mut self, parts: &Value, sink: &mut DeltaSink) {
        for part in parts.as_array().into_iter().flatten() {
            let thoughts = part["thinking"].as_array().into_iter().flatten().map(|thought| &thought["text"]);
            for thought in thoughts.chain([&part["thinking"]]).filter_map(Value::as_str) {
                self.keep_plain_reasoning(thought);
                sink(Delta::Reasoning(thought));
            }
            if let Some(text) = part["text"].as_str() {
                sink(Delta::Text(text));
            }
        }
    }

    fn keep_plain_reasoning(&mut self, more: &str) {
        if self.keeps_plain_reasoning && !more.is_empty() {
            self.signed_reasoning.reasoning.get_or_insert_default().push_str(more);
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

    fn call(&mut self, piece: CallPiece) -> Result<(), AttemptError> {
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
            None => {
                self.kept.add_call()?;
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
        Ok(())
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::upstream::Decoder;

    fn assemble(deltas: &[Value]) -> (ModelReply, String) {
        let (mut decoder, mut shown) = (Decoder::new(Box::new(ChunkAssembler::default()), &[]), String::new());
        let mut sink = |delta: Delta| match delta {
            Delta::Text(text) => shown.push_str(text),
            Delta::Reasoning(text) => shown.push_str(&text.to_uppercase()),
            _ => {}
        };
        let chunks = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
        for chunk in chunks.chain([json!({"choices": [{"finish_reason": "stop"}]})]) {
            decoder.push(format!("data: {chunk}\n\n").as_bytes(), &mut sink).unwrap();
        }
        (decoder.finish(Ok(()), &mut sink).unwrap(), shown)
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
