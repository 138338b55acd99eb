//! When a run must come to its answer.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::{Limits, StopReason};

/// The third repeat of calls ends the tool phase.
const MAX_REPEATS: u32 = 3;
/// The most output tokens that are kept for the answer, unless the steps so far have needed more.
const ANSWER_TOKENS: u64 = 1000;
/// What a tool call or a schema check gets even when the run's time is up.
const MIN_WORK_TIME: Duration = Duration::from_secs(5);
const MAX_OVERTIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub steps: u32,
    pub tokens: u64,
    /// About what the next step will cost.
    pub next_step_tokens: u64,
    pub output_tokens: u64,
    pub longest_reply_tokens: u64,
    pub elapsed: Duration,
    pub slowest_step: Duration,
    pub tool_calls: u64,
    pub repeats: u32,
    /// How many steps in a row, up to now, had only bad or failed calls.
    pub failed_steps: u32,
}

/// Why the next step must be the last, if it must: there would be no room for one after it.
pub fn reason_to_stop_tools(progress: &Progress, limits: &Limits) -> Option<StopReason> {
    let has_run = progress.steps > 0;
    let time_needed = progress.slowest_step.saturating_mul(2).max(limits.time / 5);
    let output_needed = |limit: u64| (2 * progress.longest_reply_tokens).max((limit / 4).min(ANSWER_TOKENS));
    let is_output_low = limits.output_tokens.is_some_and(|limit| progress.output_tokens + output_needed(limit) > limit);
    let reasons = [
        (progress.steps + 1 >= limits.steps, StopReason::MaxSteps),
        (progress.repeats >= MAX_REPEATS, StopReason::RepeatedCalls),
        (limits.tool_calls.is_some_and(|max| progress.tool_calls >= max), StopReason::MaxToolCalls),
        (has_run && progress.tokens + 2 * progress.next_step_tokens > limits.tokens, StopReason::MaxRunTokens),
        (is_output_low, StopReason::LowOutputTokens),
        (has_run && progress.elapsed + time_needed > limits.time, StopReason::MaxRunSeconds),
    ];
    reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}

/// When a tool call or a schema check that starts now must end.
pub fn work_deadline(started: Instant, limits: &Limits) -> Instant {
    (started + limits.time).max(Instant::now() + MIN_WORK_TIME)
}

/// Returns when a reply that is under way has run out of time. `deltas` counts the pieces that have arrived.
pub async fn overtime(started: Instant, limits: &Limits, deltas: &AtomicUsize) {
    // A JSON reply must come within 300 s, after which some clients silently send the request again.
    let grace =
        limits.time.clamp(Duration::from_secs(5), Duration::from_secs(if limits.allows_overtime { 60 } else { 15 }));
    let deadline = started + limits.time;
    if !limits.allows_overtime {
        return sleep_until(deadline + grace).await;
    }
    sleep_until(deadline).await;
    let mut seen = None;
    while deadline.elapsed() < MAX_OVERTIME && seen.replace(deltas.load(Ordering::Relaxed)) != seen {
        sleep(grace).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_step_comes_while_there_is_room_for_it() {
        let seconds = Duration::from_secs;
        let limits = Limits {
            steps: 9,
            tokens: 1000,
            time: seconds(100),
            allows_overtime: false,
            output_tokens: Some(400),
            tool_calls: None,
        };
        let going = Progress { steps: 1, ..Progress::default() };
        let cases = [
            (Progress { next_step_tokens: 5000, elapsed: seconds(500), ..Progress::default() }, None),
            (Progress { steps: 7, tokens: 400, next_step_tokens: 300, elapsed: seconds(79), ..going }, None),
            (Progress { output_tokens: 300, longest_reply_tokens: 50, ..going }, None),
            (Progress { output_tokens: 301, ..going }, Some(StopReason::LowOutputTokens)),
            (Progress { output_tokens: 140, longest_reply_tokens: 140, ..going }, Some(StopReason::LowOutputTokens)),
            (Progress { steps: 8, ..going }, Some(StopReason::MaxSteps)),
            (Progress { tokens: 401, next_step_tokens: 300, ..going }, Some(StopReason::MaxRunTokens)),
            (Progress { elapsed: seconds(81), ..going }, Some(StopReason::MaxRunSeconds)),
            (Progress { elapsed: seconds(41), slowest_step: seconds(30), ..going }, Some(StopReason::MaxRunSeconds)),
        ];
        for (progress, expected) in cases {
            assert_eq!(reason_to_stop_tools(&progress, &limits), expected, "{progress:?}");
        }
    }
}
