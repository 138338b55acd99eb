//! `fx-agent doctor`.

use crate::app::checks::{self, Checks};
use crate::app::command::CommandResult;
use crate::coding;
use crate::coding::config;
use crate::net::Net;

pub async fn run() -> CommandResult {
    let mut checks = Checks::default();
    let settings = config::load().map_err(|error| error.to_string());
    let found = settings.as_ref().map(|settings| format!("the mode is {}", settings.mode.name()));
    checks.report("settings", found.map_err(Clone::clone))?;
    let Ok(settings) = settings else { return checks.end() };
    checks.report("files", coding::check_files(&settings.workspace))?;
    // It cannot start if a file is broken, which has been said.
    if let Ok(mut agent) = super::agent(settings, None) {
        let answer = async {
            let model = agent.model().await?;
            checks::accepts_tools(&model).await?;
            checks::model(&model).await
        }
        .await;
        let remedy = |failure| {
            checks::remedy(failure, agent.upstream.settings(), "the key that `fx-agent status` names", "FX_MODEL")
        };
        checks.report("model", answer.map_err(remedy))?;
        checks.note("protocol", checks::better_protocol(&agent.upstream))?;
        checks.search(&agent.settings.search, &Net::new(agent.settings.net.clone()), &agent.payer()).await?;
    }
    checks.end()
}
