//! Running git so that it starts no program of the repository's choosing, and shows only the workspace.

use std::path::Path;
use std::process::{Command, Stdio};

use super::Risk;
use super::hardened::{Hardened, passed_over};
use crate::coding::workspace::{Workspace, Zone, repository_of, resolve};

/// A repository's own settings can make git start any program.
const PRECAUTIONS: [&str; 9] = [
    "--no-pager",
    "-c",
    "safe.bareRepository=explicit",
    "-c",
    "core.fsmonitor=false",
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "log.showSignature=false",
];

/// With one of these, `git diff` and `git show` give no file's text unless they are asked to.
const LISTS: &[&str] = &["--name-only", "--name-status", "--numstat", "--shortstat", "--stat", "--no-patch"];
const SHOWS_PROTECTED: Risk = Risk::High("it could show a protected file");
const ONLY_WORKSPACE: &str = "The workspace is only a part of its repository, and git showed no file outside it. \
    Files there may be changed or staged too.";

/// Takes off the options that change nothing here. `is_here` tells whether a path leads to the command's own folder.
pub fn without_idle_options<'w>(words: &[&'w str], is_here: impl Fn(&str) -> bool) -> Vec<&'w str> {
    let ["git", rest @ ..] = words else { return words.to_vec() };
    let mut rest = rest;
    loop {
        rest = match rest {
            ["--no-pager", more @ ..] => more,
            ["-C", to, more @ ..] if is_here(to) => more,
            _ => return [&["git"], rest].concat(),
        };
    }
}

/// The command for these arguments in `folder`. `operands` are its revisions and paths.
pub fn hardened(arguments: &[&str], operands: &[&str], folder: &Path, workspace: &Workspace) -> Hardened {
    let Some((&verb, rest)) = arguments.split_first() else { return Hardened::as_it_is(&["git"], Risk::Low) };
    if verb == "grep" {
        return grep(rest, operands, folder, workspace);
    }
    let top = repository_of(folder);
    let holds_more = top.is_some_and(|top| !top.starts_with(&workspace.root));
    let (before, after): (&[&str], &[&str]) = match (verb, holds_more) {
        ("diff" | "log" | "show", true) => (&["--no-ext-diff", "--no-textconv", "--relative"], &[]),
        ("diff" | "log" | "show", false) => (&["--no-ext-diff", "--no-textconv"], &[]),
        ("blame", _) => (&["--no-textconv"], &[]),
        ("status", true) => (&[], &["."]),
        _ => (&[], &[]),
    };
    let shows_text = match verb {
        "diff" | "show" if !rest.iter().any(|word| LISTS.contains(word)) => true,
        "diff" | "show" | "log" => rest.iter().any(|word| is_patch_flag(word)),
        _ => false,
    };
    let listed_from = top.filter(|_| !holds_more).unwrap_or(folder);
    let names_hidden_text = |operand: &&str| match operand.split_once(':') {
        Some((_, path)) => {
            let start = if path.starts_with("./") || path.starts_with("../") { folder } else { top.unwrap_or(folder) };
            !resolve(&start.join(path))
                .is_ok_and(|file| workspace.zone(&file) == Zone::Inside && !workspace.is_protected(&start.join(path)))
        }
        // A file's text can also be named by its hash, which says nothing of its path.
        None => output(folder, &["cat-file", "-t", &format!("{operand}^{{}}")]).trim() == "blob",
    };
    let risk = if matches!(verb, "show" | "diff")
        && operands
            .iter()
            .filter(|word| !folder.join(word).exists() || word.contains(':') || is_hash(word))
            .any(names_hidden_text)
    {
        SHOWS_PROTECTED
    } else if matches!(verb, "status" | "diff" | "blame" | "ls-files") && has_filter(folder) {
        Risk::Steerable
    } else if shows_text
        && !names_only_files(verb, operands)
        && changed_files(folder, verb, before, rest).any(|file| workspace.is_protected(&listed_from.join(file)))
    {
        SHOWS_PROTECTED
    } else {
        Risk::Low
    };
    let caveat = (holds_more && matches!(verb, "diff" | "log" | "show" | "status")).then(|| ONLY_WORKSPACE.into());
    Hardened {
        caveat,
        ..Hardened::as_it_is(&[&["git"], &PRECAUTIONS[..], &[verb], before, rest, after].concat(), risk)
    }
}

/// Only the working tree is searched unasked, as a revision may hold protected files that are gone now.
fn grep(rest: &[&str], operands: &[&str], folder: &Path, workspace: &Workspace) -> Hardened {
    let is_revision =
        |word: &&str| word.contains(['^', '~', '@']) || !output(folder, &["cat-file", "-t", word]).is_empty();
    let risk = if operands.iter().any(is_revision) { SHOWS_PROTECTED } else { Risk::Low };
    let mut hardened = Hardened::as_it_is(
        &[&["git"], &PRECAUTIONS[..], &["grep", "--no-textconv", "--no-recurse-submodules"], rest].concat(),
        risk,
    );
    // An operand can lead up from `folder`, though not out of the workspace.
    let tracked = output(folder, &["ls-files", "-z", "--", ":/"]);
    let is_protected = |file: &&str| resolve(&folder.join(file)).is_ok_and(|file| workspace.is_protected(&file));
    let protected = Vec::from_iter(tracked.split_terminator('\0').filter(is_protected));
    hardened.words.extend(protected.iter().map(|file| format!(":(exclude,literal){file}")));
    // The model is not to learn the names of files outside the workspace.
    let is_inside = |file: &&str| resolve(&folder.join(file)).is_ok_and(|file| file.starts_with(&workspace.root));
    Hardened { caveat: passed_over(protected.into_iter().filter(is_inside)), ..hardened }
}

fn is_hash(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_hexdigit())
}

/// As in `git show HEAD:README.md`.
fn names_only_files(verb: &str, operands: &[&str]) -> bool {
    verb == "show" && !operands.is_empty() && operands.iter().all(|operand| operand.contains(':'))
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

/// The files whose text the command would show.
fn changed_files(folder: &Path, verb: &str, before: &[&str], rest: &[&str]) -> impl Iterator<Item = String> {
    // Git takes no second way of listing beside `--name-only`, and nothing else may stand among the names.
    let is_layout = |word: &&str| {
        LISTS.contains(word)
            || ["--check", "--graph", "--oneline"].contains(word)
            || word.starts_with("--format=")
            || word.starts_with("--pretty=")
    };
    let listing = [verb, "--name-only", "--no-renames", "--format=", "-z"];
    let arguments = Vec::from_iter(
        listing.iter().chain(before).copied().chain(rest.iter().copied().filter(|word| !is_layout(word))),
    );
    Vec::from_iter(output(folder, &arguments).split(['\0', '\n']).map(str::to_owned)).into_iter()
}

/// Git passes each changed file through it, and it may be a script in the workspace. It cannot be turned off.
fn has_filter(folder: &Path) -> bool {
    let is_lfs = |line: &str| line.split(' ').nth(1) == Some("git-lfs");
    !output(folder, &["config", "--get-regexp", r"^filter\..*\.(clean|process)$"]).lines().all(is_lfs)
}
