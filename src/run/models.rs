//! The upstream's models as callers may use them: which model a caller gets, and whether its key is good.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use moka::future::Cache;

use super::quota::{MeteredModel, Quota, hide_from_visitor};
use crate::access::Caller;
use crate::store::Store;
use crate::transcript::Entry;
use crate::transcript::citations::Judge;
use crate::upstream::{ChatJudge, Classifier, Model, ModelInput, Sampling, Upstream, UpstreamModel};
use crate::util::failure::Failure;
use crate::util::text;

/// The built-in model. It is the `direct` strategy with no model to ask, so it quotes what the search found.
pub const EXTRACTIVE: &str = "fx/extractive";

/// What checks citations, beside their words.
pub enum JudgeChoice {
    /// A server of the operator's, and so for trusted callers only.
    Classifier(Arc<Classifier>),
    /// A model of the upstream, which each caller pays for like the answer.
    Chat { model: String, patience: Duration },
}

pub struct Models {
    pub upstream: Arc<Upstream>,
    /// The upstream is on a private network and takes no key, so only trusted callers may use it.
    pub is_private: bool,
    /// `DEFAULT_MODEL`. Without it, the default is the first model that the upstream lists.
    pub configured_default: Option<String>,
    pub judge: Option<JudgeChoice>,
    /// Where tokens are counted against quotas.
    store: Option<Store>,
    /// The callers whose tokens the upstream has accepted, by `Caller::owner`.
    verified: Cache<String, ()>,
}

impl Models {
    pub fn new(
        upstream: Upstream,
        is_private: bool,
        configured_default: Option<String>,
        judge: Option<JudgeChoice>,
        store: Option<Store>,
    ) -> Self {
        let verified = Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(3600)).build();
        Self { upstream: Arc::new(upstream), is_private, configured_default, judge, store, verified }
    }

    /// The name of the model that was asked for, or of the default one, if the caller may use it.
    pub async fn choose(&self, caller: &Caller, asked: Option<String>) -> Result<String, Failure> {
        if asked.as_ref().or(self.configured_default.as_ref()).is_some_and(|name| name == EXTRACTIVE) {
            caller.require_trusted(EXTRACTIVE)?;
        } else {
            self.check_access(caller)?;
        }
        let name = match asked {
            Some(name) => name,
            None if caller.public_limits().is_some() => self.default_name(caller).await.map_err(hide_from_visitor)?,
            None => self.default_name(caller).await?,
        };
        if caller.public_limits().is_none() && caller.key_settings().is_some_and(|key| !key.allows_model(&name)) {
            let message = format!("This key may not use the model '{}'.", text::one_line(&name, 200));
            return Err(Failure::forbidden(message).param("model").code("model_not_allowed"));
        }
        Ok(name)
    }

    /// Refuses a caller who may not reach the upstream, or who has no key that it could accept.
    pub fn check_access(&self, caller: &Caller) -> Result<(), Failure> {
        if self.is_private {
            caller.require_trusted("This server's private upstream")?;
        }
        if caller.upstream_key.is_none() && self.upstream.needs_key() {
            let message = format!(
                "The upstream needs a key. Send it as 'Authorization: Bearer KEY' (the command line and a server with \
                 PROXY_API_KEY use AI_GATEWAY_API_KEY), or set FX_GATEWAY_BASE_URL to a local model. With no key at all, \
                 the model {EXTRACTIVE} quotes what a search finds."
            );
            return Err(Failure::new(StatusCode::UNAUTHORIZED, message).code("invalid_api_key"));
        }
        self.upstream.check_key(caller.upstream_key.as_ref())
    }

    pub async fn default_name(&self, caller: &Caller) -> Result<String, Failure> {
        if let Some(name) = &self.configured_default {
            return Ok(name.clone());
        }
        match Box::pin(self.upstream.catalog.default_model(caller.upstream_key.as_ref())).await {
            Ok(Some(name)) => Ok(name),
            Err(failure) if failure.status != StatusCode::NOT_FOUND => Err(failure),
            _ => Err(Failure::invalid(
                "model",
                "The request names no model and the upstream lists none that it runs itself. Name one, or set DEFAULT_MODEL.",
            )),
        }
    }

    /// Has the upstream check an external caller's token, with a request for one token.
    ///
    /// A run's first step does that anyway. Call this before any work that comes earlier, such as reading a file,
    /// or anyone could have that work done with a made-up token.
    pub async fn verify_token(&self, caller: &Caller, model: Option<&str>) -> Result<(), Failure> {
        if !caller.is_external || caller.upstream_key.is_none() || model == Some(EXTRACTIVE) {
            return Ok(());
        }
        let probe = async {
            let name = self.choose(caller, model.map(str::to_owned)).await?;
            let (entries, sampling) = ([Entry::user("Hi")], Sampling::default());
            self.open(caller, &name).reply(&ModelInput::probe(&entries, &sampling), &mut |_| {}).await.map(drop)
        };
        Box::pin(self.verified.try_get_with_by_ref(&caller.owner, probe)).await.map_err(Arc::unwrap_or_clone)
    }

    /// Each step checks the quota anyway. Call this before any work that comes earlier.
    pub async fn check_quota(&self, caller: &Caller) -> Result<(), Failure> {
        match self.quota(caller) {
            Some(quota) => quota.check().await,
            None => Ok(()),
        }
    }

    /// The model, paid for by the caller's key and counted against its quota.
    pub fn open(&self, caller: &Caller, name: &str) -> Arc<dyn Model> {
        let model =
            UpstreamModel { upstream: self.upstream.clone(), name: name.to_owned(), key: caller.upstream_key.clone() };
        match self.quota(caller) {
            Some(quota) => Arc::new(MeteredModel { model, quota, hides_errors: caller.public_limits().is_some() }),
            None => Arc::new(model),
        }
    }

    pub fn open_judge(&self, caller: &Caller) -> Option<Arc<dyn Judge>> {
        match self.judge.as_ref()? {
            JudgeChoice::Classifier(classifier) => caller.is_trusted().then(|| classifier.clone() as _),
            JudgeChoice::Chat { model, patience } => {
                // A verdict should not be left to chance, but hosted models that reason refuse a temperature.
                let sampling =
                    Sampling { temperature: (!self.upstream.needs_key()).then_some(0.0), ..Sampling::default() };
                Some(Arc::new(ChatJudge { model: self.open(caller, model), sampling, patience: *patience }))
            }
        }
    }

    fn quota(&self, caller: &Caller) -> Option<Quota> {
        let key = caller.key_settings()?;
        Some(Quota { tokens_per_day: key.tokens_per_day?, store: self.store.clone()?, key_name: key.name.clone() })
    }
}
