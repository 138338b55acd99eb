//! How risky a command line is. Only plain commands in a row are understood; all else is for the user to judge.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::allow_list::{ALLOW_LIST, Allowed, Operands};
use super::hardened::Hardened;
use super::{Risk, git, prefix, search, spelling, syntax};
use crate::coding::workspace::{Workspace, Zone, resolve};

const UNKNOWN: &str = "the command is not on the allow-list";
const UNKNOWN_ARGUMENT: &str = "the command is on the allow-list, but one of its flags or arguments is not";
const NOT_LOCAL: &str = "it names a path that is protected, or outside the workspace";
const NOT_PLAIN: &str = "it uses a redirection, an expansion or other shell syntax";
const TOO_WIDE: &str = "it searches too many files to check them for protected ones";

#[derive(Debug, PartialEq)]
pub struct Judged {
    pub risk: Risk,
    /// What the shell is given. For a line that was understood, it is written anew from the words that were judged.
    pub script: String,
    /// What the model must know of how the script differs from the line.
    pub caveats: BTreeSet<String>,
    /// The paths that it names.
    pub reads: Vec<PathBuf>,
    /// Set if all of its risk is in one command that names only the workspace: how that starts.
    pub prefix: Option<String>,
}

impl Judged {
    fn new(risk: Risk, script: &str) -> Self {
        Self { risk, script: script.to_owned(), caveats: BTreeSet::new(), reads: Vec::new(), prefix: None }
    }
}

pub fn judge(line: &str, folder: &Path, workspace: &Workspace) -> Judged {
    match understand(line.trim(), Place { folder: folder.to_owned(), workspace }) {
        Ok(Judged { risk: Risk::High(reason), prefix: None, .. }) | Err(reason) => {
            Judged::new(Risk::High(reason), line)
        }
        Ok(judged) => judged,
    }
}

fn understand(line: &str, mut place: Place) -> Result<Judged, &'static str> {
    let commands = syntax::parse(line).ok_or(NOT_PLAIN)?;
    let (mut judged, mut risky, mut has_moved) = (Judged::new(Risk::Low, ""), 0, false);
    for (at, command) in commands.iter().enumerate() {
        let expanded = command.expanded(&place.folder).ok_or(NOT_PLAIN)?;
        let words = Vec::from_iter(expanded.iter().map(String::as_str));
        if let (["cd", to], 0, "&&") = (&words[..], at, command.then) {
            let to = place.local(to).filter(|to| to.is_dir()).ok_or(NOT_LOCAL)?;
            // With `exit`, no later command can run in another folder than it was judged in.
            judged.script += &format!("cd {} || exit; ", quoted(&[to.to_str().ok_or(NOT_PLAIN)?])?);
            (has_moved, place.folder) = (to != place.folder, to);
            continue;
        }
        let one = match &command.status_echo {
            Some(echo) => Judged::new(Risk::Low, echo),
            None => place.judge(&words)?,
        };
        (judged.risk, risky) = (judged.risk.max(one.risk), risky + usize::from(one.risk > Risk::Low));
        judged.prefix = judged.prefix.or(one.prefix);
        judged.reads.extend(one.reads);
        judged.caveats.extend(one.caveats);
        judged.script += &[&[&*one.script], &command.redirects[..], &[command.then, ""]].concat().join(" ");
    }
    judged.prefix.take_if(|_| risky > 1 || has_moved);
    Ok(judged)
}

/// Where a command runs.
struct Place<'w> {
    folder: PathBuf,
    workspace: &'w Workspace,
}

impl Place<'_> {
    /// Where a word leads as a path, if that is in the workspace and not protected.
    fn local(&self, word: &str) -> Option<PathBuf> {
        resolve(&self.folder.join(word)).ok().filter(|path| self.workspace.zone(path) == Zone::Inside)
    }

    fn judge(&self, words: &[&str]) -> Result<Judged, &'static str> {
        let is_local = |word: &str| self.local(word).is_some();
        let (preamble, command) = words.split_at(spelling::preamble_length(words, &is_local));
        let command = &git::without_idle_options(command, |to| self.local(to).is_some_and(|to| to == self.folder))[..];
        let build = spelling::of_build(command, &self.folder);
        let spelt_for = |allowed: &Allowed| if allowed.risk < Risk::Steerable { command } else { &build };
        let admitted = |is_local: &dyn Fn(&str) -> bool| {
            ALLOW_LIST.iter().find_map(|allowed| Some((allowed, allowed.admits(spelt_for(allowed), is_local)?)))
        };
        let (hardened, paths) = match admitted(&is_local) {
            Some((allowed, paths)) => (self.hardened(command, allowed, &paths)?, paths),
            None if admitted(&|_| true).is_some() => return Err(NOT_LOCAL),
            None => {
                let is_known = ALLOW_LIST.iter().any(|allowed| allowed.arguments(spelt_for(allowed)).is_some());
                (Hardened::as_it_is(command, Risk::High(if is_known { UNKNOWN_ARGUMENT } else { UNKNOWN })), Vec::new())
            }
        };
        let is_inside = |word: &&str| word.split('=').all(|part| is_local(part.trim_start_matches('-')));
        let may_widen =
            matches!(hardened.risk, Risk::High(UNKNOWN | UNKNOWN_ARGUMENT)) && command.iter().skip(1).all(is_inside);
        // Once it is quoted, a word sets a variable only after `env`.
        let launcher = preamble.first().map(|_| "env").into_iter().chain(preamble.iter().copied());
        Ok(Judged {
            risk: hardened.risk,
            script: quoted(&Vec::from_iter(launcher.chain(hardened.words.iter().map(String::as_str))))?,
            caveats: hardened.caveat.into_iter().collect(),
            reads: paths.iter().filter_map(|path| self.local(path)).collect(),
            prefix: prefix::of(command).filter(|_| may_widen),
        })
    }

    fn hardened(&self, words: &[&str], allowed: &Allowed, paths: &[&str]) -> Result<Hardened, &'static str> {
        let hardened = match (words, allowed.operands) {
            (["git", arguments @ ..], _) => git::hardened(arguments, paths, &self.folder, self.workspace),
            (_, Operands::Search) => search::hardened(words, paths, &self.folder, self.workspace).ok_or(TOO_WIDE)?,
            (_, Operands::Files) if paths.iter().any(|path| self.folder.join(path).is_dir()) => {
                return Err(UNKNOWN_ARGUMENT);
            }
            _ => Hardened::as_it_is(words, Risk::Low),
        };
        Ok(Hardened { risk: hardened.risk.max(allowed.risk), ..hardened })
    }
}

fn quoted(words: &[&str]) -> Result<String, &'static str> {
    shlex::try_join(words.iter().copied()).map_err(|_| NOT_PLAIN)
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
        let looks = [
            "pwd",
            " ls -la src \n",
            "git status -sb && git log -5 --oneline 2>&1",
            "git diff HEAD~2 -- 'a b'",
            "git ls-files | head -20",
            "git show --stat HEAD; git branch -a",
            "git show HEAD~1:src/a.py",
            "git blame -L 10,20 a.py",
            "git log --format='%h %s' -3",
            r#"grep -rn "a\|/b$" --include=*.py . 2>/dev/null | sort | uniq -c"#,
            "rg -n -A3 -g '*.py' -e '^def ..' src || echo ---",
            "cat a b\nwc -l src/*.py",
            "sed -n '1,20p' a",
            "find . -name '*.py' -not -path './.git/*'",
            "tail -n +5 a",
            r"sed -n '1,5p;/^class A\/b/,+9p' a | sed 's/:.*//' | tr -d ' ' || true",
            "test -f a && jq -r '.scripts.test[0] | keys' a; echo \"exit: $?\"",
            "git --no-pager -C . grep -n heron -- src",
            "timeout 5 ls -R; diff -u a b",
        ];
        let builds = [
            "git status && npm ci",
            "uv run python3.12 -m pytest -q 2>&1 | tail -5",
            ".venv/bin/pytest",
            "CI=1 PYTHONPATH=src:lib timeout 60 pytest -p no:cacheprovider -W error --cov=src",
            "source .venv/bin/activate && uv run ruff check . && mypy --strict src",
            "python -m unittest discover -s tests",
            "yarn build",
            "cargo t",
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
            rm a ¦ ¦ ls && ¦ ls; rm a ¦ ls | sh ¦ (ls) ¦ cat < a ¦ ls >> a ¦ ls & ¦ ls > a ¦ ls 2>&1 a ¦ ls $A ¦ ls \"$A\" ¦ ls `a` ¦ ls ~ ¦ \
            ls {a,b} ¦ ls #a ¦ ls\nrm a ¦ ls 'a ¦ A=1 ls ¦ env ls ¦ ./ls ¦ ls .. ¦ ls /etc ¦ ls .git ¦ cat .env ¦ \
            head ../a ¦ tail -f a ¦ sort -o a b ¦ uniq a b ¦ sed -i 1p a ¦ sed -n '1w a' b ¦ sed -n 1p ../a ¦ find . -delete ¦ find / ¦ \
            rg --pre a b ¦ rg -z a ¦ rg -L a ¦ rg -e a ../b ¦ rg --files .. ¦ grep -R a . ¦ grep -f a b ¦ grep a .env ¦ grep -- a -e ¦ \
            grep -e -- a ¦ git branch a ¦ git branch -D a ¦ git show HEAD:.env ¦ git show HEAD:../a ¦ git show :0:.env ¦ git blame .env ¦ \
            git log --format=%GG ¦ git log --format --output=a ¦ git diff -U --output=a ¦ cd .. && ls ¦ .venv/bin/cat a ¦ uv run ls ¦ yarn ¦ \
            printf -v PATH . ¦ printf %n PATH ¦ git -c a=b status ¦ git diff --output=a ¦ git diff --no-index a b ¦ \
            git diff ../a b ¦ git log -p HEAD:a ¦ git diff -O../a ¦ git remote add a b ¦ git fetch --prune ¦ git fetch a.test:b ¦ \
            git fetch ext::sh ¦ git fetch origin +a ¦ git reset --hard ¦ npm install left-pad ¦ npm i -g ¦ npm test --prefix=.. ¦ \
            yarn add a ¦ cargo install a ¦ cargo run ¦ cargo test --config a ¦ cargo build -p ¦ cargo test -p --config=a ¦ \
            go test -exec=a . ¦ go build -o ../a ¦ go build -pkgdir=a ¦ go build a.test/b ¦ pytest -p a ¦ pytest @a ¦ \
            pytest --basetemp=src ¦ pytest ../a ¦ python a.py ¦ PATH=a pytest ¦ PYTHONPATH=../a pytest ¦ \
            PYTHONPATH=~ pytest ¦ CI=$(a) pytest ¦ CI=1 ¦ timeout 5 rm a ¦ timeout -s 9 5 ls ¦ npx jest ¦ pip install a ¦ source a ¦ \
            sed 's/a/b/e' a ¦ sed 's/a/b/w c' a ¦ sed -n '/[/p;/]/w c/p' a ¦ sed '1r .env' a ¦ sed -e 1p a ¦ jq env ¦ jq '.[env]' a ¦ \
            jq . .env ¦ echo $? $A ¦ echo \"$?`a`\" ¦ git -C .. status ¦ git grep -O a ¦ git grep a HEAD~1 ¦ git tag a ¦ git stash ¦ \
            tree -o a ¦ date -s 1 ¦ file -f a";
        for line in lines.split('¦') {
            let Judged { risk, script, prefix, .. } = judged(line);
            assert!(matches!(risk, Risk::High(_)) && (script == line || prefix.is_some()), "{line}");
        }
    }

    #[test]
    fn a_prefix_says_what_is_run_and_covers_nothing_beside_it() {
        for (line, prefix) in [
            ("make test -j2 2>&1 | tail", "make test"),
            ("python -m tox -e py", "python -m tox"),
            ("CI=1 just --list", "just"),
            ("uv run python a.py -v", "uv run python a.py"),
        ] {
            assert_eq!(judged(line).prefix.as_deref(), Some(prefix));
        }
        for line in [
            "make test; rm a",
            "make test && pytest",
            "make test $A",
            "make test -f ../a",
            "make test A=.env",
            "python -c a",
            "sudo ls",
            "/usr/bin/sudo ls",
            "uv run python -c a",
            "git grep --untracked a",
            "A=1 make",
            "rm a",
            "cat -x a",
        ] {
            assert_eq!(judged(line).prefix, None, "{line}");
        }
    }

    #[test]
    fn a_refusal_says_which_part_is_at_fault() {
        for (line, reason) in [("make", UNKNOWN), ("cat -x a", UNKNOWN_ARGUMENT), ("cat prod.env", NOT_LOCAL)] {
            assert_eq!(judged(line).risk, Risk::High(reason), "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_real_shell_finds_the_words_that_were_judged(words in r#"( |a|é|~|=|\\[ a$]|'[$;*`"\\ ]{0,2}'|"[';|( $\\]{0,2}"|\$|;){0,6}"#) {
            let line = format!("printf '%s|' first {words}");
            if let Judged { risk: Risk::Low, script, .. } = judged(&line) {
                let [ours, bashs] = [script, line].map(|script| std::process::Command::new("bash").args(["-c", &script]).output().unwrap().stdout);
                prop_assert_eq!(ours, bashs);
            }
        }
    }
}
