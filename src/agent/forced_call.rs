//! Holds the model to a `tool_choice` that forces a call. Some upstreams ignore that field, and some refuse it.

use super::state::AgentLoop;
use super::step::Offer;
use super::{Outcome, Phase, ToolChoice, prompt};
use crate::transcript::Assistant;
use crate::transcript::citations::Evidence;
use crate::upstream::Choice;
use crate::util::failure::Failure;
use crate::util::strategy::Strategy;

impl AgentLoop {
    /// Whether a reply with no call would break the request's `tool_choice`.
    pub(super) fn must_call(&self, offer: Offer) -> bool {
        self.owes_call && matches!(self.tools_on_offer(offer).1, Choice::Required | Choice::Named(_))
    }

    pub(super) fn meets_tool_choice(&self, name: &str) -> bool {
        match &self.plan.tool_choice {
            ToolChoice::Named(forced) => forced == name,
            _ => self.is_client_tool(name) || self.plan.tools.iter().any(|tool| tool.spec().name() == name),
        }
    }

    /// Makes a forced search for the model. For any other call, asks once more and then fails.
    pub(super) async fn insist_on_call(&mut self, assistant: Assistant, evidence: Vec<Evidence>) -> Option<Outcome> {
        if self.plan.strategy == Strategy::Auto
            && self.plan.search_tool.is_some_and(|name| self.meets_tool_choice(name))
        {
            self.emit_reply_ended(&assistant, Phase::Commentary, evidence);
            self.switch_to_direct().await;
        } else if std::mem::replace(&mut self.asked_again, true) {
            self.emit_reply_ended(&assistant, Phase::Unfinished, evidence);
            let message = "'tool_choice' requires a tool call, but the model made none, though it was asked twice.";
            return Some(Outcome::Failed(Failure::bad_gateway(message).code("tool_call_required").do_not_retry()));
        } else {
            self.ask_again(assistant, &prompt::call_required(&self.plan.tool_choice));
        }
        None
    }
}
