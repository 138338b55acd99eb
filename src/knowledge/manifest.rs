//! What an index holds, page by page. It is saved after each commit of the index.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::sources::Version;

/// Raised when the same page would be indexed differently. An index of another format is rebuilt.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub pages: BTreeMap<String, Indexed>,
    /// The languages that queries are stemmed in.
    pub languages: BTreeSet<String>,
    /// When the last whole crawl ended, in Unix milliseconds.
    pub crawled_at: Option<i64>,
    /// Linked pages that could not be had. Their links are not seen again while nothing changes.
    pub unreached: Vec<String>,
    /// How many pages the last crawl could not read.
    pub failed: usize,
    /// The crawl stopped at a limit.
    pub capped: bool,
    /// What the site's URLs have in front of a page's path.
    pub root_path: String,
    pub passages: u64,
    /// The operator's rules that no crawl has met a path for.
    pub unmatched_rules: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Indexed {
    pub title: String,
    pub url: String,
    pub version: Version,
    /// Of its text, for sites that answer every conditional request in full.
    pub digest: u64,
    pub passages: u64,
    pub bytes: u64,
}
