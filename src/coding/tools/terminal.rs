//! `terminal`: a command with a time limit, or a session that outlasts the turn.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Context, Definition, Job, Outcome, done, result};
use crate::agent::{Output, ToolError, parse_arguments};
use crate::coding::permissions::{PermissionRequest, Risk, commands};
use crate::coding::process::{Exit, GRACE, MOMENT, Process, State, has_ended, readable};
use crate::coding::workspace::Zone;
use crate::util::text;

const MAX_BYTES: usize = 64 << 10;
const MAX_MS: u64 = 3_600_000;
const USUAL_TIMEOUT_MS: u64 = 120_000;
const USUAL_WAIT_MS: u64 = 30_000;
const QUIET: Duration = Duration::from_secs(1);

pub const TERMINAL: Definition = Definition {
    name: "terminal",
    description: "Run shell commands, with no TTY. exec (command, cwd, timeout_ms) waits for the end. start (command, cwd) \
        opens a background session for a server or a long job; list shows them. With session_id: read (cursor), write (text), \
        wait (return_when, pattern, wait_ceiling_ms), signal (signal) and close (close_policy).",
    properties: || {
        let word = |words: &[&str]| json!({"type": "string", "enum": words});
        json!({
            "action": word(&["exec", "start", "list", "read", "write", "wait", "signal", "close"]),
            "command": {"type": "string", "maxLength": MAX_BYTES},
            "cwd": {"type": "string"},
            "timeout_ms": {"type": "integer", "minimum": 0, "maximum": MAX_MS, "description": "Default 120000"},
            "session_id": {"type": "integer"},
            "cursor": {"type": "integer", "minimum": 0},
            "text": {"type": "string", "maxLength": MAX_BYTES, "description": "End a line with a newline"},
            "return_when": word(&["exit", "quiet", "match"]),
            "pattern": {"type": "string", "description": "The literal text that match waits for"},
            "wait_ceiling_ms": {"type": "integer", "minimum": 0, "maximum": MAX_MS},
            "signal": {"type": "string", "description": "INT, TERM, HUP or KILL"},
            "close_policy": word(&["graceful", "force"]),
        })
    },
    required: &["action"],
    only_reads: false,
    prepare,
};

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase", deny_unknown_fields)]
enum Action {
    Exec { command: String, cwd: Option<String>, timeout_ms: Option<u64> },
    Start { command: String, cwd: Option<String> },
    List {},
    Read { session_id: u64, cursor: Option<usize> },
    Write { session_id: u64, text: String },
    Wait { session_id: u64, return_when: Option<Until>, pattern: Option<String>, wait_ceiling_ms: Option<u64> },
    Signal { session_id: u64, signal: String },
    Close { session_id: u64, close_policy: Option<String> },
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Until {
    Exit,
    Quiet,
    Match,
}

fn prepare(context: &Arc<Context>, mut arguments: Value) -> Result<Job, ToolError> {
    // Some models fill in every field, with 0 for those that they do not mean.
    let meant = if arguments["action"] == "read" { "cursor" } else { "" };
    arguments.as_object_mut().into_iter().for_each(|fields| fields.retain(|name, value| *value != 0 || name == meant));
    let context = context.clone();
    let session = |id: u64| {
        context
            .processes
            .sessions()
            .remove(&id)
            .ok_or_else(|| format!("There is no session {id}. list shows those open."))
    };
    let harmless = PermissionRequest::new("use a background session".into(), Risk::None);
    let misfit =
        |error: ToolError| format!("Not run: {}. Call again with only the fields of that action.", error.message);
    Ok(match parse_arguments(arguments).map_err(misfit)? {
        Action::Exec { command, cwd, timeout_ms } => {
            let (request, Script { text, folder, caveat }) = judge(&context, &command, cwd)?;
            Job::new(request, move |stop| {
                let process = context.processes.spawn(&command, &text, &existing(folder)?, Stdio::null())?;
                exec(&process, timeout_ms.unwrap_or(USUAL_TIMEOUT_MS), &caveat, stop)
            })
        }
        Action::Start { command, cwd } => {
            let (request, Script { text, folder, caveat }) = judge(&context, &command, cwd)?;
            Job::new(request, move |stop| {
                let (id, process) = context.processes.start_session(&command, &text, &existing(folder)?)?;
                process.wait(MOMENT, stop, has_ended);
                unread_output(id, &process, None, &caveat)
            })
        }
        Action::List {} => Job::new(harmless, move |_| {
            let line = |(id, process): (u64, Arc<Process>)| {
                format!("{id}\t{}\t{}", status(process.state().exit), text::one_line(&process.command, 200))
            };
            let lines: Vec<_> = context.processes.sessions().into_iter().map(line).collect();
            result(lines.join("\n"), format!("(Sessions: {}.)", lines.len()))
        }),
        Action::Read { session_id, cursor } => {
            let process = session(session_id)?;
            Job::new(harmless, move |_| unread_output(session_id, &process, cursor, ""))
        }
        Action::Write { session_id, text } => {
            let process = session(session_id)?;
            let action = format!("type {text:?} into: {}", process.command);
            Job::new(
                PermissionRequest::new(action, Risk::High("a program may do anything with its input")),
                move |stop| {
                    process
                        .write(&text)
                        .map_err(|error| format!("The session did not take all of the text: {error}."))?;
                    process.wait(MOMENT, stop, has_ended);
                    unread_output(session_id, &process, None, "")
                },
            )
        }
        Action::Wait { session_id, return_when, pattern, wait_ceiling_ms } => {
            let (process, most) =
                (session(session_id)?, Duration::from_millis(wait_ceiling_ms.unwrap_or(USUAL_WAIT_MS)));
            let until = return_when.unwrap_or(if pattern.is_some() { Until::Match } else { Until::Exit });
            if until == Until::Match && pattern.is_none() {
                return Err("match needs a pattern.".into());
            }
            Job::new(harmless, move |stop| {
                let came = process.wait(most, stop, awaited(until, pattern.unwrap_or_default()));
                if came && until == Until::Match {
                    let mut state = process.state();
                    state.awaited = state.output.total;
                }
                unread_output(session_id, &process, None, if came { "" } else { " The wait ran out." })
            })
        }
        Action::Signal { session_id, signal } => {
            let signal = match signal.trim().to_uppercase().trim_start_matches("SIG") {
                "INT" | "INTERRUPT" => Signal::INT,
                "TERM" | "TERMINATE" => Signal::TERM,
                "HUP" => Signal::HUP,
                "KILL" => Signal::KILL,
                _ => return Err("signal is INT, TERM, HUP or KILL.".into()),
            };
            let process = session(session_id)?;
            Job::new(harmless, move |stop| {
                process.signal(signal);
                process.wait(MOMENT, stop, has_ended);
                unread_output(session_id, &process, None, "")
            })
        }
        Action::Close { session_id, close_policy } => {
            let process = session(session_id)?;
            Job::new(harmless, move |_| {
                context.processes.close_session(session_id);
                process.end(if close_policy.as_deref() == Some("force") { Duration::ZERO } else { GRACE });
                done(format!("Session {session_id} is closed: {}.", status(process.state().exit)))
            })
        }
    })
}

/// What the shell is given for a command, and where.
struct Script {
    text: String,
    folder: PathBuf,
    /// What its output leaves out, to follow our note on how it ended.
    caveat: String,
}

fn judge(context: &Context, command: &str, cwd: Option<String>) -> Result<(PermissionRequest, Script), ToolError> {
    let folder = context.workspace.locate(cwd.as_deref().unwrap_or("."))?;
    let judged = commands::judge(command, &folder.path, &context.workspace);
    let place = if folder.shown == "." { String::new() } else { format!(" in {:?}", folder.shown) };
    let request = PermissionRequest::new(format!("run{place}: {}", command.trim()), judged.risk.in_zone(folder.zone));
    let implies = judged.reads.iter().map(|path| format!("read {}", context.workspace.shown(path))).collect();
    let wider = judged
        .prefix
        .filter(|_| folder.zone == Zone::Inside)
        .map(|prefix| format!("run{place}, with any further arguments: {prefix}"));
    let caveat = judged.caveats.iter().flat_map(|caveat| [" ", caveat]).collect();
    Ok((PermissionRequest { implies, wider, ..request }, Script { text: judged.script, folder: folder.path, caveat }))
}

fn existing(folder: PathBuf) -> Result<PathBuf, &'static str> {
    Some(folder).filter(|folder| folder.is_dir()).ok_or("cwd is not a folder.")
}

fn exec(process: &Process, timeout_ms: u64, caveat: &str, stop: &CancellationToken) -> Outcome {
    let began = Instant::now();
    let timed_out = !process.wait(Duration::from_millis(timeout_ms), stop, |state| state.exit.is_some());
    let remark = match timed_out {
        true => format!(" It timed out after {timeout_ms} ms, and was stopped. Raise timeout_ms, or use start."),
        false if process.wait(MOMENT, stop, has_ended) => String::new(),
        false => " What it left running was stopped. Use start for that.".to_owned(),
    };
    process.end(GRACE);
    let mut state = process.state();
    let (text, truncated) = state.output.both_ends();
    let facts = json!({
        "command": process.command,
        "exit_code": if let Some(Exit::Code(code)) = state.exit { Some(code) } else { None },
        "signal": if let Some(Exit::Signal(signal)) = state.exit { Some(signal) } else { None },
        "timed_out": timed_out,
        "duration_ms": began.elapsed().as_millis() as u64,
        "output_bytes": state.output.total,
        "truncated": truncated,
    });
    Ok(Output { facts: Some(facts), ..result(text, format!("(The command {}.{remark}{caveat})", status(state.exit)))? })
}

fn awaited(until: Until, pattern: String) -> impl FnMut(&mut State) -> bool {
    let (mut seen, mut last_output) = (0, Instant::now());
    move |state| {
        // A match may lie across two reads, with colour codes in it.
        let from = state.awaited.max(usize::saturating_sub(seen, pattern.len() + 256));
        let has_grown = std::mem::replace(&mut seen, state.output.total) != seen;
        if has_grown {
            last_output = Instant::now();
        }
        has_ended(state)
            || match until {
                Until::Exit => false,
                Until::Quiet => last_output.elapsed() >= QUIET,
                Until::Match => has_grown && readable(state.output.since(from)).contains(&pattern),
            }
    }
}

/// What a session has written since it was last read.
fn unread_output(id: u64, process: &Process, cursor: Option<usize>, remark: &str) -> Outcome {
    let mut state = process.state();
    let from = cursor.unwrap_or(state.cursor);
    let page = state.output.page(from);
    state.cursor = page.next_cursor;
    let mut note = format!("Session {id} {}.{remark}", status(state.exit));
    if page.lost > 0 {
        note += &format!(" The {} bytes before these are no longer kept.", page.lost);
    }
    if page.next_cursor < state.output.total {
        note += &format!(" Cut at cursor {} of {}: read on.", page.next_cursor, state.output.total);
    }
    result(page.text, format!("({note})"))
}

fn status(exit: Option<Exit>) -> String {
    match exit {
        None => "is running".into(),
        Some(Exit::Code(code)) => format!("ended with exit code {code}"),
        Some(Exit::Signal(signal)) => format!("was ended by signal {signal}"),
    }
}
