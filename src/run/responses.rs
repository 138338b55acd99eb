//! Reading, streaming again, cancelling and deleting stored responses.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use serde_json::Value;
use tokio::time::Instant;

use super::background::BackgroundResponse;
use super::memory::MemoryBudget;
use super::storage::{Storage, not_found};
use crate::access::Caller;
use crate::store::StoredResponse;
use crate::store::questions::Feedback;
use crate::util::failure::Failure;
use crate::wire::{self, List, Paging};

const CANCEL_WAIT: Duration = Duration::from_secs(25);

/// Waits until there is room for a stored Response, which repeats its request's instructions and tools.
pub async fn reserve(storage: &Storage, caller: &Caller, budget: &MemoryBudget, id: &str) -> Result<(), Failure> {
    budget.reserve(storage.store_for(caller, "response_id")?.response_json_bytes(&caller.owner, id).await?).await
}

pub async fn get(storage: &Storage, caller: &Caller, id: &str) -> Result<StoredResponse, Failure> {
    storage.find_response(caller, id).await?.ok_or_else(|| not_found("Response", id))
}

/// A background response's SSE frames, from sequence number `from`.
pub async fn resume(
    storage: Arc<Storage>,
    caller: Caller,
    id: String,
    from: u64,
) -> Result<BoxStream<'static, Bytes>, Failure> {
    let json = get(&storage, &caller, &id).await?.json;
    if storage.store_for(&caller, "stream")?.events(&id, 0, 1).await?.is_empty() {
        let message = "Only a response that was created with both 'background' and 'stream' can be streamed again.";
        return Err(Failure::invalid("stream", message));
    }
    Ok(BackgroundResponse { caller, id, json }.follow(storage, from))
}

/// Waits for the run to stop, so that the Response that is returned is the final one.
pub async fn cancel(storage: &Storage, caller: &Caller, id: &str) -> Result<StoredResponse, Failure> {
    let mut response = get(storage, caller, id).await?;
    if !serde_json::from_slice::<Value>(&response.json).is_ok_and(|response| response["background"] == true) {
        let message = "Only a background response can be cancelled. Any other stops when its connection is closed.";
        return Err(Failure::invalid("response_id", message));
    }
    storage.store_for(caller, "response_id")?.ask_to_cancel(id).await?;
    storage.live_runs.wake(id);
    let began = Instant::now();
    while response.is_running && began.elapsed() < CANCEL_WAIT {
        storage.live_runs.changed(id).await;
        response = get(storage, caller, id).await?;
    }
    Ok(response)
}

pub async fn delete(storage: &Storage, caller: &Caller, id: &str) -> Result<(), Failure> {
    if !storage.store_for(caller, "response_id")?.delete_response(&caller.owner, id).await? {
        return Err(not_found("Response", id));
    }
    storage.live_runs.wake(id);
    Ok(())
}

pub async fn save_feedback(storage: &Storage, caller: &Caller, id: &str, feedback: &Feedback) -> Result<(), Failure> {
    // A key that stores no responses can still record its questions.
    let recording = storage.store.as_ref().filter(|_| caller.key_settings().is_some_and(|key| key.records_questions));
    let store = recording.map_or_else(|| storage.store_for(caller, "response_id"), Ok)?;
    if store.save_feedback(&caller.owner, id, feedback).await? { Ok(()) } else { Err(not_found("Response", id)) }
}

pub async fn input_items(
    storage: &Storage,
    caller: &Caller,
    budget: &MemoryBudget,
    id: &str,
    paging: &Paging,
) -> Result<List, Failure> {
    let store = storage.store_for(caller, "response_id")?;
    budget.reserve(store.response_bytes(&caller.owner, id).await?.ok_or_else(|| not_found("Response", id))?).await?;
    wire::list(store.turn(id).await?.ok_or_else(|| not_found("Response", id))?.0.input, paging)
}
