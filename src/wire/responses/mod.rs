//! OpenAI's Responses API. `request` parses a body, and `writer` turns a run into events and a Response.

mod conversation;
mod custom_tool;
mod event;
mod item;
mod output;
mod records;
mod recovery;
mod request;
mod response;
mod writer;

pub use self::conversation::ConversationObject;
pub use self::event::ResponseEvent;
pub use self::recovery::{end_abandoned_run, end_unreadable_stream, is_terminal_event};
pub use self::request::{ResponseOptions, input_items, metadata, parse};
pub use self::writer::ResponseWriter;
