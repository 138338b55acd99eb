//! Creating, reading and changing conversations, other than by a run.

use serde_json::Value;
use tokio::time::Instant;

use super::admission::prepare_in_time;
use super::attachments::Attachments;
use super::conversation_items;
use super::history::ItemResolver;
use super::memory::MemoryBudget;
use super::storage::{Chain, Storage, not_found};
use crate::access::Caller;
use crate::store::{self, Store};
use crate::transcript::{self, Record};
use crate::util::failure::Failure;
use crate::util::{ids, json};
use crate::wire::responses::ConversationObject;
use crate::wire::{self, InputItem, List, Paging};

fn store_for<'s>(storage: &'s Storage, caller: &Caller) -> Result<&'s Store, Failure> {
    storage.store_for(caller, "conversation")
}

pub async fn get(storage: &Storage, caller: &Caller, id: &str) -> Result<ConversationObject, Failure> {
    let found = storage.conversation(caller, id).await?;
    let metadata = serde_json::from_slice(&found.metadata).map_err(store::Error::from)?;
    Ok(ConversationObject { id: id.to_owned(), object: "conversation", created_at: found.created_at, metadata })
}

pub async fn create(
    storage: &Storage,
    attachments: &Attachments,
    caller: &Caller,
    budget: &MemoryBudget,
    metadata: &Value,
    items: Vec<InputItem>,
) -> Result<ConversationObject, Failure> {
    let store = store_for(storage, caller)?;
    caller.require_trusted("Making a conversation, which never asks the upstream,")?;
    attachments.models.verify_token(caller, None).await?;
    let (id, turn) = (ids::random("conv"), ids::random("resp"));
    let records = resolve(storage, attachments, caller, budget, items, &turn).await?;
    store.create_conversation(&caller.owner, &id, json::to_vec(metadata), storage.retention_for(caller)).await?;
    append(storage, caller, &id, turn, records).await?;
    get(storage, caller, &id).await
}

pub async fn set_metadata(
    storage: &Storage,
    caller: &Caller,
    id: &str,
    metadata: &Value,
) -> Result<ConversationObject, Failure> {
    store_for(storage, caller)?.set_metadata(&caller.owner, id, json::to_vec(metadata)).await?;
    get(storage, caller, id).await
}

pub async fn delete(storage: &Storage, caller: &Caller, id: &str) -> Result<(), Failure> {
    let was_there = store_for(storage, caller)?.delete_conversation(&caller.owner, id).await?;
    if was_there { Ok(()) } else { Err(not_found("Conversation", id)) }
}

/// Returns the items as they were stored.
pub async fn add_items(
    storage: &Storage,
    attachments: &Attachments,
    caller: &Caller,
    budget: &MemoryBudget,
    id: &str,
    items: Vec<InputItem>,
) -> Result<List, Failure> {
    // No file is read for a conversation that does not exist.
    storage.conversation(caller, id).await?;
    let turn = ids::random("resp");
    let records = resolve(storage, attachments, caller, budget, items, &turn).await?;
    let listed =
        records.iter().map(|record| Record { id: record.id.clone(), item: record.item.clone(), ..Record::default() });
    let list = wire::list(listed.collect(), &Paging { after: None, limit: usize::MAX, newest_first: false })?;
    append(storage, caller, id, turn, records).await?;
    Ok(list)
}

pub async fn delete_item(
    storage: &Storage,
    caller: &Caller,
    budget: &MemoryBudget,
    id: &str,
    item_id: &str,
) -> Result<ConversationObject, Failure> {
    conversation_items::get(storage, caller, budget, id, item_id).await?;
    let turn = transcript::turn_of(item_id).ok_or_else(|| not_found("Item", item_id))?;
    let (lock, _) = storage.lock_conversation(caller, id, &ids::random("edit")).await?;
    store_for(storage, caller)?.remove_item(&turn, item_id).await?;
    lock.release().await;
    get(storage, caller, id).await
}

async fn resolve(
    storage: &Storage,
    attachments: &Attachments,
    caller: &Caller,
    budget: &MemoryBudget,
    items: Vec<InputItem>,
    turn: &str,
) -> Result<Vec<Record>, Failure> {
    let resolver = ItemResolver { storage, attachments, caller, budget, model_name: None, searches_store: true };
    Ok(prepare_in_time(Instant::now(), attachments.max_time, resolver.resolve(items, turn)).await?.0)
}

/// Adds the records as a turn that has no response.
async fn append(
    storage: &Storage,
    caller: &Caller,
    id: &str,
    turn_id: String,
    records: Vec<Record>,
) -> Result<(), Failure> {
    if records.is_empty() {
        return Ok(());
    }
    let (lock, parent) = storage.lock_conversation(caller, id, &turn_id).await?;
    let mut turn = storage.new_turn(caller, turn_id, Chain { parent, lock: Some(lock), ..Chain::default() })?;
    turn.records.input = records;
    turn.commit(&[]).await
}
