//! Gets one reply from an upstream by any protocol: checks the request, retries, and hides the key in errors.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::Method;
use moka::future::Cache;
use secrecy::SecretString;
use serde_json::value::RawValue;

use super::attempt::Attempt;
use super::catalog::{Catalog, ModelFacts};
use super::chat::ChatCompletions;
use super::connection::{Connection, Settings};
use super::dialect::{self, Dialect};
use super::error::AttemptError;
use super::health::Health;
use super::model::{Delta, DeltaSink, Model, ModelInput, ModelReply};
use super::ollama;
use super::optional::{self, RefusedField};
use super::protocol::{Protocol, Target};
use super::retry::{self, MAX_RETRY_WAIT, Retries};
use crate::net::{self, Net};
use crate::transcript::Issuer;
use crate::util::failure::{Failure, NO_TOOLS, Outage};
use crate::util::ids;

/// A server that has models. All runs share it.
pub struct Upstream {
    pub catalog: Catalog,
    connection: Arc<Connection>,
    issuer: Issuer,
    /// For each model, the optional fields that it does not know. Every caller's later requests leave them out.
    refused_fields: Cache<String, Vec<&'static str>>,
}

impl Upstream {
    pub fn new(settings: Settings, net: &Net) -> Self {
        let issuer = Issuer {
            protocol: settings.protocol.name().into(),
            upstream: settings.name.clone(),
            address: ids::digest(net::without_secrets(&settings.base_url))[..12].into(),
        };
        let http = net.client_for(&settings.base_url);
        let connection = Arc::new(Connection::new(settings, http));
        Self {
            catalog: Catalog::new(connection.clone()),
            connection,
            issuer,
            refused_fields: Cache::builder().max_capacity(1000).time_to_live(Duration::from_secs(3600)).build(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.connection.settings
    }

    pub fn dialect(&self) -> &'static Dialect {
        self.connection.dialect()
    }

    pub fn needs_key(&self) -> bool {
        self.connection.is_public_service()
    }

    /// Refuses a key that is plainly another vendor's.
    pub fn check_key(&self, key: Option<&SecretString>) -> Result<(), Failure> {
        self.connection.check_key(key)
    }

    /// A named upstream gets its own key and no other. `default_key` may be a caller's token.
    pub fn key<'k>(&'k self, default_key: Option<&'k SecretString>) -> Option<&'k SecretString> {
        if self.settings().name.is_some() { self.settings().key.as_ref() } else { default_key }
    }

    pub fn model(self: &Arc<Self>, name: &str, default_key: Option<&SecretString>) -> UpstreamModel {
        UpstreamModel {
            upstream: self.clone(),
            name: name.to_owned(),
            key: self.key(default_key).cloned(),
            is_key_shared: true,
            context_tokens: None,
            prices: None,
            health: None,
        }
    }
}

/// One model of an upstream, paid for by one key.
pub struct UpstreamModel {
    pub upstream: Arc<Upstream>,
    pub name: String,
    pub key: Option<SecretString>,
    /// If not, the key is one caller's own, and its limits say nothing about the model's health.
    pub is_key_shared: bool,
    /// Overrides the upstream's setting and its list of models.
    pub context_tokens: Option<u64>,
    pub prices: Option<super::Prices>,
    /// Kept only for a model that has, or is, a fallback.
    pub health: Option<Arc<Health>>,
}

#[async_trait]
impl Model for UpstreamModel {
    async fn reply(&self, input: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<ModelReply, Failure> {
        Box::pin(self.check_supported(input)).await?;
        let reply = self.reply_with_retries(input, sink).await;
        match (&self.health, reply.as_ref().map_err(|failure| failure.outage)) {
            (None, _) | (_, Err(None)) => {}
            (_, Err(Some(Outage::OverLimit))) if !self.is_key_shared => {}
            (Some(health), outcome) => health.record(outcome.is_ok()),
        }
        reply
    }

    async fn context_window(&self) -> Option<u64> {
        self.facts().await.window
    }

    async fn count_tokens(&self, input: &ModelInput<'_>) -> Result<Option<u64>, Failure> {
        let (Upstream { connection, refused_fields, issuer, .. }, key) = (&*self.upstream, self.key.as_ref());
        let Some((path, fields)) = connection.protocol.counting_route() else { return Ok(None) };
        let retries = Retries::new(refused_fields.get(&self.name).await.unwrap_or_default(), issuer);
        let body = self.encode(connection.protocol, self.facts().await, input, &retries)?;
        let mut body: BTreeMap<&str, &RawValue> = serde_json::from_slice(&body).unwrap_or_default();
        body.retain(|field, _| fields.contains(field));
        match connection.metadata(connection.request(Method::POST, path, key)?.json(&body), key).await {
            Ok(counted) => Ok(counted["input_tokens"].as_u64()),
            Err(failure) if failure.status == http::StatusCode::UNAUTHORIZED => Err(failure),
            // Many servers of these protocols lack the route.
            Err(_) => Ok(None),
        }
    }

    fn keeps_failing(&self) -> bool {
        self.health.as_ref().is_some_and(|health| health.keeps_failing())
    }
}

impl UpstreamModel {
    async fn reply_with_retries(
        &self,
        input: &ModelInput<'_>,
        sink: &mut DeltaSink<'_>,
    ) -> Result<ModelReply, Failure> {
        let Upstream { connection, refused_fields, issuer, .. } = &*self.upstream;
        let (attempt, protocol) = (Attempt { connection, key: self.key.as_ref() }, connection.protocol);
        let facts = if protocol.needs_model_facts() { Box::pin(self.facts()).await } else { ModelFacts::default() };
        let mut retries = Retries::new(refused_fields.get(&self.name).await.unwrap_or_default(), issuer);
        let mut seen = Seen::default();
        loop {
            if let Some(window) = self.ollama_window().await {
                let body = self.encode(&ChatCompletions, facts, input, &retries)?;
                Box::pin(ollama::check_messages_fit(connection, &body, window)).await?;
            }
            let (body, repeats_reasoning) = (self.encode(protocol, facts, input, &retries)?, seen.reasoning);
            let error = match attempt.run(body, input, &mut |delta| seen.forward(delta, repeats_reasoning, sink)).await
            {
                Ok(reply) => {
                    if let Some(field) = retries.lasting_refusal {
                        Box::pin(self.remember_refusal(field)).await;
                    }
                    if let Some(window) = self.ollama_window().await {
                        ollama::check_prompt_was_whole(seen.prompt_tokens, window)?;
                    }
                    return Ok(self.signed(reply, retries.issuer.is_none()));
                }
                // Text cannot be taken back, so a reply that broke after showing some has failed.
                Err(error) if seen.text => return Err(self.final_failure(error)),
                Err(error) => error,
            };
            let blamed = self.blamed_field(&error.failure, facts, input, &retries)?;
            match retries.next(&error, blamed, input) {
                Some(wait) if wait.is_zero() => {}
                Some(wait) => tokio::time::sleep(wait).await,
                None => return Err(self.final_failure(error)),
            }
        }
    }

    async fn facts(&self) -> ModelFacts {
        let listed = self.upstream.catalog.facts(&self.name, self.key.as_ref()).await;
        ModelFacts {
            window: self.context_tokens.or(self.upstream.settings().context_tokens).or(listed.window),
            ..listed
        }
    }

    /// Refuses what the server would silently ignore.
    async fn check_supported(&self, input: &ModelInput<'_>) -> Result<(), Failure> {
        let unsupported = |field: &str, why: String| {
            Failure::invalid(field, format!("'{field}' is not supported by the upstream{why}."))
                .code("unsupported_parameter")
        };
        if let Some(field) = self.upstream.connection.protocol.lacks().iter().find(|field| input.options.sets(field)) {
            return Err(unsupported(field, format!("'s protocol ({})", self.upstream.settings().protocol.name())));
        }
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
        let dialect = self.upstream.dialect();
        match extension.filter(|_| !dialect.takes_extensions) {
            Some(field) => Err(unsupported(field, format!(" ({}), which would ignore it", dialect.name))),
            None => Ok(()),
        }
    }

    fn encode(
        &self,
        protocol: &dyn Protocol,
        facts: ModelFacts,
        input: &ModelInput,
        retries: &Retries,
    ) -> Result<Vec<u8>, Failure> {
        let (dialect, Retries { refused_fields, issuer, .. }) = (self.upstream.dialect(), retries);
        let target = Target { model: &self.name, dialect, facts, refused_fields, issuer: *issuer };
        protocol.encode(&target, input).map_err(|error| Failure::internal(error.to_string()))
    }

    /// Marks what the upstream wants back with the reply as its own.
    fn signed(&self, mut reply: ModelReply, voids_earlier: bool) -> ModelReply {
        let signed = &mut reply.signed_reasoning;
        if voids_earlier || signed.has_content(&reply.calls) {
            (signed.issuer, signed.voids_earlier) = (Some(self.upstream.issuer.clone()), voids_earlier);
        }
        reply
    }

    /// The model's window if the upstream is Ollama, which cuts a longer prompt where others refuse it.
    async fn ollama_window(&self) -> Option<u64> {
        if *self.upstream.dialect() != dialect::OLLAMA {
            return None;
        }
        Box::pin(self.upstream.catalog.facts(&self.name, None)).await.window
    }

    async fn remember_refusal(&self, field: &'static str) {
        let mut fields = self.upstream.refused_fields.get(&self.name).await.unwrap_or_default();
        fields.extend((!fields.contains(&field)).then_some(field));
        self.upstream.refused_fields.insert(self.name.clone(), fields).await;
    }

    fn blamed_field(
        &self,
        failure: &Failure,
        facts: ModelFacts,
        input: &ModelInput,
        retries: &Retries,
    ) -> Result<Option<RefusedField>, Failure> {
        // llama.cpp answers 500 when a chat template refuses.
        if !retry::is_bad_request(failure) && failure.status != http::StatusCode::INTERNAL_SERVER_ERROR {
            return Ok(None);
        }
        let protocol = self.upstream.connection.protocol;
        let unrefused = protocol.optional_fields().iter().filter(|field| !retries.refused_fields.contains(&field.name));
        // The body is encoded again, since keeping it would cost every open stream its size in memory.
        Ok(optional::blamed(unrefused, failure, &self.encode(protocol, facts, input, retries)?))
    }

    fn final_failure(&self, AttemptError { mut failure, is_retryable, .. }: AttemptError) -> Failure {
        // We have done the retrying, unless the upstream asked for a longer wait than we make.
        failure.do_not_retry = !is_retryable || failure.retry_after.is_none_or(|wait| wait <= MAX_RETRY_WAIT);
        failure.outage = match failure.status.as_u16() {
            402 | 429 => Some(Outage::OverLimit),
            408 | 500.. if !failure.has_code(NO_TOOLS) => Some(Outage::Down),
            _ => failure.outage,
        };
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
