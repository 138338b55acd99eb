//! How many runs there may be at once, and draining them for a shutdown.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::access::{Caller, OpenRun};
use crate::util::failure::Failure;

pub struct Capacity {
    max_runs: usize,
    slots: Arc<Semaphore>,
    /// Cancelled when a shutdown begins.
    draining: CancellationToken,
    /// Cancelled when the time for draining is up.
    aborted: CancellationToken,
}

/// One run's place among those of the server, and among those of its key. Dropping it frees both.
pub struct RunPermit {
    _server: OwnedSemaphorePermit,
    _key: Option<OpenRun>,
}

impl Capacity {
    pub fn new(max_runs: usize) -> Self {
        let slots = Arc::new(Semaphore::new(max_runs));
        Self { max_runs, slots, draining: CancellationToken::new(), aborted: CancellationToken::new() }
    }

    /// It never waits: a server or a key that is full refuses the run.
    pub fn acquire(&self, caller: &Caller) -> Result<RunPermit, Failure> {
        if self.is_draining() {
            return Err(shutting_down());
        }
        let overloaded = |_| {
            let message = "The server has all the runs that it takes (FX_MAX_CONCURRENT_RUNS).";
            Failure::new(StatusCode::SERVICE_UNAVAILABLE, message)
                .code("server_overloaded")
                .retry_after(Duration::from_secs(2))
        };
        Ok(RunPermit {
            _server: self.slots.clone().try_acquire_owned().map_err(overloaded)?,
            _key: caller.key.as_ref().map(|key| key.start_run()).transpose()?,
        })
    }

    /// Admits no more runs.
    pub fn start_draining(&self) {
        self.draining.cancel();
    }

    pub fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Completes when `start_draining` is called. Like `aborted`, it takes no shared lock when it is polled.
    pub fn draining(&self) -> WaitForCancellationFutureOwned {
        self.draining.child_token().cancelled_owned()
    }

    /// Returns once no run is under way.
    pub async fn drained(&self) {
        drop(self.slots.acquire_many(self.max_runs.try_into().unwrap_or(u32::MAX)).await);
    }

    /// Ends every run with a failure, which its client is told of.
    pub fn abort_runs(&self) {
        self.aborted.cancel();
    }

    /// Completes when `abort_runs` is called. Each run has a child token, so that polling it takes no shared lock.
    pub(super) fn aborted(&self) -> WaitForCancellationFutureOwned {
        self.aborted.child_token().cancelled_owned()
    }
}

pub fn shutting_down() -> Failure {
    Failure::new(StatusCode::SERVICE_UNAVAILABLE, "The server is shutting down.").retry_after(Duration::from_secs(1))
}
