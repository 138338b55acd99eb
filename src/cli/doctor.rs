//! `fx-proxy doctor`: tries each part as a request would use it.

use super::checkup::{self, Checkup, Finding};
use super::{Outcome, Overrides};
use crate::access::Caller;
use crate::config::Config;
use crate::model::chat::ChatModel;
use crate::runs::{self, Runs};
use crate::{app, server};

pub async fn run(overrides: &Overrides) -> Outcome {
    let mut checkup = Checkup::default();
    let config = match overrides.load() {
        Ok(config) => config,
        Err(error) => {
            checkup.report("settings", Err(error.to_string()))?;
            return checkup.end();
        }
    };
    let (runs, caller) = (app::runs(&config, None).await, Caller::operator(&config.access));
    let exposure = server::refuse_to_expose(&config, &runs.services).map_err(|error| error.to_string());
    let listening = format!("listening on {}, with {} proxy keys", config.listen, config.access.keys.len());
    checkup.report("settings", exposure.map(|()| listening))?;
    checkup.report("upstream", upstream(&runs, &caller).await)?;
    checkup.search(&config.search, &runs.services.net, &runs::payer(&caller)).await?;
    checkup.report("store", store(&config).await)?;
    for base in runs.services.library.named() {
        let listed = base.listed_pages().await.map(|pages| format!("{pages} pages are listed"));
        let finding = listed.map_err(|cause| format!("{cause}. Check its url or path"));
        checkup.report(&format!("knowledge base {}", base.settings.name), finding)?;
    }
    checkup.end()
}

async fn upstream(runs: &Runs, caller: &Caller) -> Finding {
    let remedy = |failure| checkup::remedy(failure, "AI_GATEWAY_API_KEY", "DEFAULT_MODEL");
    runs.check_upstream(caller).map_err(|failure| failure.message)?;
    let name = runs.default_model(caller).await.map_err(remedy)?;
    let model = ChatModel { upstream: runs.services.upstream.clone(), name, key: caller.upstream_key.clone() };
    checkup::model(&model).await.map_err(remedy)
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
