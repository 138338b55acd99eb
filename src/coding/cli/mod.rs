//! The commands of `fx-agent`.

mod ask;
mod doctor;
mod setup;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::app::command;
use crate::app::command::CommandResult;
use crate::coding::undo::{Journal, Overwrite};
use crate::coding::{self, CodingAgent, Session, Settings, config, sandbox, shell};
use crate::util::console::{note, say};
use crate::util::isolate;

/// A coding agent for the current folder. It asks before it deletes, runs an unknown command or looks elsewhere.
/// With no command, it opens a shell.
#[derive(Parser)]
#[command(name = "fx-agent", version)]
struct Arguments {
    /// Go on with this folder's latest session
    #[arg(short = 'c', long = "continue", global = true)]
    continues: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Do one job, and print only the answer
    Ask(ask::Arguments),
    /// List this folder's sessions
    Sessions {
        /// Those of every folder
        #[arg(long)]
        all: bool,
    },
    /// Go on with a session
    #[command(subcommand)]
    Session(SessionCommand),
    /// Show what a session's file tools have changed
    Diff {
        #[arg(value_name = "ID|last", default_value = "last")]
        session: String,
    },
    /// Put back the files of a session's last turn that changed any
    Undo {
        #[arg(value_name = "ID|last", default_value = "last")]
        session: String,
        /// Also put back files that have changed since. What they hold is kept as a copy
        #[arg(long)]
        force: bool,
    },
    /// Show the settings in use
    Status,
    /// Check the settings, the model and search
    Doctor,
    /// Save an API key, which is typed or piped in
    Setup,
    /// Run in a container that sees only this folder
    Sandbox(sandbox::Options),
    #[command(name = isolate::COMMAND, hide = true)]
    IsolatedJob { job: String },
    #[command(name = coding::DETACH, hide = true)]
    Detach { script: String },
}

#[derive(Subcommand)]
enum SessionCommand {
    /// Open it in the shell
    Resume {
        #[arg(value_name = "ID|last", default_value = "last")]
        id: String,
    },
}

pub fn main() -> ExitCode {
    let Arguments { continues, command } = Arguments::parse();
    run(command, continues.then_some("last")).unwrap_or_else(|error| {
        note(&format!("fx-agent: {error}"));
        ExitCode::FAILURE
    })
}

fn run(command: Option<Command>, resumed: Option<&str>) -> CommandResult<ExitCode> {
    match command {
        Some(Command::Ask(arguments)) => return block_on(ask::run(arguments, resumed)),
        None => block_on(converse(resumed))?,
        Some(Command::Session(SessionCommand::Resume { id })) => block_on(converse(Some(&id)))?,
        Some(Command::Sessions { all }) => say(&coding::sessions(&config::workspace()?, all)?)?,
        Some(Command::Diff { session }) => {
            let workspace = config::workspace()?;
            say(&Journal::of(&workspace, &Session::id_of(&workspace, &session)?).diff()?)?;
        }
        Some(Command::Undo { session, force }) => {
            return undo(&session, if force { Overwrite::KeepingCopy } else { Overwrite::Never });
        }
        Some(Command::Status) => say(&coding::status(&config::load()?))?,
        Some(Command::Doctor) => block_on(doctor::run())?,
        Some(Command::Setup) => setup::run()?,
        Some(Command::Sandbox(mut options)) => {
            options.arguments.splice(..0, resumed.map(|_| "--continue".to_owned()));
            sandbox::run(&options, &config::load()?)?;
        }
        Some(Command::Detach { script }) => return Err(coding::detach(&script).into()),
        Some(Command::IsolatedJob { job }) => command::serve_job(&job)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// It never moves on to an earlier session by itself, since that one's work may have been accepted long ago.
fn undo(wanted: &str, overwrite: Overwrite) -> CommandResult<ExitCode> {
    let workspace = config::workspace()?;
    let undone = Session::resume(&workspace, wanted)?.undo(overwrite).map_err(|why| {
        let mut own = coding::session::list(&workspace)
            .unwrap_or_default()
            .into_iter()
            .filter(|listed| listed.workspace == workspace.root);
        let other = own.find(|listed| Journal::of(&workspace, &listed.id).can_undo());
        why + &other
            .map(|other| format!(" For \"{}\", run: fx-agent undo {}", other.first_question, other.id))
            .unwrap_or_default()
    })?;
    say(&undone.report)?;
    Ok(if undone.is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The main thread blocks while the user types, so tools and signal handlers run on a worker thread.
fn block_on<T>(command: impl Future<Output = CommandResult<T>>) -> CommandResult<T> {
    command::block_on(tokio::runtime::Builder::new_multi_thread().worker_threads(1), command)
}

fn agent(settings: Settings, resumed: Option<&str>) -> CommandResult<CodingAgent> {
    let workspace = &settings.workspace;
    let session = resumed.map_or_else(|| Ok(Session::new(workspace)), |id| Session::resume(workspace, id))?;
    Ok(CodingAgent::new(settings, session)?)
}

async fn converse(resumed: Option<&str>) -> CommandResult {
    Ok(shell::run(agent(config::load()?, resumed)?).await?)
}
