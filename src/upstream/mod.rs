//! The servers that have the models.
//!
//! The loop sees only the `Model` trait. `driver` implements it for any `Protocol`, and owns retries, timeouts and
//! the hiding of keys. Each protocol is a folder, `chat`, `responses` or `anthropic`, with an encoder and an assembler
//! that do no I/O. `dialect` has each vendor's habits, and `routing` says which upstream serves a model's name.
//!
//! The small models that embed, rerank and judge are optional, and each is one `endpoint`, perhaps of another server.

mod anthropic;
mod attempt;
mod catalog;
mod chat;
mod connection;
mod decoder;
mod dialect;
mod driver;
mod embeddings;
mod endpoint;
mod error;
mod health;
mod history;
mod judge;
mod llama_cpp;
mod markup;
mod model;
mod ollama;
mod optional;
mod protocol;
mod rerank;
mod responses;
mod retry;
mod routing;

pub use self::connection::Settings;
#[cfg(any(test, feature = "probes"))]
pub use self::decoder::Decoder;
pub use self::dialect::Dialect;
#[cfg(any(test, feature = "probes"))]
pub use self::dialect::GENERIC;
pub use self::driver::{Upstream, UpstreamModel};
pub use self::embeddings::HttpEmbedder;
pub use self::endpoint::EndpointSettings;
pub use self::judge::{ChatJudge, Classifier};
pub use self::model::{Choice, Delta, DeltaSink, Finish, JsonFormat, Model, ModelInput, ModelReply, Sampling};
pub use self::ollama::SMALL_WINDOW;
pub use self::protocol::ProtocolName;
pub use self::rerank::HttpReranker;
pub use self::routing::{ModelSettings, Prices, Router, RoutingSettings};
