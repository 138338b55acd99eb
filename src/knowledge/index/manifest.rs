//! What an index holds, page by page. It is saved after each commit of the index.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::document::Chunking;
use crate::knowledge::path;

use crate::knowledge::sources::Version;
use crate::knowledge::template::Template;
use crate::transcript::UploadedFile;
use crate::util::ids::fingerprint;
use crate::util::text;

/// Raised when the same page would be indexed differently. An index of another format is rebuilt.
pub const FORMAT: u32 = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// Which state of the database it has, for a source that is kept there.
    #[serde(default)]
    pub edition: Option<i64>,
    pub pages: BTreeMap<String, Indexed>,
    /// How many pages each language has.
    pub languages: BTreeMap<String, usize>,
    /// The digests of the paths whose pages name another as their main version.
    pub copies: BTreeSet<u64>,
    pub template: Template,
    /// When the last whole crawl ended, in Unix milliseconds.
    pub crawled_at: Option<i64>,
    /// Since when crawls have found so much gone that they were not believed, in Unix milliseconds.
    #[serde(default)]
    pub loss_seen_at: Option<i64>,
    /// Linked pages that could not be had. Their links are not seen again while nothing changes.
    pub unreached: Vec<String>,
    /// What the last crawl did not index. A page that failed may still be in `pages`, as it was before.
    pub unread: BTreeMap<String, Unread>,
    /// The crawl stopped at a limit.
    pub capped: bool,
    /// What the site's URLs have in front of a page's path.
    pub root_path: String,
    pub passages: u64,
    /// The operator's rules that no crawl has met a path for.
    pub unmatched_rules: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Indexed {
    pub title: String,
    pub url: String,
    pub version: Version,
    /// Of its text, for sites that answer every conditional request in full.
    pub digest: u64,
    pub passages: u64,
    pub bytes: u64,
    pub language: String,
    /// The address that it names as that of its main version.
    pub canonical: Option<String>,
    /// Only its start was indexed.
    #[serde(default)]
    pub is_cut: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upload: Option<Arc<Upload>>,
}

/// Each value is a string, a number or a boolean.
pub type Attributes = serde_json::Map<String, serde_json::Value>;

/// A file as its owner has put it into a store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upload {
    pub id: String,
    pub name: String,
    pub attributes: Attributes,
    pub chunking: Option<Chunking>,
}

impl Upload {
    pub fn title_for(name: &str) -> String {
        text::one_line(name, 200)
    }

    pub fn at_page(&self, page: Option<u32>) -> Arc<UploadedFile> {
        let Self { id, name, attributes, .. } = self.clone();
        Arc::new(UploadedFile { id, name, attributes, page })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unread {
    /// It should have been read. Otherwise it was left out on purpose.
    pub is_failure: bool,
    /// It completes "… was not read: ".
    pub reason: String,
}

impl Manifest {
    /// Whether the source has a file at this path, read or not.
    pub fn has_path(&self, path: &str) -> bool {
        self.pages.contains_key(path) || self.unread.contains_key(path)
    }

    /// A path prefix as a model wrote it, which may start with the site's own path, as a prefix of the pages' paths.
    pub fn resolve_prefix(&self, written: &str) -> Result<String, String> {
        let prefix = path::of_link(written).ok_or("the prefix leads out of the knowledge base")?;
        let has_pages = || self.pages.range(prefix.clone()..).next().is_some_and(|(path, _)| path.starts_with(&prefix));
        Ok(path::below(&prefix, &self.root_path).filter(|_| !has_pages()).unwrap_or(&prefix).to_owned())
    }

    pub fn failures(&self) -> usize {
        self.unread.values().filter(|unread| unread.is_failure).count()
    }

    /// Works out what follows from the pages.
    pub fn update_totals(&mut self) {
        self.passages = self.pages.values().map(|page| page.passages).sum();
        self.languages.clear();
        for page in self.pages.values() {
            *self.languages.entry(page.language.clone()).or_default() += 1;
        }
        let by_name: HashMap<_, _> = self.pages.iter().map(|(path, page)| (path::bare(path), page)).collect();
        let is_copy = |(path, page): &(&String, &Indexed)| page.is_copy(path::bare(path), &by_name).unwrap_or(false);
        self.copies = self.pages.iter().filter(is_copy).map(|(path, _)| fingerprint(path)).collect();
    }
}

impl Indexed {
    /// What a filter sees of it. A crawled page has its `url`, `title` and `path`.
    pub fn attribute(&self, path: &str, key: &str) -> Option<serde_json::Value> {
        match (&self.upload, key) {
            (Some(upload), _) => upload.attributes.get(key).cloned(),
            (None, "url") => Some(self.url.as_str().into()),
            (None, "title") => Some(self.title.as_str().into()),
            (None, "path") => Some(path.into()),
            (None, _) => None,
        }
    }

    fn is_copy(&self, name: &str, by_name: &HashMap<&str, &Self>) -> Option<bool> {
        let address = self.canonical.as_ref()?;
        let query = address.split('#').next()?.split_once('?').map(|(_, query)| query);
        let named = path::with_query(path::bare(&path::of_link(address)?), query)?;
        // The address is that of the published site, which may have more in front of its pages' paths.
        let mut endings = named.match_indices('/').map(|(at, _)| &named[at..]);
        let (main_name, main) = endings.find_map(|ending| by_name.get_key_value(ending))?;
        // Some sites name one page for all of theirs.
        let is_version = main.title == self.title || main_name.rsplit('/').next() == name.rsplit('/').next();
        Some(*main_name != name && is_version)
    }
}

/// What a page is known by in its base: its path, or its URL if one of the sources before its own has that path too.
pub fn name_of<'p>(mut earlier: impl Iterator<Item = &'p Manifest>, path: &'p str, page: &'p Indexed) -> &'p str {
    if page.upload.is_none() && earlier.any(|other| other.has_path(path)) { &page.url } else { path }
}
