//! Runs that outlive their request. Their events go through the store, to readers on any replica.

mod follower;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior};

pub use self::follower::BackgroundResponse;
use super::reader::RunReader;
use super::storage::{Signals, Storage};
use crate::agent::Outcome;
use crate::store::{EventBatch, LEASE, RENEWAL_INTERVAL, Renewal, Store};
use crate::util::failure::Failure;
use crate::wire::{WireWriter, sse};

/// Events are stored in batches, at most this often.
const WRITE_INTERVAL: Duration = Duration::from_millis(25);

/// Stores the response as running, and then leaves the run to a task of its own.
pub async fn start<W: WireWriter>(
    storage: &Arc<Storage>,
    mut run: Box<RunReader<W>>,
) -> Result<BackgroundResponse, Failure> {
    let (json, caller) = (run.writer.json(), run.events.admitted.caller.clone());
    let turn = run.turn.as_mut().ok_or_else(|| Failure::internal("A background run has no store."))?;
    let (store, id, approvals) = (turn.store.clone(), turn.id.clone(), turn.approvals.clone());
    let mut log = EventLog { store, id: id.clone(), renewed_at: Instant::now(), unstored: Vec::new(), next_number: 0 };
    let saved = turn.save_as_running(&json).await;
    log.append(&mut run);
    if let Err(failure) = saved {
        let _ = log.store.return_approvals(&approvals).await;
        return Err(failure);
    }
    // The response is stored, so it must run. Events that cannot be stored now are tried again.
    let _ = log.flush().await;

    let (storage, signals) = (storage.clone(), storage.live_runs.register(&id));
    tokio::spawn(async move {
        if run_to_end(&mut run, &mut log, &signals).await {
            commit(&mut run, &mut log).await;
        }
        drop(run);
        storage.live_runs.unregister(&log.id);
    });
    Ok(BackgroundResponse { caller, id, json })
}

/// Returns false if the run lost its lease, because it was deleted or taken for dead. It must then store nothing more.
async fn run_to_end<W: WireWriter>(run: &mut RunReader<W>, log: &mut EventLog, signals: &Signals) -> bool {
    let mut renewals = tokio::time::interval(RENEWAL_INTERVAL);
    renewals.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut next_write = Instant::now();
    while !run.is_over() {
        tokio::select! {
            () = run.advance() => log.append(run),
            () = tokio::time::sleep_until(next_write), if !log.unstored.is_empty() => {
                if log.flush().await.is_ok() {
                    signals.stored.notify_waiters();
                }
                next_write = Instant::now() + WRITE_INTERVAL;
            }
            () = signals.check_lease.notified() => renewals.reset_immediately(),
            _ = renewals.tick() => match log.store.renew(&log.id).await {
                Ok(Renewal::Held) => log.renewed_at = Instant::now(),
                Ok(Renewal::CancelAsked) => run.events.stop(Outcome::Cancelled),
                // The database may only be restarting.
                Err(_) if log.renewed_at.elapsed() < LEASE => {}
                Ok(Renewal::Lost) | Err(_) => return false,
            },
        }
    }
    true
}

/// The turn and its terminal event are stored in one transaction, so no follower sees the one without the other.
async fn commit<W: WireWriter>(run: &mut RunReader<W>, log: &mut EventLog) {
    run.close_and_record().await;
    let json = run.writer.json();
    run.writer.end();
    log.append(run);
    let Some(turn) = &run.turn else { return };
    turn.index_client_calls().await;
    // If this never succeeds the lease lapses, and readers are told that the run failed.
    while let Err(error) = log.store.complete(&turn.row(&json), &log.batch()).await {
        if log.renewed_at.elapsed() > LEASE {
            return tracing::error!(response = log.id, "a background run could not be stored: {error}");
        }
        tokio::time::sleep(RENEWAL_INTERVAL).await;
    }
}

/// One run's events in the store, as SSE frames. It may write there for as long as it renews its lease.
struct EventLog {
    store: Store,
    id: String,
    renewed_at: Instant,
    unstored: Vec<u8>,
    /// The sequence number of the next event.
    next_number: u64,
}

impl EventLog {
    fn append<W: WireWriter>(&mut self, run: &mut RunReader<W>) {
        let events = run.take_events();
        self.next_number += events.len() as u64;
        self.unstored.append(&mut sse::encode(&events));
    }

    fn batch(&self) -> EventBatch<'_> {
        EventBatch { frames: &self.unstored, until_number: self.next_number }
    }

    async fn flush(&mut self) -> Result<(), crate::store::Error> {
        self.store.add_events(&self.id, &self.batch()).await?;
        self.unstored.clear();
        Ok(())
    }
}
