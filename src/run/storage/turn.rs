//! A turn that is waiting to be committed.

use std::time::Duration;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::chain::Chain;
use super::lock::conversation_locked;
use crate::store::{NewTurn, Saved, Store};
use crate::transcript::{Content, Entry, Record, Records, ToolCall};
use crate::util::failure::Failure;
use crate::util::json;

pub struct PendingTurn {
    pub store: Store,
    pub id: String,
    pub records: Records,
    /// It can be read as a response. Otherwise it is reached only through its conversation.
    pub is_response: bool,
    /// The ids of the approvals that it spends. Their calls cannot run again, so the results are kept even if the run fails.
    pub approvals: Vec<String>,
    pub sender: Option<String>,
    owner: String,
    chain: Chain,
    retention: Option<Duration>,
}

impl PendingTurn {
    pub(super) fn new(store: Store, id: String, owner: String, chain: Chain, retention: Option<Duration>) -> Self {
        Self {
            store,
            id,
            records: Records::default(),
            is_response: false,
            approvals: Vec::new(),
            sender: None,
            owner,
            chain,
            retention,
        }
    }

    /// The row to store. `response` is the Response's JSON.
    pub fn row<'t>(&'t self, response: &'t [u8]) -> NewTurn<'t> {
        NewTurn {
            id: &self.id,
            owner: &self.owner,
            sender: self.sender.as_deref(),
            parent: self.chain.parent.as_deref(),
            records: &self.records,
            response: self.is_response.then_some(response),
            retention: self.retention,
            is_running: false,
            conversation: self.chain.lock.as_ref().map(|lock| lock.conversation()),
        }
    }

    /// Stores a turn that has ended, and makes it the latest of its conversation.
    pub async fn commit(&mut self, response: &[u8]) -> Result<(), Failure> {
        self.insert(response, false).await
    }

    /// Stores a background run that is about to start.
    pub async fn save_as_running(&mut self, response: &[u8]) -> Result<(), Failure> {
        self.insert(response, true).await
    }

    async fn insert(&mut self, response: &[u8], is_running: bool) -> Result<(), Failure> {
        loop {
            match self.store.save(&NewTurn { is_running, ..self.row(response) }).await? {
                Saved::Yes => {
                    self.index_client_calls().await;
                    return Ok(());
                }
                Saved::ClaimWasLost => return Err(conversation_locked()),
                Saved::ParentIsGone => self.skip_parent(),
            }
        }
    }

    /// The parent was erased during the run, so this turn follows the one before it. If the parent had only expired,
    /// and was not deleted, its text moves into this turn.
    fn skip_parent(&mut self) {
        let expired = self.chain.turns.pop().filter(|gone| gone.has_expired() && self.chain.lock.is_none());
        let kept = expired.map(|turn| Record {
            entries: turn.records.entries().cloned().collect(),
            tools: turn.records.iter().flat_map(|record| record.tools.clone()).collect(),
            ..Record::default()
        });
        self.records.input.splice(..0, kept);
        self.chain.parent = self.chain.turns.last().map(|turn| turn.id.clone());
    }

    /// Some clients replay only their own calls, with no item ids. This index leads from such a call back to the turn.
    ///
    /// The turn is stored without it, so a failure here is only logged.
    pub async fn index_client_calls(&self) {
        let mut calls = self.records.output.iter().filter_map(Record::client_call).peekable();
        if !self.is_response || calls.peek().is_none() {
            return;
        }
        let mut input = self.records.input.iter().flat_map(|record| &record.entries).rev();
        let question = input.find_map(|entry| if let Entry::User(content) = entry { Some(&content[..]) } else { None });
        let digests = CallDigests::new(&self.owner, question.unwrap_or_default());
        for digest in Vec::from_iter(calls.map(|call| digests.of(call))) {
            if let Err(error) = self.store.index_call(&digest, &self.id).await {
                return tracing::warn!("a response's calls could not be indexed: {error}");
            }
        }
    }

    /// Leaves the conversation as it was, and free for the next request.
    pub async fn leave_conversation(&mut self) {
        if let Some(lock) = self.chain.lock.take() {
            lock.release().await;
        }
    }
}

/// The keys in that index of the calls that follow one question. Some upstreams number their calls from 0, so a
/// call's id alone would not do.
///
/// A key is the digest of the JSON `[owner, question, id, name, arguments]`. Its start can be long, and is hashed once.
pub struct CallDigests(Sha256);

impl CallDigests {
    pub fn new(owner: &str, question: &[Content]) -> Self {
        let start = json::to_vec(&(owner, question));
        Self(Sha256::new_with_prefix(&start[..start.len() - 1]).chain_update(","))
    }

    pub fn of(&self, call: &ToolCall) -> String {
        let mut arguments = json::parse(&call.arguments).unwrap_or(Value::Null);
        arguments.sort_all_objects();
        hex::encode(self.0.clone().chain_update(&json::to_vec(&(&call.id, &call.name, arguments))[1..]).finalize())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_calls_key_is_the_one_that_stored_indexes_have() {
        let call =
            ToolCall { id: "1".into(), name: "f".into(), arguments: r#"{"b": 1, "a": 2}"#.into(), extra_content: None };
        let stored = crate::util::ids::digest(r#"["ann",[{"text":"Hi"}],"1","f",{"a":2,"b":1}]"#);
        assert_eq!(CallDigests::new("ann", &[Content::Text("Hi".into())]).of(&call), stored);
    }
}
