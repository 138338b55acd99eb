//! The interactive shell.

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::screen::Tone;
use super::session::ASSUMED_WINDOW;
use super::undo::Overwrite;
use super::{CodingAgent, Screen, Session, Turn, approval, reports};
use crate::util::console;

const HELP: &str = "\
/model [NAME]            Show the model, or change it for this shell
/models [WORD]           List the upstream's models
/mode [ask|auto|yolo]    Show the permission mode, or change it for this shell
/permissions             List what you have allowed or refused for good
/permissions revoke ID   Forget one of those
/diff                    Show what this session's file tools have changed
/undo [--force]          Put back the files of the last turn that changed any
/status                  Show the settings in use
/sessions                List this folder's sessions
/clear                   Start a new session, and stop background commands
/exit                    Leave, as Ctrl-D does
Ctrl-C stops a turn. End a line with \\ to go on to the next.
";

pub async fn run(mut agent: CodingAgent) -> rustyline::Result<()> {
    let (history, mut screen) =
        (agent.settings.workspace.state.join("history"), Screen::new(true, agent.settings.has_colour));
    screen.aside(&format!(
        "fx-agent {} in {}. /help lists the commands.",
        env!("CARGO_PKG_VERSION"),
        agent.settings.workspace.root.display()
    ));
    if agent.session.is_saved() {
        screen.aside(&format!("Session {} goes on. {}", agent.session.id, agent.session.last_turn()));
    }
    screen.aside(&status_line(&agent, None));
    let mut editor = approval::line_editor()?;
    // The shell works without its history, so errors here are ignored.
    let _ = crate::util::files::open_private_file(&history).map(|_| editor.load_history(&history));
    while let Some(line) = read(&mut editor)? {
        let _ = editor.add_history_entry(&line).and_then(|_| editor.append_history(&history));
        let words: Vec<_> = line.split_whitespace().collect();
        // A path, such as /etc/hosts, may start a prompt, and so may a comment in pasted code.
        let is_listed = |word: &str| HELP.lines().any(|help| help.split(' ').next() == Some(word));
        let first = words.first().filter(|word| is_listed(word) || !std::path::Path::new(word).exists());
        let command = first
            .and_then(|word| word.strip_prefix('/'))
            .filter(|name| !name.contains(['/', '.']) && !line.trim().contains('\n'));
        match command.map(str::to_lowercase).as_deref() {
            Some("exit" | "quit") => break,
            Some(name) => match run_command(&mut agent, name, &words[1..]).await {
                Ok(text) => console::say(&text)?,
                Err(error) => screen.line(Tone::Red, &error),
            },
            None if words.is_empty() => {}
            None => {
                let turn = agent.turn(line.trim(), &mut screen).await;
                turn.remark().iter().for_each(|remark| screen.line(Tone::Red, remark));
                let context = if turn.summary.is_some() { agent.context_use().await } else { (0, None) };
                screen.aside(&status_line(&agent, Some((&turn, context))));
            }
        }
    }
    if agent.session.is_saved() {
        screen.aside(&format!("To go on: fx-agent session resume {}", agent.session.id));
    }
    Ok(())
}

/// `None` at the end of the input.
fn read(editor: &mut DefaultEditor) -> rustyline::Result<Option<String>> {
    let mut text = String::new();
    loop {
        match editor.readline(if text.is_empty() { "> " } else { "… " }) {
            Ok(ref line) if let Some(start) = line.strip_suffix('\\') => text.extend([start, "\n"]),
            Ok(line) => return Ok(Some(text + &line)),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error),
        }
    }
}

async fn run_command(agent: &mut CodingAgent, command: &str, arguments: &[&str]) -> Result<String, String> {
    let rules = &agent.context.permissions.rules;
    match (command, arguments) {
        ("help", _) => return Ok(HELP.into()),
        ("diff", []) => return agent.session.journal().diff(),
        ("undo", []) => return agent.session.undo(Overwrite::Never).map(|undone| undone.report),
        ("undo", ["--force"]) => return agent.session.undo(Overwrite::KeepingCopy).map(|undone| undone.report),
        ("status", []) => return Ok(format!("{}Session    {}\n", reports::status(&agent.settings), agent.session.id)),
        ("sessions", []) => return reports::sessions(&agent.settings.workspace, false),
        ("permissions", []) => return reports::permissions(rules),
        ("permissions", [verb, id]) if verb.eq_ignore_ascii_case("revoke") => {
            return Ok(format!("Revoked: {}\n", rules.revoke(id)?.action));
        }
        ("models", [] | [_]) => {
            let word = arguments.concat().to_lowercase();
            let mut models = agent.models().await.map_err(|failure| failure.message)?;
            models.retain(|model| model.to_lowercase().contains(&word));
            return Ok(if models.is_empty() { "None is listed.\n".into() } else { models.join("\n") + "\n" });
        }
        ("model" | "mode", []) => {}
        ("model", [name]) => agent.settings.model = Some((*name).to_owned()),
        ("mode", [mode]) => agent.settings.mode = mode.parse().map_err(|why| format!("/mode: {why}."))?,
        ("clear", []) => {
            // Their output could carry what the old session read into the new one.
            agent.context.processes.end_all();
            agent.session = Session::new(&agent.settings.workspace);
            return Ok("This is a new session.\n".into());
        }
        _ => return Err(format!("/{command} is no command, or not with those words. /help lists them.")),
    }
    Ok(status_line(agent, None) + "\n")
}

fn status_line(agent: &CodingAgent, turn: Option<(&Turn, (usize, Option<u64>))>) -> String {
    let settings = &agent.settings;
    let mut parts =
        vec![settings.model.clone().unwrap_or("the upstream's first model".into()), settings.mode.name().into()];
    if let Some((turn, (used, window))) = turn
        && let Some(summary) = &turn.summary
    {
        let (size, caveat) = window.map_or((ASSUMED_WINDOW, ", assumed"), |size| (size as usize, ""));
        parts.push(format!("context {}% of {}k{caveat}", used * 100 / size.max(1), size / 1000));
        parts.push(format!("{} tokens in, {} out", summary.usage.input, summary.usage.output));
        parts.extend(summary.usage.cost.map(|cost| format!("${cost:.4}")));
        parts.push(format!("{:.1} s", turn.elapsed.as_secs_f32()));
    }
    let running = agent.context.processes.sessions().values().filter(|process| process.state().exit.is_none()).count();
    parts.extend((running > 0).then(|| format!("{running} in the background")));
    parts.extend(agent.session.has_read_web.then(|| "has read the web".into()));
    format!("[{}]", parts.join(" · "))
}
