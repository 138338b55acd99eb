//! The start of a command that the user can allow for good, with whatever follows it.

use super::Risk;
use super::allow_list::ALLOW_LIST;

/// What these do lies wholly in their arguments, so they have no prefix.
const NEVER: &str = "command doas env eval exec find nice nohup rm sudo time timeout xargs";
/// What these do lies in the word that follows, which a prefix must therefore have.
const INTERPRETERS: &str = "awk bash bunx dash git node npx perl php python python3 ruby sed sh ssh uvx zsh";

/// The program and the words that say what it is to do, as in `make test` or `python -m tox`.
pub fn of(words: &[&str]) -> Option<String> {
    // A command that only reads must go on asking for an unknown flag, or its checks for protected files would be lost.
    let is_reading =
        ALLOW_LIST.iter().any(|allowed| allowed.risk < Risk::Steerable && allowed.arguments(words).is_some());
    shlex::try_join(words[..length(words)?].iter().copied()).ok().filter(|_| !is_reading)
}

fn length(words: &[&str]) -> Option<usize> {
    let is_name = |word: &str| !word.starts_with('-');
    let is_in = |list: &str, path: &str| {
        let name = path.rsplit('/').next().and_then(|name| name.split('.').next());
        list.split_whitespace().any(|listed| name == Some(listed))
    };
    match words {
        [program, ..] if is_in(NEVER, program) || program.contains('=') => None,
        [_, "run" | "exec", inner @ ..] => match inner.first()? {
            program if is_in(NEVER, program) || is_in(INTERPRETERS, program) => Some(2 + length(inner)?),
            name => is_name(name).then_some(3),
        },
        [_, "-m", name, ..] if is_name(name) => Some(3),
        [_, name, ..] if is_name(name) => Some(2),
        [program, ..] if !is_in(INTERPRETERS, program) => Some(1),
        _ => None,
    }
}
