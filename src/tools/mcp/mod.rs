//! The Model Context Protocol, both ways: other servers' tools for our runs, and our tools for other clients.

mod client;
mod errors;
mod service;
mod settings;
mod tool;
mod transport;

pub use client::Session;
pub use service::McpServer;
pub use settings::{Filter, ServerSettings};
pub use tool::{namespace, tool_name};
