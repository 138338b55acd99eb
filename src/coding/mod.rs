//! fx-agent, the coding agent: its commands, settings, workspace tools, permissions, sessions, shell and sandbox.

mod agent;
mod approval;
mod cli;
mod config;
mod instructions;
mod permissions;
mod process;
mod reports;
mod sandbox;
mod screen;
mod secrets;
mod session;
mod shell;
mod state;
mod tools;
mod undo;
mod workspace;

use std::path::PathBuf;

use secrecy::SecretString;

use self::agent::{CodingAgent, Turn};
pub use self::cli::main;
use self::permissions::Mode;
use self::process::{DETACH, detach};
use self::reports::{check_files, sessions, status};
use self::screen::Screen;
use self::session::Session;
use self::workspace::{Workspace, resolve};
use crate::tools::web;
use crate::{net, upstream};

#[derive(Clone, Debug)]
pub struct Settings {
    pub workspace: Workspace,
    /// `None` for the first model that the upstream lists.
    pub model: Option<String>,
    pub mode: Mode,
    /// The user has chosen the mode, so it holds in a sandbox too.
    pub is_mode_chosen: bool,
    /// 0 is no limit.
    pub max_steps: u32,
    /// With the name of the variable or the file that held it.
    pub key: Option<(SecretString, &'static str)>,
    /// The origin of the saved key, if that is why there is no key.
    pub saved_key_is_for: Option<String>,
    /// Every key that we know of, longest first.
    pub secrets: Vec<SecretString>,
    /// The variables that commands do not inherit.
    pub hidden_variables: Vec<String>,
    /// The variables that a sandbox is given.
    pub own_variables: Vec<String>,
    pub has_colour: bool,
    pub upstream: upstream::Settings,
    pub net: net::Settings,
    pub search: web::Settings,
    pub helper: PathBuf,
}
