//! Our own records of the items that a client replays. They hold what the items do not show, such as a search's
//! results and the model's signed reasoning. They come from the store, or from a sealed item in the input.

use std::collections::{HashMap, HashSet};

use crate::access::Caller;
use crate::run::memory::MemoryBudget;
use crate::run::storage::{CallDigests, Storage};
use crate::store::Store;
use crate::transcript::{self, Assistant, Content, Entry, Record, ToolCall};
use crate::util::failure::Failure;
use crate::util::json;
use crate::wire::{InputItem, ItemKind};

/// How many earlier responses one request may draw items from.
const MAX_LOOKUPS: usize = 2000;
/// How much of them is read. A client that sends its whole history each time has all of it in every stored turn.
const MAX_READ_BYTES: usize = 512 << 20;

pub struct ReplayedRecords<'s> {
    /// By item id. A client's call is also there under its call id.
    records: HashMap<String, Record>,
    /// For each of the client's calls, the item ids of our own calls in the same response.
    hosted_calls: HashMap<String, Vec<String>>,
    /// The ids of the items that the input has, or that have been put back into it.
    present: HashSet<String>,
    /// Where to search for a call that comes with no item id.
    store: Option<&'s Store>,
    owner: &'s str,
    budget: &'s MemoryBudget,
    lookups: usize,
    read_bytes: usize,
    /// The turns that have been looked for.
    loaded: HashSet<String>,
    /// The digests for the calls after the user message at this position.
    digests: Option<(Option<usize>, CallDigests)>,
}

impl<'s> ReplayedRecords<'s> {
    /// References and approvals are always looked up. Replayed calls are too, if `searches_store` is set.
    pub async fn load(
        storage: &'s Storage,
        caller: &'s Caller,
        budget: &'s MemoryBudget,
        items: &[InputItem],
        searches_store: bool,
    ) -> Result<Self, Failure> {
        let store = storage.store_for(caller, "item_reference").ok();
        let mut replayed = Self {
            records: HashMap::new(),
            hosted_calls: HashMap::new(),
            present: items.iter().filter_map(|item| item.id.clone()).collect(),
            store: store.filter(|_| searches_store),
            owner: &caller.owner,
            budget,
            lookups: 0,
            read_bytes: 0,
            loaded: HashSet::new(),
            digests: None,
        };
        let turns: HashSet<_> =
            items.iter().filter_map(|item| transcript::turn_of(id_to_look_up(item, searches_store)?)).collect();
        if turns.len() > MAX_LOOKUPS {
            return Err(Failure::invalid(
                "input",
                format!("'input' draws on more than {MAX_LOOKUPS} earlier responses."),
            ));
        }
        if let Some(store) = store {
            for turn in items.iter().filter_map(|item| transcript::turn_of(id_to_look_up(item, false)?)) {
                if !replayed.add_turn(store, turn).await? {
                    let message =
                        format!("The responses that 'input' refers to hold more than {} MiB.", MAX_READ_BYTES >> 20);
                    return Err(Failure::too_large(message).param("input"));
                }
            }
            // A replayed call can do without its record, and the latest matter most.
            for turn in items.iter().rev().filter_map(|item| transcript::turn_of(id_to_look_up(item, searches_store)?))
            {
                replayed.add_turn(store, turn).await?;
            }
        }
        for item in items {
            // Content that we cannot open is ignored: it may be from another provider earlier in the conversation.
            if let ItemKind::Sealed(sealed) = &item.kind {
                replayed.add_output(storage.sealer.open(&caller.owner, sealed).unwrap_or_default());
            }
        }
        Ok(replayed)
    }

    pub fn get(&self, id: &str) -> Option<&Record> {
        self.records.get(id)
    }

    /// The entries for a client's call, with its signatures. Some clients drop our own calls of the same response,
    /// so those are put back in front of it. `question` is the latest user message, with its position.
    pub async fn client_call(
        &mut self,
        call: ToolCall,
        question: Option<(usize, &[Content])>,
    ) -> Result<Vec<Entry>, Failure> {
        self.budget.charge_values(call.arguments.as_bytes()).await?;
        if let Some(store) = self.store.filter(|_| self.record_of(&call).is_none() && self.lookups < MAX_LOOKUPS) {
            self.lookups += 1;
            let (position, content) = question.unzip();
            self.digests.take_if(|(known, _)| *known != position);
            let new_digests = || (position, CallDigests::new(self.owner, content.unwrap_or_default()));
            let digest = self.digests.get_or_insert_with(new_digests).1.of(&call);
            if let Some(turn) = store.turn_with_call(&digest).await? {
                self.add_turn(store, turn).await?;
            }
        }
        self.budget.charge(self.records.get(&call.id).map_or(0, json::size)).await?;
        let Some(own) = self.record_of(&call).map(|record| record.entries.clone()) else {
            return Ok(vec![Entry::Assistant(Assistant { calls: vec![call], ..Assistant::default() })]);
        };
        let dropped =
            self.hosted_calls.remove(&call.id).into_iter().flatten().filter(|id| self.present.insert(id.clone()));
        Ok(dropped
            .filter_map(|id| self.records.get(&id))
            .flat_map(|record| record.entries.clone())
            .chain(own)
            .collect())
    }

    /// Our record of a call, unless the client has changed the call.
    fn record_of(&self, call: &ToolCall) -> Option<&Record> {
        let digests = CallDigests::new("", &[]);
        let is_same = |own: &ToolCall| digests.of(own) == digests.of(call);
        self.records.get(&call.id).filter(|record| record.client_call().is_some_and(is_same))
    }

    /// Keeps a turn's output, and those of its input items that are asked for. False if too much has been read already.
    async fn add_turn(&mut self, store: &Store, id: String) -> Result<bool, Failure> {
        if !self.loaded.insert(id.clone()) {
            return Ok(true);
        }
        if self.read_bytes > MAX_READ_BYTES {
            return Ok(false);
        }
        let Some(bytes) = store.own_turn_bytes(self.owner, &id).await? else { return Ok(true) };
        self.read_bytes += bytes;
        self.budget.reserve(bytes).await?;
        let (mut turn, _) = store.turn(&id).await?.unwrap_or_default();
        turn.input.retain(|record| self.present.contains(&record.id));
        self.budget.refund(bytes);
        self.budget.charge(json::size(&turn)).await?;
        self.records.extend(turn.input.into_iter().map(|record| (record.id.clone(), record)));
        self.add_output(turn.output);
        Ok(true)
    }

    fn add_output(&mut self, output: Vec<Record>) {
        // A compaction stands for the calls before it.
        let first = output.iter().rposition(Record::is_checkpoint).unwrap_or(0);
        let hosted: Vec<_> =
            output[first..].iter().filter(|record| record.is_hosted_call()).map(|record| record.id.clone()).collect();
        for record in output {
            if let Some(call) = record.client_call() {
                self.hosted_calls.insert(call.id.clone(), hosted.clone());
                self.records.insert(call.id.clone(), record.clone());
            }
            self.records.entry(record.id.clone()).or_insert(record);
        }
    }
}

fn id_to_look_up(item: &InputItem, searches_store: bool) -> Option<&String> {
    match &item.kind {
        ItemKind::Reference | ItemKind::ApprovalRequest => item.id.as_ref(),
        ItemKind::ApprovalAnswer { request_id, .. } => Some(request_id),
        ItemKind::Hosted(_) | ItemKind::Call(_) | ItemKind::FoundTools(_) => {
            item.id.as_ref().filter(|_| searches_store)
        }
        _ => None,
    }
}
