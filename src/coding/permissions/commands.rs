//! How risky a command line is. Only plain commands in a row are understood; all else is for the user to judge.

use std::path::{Path, PathBuf};

use super::allow_list::{ALLOW_LIST, Operands};
use super::arguments::usual_spelling;
use super::{Risk, git, search, syntax};
use crate::coding::workspace::{Workspace, Zone, resolve};

const UNKNOWN: &str = "the command or one of its arguments is not on the allow-list";
const NOT_PLAIN: &str = "it uses a redirection, an expansion or other shell syntax";
const TOO_WIDE: &str = "it searches too many files to check them for protected ones";
/// What these do lies in the words that follow, so none is a prefix by itself.
const LAUNCHERS: &str = "awk bash bunx command dash doas env eval exec find git nice node nohup npx perl php python python3 rm ruby \
    sed sh ssh sudo time timeout uvx xargs zsh";

#[derive(Debug, PartialEq)]
pub struct Judged {
    pub risk: Risk,
    /// What the shell is given. For a line that was understood, it is written anew from the words that were judged.
    pub script: String,
    /// The paths that it names.
    pub reads: Vec<PathBuf>,
    /// Set if all of its risk is in one command that names only the workspace: how that starts.
    pub prefix: Option<String>,
}

pub fn judge(line: &str, folder: &Path, workspace: &Workspace) -> Judged {
    let unknown =
        |reason| Judged { risk: Risk::High(reason), script: line.to_owned(), reads: Vec::new(), prefix: None };
    match understand(line.trim(), folder.to_owned(), workspace) {
        Ok(Judged { risk: Risk::High(reason), prefix: None, .. }) | Err(reason) => unknown(reason),
        Ok(judged) => judged,
    }
}

fn understand(line: &str, mut folder: PathBuf, workspace: &Workspace) -> Result<Judged, &'static str> {
    let commands = syntax::parse(line).ok_or(NOT_PLAIN)?;
    let (mut judged, mut risky) =
        (Judged { risk: Risk::Low, script: String::new(), reads: Vec::new(), prefix: None }, 0);
    let mut has_moved = false;
    for (at, command) in commands.iter().enumerate() {
        let expanded = command.expanded(&folder).ok_or(NOT_PLAIN)?;
        let words = Vec::from_iter(expanded.iter().map(String::as_str));
        let local = |word: &str| resolve(&folder.join(word)).ok().filter(|path| workspace.zone(path) == Zone::Inside);
        let is_local = |word: &str| local(word).is_some();
        let usual = usual_spelling(&words);
        let found = ALLOW_LIST.iter().find_map(|allowed| Some((allowed, allowed.admits(&usual, &is_local)?)));
        judged.reads.extend(found.iter().flat_map(|(_, paths)| paths).filter_map(|path| local(path)));
        let (run, risk) = match (&words[..], found) {
            (["cd", to], _) if at == 0 && command.then == "&&" => {
                let to = local(to).filter(|to| to.is_dir()).ok_or(UNKNOWN)?;
                (folder, has_moved) = (to.clone(), to != folder);
                // With `exit`, no later command can run in another folder than it was judged in.
                judged.script += &format!(
                    "cd {} || exit; ",
                    shlex::try_quote(to.to_str().ok_or(NOT_PLAIN)?).map_err(|_| NOT_PLAIN)?
                );
                continue;
            }
            (["git", arguments @ ..], Some((allowed, operands))) => {
                let (run, least) = git::hardened(arguments, &operands, &folder, workspace);
                (run.into_iter().map(String::from).collect(), allowed.risk.max(least))
            }
            (_, Some((allowed, paths))) if allowed.operands == Operands::Search => {
                (search::hardened(&words, &paths, &folder, workspace).ok_or(TOO_WIDE)?, allowed.risk)
            }
            (_, Some((allowed, _))) => (expanded.clone(), allowed.risk),
            (_, None) => {
                let stays_inside =
                    words[1..].iter().all(|word| word.split('=').all(|part| is_local(part.trim_start_matches('-'))));
                judged.prefix = prefix_of(&words).filter(|_| stays_inside && !has_moved);
                (expanded.clone(), Risk::High(UNKNOWN))
            }
        };
        (judged.risk, risky) = (judged.risk.max(risk), risky + usize::from(risk > Risk::Low));
        judged.script += &shlex::try_join(run.iter().map(String::as_str)).map_err(|_| NOT_PLAIN)?;
        judged
            .script
            .extend(command.redirects.iter().chain([&command.then]).flat_map(|token| [" ", token]).chain([" "]));
    }
    judged.prefix.take_if(|_| risky > 1);
    Ok(judged)
}

/// The program and the words that say what it is to do, as in `make test` or `python -m mypy`.
fn prefix_of(words: &[&str]) -> Option<String> {
    let is_name = |word: &str| !word.starts_with('-');
    let is_launcher = |path: &str| {
        let name = path.rsplit('/').next().and_then(|name| name.split('.').next());
        LAUNCHERS.split_whitespace().any(|launcher| name == Some(launcher))
    };
    let length = match words {
        [_, "-m" | "run" | "exec", name, ..] if is_name(name) => 3,
        [program, ..]
            if ["sudo", "doas", "env", "timeout", "xargs", "time", "nice", "nohup", "rm"].contains(program) =>
        {
            return None;
        }
        [_, "run" | "exec", ..] => return None,
        [_, name, ..] if is_name(name) => 2,
        [program, ..] if !is_launcher(program) => 1,
        _ => return None,
    };
    // A command that only reads must go on asking for an unknown flag, or its checks for protected files would be lost.
    let mut reading = ALLOW_LIST
        .iter()
        .filter(|allowed| allowed.risk < Risk::Steerable)
        .flat_map(|allowed| allowed.commands.split(", "));
    let is_reading = reading.any(|form| words.starts_with(&Vec::from_iter(form.split(' '))));
    shlex::try_join(words[..length].iter().copied()).ok().filter(|_| !is_reading)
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
        ];
        let builds = [
            "git status && npm ci",
            "uv run python3.12 -m pytest -q 2>&1 | tail -5",
            ".venv/bin/pytest",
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
            ls {a,b} ¦ ls #a ¦ ls\nrm a ¦ ls 'a ¦ A=1 ls ¦ env ls ¦ ./ls ¦ ls .. ¦ ls /etc ¦ ls -aR ¦ ls .git ¦ cat .env ¦ \
            head ../a ¦ tail -f a ¦ sort -o a b ¦ uniq a b ¦ sed -i 1p a ¦ sed -n '1w a' b ¦ sed -n 1p ../a ¦ find . -delete ¦ find / ¦ \
            rg --pre a b ¦ rg -z a ¦ rg -L a ¦ rg -e a ../b ¦ rg --files .. ¦ grep -R a . ¦ grep -f a b ¦ grep a .env ¦ grep -- a -e ¦ \
            grep -e -- a ¦ git branch a ¦ git branch -D a ¦ git show HEAD:.env ¦ git show HEAD:../a ¦ git show :0:.env ¦ git blame .env ¦ \
            git log --format=%GG ¦ git log --format --output=a ¦ git diff -U --output=a ¦ cd .. && ls ¦ .venv/bin/cat a ¦ uv run ls ¦ yarn ¦ \
            printf -v PATH . ¦ printf %n PATH ¦ git -c a=b status ¦ git diff --output=a ¦ git diff --no-index a b ¦ \
            git diff ../a b ¦ git log -p HEAD:a ¦ git diff -O../a ¦ git remote add a b ¦ git fetch --prune ¦ git fetch a.test:b ¦ \
            git fetch ext::sh ¦ git fetch origin +a ¦ git reset --hard ¦ npm install left-pad ¦ npm i -g ¦ npm test --prefix=.. ¦ \
            yarn add a ¦ cargo install a ¦ cargo run ¦ cargo test --config a ¦ cargo build -p ¦ cargo test -p --config=a ¦ \
            go test -exec=a . ¦ go build -o ../a ¦ go build -pkgdir=a ¦ go build a.test/b ¦ pytest -p a ¦ pytest @a ¦ \
            pytest --basetemp=src ¦ pytest ../a ¦ python a.py";
        for line in lines.split('¦') {
            let Judged { risk, script, prefix, .. } = judged(line);
            assert!(matches!(risk, Risk::High(_)) && (script == line || prefix.is_some()), "{line}");
        }
    }

    #[test]
    fn a_prefix_says_what_is_run_and_covers_nothing_beside_it() {
        for (line, prefix) in [
            ("make test -j2 2>&1 | tail", "make test"),
            ("python -m mypy src", "python -m mypy"),
            ("ruff --fix", "ruff"),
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
            "rm a",
            "cat -x a",
        ] {
            assert_eq!(judged(line).prefix, None, "{line}");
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
