//! The size of the prompt that a run's first step would have.

use super::state::{AgentLoop, Emitter};
use super::step::Offer;
use super::{Plan, fit};
use crate::util::failure::Failure;

pub struct TokenCount {
    pub tokens: u64,
    /// The upstream could not count them.
    pub is_estimate: bool,
}

pub async fn count_tokens(plan: Plan) -> Result<TokenCount, Failure> {
    let run = AgentLoop::new(plan, Emitter::default());
    let offer = if run.is_direct() { Offer::Nothing } else { Offer::All };
    let (tools, choice) = run.tools_on_offer(offer);
    let counted = match run.plan.model() {
        Some(model) => model.count_tokens(&run.model_input(offer, &tools, choice)).await?,
        None => None,
    };
    let estimate = || (run.fixed_tokens + fit::tokens(&run.plan.transcript)) as u64;
    Ok(TokenCount { tokens: counted.unwrap_or_else(estimate), is_estimate: counted.is_none() })
}
