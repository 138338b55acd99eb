//! Asking the user about one call.

use std::io::IsTerminal;
use std::time::Duration;

use rustix::termios::{QueueSelector, tcflush};
use rustyline::DefaultEditor;
use rustyline::config::{Behavior, Config};
use similar::TextDiff;

use super::permissions::{Answer, Decision, PermissionRequest};
use super::screen::{Screen, Tone};
use crate::util::text;

const MAX_DIFF_LINES: usize = 200;
const CHOICES: &str = "Allow? [y]es, [n]o, [a]lways, ne[v]er: ";
const CHOICES_WITH_PREFIX: &str = "Allow? [y]es, [n]o, [a]lways, always this [p]refix, ne[v]er: ";

pub fn is_possible() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Stdout may be a pipe that is to hold the answer alone.
pub fn line_editor() -> rustyline::Result<DefaultEditor> {
    let behavior = if is_possible() { Behavior::PreferTerm } else { Behavior::Stdio };
    DefaultEditor::with_config(Config::builder().behavior(behavior).max_history_size(1000)?.build())
}

/// `None` if the user stopped the turn instead.
pub fn ask(request: PermissionRequest, reason: &str, screen: &mut Screen) -> Option<Answer> {
    let mut diff = request.change.map(|(old, new)| diff(&old, &new)).unwrap_or_default().into_iter();
    // What was typed during the turn is no answer to this.
    let _ = tcflush(std::io::stdin(), QueueSelector::IFlush);
    let mut editor = line_editor().ok()?;
    let mut wants_more = true;
    let (decision, remembered, remark) = loop {
        if std::mem::take(&mut wants_more) {
            diff.by_ref().take(MAX_DIFF_LINES).for_each(|line| screen.line(tone(&line), &text::escaped(&line)));
            if diff.len() > 0 {
                screen.aside(&format!("({} more lines. Type m to see them.)", diff.len()));
            }
            screen.aside(&format!("Approval is needed, as {reason}:"));
            screen.line(Tone::Bold, &format!("  {}", text::escaped(&request.action).replace('\n', "\n  ")));
            if let Some(wider) = &request.wider {
                screen.aside(&format!("p saves this rule for the workspace:\n  {}", text::escaped(wider)));
            }
        }
        let line = editor.readline(if request.wider.is_some() { CHOICES_WITH_PREFIX } else { CHOICES }).ok()?;
        let (word, remark) = line.trim().split_once([' ', ',']).unwrap_or((line.trim(), ""));
        // "Yes, but…" is no plain yes.
        match (word.to_lowercase().as_str(), remark.trim()) {
            ("y" | "yes", "") => break (Decision::Allow, None, String::new()),
            ("a" | "always", "") => break (Decision::Allow, Some(request.action), String::new()),
            ("p" | "prefix", "") if request.wider.is_some() => break (Decision::Allow, request.wider, String::new()),
            ("n" | "no", remark) => break (Decision::Deny, None, remark.to_owned()),
            ("v" | "never", remark) => break (Decision::Deny, Some(request.action), remark.to_owned()),
            (other, _) => wants_more = other == "m",
        }
    };
    Some(Answer { decision, remembered, remark })
}

fn diff(old: &str, new: &str) -> Vec<String> {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new).unified_diff().to_string();
    diff.lines().map(str::to_owned).collect()
}

fn tone(line: &str) -> Tone {
    match line.bytes().next() {
        Some(b'+') => Tone::Green,
        Some(b'-') => Tone::Red,
        _ => Tone::Dim,
    }
}
