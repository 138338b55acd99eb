//! What a base holds, what it lacks, and how its crawl stands.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::base::within_root;
use super::manifest::{Indexed, Manifest, Unread};
use super::path;

#[derive(Clone, Default)]
pub struct Status {
    pub(super) manifest: Arc<Manifest>,
    pub crawling: bool,
    /// Of the crawl under way.
    pub pages_read: usize,
    pub pages_found: usize,
    /// Why the last crawl failed.
    pub fault: Option<String>,
    pub(super) started_at: Option<Instant>,
    pub(super) ended_at: Option<Instant>,
    /// However young the index is, it is to be checked for changes.
    pub(super) needs_check: bool,
}

/// A page or a file that the last crawl met.
pub struct File<'s> {
    pub path: &'s str,
    /// What the index has of it.
    pub indexed: Option<&'s Indexed>,
    /// Why the crawl did not index it.
    pub unread: Option<&'s Unread>,
}

impl Status {
    pub fn pages(&self) -> usize {
        self.manifest.pages.len()
    }

    pub(super) fn has_pages_under(&self, written: &str) -> bool {
        let prefix = within_root(written, &self.manifest);
        prefix.is_ok_and(|prefix| self.manifest.pages.keys().any(|path| path::below(path, &prefix).is_some()))
    }

    /// Those that were read, and then the others.
    pub fn files(&self) -> impl Iterator<Item = File<'_>> {
        let Manifest { pages, unread, .. } = &*self.manifest;
        let paths = pages.keys().filter(|path| !unread.contains_key(*path)).chain(unread.keys());
        paths.map(|path| File { path, indexed: pages.get(path), unread: unread.get(path) })
    }

    pub fn bytes(&self) -> u64 {
        self.manifest.pages.values().map(|page| page.bytes).sum()
    }

    /// When the last whole crawl ended, in Unix seconds.
    pub fn crawled_at(&self) -> Option<i64> {
        self.manifest.crawled_at.map(|milliseconds| milliseconds / 1000)
    }

    pub(super) fn age(&self) -> Option<Duration> {
        self.manifest.crawled_at.map(|at| Duration::from_millis(jiff::Timestamp::now().as_millisecond().abs_diff(at)))
    }

    /// The `include` and `exclude` rules that have matched no path.
    pub fn unmatched_rules(&self) -> &[String] {
        &self.manifest.unmatched_rules
    }

    /// What a search cannot have seen.
    pub fn shortfall(&self) -> Option<String> {
        let (pages, failed) = (self.pages(), self.manifest.failures());
        let Some(age) = self.age() else {
            return Some(format!(
                "Indexing is under way: this covers {pages} of the {} pages found so far.",
                self.pages_found.max(pages)
            ));
        };
        let check = if self.crawling { Some("is still under way") } else { self.fault.as_ref().map(|_| "failed") };
        let notes = [
            check.map(|check| {
                format!("This text is {} old, and may have changed: the check for changes {check}.", in_words(age))
            }),
            self.manifest
                .capped
                .then(|| format!("The site is larger than the limit: this covers its first {pages} pages.")),
            (failed > 0).then(|| format!("{failed} of the pages could not be read at the last visit.")),
        ];
        notes.into_iter().flatten().reduce(|notes, next| format!("{notes} {next}"))
    }
}

fn in_words(age: Duration) -> String {
    let units = [(86_400, "days"), (3600, "hours"), (60, "minutes")];
    let (seconds, unit) = units.into_iter().find(|(seconds, _)| age.as_secs() >= 2 * seconds).unwrap_or((1, "seconds"));
    format!("{} {unit}", age.as_secs() / seconds)
}
