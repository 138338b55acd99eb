//! A turn that is waiting to be committed.

use std::time::Duration;

use serde_json::{Value, json};

use super::chain::Chain;
use super::lock::conversation_locked;
use crate::store::{NewTurn, Saved, Store};
use crate::transcript::{Content, Entry, Record, Records, ToolCall};
use crate::util::failure::Failure;
use crate::util::ids;

pub struct PendingTurn {
    pub store: Store,
    pub id: String,
    pub records: Records,
    /// It can be read as a response. Otherwise it is reached only through its conversation.
    pub is_response: bool,
    /// It runs calls that the client approved. They cannot run again, so their results are kept even if the run fails.
    pub has_approved_calls: bool,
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
            has_approved_calls: false,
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
                Saved::Yes => return self.index_client_calls().await,
                Saved::ClaimWasLost => return Err(conversation_locked()),
                Saved::ParentIsGone => self.skip_parent(),
            }
        }
    }

    /// The parent was erased during the run, so this turn follows the one before it. If the parent had only expired,
    /// and was not deleted, its text moves into this turn.
    fn skip_parent(&mut self) {
        let expired = self.chain.turns.pop().filter(|gone| gone.has_expired() && self.chain.lock.is_none());
        let kept =
            expired.map(|turn| Record { entries: turn.records.entries().cloned().collect(), ..Record::default() });
        self.records.input.splice(..0, kept);
        self.chain.parent = self.chain.turns.last().map(|turn| turn.id.clone());
    }

    /// Some clients replay only their own calls, with no item ids. This index leads from such a call back to the turn.
    pub async fn index_client_calls(&self) -> Result<(), Failure> {
        let calls: Vec<_> =
            self.records.output.iter().filter_map(Record::client_call).filter(|_| self.is_response).collect();
        let mut input = self.records.input.iter().flat_map(|record| &record.entries).rev();
        let question = input.find_map(|entry| if let Entry::User(content) = entry { Some(&content[..]) } else { None });
        for call in calls {
            self.store.index_call(&call_digest(&self.owner, question.unwrap_or_default(), call), &self.id).await?;
        }
        Ok(())
    }

    /// Leaves the conversation as it was, and free for the next request.
    pub async fn leave_conversation(&mut self) {
        if let Some(lock) = self.chain.lock.take() {
            lock.release().await;
        }
    }
}

/// A call's key in that index. Some upstreams number their calls from 0, so the call's id alone would not do.
pub fn call_digest(owner: &str, question: &[Content], call: &ToolCall) -> String {
    let mut arguments = serde_json::from_str(&call.arguments).unwrap_or(Value::Null);
    arguments.sort_all_objects();
    ids::digest(json!([owner, question, call.id, call.name, arguments]).to_string())
}
