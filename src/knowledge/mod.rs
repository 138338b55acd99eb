//! Knowledge bases: sites, folders and callers' stores of files that can be listed, read and searched.
//!
//! A `Base` is a list of `sources`, each with an index of its own. `crawl` reads a source's pages into its `index`,
//! `refresh` decides when, and `search` ranks the passages of several indexes as if they were one. With an
//! embedder or a reranker, `meaning` helps it.
//!
//! An index is only a cache. It can `follow` what another replica has crawled into the `archive`, and that of one
//! of the `stores` follows the files that the database lists for it.

mod archive;
mod base;
mod crawl;
mod follow;
mod index;
mod indexed_source;
mod library;
mod listing;
mod lookup;
mod meaning;
pub mod path;
mod refresh;
mod scope;
mod search;
mod settings;
mod site_cache;
mod sources;
mod status;
mod stores;
mod template;

pub use self::archive::{Archive, Edition, Lease, SiteLimits};
pub use self::base::Base;
pub use self::index::{Attributes, Upload, contents_of_upload};
pub use self::indexed_source::LivePage;
pub use self::library::{BaseChoice, Database, Library};
pub use self::listing::{PageList, PagesUnder};
pub use self::meaning::{
    Embedder, EmbeddingSettings, Embeddings, Reranker, Reranking, SearchModels, Vector, VectorStore,
};

pub use self::search::{Comparison, Filter, Hit, SearchOptions};
pub use self::settings::{BaseSettings, DEFAULT_NAME, Settings};
#[cfg(any(test, feature = "probes"))]
pub use self::sources::sitemap::parse as parse_sitemap;
pub use self::sources::{AemSite, AemTemplate, Location, SourceSettings, StoreFile, StoreReader};
pub use self::status::{File, RefreshRequest, Status, VectorProgress};
