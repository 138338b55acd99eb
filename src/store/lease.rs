//! Leases, which show that the process of a background run or of a conversation's lock is still alive.
//!
//! A lease is a time on its holder's clock. Clocks jump, and those of replicas differ, so a time that looks wrong is
//! only a reason to watch: the holder is dead if it then fails to renew.

use std::time::Duration;

use tokio::time::Instant;

use super::{Result, after, now};

/// How long a lease is believed without being renewed.
pub const LEASE: Duration = Duration::from_secs(20);
/// How often a holder renews. That is also when a background run learns of a cancel on another replica.
pub const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);
pub(super) const WATCH_TIME: Duration = Duration::from_secs(3);
pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// Whether it has run out, or lies further ahead than any holder with our clock could have set it.
pub(super) fn is_doubtful(until: i64) -> bool {
    !(now()..=after(LEASE + WATCH_TIME)).contains(&until)
}

/// Whether the holder of the lease `until` is dead. `read` gives the lease as it is now.
pub(super) async fn has_lapsed<F>(until: i64, read: impl Fn() -> F) -> Result<bool>
where
    F: Future<Output = Result<Option<i64>>>,
{
    let began = Instant::now();
    while is_doubtful(until) && read().await? == Some(until) {
        if began.elapsed() >= WATCH_TIME {
            return Ok(true);
        }
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_holder_is_judged_by_its_renewals_and_not_by_its_clock() {
        const HOUR: i64 = 3_600_000;
        for until in [now() - HOUR, now() + HOUR] {
            let began = Instant::now();
            let renewed = || async { Ok(Some(until + i64::from(began.elapsed() >= RENEWAL_INTERVAL))) };
            assert!(!has_lapsed(until, renewed).await.unwrap());
            assert!(has_lapsed(until, || async { Ok(Some(until)) }).await.unwrap());
        }
        let fresh = after(LEASE);
        assert!(!has_lapsed(fresh, || async { Ok(Some(fresh)) }).await.unwrap());
    }
}
