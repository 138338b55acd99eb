//! Turning to the next model when one is down, over its limit, or too small for the prompt.

use std::sync::Arc;

use super::state::AgentLoop;
use super::{Event, Fallback, FallbackReason};
use crate::upstream::Model;
use crate::util::failure::{CONTEXT_FULL, Failure, Outage};

/// One of the models that a run may use.
#[derive(Clone)]
pub struct Candidate {
    pub name: String,
    pub model: Arc<dyn Model>,
}

impl AgentLoop {
    /// Whether another model could still take over. An answer is one model's, so none can once there has been text.
    pub(super) fn has_fallback(&self) -> bool {
        self.plan.models.len() > 1 && !self.emitter.outbox().has_sent_text
    }

    /// A model that keeps failing goes to the end of the list, where it is still better than none.
    pub(super) fn pass_over_failing_models(&mut self) {
        let failing = self.plan.models.iter().position(|candidate| !candidate.model.keeps_failing());
        for _ in 0..failing.unwrap_or(0) {
            self.switch_to(1, FallbackReason::KeepsFailing, None);
        }
    }

    /// Turns to another model if that could do better than the one which failed so.
    pub(super) async fn fall_back(&mut self, failure: &Failure) -> bool {
        let reason = match failure.outage {
            _ if !self.has_fallback() => return false,
            Some(Outage::Down) => FallbackReason::Down,
            Some(Outage::OverLimit) => FallbackReason::OverLimit,
            None => return failure.has_code(CONTEXT_FULL) && self.turn_to_larger_window(true).await,
        };
        self.switch_to(1, reason, Some(failure.cause_for_log()));
        self.pass_over_failing_models();
        true
    }

    /// Turns to the first model whose window is larger. If `takes_chance`, one that may be larger will do.
    pub(super) async fn turn_to_larger_window(&mut self, takes_chance: bool) -> bool {
        let Some(current) = self.plan.model().filter(|_| self.has_fallback()) else { return false };
        let too_small = current.context_window().await;
        for at in 1..self.plan.models.len() {
            let model = &self.plan.models[at].model;
            if !model.keeps_failing()
                && model.context_window().await.zip(too_small).map_or(takes_chance, |(own, other)| own > other)
            {
                self.switch_to(at, FallbackReason::ContextWindow, None);
                return true;
            }
        }
        false
    }

    /// Puts the model at that position first. The one that was first is given up, unless it has not been asked.
    fn switch_to(&mut self, at: usize, reason: FallbackReason, cause: Option<String>) {
        let models = &mut self.plan.models;
        models[1..=at].rotate_right(1);
        let left = models.remove(0);
        let fallback = Fallback { from: left.name.clone(), to: models[0].name.clone(), reason, cause };
        models.extend((reason == FallbackReason::KeepsFailing).then_some(left));
        self.emitter.emit(Event::FellBack(Box::new(fallback)));
    }
}
