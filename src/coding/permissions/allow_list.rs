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
    pub operands: Operands,
}

const READS: Allowed = Allowed { commands: "", risk: Risk::Low, switches: "", options: "", operands: Operands::Local };
const BUILDS: Allowed = Allowed { risk: Risk::Steerable, ..READS };

const TESTS_JAVASCRIPT: Allowed = Allowed {
    commands: "npm test, bun test, pnpm test, yarn test",
    switches: "--bail --coverage --if-present --run --runInBand --silent --verbose",
    options: "-t",
    ..BUILDS
};

/// A script runs unasked if its name has one of these words, and no others than these and the next.
pub const CHECKS: &str = "test tests build compile lint format fmt check typecheck types tsc eslint prettier coverage";
pub const QUALIFIERS: &str = "all ci unit integration e2e watch fix write type dev debug prod production client server \
    web app lib docs js ts css cjs esm api smoke cov styles storybook ui components browser node backend frontend \
    quick fast md json html";

pub const ALLOW_LIST: &[Allowed] = &[
    Allowed { commands: "pwd, git remote, git worktree list", switches: "-v", operands: Operands::None, ..READS },
    Allowed { commands: "printf, which", operands: Operands::Text, ..READS },
    Allowed { commands: "ls", switches: "-1 -A -F -S -a -d -h -l -p -r -t", ..READS },
    Allowed {
        commands: "git status",
        switches: "-b -s -u -uall -uno --branch --ignored --long --porcelain --porcelain=v1 --porcelain=v2 --short",
        ..READS
    },
    Allowed {
        commands: "git diff, git log",
        switches: "-NUMBER -b -p -w --all --cached --check --decorate --follow --graph --name-only --name-status \
            --no-color --no-merges --numstat --oneline --patch --reverse --shortstat --staged --stat",
        options: "-n -U --author --grep --max-count --since --unified --until",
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
    Allowed { commands: "npm run, bun run, pnpm run, yarn run", operands: Operands::Script, ..TESTS_JAVASCRIPT },
    Allowed { commands: "zig build", options: "--summary", operands: Operands::Steps, ..BUILDS },
    Allowed {
        commands: "cargo build, cargo check, cargo test, cargo clippy, cargo fmt, cargo doc, cargo bench, cargo nextest run",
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
        commands: "pytest, python -m pytest, python3 -m pytest",
        switches: "-l -q -s -v -x --co --collect-only --disable-warnings --exitfirst --ff --last-failed --lf \
            --no-header --quiet --verbose",
        options: "-k -m -r --color --durations --maxfail --tb",
        ..BUILDS
    },
];
