//! OpenAI's files and vector stores. `request` and `search` read bodies, `objects` writes a caller's own files and
//! stores, and `named` gives the operator's knowledge bases the same `shapes`.

pub mod named;
mod objects;
mod request;
mod search;
pub mod shapes;

pub use self::objects::{batch, file, list, member, member_text, store};
pub use self::request::{attributes, batch_files, cursor, new_member, new_store, state_filter, store_edit};
pub use self::search::{Search, origin, search_options};
