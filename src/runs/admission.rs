//! Whether a caller may have a run, and the plan that it then gets.

use std::sync::Arc;

use http::StatusCode;

use super::metered::Metered;
use super::permits::Permits;
use super::strategy::{EXTRACTIVE, check_extractive};
use super::toolbox::Toolbox;
use super::{Run, RunRequest, Runs};
use crate::access::Caller;
use crate::agent::{Approved, Format, Limits, Plan};
use crate::store::Store;
use crate::tools::web::OnlySeenUrls;
use crate::transcript::Entry;
use crate::upstream::{
    Model, UpstreamModel, {self},
};
use crate::util::failure::Failure;
use crate::util::strategy::Strategy;
use crate::util::text;

/// A run that has been let in. It holds its place until it is dropped.
pub struct Ticket {
    pub model_name: String,
    caller: Caller,
    request: RunRequest,
    strategy: Strategy,
    toolbox: Toolbox,
    permits: Permits,
}

impl Ticket {
    pub fn note_deleted_turn(&mut self) {
        self.toolbox.follows_deleted_turn = true;
    }
}

impl Runs {
    /// Refuses what can be refused without doing any work.
    pub async fn admit(&self, caller: &Caller, mut request: RunRequest) -> Result<Ticket, Failure> {
        let permits = self.permits(caller)?;
        if let Some(public_limits) = caller.public_limits() {
            super::public::pin(&mut request, public_limits)?;
        }
        let model_name = self.choose_model(caller, request.model.take()).await?;
        // The gateway falls back on these, at the operator's cost.
        let mut fallbacks = request
            .options
            .provider_options
            .iter()
            .filter_map(|options| options["gateway"]["models"].as_array())
            .flatten();
        if caller
            .key_settings()
            .is_some_and(|key| fallbacks.any(|name| !key.allows_model(name.as_str().unwrap_or_default())))
        {
            return Err(Failure::forbidden("This key may not use every model in 'providerOptions.gateway.models'.")
                .param("providerOptions")
                .code("model_not_allowed"));
        }
        let toolbox = self.toolbox(caller, &mut request)?;
        let strategy = match model_name.as_str() {
            EXTRACTIVE => check_extractive(&request, &toolbox).map(|()| Strategy::Direct)?,
            _ => self.strategy(caller, &request)?,
        };
        Ok(Ticket { model_name, caller: caller.clone(), request, strategy, toolbox, permits })
    }

    async fn choose_model(&self, caller: &Caller, asked: Option<String>) -> Result<String, Failure> {
        let is_built_in =
            asked.as_ref().or(self.settings.default_model.as_ref()).is_some_and(|name| name == EXTRACTIVE);
        if is_built_in {
            caller.require_trusted(EXTRACTIVE)?;
        } else {
            self.check_upstream(caller)?;
        }
        let name = match asked {
            Some(name) => name,
            None => self.default_model(caller).await?,
        };
        if caller.public_limits().is_none() && caller.key_settings().is_some_and(|key| !key.allows_model(&name)) {
            return Err(Failure::forbidden(format!(
                "This key may not use the model '{}'.",
                text::one_line(&name, 200)
            ))
            .param("model")
            .code("model_not_allowed"));
        }
        Ok(name)
    }

    pub fn check_upstream(&self, caller: &Caller) -> Result<(), Failure> {
        if self.services.upstream_is_private {
            caller.require_trusted("This server's private upstream")?;
        }
        if caller.upstream_key.is_none() && self.services.upstream.needs_key() {
            let message = format!(
                "The upstream needs a key. Send it as 'Authorization: Bearer KEY' (the command line and a server with PROXY_API_KEY use AI_GATEWAY_API_KEY), \
                or set FX_GATEWAY_BASE_URL to a local model. With no key at all, the model {} quotes what a search finds.",
                EXTRACTIVE
            );
            return Err(Failure::new(StatusCode::UNAUTHORIZED, message).code("invalid_api_key"));
        }
        self.services.upstream.check_key(caller.upstream_key.as_ref())
    }

    pub async fn default_model(&self, caller: &Caller) -> Result<String, Failure> {
        if let Some(name) = &self.settings.default_model {
            return Ok(name.clone());
        }
        let none = || {
            Failure::invalid(
                "model",
                "The request names no model and the upstream lists none that it runs itself. Name one, or set DEFAULT_MODEL.",
            )
        };
        let listed = Box::pin(self.services.upstream.catalog.default_model(caller.upstream_key.as_ref())).await;
        let listed =
            listed.map_err(|failure| if failure.status == StatusCode::NOT_FOUND { none() } else { failure })?;
        listed.ok_or_else(none)
    }

    /// For work that must come before the first step: a stranger's token must be one that the upstream takes.
    pub async fn verify(&self, caller: &Caller, model: Option<&str>) -> Result<(), Failure> {
        if !caller.is_external || caller.upstream_key.is_none() || model == Some(EXTRACTIVE) {
            return Ok(());
        }
        let ask = async {
            let name = self.choose_model(caller, model.map(str::to_owned)).await?;
            let (entries, options) = ([Entry::user("Hi")], upstream::Sampling::default());
            self.model(caller, &name)
                .reply(&upstream::ModelInput::probe(&entries, &options), &mut |_| {})
                .await
                .map(drop)
        };
        self.verified.try_get_with_by_ref(&caller.owner, Box::pin(ask)).await.map_err(Arc::unwrap_or_clone)
    }

    fn model(&self, caller: &Caller, name: &str) -> Arc<dyn Model> {
        let model = UpstreamModel {
            upstream: self.services.upstream.clone(),
            name: name.to_owned(),
            key: caller.upstream_key.clone(),
        };
        match self.quota(caller) {
            Some((store, key_name, quota)) => Arc::new(Metered {
                model,
                store: store.clone(),
                key_name: key_name.to_owned(),
                quota,
                is_public: caller.public_limits().is_some(),
            }),
            None => Arc::new(model),
        }
    }

    /// Where a key's tokens are counted, under which name, and how many it may use in a day.
    fn quota<'a>(&'a self, caller: &'a Caller) -> Option<(&'a Store, &'a str, u64)> {
        let key = caller.key_settings()?;
        Some((self.services.store.as_ref()?, &key.name, key.tokens_per_day?))
    }

    /// Checks a key's quota ahead of the first step.
    pub async fn check_quota(&self, caller: &Caller) -> Result<(), Failure> {
        match self.quota(caller) {
            Some((store, key_name, quota)) => super::metered::check(store, key_name, quota).await,
            None => Ok(()),
        }
    }

    /// The run does nothing until it is read.
    pub async fn start(
        &self,
        ticket: Ticket,
        transcript: Vec<Entry>,
        approved: Vec<Approved>,
        request_id: &str,
    ) -> Result<Run, Failure> {
        let Ticket { model_name, caller, mut request, strategy, mut toolbox, permits } = ticket;
        let model = (model_name != EXTRACTIVE).then(|| self.model(&caller, &model_name));
        self.withhold_web(&mut toolbox, &request, &transcript)?;
        if model.is_none() {
            check_extractive(&request, &toolbox)?;
        }
        // The search comes before the step that would check these.
        if strategy == Strategy::Direct && model.is_some() {
            self.verify(&caller, Some(&model_name)).await?;
            self.check_quota(&caller).await?;
        }
        let format = match request.format.take() {
            Some(wanted) => {
                if wanted.schema.is_some() {
                    self.verify(&caller, Some(&model_name)).await?;
                }
                Some(Box::pin(Format::new(wanted, self.services.workers.clone())).await?)
            }
            None => None,
        };
        // Approvals are spent here, so all else that can refuse the request has come before.
        let mut listings = Vec::new();
        let offers_operators = !self.mcp_servers.is_empty() && strategy != Strategy::Direct;
        if !request.mcp_servers.is_empty() || offers_operators || !approved.is_empty() {
            self.verify(&caller, Some(&model_name)).await?;
            listings = Box::pin(self.add_remote_tools(&caller, &mut request, &mut toolbox, &approved)).await?;
        }
        let (settings, only_seen) = (&self.settings, self.only_seen(&toolbox, &transcript));
        let instructions: Vec<_> = settings.instructions.iter().cloned().chain(request.instructions).collect();
        let gate = OnlySeenUrls { applies: only_seen, instructions: instructions.clone() };
        let plan = Plan {
            cites_unmarked: settings.cites_unmarked && model.is_some(),
            model,
            strategy,
            search_tool: toolbox.search_tool(),
            transcript,
            instructions,
            tools: toolbox.tools,
            client_tools: request.client_tools,
            approved,
            listings,
            tool_choice: toolbox.choice,
            gate: Some(Box::new(gate)),
            format,
            options: request.options,
            limits: Limits {
                steps: caller.public_limits().map_or(settings.max_steps, |public_limits| public_limits.steps),
                tokens: settings.max_tokens,
                time: settings.max_time,
                allows_overtime: request.allows_overtime,
                output_tokens: request.max_output_tokens,
                tool_calls: request.max_tool_calls,
            },
            may_truncate: request.may_truncate,
            only_seen_images: only_seen,
            reports_skipped_calls: false,
            debug: request.debug,
        };
        Ok(Run::new(plan, &caller, &model_name, permits, request_id, self))
    }
}
