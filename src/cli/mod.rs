//! The commands of `fx-proxy`.

mod ask;
mod data;
mod doctor;
mod eval;
mod kb;
mod lookup;
mod mcp;
mod serve;
mod show;
mod usage;
mod widget;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::app::command::{CommandResult, block_on, serve_job};
use crate::config::{self, Config};
use crate::util::console::{note, say};
use crate::util::{ids, isolate};

/// An OpenAI Responses server that gives any model web search, page reading,
/// knowledge bases and citations that can be checked.
#[derive(Parser)]
#[command(name = "fx-proxy", version)]
struct Arguments {
    /// The TOML settings file (FX_CONFIG)
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<String>,
    /// The address to serve on (FX_LISTEN)
    #[arg(long, global = true, value_name = "HOST:PORT")]
    listen: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the API. This is the default
    Serve,
    /// Answer one question, without a server
    Ask(ask::Arguments),
    /// Print a page or a file as Markdown
    Read {
        #[arg(value_name = "URL|FILE")]
        source: String,
    },
    /// Print the hits of a web search
    Search {
        /// The words to search for
        #[arg(required = true)]
        query: Vec<String>,
    },
    /// Index or search a knowledge base
    #[command(subcommand)]
    Kb(kb::Command),
    /// Offer search, fetch and the knowledge base to an MCP client, over stdio
    Mcp(kb::Choice),
    /// Set up an assistant for a docs site, and print its script tag
    Widget(widget::Arguments),
    /// Check how well your own questions are answered
    Eval(eval::Arguments),
    /// Manage proxy keys
    #[command(subcommand)]
    Key(KeyCommand),
    /// Print what each key has spent on each model
    Usage(usage::Arguments),
    /// Print a stored run: what the model was shown, and what it answered
    Show {
        /// The id of a stored response, as in resp_…
        response_id: String,
    },
    /// Erase what a key, or one of its users, has stored
    Erase(data::Erasure),
    /// Copy the SQLite database, also while the server runs
    Backup {
        /// The copy, which must not exist yet
        file: std::path::PathBuf,
    },
    /// Check the settings, the upstream, search and the database
    Doctor,
    #[command(name = isolate::COMMAND, hide = true)]
    IsolatedJob { job: String },
}

#[derive(Subcommand)]
enum KeyCommand {
    /// Print a new key, and the config entry that holds only its hash
    New {
        #[arg(default_value = "my-key")]
        name: String,
    },
}

/// The flags that stand for settings, as variables.
#[derive(Clone)]
struct Overrides(Vec<(&'static str, Option<String>)>);

impl Overrides {
    fn with(&self, name: &'static str, value: &str) -> Self {
        Self([&self.0[..], &[(name, Some(value.to_owned()))]].concat())
    }

    fn variables(&self) -> impl Iterator<Item = (String, String)> {
        config::environment()
            .chain(self.0.iter().filter_map(|(name, value)| Some(((*name).to_owned(), value.clone()?))))
    }

    fn config_file(&self) -> Option<String> {
        config::set_variables(self.variables()).remove("FX_CONFIG")
    }

    fn load(&self) -> Result<Config, config::ConfigError> {
        Config::with_usual_helper(self.variables(), isolate::own_program())
    }
}

/// Runs the `fx-proxy` command line with this process's arguments.
pub fn main() -> ExitCode {
    let Arguments { config, listen, command } = Arguments::parse();
    match run(command.unwrap_or(Command::Serve), &Overrides(vec![("FX_CONFIG", config), ("FX_LISTEN", listen)])) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(&format!("fx-proxy: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command, overrides: &Overrides) -> CommandResult {
    match command {
        Command::Serve => {
            let config = overrides.load()?;
            start_logging(config.log_level, !std::io::stderr().is_terminal());
            block_on(&mut tokio::runtime::Builder::new_multi_thread(), serve::run(config, overrides))
        }
        Command::Ask(arguments) => once(ask::run(arguments, overrides)),
        Command::Read { source } => once(lookup::read(&source, overrides)),
        Command::Search { query } => once(lookup::search(&query.join(" "), overrides)),
        Command::Kb(command) => once(kb::run(command, overrides)),
        Command::Mcp(base) => once(mcp::run(base, overrides)),
        Command::Widget(arguments) => widget::run(arguments, overrides),
        Command::Eval(arguments) => once(eval::run(arguments, overrides)),
        Command::Usage(arguments) => once(usage::run(arguments, overrides)),
        Command::Show { response_id } => once(show::run(&response_id, overrides)),
        Command::Erase(arguments) => once(data::erase(arguments, overrides)),
        Command::Backup { file } => once(data::backup(&file, overrides)),
        Command::Doctor => block_on(&mut tokio::runtime::Builder::new_current_thread(), doctor::run(overrides)),
        Command::Key(KeyCommand::New { name }) => new_key(&name),
        Command::IsolatedJob { job } => Ok(serve_job(&job)?),
    }
}

/// A command that ends by itself, and logs only what is wrong.
fn once(command: impl Future<Output = CommandResult>) -> CommandResult {
    start_logging(tracing::Level::WARN, false);
    block_on(&mut tokio::runtime::Builder::new_current_thread(), command)
}

/// Only our own events are logged: those of libraries can hold URLs and SQL.
fn start_logging(level: tracing::Level, as_json: bool) {
    let spans = if level >= tracing::Level::DEBUG { FmtSpan::CLOSE } else { FmtSpan::NONE };
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_span_events(spans)
        .log_internal_errors(false);
    let layer = if as_json { layer.json().flatten_event(true).with_span_list(false).boxed() } else { layer.boxed() };
    let _ = tracing_subscriber::registry().with(layer).with(Targets::new().with_target("fx_proxy", level)).try_init();
}

fn new_key(name: &str) -> CommandResult {
    if !config::is_key_name(name) {
        return Err("a key's name is made of letters, digits, spaces, '-', '_', '.' and '@'".into());
    }
    let key = ids::random("fx");
    Ok(say(&format!(
        "# The key is shown only now: {key}\n[[keys]]\nname = \"{name}\"\nkey_sha256 = \"{}\"\n",
        ids::digest(&key)
    ))?)
}
