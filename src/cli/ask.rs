//! `fx-proxy ask`: one run, without a server.

use std::io::IsTerminal;
use std::sync::{Arc, OnceLock};

use serde_json::json;

use super::{Overrides, kb};
use crate::access::Caller;
use crate::agent::{Activity, Event, Outcome, StopReason};
use crate::app::command::CommandResult;
use crate::knowledge::BaseChoice;
use crate::transcript::citations::{Evidence, Verdict};
use crate::util::console::{note, say};
use crate::util::text;
use crate::wire::responses::{self, ResponseOptions, ResponseWriter};
use crate::wire::{Request, ResponseHead, WireWriter};
use crate::{app, run};

#[derive(clap::Args)]
pub struct Arguments {
    /// The question. It needs no quotes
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
    let (config, base_choice) = arguments.base.load(overrides)?;
    let body = json!({"input": arguments.question.join(" "), "model": arguments.model});
    let Request { mut run, input, writer_options } = responses::parse(&body, base_choice.clone())?;
    run.allows_overtime = true;

    let (services, caller) = (app::command_services(&config).await, Caller::operator(&config.access));
    // A missing key or model should show now, and not after a long crawl.
    services.models.choose(&caller, run.model.clone()).await?;
    // An AEM site can be listed and read without an index.
    if !matches!(base_choice, BaseChoice::Aem(_)) {
        kb::prepare(&services.tools.library, &base_choice, config.knowledge.refresh).await?;
    }

    let error = Arc::new(OnceLock::new());
    let printing = Printing { prints_json: arguments.json, error: error.clone() };
    let request = Request { run, input, writer_options: (writer_options, printing) };
    let arrival = run::Arrival::by_command(&services);
    run::answer::<ConsoleWriter>(&services, &caller, request, arrival).await?;
    error.get().map_or(Ok(()), |error| Err(error.as_str().into()))
}

struct Printing {
    prints_json: bool,
    /// Set if the answer is incomplete or could not be printed, so that the command fails.
    error: Arc<OnceLock<String>>,
}

/// Builds a Response as the server would, and prints the run as it goes. Standard output gets the answer alone.
struct ConsoleWriter {
    response: ResponseWriter,
    printing: Printing,
    /// Commentary cannot be taken back, so only a person at a terminal gets the text as it comes.
    is_live: bool,
    evidence: Vec<Evidence>,
}

impl WireWriter for ConsoleWriter {
    type Options = (ResponseOptions, Printing);
    type Event = <ResponseWriter as WireWriter>::Event;

    fn new(head: ResponseHead, (options, printing): Self::Options) -> Self {
        let is_live = !printing.prints_json && std::io::stdout().is_terminal();
        Self { response: ResponseWriter::new(head, options), printing, is_live, evidence: Vec::new() }
    }

    fn push(&mut self, event: Event) {
        if let Err(error) = self.print(event) {
            let _ = self.printing.error.set(error.to_string());
        }
    }

    fn json(&self) -> Vec<u8> {
        self.response.json()
    }
}

impl ConsoleWriter {
    fn print(&mut self, event: Event) -> CommandResult {
        match &event {
            Event::Text(text) if self.is_live => say(text)?,
            Event::ReplyEnded(ended) => {
                self.evidence = ended.evidence.clone();
                if self.is_live && !ended.reply.text.is_empty() {
                    say("\n")?;
                }
            }
            Event::Judged(judged) => self.evidence.iter_mut().for_each(|found| found.revise(judged)),
            Event::ToolStarted(activity) => note(&text::one_line(&describe(activity), 200)),
            Event::ToolFinished(report) => report.error.iter().for_each(|error| note(&format!("  {error}"))),
            _ => {}
        }
        self.response.push(event);
        self.response.outcome().map_or(Ok(()), |outcome| self.print_answer(outcome))
    }

    fn print_answer(&self, outcome: &Outcome) -> CommandResult {
        if self.printing.prints_json {
            say(&(String::from_utf8(self.json())? + "\n"))?;
        } else {
            let answer = self.response.output_text();
            if !self.is_live && !answer.is_empty() {
                say(&(answer + "\n"))?;
            }
            self.evidence.iter().for_each(|found| note(verdict(found).trim_end()));
        }
        if let Outcome::Answered(StopReason::MaxOutputTokens | StopReason::Refused) = outcome {
            return Err(format!("the answer is incomplete ({})", outcome.name()).into());
        }
        Ok(())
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
        Activity::ToolSearch { query } => format!("Searching for a tool: {query}"),
        Activity::Remote(remote) => format!("Calling {} on {}", remote.name, remote.server),
        Activity::Local { tool, .. } => format!("Calling {tool}"),
        Activity::OpenPage { url } => format!("Reading {url}"),
        Activity::FindInPage { url, pattern } => format!("Reading {url} for: {pattern}"),
    }
}
