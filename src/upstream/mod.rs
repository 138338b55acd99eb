//! The server that has the models.
//!
//! The loop sees only the `Model` trait. `driver` implements it for any `Protocol`, and owns retries, timeouts and
//! the hiding of keys. Each protocol is a folder, such as `chat`, with an encoder and a decoder that do no I/O.
//!
//! The small models that embed, rerank and judge are optional, and each is one `endpoint`, perhaps of another server.

mod attempt;
mod catalog;
mod chat;
mod connection;
mod dialect;
mod driver;
mod embeddings;
mod endpoint;
mod error;
mod judge;
mod llama_cpp;
mod markup;
mod model;
mod ollama;
mod protocol;
mod rerank;

#[cfg(any(test, feature = "probes"))]
pub use self::chat::ChatCompletions;
pub use self::connection::Settings;
pub use self::dialect::Dialect;
pub use self::driver::{Upstream, UpstreamModel};
pub use self::embeddings::HttpEmbedder;
pub use self::endpoint::EndpointSettings;
pub use self::judge::{ChatJudge, Classifier};
pub use self::model::{
    Choice, Delta, DeltaSink, Finish, JsonFormat, Model, ModelInput, ModelReply, Sampling, ToolDeclaration,
};
pub use self::ollama::SMALL_WINDOW;
#[cfg(any(test, feature = "probes"))]
pub use self::protocol::Protocol;
pub use self::rerank::HttpReranker;
