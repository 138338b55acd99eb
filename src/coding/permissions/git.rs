//! Running git so that it starts no program of the repository's choosing, and shows only the workspace.

use std::path::Path;
use std::process::{Command, Stdio};

use super::Risk;
use crate::coding::secrets::is_secret_file;

/// A repository's own settings can make git start any program.
const PRECAUTIONS: [&str; 7] = [
    "--no-pager",
    "-c",
    "safe.bareRepository=explicit",
    "-c",
    "core.fsmonitor=false",
    "-c",
    "core.hooksPath=/dev/null",
];

/// With one of these, `git diff` shows no text unless it is asked to.
const LISTS: &[&str] = &["--name-only", "--name-status", "--numstat", "--shortstat", "--stat"];

/// The command for these arguments in `folder`, and the least risk that it has.
pub fn hardened<'w>(arguments: &[&'w str], folder: &Path, root: &Path) -> (Vec<&'w str>, Risk) {
    let Some((&verb, rest)) = arguments.split_first() else { return (vec!["git"], Risk::Low) };
    let top = folder.ancestors().find(|folder| folder.join(".git").exists());
    let holds_more = top.is_some_and(|top| !top.starts_with(root));
    let (before, after): (&[&str], &[&str]) = match (verb, holds_more) {
        ("diff" | "log", true) => (&["--no-ext-diff", "--no-textconv", "--relative"], &[]),
        ("diff" | "log", false) => (&["--no-ext-diff", "--no-textconv"], &[]),
        ("status", true) => (&[], &["."]),
        _ => (&[], &[]),
    };
    let shows_text =
        verb == "diff" && !rest.iter().any(|word| LISTS.contains(word)) || rest.iter().any(|word| is_patch_flag(word));
    let risk = if matches!(verb, "status" | "diff") && has_filter(folder) {
        Risk::Steerable
    } else if shows_text && lists_a_secret(folder, &[&[verb, "--name-only", "-z"], before, rest].concat()) {
        Risk::High("it would show a protected file")
    } else {
        Risk::Low
    };
    ([&["git"], &PRECAUTIONS[..], &[verb], before, rest, after].concat(), risk)
}

fn is_patch_flag(word: &str) -> bool {
    word.starts_with("--patch")
        || word.starts_with("--unified")
        || word == "--check"
        || word.starts_with('-') && !word.starts_with("--") && word.contains(['p', 'U'])
}

fn output(folder: &Path, arguments: &[&str]) -> String {
    let found = Command::new("git").args(PRECAUTIONS).args(arguments).current_dir(folder).stdin(Stdio::null()).output();
    found.map(|found| String::from_utf8_lossy(&found.stdout).into_owned()).unwrap_or_default()
}

fn lists_a_secret(folder: &Path, arguments: &[&str]) -> bool {
    // Git takes no second way of listing beside `--name-only`.
    let arguments: Vec<_> =
        arguments.iter().copied().filter(|word| !["--name-status", "--check"].contains(word)).collect();
    output(folder, &arguments)
        .split(['\0', '\n'])
        .any(|line| is_secret_file(&folder.join(line.trim_start_matches(['|', ' ']))))
}

/// Git passes each changed file through it, and it may be a script in the workspace. It cannot be turned off.
fn has_filter(folder: &Path) -> bool {
    let is_lfs = |line: &str| line.split(' ').nth(1) == Some("git-lfs");
    !output(folder, &["config", "--get-regexp", r"^filter\..*\.(clean|process)$"]).lines().all(is_lfs)
}
