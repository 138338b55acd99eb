//! How many runs there may be at once.

use std::time::Duration;

use http::StatusCode;
use tokio::sync::OwnedSemaphorePermit;

use super::Runs;
use crate::access::Caller;
use crate::util::failure::Failure;

/// A place among the server's runs, and among the key's.
pub type Permits = (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>);

impl Runs {
    pub(super) fn permits(&self, caller: &Caller) -> Result<Permits, Failure> {
        if self.closed.is_cancelled() {
            return Err(shutting_down());
        }
        let overloaded = |_| {
            Failure::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "The server has all the runs that it takes (FX_MAX_CONCURRENT_RUNS).",
            )
            .code("server_overloaded")
            .retry_after(Duration::from_secs(2))
        };
        let slot = self.slots.clone().try_acquire_owned().map_err(overloaded)?;
        let own_slot = caller.key.as_ref().map(|key| key.start_run()).transpose()?.flatten();
        Ok((slot, own_slot))
    }
}

pub(super) fn shutting_down() -> Failure {
    Failure::new(StatusCode::SERVICE_UNAVAILABLE, "The server is shutting down.").retry_after(Duration::from_secs(1))
}
