//! Reading a conversation's items, from only the turns that hold them.

use serde_json::value::RawValue;

use super::memory::MemoryBudget;
use super::storage::{Storage, not_found};
use crate::access::Caller;
use crate::store::Store;
use crate::transcript::{self, Record};
use crate::util::failure::Failure;
use crate::wire::{self, List, Paging};

/// A page of large items ends early, with `has_more`.
const MAX_PAGE_BYTES: usize = 16 << 20;

pub async fn list(
    storage: &Storage,
    caller: &Caller,
    budget: &MemoryBudget,
    id: &str,
    paging: &Paging,
) -> Result<List, Failure> {
    let (store, head) = (storage.store_for(caller, "conversation")?, storage.conversation(caller, id).await?.head);
    let Some(head) = head else { return wire::list(Vec::new(), paging) };
    let start = paging.after.as_deref().and_then(transcript::turn_of);
    // Turns point to their parents, so only the way forward needs their ids beforehand.
    let ids = if paging.newest_first && start.is_none() {
        vec![head]
    } else {
        store.chain_ids(&head, start.as_deref()).await?
    };
    let mut ids = ids.into_iter();
    let mut next = ids.next().filter(|first| paging.after.is_none() || Some(first) == start.as_ref());

    let (mut turns, mut items, mut bytes) = (Vec::new(), 0, 0);
    while let Some(turn) = next.take() {
        let size = store.turn_bytes(&turn).await?;
        budget.reserve(size).await?;
        let Some((records, parent)) = store.turn(&turn).await? else { break };
        let records = Vec::from_iter(records.all().map(|record| Record { entries: Vec::new(), ..record }));
        // The items of the first turn may all lie before `after`.
        if paging.after.is_none() || !turns.is_empty() {
            items += records.iter().filter(|record| record.item.is_some()).count();
            bytes += size;
        }
        turns.push(records);
        if items <= paging.limit && (bytes <= MAX_PAGE_BYTES || items < 2) {
            next = if paging.newest_first { parent } else { ids.next() };
        }
    }
    if paging.newest_first {
        turns.reverse();
    }
    // One item is held back, which shows that there are more.
    let limit = if bytes > MAX_PAGE_BYTES && items >= 2 { paging.limit.min(items - 1) } else { paging.limit };
    wire::list(turns.into_iter().flatten().collect(), &Paging { after: paging.after.clone(), limit, ..*paging })
}

pub async fn get(
    storage: &Storage,
    caller: &Caller,
    budget: &MemoryBudget,
    id: &str,
    item_id: &str,
) -> Result<Box<RawValue>, Failure> {
    let (store, head) = (storage.store_for(caller, "conversation")?, storage.conversation(caller, id).await?.head);
    let Some((head, turn)) = head.zip(transcript::turn_of(item_id)) else { return Err(not_found("Item", item_id)) };
    let records = records_in_chain(store, budget, &head, &turn).await?;
    records
        .into_iter()
        .find(|record| record.id == item_id)
        .and_then(|record| record.item)
        .ok_or_else(|| not_found("Item", item_id))
}

/// A turn's records, or none if it is not in the chain that ends at `head`.
async fn records_in_chain(
    store: &Store,
    budget: &MemoryBudget,
    head: &str,
    turn: &str,
) -> Result<Vec<Record>, Failure> {
    if store.chain_ids(head, Some(turn)).await?.first().is_none_or(|first| first != turn) {
        return Ok(Vec::new());
    }
    budget.reserve(store.turn_bytes(turn).await?).await?;
    Ok(store.turn(turn).await?.into_iter().flat_map(|(records, _)| records.all()).collect())
}
