#![doc = include_str!("ARCHITECTURE.md")]

mod access;
mod agent;
mod app;
mod cli;
#[cfg(unix)]
mod coding;
mod config;
mod document;
pub mod embed;
mod insights;
mod knowledge;
mod net;
#[cfg(any(test, feature = "probes"))]
#[doc(hidden)]
pub mod probes;
mod run;
mod server;
mod store;
mod tools;
mod transcript;
mod uploads;
mod upstream;
mod util;
mod wire;

pub use cli::main;
pub use config::{Config, ConfigError};
pub use server::{Server, router};

/// Runs the `fx-agent` command line with this process's arguments.
pub fn agent_main() -> std::process::ExitCode {
    #[cfg(unix)]
    return coding::main();
    #[cfg(not(unix))]
    {
        util::console::note("fx-agent needs Linux or macOS. On Windows, use WSL.");
        std::process::ExitCode::FAILURE
    }
}
