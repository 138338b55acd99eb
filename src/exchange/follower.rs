//! Reading a background run's stream from the store, on any replica.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::time::Instant;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Exchanges;
use super::background::RENEWAL_INTERVAL;
use crate::access::Caller;
use crate::store::LEASE;
use crate::util::failure::Failure;
use crate::wire::responses::{break_off, frames_from, has_terminal_event};

const BATCHES_AT_ONCE: i64 = 200;

impl Exchanges {
    /// The stored frames from number `from`, then new ones until the run has ended. `response` is
    /// the Response as it was last seen.
    pub(super) fn follow(
        self: &Arc<Self>,
        caller: Caller,
        id: String,
        from: u64,
        response: Vec<u8>,
    ) -> BoxStream<'static, Bytes> {
        let follower = Follower {
            exchanges: self.clone(),
            caller,
            id,
            from,
            response,
            has_ended: false,
            _counted: self.followers.token(),
        };
        let next = async |follower: Option<Follower>| {
            let mut follower = follower?;
            match follower.next().await {
                Ok(frames) => Some((frames?.into(), Some(follower))),
                Err(failure) => Some((break_off(&follower.response, follower.from, &failure).into(), None)),
            }
        };
        futures_util::stream::unfold(Some(follower), next).boxed()
    }

    /// Returns once no run is under way here, and none is being followed.
    pub async fn idle(&self) {
        self.followers.close();
        tokio::join!(self.runs.idle(), self.followers.wait());
    }

    /// New frames, and whether more may come.
    async fn read_frames(&self, caller: &Caller, id: &str, from: &mut u64) -> Result<(Vec<u8>, bool), Failure> {
        let store = self.store_for(caller, "stream")?;
        let mut batches = store.events(id, *from, BATCHES_AT_ONCE).await?;
        let deleted = || Failure::not_found("The response was deleted while it ran.");
        let is_running = !batches.is_empty() || self.find(caller, id).await?.ok_or_else(deleted)?.is_running;
        if !is_running {
            // It may have ended between the two reads.
            batches = store.events(id, *from, BATCHES_AT_ONCE).await?;
        }
        let mut frames = Vec::new();
        for (until, batch) in batches {
            frames.extend_from_slice(frames_from(&batch, until.unsigned_abs(), *from));
            *from = until.unsigned_abs();
        }
        Ok((frames, is_running))
    }
}

struct Follower {
    exchanges: Arc<Exchanges>,
    caller: Caller,
    id: String,
    from: u64,
    response: Vec<u8>,
    has_ended: bool,
    _counted: TaskTrackerToken,
}

impl Follower {
    /// `None` once the terminal event has been given.
    async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let mut last_read = Instant::now();
        while !self.has_ended {
            match self.exchanges.read_frames(&self.caller, &self.id, &mut self.from).await {
                Ok((frames, _)) if !frames.is_empty() => {
                    self.has_ended = has_terminal_event(&frames);
                    return Ok(Some(frames));
                }
                Ok((_, false)) => return Ok(None),
                Ok((_, true)) => last_read = Instant::now(),
                // The database may only be restarting.
                Err(failure) if failure.status.is_server_error() && last_read.elapsed() < LEASE => {
                    tokio::time::sleep(RENEWAL_INTERVAL).await
                }
                Err(failure) => return Err(failure),
            }
            self.exchanges.local_runs.news(&self.id).await;
        }
        Ok(None)
    }
}
