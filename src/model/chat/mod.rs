//! Any Chat Completions server, always streamed.

mod assembler;
mod attempt;
mod catalog;
mod chunk;
mod decoder;
mod dialect;
mod fault;
mod markup;
mod mould;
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
use self::fault::Fault;
use super::{Delta, Model, Reply, Request, Sink};
use crate::failure::Failure;
use crate::net::Service;

const MAX_RETRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// A longer `Retry-After` is passed on to the caller.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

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
    service: Service,
    completions_url: Url,
    /// A local server's kind, once its own answers have shown it.
    detected: OnceLock<Dialect>,
    catalog: catalog::Cache,
    concessions: moka::future::Cache<String, Concessions>,
}

impl Upstream {
    pub fn new(settings: Settings, service: Service) -> Self {
        Self {
            completions_url: crate::net::append_path(&settings.base_url, "chat/completions"),
            settings,
            service,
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

    fn http(
        &self,
        method: http::Method,
        url: Url,
        key: Option<&SecretString>,
    ) -> Result<reqwest::RequestBuilder, Failure> {
        let request = self.service.request(method, url).map_err(|error| Failure::internal(error.to_string()))?;
        Ok(match key {
            Some(key) => request.bearer_auth(key.expose_secret()),
            None => request,
        })
    }

    fn unreachable(&self, error: &dyn std::error::Error) -> Failure {
        let (url, cause) = (crate::net::without_secrets(self.base_url()), crate::text::root_cause(error));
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
    async fn reply(&self, request: &Request<'_>, sink: &mut Sink<'_>) -> Result<Reply, Failure> {
        let mut concessions = self.upstream.concessions.get(&self.name).await.unwrap_or_default();
        let (mut retries, mut conceded, mut text_shown, mut reasoning_shown) = (0, false, false, false);
        loop {
            let writer = request::Writer { model: &self.name, dialect: self.upstream.dialect(), concessions };
            // It is written again if need be, rather than held for as long as the reply takes.
            let body = || writer.body(request).map_err(|error| Failure::internal(error.to_string()));
            let mute_reasoning = reasoning_shown;
            let mut watched = |delta: Delta| match delta {
                Delta::Text("") | Delta::Reasoning("") => {}
                Delta::Reasoning(_) if mute_reasoning => {}
                _ => {
                    text_shown |= matches!(delta, Delta::Text(_));
                    reasoning_shown |= matches!(delta, Delta::Reasoning(_));
                    sink(delta);
                }
            };
            let fault = match self.attempt(body()?, request, &mut watched).await {
                Ok(reply) => {
                    if conceded {
                        self.upstream.concessions.insert(self.name.clone(), concessions).await;
                    }
                    return Ok(reply);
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
                let is_settled = !fault.may_pass || fault.failure.retry_after.is_none_or(|wait| wait <= LONGEST_WAIT);
                return Err(self.without_key(Failure { is_settled, ..fault.failure }));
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
        && !failure.has_code(crate::failure::CONTEXT_FULL)
}

fn wait_before_retry(fault: &Fault, retries: u32) -> Option<Duration> {
    let backoff = FIRST_BACKOFF * 2u32.pow(retries);
    let wait = fault.failure.retry_after.unwrap_or(backoff);
    let jitter = backoff.mul_f64(rand::random_range(0.0..0.5));
    (fault.may_pass && retries < MAX_RETRIES && wait <= LONGEST_WAIT).then(|| wait + jitter)
}
