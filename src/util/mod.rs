//! Small helpers that any room may use. They import from no other room.

pub mod breaker;
pub mod console;
pub mod dates;
pub mod failure;
pub mod files;
pub mod ids;
pub mod isolate;
pub mod json;
pub mod metrics;
pub mod probability;
pub mod secrets;
pub mod sheet;
pub mod sse;
pub mod strategy;
#[cfg(test)]
pub mod testing;
pub mod text;
