//! Stage 1: whether a caller may have a run, and with which model, tools and strategy.
//!
//! A refusal here has cost nothing: no file has been fetched, and no lock taken.

use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;

use super::Arrival;
use super::capacity::RunPermit;
use super::memory::MemoryBudget;
use super::models::{EXTRACTIVE, Models};
use super::public_key;
use super::services::Services;
use super::storage::Storage;
use super::tools::Toolbox;
use super::trace::{EventTracer, RunSpan, TraceParent};
use crate::access::Caller;
use crate::agent::{Candidate, Goal};
use crate::store;
use crate::util::failure::Failure;
use crate::util::ids;
use crate::util::strategy::Strategy;
use crate::wire::{Delivery, RunRequest, ToolChoice};

/// What the work before the first step gets, even if runs are to be shorter.
const MIN_PREPARATION_TIME: Duration = Duration::from_secs(10);

/// A request that has been let in. It holds its place among the server's runs until it is dropped.
pub struct Admitted {
    pub response_id: String,
    pub request_id: String,
    pub caller: Caller,
    /// As it was asked for. It may stand for several models.
    pub model_name: String,
    /// The first of those.
    pub first_model: String,
    /// The name of its knowledge base.
    pub base: Option<String>,
    /// The end user, as the store knows them.
    pub sender: Option<String>,
    pub span: Option<RunSpan>,
    pub goal: Goal,
    pub is_stored: bool,
    pub delivery: Delivery,
    pub budget: MemoryBudget,
    /// The run's time counts from here.
    pub started: Instant,
    max_time: Duration,
    _permit: RunPermit,
}

impl Admitted {
    pub fn trace_failure(&self, failure: &Failure) {
        self.span.iter().for_each(|span| span.fail(failure));
    }

    pub fn event_tracer(&self) -> Option<Box<EventTracer>> {
        let key_name = self.caller.key_settings().map(|key| key.name.as_str());
        Some(Box::new(EventTracer::new(self.span.clone()?, key_name, self.base.as_deref())))
    }

    /// Gives up on work that comes before the first step once the run's time is over.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        prepare_in_time(self.started, self.max_time, work).await
    }
}

pub async fn prepare_in_time<T>(
    started: Instant,
    max_time: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let max_time = max_time.max(MIN_PREPARATION_TIME);
    tokio::time::timeout_at(started + max_time, work).await.unwrap_or_else(|_| {
        let message = format!(
            "The request's items, files, schema and MCP servers were not ready after {} s (FX_MAX_RUN_SECONDS).",
            max_time.as_secs()
        );
        Err(Failure::new(StatusCode::GATEWAY_TIMEOUT, message).do_not_retry())
    })
}

/// What admission has chosen for the run. `plan` completes it once the history is known.
pub struct Setup {
    pub request: RunRequest,
    pub candidates: Vec<Candidate>,
    pub strategy: Strategy,
    pub toolbox: Toolbox,
}

pub async fn admit(
    Services { settings, capacity, models, tools, storage, traces, .. }: &Services,
    caller: &Caller,
    mut request: RunRequest,
    Arrival { budget, request_id, trace_parent, .. }: Arrival,
) -> Result<(Admitted, Box<Setup>), Failure> {
    let (permit, started) = (capacity.acquire(caller)?, Instant::now());
    if caller.public_limits().is_some() {
        public_key::restrict(&mut request)?;
    }
    if let Some(key) = caller.key_settings() {
        request.model = request.model.or_else(|| key.model.clone());
        request.max_output_tokens = request.max_output_tokens.into_iter().chain(key.max_output_tokens).min();
    }
    let model_name = models.choose(caller, request.model.take()).await?;
    check_fallback_models(caller, &request)?;
    let toolbox = tools.select_tools(caller, &mut request).await?;
    let response_id = ids::random("resp");
    // A visitor's header must not decide what the operator's collector is sent.
    let parent = if caller.public_limits().is_none() { trace_parent } else { TraceParent::default() };
    let span = traces.as_ref().map(|traces| RunSpan::start(traces, &parent, &response_id, &model_name));
    let usual_strategy =
        models.router.settings_of(&model_name).and_then(|model| model.strategy).unwrap_or(settings.strategy);
    let (candidates, strategy) = match model_name.as_str() {
        EXTRACTIVE => (Vec::new(), check_extractive(&request, &toolbox).map(|()| Strategy::Direct)?),
        _ => (models.open(caller, &model_name, span.as_ref())?, choose_strategy(caller, &request, usual_strategy)?),
    };
    let is_stored = match request.store {
        Some(true) => storage.store_for(caller, "store").map(|_| true)?,
        Some(false) => false,
        None => storage.store_for(caller, "store").is_ok(),
    };
    let admitted = Admitted {
        response_id,
        request_id,
        span,
        base: toolbox.base.as_ref().map(|base| base.name.clone()),
        sender: store::sender_of(&request.end_users),
        caller: caller.clone(),
        first_model: candidates.first().map_or(&model_name, |first| &first.name).clone(),
        model_name,
        goal: request.goal,
        is_stored,
        delivery: request.delivery,
        budget,
        started,
        max_time: settings.max_time,
        _permit: permit,
    };
    if let Delivery::Background { .. } = admitted.delivery {
        check_background(models, storage, &admitted).await?;
    }
    // No step will show whether the caller's token is good.
    if matches!(admitted.goal, Goal::TakeInput | Goal::Count) {
        models.verify_token(caller, Some(&admitted.model_name)).await?;
    }
    Ok((admitted, Box::new(Setup { request, candidates, strategy, toolbox })))
}

/// Refuses a caller that could have no run, whatever it asks for. A transport calls this before it reads a large body.
pub async fn screen_caller(Services { capacity, models, .. }: &Services, caller: &Caller) -> Result<(), Failure> {
    drop(capacity.acquire(caller)?);
    models.check_quota(caller).await?;
    screen_token(models, caller).await
}

/// Refuses a caller whose token could pay for no run.
pub async fn screen_token(models: &Models, caller: &Caller) -> Result<(), Failure> {
    if !caller.is_trusted() {
        models.check_access(caller, &models.router.default)?;
    }
    // Any other refusal is about the default model, which the body may not ask for.
    match models.verify_token(caller, None).await {
        Err(failure) if failure.status == StatusCode::UNAUTHORIZED => Err(failure),
        _ => Ok(()),
    }
}

/// The gateway falls back on these models at the operator's cost, so the key must allow them too.
fn check_fallback_models(caller: &Caller, request: &RunRequest) -> Result<(), Failure> {
    let Some(key) = caller.key_settings() else { return Ok(()) };
    let fallbacks =
        request.options.provider_options.as_ref().and_then(|options| options["gateway"]["models"].as_array());
    if fallbacks.into_iter().flatten().all(|name| key.allows_model(name.as_str().unwrap_or_default())) {
        return Ok(());
    }
    let message = "This key may not use every model in 'providerOptions.gateway.models'.";
    Err(Failure::forbidden(message).param("providerOptions").code("model_not_allowed"))
}

/// The request's choice wins over its key's, and that over the `usual` one of its model or the server.
fn choose_strategy(caller: &Caller, request: &RunRequest, usual: Strategy) -> Result<Strategy, Failure> {
    // Only a model that is offered the caller's tools can call them.
    let has_callers_tools = !request.client_tools.is_empty() || !request.mcp_servers.is_empty();
    match request.strategy {
        Some(Strategy::Direct) if has_callers_tools => Err(Failure::invalid(
            "fx.strategy",
            "The strategy 'direct' offers the model no tools, so it cannot be used with function, custom or MCP tools.",
        )),
        _ if has_callers_tools => Ok(Strategy::Agent),
        asked => Ok(asked.or(caller.key_settings().and_then(|key| key.strategy)).unwrap_or(usual)),
    }
}

/// The built-in model can only quote what a search finds.
pub fn check_extractive(request: &RunRequest, toolbox: &Toolbox) -> Result<(), Failure> {
    if request.format.is_some() {
        return Err(Failure::invalid(
            "text.format",
            format!("{EXTRACTIVE} only quotes passages, and cannot write JSON."),
        ));
    }
    if toolbox.search_tool().is_none() || request.tool_choice == ToolChoice::None || request.max_tool_calls == Some(0) {
        return Err(Failure::invalid(
            "model",
            format!("{EXTRACTIVE} needs a knowledge base or web search to quote from."),
        ));
    }
    Ok(())
}

/// A background request gets its reply before the upstream is asked, so the key and its quota are checked now.
async fn check_background(models: &Models, storage: &Storage, admitted: &Admitted) -> Result<(), Failure> {
    let caller = &admitted.caller;
    caller.reject_public_key("background")?;
    storage.store_for(caller, "background")?;
    if !admitted.is_stored {
        return Err(Failure::invalid("store", "A background run must be stored, so 'store' cannot be false."));
    }
    models.verify_token(caller, Some(&admitted.model_name)).await?;
    models.check_quota(caller).await
}
