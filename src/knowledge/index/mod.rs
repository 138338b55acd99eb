//! One source's full-text index, and the manifest of its pages. Both are caches, which a crawl can rebuild.

mod analysis;
mod contents;
mod entries;
mod manifest;
mod open;
mod schema;
pub mod storage;
mod updater;

pub use self::analysis::analyse;
pub use self::contents::{Contents, text_for_models};
pub use self::entries::{NewPage, contents_of_upload};
pub use self::manifest::{Attributes, FORMAT, Indexed, Manifest, Unread, Upload, name_of};
pub use self::open::Index;
pub use self::schema::Fields;
pub use self::updater::IndexUpdater;
