//! Where a base's pages come from.

mod aem;
mod aem_address;
mod folder;
mod query_index;
mod remote;
mod settings;
mod site;
pub mod sitemap;
mod store;

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

pub use aem_address::{AemSite, AemTemplate};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::settings::{Location, SourceSettings};
pub use self::store::{StoreFile, StoreReader, StoreSource};
use crate::document::Document;
use crate::net::Net;
use crate::util::isolate::Workers;

/// Errors complete the sentence "… could not be read: ".
#[async_trait]
pub trait Source: Send + Sync {
    /// The pages that are known without reading any.
    async fn catalog(&self, max_pages: usize) -> Result<Catalog, String>;

    /// `known` is the version that the caller has.
    async fn read(&self, path: &str, catalog: &Catalog, known: Option<&Version>) -> Result<Read, String>;

    /// The paths to try, best first, for one that a model wrote.
    fn spellings(&self, path: &str) -> Vec<String>;

    /// Where a reader finds the page.
    fn public_url(&self, path: &str, catalog: &Catalog) -> String;

    /// Whether a full URL, as a model wrote it, is at this source.
    fn has_address(&self, url: &Url, catalog: &Catalog) -> bool;

    /// Its catalog has every page with its title, so that it can be listed without a crawl.
    fn lists_all_titles(&self) -> bool {
        false
    }

    /// Its pages link to others that no catalog lists.
    fn is_found_by_links(&self) -> bool {
        false
    }

    /// Paths with the same identity are one page.
    fn identity<'p>(&self, path: &'p str) -> &'p str {
        path
    }
}

#[derive(Debug, Default)]
pub struct Catalog {
    pub pages: BTreeMap<String, Listed>,
    /// The page that leads to the others. Its links are followed even if it is not to be indexed.
    pub entrance: Option<String>,
    /// Some of it could not be read, so a page that it lacks may still exist.
    pub incomplete: bool,
    /// What the site's URLs have in front of a page's path.
    pub root_path: String,
    /// Files that are not read, with the reason.
    pub skipped: BTreeMap<String, String>,
    /// The Markdown of the AEM fragments that were read, which many pages share.
    fragments: Mutex<HashMap<String, Option<String>>>,
}

impl Catalog {
    /// A page's own title, or else the one that it is listed with, or else its path.
    pub fn title_of(&self, document: &Document, path: &str) -> String {
        let listed = self.pages.get(path).map(|listed| listed.title.as_str());
        [Some(document.title.as_str()), listed]
            .into_iter()
            .flatten()
            .find(|title| !title.is_empty())
            .unwrap_or(path)
            .to_owned()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Listed {
    pub title: String,
    pub public_url: Option<String>,
    /// The path of its Markdown twin.
    pub markdown: Option<String>,
}

pub enum Read {
    Page(Box<Page>),
    Unchanged,
    Moved(String),
    /// It needs a login that we lack, and how the site said so.
    Closed(String),
    /// It is there, but is not to be read, and why.
    Skipped(String),
    /// There is no such page, or it has no text.
    Missing,
}

pub struct Page {
    pub document: Document,
    pub version: Version,
    /// The paths of the base's pages that it links to.
    pub links: Vec<String>,
    /// It is a script or the like, which can be read but is not indexed.
    pub is_asset: bool,
}

impl Read {
    fn page(document: Document, version: Version) -> Self {
        Self::Page(Box::new(Page { document, version, links: Vec::new(), is_asset: false }))
    }
}

/// Sites spell their own address with either scheme, and with or without `www`.
fn is_same_site(one: &Url, other: &Url) -> bool {
    let [one, other] = [one, other].map(|url| {
        let is_web = matches!(url.scheme(), "http" | "https");
        (
            if is_web { "" } else { url.scheme() },
            url.host_str().map(|host| host.trim_start_matches("www.").to_lowercase()),
            url.port(),
        )
    });
    one == other
}

/// What a conditional request needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<String>,
}

/// `base_name` is part of the URLs of a folder's pages.
pub fn open(base_name: &str, settings: &SourceSettings, net: &Net, workers: &Workers) -> Box<dyn Source> {
    let remote = |url, scheme| remote::Remote::new(net.clone(), workers.clone(), url, scheme, settings.token.as_ref());
    match &settings.location {
        Location::Aem(root) => Box::new(aem::Aem { root: root.clone(), remote: remote(root, "token") }),
        Location::Site(url) => Box::new(site::Site::new(url.clone(), remote(url, "Bearer"))),
        Location::Store(store) => Box::new(store.clone()),
        Location::Folder(root) => Box::new(folder::Folder::new(root.clone(), base_name, settings, workers.clone())),
    }
}
