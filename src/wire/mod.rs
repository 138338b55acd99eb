//! The APIs that clients speak.

pub mod chat;
pub mod responses;
