//! How risky a command line is. Only plain words are understood; all else is for the user to judge.

use std::path::Path;

use super::allow_list::{ALLOW_LIST, Allowed, CHECKS, Operands, QUALIFIERS};
use super::{Risk, git};
use crate::coding::workspace::{Workspace, Zone, resolve};

const MAX_BYTES: usize = 8 << 10;
const UNKNOWN: &str = "the command or one of its arguments is not on the allow-list";
const NOT_PLAIN: &str = "it uses a pipe, redirection, expansion or other shell syntax";

#[derive(Debug, PartialEq)]
pub struct Judged {
    pub risk: Risk,
    /// What the shell is given. For an allowed command, it is written anew from the words that were judged.
    pub script: String,
}

pub fn judge(line: &str, folder: &Path, workspace: &Workspace) -> Judged {
    let is_local = |word: &str| resolve(&folder.join(word)).is_ok_and(|path| workspace.zone(&path) == Zone::Inside);
    let allow = || {
        let (mut risk, mut parts) = (Risk::Low, Vec::new());
        for words in split(line.trim()).ok_or(NOT_PLAIN)? {
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            risk = risk.max(ALLOW_LIST.iter().find(|allowed| allowed.admits(&words, &is_local)).ok_or(UNKNOWN)?.risk);
            let (words, least) = match &words[..] {
                ["git", arguments @ ..] => git::hardened(arguments, folder, &workspace.root),
                _ => (words, Risk::Low),
            };
            risk = risk.max(least);
            parts.push(shlex::try_join(words).map_err(|_| NOT_PLAIN)?);
        }
        Ok(Judged { risk, script: parts.join(" && ") })
    };
    allow().unwrap_or_else(|reason| Judged { risk: Risk::High(reason), script: line.to_owned() })
}

/// The words of each command of `a && b`. A last `2>&1` goes, since both outputs are read as one anyway.
fn split(line: &str) -> Option<Vec<Vec<String>>> {
    if line.len() > MAX_BYTES || line.contains(|c: char| c.is_control() && c != '\t') {
        return None;
    }
    // A `&&` within quotes leaves two halves whose quotes do not close.
    let commands = line.split("&&").map(|command| command.trim().strip_suffix(" 2>&1").unwrap_or(command));
    commands.map(|command| shlex::split(command).filter(|_| is_plain(command))).collect()
}

fn is_plain(command: &str) -> bool {
    let (mut quote, mut previous) = (None, ' ');
    command.chars().all(|c| {
        let before = std::mem::replace(&mut previous, c);
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (Some('"'), '$' | '`' | '\\') => return false,
            (Some(_), _) => {}
            // As in `HEAD~2`.
            (None, '~') => return before.is_alphanumeric(),
            (None, _) => return c.is_alphanumeric() || " \t_-./:=,@+%^".contains(c),
        }
        true
    })
}

/// Whether a script's name says that it tests, builds, lints or formats, and does nothing else.
fn is_check(name: &str) -> bool {
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word));
    let mut words = name.split([':', '-', '_']);
    words.clone().any(|word| is_in(CHECKS, word)) && words.all(|word| is_in(CHECKS, word) || is_in(QUALIFIERS, word))
}

impl Allowed {
    fn admits(&self, words: &[&str], is_local: &dyn Fn(&str) -> bool) -> bool {
        let mut forms = self.commands.split(", ").map(|form| form.split(' ').collect::<Vec<_>>());
        let Some(rest) = forms.find_map(|form| words.strip_prefix(&form[..])) else { return false };
        // A colon makes a URL, a refspec or git's own kind of path. pytest reads arguments from an `@file`.
        let is_operand =
            |word: &str| !word.starts_with(['-', '@', '+']) && !word.replace("::", "").contains(':') && is_local(word);
        let script = rest.iter().position(|word| !self.is_switch(word)).filter(|_| self.operands == Operands::Script);
        if script.is_some_and(|at| !is_check(rest[at])) {
            return false;
        }
        let mut rest = rest[script.map_or(0, |at| at + 1)..].iter().copied();
        while let Some(word) = rest.next() {
            let is_fine = match self.value_of(word) {
                _ if self.is_switch(word) => true,
                Some("") => rest.next().is_some_and(is_operand),
                Some(value) => is_operand(value),
                None => match self.operands {
                    Operands::None => false,
                    // `printf -v` sets a variable, and so does `%n`.
                    Operands::Text => !word.starts_with('-') && !word.replace("%s", "").contains('%'),
                    Operands::Steps => is_check(word),
                    Operands::Local | Operands::Script => {
                        word == "--" || is_operand(word) && !(words[0] == "git" && word.contains(':'))
                    }
                    Operands::GoPackages => word.starts_with('.') && is_operand(word),
                },
            };
            if !is_fine {
                return false;
            }
        }
        true
    }

    fn is_switch(&self, word: &str) -> bool {
        let is_listed = |word: &str| self.switches.split_whitespace().any(|switch| switch == word);
        let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) else { return false };
        if letters.bytes().all(|byte| byte.is_ascii_digit()) {
            return is_listed("-NUMBER");
        }
        is_listed(word) || letters.chars().all(|letter| is_listed(&format!("-{letter}")))
    }

    /// The value that is joined to an option. It is empty if the next word holds it.
    fn value_of<'w>(&self, word: &'w str) -> Option<&'w str> {
        self.options.split_whitespace().find_map(|option| match word.strip_prefix(option)? {
            "" => Some(""),
            joined if joined.starts_with('=') => Some(&joined[1..]).filter(|value| !value.is_empty()),
            // Go's long flags have one dash, so `-pkgdir` is not `-p kgdir`.
            joined => Some(joined).filter(|_| option.len() == 2 && self.operands != Operands::GoPackages),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn judged(line: &str) -> Judged {
        let root = Path::new("/nowhere/work");
        judge(line, root, &Workspace::new(root, Path::new("/nowhere/state"), None).unwrap())
    }

    #[test]
    fn the_usual_commands_run() {
        let looks =
            ["pwd", " ls -la src \n", "git status -sb && git log -5 --oneline 2>&1", "git diff HEAD~2 -- 'a b'"];
        let builds = [
            "git status && npm ci",
            "npm run lint -- --verbose",
            "cargo test -p core sse::tests -- --nocapture",
            "cargo clippy --all-targets -- -D warnings",
            "go test -run 'Test(A|B)' -count=1 ./...",
            "python3 -m pytest -xvv --tb=short -k \"a and not b\" tests/test_a.py::test_b",
        ];
        looks.iter().for_each(|line| assert_eq!(judged(line).risk, Risk::Low, "{line}"));
        builds.iter().for_each(|line| assert_eq!(judged(line).risk, Risk::Steerable, "{line}"));
    }

    #[test]
    fn everything_else_is_the_users_to_decide() {
        let lines = "\
            rm a ¦ ¦ ls && ¦ ls; ls ¦ ls | ls ¦ ls || ls ¦ ls & ¦ ls > a ¦ ls 2>&1 a ¦ ls $A ¦ ls \"$A\" ¦ ls `a` ¦ ls * ¦ ls ~ ¦ \
            ls {a,b} ¦ ls a\\ b ¦ ls #a ¦ ls\nls ¦ ls 'a ¦ A=1 ls ¦ env ls ¦ ./ls ¦ ls .. ¦ ls /etc ¦ ls -aR ¦ ls .git ¦ cat a ¦ \
            printf -v PATH . ¦ printf %n PATH ¦ git -c a=b status ¦ git diff --output=a ¦ git diff --no-index a b ¦ \
            git diff ../a b ¦ git log -p HEAD:a ¦ git diff -O../a ¦ git remote add a b ¦ git fetch --prune ¦ git fetch a.test:b ¦ \
            git fetch ext::sh ¦ git fetch origin +a ¦ git reset --hard ¦ npm install left-pad ¦ npm i -g ¦ npm test --prefix=.. ¦ \
            yarn add a ¦ cargo install a ¦ cargo run ¦ cargo test --config a ¦ cargo build -p ¦ cargo test -p --config=a ¦ \
            go test -exec=a . ¦ go build -o ../a ¦ go build -pkgdir=a ¦ go build a.test/b ¦ pytest -p a ¦ pytest @a ¦ \
            pytest --basetemp=src ¦ pytest ../a ¦ python a.py";
        for line in lines.split('¦') {
            let judged = judged(line);
            assert!(matches!(judged.risk, Risk::High(_)) && judged.script == line, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_real_shell_finds_the_words_that_were_judged(words in r#"( |a|é|~|=|'[$;*`"\\ ]{0,2}'|"[';|( ]{0,2}"|\$|;){0,6}"#) {
            let line = format!("printf '%s|' first {words}");
            if let Judged { risk: Risk::Low, script } = judged(&line) {
                let expected = split(&line).unwrap()[0][2..].join("|") + "|";
                for script in [script, line] {
                    let output = std::process::Command::new("sh").args(["-c", &script]).output()?;
                    prop_assert_eq!(String::from_utf8(output.stdout)?, expected.clone());
                }
            }
        }
    }
}
