//! `fx-proxy doctor`: tries each part as a request would use it.

use super::Overrides;
use crate::access::Caller;
use crate::app::checks::{self, CheckResult, Checks};
use crate::app::command::CommandResult;
use crate::config::Config;
use crate::knowledge::{BaseChoice, SearchModels};
use crate::net::Net;
use crate::run::{self, Models, ToolRegistry};
use crate::transcript::citations;
use crate::upstream::UpstreamModel;
use crate::util::failure::NO_TOOLS;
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
    match upstream(&services.models, &caller).await {
        Ok((model, fact)) => {
            checks.report("upstream", Ok(fact))?;
            checks.report("strategy", strategy(config.runs.strategy, &services.tools, &caller, &model).await)?;
        }
        Err(fault) => checks.report("upstream", Err(fault))?,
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
    if let Some(judge) = services.models.open_judge(&caller) {
        checks.report("judge", citations::check_judge(&*judge).await.map_err(|fault| advise(&fault, "FX_JUDGE")))?;
    }
    for base in services.tools.library.named() {
        let listed = base.count_listed_pages().await.map(|pages| format!("{pages} pages are listed"));
        let finding = listed.map_err(|cause| format!("{cause}. Check its url or path"));
        checks.report(&format!("knowledge base {}", base.name), finding)?;
    }
    checks.end()
}

fn advise(fault: &str, prefix: &str) -> String {
    format!("{fault} Check the settings that begin with {prefix}_.")
}

async fn upstream(models: &Models, caller: &Caller) -> Result<(UpstreamModel, String), String> {
    let remedy = |failure| checks::remedy(failure, "AI_GATEWAY_API_KEY", "DEFAULT_MODEL");
    models.check_access(caller).map_err(|failure| failure.message)?;
    let name = models.default_name(caller).await.map_err(remedy)?;
    let model = UpstreamModel { upstream: models.upstream.clone(), name, key: caller.upstream_key.clone() };
    let fact = checks::model(&model).await.map_err(remedy)?;
    Ok((model, fact))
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
