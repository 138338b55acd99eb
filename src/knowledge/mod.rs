//! Knowledge bases: a site or a folder that can be listed, read and searched.

mod analysis;
mod base;
mod crawl;
mod freshness;
mod index;
mod library;
mod manifest;
mod path;
mod query;
mod ranking;
mod scope;
mod sources;
mod status;
mod storage;
mod template;
mod tools;

use std::path::PathBuf;
use std::time::Duration;

pub use base::Base;
pub use library::{Binding, Library};
pub use ranking::Hit;
use secrecy::SecretString;
#[cfg(any(test, feature = "probes"))]
pub use sources::sitemap::parse as parse_sitemap;
pub use sources::{AemSite, AemTemplate};
pub use status::{File, Status};
pub use tools::{SEARCH_TOOL, TOOL_NAMES, tools};
use url::Url;

/// The name of the base that is bound to every request.
pub const DEFAULT_NAME: &str = "default";

#[derive(Clone, Debug)]
pub struct Settings {
    pub named: Vec<BaseSettings>,
    pub aem_origin: AemTemplate,
    /// Where indexes are kept. Without it they live in memory.
    pub folder: Option<PathBuf>,
    pub refresh: Duration,
    pub max_pages: usize,
    /// These two bound the sites that callers bind by their headers.
    pub max_sites: usize,
    pub max_disk_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct BaseSettings {
    pub name: String,
    pub location: Location,
    /// Sent to the site's own origin only.
    pub token: Option<SecretString>,
    /// Where readers find a folder's pages.
    pub public_url: Option<Url>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    Aem(Url),
    Site(Url),
    Folder(PathBuf),
}

impl BaseSettings {
    pub fn new(name: &str, location: Location) -> Self {
        Self {
            name: name.to_owned(),
            location,
            token: None,
            public_url: None,
            include: Vec::new(),
            exclude: Vec::new(),
        }
    }
}
