//! A turn that is waiting to be committed, and its claim on a conversation.

use std::collections::HashSet;
use std::time::Duration;

use http::StatusCode;
use tokio_util::task::AbortOnDropHandle;

use super::Exchanges;
use super::known::{call_digest, clients_call};
use crate::access::Caller;
use crate::store::{LEASE, NewTurn, Record, Records, Saved, Store, StoredTurn};
use crate::transcript::{Entry, Part, ToolResult};
use crate::util::failure::Failure;

/// What a turn follows.
#[derive(Default)]
pub(super) struct Past {
    pub parent: Option<String>,
    pub turns: Vec<StoredTurn>,
    pub claim: Option<Claim>,
}

impl Past {
    /// A deleted turn may have held the call for a later turn's result, or the result for an earlier turn's call.
    pub fn entries(&self) -> Vec<Entry> {
        let (mut entries, mut called, mut unanswered) = (Vec::new(), HashSet::new(), Vec::new());
        for turn in &self.turns {
            if turn.is_deleted {
                let deleted =
                    |id| Entry::ToolResult(ToolResult::new(id, vec![Part::Note("The result was deleted.".into())]));
                entries.extend(unanswered.iter().cloned().map(deleted));
            }
            unanswered.clear();
            for entry in entries_of(turn) {
                match &entry {
                    Entry::Assistant(reply) => {
                        called.extend(reply.calls.iter().map(|call| call.id.clone()));
                        unanswered.extend(reply.calls.iter().map(|call| call.id.clone()));
                    }
                    Entry::ToolResult(result) if !called.contains(&result.call_id) => continue,
                    Entry::ToolResult(result) => unanswered.retain(|id| *id != result.call_id),
                    _ => {}
                }
                entries.push(entry);
            }
        }
        entries
    }

    pub fn has_deleted_turn(&self) -> bool {
        self.turns.iter().any(|turn| turn.is_deleted)
    }
}

fn entries_of(turn: &StoredTurn) -> impl Iterator<Item = Entry> {
    turn.records.input.iter().chain(&turn.records.output).flat_map(|record| record.entries.iter().cloned())
}

pub(super) struct Turn {
    pub store: Store,
    pub id: String,
    pub records: Records,
    owner: String,
    past: Past,
    /// It can be read as a response, not only through its conversation.
    is_response: bool,
    retention: Option<Duration>,
}

impl Exchanges {
    pub(super) fn turn(
        &self,
        caller: &Caller,
        id: String,
        past: Past,
        input: Vec<Record>,
        is_response: bool,
    ) -> Result<Turn, Failure> {
        let (store, retention) = (self.store_for(caller, "store")?.clone(), self.retention_for(caller));
        Ok(Turn {
            store,
            id,
            records: Records { input, output: Vec::new() },
            owner: caller.owner.clone(),
            past,
            is_response,
            retention,
        })
    }

    /// The claim, and the conversation's head as it is once claimed.
    pub(super) async fn claim(
        &self,
        caller: &Caller,
        conversation: &str,
        holder: &str,
    ) -> Result<(Claim, Option<String>), Failure> {
        let store = self.store_for(caller, "conversation")?;
        // Made first, so that a caller who leaves during the claim still gives it up.
        let claim = Claim::new(store.clone(), conversation.to_owned(), holder.to_owned());
        let is_ours = store.claim(&caller.owner, conversation, holder).await?;
        let head = self.conversation(caller, conversation).await?.head;
        if !is_ours {
            return Err(busy());
        }
        Ok((claim, head))
    }
}

fn busy() -> Failure {
    Failure::new(StatusCode::CONFLICT, "Another request is adding to this conversation. Try again when it has ended.")
        .param("conversation")
        .code("conversation_locked")
}

impl Turn {
    pub fn as_new<'t>(&'t self, response: &'t [u8], is_running: bool) -> NewTurn<'t> {
        NewTurn {
            id: &self.id,
            owner: &self.owner,
            parent: self.past.parent.as_deref(),
            records: &self.records,
            response: self.is_response.then_some(response),
            retention: self.retention,
            is_running,
            conversation: self.past.claim.as_ref().map(|claim| claim.conversation.as_str()),
        }
    }

    pub async fn save(&mut self, response: &[u8], is_running: bool) -> Result<(), Failure> {
        let mut saved = self.store.save(&self.as_new(response, is_running)).await?;
        while saved == Saved::ParentIsGone {
            // It went while this run was on. The chain goes on without it, and keeps its text only if it had just expired.
            let expired = self.past.turns.pop().filter(|gone| gone.has_expired() && self.past.claim.is_none());
            self.records
                .input
                .splice(..0, expired.map(|turn| Record { entries: entries_of(&turn).collect(), ..Record::default() }));
            self.past.parent = self.past.turns.last().map(|turn| turn.id.clone());
            saved = self.store.save(&self.as_new(response, is_running)).await?;
        }
        if saved == Saved::Yes { self.index_calls().await } else { Err(busy()) }
    }

    /// Lets a client that replays only its own calls find our results and signatures again.
    pub async fn index_calls(&self) -> Result<(), Failure> {
        let calls: Vec<_> = self.records.output.iter().filter_map(clients_call).filter(|_| self.is_response).collect();
        let mut said = self.records.input.iter().flat_map(|record| &record.entries).rev();
        let question = said
            .find_map(|entry| if let Entry::User(content) = entry { Some(&content[..]) } else { None })
            .unwrap_or_default();
        for call in calls {
            self.store.index_call(&call_digest(&self.owner, question, call), &self.id).await?;
        }
        Ok(())
    }

    /// Leaves the conversation as it was, and free for the next request.
    pub async fn leave_conversation(&mut self) {
        if let Some(claim) = self.past.claim.take() {
            claim.release().await;
        }
    }
}

/// The right to extend a conversation. It is renewed while it exists, and lapses if the process dies.
pub(super) struct Claim {
    store: Store,
    conversation: String,
    holder: String,
    is_released: bool,
    _renewal: AbortOnDropHandle<()>,
}

impl Claim {
    fn new(store: Store, conversation: String, holder: String) -> Self {
        let own = (store.clone(), conversation.clone(), holder.clone());
        let renew = async move {
            loop {
                tokio::time::sleep(LEASE / 4).await;
                let _ = own.0.extend_claim(&own.1, &own.2, LEASE).await;
            }
        };
        Self { store, conversation, holder, is_released: false, _renewal: AbortOnDropHandle::new(tokio::spawn(renew)) }
    }

    pub async fn release(mut self) {
        self.is_released = self.store.extend_claim(&self.conversation, &self.holder, Duration::ZERO).await.is_ok();
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let (store, conversation, holder) =
            (self.store.clone(), std::mem::take(&mut self.conversation), std::mem::take(&mut self.holder));
        if let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| !self.is_released) {
            runtime.spawn(async move { store.extend_claim(&conversation, &holder, Duration::ZERO).await });
        }
    }
}
