//! Whether a model keeps failing, so that runs which have another to turn to need not wait for it.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

const FAILURES_IN_A_ROW: u32 = 3;
/// After this, runs try the model again. One more failure starts another pause.
const PAUSE: Duration = Duration::from_secs(30);

/// How many of its latest replies have failed, and when the last did.
#[derive(Default)]
pub struct Health(Mutex<Option<(u32, Instant)>>);

impl Health {
    pub fn record(&self, has_answered: bool) {
        let mut failures = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count = failures.map_or(1, |(count, _)| count.saturating_add(1));
        *failures = (!has_answered).then(|| (count, Instant::now()));
    }

    pub fn keeps_failing(&self) -> bool {
        let failures = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        failures.is_some_and(|(count, last)| count >= FAILURES_IN_A_ROW && last.elapsed() < PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_failures_in_a_row_count_and_only_for_a_while() {
        let health = Health::default();
        let after = |outcomes: &[bool]| {
            outcomes.iter().for_each(|has_answered| health.record(*has_answered));
            health.keeps_failing()
        };
        assert_eq!([after(&[false, false, true, false, false]), after(&[false])], [false, true]);
        tokio::time::advance(PAUSE).await;
        assert_eq!([after(&[]), after(&[false]), after(&[true])], [false, true, false]);
    }
}
