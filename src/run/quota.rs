//! A key's daily tokens, and a model whose steps count against them.

use std::time::Duration;

use async_trait::async_trait;
use http::StatusCode;

use crate::agent::estimate_tokens;
use crate::store::Store;
use crate::upstream::{Delta, DeltaSink, Model, ModelInput, ModelReply, UpstreamModel};
use crate::util::failure::{CONTEXT_FULL, Failure, NO_TOOLS};

pub struct Quota {
    pub store: Store,
    pub key_name: String,
    pub tokens_per_day: u64,
}

impl Quota {
    pub async fn check(&self) -> Result<(), Failure> {
        let limit = self.tokens_per_day;
        if self.store.tokens_today(&self.key_name).await? < limit {
            return Ok(());
        }
        let until_midnight = Duration::from_secs(86_400 - jiff::Timestamp::now().as_second().unsigned_abs() % 86_400);
        let message =
            format!("This key has spent its {limit} tokens for today. The count starts again at midnight UTC.");
        Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, message)
            .code("insufficient_quota")
            .retry_after(until_midnight)
            .do_not_retry())
    }
}

pub struct MeteredModel {
    pub model: UpstreamModel,
    pub quota: Quota,
    /// Set for a public key.
    pub hides_errors: bool,
}

#[async_trait]
impl Model for MeteredModel {
    async fn reply(&self, request: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<ModelReply, Failure> {
        self.quota.check().await?;
        // The upstream is paid for the prompt even if the caller leaves before it has answered.
        let mut charge =
            Charge { quota: &self.quota, reported: 0, prompt_tokens: estimate_tokens(request), written_bytes: 0 };
        let mut was_accepted = false;
        let mut counting = |delta: Delta| {
            match delta {
                Delta::Accepted if was_accepted => charge.prompt_tokens += estimate_tokens(request),
                Delta::Accepted => was_accepted = true,
                Delta::Text(text) | Delta::Reasoning(text) => charge.written_bytes += text.len(),
                Delta::TextWasThinking => {}
                Delta::Calling => charge.written_bytes += 4,
                Delta::Usage(usage) => {
                    (charge.reported, charge.prompt_tokens, charge.written_bytes) =
                        (charge.reported + usage.total(), 0, 0)
                }
            }
            sink(delta);
        };
        let reply = self.model.reply(request, &mut counting).await;
        // A refusal costs nothing. An upstream that timed out may have read the prompt.
        if !was_accepted && reply.as_ref().is_err_and(|failure| failure.status != StatusCode::GATEWAY_TIMEOUT) {
            charge.prompt_tokens = 0;
        }
        // Awaited, so that other replicas see it before the caller can ask again.
        if let Some(payment) = charge.pay() {
            let _ = payment.await;
        }
        reply.map_err(|failure| if self.hides_errors { hide_from_visitor(failure) } else { failure })
    }

    async fn context_window(&self) -> Option<u64> {
        self.model.context_window().await
    }

    async fn count_tokens(&self, request: &ModelInput<'_>) -> Result<Option<u64>, Failure> {
        self.model.count_tokens(request).await
    }

    fn keeps_failing(&self) -> bool {
        self.model.keeps_failing()
    }
}

/// The upstream's errors are about the operator's account, which the holder of a public key must not see.
pub fn hide_from_visitor(failure: Failure) -> Failure {
    if failure.has_code(CONTEXT_FULL) {
        return Failure::invalid("input", "The conversation is too long for the model.").code(CONTEXT_FULL);
    }
    tracing::warn!(
        status = failure.status.as_u16(),
        code = failure.code,
        "the upstream failed a public key's run. Run fx-proxy doctor"
    );
    let hidden = Failure::bad_gateway("The model is not available. Try again later.").do_not_retry();
    // The loop can still turn to another model, or answer without tools.
    let hidden = Failure { outage: failure.outage, ..hidden };
    if failure.has_code(NO_TOOLS) { hidden.code(NO_TOOLS) } else { hidden }
}

/// The tokens of one step. They are counted even if the run is dropped, with an estimate for what the upstream had
/// not reported yet. Otherwise hanging up before the end would be free.
struct Charge<'m> {
    quota: &'m Quota,
    reported: u64,
    prompt_tokens: usize,
    written_bytes: usize,
}

impl Charge<'_> {
    fn pay(&mut self) -> Option<tokio::task::JoinHandle<()>> {
        let estimated = std::mem::take(&mut self.prompt_tokens) + std::mem::take(&mut self.written_bytes) / 4;
        let tokens = u32::try_from(std::mem::take(&mut self.reported) + estimated as u64).unwrap_or(u32::MAX);
        let (store, key_name) = (self.quota.store.clone(), self.quota.key_name.clone());
        let runtime = tokio::runtime::Handle::try_current().ok().filter(|_| tokens > 0)?;
        store.count_tokens(&key_name, tokens);
        Some(runtime.spawn(async move {
            if let Err(error) = store.save_tokens().await {
                tracing::error!(key = key_name, "tokens are counted in memory until they can be stored: {error}");
            }
        }))
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.pay();
    }
}
