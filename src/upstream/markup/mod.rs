//! Thinking and tool calls that a model wrote into its text, because its server did not parse them.

mod calls;
mod literal;
mod splitter;
mod tags;

pub use calls::tool_name;
pub use splitter::{Splitter, calls_in_refused_text};
