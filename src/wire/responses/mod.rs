//! OpenAI's Responses API. `request` parses a body, and `writer` turns a run into events and a Response.

mod compacted;
mod conversation;
mod custom_tool;
mod event;
mod item;
mod native_tools;
mod output;
mod records;
mod recovery;
mod request;
mod response;
pub mod socket;
mod writer;

pub use self::compacted::{CompactedResponse, CompactionWriter, InputTokens};
pub use self::conversation::ConversationObject;
pub use self::event::ResponseEvent;
pub use self::recovery::{end_abandoned_run, end_unreadable_stream, is_terminal_event};
pub use self::request::{ResponseOptions, input_items, metadata, parse, parse_prompt};
pub use self::response::Response;
pub use self::writer::ResponseWriter;
