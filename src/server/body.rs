//! Reads a request's body, within limits on its size and on how slowly it arrives.

use std::time::Duration;

use axum::body::{BodyDataStream, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use futures_util::StreamExt;
use http::StatusCode;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::state::AppState;
use crate::access::Caller;
use crate::run::{self, MemoryBudget, SMALL_REQUEST_BYTES};
use crate::util::failure::Failure;
use crate::wire::{self, parse_json};

/// A body gets this long, and another second for each of these that arrives.
const GRACE: Duration = Duration::from_secs(20);
const BYTES_A_SECOND: u64 = 16 << 10;

/// A JSON object, whatever the content type says, and the budget that it was charged to. No body is an empty object.
pub struct JsonBody(pub Value, pub MemoryBudget);

impl FromRequest<AppState> for JsonBody {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &AppState) -> Result<Self, Failure> {
        let (mut head, body) = request.into_parts();
        let (caller, budget) = (head.extensions.remove::<Caller>(), state.services.memory.new_budget());
        let mut chunks = body.into_data_stream();
        let bytes = receive(&mut chunks, state, caller.as_ref(), &budget).await.inspect_err(|_| discard(chunks))?;
        if bytes.is_empty() {
            return Ok(Self(Value::Object(Default::default()), budget));
        }
        wire::check_values(&bytes)?;
        budget.charge_values(&bytes).await?;
        if bytes.len() <= SMALL_REQUEST_BYTES {
            return Ok(Self(parse_json(&bytes)?, budget));
        }
        let parsed = state.services.workers.in_thread(move || parse_json(&bytes)).await;
        Ok(Self(parsed.map_err(|error| Failure::internal(error.to_string()))??, budget))
    }
}

async fn receive(
    chunks: &mut BodyDataStream,
    state: &AppState,
    caller: Option<&Caller>,
    budget: &MemoryBudget,
) -> Result<Vec<u8>, Failure> {
    let (max, setting) = size_limit(state, caller);
    let too_large = || Failure::too_large(format!("The request body is larger than {max} bytes ({setting})."));
    let declared = HttpBody::size_hint(chunks).exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    let expected = Some(declared.unwrap_or(max)).filter(|length| *length <= max).ok_or_else(too_large)?;

    let mut bytes = Vec::new();
    if read_up_to(SMALL_REQUEST_BYTES.min(max), chunks, &mut bytes).await? {
        return budget.charge(bytes.len()).await.map(|()| bytes);
    }
    if let Some(caller) = caller {
        Box::pin(run::screen_caller(&state.services, caller)).await?;
    }
    // All of it is charged at once. Uploads that each held a part could wait for one another for ever.
    budget.charge(expected).await?;
    bytes.reserve_exact(declared.unwrap_or(0).saturating_sub(bytes.len()));
    if !read_up_to(max, chunks, &mut bytes).await? {
        return Err(too_large());
    }
    budget.refund(expected.saturating_sub(bytes.len()));
    Ok(bytes)
}

/// The limit in bytes, and its name.
pub fn size_limit(state: &AppState, caller: Option<&Caller>) -> (usize, &'static str) {
    // Fields that never reach the model are still stored. An escaped character takes up to 12 bytes.
    let public = caller.and_then(Caller::public_limits).map(|limits| 4096 + 12 * limits.max_input_chars);
    match public.filter(|own| *own < state.max_body_bytes) {
        Some(own) => (own, "this key's limit"),
        None => (state.max_body_bytes, "FX_MAX_BODY_BYTES"),
    }
}

/// Returns true at the end of the body, and false once there are more than `max` bytes.
async fn read_up_to(max: usize, chunks: &mut BodyDataStream, bytes: &mut Vec<u8>) -> Result<bool, Failure> {
    let mut pace = Pace::start();
    while bytes.len() <= max {
        match pace.next(chunks).await? {
            Some(chunk) => bytes.extend_from_slice(&chunk),
            None => return Ok(true),
        }
    }
    Ok(false)
}

/// Refuses a body that arrives too slowly.
pub struct Pace {
    began: Instant,
    bytes: u64,
}

impl Pace {
    pub fn start() -> Self {
        Self { began: Instant::now(), bytes: 0 }
    }

    pub async fn next(&mut self, chunks: &mut BodyDataStream) -> Result<Option<Bytes>, Failure> {
        let earned = self.began + Duration::from_secs(self.bytes / BYTES_A_SECOND);
        let next = timeout_at(earned.min(Instant::now()) + GRACE, chunks.next()).await;
        let next =
            next.map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "The request body arrived too slowly."))?;
        let chunk =
            next.transpose().map_err(|_| Failure::new(StatusCode::BAD_REQUEST, "The request body broke off."))?;
        self.bytes += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        Ok(chunk)
    }
}

/// Reads and drops the rest of a refused body. Otherwise a client that is still sending sees a reset, and not our error.
pub fn discard(rest: BodyDataStream) {
    let reading = rest.take_while(|chunk| std::future::ready(chunk.is_ok())).count();
    tokio::spawn(tokio::time::timeout(Duration::from_secs(5), reading));
}
