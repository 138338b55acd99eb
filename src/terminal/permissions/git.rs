//! What it takes for git only to look, and only at the workspace.

use std::path::Path;
use std::process::{Command, Stdio};

use super::Risk;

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

/// The command for these arguments in `folder`, and the least risk that it has.
pub fn harnessed<'w>(arguments: &[&'w str], folder: &Path, root: &Path) -> (Vec<&'w str>, Risk) {
    let Some((&verb, rest)) = arguments.split_first() else { return (vec!["git"], Risk::Low) };
    let top = folder.ancestors().find(|folder| folder.join(".git").exists());
    let holds_more = top.is_some_and(|top| !top.starts_with(root));
    let (before, after): (&[&str], &[&str]) = match (verb, holds_more) {
        ("diff" | "log", true) => (&["--no-ext-diff", "--no-textconv", "--relative"], &[]),
        ("diff" | "log", false) => (&["--no-ext-diff", "--no-textconv"], &[]),
        ("status", true) => (&[], &["."]),
        _ => (&[], &[]),
    };
    let risk = if matches!(verb, "status" | "diff") && has_filter(folder) { Risk::Steerable } else { Risk::Low };
    ([&["git"], &PRECAUTIONS[..], &[verb], before, rest, after].concat(), risk)
}

/// Git passes each changed file through it, and it may be a script in the workspace. It cannot be turned off.
fn has_filter(folder: &Path) -> bool {
    let mut git = Command::new("git");
    git.args(PRECAUTIONS).args(["config", "--get-regexp", r"^filter\..*\.(clean|process)$"]);
    let is_lfs = |line: &str| line.split(' ').nth(1) == Some("git-lfs");
    let found = git.current_dir(folder).stdin(Stdio::null()).output();
    found.is_ok_and(|found| !String::from_utf8_lossy(&found.stdout).lines().all(is_lfs))
}
