//! The background runs of this process, and the streams that follow them.
//!
//! Everything that a follower sends comes from the store, so it works on any replica. This only spares it the polling.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct LiveRuns {
    by_id: Mutex<HashMap<String, Arc<Signals>>>,
    followers: TaskTracker,
}

#[derive(Default)]
pub struct Signals {
    /// From the run to its followers: it has stored more events, or has ended.
    pub stored: Notify,
    /// To the run: it has been cancelled or deleted, so it should renew its lease now and find that out.
    pub check_lease: Notify,
}

impl LiveRuns {
    fn all(&self) -> MutexGuard<'_, HashMap<String, Arc<Signals>>> {
        self.by_id.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn register(&self, id: &str) -> Arc<Signals> {
        self.all().entry(id.to_owned()).or_default().clone()
    }

    pub fn unregister(&self, id: &str) {
        self.all().remove(id).inspect(|signals| signals.stored.notify_waiters());
    }

    /// Tells a run that its stored row has changed.
    pub fn wake(&self, id: &str) {
        self.all().get(id).inspect(|signals| signals.check_lease.notify_one());
    }

    /// Returns when it is worth reading the run from the store again.
    pub async fn changed(&self, id: &str) {
        // A run on another replica never signals, so its followers poll.
        let signals = self.all().get(id).cloned().unwrap_or_default();
        let _ = tokio::time::timeout(POLL_INTERVAL, signals.stored.notified()).await;
    }

    /// A shutdown waits for the follower that holds this.
    pub fn track_follower(&self) -> TaskTrackerToken {
        self.followers.token()
    }

    pub async fn followers_ended(&self) {
        self.followers.close();
        self.followers.wait().await;
    }
}
