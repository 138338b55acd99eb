#![doc = include_str!("ARCHITECTURE.md")]

mod access;
mod agent;
mod app;
mod chat;
mod citations;
mod cli;
mod config;
mod console;
mod document;
pub mod embed;
mod exchange;
mod failure;
mod files;
mod ids;
mod isolate;
mod knowledge;
mod mcp;
mod metrics;
mod model;
mod net;
#[cfg(any(test, feature = "probes"))]
#[doc(hidden)]
pub mod probes;
mod responses;
mod runs;
mod server;
mod sse;
mod store;
mod strategy;
#[cfg(unix)]
mod terminal;
#[cfg(test)]
mod testing;
mod text;
mod transcript;
mod web;

pub use cli::{agent_main, main};
pub use config::{Config, ConfigError};
pub use server::{Server, router};
