//! The upstreams' models as callers may use them: which model a caller gets, and whether its key is good.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use moka::future::Cache;

use super::meter::{Meter, MeteredModel};
use super::public_key::hide_from_visitor;
use super::trace::{RunSpan, TracedModel};
use crate::access::Caller;
use crate::agent::Candidate;
use crate::transcript::Entry;
use crate::transcript::citations::Judge;
use crate::upstream::{ChatJudge, Classifier, Model, ModelInput, Router, Sampling, Upstream, UpstreamModel};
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
    pub router: Router,
    /// The default upstream checks no caller's token, being on a private network or behind the operator's password.
    /// So only trusted callers may use it.
    pub is_private: bool,
    /// `DEFAULT_MODEL`. Without it, the default is the first model that the upstream lists.
    pub configured_default: Option<String>,
    pub judge: Option<JudgeChoice>,
    pub meter: Meter,
    /// The callers whose tokens the upstream has accepted, by `Caller::owner`.
    verified: Cache<String, ()>,
}

impl Models {
    pub fn new(
        router: Router,
        is_private: bool,
        configured_default: Option<String>,
        judge: Option<JudgeChoice>,
        meter: Meter,
    ) -> Self {
        let verified = Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(3600)).build();
        Self { router, is_private, configured_default, judge, meter, verified }
    }

    /// The name of the model that was asked for, or of the default one, if the caller may use it.
    pub async fn choose(&self, caller: &Caller, asked: Option<String>) -> Result<String, Failure> {
        match asked.as_ref().or(self.configured_default.as_ref()) {
            Some(name) if name == EXTRACTIVE => caller.require_trusted(EXTRACTIVE)?,
            Some(name) => drop(self.usable_models(caller, name)?),
            None => self.check_access(caller, &self.router.default)?,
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

    /// The models that a name stands for, less those at upstreams that the caller may not use. There is at least one.
    pub fn usable_models(&self, caller: &Caller, name: &str) -> Result<Vec<UpstreamModel>, Failure> {
        let (mut models, mut refusal) = (self.router.models(name, caller.upstream_key.as_ref()), None);
        models.retain_mut(|model| {
            model.is_key_shared = caller.spends_operators_keys || model.upstream.settings().name.is_some();
            self.check_access(caller, &model.upstream)
                .and_then(|()| check_priced(caller, model))
                .map_err(|failure| refusal.get_or_insert(failure))
                .is_ok()
        });
        refusal.filter(|_| models.is_empty()).map_or(Ok(models), Err)
    }

    /// Refuses a caller who may not reach the upstream, or who has no key that it could accept.
    pub fn check_access(&self, caller: &Caller, upstream: &Upstream) -> Result<(), Failure> {
        let settings = upstream.settings();
        if let Some(name) = &settings.name {
            if settings.has_key() && !caller.spends_operators_keys {
                let message = format!(
                    "This model's upstream, '{name}', is paid for by the operator, and only for callers with a proxy key. \
                     The operator can set PROXY_API_KEY."
                );
                return Err(Failure::forbidden(message).param("model").code("model_not_allowed"));
            }
            return caller.require_trusted(&format!("The upstream '{name}'"));
        }
        if self.is_private {
            caller.require_trusted("This server's private upstream")?;
        }
        if caller.upstream_key.is_none() && upstream.needs_key() {
            let message = format!(
                "The upstream needs a key. Send it as 'Authorization: Bearer KEY' (the command line and a server with \
                 PROXY_API_KEY use AI_GATEWAY_API_KEY), or set FX_GATEWAY_BASE_URL to a local model. With no key at all, \
                 the model {EXTRACTIVE} quotes what a search finds."
            );
            return Err(Failure::new(StatusCode::UNAUTHORIZED, message).code("invalid_api_key"));
        }
        upstream.check_key(caller.upstream_key.as_ref())
    }

    /// Whether a request for the default model must bring a key for its upstream.
    pub fn default_needs_key(&self) -> bool {
        let models = self.configured_default.as_ref().map(|name| self.router.models(name, None)).unwrap_or_default();
        self.router.default.needs_key() && models.iter().all(|model| model.upstream.settings().name.is_none())
    }

    pub async fn default_name(&self, caller: &Caller) -> Result<String, Failure> {
        if let Some(name) = &self.configured_default {
            return Ok(name.clone());
        }
        match Box::pin(self.router.default.catalog.default_model(caller.upstream_key.as_ref())).await {
            Ok(Some(name)) => Ok(name),
            Err(failure) if failure.status != StatusCode::NOT_FOUND => Err(failure),
            _ => Err(Failure::invalid(
                "model",
                "The request names no model, and the upstream lists none that it runs itself. Name one, set DEFAULT_MODEL, \
                or check FX_GATEWAY_BASE_URL.",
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
        // A named upstream never sees the token. Only trusted callers get there, who need none.
        let name = model.or(self.configured_default.as_deref());
        let models = name.and_then(|name| self.usable_models(caller, name).ok()).unwrap_or_default();
        if models.iter().any(|model| model.upstream.settings().name.is_some()) {
            return Ok(());
        }
        let probe = async {
            let name = self.choose(caller, model.map(str::to_owned)).await?;
            let (entries, sampling) = ([Entry::user("Hi")], Sampling::default());
            let mut outcome = Ok(());
            for model in self.usable_models(caller, &name)? {
                outcome = model.reply(&ModelInput::probe(&entries, &sampling), &mut |_| {}).await.map(drop);
                if outcome.as_ref().err().is_none_or(|failure| failure.outage.is_none()) {
                    break;
                }
            }
            outcome
        };
        Box::pin(self.verified.try_get_with_by_ref(&caller.owner, probe)).await.map_err(Arc::unwrap_or_clone)
    }

    /// Each step checks the quota anyway. Call this before any work that comes earlier.
    pub async fn check_quota(&self, caller: &Caller) -> Result<(), Failure> {
        self.meter.check_quota(caller.key.as_deref()).await
    }

    /// The models to try for a name, each counted against the caller's quota.
    pub fn open(&self, caller: &Caller, name: &str, span: Option<&RunSpan>) -> Result<Vec<Candidate>, Failure> {
        let open =
            |model: UpstreamModel| Candidate { name: model.name.clone(), model: self.observed(caller, model, span) };
        Ok(self.usable_models(caller, name)?.into_iter().map(open).collect())
    }

    fn observed(&self, caller: &Caller, model: UpstreamModel, span: Option<&RunSpan>) -> Arc<dyn Model> {
        let metered = |model| -> Arc<dyn Model> {
            Arc::new(MeteredModel { model, meter: self.meter.clone(), key: caller.key.clone() })
        };
        match span {
            Some(span) => Arc::new(TracedModel::new(model, metered, span.clone())),
            None => metered(model),
        }
    }

    pub fn open_judge(&self, caller: &Caller, span: Option<&RunSpan>) -> Option<Arc<dyn Judge>> {
        match self.judge.as_ref()? {
            JudgeChoice::Classifier(classifier) => caller.is_trusted().then(|| classifier.clone() as _),
            JudgeChoice::Chat { model, patience } => {
                let model = self.usable_models(caller, model).ok()?.into_iter().min_by_key(Model::keeps_failing)?;
                // A verdict should not be left to chance, but hosted models that reason refuse a temperature.
                let sampling =
                    Sampling { temperature: (!model.upstream.needs_key()).then_some(0.0), ..Sampling::default() };
                Some(Arc::new(ChatJudge { model: self.observed(caller, model, span), sampling, patience: *patience }))
            }
        }
    }
}

/// A budget could not bound a model whose cost is not known.
fn check_priced(caller: &Caller, model: &UpstreamModel) -> Result<(), Failure> {
    let has_budget = caller.key_settings().is_some_and(|key| key.dollars_per_month.is_some());
    if !has_budget || model.prices.is_some() || model.upstream.dialect().reports_cost {
        return Ok(());
    }
    let name = text::one_line(&model.name, 200);
    let message = format!(
        "This key has a budget, and the model '{name}' has no prices. The operator can set them in [models.NAME]."
    );
    Err(Failure::forbidden(message).param("model").code("model_not_allowed"))
}
