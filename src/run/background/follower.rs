//! Streams a background run's events from the store, on any replica.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::time::Instant;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::access::Caller;
use crate::run::storage::Storage;
use crate::store::{LEASE, RENEWAL_INTERVAL};
use crate::util::failure::Failure;
use crate::wire::{responses, sse};

const BATCHES_AT_ONCE: i64 = 200;

pub struct BackgroundResponse {
    pub caller: Caller,
    pub id: String,
    /// The Response as it was last seen.
    pub json: Vec<u8>,
}

impl BackgroundResponse {
    /// Its stored frames from sequence number `from`, and then new ones until the run has ended.
    pub fn follow(self, storage: Arc<Storage>, from: u64) -> BoxStream<'static, Bytes> {
        let follower =
            Follower { _tracked: storage.live_runs.track_follower(), storage, response: self, from, has_ended: false };
        let next = async |mut follower: Follower| Some((follower.next().await?.into(), follower));
        futures_util::stream::unfold(follower, next).boxed()
    }
}

struct Follower {
    storage: Arc<Storage>,
    response: BackgroundResponse,
    /// The sequence number of the next frame to send.
    from: u64,
    has_ended: bool,
    _tracked: TaskTrackerToken,
}

impl Follower {
    /// `None` once the terminal event has been sent.
    async fn next(&mut self) -> Option<Vec<u8>> {
        let mut last_read = Instant::now();
        while !self.has_ended {
            match self.read().await {
                Ok((frames, _)) if !frames.is_empty() => {
                    self.has_ended = sse::last_name(&frames).is_some_and(responses::is_terminal_event);
                    return Some(frames);
                }
                Ok((_, false)) => return None,
                Ok((_, true)) => last_read = Instant::now(),
                // The database may only be restarting.
                Err(failure) if failure.status.is_server_error() && last_read.elapsed() < LEASE => {
                    tokio::time::sleep(RENEWAL_INTERVAL).await
                }
                Err(failure) => {
                    self.has_ended = true;
                    return Some(sse::encode(&responses::end_unreadable_stream(
                        &self.response.json,
                        self.from,
                        &failure,
                    )));
                }
            }
            self.storage.live_runs.changed(&self.response.id).await;
        }
        None
    }

    /// New frames, and whether more may come.
    async fn read(&mut self) -> Result<(Vec<u8>, bool), Failure> {
        let BackgroundResponse { caller, id, .. } = &self.response;
        let store = self.storage.store_for(caller, "stream")?;
        let mut batches = store.events(id, self.from, BATCHES_AT_ONCE).await?;
        let deleted = || Failure::not_found("The response was deleted while it ran.");
        let is_running =
            !batches.is_empty() || self.storage.find_response(caller, id).await?.ok_or_else(deleted)?.is_running;
        if !is_running {
            // It may have ended between the two reads.
            batches = store.events(id, self.from, BATCHES_AT_ONCE).await?;
        }
        let mut frames = Vec::new();
        for (until, batch) in batches {
            frames.extend_from_slice(sse::frames_from(&batch, until.unsigned_abs(), self.from));
            self.from = until.unsigned_abs();
        }
        Ok((frames, is_running))
    }
}
