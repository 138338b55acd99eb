//! A model whose steps count against a key's daily tokens.

use std::time::Duration;

use async_trait::async_trait;
use http::StatusCode;

use crate::agent::estimate_tokens;
use crate::store::Store;
use crate::upstream::{Delta, DeltaSink, Model, ModelInput, ModelReply, UpstreamModel};
use crate::util::failure::{CONTEXT_FULL, Failure, NO_TOOLS};

pub struct Metered {
    pub model: UpstreamModel,
    pub store: Store,
    pub key_name: String,
    pub quota: u64,
    /// The upstream's errors are about the operator's account, which a visitor must not see.
    pub is_public: bool,
}

pub async fn check(store: &Store, key_name: &str, quota: u64) -> Result<(), Failure> {
    if store.tokens_today(key_name).await? < quota {
        return Ok(());
    }
    let until_midnight = Duration::from_secs(86_400 - jiff::Timestamp::now().as_second().unsigned_abs() % 86_400);
    let message = format!("This key has spent its {quota} tokens for today. The count starts again at midnight UTC.");
    Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, message)
        .code("insufficient_quota")
        .retry_after(until_midnight)
        .do_not_retry())
}

#[async_trait]
impl Model for Metered {
    async fn reply(&self, request: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<ModelReply, Failure> {
        check(&self.store, &self.key_name, self.quota).await?;
        let mut charge = Charge { meter: self, reported: 0, prompt_tokens: 0, written_bytes: 0 };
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
            if !self.is_public || failure.has_code(CONTEXT_FULL) {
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

/// Paid even if the run is dropped. What the upstream had not reported by then is estimated, or
/// hanging up before the end would be free.
struct Charge<'m> {
    meter: &'m Metered,
    reported: u64,
    prompt_tokens: usize,
    written_bytes: usize,
}

impl Charge<'_> {
    fn pay(&mut self) -> Option<tokio::task::JoinHandle<()>> {
        let estimated = std::mem::take(&mut self.prompt_tokens) + std::mem::take(&mut self.written_bytes) / 4;
        let tokens = u32::try_from(std::mem::take(&mut self.reported) + estimated as u64).unwrap_or(u32::MAX);
        let (store, key_name) = (self.meter.store.clone(), self.meter.key_name.clone());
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
