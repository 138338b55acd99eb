//! Stage 2: the transcript that the model will see, from the stored turns and the request's own items.

mod approvals;
mod items;
mod recall;
mod replayed;

use http::StatusCode;

pub use self::items::ItemResolver;
use super::admission::Admitted;
use super::attachments::Attachments;
use super::memory::MemoryBudget;
use super::storage::{Chain, PendingTurn, Storage};
use crate::agent::Approved;
use crate::store::{Store, StoredTurn, Via};
use crate::transcript::{self, Entry, Record};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::TurnInput;

pub struct History {
    pub transcript: Vec<Entry>,
    /// The MCP calls that this request approves.
    pub approved: Vec<Approved>,
    /// A deleted turn may have held private text, which the later turns may repeat.
    pub has_deleted_turn: bool,
}

/// Also returns the turn to commit at the end, unless nothing of this request is stored.
pub async fn load_history(
    storage: &Storage,
    attachments: &Attachments,
    admitted: &Admitted,
    input: TurnInput,
) -> Result<(History, Option<Box<PendingTurn>>), Failure> {
    let Admitted { response_id, caller, model_name, is_stored, budget, .. } = admitted;
    let chain = match (input.previous_response_id, input.conversation) {
        (_, Some(id)) => Box::pin(conversation_chain(storage, admitted, &id)).await?,
        (Some(id), None) => Box::pin(response_chain(storage, admitted, id)).await?,
        (None, None) => Chain::default(),
    };
    let resolver =
        ItemResolver { storage, attachments, caller, budget, model_name: Some(model_name), searches_store: *is_stored };
    let (records, approved) = Box::pin(admitted.in_time(resolver.resolve(input.items, response_id))).await?;
    let transcript = assemble(chain.entries(), &records).map_err(|failure| failure.param(input.param))?;
    approvals::check_calls_exist(&transcript, &approved)?;

    let history = History { transcript, approved, has_deleted_turn: chain.has_deleted_turn() };
    if !is_stored && chain.lock.is_none() {
        return Ok((history, None));
    }
    let mut turn = Box::new(storage.new_turn(caller, response_id.clone(), chain)?);
    turn.records.input = records;
    turn.is_response = *is_stored;
    turn.approvals = history.approved.iter().map(|approval| approval.id.clone()).collect();
    Ok((history, Some(turn)))
}

async fn conversation_chain(storage: &Storage, admitted: &Admitted, id: &str) -> Result<Chain, Failure> {
    let Admitted { caller, response_id, budget, .. } = admitted;
    caller.reject_public_key("conversation")?;
    let (lock, parent) = storage.lock_conversation(caller, id, response_id).await?;
    let turns = match &parent {
        Some(parent) => {
            load_turns(storage.store_for(caller, "conversation")?, parent, Via::Conversation, budget).await?
        }
        None => Vec::new(),
    };
    Ok(Chain { parent, turns, lock: Some(lock) })
}

async fn response_chain(
    storage: &Storage,
    Admitted { caller, budget, .. }: &Admitted,
    id: String,
) -> Result<Chain, Failure> {
    const PARAM: &str = "previous_response_id";
    let store = storage.store_for(caller, PARAM)?;
    let bytes = store.response_json_bytes(&caller.owner, &id).await?;
    budget.reserve(bytes).await?;
    let is_running = storage.find_response(caller, &id).await?.map(|previous| previous.is_running);
    budget.refund(bytes);
    let Some(is_running) = is_running else {
        let message = format!("Previous response with id '{id}' not found.");
        return Err(Failure::invalid(PARAM, message).code("previous_response_not_found"));
    };
    if is_running {
        return Err(Failure::new(StatusCode::CONFLICT, "The previous response is still running.").param(PARAM));
    }
    Ok(Chain { turns: load_turns(store, &id, Via::Response, budget).await?, parent: Some(id), lock: None })
}

async fn load_turns(store: &Store, last: &str, via: Via, budget: &MemoryBudget) -> Result<Vec<StoredTurn>, Failure> {
    budget.charge(store.chain_bytes(last, budget.bytes_left()).await?).await?;
    let mut turns = store.chain(last, via).await?;
    // A run needs only the entries, and keeps the turns until it ends.
    let records = turns.iter_mut().flat_map(|turn| turn.records.input.iter_mut().chain(&mut turn.records.output));
    records.for_each(|record| record.item = None);
    for entry in turns.iter().flat_map(|turn| turn.records.entries()) {
        let Entry::Assistant(reply) = entry else { continue };
        for call in &reply.calls {
            budget.charge_values(call.arguments.as_bytes()).await?;
        }
    }
    Ok(turns)
}

fn assemble(mut entries: Vec<Entry>, input: &[Record]) -> Result<Vec<Entry>, Failure> {
    entries.extend(input.iter().flat_map(|record| record.entries.iter().cloned()));
    match transcript::assemble(entries) {
        Err(orphan) => Err(Failure::invalid("input", text::one_line(&orphan.to_string(), 300))),
        Ok(entries) if entries.is_empty() => Err(Failure::invalid("input", "'input' holds no message.")),
        Ok(entries) => Ok(entries),
    }
}
