//! The Responses wire: a request in, events and a Response out. No I/O.

mod error;
mod field;
mod item;
mod list;
mod replay;
mod request;
mod writer;

pub use error::envelope;
pub use field::{Field, parse_json};
pub use item::{attributes, file_id};
pub use list::{List, Paging, list};
pub use replay::{break_off, frames_from, give_up, has_terminal_event};
pub use request::{Input, InputItem, Piece, Request, metadata, shared};
pub use writer::{AGENT, Facts, Fold, RUNTIME, Writer};
