//! Runs that outlive their connection. Their events go through the store, to readers on any replica.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::live::Live;
use super::{Exchanges, Reply};
use crate::access::Caller;
use crate::agent::Outcome;
use crate::store::{EventBatch, LEASE, Renewal, Store};
use crate::util::failure::Failure;

/// A run learns of a cancel on another replica when it renews its lease.
pub(super) const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);
const WRITE_INTERVAL: Duration = Duration::from_millis(25);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The background runs of this process, so that its own readers need not poll.
#[derive(Default)]
pub(super) struct LocalRuns(Mutex<HashMap<String, Handle>>);

/// It tells when the run has written events, and wakes the run.
type Handle = (watch::Receiver<()>, Arc<Notify>);

impl LocalRuns {
    fn all(&self) -> MutexGuard<'_, HashMap<String, Handle>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the run look at its row now.
    pub fn nudge(&self, id: &str) {
        self.all().get(id).inspect(|(_, nudge)| nudge.notify_one());
    }

    /// Returns when the store may have news of the run.
    pub async fn news(&self, id: &str) {
        let written = self.all().get(id).map(|(written, _)| written.clone());
        let changed = async {
            let Some(mut written) = written else { return std::future::pending().await };
            written.mark_unchanged();
            let _ = written.changed().await;
        };
        let _ = tokio::time::timeout(POLL_INTERVAL, changed).await;
    }
}

impl Exchanges {
    pub(super) async fn detach(
        self: &Arc<Self>,
        caller: &Caller,
        mut live: Box<Live>,
        streams: bool,
    ) -> Result<Reply, Failure> {
        let json = live.reader.writer.json();
        let turn = live.turn.as_mut().ok_or_else(|| Failure::internal("A background run has no store."))?;
        turn.save(&json, true).await?;
        let (store, id, frames) = (turn.store.clone(), turn.id.clone(), live.reader.take_frames());
        store
            .add_events(&id, &EventBatch { frames: &frames, until_number: live.reader.writer.frames_written() })
            .await?;

        let ((written, reader), nudge) = (watch::channel(()), Arc::new(Notify::new()));
        self.local_runs.all().insert(id.clone(), (reader, nudge.clone()));
        let (exchanges, worker) = (self.clone(), Worker { live, store, id: id.clone(), written, nudge });
        tokio::spawn(async move {
            let id = worker.id.clone();
            worker.run().await;
            exchanges.local_runs.all().remove(&id);
        });
        Ok(if streams { Reply::Stream(self.follow(caller.clone(), id, 0, json)) } else { Reply::Json(json) })
    }
}

struct Worker {
    live: Box<Live>,
    store: Store,
    id: String,
    written: watch::Sender<()>,
    nudge: Arc<Notify>,
}

impl Worker {
    async fn run(mut self) {
        let mut renewals = tokio::time::interval(RENEWAL_INTERVAL);
        renewals.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (mut unwritten, mut next_write, mut renewed) = (Vec::new(), Instant::now(), Instant::now());
        while !self.live.reader.is_over() {
            tokio::select! {
                () = self.live.reader.advance() => {
                    unwritten.append(&mut self.live.reader.take_frames());
                }
                () = tokio::time::sleep_until(next_write), if !unwritten.is_empty() => {
                    let progress = EventBatch { frames: &unwritten, until_number: self.live.reader.writer.frames_written() };
                    if self.store.add_events(&self.id, &progress).await.is_ok() {
                        unwritten.clear();
                        self.written.send_replace(());
                    }
                    next_write = Instant::now() + WRITE_INTERVAL;
                }
                () = self.nudge.notified() => renewals.reset_immediately(),
                _ = renewals.tick() => match self.store.renew(&self.id).await {
                    Ok(Renewal::Held) => renewed = Instant::now(),
                    Ok(Renewal::CancelAsked) => self.live.reader.run.stop(Outcome::Cancelled),
                    Err(_) if renewed.elapsed() < LEASE => {}
                    Ok(Renewal::Lost) | Err(_) => return,
                },
            }
        }
        let json = self.live.conclude().await;
        self.live.reader.writer.end(&json);
        unwritten.append(&mut self.live.reader.take_frames());
        let last = EventBatch { frames: &unwritten, until_number: self.live.reader.writer.frames_written() };
        let Some(turn) = &self.live.turn else { return };
        let _ = turn.index_calls().await;
        // If this never succeeds the lease lapses, and readers are told that the run failed.
        while let Err(error) = self.store.complete(&turn.as_new(&json, false), &last).await {
            if renewed.elapsed() > LEASE {
                return tracing::error!(response = self.id, "a background run could not be stored: {error}");
            }
            tokio::time::sleep(RENEWAL_INTERVAL).await;
        }
    }
}
