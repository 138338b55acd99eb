//! Ends a background response whose own run cannot. It works from what was stored, since the writer is gone.

use serde_json::{Map, Value, json};

use super::event::{EventQueue, Payload, ResponseEvent};
use super::response::{ResponseError, ResponseStatus};
use crate::util::failure::Failure;
use crate::util::json::{to_raw, to_vec};

pub struct Ending {
    /// The Response, now `failed`.
    pub response: Vec<u8>,
    pub events: Vec<ResponseEvent>,
    /// The sequence number after the last of those.
    pub next_number: u64,
}

/// Ends the response of a run whose process died. `sent` has the JSON of its events, and is empty if it was not streamed.
pub fn end_abandoned_run(response: &[u8], sent: &[&[u8]], failure: &Failure) -> Ending {
    let (mut output, mut queue) = (Vec::new(), EventQueue::new(!sent.is_empty(), sent.len() as u64));
    for event in sent {
        apply(&mut output, &serde_json::from_slice(event).unwrap_or_default());
    }
    for (output_index, item) in output.iter_mut().enumerate().filter(|(_, item)| item["status"] == "in_progress") {
        item["status"] = if item["type"] == "web_search_call" { "failed" } else { "incomplete" }.into();
        queue.emit("response.output_item.done", None, || Payload::Item { output_index, item: to_raw(item) });
    }
    fail(response, output, failure, queue)
}

/// The last events for a reader whose run can no longer be read from the store.
pub fn end_unreadable_stream(response: &[u8], next_number: u64, failure: &Failure) -> Vec<ResponseEvent> {
    fail(response, Vec::new(), failure, EventQueue::new(true, next_number)).events
}

pub fn is_terminal_event(name: &[u8]) -> bool {
    matches!(name, b"response.completed" | b"response.incomplete" | b"response.failed")
}

fn fail(response: &[u8], output: Vec<Value>, failure: &Failure, mut queue: EventQueue) -> Ending {
    let mut response: Map<String, Value> = serde_json::from_slice(response).unwrap_or_default();
    response.insert("status".into(), json!(ResponseStatus::Failed));
    response.insert("error".into(), json!(ResponseError::from(failure)));
    response.insert("output".into(), output.into());
    queue.emit_terminal(ResponseStatus::Failed, Some(failure), to_raw(&response));
    Ending { response: to_vec(&response), events: queue.events, next_number: queue.next_number }
}

/// Replays one stored event on the output items.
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
