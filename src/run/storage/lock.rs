//! The lock on a conversation, which lets one request at a time add to it.

use std::time::Duration;

use http::StatusCode;
use tokio_util::task::AbortOnDropHandle;

use crate::store::{LEASE, RENEWAL_INTERVAL, Store};
use crate::util::failure::Failure;

/// The lock is a lease in the database. It is renewed while this exists, and lapses if the process dies.
pub struct ConversationLock {
    lease: Lease,
    is_released: bool,
    _renewal: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Lease {
    store: Store,
    conversation: String,
    holder: String,
}

impl Lease {
    async fn extend(&self, time: Duration) -> bool {
        self.store.extend_claim(&self.conversation, &self.holder, time).await.is_ok()
    }
}

impl ConversationLock {
    pub(super) fn new(store: Store, conversation: String, holder: String) -> Self {
        let lease = Lease { store, conversation, holder };
        let renewed = lease.clone();
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(2 * RENEWAL_INTERVAL).await;
                renewed.extend(LEASE).await;
            }
        });
        Self { lease, is_released: false, _renewal: AbortOnDropHandle::new(renewal) }
    }

    pub fn conversation(&self) -> &str {
        &self.lease.conversation
    }

    /// Unlike dropping the lock, this returns only once the next request can take it.
    pub async fn release(mut self) {
        self.is_released = self.lease.extend(Duration::ZERO).await;
    }
}

impl Drop for ConversationLock {
    fn drop(&mut self) {
        if let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| !self.is_released) {
            let lease = self.lease.clone();
            runtime.spawn(async move { lease.extend(Duration::ZERO).await });
        }
    }
}

pub fn conversation_locked() -> Failure {
    Failure::new(StatusCode::CONFLICT, "Another request is adding to this conversation. Try again when it has ended.")
        .param("conversation")
        .code("conversation_locked")
}
