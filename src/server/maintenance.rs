//! What the server does between requests: it erases what has expired, and stores what could not be stored before.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::config::Config;
use crate::run::Services;

const INTERVAL: Duration = Duration::from_secs(60);
/// A clock that gains more than this between two sweeps has jumped.
const MAX_CLOCK_GAIN: Duration = Duration::from_secs(300);
/// How long a clock that has jumped must stay there before data is erased by it.
const CLOCK_TRIAL: Duration = Duration::from_secs(3600);

pub fn interval(config: &Config) -> Duration {
    INTERVAL.min(config.store.retention.unwrap_or(INTERVAL))
}

/// Starts indexing, and goes on with the rest for as long as the handle is kept.
pub fn start(Services { tools, storage, uploads, .. }: &Services, interval: Duration) -> AbortOnDropHandle<()> {
    tools.library.start_indexing();
    let (tools, store, uploads) = (tools.clone(), storage.store.clone(), uploads.clone());
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut clock = ClockWatch::new(SystemTime::now());
        loop {
            uploads.resume().await;
            tokio::time::sleep(interval).await;
            if let Some(store) = &store {
                store.save_spending().await;
            }
            if !clock.is_believed(SystemTime::now()) {
                continue;
            }

            if let Some(store) = &store
                && let Err(error) = store.sweep().await
            {
                tracing::warn!("what has expired could not be erased: {error}");
            }
            tools.library.maintain().await;
        }
    }))
}

/// Notices a clock that jumps ahead, by which everything would seem to have expired.
struct ClockWatch {
    last: (SystemTime, Instant),
    jumped_at: Option<Instant>,
}

impl ClockWatch {
    fn new(now: SystemTime) -> Self {
        Self { last: (now, Instant::now()), jumped_at: None }
    }

    fn is_believed(&mut self, now: SystemTime) -> bool {
        let (before, at) = std::mem::replace(&mut self.last, (now, Instant::now()));
        let gain = now.duration_since(before).unwrap_or_default().saturating_sub(at.elapsed());
        if gain > MAX_CLOCK_GAIN {
            tracing::warn!(
                "the clock jumped ahead by {} s, so nothing that has expired is erased for an hour",
                gain.as_secs()
            );
            self.jumped_at = Some(Instant::now());
        }
        self.jumped_at.is_none_or(|at| at.elapsed() >= CLOCK_TRIAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_clock_that_jumps_ahead_is_believed_after_an_hour() {
        let mut now = SystemTime::UNIX_EPOCH;
        let (mut clock, mut believed) = (ClockWatch::new(now), Vec::new());
        for (passed, jump) in [
            (INTERVAL, Duration::ZERO),
            (INTERVAL, 1000 * CLOCK_TRIAL),
            (INTERVAL, Duration::ZERO),
            (CLOCK_TRIAL, Duration::ZERO),
        ] {
            tokio::time::advance(passed).await;
            now += passed + jump;
            believed.push(clock.is_believed(now));
        }
        assert_eq!(believed, [true, false, false, true]);
    }
}
