//! What we still have of the items that a client replays: in the store, or sealed in the items.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Exchanges;
use crate::access::Caller;
use crate::store::{
    Record, Records, Store, {self},
};
use crate::transcript::{Assistant, Content, Entry, ToolCall};
use crate::util::failure::Failure;
use crate::util::ids;
use crate::wire::responses::{Input, InputItem};

/// Earlier responses that one request may draw items from.
const MAX_LOOKUPS: usize = 2000;

pub(super) struct Known<'e> {
    /// By item id, or for a sealed call by its call id.
    pub records: HashMap<String, Record>,
    /// For each call id, our own calls of the same response.
    companions: HashMap<String, Vec<String>>,
    /// The items that the input has, or that have been put back into it.
    present: HashSet<String>,
    store: Option<&'e Store>,
    owner: &'e str,
    lookups: usize,
}

/// Some upstreams number their calls from 0, so the call's id alone would not tell conversations apart.
pub(super) fn call_digest(owner: &str, question: &[Content], call: &ToolCall) -> String {
    let mut arguments = serde_json::from_str(&call.arguments).unwrap_or(Value::Null);
    arguments.sort_all_objects();
    ids::digest(serde_json::json!([owner, question, call.id, call.name, arguments]).to_string())
}

/// The call in a record that has a call and no result.
pub(super) fn clients_call(record: &Record) -> Option<&ToolCall> {
    if let [Entry::Assistant(reply)] = &record.entries[..] { reply.calls.first() } else { None }
}

impl Exchanges {
    /// With `may_look_up`, replayed calls are looked for in the store too.
    pub(super) async fn known<'e>(
        &'e self,
        caller: &'e Caller,
        items: &[InputItem],
        may_look_up: bool,
    ) -> Result<Known<'e>, Failure> {
        let store = self.store_for(caller, "item_reference").ok();
        let present = items.iter().filter_map(|item| item.id.clone()).collect();
        let mut known = Known {
            records: HashMap::new(),
            companions: HashMap::new(),
            present,
            store: store.filter(|_| may_look_up),
            owner: &caller.owner,
            lookups: 0,
        };
        let turns: HashSet<_> =
            items.iter().filter_map(|item| store::turn_of(id_to_look_up(item, may_look_up)?)).collect();
        if turns.len() > MAX_LOOKUPS {
            return Err(Failure::invalid(
                "input",
                format!("'input' draws on more than {MAX_LOOKUPS} earlier responses."),
            ));
        }
        for (store, turn) in turns.iter().filter_map(|turn| Some((store?, turn))) {
            known.add_turn(store.records(&caller.owner, turn).await?);
        }
        // Content that is not ours is dropped: it may be from another provider earlier in the conversation.
        for item in items {
            if let Input::Sealed(sealed) = &item.meaning {
                known.add_output(self.sealer.open(&caller.owner, sealed).unwrap_or_default());
            }
        }
        Ok(known)
    }
}

fn id_to_look_up(item: &InputItem, may_look_up: bool) -> Option<&String> {
    match &item.meaning {
        Input::Reference | Input::ApprovalRequest => item.id.as_ref(),
        Input::ApprovalAnswer { request_id, .. } => Some(request_id),
        Input::Hosted(_) | Input::Call(_) => item.id.as_ref().filter(|_| may_look_up),
        _ => None,
    }
}

impl Known<'_> {
    fn add_turn(&mut self, turn: Option<Records>) {
        let Records { input, output } = turn.unwrap_or_default();
        self.records.extend(input.into_iter().map(|record| (record.id.clone(), record)));
        self.add_output(output);
    }

    fn add_output(&mut self, output: Vec<Record>) {
        let ours: Vec<_> =
            output.iter().filter(|record| record.entries.len() > 1).map(|record| record.id.clone()).collect();
        for record in output {
            if let Some(call) = clients_call(&record) {
                self.companions.insert(call.id.clone(), ours.clone());
                self.records.insert(call.id.clone(), record.clone());
            }
            self.records.entry(record.id.clone()).or_insert(record);
        }
    }

    /// The entries for a client's call, with its signatures, after those of our own calls that the
    /// client has dropped. Some clients keep nothing of a response but its calls' ids.
    pub async fn call(&mut self, call: ToolCall, question: &[Content]) -> Result<Vec<Entry>, Failure> {
        if let Some(store) = self.store.filter(|_| self.own(&call).is_none() && self.lookups < MAX_LOOKUPS) {
            self.lookups += 1;
            self.add_turn(store.records_with_call(&call_digest(self.owner, question, &call)).await?);
        }
        let Some(own) = self.own(&call).map(|record| record.entries.clone()) else {
            return Ok(vec![Entry::Assistant(Assistant { calls: vec![call], ..Assistant::default() })]);
        };
        let dropped =
            self.companions.remove(&call.id).into_iter().flatten().filter(|id| self.present.insert(id.clone()));
        Ok(dropped
            .filter_map(|id| self.records.get(&id))
            .flat_map(|record| record.entries.clone())
            .chain(own)
            .collect())
    }

    /// Our record of a call, unless the client has changed the call.
    fn own(&self, call: &ToolCall) -> Option<&Record> {
        self.records.get(&call.id).filter(|record| {
            clients_call(record).is_some_and(|own| call_digest("", &[], own) == call_digest("", &[], call))
        })
    }
}
