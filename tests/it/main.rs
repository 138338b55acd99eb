//! The real binaries and router, against loopback servers that each test starts.

// Helpers fail a test as an assertion does.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod aem;
mod agents;
mod answers;
mod architecture;
mod assistant;
mod chat;
mod citations;
mod client_tools;
mod command_line;
mod costs;
mod crawling;
mod embedding;
mod faults;
mod finding;
mod folders;
mod freshness;
mod isolation;
mod json_answers;
mod keys;
mod leaks;
mod limits;
mod mcp;
mod meaning;
mod operations;
mod outages;
mod public_keys;
mod reading;
mod real_clients;
#[cfg(unix)]
mod reloading;
mod replies;
mod requests;
mod search;
mod settings;
mod state;
mod strategies;
mod support;
#[cfg(unix)]
mod terminal;
mod uploads;
mod upstreams;
mod window;
mod wire;
