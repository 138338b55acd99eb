//! Gets one reply from an upstream by any protocol: checks the request, retries, and hides the key in errors.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::StatusCode;
use moka::future::Cache;
use secrecy::SecretString;
use url::Url;

use super::attempt::Attempt;
use super::catalog::Catalog;
use super::chat::ChatCompletions;
use super::connection::{Connection, Settings};
use super::error::AttemptError;
use super::model::{Delta, DeltaSink, Model, ModelInput, ModelReply};
use super::protocol::{RefusedField, Target};
use super::{dialect, ollama};
use crate::net::Net;
use crate::util::failure::{CONTEXT_FULL, Failure, NO_TOOLS};

const MAX_RETRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// A longer `Retry-After` is passed on to the caller.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);

/// The server that has the models. All runs share it.
pub struct Upstream {
    pub catalog: Catalog,
    connection: Arc<Connection>,

    /// For each model, the optional fields that it does not know. Every caller's later requests leave them out.
    refused_fields: Cache<String, Vec<&'static str>>,
}

impl Upstream {
    pub fn new(settings: Settings, net: &Net) -> Self {
        let http = net.client_for(&settings.base_url);
        let connection = Arc::new(Connection::new(settings, &ChatCompletions, http));
        Self {
            catalog: Catalog::new(connection.clone()),
            connection,

            refused_fields: Cache::builder().max_capacity(1000).time_to_live(Duration::from_secs(3600)).build(),
        }
    }

    pub fn base_url(&self) -> &Url {
        &self.connection.settings.base_url
    }

    pub fn needs_key(&self) -> bool {
        self.connection.is_public_service()
    }

    /// Refuses a key that is plainly another vendor's.
    pub fn check_key(&self, key: Option<&SecretString>) -> Result<(), Failure> {
        self.connection.check_key(key)
    }
}

/// One model of the upstream, paid for by one key.
pub struct UpstreamModel {
    pub upstream: Arc<Upstream>,
    pub name: String,
    pub key: Option<SecretString>,
}

#[async_trait]
impl Model for UpstreamModel {
    async fn reply(&self, input: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<ModelReply, Failure> {
        Box::pin(self.check_supported(input)).await?;
        let Upstream { connection, refused_fields, .. } = &*self.upstream;
        let attempt = Attempt { connection, key: self.key.as_ref() };
        let mut refused = refused_fields.get(&self.name).await.unwrap_or_default();
        let (mut unknown, mut retries, mut seen) = (None, 0, Seen::default());
        loop {
            let body = self.encode(input, &refused)?;
            if let Some(window) = self.ollama_window().await {
                Box::pin(ollama::check_messages_fit(connection, &body, window)).await?;
            }
            let repeats_reasoning = seen.reasoning;
            let error = match attempt.run(body, input, &mut |delta| seen.forward(delta, repeats_reasoning, sink)).await
            {
                Ok(reply) => {
                    if let Some(field) = unknown {
                        Box::pin(self.remember_unknown(field)).await;
                    }
                    if let Some(window) = self.ollama_window().await {
                        ollama::check_prompt_was_whole(seen.prompt_tokens, window)?;
                    }
                    return Ok(reply);
                }
                // Text cannot be taken back, so a reply that broke after showing some has failed.
                Err(error) if seen.text => return Err(self.final_failure(error)),
                Err(error) => error,
            };
            if let Some(RefusedField { name, is_unknown }) =
                self.newly_refused_field(&error.failure, input, &refused)?
            {
                refused.push(name);
                // Only the last field that was left out is known to have been the cause. And a caller who chooses a
                // router's provider learns nothing about the one that others get.
                let is_routed = input.options.provider.is_some() || input.options.provider_options.is_some();
                unknown = (is_unknown && !is_routed).then_some(name);
            } else if let Some(wait) = wait_before_retry(&error, retries) {
                retries += 1;
                tokio::time::sleep(wait).await;
            } else {
                return Err(self.final_failure(error));
            }
        }
    }

    async fn context_window(&self) -> Option<u64> {
        let window = self.upstream.catalog.context_window(&self.name, self.key.as_ref()).await;
        self.upstream.connection.settings.context_tokens.or(window)
    }
}

impl UpstreamModel {
    /// Refuses what the server would silently ignore.
    async fn check_supported(&self, input: &ModelInput<'_>) -> Result<(), Failure> {
        let extension = input.options.extensions.keys().next();
        if extension.is_some() || input.may_call_tools() && !self.upstream.needs_key() {
            // Asking for the window also shows which kind a local server is.
            self.context_window().await;
        }
        if input.may_call_tools() && self.upstream.catalog.ignores_tools().await {
            let message =
                "The model's chat template has no tools, so llama.cpp would drop them. Use the strategy 'direct'.";
            return Err(Failure::invalid("tools", message).code(NO_TOOLS));
        }
        let dialect = self.upstream.connection.dialect();
        if let Some(field) = extension.filter(|_| !dialect.takes_extensions) {
            let message =
                format!("'{field}' is not supported by the upstream ({}), which would ignore it.", dialect.name);
            return Err(Failure::invalid(field, message).code("unsupported_parameter"));
        }
        Ok(())
    }

    fn encode(&self, input: &ModelInput, refused_fields: &[&'static str]) -> Result<Vec<u8>, Failure> {
        let target = Target { model: &self.name, dialect: self.upstream.connection.dialect(), refused_fields };
        self.upstream.connection.protocol.encode(&target, input).map_err(|error| Failure::internal(error.to_string()))
    }

    /// The model's window if the upstream is Ollama, which cuts a longer prompt where others refuse it.
    async fn ollama_window(&self) -> Option<u64> {
        if self.upstream.connection.dialect() != dialect::OLLAMA {
            return None;
        }
        Box::pin(self.upstream.catalog.context_window(&self.name, None)).await
    }

    async fn remember_unknown(&self, field: &'static str) {
        let mut fields = self.upstream.refused_fields.get(&self.name).await.unwrap_or_default();
        fields.extend((!fields.contains(&field)).then_some(field));
        self.upstream.refused_fields.insert(self.name.clone(), fields).await;
    }

    fn newly_refused_field(
        &self,
        failure: &Failure,
        input: &ModelInput,
        refused: &[&'static str],
    ) -> Result<Option<RefusedField>, Failure> {
        let is_bad_request = matches!(failure.status, StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY);
        if !is_bad_request || failure.has_code(CONTEXT_FULL) {
            return Ok(None);
        }
        // The body is encoded again, since keeping it would cost every open stream its size in memory.
        let blamed = self.upstream.connection.protocol.blamed_field(&failure.message, &self.encode(input, refused)?);
        Ok(blamed.filter(|field| !refused.contains(&field.name)))
    }

    fn final_failure(&self, AttemptError { mut failure, is_retryable, .. }: AttemptError) -> Failure {
        // We have done the retrying, unless the upstream asked for a longer wait than we make.
        failure.do_not_retry = !is_retryable || failure.retry_after.is_none_or(|wait| wait <= MAX_RETRY_WAIT);
        // An error within the stream has not been cleaned yet.
        let secrets = self.upstream.connection.secrets(self.key.as_ref());
        let texts = [Some(&mut failure.message), failure.code.as_mut(), failure.param.as_mut()];
        texts.into_iter().flatten().for_each(|text| *text = secrets.hide(text));
        failure
    }
}

/// What the attempts at one reply have passed on so far.
#[derive(Default)]
struct Seen {
    text: bool,
    reasoning: bool,
    prompt_tokens: u64,
}

impl Seen {
    /// A retry thinks again from the start, so its reasoning is dropped if an earlier attempt showed some.
    fn forward(&mut self, delta: Delta, repeats_reasoning: bool, sink: &mut DeltaSink) {
        match delta {
            Delta::Text("") | Delta::Reasoning("") => return,
            Delta::Reasoning(_) if repeats_reasoning => return,
            Delta::Reasoning(_) => self.reasoning = true,
            Delta::Text(_) => self.text = true,
            Delta::Usage(usage) => self.prompt_tokens = usage.input,
            Delta::Accepted | Delta::TextWasThinking | Delta::Calling => {}
        }
        sink(delta);
    }
}

fn wait_before_retry(error: &AttemptError, retries: u32) -> Option<Duration> {
    let backoff = FIRST_BACKOFF * 2u32.pow(retries);
    let wait = error.failure.retry_after.unwrap_or(backoff);
    let jitter = backoff.mul_f64(rand::random_range(0.0..0.5));
    (error.is_retryable && retries < MAX_RETRIES && wait <= MAX_RETRY_WAIT).then(|| wait + jitter)
}
