//! The Chat Completions wire, for apps that speak nothing else. No I/O.

mod request;
mod writer;

pub use request::Request;
pub use writer::Writer;
