//! The APIs that clients speak: `responses` and `chat`, over shared input types.
//!
//! A wire parses a JSON body into a `Request`, and its `WireWriter` turns the run's events into typed events and a
//! final JSON object. `stores` has the shapes of files and vector stores. Nothing here does I/O.

pub mod chat;
mod content;
mod error;
mod feedback;
mod field;
mod fx;
mod input;
mod list;
mod objects;
mod options;
mod query;
mod request;
pub mod responses;
mod sampling;
mod schema;
pub mod sse;
pub mod stores;
mod writer;

pub use self::error::ErrorBody;
pub use self::feedback::FeedbackObject;
pub use self::field::{Field, check_values, parse_json};
pub use self::fx::{AGENT, RUNTIME};
pub use self::input::{File, FileSource, InputItem, InputPart, ItemKind, Listing, TurnInput, UploadedImage};
pub use self::list::{List, Paging, list};
pub use self::objects::{Deleted, Health, Model, ModelList, Readiness};
pub use self::query::QueryFields;
pub use self::request::{Delivery, FileSearch, Request, RunRequest, ToolChoice, ToolName};
pub use self::writer::{ResponseHead, Seal, StreamEvent, WireWriter};
