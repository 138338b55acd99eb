//! WebSocket mode: each text frame is one JSON object, which is a request or one of the usual events.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::event::ResponseEvent;
use super::request::{ResponseOptions, parse};
use crate::knowledge::BaseChoice;
use crate::util::failure::Failure;
use crate::util::json;
use crate::wire::error::{ErrorBody, ErrorDetail};
use crate::wire::field::{Field, parse_json};
use crate::wire::request::{Delivery, Request};
use crate::wire::schema::Tag;

/// What must be known of a client's frame before its turn comes. The rest is skipped, which takes no memory.
#[derive(Default, Deserialize)]
pub struct FrameHead {
    #[serde(rename = "type")]
    kind: Option<String>,
    /// The lane. Turns of one lane run in order.
    pub stream_id: Option<String>,
    pub previous_response_id: Option<String>,
}

impl FrameHead {
    /// A frame that cannot be read is refused in its turn, by `parse_frame`.
    pub fn of(frame: &[u8]) -> Self {
        let head: Self = serde_json::from_slice(frame).unwrap_or_default();
        let previous_response_id = head.previous_response_id.map(|id| id.trim().to_owned());
        Self { stream_id: head.stream_id.filter(|id| id.len() <= MAX_LANE_BYTES), previous_response_id, ..head }
    }

    /// Refuses a frame of another type, such as `response.steer`, without waiting for the turn that is under way.
    pub fn check_type(&self) -> Result<(), Failure> {
        match self.kind.as_deref() {
            None | Some(CREATE) => Ok(()),
            Some(other) => {
                Err(Field { value: &Value::Null, path: "type".into() }.unsupported(&format!("the frame '{other}'")))
            }
        }
    }
}

const CREATE: &str = "response.create";
const MAX_LANE_BYTES: usize = 512;

pub fn parse_frame(frame: &[u8], base: BaseChoice) -> Result<Request<ResponseOptions>, Failure> {
    let mut body = parse_json(frame)?;
    // It is implied, though some clients send it.
    body["stream"] = true.into();
    let root = Field::root(&body);
    root.word("type", &[CREATE])?.ok_or_else(|| root.missing("type"))?;
    root.name("stream_id")?;
    let mut request = parse(&body, base)?;
    if request.run.delivery != Delivery::Stream {
        return Err(Failure::invalid("background", "A background run cannot be started over a WebSocket."));
    }
    // Clients take an `error` frame for the end of a turn, and would take the next frame for the next turn's.
    request.writer_options.sends_error_event = false;
    Ok(request)
}

#[derive(Serialize)]
struct InLane<'a, T> {
    #[serde(flatten)]
    frame: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_id: Option<&'a str>,
}

/// A turn that was refused. The socket stays open.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename = "error")]
#[schemars(!tag, rename = "SocketError", transform = Tag("type", "error"))]
pub struct SocketError {
    /// The status that the request would have got over HTTP.
    status: u16,
    error: ErrorDetail,
}

pub fn event_frame(event: &ResponseEvent, stream_id: Option<&str>) -> String {
    json::to_string(&InLane { frame: event, stream_id })
}

pub fn error_frame(failure: &Failure, stream_id: Option<&str>) -> String {
    let frame = SocketError { status: failure.status.as_u16(), error: ErrorBody::from(failure).error };
    json::to_string(&InLane { frame, stream_id })
}
