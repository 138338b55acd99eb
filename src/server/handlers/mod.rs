//! The handlers. Each extracts what it needs, calls into `run`, and returns the result.

pub mod chat;
pub mod conversations;
pub mod files;
pub mod health;
pub mod insights;
pub mod mcp;
pub mod models;
pub mod responses;
pub mod vector_stores;
