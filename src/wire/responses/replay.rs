//! Streams that are read back from the store.

use serde_json::{Value, json};

use super::error;
use super::writer::{
    Frames, {self},
};
use crate::util::failure::Failure;

/// The frames of a stored batch from sequence number `from` on. `until` follows its last.
pub fn frames_from(batch: &[u8], until: u64, from: u64) -> &[u8] {
    let wanted = usize::try_from(until.saturating_sub(from)).unwrap_or(usize::MAX);
    // JSON holds no raw line break, so only the end of a frame is a blank line.
    memchr::memmem::rfind_iter(batch, b"\n\n").nth(wanted).map_or(batch, |end| &batch[end + 2..])
}

pub struct GivenUp {
    pub response: Vec<u8>,
    pub frames: Vec<u8>,
    pub until_number: u64,
}

/// Ends the stream of a run whose process died: what it left open is closed as it was sent.
pub fn give_up(response: &[u8], sent: &[u8], failure: &Failure) -> GivenUp {
    let (mut output, mut frames) = (Vec::new(), Frames { enabled: !sent.is_empty(), ..Frames::default() });
    for data in sent.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"data:")) {
        apply(&mut output, &serde_json::from_slice(data).unwrap_or_default());
        frames.next_number += 1;
    }
    for (index, item) in output.iter_mut().enumerate().filter(|(_, item)| item["status"] == "in_progress") {
        item["status"] = if item["type"] == "web_search_call" { "failed" } else { "incomplete" }.into();
        frames.event("response.output_item.done", |event| _ = event.add("output_index", &index).add("item", item));
    }
    let response = fail(response, output, failure, &mut frames);
    GivenUp { response, frames: frames.buffer, until_number: frames.next_number }
}

/// The last events for a reader whose run can no longer be read.
pub fn break_off(response: &[u8], next_number: u64, failure: &Failure) -> Vec<u8> {
    let mut frames = Frames { enabled: true, next_number, ..Frames::default() };
    fail(response, Vec::new(), failure, &mut frames);
    frames.buffer
}

pub fn has_terminal_event(frames: &[u8]) -> bool {
    let last = frames_from(frames, 1, 0);
    ["completed", "incomplete", "failed"]
        .iter()
        .any(|status| last.starts_with(format!("event: response.{status}\n").as_bytes()))
}

fn fail(response: &[u8], output: Vec<Value>, failure: &Failure, frames: &mut Frames) -> Vec<u8> {
    let mut response: serde_json::Map<String, Value> = serde_json::from_slice(response).unwrap_or_default();
    response.extend(
        [("status", json!("failed")), ("error", error::in_response(failure)), ("output", output.into())]
            .map(|(name, value)| (name.to_owned(), value)),
    );
    let response = Value::Object(response).to_string().into_bytes();
    writer::end(frames, "failed", Some(failure), &response);
    response
}

fn apply(output: &mut Vec<Value>, event: &Value) -> Option<()> {
    let kind = event["type"].as_str()?.strip_prefix("response.")?;
    if kind == "output_item.added" {
        output.push(event.get("item").filter(|item| item.is_object())?.clone());
        return Some(());
    }
    let item = output.get_mut(usize::try_from(event["output_index"].as_u64()?).ok()?)?;
    let parts = if kind.starts_with("reasoning") { "/summary" } else { "/content" };
    match kind {
        "output_item.done" => *item = event.get("item").filter(|item| item.is_object())?.clone(),
        "content_part.added" | "reasoning_summary_part.added" => {
            item.pointer_mut(parts)?.as_array_mut()?.push(event["part"].clone())
        }
        "output_text.annotation.added" => {
            item.pointer_mut("/content/0/annotations")?.as_array_mut()?.push(event["annotation"].clone())
        }
        "output_text.delta" | "reasoning_summary_text.delta" => {
            if let Value::String(text) = item.pointer_mut(&format!("{parts}/0/text"))? {
                text.push_str(event["delta"].as_str()?);
            }
        }
        _ => {}
    }
    Some(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_batch_is_entered_at_any_frame() {
        let from = |number| super::frames_from(b"a\n\nb\n\nc\n\n", 13, number);
        assert_eq!(
            [from(0), from(10), from(12), from(13)],
            [&b"a\n\nb\n\nc\n\n"[..], b"a\n\nb\n\nc\n\n", b"c\n\n", b""]
        );
    }
}
