//! `fx-proxy doctor`: tries each part as a request would use it.

use serde_json::json;

use super::output::say;
use super::{Outcome, Overrides};
use crate::access::Caller;
use crate::config::Config;
use crate::model::chat::{ChatModel, SMALL_WINDOW};
use crate::model::{Declaration, Model, Options, Request};
use crate::runs::{self, Runs};
use crate::transcript::Entry;
use crate::web::{Query, Search};
use crate::{app, net, server};

type Finding = Result<String, String>;

pub async fn run(overrides: &Overrides) -> Outcome {
    let mut faults = 0;
    let mut report = |part: &str, finding: Finding| {
        faults += usize::from(finding.is_err());
        say(&finding.map_or_else(|fault| format!("FAIL  {part}: {fault}\n"), |fact| format!("ok    {part}: {fact}\n")))
    };
    match overrides.load() {
        Err(error) => report("settings", Err(error.to_string()))?,
        Ok(config) => {
            let (runs, caller) = (app::runs(&config, None).await, Caller::operator(&config.access));
            let exposure = server::refuse_to_expose(&config, &runs.services).map_err(|error| error.to_string());
            report(
                "settings",
                exposure
                    .map(|()| format!("listening on {}, with {} proxy keys", config.listen, config.access.keys.len())),
            )?;
            report("upstream", upstream(&runs, &caller).await)?;
            for provider in &config.search.providers {
                report(
                    &format!("search ({})", provider.provider.name),
                    search(&config, provider, &runs, &caller).await,
                )?;
            }
            report("store", store(&config).await)?;
            for base in runs.services.library.named() {
                let listed = base.listed_pages().await.map(|pages| format!("{pages} pages are listed"));
                report(
                    &format!("knowledge base {}", base.settings.name),
                    listed.map_err(|cause| format!("{cause}. Check its url or path")),
                )?;
            }
        }
    }
    if faults == 0 { Ok(()) } else { Err(format!("{faults} of the checks failed").into()) }
}

/// One short reply, with a tool on offer: some servers refuse tools unless they were started for them.
async fn upstream(runs: &Runs, caller: &Caller) -> Finding {
    let remedy = |failure: crate::failure::Failure| match failure.status.as_u16() {
        401 | 403 => format!("{failure} Check AI_GATEWAY_API_KEY."),
        400 | 404 => format!("{failure} Check DEFAULT_MODEL and FX_GATEWAY_BASE_URL."),
        _ => failure.message,
    };
    runs.check_upstream(caller).map_err(|failure| failure.message)?;
    let name = runs.default_model(caller).await.map_err(remedy)?;
    let model = ChatModel { upstream: runs.services.upstream.clone(), name, key: caller.upstream_key.clone() };
    let tool = Declaration {
        name: "ping".into(),
        description: "Not needed.".into(),
        parameters: json!({"type": "object", "properties": {}}),
    };
    let (entries, options) = ([Entry::user("Hi")], Options::default());
    let request = Request { tools: &[&tool], ..Request::probe(&entries, &options) };
    model.reply(&request, &mut |_| {}).await.map_err(remedy)?;
    let window = match model.context_window().await {
        Some(tokens @ ..SMALL_WINDOW) => {
            format!("a window of {tokens} tokens, which is small: raise it (for Ollama, with OLLAMA_CONTEXT_LENGTH)")
        }
        Some(tokens) => format!("a window of {tokens} tokens"),
        None => "no known window (FX_CONTEXT_TOKENS sets one)".into(),
    };
    Ok(format!("{} answers at {}, with {window}", model.name, net::without_secrets(model.upstream.base_url())))
}

/// Each provider alone, so that a failover hides nothing.
async fn search(config: &Config, provider: &crate::web::ProviderSettings, runs: &Runs, caller: &Caller) -> Finding {
    let settings = crate::web::Settings { providers: vec![provider.clone()], ..config.search.clone() };
    let search = Search::new(settings, &runs.services.net, runs.services.metrics.clone());
    let found = search.find(&Query::new("wikipedia"), &runs::payer(caller)).await.map_err(|error| error.message)?;
    Ok(format!("{} hits", found.hits.len()))
}

async fn store(config: &Config) -> Finding {
    let Some(store) = app::open_store(config).await.map_err(|error| error.to_string())? else {
        return Ok("off, so nothing is stored (FX_DATABASE_URL)".into());
    };
    let written = store.sweep().await;
    store.close().await;
    written
        .map(|()| "it can be read and written".into())
        .map_err(|error| format!("{error}. Check FX_DATABASE_URL and the disk"))
}
