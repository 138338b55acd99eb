//! `fx-proxy doctor`: tries each part as a request would use it.

use std::sync::Arc;

use super::Overrides;
use crate::access::Caller;
use crate::app::checks::{self, CheckResult, Checks};
use crate::app::command::CommandResult;
use crate::config::Config;
use crate::knowledge::{BaseChoice, SearchModels};
use crate::net::Net;
use crate::run::{self, Models, ToolRegistry};
use crate::transcript::citations;
use crate::upstream::{self, Router, Upstream, UpstreamModel};
use crate::util::failure::{Failure, NO_TOOLS};
use crate::util::strategy::Strategy;
use crate::{agent, app};

pub async fn run(overrides: &Overrides) -> CommandResult {
    let mut checks = Checks::default();
    let config = match overrides.load() {
        Ok(config) => config,
        Err(error) => {
            checks.report("settings", Err(error.to_string()))?;
            return checks.end();
        }
    };
    let (services, caller) = (app::command_services(&config).await, Caller::operator(&config.access));
    let exposure = app::check_exposure(&config, &services).map_err(|error| error.to_string());
    let listening = format!("listening on {}, with {} proxy keys", config.listen, config.access.keys.len());
    checks.report("settings", exposure.map(|()| listening))?;
    match default_model(&services.models, &caller).await {
        Ok((model, fact)) => {
            checks.report("upstream", Ok(fact))?;
            let own = services
                .models
                .configured_default
                .as_ref()
                .and_then(|name| services.models.router.settings_of(name)?.strategy);
            checks.report(
                "strategy",
                strategy(own.unwrap_or(config.runs.strategy), &services.tools, &caller, &model).await,
            )?;
        }
        Err(fault) => checks.report("upstream", Err(fault))?,
    }
    routes(&mut checks, &services.models, &caller).await?;
    if config.access.keys.is_empty() && config.routing.upstreams.iter().any(upstream::Settings::has_key) {
        checks.note(
            "upstreams",
            Some("the server spends their keys only for callers with a proxy key. Set PROXY_API_KEY".into()),
        )?;
    }
    checks.search(&config.search, &Net::new(config.net.clone()), &run::payer(&caller)).await?;
    checks.report("store", store(&config).await)?;
    let SearchModels { embeddings, reranking } = &services.tools.library.models;
    if let Some(embeddings) = embeddings {
        checks.report("embedder", embeddings.check().await.map_err(|fault| advise(&fault, "FX_EMBEDDING")))?;
    }
    if let Some(reranking) = reranking {
        checks.report("reranker", reranking.check().await.map_err(|fault| advise(&fault, "FX_RERANK")))?;
    }
    if let Some(judge) = services.models.open_judge(&caller, None) {
        checks.report("judge", citations::check_judge(&*judge).await.map_err(|fault| advise(&fault, "FX_JUDGE")))?;
    }
    for base in services.tools.library.named() {
        let finding = base.check().await.map(|()| "it can be read. `fx-proxy kb index` counts its pages".into());
        checks.report(&format!("knowledge base {}", base.name), finding)?;
    }
    checks.end()
}

fn advise(fault: &str, prefix: &str) -> String {
    format!("{fault} Check the settings that begin with {prefix}_.")
}

/// Of a list of models, the first that answers.
async fn default_model(models: &Models, caller: &Caller) -> Result<(UpstreamModel, String), String> {
    let name = models.choose(caller, None).await.map_err(|failure| remedy(failure, &models.router.default))?;
    let mut fault = String::new();
    for model in models.usable_models(caller, &name).map_err(|failure| failure.message)? {
        match try_model(&model).await {
            Ok(fact) => return Ok((model, fact)),
            Err(cause) => fault = cause,
        }
    }
    Err(fault)
}

/// Tries every model that a `try` lists, and one model of each named upstream that has none of those.
async fn routes(checks: &mut Checks, models: &Models, caller: &Caller) -> std::io::Result<()> {
    let router = &models.router;
    let mut untried: Vec<_> = router.named.iter().collect();
    for configured in &router.configured {
        for model in router.models(&configured.name, caller.upstream_key.as_ref()) {
            untried.retain(|upstream| !Arc::ptr_eq(upstream, &model.upstream));
            let finding = match models.check_access(caller, &model.upstream) {
                Ok(()) => try_model(&model).await,
                Err(failure) => Err(failure.message),
            };
            let upstream = model.upstream.settings().name.as_deref().unwrap_or("default");
            checks.report(&format!("model {} ({} at upstream {upstream})", configured.name, model.name), finding)?;
        }
    }
    for upstream in untried {
        let part = format!("upstream {}", upstream.settings().name.as_deref().unwrap_or_default());
        checks.report(&part, try_upstream(router, upstream).await)?;
    }
    router.upstreams().try_for_each(|upstream| checks.note("protocol", checks::better_protocol(upstream)))
}

async fn try_upstream(router: &Router, upstream: &Arc<Upstream>) -> CheckResult {
    if let Some(name) = upstream.settings().named_models().next() {
        return try_model(&upstream.model(name, None)).await;
    }
    let listed = upstream.catalog.models(upstream.key(None)).await.map_err(|failure| remedy(failure, upstream))?;
    match listed.iter().find(|model| Arc::ptr_eq(router.upstream_of(&model.id), upstream)) {
        Some(model) => try_model(&upstream.model(&model.id, None)).await,
        None => Err(format!(
            "it lists no model that matches {}. Name one there in full",
            upstream.settings().setting("", "models")
        )),
    }
}

async fn try_model(model: &UpstreamModel) -> CheckResult {
    checks::model(model).await.map_err(|failure| remedy(failure, &model.upstream))
}

fn remedy(failure: Failure, upstream: &Upstream) -> String {
    checks::remedy(failure, upstream.settings(), "AI_GATEWAY_API_KEY", "DEFAULT_MODEL")
}

/// It is a fault only if the strategy that is set cannot work at all.
async fn strategy(chosen: Strategy, registry: &ToolRegistry, caller: &Caller, model: &UpstreamModel) -> CheckResult {
    let advice = |why: &str| match chosen {
        Strategy::Direct => format!("direct suits this model, and is set: {why}"),
        _ => format!("direct suits this model: {why}. Set FX_STRATEGY=direct"),
    };
    if let Err(refusal) = checks::accepts_tools(model).await {
        let works = chosen == Strategy::Direct || chosen == Strategy::Auto && refusal.has_code(NO_TOOLS);
        let finding = advice(&format!("it is refused tools ({refusal})"));
        return if works { Ok(finding) } else { Err(finding) };
    }
    let tools = registry.for_mcp_client(caller, BaseChoice::Default).await.map_err(|failure| failure.message)?;
    Ok(match agent::try_tools(model, &tools).await {
        _ if tools.is_empty() => "any will do, as this server has no tools of its own".into(),
        Ok(Ok(tool)) => format!("agent suits this model: it called {tool} correctly. FX_STRATEGY is {}", chosen.name()),
        Ok(Err(why)) => advice(&why),
        Err(failure) => advice(&format!("its tool call failed ({failure})")),
    })
}

async fn store(config: &Config) -> CheckResult {
    let Some(store) = app::open_store(config).await.map_err(|error| error.to_string())? else {
        return Ok("off, so nothing is stored (FX_DATABASE_URL)".into());
    };
    let written = store.try_writing().await;
    store.close().await;
    written
        .map(|()| "it can be read and written".into())
        .map_err(|error| format!("{error}. Check FX_DATABASE_URL and the disk"))
}
