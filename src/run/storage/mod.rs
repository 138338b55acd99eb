//! Stored state as a caller may use it. `store` has the SQL; here are the rules of ownership, retention and locking.

mod chain;
mod live_runs;
mod lock;
mod sealer;
mod socket_memory;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use moka::policy::EvictionPolicy;
use tokio::sync::Semaphore;

pub use self::chain::Chain;
use self::live_runs::LiveRuns;
pub use self::live_runs::Signals;
pub use self::lock::ConversationLock;
pub use self::sealer::Sealer;
pub use self::socket_memory::{KeptTurn, SocketMemory, SocketTurn};
pub use self::turn::{CallDigests, PendingTurn};
use crate::access::Caller;
use crate::agent::Approved;
use crate::store::{Conversation, EventBatch, Store, StoredResponse};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::{Seal, responses, sse};

pub struct Storage {
    /// `None` with `FX_DATABASE_URL=none`.
    pub store: Option<Store>,
    pub live_runs: LiveRuns,
    pub(super) sealer: Sealer,
    retention: Option<Duration>,
    /// The bytes that all WebSockets together may still keep.
    sockets_bytes: Arc<Semaphore>,
    /// Used only without a store.
    spent_approvals: tokio::sync::Mutex<Cache<String, ()>>,
}

impl Storage {
    /// `secret` seals the state that clients carry for us.
    pub fn new(store: Option<Store>, secret: &str, retention: Option<Duration>) -> Self {
        let spent_approvals = Cache::builder().max_capacity(100_000).eviction_policy(EvictionPolicy::lru()).build();
        Self {
            store,
            live_runs: LiveRuns::default(),
            sealer: Sealer::new(secret),
            retention,
            sockets_bytes: Arc::new(Semaphore::new(socket_memory::MAX_SHARED_BYTES)),
            spent_approvals: spent_approvals.into(),
        }
    }

    pub fn new_socket_memory(&self) -> Arc<SocketMemory> {
        SocketMemory::new(self.sockets_bytes.clone())
    }

    pub(super) fn seal_for(self: &Arc<Self>, caller: &Caller) -> Seal {
        let (storage, owner) = (self.clone(), caller.owner.clone());
        Box::new(move |records| storage.sealer.seal(&owner, records))
    }

    /// The store, if the caller may use one. `param` is the request field that needs it, for the error.
    pub(super) fn store_for(&self, caller: &Caller, param: &str) -> Result<&Store, Failure> {
        let refuse = |why: &str| {
            Failure::invalid(param, format!("'{param}' needs stored responses, but {why}.")).code("store_disabled")
        };
        if caller.key_settings().is_some_and(|key| key.stores_nothing) {
            return Err(refuse("this key has store = false"));
        }
        self.store.as_ref().ok_or_else(|| refuse("this server stores nothing. Its operator can set FX_DATABASE_URL"))
    }

    pub(super) fn retention_for(&self, caller: &Caller) -> Option<Duration> {
        caller.key_settings().and_then(|key| key.retention).or(self.retention)
    }

    /// One of the caller's responses. The first to find a background run whose process has died marks it as failed.
    pub(super) async fn find_response(&self, caller: &Caller, id: &str) -> Result<Option<StoredResponse>, Failure> {
        let store = self.store_for(caller, "response_id")?;
        match store.response(&caller.owner, id).await? {
            Some(StoredResponse { json, lapsed_lease: Some(lease), .. }) => {
                Box::pin(fail_abandoned(store, id, lease, &json)).await?;
                Ok(store.response(&caller.owner, id).await?)
            }
            found => Ok(found),
        }
    }

    pub(super) async fn conversation(&self, caller: &Caller, id: &str) -> Result<Conversation, Failure> {
        let found = self.store_for(caller, "conversation")?.conversation(&caller.owner, id).await?;
        found.ok_or_else(|| not_found("Conversation", id).param("conversation"))
    }

    /// Locks a conversation for the turn `holder`. Also returns the id of its latest turn, if it has one.
    pub(super) async fn lock_conversation(
        &self,
        caller: &Caller,
        id: &str,
        holder: &str,
    ) -> Result<(ConversationLock, Option<String>), Failure> {
        let store = self.store_for(caller, "conversation")?;
        // The guard is made first, so that a caller who hangs up during the next query still releases the lock.
        let lock = ConversationLock::new(store.clone(), id.to_owned(), holder.to_owned());
        let is_ours = store.claim(&caller.owner, id, holder).await?;
        let head = self.conversation(caller, id).await?.head;
        if is_ours { Ok((lock, head)) } else { Err(lock::conversation_locked()) }
    }

    /// A turn that will follow `chain` once it is saved.
    pub(super) fn new_turn(&self, caller: &Caller, id: String, chain: Chain) -> Result<PendingTurn, Failure> {
        let store = self.store_for(caller, "store")?.clone();
        Ok(PendingTurn::new(store, id, caller.owner.clone(), chain, self.retention_for(caller)))
    }

    /// An approval lets its call run once, on whichever replica is first. If one has been used, none is spent.
    pub(super) async fn spend_approvals(&self, approved: &[Approved]) -> Result<(), Failure> {
        let ids = approved.iter().map(|approval| approval.id.clone());
        let used = match &self.store {
            Some(store) => store.spend_approvals(ids.collect()).await?,
            None => {
                let spent = self.spent_approvals.lock().await;
                let used = ids.clone().find(|id| spent.contains_key(id));
                for id in ids.filter(|_| used.is_none()) {
                    spent.insert(id, ()).await;
                }
                used
            }
        };
        let Some(id) = used else { return Ok(()) };
        let message = format!("The approval '{id}' has been used. Its call ran once, and does not run again.");
        Err(Failure::invalid("input", message))
    }
}

pub fn not_found(kind: &str, id: &str) -> Failure {
    Failure::not_found(format!("{kind} with id '{}' not found.", text::one_line(id, 100)))
}

async fn fail_abandoned(store: &Store, id: &str, lease: i64, response: &[u8]) -> Result<(), Failure> {
    let (mut sent, mut from) = (Vec::new(), 0);
    for (until, batch) in store.events(id, 0, i64::MAX).await? {
        sent.extend_from_slice(sse::frames_from(&batch, until.unsigned_abs(), from));
        from = until.unsigned_abs();
    }
    let failure = Failure::internal("The server that ran this response stopped before it was finished.");
    let ending = responses::end_abandoned_run(response, &Vec::from_iter(sse::payloads(&sent)), &failure);
    let last = EventBatch { frames: &sse::encode(&ending.events), until_number: ending.next_number };
    Ok(store.fail_abandoned(id, lease, ending.response, &last).await?)
}
