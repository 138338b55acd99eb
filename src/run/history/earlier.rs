//! Loads the turns that a request follows, from the store or from its WebSocket's memory.

use http::StatusCode;

use crate::agent::Goal;
use crate::run::admission::Admitted;
use crate::run::memory::MemoryBudget;
use crate::run::storage::{Chain, SocketTurn, Storage};
use crate::store::{Store, StoredTurn, Via};
use crate::transcript::{Entry, Record};
use crate::util::failure::Failure;

const PARAM: &str = "previous_response_id";
/// A chain is read from its end until a checkpoint turns up, in batches that start at this size and grow.
const FIRST_BATCH_TURNS: u32 = 32;

pub async fn of_conversation(storage: &Storage, admitted: &Admitted, id: &str) -> Result<Chain, Failure> {
    let Admitted { caller, response_id, budget, goal, .. } = admitted;
    caller.reject_public_key("conversation")?;
    let (lock, parent) = match goal {
        // A count adds nothing, so it need not keep a run out.
        Goal::Count => (None, storage.conversation(caller, id).await?.head),
        _ => storage.lock_conversation(caller, id, response_id).await.map(|(lock, head)| (Some(lock), head))?,
    };
    let turns =
        load_turns(storage.store_for(caller, "conversation")?, parent.clone(), Via::Conversation, budget).await?;
    Ok(Chain { parent, turns, lock, kept: Vec::new() })
}

pub async fn of_socket(
    storage: &Storage,
    admitted: &Admitted,
    id: String,
    socket: &SocketTurn,
) -> Result<Chain, Failure> {
    let Some(earlier) = &socket.earlier else {
        // A client answers this error by sending its whole history, which works without a store too.
        storage.store_for(&admitted.caller, PARAM).map_err(|_| not_found(&id))?;
        return of_response(storage, admitted, id).await;
    };
    if admitted.is_stored {
        return Err(Failure::invalid("store", "The previous response was not stored, so this one cannot be."));
    }
    admitted.budget.charge(earlier.turns.iter().map(|turn| turn.bytes).sum()).await?;
    let stored = match earlier.stored_parent.clone() {
        Some(parent) => of_response(storage, admitted, parent).await?,
        None => Chain::default(),
    };
    Ok(Chain { kept: earlier.turns.clone(), ..stored })
}

pub async fn of_response(
    storage: &Storage,
    Admitted { caller, budget, .. }: &Admitted,
    id: String,
) -> Result<Chain, Failure> {
    let store = storage.store_for(caller, PARAM)?;
    let bytes = store.response_json_bytes(&caller.owner, &id).await?;
    budget.reserve(bytes).await?;
    let is_running = storage.find_response(caller, &id).await?.map(|previous| previous.is_running);
    budget.refund(bytes);
    if is_running.ok_or_else(|| not_found(&id))? {
        return Err(Failure::new(StatusCode::CONFLICT, "The previous response is still running.").param(PARAM));
    }
    let turns = load_turns(store, Some(id.clone()), Via::Response, budget).await?;
    Ok(Chain { turns, parent: Some(id), ..Chain::default() })
}

fn not_found(id: &str) -> Failure {
    Failure::invalid(PARAM, format!("Previous response with id '{id}' not found.")).code("previous_response_not_found")
}

async fn load_turns(
    store: &Store,
    mut last: Option<String>,
    via: Via,
    budget: &MemoryBudget,
) -> Result<Vec<StoredTurn>, Failure> {
    let (mut turns, mut size) = (Vec::new(), FIRST_BATCH_TURNS);
    while let Some(id) = last {
        budget.charge(store.chain_bytes(&id, size, budget.bytes_left()).await?).await?;
        let mut batch = store.chain(&id, size, via).await?;
        batch.iter_mut().for_each(|turn| turn.records.drop_items());
        for entry in batch.iter().flat_map(|turn| turn.records.entries()) {
            let Entry::Assistant(reply) = entry else { continue };
            for call in &reply.calls {
                budget.charge_values(call.arguments.as_bytes()).await?;
            }
        }
        let has_checkpoint = batch.iter().flat_map(|turn| turn.records.iter()).any(Record::is_checkpoint);
        last = batch.first().filter(|_| !has_checkpoint).and_then(|oldest| oldest.parent.clone());
        batch.append(&mut turns);
        (turns, size) = (batch, size.saturating_mul(4));
    }
    Ok(turns)
}
