//! OpenAI's Chat Completions API, for apps that speak nothing else.

mod completion;
mod request;
mod signed;
mod writer;

pub use self::completion::{Completion, CompletionChunk};
pub use self::request::parse;
pub use self::writer::CompletionWriter;
