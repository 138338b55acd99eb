//! Where one source is, and which of its pages count.

use std::path::PathBuf;

use secrecy::SecretString;
use url::Url;

#[derive(Clone, Debug)]
pub struct SourceSettings {
    pub location: Location,
    /// Sent to the site's own origin only.
    pub token: Option<SecretString>,
    /// Where readers find a folder's pages.
    pub public_url: Option<Url>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Location {
    Aem(Url),
    Site(Url),
    Folder(PathBuf),
    Store(super::StoreSource),
}

impl SourceSettings {
    pub fn new(location: Location) -> Self {
        Self { location, token: None, public_url: None, include: Vec::new(), exclude: Vec::new() }
    }
}

/// For the operator, since it can name a folder.
impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Aem(url) | Self::Site(url) => out.write_str(&crate::net::without_secrets(url)),
            Self::Folder(path) => path.display().fmt(out),
            Self::Store(_) => out.write_str("a vector store"),
        }
    }
}
