//! A circuit breaker for a service that we can do without, so that its outage does not slow every request.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::failure::Failure;

/// How long a service that has failed is left alone.
const PAUSE: Duration = Duration::from_secs(10);
/// How long a call goes on once nobody waits for it. A server stops loading its model if its only client hangs up.
const LINGER: Duration = Duration::from_secs(60);

pub struct Breaker {
    /// The subject of a sentence, such as "The reranker".
    service: &'static str,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    fault: Option<String>,
    paused_at: Option<Instant>,
}

impl Breaker {
    pub fn new(service: &'static str) -> Self {
        Self { service, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why the last call failed, as a sentence.
    pub fn fault(&self) -> Option<String> {
        self.state().fault.clone()
    }

    /// `None` if the call fails, takes longer than `patience`, or is not made because another has just failed.
    pub async fn call<T: Send + 'static>(
        &self,
        patience: Duration,
        call: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Option<T> {
        if !self.admits() {
            return None;
        }
        let outcome = match timeout(patience, tokio::spawn(timeout(patience + LINGER, call))).await {
            Ok(Ok(Ok(outcome))) => outcome,
            _ => Err(Failure::bad_gateway(format!("{} did not answer in time.", self.service))),
        };
        self.record(outcome.as_ref().err());
        outcome.ok()
    }

    /// After a pause, one call is let through to try the service.
    fn admits(&self) -> bool {
        let paused_at = &mut self.state().paused_at;
        let is_paused = paused_at.is_some_and(|at| at.elapsed() < PAUSE);
        if !is_paused {
            *paused_at = paused_at.map(|_| Instant::now());
        }
        !is_paused
    }

    fn record(&self, failure: Option<&Failure>) {
        let mut state = self.state();
        // One caller's odd input must not turn the service off for the others.
        state.paused_at = failure.filter(|failure| !failure.refuses_input()).map(|_| Instant::now());
        let before = std::mem::replace(&mut state.fault, failure.map(|failure| failure.message.clone()));
        match &state.fault {
            Some(fault) if state.fault != before => tracing::warn!("{fault} Work goes on without it."),
            None if before.is_some() => tracing::info!("{} answers again.", self.service),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn a_slow_service_is_left_alone_for_a_while() {
        let breaker = Breaker::new("The judge");
        assert_eq!(breaker.call(PATIENCE, std::future::pending::<Result<u8, _>>()).await, None);
        assert_eq!(breaker.call(PATIENCE, async { Ok(1) }).await, None);
        assert_eq!(breaker.fault().unwrap(), "The judge did not answer in time.");
        tokio::time::advance(PAUSE).await;
        assert_eq!((breaker.call(PATIENCE, async { Ok(1) }).await, breaker.fault()), (Some(1), None));
    }

    #[tokio::test(start_paused = true)]
    async fn a_refused_input_pauses_nothing() {
        let breaker = Breaker::new("The judge");
        assert_eq!(breaker.call(PATIENCE, async { Err::<u8, _>(Failure::invalid("input", "Too long.")) }).await, None);
        assert_eq!(breaker.call(PATIENCE, async { Ok(1) }).await, Some(1));
    }
}
