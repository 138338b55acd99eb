//! The server's tools. Each implements `agent::Tool`.

pub mod knowledge;
pub mod mcp;
pub mod tool_search;
pub mod web;
