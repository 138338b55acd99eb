//! The checks that the `doctor` commands of both programs make.

use std::sync::Arc;

use serde_json::json;

use crate::app::command::CommandResult;
use crate::net::{self, Net};
use crate::tools::web::{self, Payer, Query, Search};
use crate::transcript::Entry;
use crate::transcript::ToolDeclaration;
use crate::upstream::{Model, ModelInput, ProtocolName, SMALL_WINDOW, Sampling, Settings, Upstream, UpstreamModel};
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

    /// Advice that is no fault.
    pub fn note(&self, part: &str, advice: Option<String>) -> std::io::Result<()> {
        advice.map_or(Ok(()), |advice| say(&format!("note  {part}: {advice}\n")))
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
    Ok(format!(
        "{} answers at {}, with {window}",
        model.name,
        net::without_secrets(&model.upstream.settings().base_url)
    ))
}

/// Says so if the upstream's host can do more by another protocol. It needs no request.
pub fn better_protocol(upstream: &Upstream) -> Option<String> {
    let (settings, dialect) = (upstream.settings(), upstream.dialect());
    let gain = match dialect.best_protocol {
        _ if dialect.best_protocol == settings.protocol => return None,
        ProtocolName::Responses => "its newest models take tools only that way, and keep their reasoning between calls",
        ProtocolName::Anthropic => "only that has prompt caching and thinking",
        ProtocolName::Chat => return None,
    };
    let (best, setting) = (dialect.best_protocol.name(), settings.setting("FX_UPSTREAM_PROTOCOL", "protocol"));
    Some(format!(
        "{best} suits {} better than {}: {gain}. Set {setting} to {best}",
        dialect.name,
        settings.protocol.name()
    ))
}

pub fn remedy(failure: Failure, upstream: &Settings, key_setting: &str, model_setting: &str) -> String {
    match failure.status.as_u16() {
        401 | 403 => format!("{failure} Check {}.", upstream.setting(key_setting, "key")),
        // Some of our own messages end in advice.
        400 | 404 if !failure.message.contains(&upstream.url_setting()) => {
            let (model, protocol) =
                (upstream.setting(model_setting, "models"), upstream.setting("FX_UPSTREAM_PROTOCOL", "protocol"));
            format!("{failure} Check {model}, {} and {protocol}.", upstream.url_setting())
        }
        _ => failure.message,
    }
}
