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
    /// Set for a public key. The upstream's errors are about the operator's account, which a visitor must not see.
    pub hides_errors: bool,
}

#[async_trait]
impl Model for MeteredModel {
    async fn reply(&self, request: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<ModelReply, Failure> {
        self.quota.check().await?;
        let mut charge = Charge { quota: &self.quota, reported: 0, prompt_tokens: 0, written_bytes: 0 };
        let mut counting = |delta: Delta| {
            match delta {
                Delta::Accepted => charge.prompt_tokens += estimate_tokens(request),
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
        // Awaited, so that the next step's check sees it.
        if let Some(payment) = charge.pay() {
            let _ = payment.await;
        }
        reply.map_err(|failure| {
            if !self.hides_errors || failure.has_code(CONTEXT_FULL) {
                return failure;
            }
            tracing::warn!(
                status = failure.status.as_u16(),
                code = failure.code,
                "the upstream failed a public key's run. Run fx-proxy doctor"
            );
            let hidden = Failure::bad_gateway("The model is not available. Try again later.").do_not_retry();
            // The loop can still answer without tools.
            if failure.has_code(NO_TOOLS) { hidden.code(NO_TOOLS) } else { hidden }
        })
    }

    async fn context_window(&self) -> Option<u64> {
        self.model.context_window().await
    }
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
        Some(runtime.spawn(async move {
            if let Err(error) = store.add_tokens(&key_name, tokens).await {
                tracing::error!(key = key_name, tokens, "tokens could not be counted: {error}");
            }
        }))
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.pay();
    }
}
