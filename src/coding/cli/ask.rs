//! `fx-agent ask`.

use std::io::{IsTerminal, Read};
use std::process::ExitCode;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use serde_json::{Value, json};

use crate::app::command::CommandResult;
use crate::coding::{CodingAgent, Screen, Turn, config};
use crate::document;
use crate::util::console::{note, say};
use crate::util::failure::Failure;
use crate::util::text;

const MAX_INPUT_BYTES: usize = 4 << 20;
/// 2 is for a wrong command line.
const UNFINISHED: u8 = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// The job. Piped input is added to it
    prompt: Vec<String>,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    /// Go on with a session
    #[arg(long, value_name = "ID|last")]
    resume: Option<String>,
}

pub async fn run(arguments: Arguments, resumed: Option<&str>) -> CommandResult<ExitCode> {
    // Commentary cannot be taken back, so only a person gets the text as it comes.
    let is_live = !arguments.json && std::io::stdout().is_terminal();
    let start = || -> CommandResult<_> {
        Ok((prompt(&arguments.prompt)?, super::agent(config::load()?, arguments.resume.as_deref().or(resumed))?))
    };
    let (turn, agent) = match start() {
        Ok((prompt, mut agent)) => {
            (agent.turn(&prompt, &mut Screen::new(is_live, agent.settings.has_colour)).await, Some(agent))
        }
        Err(error) => (Turn { failure: Some(Failure::internal(error.to_string())), ..Turn::default() }, None),
    };
    let exit_code = match &turn {
        Turn { was_interrupted: true, .. } => 130,
        Turn { failure: Some(_), .. } => 1,
        _ if turn.is_unfinished() => UNFINISHED,
        _ => 0,
    };
    if arguments.json {
        say(&(text::printable_json(&report(&turn, agent.as_ref(), exit_code)) + "\n"))?;
    } else if !is_live && !turn.answer.is_empty() {
        say(&format!("{}\n", turn.answer.trim_end()))?;
    }
    turn.remark().iter().for_each(|remark| note(&format!("fx-agent: {remark}")));
    Ok(exit_code.into())
}

fn prompt(words: &[String]) -> CommandResult<String> {
    let mut piped = Vec::new();
    if !std::io::stdin().is_terminal() {
        let (_reading, ended) = std::sync::mpsc::channel::<()>();
        std::thread::spawn(move || {
            if ended.recv_timeout(Duration::from_secs(3)) == Err(RecvTimeoutError::Timeout) {
                note("Waiting for the piped input to end. If there is none, add < /dev/null.");
            }
        });
        std::io::stdin().take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut piped)?;
    }
    if piped.len() > MAX_INPUT_BYTES {
        return Err("The piped input is larger than 4 MiB. Save it as a file, and name that.".into());
    }
    let piped =
        document::typed_text(&piped).map_err(|_| "The piped input is not UTF-8. Convert it first, as with iconv.")?;
    let prompt = format!("{}\n\n{piped}", words.join(" "));
    Some(prompt.trim().to_owned()).filter(|prompt| !prompt.is_empty()).ok_or("Give a prompt, or pipe one in.".into())
}

fn report(turn: &Turn, agent: Option<&CodingAgent>, exit_code: u8) -> Value {
    let usage = turn.summary.as_ref().map(|summary| summary.usage).unwrap_or_default();
    let unstarted = if turn.was_interrupted { "cancelled" } else { "error" };
    let mut report = json!({
        "output": turn.answer,
        "exit_code": exit_code,
        "stop_reason": turn.summary.as_ref().map_or(unstarted, |summary| summary.outcome.name()),
        "model": agent.and_then(|agent| agent.settings.model.as_ref()),
        "session_id": agent.filter(|agent| agent.session.is_saved()).map(|agent| &agent.session.id),
        "steps": turn.summary.as_ref().map_or(0, |summary| summary.tool_calls),
        "tool_calls": turn.calls,
        "citations": turn.citations,
        "usage": {"input_tokens": usage.input, "output_tokens": usage.output},
    });
    if let Some(failure) = &turn.failure {
        report["error"] = failure.message.as_str().into();
    }
    if turn.is_auth_failure() {
        report["auth_failure"] = true.into();
    }
    report
}
