//! Making room in the context window, and refusing what cannot fit.

use super::fit;
use super::state::AgentLoop;
use crate::util::failure::Failure;

/// A transcript this small fits any window, so the upstream is not asked for its size.
const ALWAYS_FITS_TOKENS: usize = 1000;

impl AgentLoop {
    /// Some servers cut a prompt that is too long without a word, so one that clearly is does not go to them.
    pub(super) async fn fit_to_window(&mut self) -> Result<(), Failure> {
        let used = fit::tokens(&self.plan.transcript) + self.fixed_tokens;
        let (window, room) = loop {
            let window = match self.plan.model() {
                Some(model) if used >= ALWAYS_FITS_TOKENS || self.progress.steps > 0 => model.context_window().await,
                _ => None,
            };
            let Some(window) = window.and_then(|window| usize::try_from(window).ok()) else { return Ok(()) };
            let room = window - (window / 5).min(8192);
            if used <= room {
                return Ok(());
            }
            if !Box::pin(self.turn_to_larger_window(false)).await {
                break (window, room);
            }
        };
        self.make_room(used - room);
        match fit::min_tokens(&self.system, &self.plan.transcript) {
            least if least > window => {
                Err(Failure::context_full(format_args!("has at least {least} tokens"), window as u64))
            }
            _ => Ok(()),
        }
    }

    /// False if nothing could go.
    pub(super) fn make_room(&mut self, excess: usize) -> bool {
        let (transcript, may_truncate) = (&mut self.plan.transcript, self.plan.may_truncate);
        let before = fit::tokens(transcript);
        let shortened = fit::shorten_results(transcript, excess, may_truncate);
        let left = excess.saturating_sub(before.saturating_sub(fit::tokens(transcript)));
        let dropped = if may_truncate && left > excess / 10 { fit::drop_turns(transcript, left) } else { 0 };
        let has_changed = dropped > 0 || !shortened.is_empty();
        if has_changed {
            self.calls.forget_results();
        }
        let truncation = &mut self.emitter.outbox().truncation;
        truncation.dropped_turns += dropped;
        truncation.shortened_calls.extend(shortened);
        has_changed
    }
}
