//! How much input one request may come to, and how much all requests may hold together.
//!
//! A body is only the start: it can name stored turns, stored items and files. Each of those is charged before it is loaded.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use http::StatusCode;
use tokio::sync::watch;

use crate::util::failure::Failure;
use crate::util::json;

/// A request this small takes nothing from the pool, so large ones never hold it up.
pub const SMALL_REQUEST_BYTES: usize = 256 << 10;
/// A stored turn has its text twice, so this allows a conversation of about half as much. It grows with the limit on bodies.
const USUAL_LIMIT: usize = 36 << 20;
/// A new request waits while this many of the largest would not leave room for it.
const LARGEST_AT_ONCE: usize = 3;
const MAX_WAIT: Duration = Duration::from_secs(30);
/// Input is held in about this many copies, and parsed JSON in one. So the latter is charged at this fraction.
const COPIES: usize = 5;

/// The bytes that each large request holds, by its number. The oldest request comes first.
type Shares = BTreeMap<u64, usize>;

pub struct MemoryPool {
    request_limit: usize,
    shares: watch::Sender<Shares>,
    next_number: AtomicU64,
}

impl MemoryPool {
    pub fn new(max_body_bytes: usize) -> Self {
        let request_limit = USUAL_LIMIT.max(max_body_bytes / 5 * 9);
        Self { request_limit, shares: watch::Sender::default(), next_number: AtomicU64::new(0) }
    }

    pub fn new_budget(&self) -> MemoryBudget {
        let number = self.next_number.fetch_add(1, Relaxed);
        MemoryBudget { number, limit: self.request_limit, spent: AtomicUsize::new(0), shares: self.shares.clone() }
    }
}

/// One request's account. Dropping it gives its share back to the pool.
pub struct MemoryBudget {
    number: u64,
    limit: usize,
    spent: AtomicUsize,
    shares: watch::Sender<Shares>,
}

impl MemoryBudget {
    pub fn bytes_left(&self) -> usize {
        self.limit.saturating_sub(self.spent.load(Relaxed))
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
        let spent = self.spent.load(Relaxed).saturating_add(bytes);
        if spent > SMALL_REQUEST_BYTES && bytes > 0 {
            let mut changes = self.shares.subscribe();
            let waiting = async {
                while !self.take_share(spent.min(self.limit)) {
                    let _ = changes.changed().await;
                }
            };
            Box::pin(tokio::time::timeout(MAX_WAIT, waiting)).await.map_err(|_| busy())?;
        }
        self.spent.store(spent, Relaxed);
        Ok(())
    }

    /// Requests that hold a share and need more must not all wait for one another. So they have room that new ones
    /// cannot take, and the oldest of them never waits.
    fn take_share(&self, bytes: usize) -> bool {
        let mut is_granted = false;
        self.shares.send_if_modified(|shares| {
            let own = shares.get(&self.number);
            let others = shares.values().sum::<usize>() - own.unwrap_or(&0);
            let room = (LARGEST_AT_ONCE + usize::from(own.is_some())) * self.limit;
            is_granted = others + bytes <= room || shares.keys().next() == Some(&self.number);
            shares.extend(is_granted.then_some((self.number, bytes)));
            // Nothing was freed, so nobody needs waking.
            false
        });
        is_granted
    }

    /// Gives back bytes that are no longer held.
    pub fn refund(&self, bytes: usize) {
        let before = self.spent.load(Relaxed);
        let spent = before.saturating_sub(bytes);
        self.spent.store(spent, Relaxed);
        if before > SMALL_REQUEST_BYTES {
            self.shares.send_modify(|shares| {
                shares.remove(&self.number);
                shares.extend((spent > SMALL_REQUEST_BYTES).then_some((self.number, spent.min(self.limit))));
            });
        }
    }
}

impl Drop for MemoryBudget {
    fn drop(&mut self) {
        self.refund(usize::MAX);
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

    #[tokio::test(start_paused = true)]
    async fn requests_that_grow_in_steps_all_get_through_without_overfilling_the_pool() {
        let pool = MemoryPool::new(0);
        let request = async |_| {
            let budget = pool.new_budget();
            for _ in 0..12 {
                budget.charge(USUAL_LIMIT / 12).await.unwrap();
                assert!(pool.shares.borrow().values().sum::<usize>() <= (LARGEST_AT_ONCE + 2) * USUAL_LIMIT);
                tokio::task::yield_now().await;
            }
        };
        futures_util::future::join_all((0..50).map(request)).await;
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_request_holds_what_it_was_granted_and_no_more_than_its_limit(
            changes in prop::collection::vec((any::<bool>(), 0..USUAL_LIMIT / 2), 0..12),
        ) {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
            let (_entered, pool, mut granted) = (runtime.enter(), MemoryPool::new(0), 0usize);
            let budget = pool.new_budget();
            for (is_refund, bytes) in changes {
                if is_refund {
                    budget.refund(bytes);
                    granted = granted.saturating_sub(bytes);
                } else if budget.charge(bytes).now_or_never().unwrap().is_ok() {
                    granted += bytes;
                }
                prop_assert!(granted <= USUAL_LIMIT);
                let held = pool.shares.borrow().values().sum::<usize>();
                prop_assert_eq!(held, if granted > SMALL_REQUEST_BYTES { granted } else { 0 });
            }
        }
    }
}
