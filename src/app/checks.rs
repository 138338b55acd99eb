//! The checks that the `doctor` commands of both programs make.

use std::sync::Arc;

use serde_json::json;

use crate::app::command::CommandResult;
use crate::net::{self, Net};
use crate::tools::web::{self, Payer, Query, Search};
use crate::transcript::Entry;
use crate::upstream::{Model, ModelInput, SMALL_WINDOW, Sampling, ToolDeclaration, UpstreamModel};
use crate::util::console::say;
use crate::util::failure::Failure;

pub type CheckResult = Result<String, String>;

#[derive(Default)]
pub struct Checks {
    faults: usize,
}

impl Checks {
    pub fn report(&mut self, part: &str, finding: CheckResult) -> std::io::Result<()> {
        self.faults += usize::from(finding.is_err());
        say(&finding.map_or_else(|fault| format!("FAIL  {part}: {fault}\n"), |fact| format!("ok    {part}: {fact}\n")))
    }

    /// Each provider alone, so that a failover hides nothing.
    pub async fn search(&mut self, settings: &web::Settings, net: &Net, payer: &Payer) -> std::io::Result<()> {
        for provider in &settings.providers {
            let alone = web::Settings { providers: vec![provider.clone()], ..settings.clone() };
            let found = Search::new(alone, net, Arc::default()).find(&Query::new("wikipedia"), payer).await;
            let finding = found.map(|found| format!("{} hits", found.hits.len())).map_err(|error| error.message);
            self.report(&format!("search ({})", provider.provider.name), finding)?;
        }
        Ok(())
    }

    pub fn end(self) -> CommandResult {
        if self.faults == 0 { Ok(()) } else { Err(format!("{} of the checks failed", self.faults).into()) }
    }
}

/// One short reply, with a tool on offer: some servers refuse tools unless they were started for them.
pub async fn accepts_tools(model: &UpstreamModel) -> Result<(), Failure> {
    let tool = ToolDeclaration {
        name: "ping".into(),
        description: "Not needed.".into(),
        parameters: json!({"type": "object", "properties": {}}),
    };
    let (entries, options) = ([Entry::user("Hi")], Sampling::default());
    model.reply(&ModelInput { tools: &[&tool], ..ModelInput::probe(&entries, &options) }, &mut |_| {}).await.map(drop)
}

/// One short reply, with no tools.
pub async fn model(model: &UpstreamModel) -> Result<String, Failure> {
    let (entries, options) = ([Entry::user("Hi")], Sampling::default());
    model.reply(&ModelInput::probe(&entries, &options), &mut |_| {}).await?;
    let window = match model.context_window().await {
        Some(tokens @ ..SMALL_WINDOW) => {
            format!("a window of {tokens} tokens, which is small: raise it (for Ollama, with OLLAMA_CONTEXT_LENGTH)")
        }
        Some(tokens) => format!("a window of {tokens} tokens"),
        None => "no known window (FX_CONTEXT_TOKENS sets one)".into(),
    };
    Ok(format!("{} answers at {}, with {window}", model.name, net::without_secrets(model.upstream.base_url())))
}

pub fn remedy(failure: Failure, key_setting: &str, model_setting: &str) -> String {
    match failure.status.as_u16() {
        401 | 403 => format!("{failure} Check {key_setting}."),
        400 | 404 => format!("{failure} Check {model_setting} and FX_GATEWAY_BASE_URL."),
        _ => failure.message,
    }
}
