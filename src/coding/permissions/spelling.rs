//! The many ways to write one build, such as `CI=1 timeout 60 uv run pytest` for `python -m pytest`.

use std::path::Path;
use std::sync::LazyLock;

use crate::util::text;

/// They change how a build reports or where it looks, and not which program runs.
const HARMLESS_VARIABLES: &str = "CGO_ENABLED CI FORCE_COLOR NODE_ENV NO_COLOR PYTHONDONTWRITEBYTECODE PYTHONHASHSEED \
    PYTHONPATH PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG";

/// How many words at the start only set a harmless variable or a time limit.
pub fn preamble_length(words: &[&str], is_local: &dyn Fn(&str) -> bool) -> usize {
    let is_harmless = |word: &&&str| {
        word.split_once('=').is_some_and(|(name, value)| {
            HARMLESS_VARIABLES.split_whitespace().any(|known| known == name) && value.split(':').all(is_local)
        })
    };
    let variables = words.iter().take_while(is_harmless).count();
    match words[variables..] {
        ["timeout", limit, _, ..] if limit.trim_end_matches(['s', 'm']).parse::<u32>().is_ok() => variables + 2,
        _ => variables,
    }
}

/// The command as the allow-list has it, with no launcher or environment.
pub fn of_build<'w>(words: &[&'w str], folder: &Path) -> Vec<&'w str> {
    // `npx` would download a program that the project lacks.
    let is_installed = |name: &str| {
        !name.contains('/') && folder.ancestors().any(|folder| folder.join("node_modules/.bin").join(name).is_file())
    };
    match words {
        ["npx", program, rest @ ..] | ["pnpm", "exec", program, rest @ ..] if is_installed(program) => {
            [&[*program], rest].concat()
        }
        ["uv" | "poetry" | "pipenv", "run", inner @ ..] => of_python(inner).unwrap_or_else(|| words.to_vec()),
        _ => of_python(words).unwrap_or_else(|| words.to_vec()),
    }
}

fn of_python<'w>(words: &[&'w str]) -> Option<Vec<&'w str>> {
    static PROGRAM: LazyLock<regex::Regex> = LazyLock::new(|| {
        text::pattern(r"^(?:(?:\./)?\.?venv/bin/)?(python|pip|py\.?test|ruff|black|mypy)(?:3(?:\.\d+)?)?$")
    });
    let (program, rest) = words.split_first()?;
    let mut usual = match PROGRAM.captures(program)?.get(1)?.as_str() {
        "python" => [&["python"], rest].concat(),
        "py.test" => [&["python", "-m", "pytest"], rest].concat(),
        module => [&["python", "-m", module], rest].concat(),
    };
    // pytest's `-p` loads a plugin, unless it turns one off.
    while let Some(at) = usual.windows(2).position(|pair| pair[0] == "-p" && pair[1].starts_with("no:")) {
        usual.drain(at..at + 2);
    }
    Some(usual)
}
