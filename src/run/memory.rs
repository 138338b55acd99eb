//! How much input one request may come to, and how much all requests may hold together.
//!
//! A body is only the start: it can name stored turns, stored items and files. Each of those is charged before it is loaded.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::util::failure::Failure;
use crate::util::json;

/// A request this small takes nothing from the pool, so large ones never hold it up.
pub const SMALL_REQUEST_BYTES: usize = 256 << 10;
/// A stored turn has its text twice, so this allows a conversation of about half as much. It grows with the limit on bodies.
const USUAL_LIMIT: usize = 36 << 20;
/// The pool has room for this many of the largest requests.
const LARGEST_AT_ONCE: usize = 3;
const MAX_WAIT: Duration = Duration::from_secs(30);
/// Input is held in about this many copies, and parsed JSON in one. So the latter is charged at this fraction.
const COPIES: usize = 5;

pub struct MemoryPool {
    request_limit: usize,
    /// One permit for each KiB.
    free: Arc<Semaphore>,
}

impl MemoryPool {
    pub fn new(max_body_bytes: usize) -> Self {
        let request_limit = USUAL_LIMIT.max(max_body_bytes / 5 * 9);
        Self { request_limit, free: Arc::new(Semaphore::new(LARGEST_AT_ONCE * (request_limit >> 10))) }
    }

    pub fn new_budget(&self) -> MemoryBudget {
        MemoryBudget { limit: self.request_limit, free: self.free.clone(), spent: Mutex::default() }
    }
}

/// One request's account. Dropping it gives its share back to the pool.
pub struct MemoryBudget {
    limit: usize,
    free: Arc<Semaphore>,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    bytes: usize,
    permit: Option<OwnedSemaphorePermit>,
}

impl MemoryBudget {
    fn spent(&self) -> MutexGuard<'_, Spent> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn bytes_left(&self) -> usize {
        self.limit.saturating_sub(self.spent().bytes)
    }

    /// Refuses bytes that would take the request past its limit, and otherwise waits until the pool has room for them.
    pub async fn charge(&self, bytes: usize) -> Result<(), Failure> {
        if bytes <= self.bytes_left() {
            return self.reserve(bytes).await;
        }
        Err(Failure::too_large(format!(
            "With its earlier turns, the items that it refers to and its files, the request comes to more than {} MiB. \
             Send less, or start a new conversation. The operator can raise FX_MAX_BODY_BYTES.",
            self.limit >> 20
        )))
    }

    /// Charges what this JSON will take once it is parsed.
    pub async fn charge_values(&self, json: &[u8]) -> Result<(), Failure> {
        self.charge(json::tree_bytes(json) / COPIES).await
    }

    /// Only waits for the pool. It is for reading what was stored, which no limit may forbid.
    pub async fn reserve(&self, bytes: usize) -> Result<(), Failure> {
        let missing = {
            let mut spent = self.spent();
            spent.bytes = spent.bytes.saturating_add(bytes);
            let held = spent.permit.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
            self.permits_for(spent.bytes).saturating_sub(held)
        };
        if missing == 0 {
            return Ok(());
        }
        let waiting = self.free.clone().acquire_many_owned(missing.try_into().unwrap_or(u32::MAX));
        let mut permit =
            Box::pin(tokio::time::timeout(MAX_WAIT, waiting)).await.ok().and_then(Result::ok).ok_or_else(busy)?;
        let mut spent = self.spent();
        spent.permit.take().into_iter().for_each(|held| permit.merge(held));
        spent.permit = Some(permit);
        Ok(())
    }

    /// Gives back bytes that were charged and then not needed.
    pub fn refund(&self, bytes: usize) {
        let mut spent = self.spent();
        spent.bytes = spent.bytes.saturating_sub(bytes);
        let needed = self.permits_for(spent.bytes);
        spent.permit.iter_mut().for_each(|held| drop(held.split(held.num_permits().saturating_sub(needed))));
    }

    fn permits_for(&self, bytes: usize) -> usize {
        bytes.min(self.limit).saturating_sub(SMALL_REQUEST_BYTES) >> 10
    }
}

fn busy() -> Failure {
    let message = format!("The server has had no room for another large request for {} s.", MAX_WAIT.as_secs());
    Failure::new(StatusCode::SERVICE_UNAVAILABLE, message).code("server_overloaded").retry_after(Duration::from_secs(5))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_large_request_waits_for_the_others_and_a_small_one_does_not() {
        let pool = MemoryPool::new(0);
        let mut holders = Vec::from_iter((0..LARGEST_AT_ONCE).map(|_| pool.new_budget()));
        for budget in &holders {
            budget.charge(USUAL_LIMIT).await.unwrap();
        }
        assert!(pool.new_budget().charge(USUAL_LIMIT).await.unwrap_err().has_code("server_overloaded"));
        pool.new_budget().charge(SMALL_REQUEST_BYTES).await.unwrap();
        holders.pop();
        pool.new_budget().charge(USUAL_LIMIT).await.unwrap();
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_request_holds_what_it_was_granted_and_no_more_than_its_limit(
            changes in prop::collection::vec((any::<bool>(), 0..USUAL_LIMIT / 2), 0..12),
        ) {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
            let (_entered, pool, mut granted) = (runtime.enter(), MemoryPool::new(0), 0usize);
            let (all, budget) = (pool.free.available_permits(), pool.new_budget());
            for (is_refund, bytes) in changes {
                if is_refund {
                    budget.refund(bytes);
                    granted = granted.saturating_sub(bytes);
                } else if budget.charge(bytes).now_or_never().unwrap().is_ok() {
                    granted += bytes;
                }
                prop_assert!(granted <= USUAL_LIMIT);
                prop_assert_eq!(all - pool.free.available_permits(), granted.saturating_sub(SMALL_REQUEST_BYTES) >> 10);
            }
        }
    }
}
