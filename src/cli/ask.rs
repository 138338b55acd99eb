//! `fx-proxy ask`: one run, without a server.

use std::io::IsTerminal;

use futures_util::StreamExt;
use serde_json::json;

use super::{Overrides, kb};
use crate::access::Caller;
use crate::agent::{
    Activity, Event, StopReason, {self},
};
use crate::app;
use crate::app::command::CommandResult;
use crate::knowledge::Binding;
use crate::transcript::Entry;
use crate::transcript::citations::{Evidence, Verdict};
use crate::util::console::{note, say};
use crate::util::{ids, text};
use crate::wire::responses::{Fold, Request, Writer};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true)]
    question: Vec<String>,
    /// The model. fx/extractive needs no key: it only quotes what a search finds
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    base: kb::Choice,
    /// Print the whole Response as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(arguments: Arguments, overrides: &Overrides) -> CommandResult {
    let (config, binding) = arguments.base.load(overrides)?;
    let question = arguments.question.join(" ");
    let mut request = Request::parse(&json!({"input": question, "model": arguments.model}), binding.clone())?;
    request.run.allows_overtime = true;
    let runs = app::runs(&config, None).await;
    let ticket = runs.admit(&Caller::operator(&config.access), request.run).await?;
    // An AEM site can be listed and read without an index.
    if !matches!(binding, Binding::Aem(_)) {
        kb::prepare(&runs, &config, &binding).await?;
    }
    let id = ids::random("resp");
    let mut writer = Writer::new(&id, &ticket.model_name, request.shape, false, false);
    let mut run = runs.start(ticket, vec![Entry::user(question)], Vec::new(), &id).await?;

    // Commentary cannot be taken back, so only a person gets the text as it comes.
    let is_live = !arguments.json && std::io::stdout().is_terminal();
    let mut verdicts = Vec::new();
    while let Some(event) = run.next().await {
        match &event {
            Event::Text(text) if is_live => say(text)?,
            Event::Replied(replied) if is_live && !replied.reply.text.is_empty() => say("\n")?,
            Event::ToolStarted(activity) => note(&text::one_line(&describe(activity), 200)),
            Event::ToolFinished(report) => report.error.iter().for_each(|error| note(&format!("  {error}"))),
            _ => {}
        }
        if let Event::Replied(replied) = &event {
            verdicts = replied.evidence.iter().map(verdict).collect();
        }
        writer.push(event);
    }
    if arguments.json {
        say(&(String::from_utf8(writer.json())? + "\n"))?;
    } else if !is_live && !writer.output_text().is_empty() {
        say(&(writer.output_text() + "\n"))?;
    }
    // Standard output is the answer alone.
    verdicts.iter().filter(|_| !arguments.json).for_each(|verdict| note(verdict.trim_end()));
    match writer.outcome() {
        Some(agent::Outcome::Failed(failure)) => Err(failure.clone().into()),
        Some(outcome @ agent::Outcome::Answered(StopReason::MaxOutputTokens | StopReason::Refused)) => {
            Err(format!("the answer is incomplete ({})", outcome.name()).into())
        }
        _ => Ok(()),
    }
}

/// A citation that we matched has no link in the text, so each is listed with its address.
fn verdict(evidence: &Evidence) -> String {
    let Verdict { support, quote, unmatched_numbers, .. } = &evidence.verdict;
    let mut lines = format!("\n{}: {}\n  {}\n", support.name(), text::one_line(&evidence.claim, 100), evidence.url);
    lines.extend(quote.iter().map(|quote| format!("  \"{}\"\n", text::one_line(quote, 300))));
    if !unmatched_numbers.is_empty() {
        lines.push_str(&format!("  Not in that passage: {}\n", unmatched_numbers.join(", ")));
    }
    lines
}

fn describe(activity: &Activity) -> String {
    match activity {
        Activity::Search { query } => format!("Searching: {query}"),
        Activity::PassageSearch { query } => format!("Searching the knowledge base: {query}"),
        Activity::Remote(remote) => format!("Calling {} on {}", remote.name, remote.server),
        Activity::Local { tool, .. } => format!("Calling {tool}"),
        Activity::OpenPage { url } => format!("Reading {url}"),
        Activity::FindInPage { url, pattern } => format!("Reading {url} for: {pattern}"),
    }
}
