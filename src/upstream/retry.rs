//! What to change after an attempt has failed, or how long to wait before the next. No I/O.

use std::time::Duration;

use super::error::AttemptError;
use super::history;
use super::model::ModelInput;
use super::optional::RefusedField;
use crate::transcript::Issuer;
use crate::util::failure::{CONTEXT_FULL, Failure, NO_TOOLS};

const MAX_RETRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// A longer `Retry-After` is passed on to the caller.
pub const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);
/// A router can pass on a provider's refusal of signed reasoning under any status.
const STALE_REASONING_PHRASES: &[&str] = &["signature", "encrypted", "different conversation"];

/// What the failed attempts at one reply have taught.
pub struct Retries<'a> {
    pub refused_fields: Vec<&'static str>,
    /// The field to leave out of the model's later requests, if the next attempt succeeds.
    pub lasting_refusal: Option<&'static str>,
    /// Whose signed reasoning is sent. `None` once that has been refused.
    pub issuer: Option<&'a Issuer>,
    waits: u32,
}

impl<'a> Retries<'a> {
    pub fn new(refused_fields: Vec<&'static str>, issuer: &'a Issuer) -> Self {
        Self { refused_fields, lasting_refusal: None, issuer: Some(issuer), waits: 0 }
    }

    /// How long to wait before the next attempt, if there is to be one. `blamed` is what the error blames.
    pub fn next(&mut self, error: &AttemptError, blamed: Option<RefusedField>, input: &ModelInput) -> Option<Duration> {
        if let Some(RefusedField { name, is_lasting }) = blamed {
            self.refused_fields.push(name);
            // Only the last field that was left out is known to have been the cause. And a caller who chooses a
            // router's provider learns nothing about the one that others get.
            let is_routed = input.options.provider.is_some() || input.options.provider_options.is_some();
            self.lasting_refusal = (is_lasting && !is_routed).then_some(name);
            return Some(Duration::ZERO);
        }
        let was_sent = |issuer: &mut &Issuer| history::sends_back(input.entries, issuer);
        if may_refuse_reasoning(&error.failure) && self.issuer.take_if(was_sent).is_some() {
            self.lasting_refusal = None;
            return Some(Duration::ZERO);
        }
        let backoff = FIRST_BACKOFF * 2u32.pow(self.waits);
        let wait = error.failure.retry_after.unwrap_or(backoff);
        // A model that only wrote a bad call is not down.
        let falls_back = input.has_fallback && !error.failure.refuses_input();
        self.waits += 1;
        (error.is_retryable && !falls_back && self.waits <= MAX_RETRIES && wait <= MAX_RETRY_WAIT)
            .then(|| wait + backoff.mul_f64(rand::random_range(0.0..0.5)))
    }
}

/// Whether the upstream objects to something that the request could do without.
pub fn is_bad_request(failure: &Failure) -> bool {
    matches!(failure.status.as_u16(), 400 | 422) && !failure.has_code(CONTEXT_FULL) && failure.outage.is_none()
}

/// Each vendor has its own words for it, so any bad request may be such a refusal.
fn may_refuse_reasoning(failure: &Failure) -> bool {
    let said = failure.message.to_lowercase();
    let is_named = STALE_REASONING_PHRASES.iter().any(|phrase| said.contains(phrase));
    let is_unknown_item = failure.status == http::StatusCode::NOT_FOUND && failure.param.as_deref() == Some("input");
    is_named
        || is_unknown_item
        || is_bad_request(failure) && !failure.has_code(NO_TOOLS) && !failure.has_code("tool_use_failed")
}
