//! The commands and flags that `auto` runs unasked. Lists are words with spaces between.

use super::Risk;

#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    None,
    /// Names, revisions and paths. Taken as a path, each must be in the workspace.
    Local,
    /// They start with a dot. Any other would be downloaded.
    GoPackages,
    /// The name of a script that checks the project, and then local ones.
    Script,
    /// Each is the name of a step that checks the project.
    Steps,
    /// A pattern, and then local paths.
    Search,
    /// A script that only prints lines or substitutes, and then local paths.
    Sed,
    /// A filter that only picks fields, and then local paths.
    Jq,
    /// Local ones that are no folders, in which the command would look at files that we have not.
    Files,
    /// Local ones, or git's `REVISION:PATH`.
    Objects,
    /// They are only printed.
    Text,
}

pub struct Allowed {
    /// Its forms, with commas between.
    pub commands: &'static str,
    pub risk: Risk,
    pub switches: &'static str,
    /// Flags that take a value.
    pub options: &'static str,
    /// Those values are never taken for paths.
    pub has_text_values: bool,
    pub operands: Operands,
}

const READS: Allowed = Allowed {
    commands: "",
    risk: Risk::Low,
    switches: "",
    options: "",
    has_text_values: true,
    operands: Operands::Local,
};
const BUILDS: Allowed = Allowed { risk: Risk::Steerable, has_text_values: false, ..READS };

const TESTS_JAVASCRIPT: Allowed = Allowed {
    commands: "npm test, npm t, bun test, pnpm test, yarn test",
    switches: "--bail --coverage --if-present --run --runInBand --silent --verbose --watchAll=false",
    options: "-t",
    ..BUILDS
};

const GIT_HISTORY: Allowed = Allowed {
    commands: "git diff, git log",
    switches: "-NUMBER -b -p -w --all --cached --check --decorate --follow --graph --name-only --name-status --no-color \
        --no-merges --no-patch --numstat --oneline --patch --reverse --shortstat --staged --stat",
    options: "-S -U -n --author --date --format --grep --max-count --pretty --since --unified --until",
    ..READS
};

/// A script runs unasked if its name has one of these words, and no others than these and the next.
pub const CHECKS: &str = "test tests build compile lint format fmt check typecheck types tsc eslint prettier coverage";
pub const QUALIFIERS: &str = "all ci unit integration e2e watch fix write type dev debug prod production client server \
    web app lib docs js ts css cjs esm api smoke cov styles storybook ui components browser node backend frontend \
    quick fast md json html";

pub const ALLOW_LIST: &[Allowed] = &[
    Allowed {
        commands: "pwd, true, date, git remote, git worktree list, git stash list",
        switches: "-v",
        operands: Operands::None,
        ..READS
    },
    Allowed { commands: "echo, printf, which, command -v", operands: Operands::Text, ..READS },
    Allowed { commands: "tr", switches: "-c -d -s", operands: Operands::Text, ..READS },
    Allowed { commands: "test -d, test -e, test -f, test -s, test -x, stat, file", ..READS },
    Allowed { commands: "du", switches: "-a -c -h -s", options: "-d --max-depth", ..READS },
    Allowed { commands: "tree", switches: "-a -d -f --dirsfirst --gitignore", options: "-I -L", ..READS },
    Allowed { commands: "diff", switches: "-b -q -u -w", options: "-U", operands: Operands::Files, ..READS },
    Allowed { commands: "jq", switches: "-S -c -r", operands: Operands::Jq, ..READS },
    Allowed { commands: "ls", switches: "-1 -A -F -R -S -a -d -h -l -p -r -t", ..READS },
    Allowed {
        commands: "git status",
        switches: "-b -s -u -uall -uno --branch --ignored --long --porcelain --porcelain=v1 --porcelain=v2 --short",
        ..READS
    },
    GIT_HISTORY,
    Allowed { commands: "git show", operands: Operands::Objects, ..GIT_HISTORY },
    Allowed {
        commands: "git blame",
        switches: "-e -l -s -w --line-porcelain --porcelain",
        options: "-L --date",
        ..READS
    },
    Allowed {
        commands: "git branch",
        switches: "-a -r -v --all --list --no-color --remotes --show-current --verbose",
        operands: Operands::None,
        ..READS
    },
    Allowed {
        commands: "git ls-files",
        switches: "-c -d -m -o -s --cached --deleted --exclude-standard --modified --others --stage",
        ..READS
    },
    Allowed { commands: "git rev-parse", switches: "--abbrev-ref --short --show-toplevel --verify", ..READS },
    Allowed { commands: "git merge-base, git check-ignore", switches: "-v --is-ancestor", ..READS },
    Allowed { commands: "git describe", switches: "--always --tags", options: "--abbrev", ..READS },
    Allowed { commands: "git tag", switches: "-l --list", operands: Operands::None, ..READS },
    Allowed {
        commands: "git grep",
        switches: "-E -F -I -P -c -h -i -l -n -o -v -w --count --files-with-matches --ignore-case --line-number",
        options: "-A -B -C -e",
        operands: Operands::Search,
        ..READS
    },
    Allowed { commands: "cat", switches: "-A -E -T -b -n -s -v", ..READS },
    Allowed { commands: "nl", options: "-b", ..READS },
    Allowed { commands: "head, tail", switches: "-NUMBER -q -v", options: "-c -n --bytes --lines", ..READS },
    Allowed { commands: "wc", switches: "-L -c -l -m -w", ..READS },
    Allowed { commands: "sort", switches: "-V -f -h -n -r -u", options: "-k -t", ..READS },
    // Its second operand would be written.
    Allowed { commands: "uniq", switches: "-c -d -i -u", operands: Operands::None, ..READS },
    Allowed { commands: "cut", options: "-c -d -f", ..READS },
    Allowed { commands: "sed", switches: "-E -n", operands: Operands::Sed, ..READS },
    Allowed {
        commands: "find",
        switches: "-empty -not -or -print -prune -o",
        options: "-iname -maxdepth -mindepth -name -path -type",
        ..READS
    },
    Allowed {
        commands: "grep",
        switches: "-NUMBER -E -F -H -I -L -P -c -h -i -l -n -o -q -r -s -v -w -x --color=never --count --extended-regexp \
            --files-with-matches --fixed-strings --ignore-case --invert-match --line-number --recursive --word-regexp",
        options: "-A -B -C -e -m --after-context --before-context --exclude --exclude-dir --include --max-count --regexp",
        operands: Operands::Search,
        ..READS
    },
    Allowed {
        commands: "rg",
        switches: "-F -H -I -N -P -S -U -c -i -l -n -o -q -s -u -v -w -x --count --files --files-with-matches --fixed-strings --heading \
            --hidden --ignore-case --line-number --multiline --no-heading --no-ignore --smart-case --word-regexp",
        options: "-A -B -C -M -T -e -g -m -t --after-context --before-context --color --context --glob --max-count --regexp --sort --type",
        operands: Operands::Search,
        ..READS
    },
    Allowed { commands: "git fetch", switches: "-q -v --all --dry-run --quiet --tags", ..BUILDS },
    Allowed {
        commands: "node -v, node --version, npm -v, npm --version, bun -v, bun --version, cargo --version, go version",
        operands: Operands::None,
        ..READS
    },
    // They run the release of themselves that the workspace names.
    Allowed { commands: "pnpm -v, pnpm --version, yarn -v, yarn --version", operands: Operands::None, ..BUILDS },
    Allowed {
        commands: "npm install, npm i, npm ci, bun install, pnpm install, yarn install",
        switches: "--frozen-lockfile --ignore-scripts --immutable --no-audit --no-fund --offline --prefer-offline --silent",
        operands: Operands::None,
        ..BUILDS
    },
    TESTS_JAVASCRIPT,
    Allowed {
        commands: "npm run, npm run-script, bun run, pnpm run, yarn run, pnpm, yarn",
        operands: Operands::Script,
        ..TESTS_JAVASCRIPT
    },
    Allowed { commands: "jest, vitest run, vitest, node --test", ..TESTS_JAVASCRIPT },
    Allowed { commands: "tsc", switches: "-b --build --noEmit --pretty", options: "-p --project", ..BUILDS },
    Allowed { commands: "eslint", switches: "--fix --quiet", options: "--ext --max-warnings", ..BUILDS },
    Allowed { commands: "prettier --check, prettier --write", ..BUILDS },
    Allowed { commands: "npm ls, python -m pip list, python -m pip show", options: "--depth", ..BUILDS },
    Allowed {
        commands: "cargo tree, cargo metadata",
        switches: "-d --duplicates --locked --no-deps --offline --workspace",
        options: "-e -i -p --depth --format-version",
        ..BUILDS
    },
    Allowed { commands: "zig build", options: "--summary", operands: Operands::Steps, ..BUILDS },
    Allowed {
        commands: "cargo build, cargo check, cargo test, cargo clippy, cargo fmt, cargo doc, cargo bench, cargo nextest run, \
            cargo b, cargo c, cargo t",
        switches: "-q -r -v --all --all-features --all-targets --benches --bins --check --doc --exact --examples --frozen \
            --ignored --include-ignored --lib --list --locked --no-capture --no-default-features --no-deps --no-fail-fast \
            --no-run --nocapture --offline --quiet --release --show-output --tests --verbose --workspace",
        options: "-A -D -F -W -j -p --bench --bin --color --example --exclude --features --jobs --message-format \
            --package --profile --skip --test --test-threads",
        ..BUILDS
    },
    Allowed {
        commands: "go build, go test, go vet, go fmt",
        switches: "-benchmem -cover -failfast -json -race -short -v",
        options: "-bench -count -p -parallel -run -skip -tags -timeout",
        operands: Operands::GoPackages,
        ..BUILDS
    },
    Allowed {
        commands: "python -m unittest discover, python -m unittest",
        switches: "-b -f -q -v --buffer --failfast --quiet --verbose",
        options: "-k -p -s -t",
        ..BUILDS
    },
    Allowed { commands: "python -V, python --version", operands: Operands::None, ..BUILDS },
    Allowed {
        commands: "python -m pytest",
        switches: "-l -q -s -v -x --co --collect-only --cov --disable-warnings --exitfirst --ff --last-failed --lf \
            --no-header --quiet --verbose",
        options: "-W -k -m -n -r --color --cov --cov-report --durations --maxfail --tb",
        ..BUILDS
    },
    Allowed {
        commands: "python -m ruff check, python -m ruff format, python -m black, python -m mypy, python -m py_compile",
        switches: "-q --check --fix --ignore-missing-imports --quiet --strict",
        options: "--ignore --select",
        ..BUILDS
    },
    Allowed {
        commands: "source .venv/bin/activate, source venv/bin/activate, . .venv/bin/activate, . venv/bin/activate",
        operands: Operands::None,
        ..BUILDS
    },
];
