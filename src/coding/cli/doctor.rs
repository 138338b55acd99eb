//! `fx-agent doctor`.

use crate::app::checkup::{
    Checkup, {self},
};
use crate::app::command::CommandResult;
use crate::coding;
use crate::coding::config;
use crate::net::Net;

pub async fn run() -> CommandResult {
    let mut checkup = Checkup::default();
    let settings = config::load().map_err(|error| error.to_string());
    let found = settings.as_ref().map(|settings| format!("the mode is {}", settings.mode.name()));
    checkup.report("settings", found.map_err(Clone::clone))?;
    let Ok(settings) = settings else { return checkup.end() };
    checkup.report("files", coding::check_files(&settings.workspace))?;
    // It cannot start if a file is broken, which has been said.
    if let Ok(mut agent) = super::agent(settings, None) {
        let answer = async {
            let model = agent.model().await?;
            checkup::accepts_tools(&model).await?;
            checkup::model(&model).await
        }
        .await;
        let remedy = |failure| checkup::remedy(failure, "the key that `fx-agent status` names", "FX_MODEL");
        checkup.report("model", answer.map_err(remedy))?;
        checkup.search(&agent.settings.search, &Net::new(agent.settings.net.clone()), &agent.payer()).await?;
    }
    checkup.end()
}
