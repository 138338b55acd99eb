//! Any Chat Completions server, always streamed.

mod assembler;
mod attempt;
mod catalog;
mod chunk;
mod decoder;
mod dialect;
mod fault;
mod llama_cpp;
mod markup;
mod ollama;
mod request;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use http::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

pub use self::catalog::SMALL_WINDOW;
#[cfg(any(test, feature = "probes"))]
pub use self::decoder::Decoder;
use self::dialect::Concessions;
pub use self::dialect::Dialect;
use self::fault::AttemptError;
use super::{Choice, Delta, DeltaSink, Model, ModelInput, ModelReply};
use crate::net::HttpClient;
use crate::util::failure::Failure;

const MAX_RETRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// A longer `Retry-After` is passed on to the caller.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Settings {
    pub base_url: Url,
    /// Overrides what the URL and the server itself suggest.
    pub dialect: Option<Dialect>,
    pub context_tokens: Option<u64>,
    pub idle_timeout: Duration,
}

/// The server that has the models.
pub struct Upstream {
    settings: Settings,
    http: HttpClient,
    completions_url: Url,
    /// A local server's kind, once its own answers have shown it.
    detected: OnceLock<Dialect>,
    catalog: catalog::Cache,
    concessions: moka::future::Cache<String, Concessions>,
}

impl Upstream {
    pub fn new(settings: Settings, http: HttpClient) -> Self {
        Self {
            completions_url: crate::net::append_path(&settings.base_url, "chat/completions"),
            settings,
            http,
            detected: OnceLock::new(),
            catalog: catalog::Cache::default(),
            concessions: moka::future::Cache::builder()
                .max_capacity(1000)
                .time_to_live(Duration::from_secs(3600))
                .build(),
        }
    }

    pub fn base_url(&self) -> &Url {
        &self.settings.base_url
    }

    pub fn needs_key(&self) -> bool {
        Dialect::hosted_at(self.base_url()).is_some()
    }

    fn dialect(&self) -> Dialect {
        let known = self.settings.dialect.or(self.detected.get().copied());
        known.unwrap_or_else(|| Dialect::of(self.base_url()))
    }

    /// An SDK reads its vendor's key from the environment by itself, and sends it wherever it is pointed.
    pub fn check_key(&self, key: Option<&SecretString>) -> Result<(), Failure> {
        let upstream = self.dialect();
        match key.and_then(|key| Dialect::of_key(key.expose_secret())) {
            Some(vendor) if upstream.is_hosted() && vendor != upstream => {
                let message = format!(
                    "This is a key for {}, and the upstream is {}, so the key was not sent there. Give the upstream's own key \
(in an SDK, as api_key), or set FX_GATEWAY_BASE_URL.",
                    vendor.name, upstream.name
                );
                Err(Failure::new(StatusCode::UNAUTHORIZED, message).code("invalid_api_key"))
            }
            _ => Ok(()),
        }
    }

    fn http(
        &self,
        method: http::Method,
        url: Url,
        key: Option<&SecretString>,
    ) -> Result<reqwest::RequestBuilder, Failure> {
        self.check_key(key)?;
        let request = self.http.request(method, url).map_err(|error| Failure::internal(error.to_string()))?;
        Ok(match key {
            Some(key) => request.bearer_auth(key.expose_secret()),
            None => request,
        })
    }

    fn unreachable(&self, error: &dyn std::error::Error) -> Failure {
        let (url, cause) = (crate::net::without_secrets(self.base_url()), crate::util::text::root_cause(error));
        Failure::bad_gateway(format!(
            "The upstream at {url} cannot be reached ({cause}). Start it, or set FX_GATEWAY_BASE_URL."
        ))
    }
}

/// One model of the upstream, paid for by one key.
pub struct ChatModel {
    pub upstream: Arc<Upstream>,
    pub name: String,
    pub key: Option<SecretString>,
}

#[async_trait]
impl Model for ChatModel {
    async fn reply(&self, request: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<ModelReply, Failure> {
        let offers_tools = !request.tools.is_empty() && !matches!(request.tool_choice, Choice::None | Choice::Hidden);
        if !request.options.extensions.is_empty() || offers_tools && !self.upstream.needs_key() {
            // Asking shows what kind a local server is.
            Box::pin(self.context_window()).await;
        }
        if offers_tools {
            Box::pin(self.upstream.check_template_has_tools()).await?;
        }
        let dialect = self.upstream.dialect();
        if let Some(field) = request.options.extensions.keys().next().filter(|_| !dialect.takes_extensions) {
            let message =
                format!("'{field}' is not supported by the upstream ({}), which would ignore it.", dialect.name);
            return Err(Failure::invalid(field, message).code("unsupported_parameter"));
        }
        let mut prompt_tokens = 0;
        let mut concessions = self.upstream.concessions.get(&self.name).await.unwrap_or_default();
        let (mut retries, mut conceded, mut text_shown, mut reasoning_shown) = (0, false, false, false);
        loop {
            let writer = request::Encoder { model: &self.name, dialect, concessions };
            // It is written again if need be, rather than held for as long as the reply takes.
            let body = || writer.body(request).map_err(|error| Failure::internal(error.to_string()));
            let sent = body()?;
            Box::pin(self.upstream.check_messages_will_stay(&self.name, &sent)).await?;
            let mute_reasoning = reasoning_shown;
            let mut watched = |delta: Delta| match delta {
                Delta::Text("") | Delta::Reasoning("") => {}
                Delta::Reasoning(_) if mute_reasoning => {}
                Delta::Usage(usage) => {
                    prompt_tokens = usage.input;
                    sink(delta);
                }
                _ => {
                    text_shown |= matches!(delta, Delta::Text(_));
                    reasoning_shown |= matches!(delta, Delta::Reasoning(_));
                    sink(delta);
                }
            };
            let fault = match self.attempt(sent, request, &mut watched).await {
                Ok(reply) => {
                    if conceded {
                        self.upstream.concessions.insert(self.name.clone(), concessions).await;
                    }
                    return self.upstream.check_prompt_was_whole(&self.name, prompt_tokens).await.map(|()| reply);
                }
                Err(fault) => fault,
            };
            // Text cannot be taken back, so a reply that broke after showing some has failed.
            if !text_shown && blames_a_field(&fault.failure) && concessions.learn(&fault.failure.message, &body()?) {
                conceded = true;
            } else if let Some(wait) = wait_before_retry(&fault, retries).filter(|_| !text_shown) {
                retries += 1;
                tokio::time::sleep(wait).await;
            } else {
                // A wait that was too long for us is the client's to make.
                let do_not_retry =
                    !fault.is_retryable || fault.failure.retry_after.is_none_or(|wait| wait <= MAX_RETRY_WAIT);
                return Err(self.without_key(Failure { do_not_retry, ..fault.failure }));
            }
        }
    }

    async fn context_window(&self) -> Option<u64> {
        let window = self.upstream.context_window(&self.name, self.key.as_ref()).await;
        self.upstream.settings.context_tokens.or(window)
    }
}

impl ChatModel {
    /// Upstreams can quote the key in a refusal, and it may be the operator's.
    fn without_key(&self, mut failure: Failure) -> Failure {
        if let Some(key) = self.key.as_ref().map(ExposeSecret::expose_secret).filter(|key| key.len() >= 8) {
            failure.message = failure.message.replace(key, "(the key)");
        }
        failure
    }
}

fn blames_a_field(failure: &Failure) -> bool {
    matches!(failure.status, StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY)
        && !failure.has_code(crate::util::failure::CONTEXT_FULL)
}

fn wait_before_retry(fault: &AttemptError, retries: u32) -> Option<Duration> {
    let backoff = FIRST_BACKOFF * 2u32.pow(retries);
    let wait = fault.failure.retry_after.unwrap_or(backoff);
    let jitter = backoff.mul_f64(rand::random_range(0.0..0.5));
    (fault.is_retryable && retries < MAX_RETRIES && wait <= MAX_RETRY_WAIT).then(|| wait + jitter)
}
