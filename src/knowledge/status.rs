//! What a base holds, what it lacks, and how its crawls stand.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::index::{Indexed, Manifest, Unread, name_of};

use super::meaning::SearchModels;
use super::path;

/// The operator wants a crawl now, however young the index is.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct RefreshRequest {
    /// What it finds is believed, even if it looks like an outage.
    pub accepts_loss: bool,
}

#[derive(Clone, Default)]
pub struct SourceStatus {
    /// What its index held at the last commit.
    pub manifest: Arc<Manifest>,
    pub crawling: bool,
    /// These two count the pages of the crawl under way.
    pub pages_read: usize,
    pub pages_found: usize,
    /// Why the last crawl failed.
    pub fault: Option<String>,
    pub started_at: Option<Instant>,
    pub ended_at: Option<Instant>,
    /// The source is to be checked for changes, however young its index is.
    pub needs_check: bool,
    /// A refresh that was asked for, and has not started.
    pub request: Option<RefreshRequest>,
    /// For a folder, the last request that the database was seen to have, once it has been asked.
    pub relayed_request: Option<Option<i64>>,
    /// The crawl under way was asked for.
    pub is_requested: bool,
    /// It goes up whenever the index's passages change.
    pub revision: u64,
    pub revised_at: Option<Instant>,
    pub vectors: VectorStatus,
}

#[derive(Clone, Default)]
pub struct VectorStatus {
    /// The revision of the index whose passages all have theirs.
    pub revision: Option<u64>,
    /// The id of the space that they are in.
    pub space: Option<i64>,
    pub is_filling: bool,
    /// These three count distinct passages.
    pub wanted: usize,
    pub stored: usize,
    pub refused: usize,
    /// Why the last fill failed, and when.
    pub fault: Option<String>,
    pub failed_at: Option<Instant>,
    /// When they were last all loaded from the database.
    pub loaded_at: Option<Instant>,
}

/// How far the embedding of a base's passages has come.
pub struct VectorProgress {
    pub wanted: usize,
    pub stored: usize,
    /// The embedder would not take these.
    pub refused: usize,
    /// More are on their way.
    pub is_pending: bool,
}

impl SourceStatus {
    pub fn take_up(&mut self, manifest: Arc<Manifest>, has_other_passages: bool) {
        self.manifest = manifest;
        if has_other_passages {
            (self.revision, self.revised_at) = (self.revision + 1, Some(Instant::now()));
        }
    }

    /// Gives the request that the crawl answers, if there is one.
    pub fn begin_crawl(&mut self) -> Option<RefreshRequest> {
        (self.crawling, self.pages_read, self.pages_found) = (true, 0, 0);
        (self.started_at, self.needs_check, self.is_requested) = (Some(Instant::now()), false, self.request.is_some());
        self.request.take()
    }

    pub fn awaits_vectors(&self) -> bool {
        self.vectors.fault.is_none() && self.vectors.revision != Some(self.revision)
    }

    /// The time since the last whole crawl.
    pub fn age(&self) -> Option<Duration> {
        self.manifest.crawled_at.map(|at| Duration::from_millis(jiff::Timestamp::now().as_millisecond().abs_diff(at)))
    }

    /// What a search cannot have seen.
    pub fn shortfall(&self) -> Option<String> {
        let (pages, failed) = (self.manifest.pages.len(), self.manifest.failures());
        if let Some(fault) = self.fault.as_ref().filter(|_| pages == 0 && !self.crawling) {
            return Some(missing_source(fault));
        }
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

/// The status of all of a base's sources together.
pub struct Status {
    pub(super) sources: Vec<SourceStatus>,
    pub(super) models: SearchModels,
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
    fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.sources.iter().map(|source| &*source.manifest)
    }

    pub fn pages(&self) -> usize {
        self.manifests().map(|manifest| manifest.pages.len()).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.manifests().flat_map(|manifest| manifest.pages.values()).map(|page| page.bytes).sum()
    }

    pub fn is_crawling(&self) -> bool {
        self.sources.iter().any(|source| source.crawling)
    }

    pub fn is_refresh_pending(&self) -> bool {
        self.sources.iter().any(|source| source.request.is_some() || source.crawling && source.is_requested)
    }

    /// Whether a source's first crawl has yet to end, well or badly.
    pub fn is_starting(&self) -> bool {
        self.sources.iter().any(|source| source.manifest.crawled_at.is_none() && source.fault.is_none())
    }

    /// Whether no source has ever been read whole, and all have failed.
    pub fn has_failed(&self) -> bool {
        let is_lacking = |manifest: &Manifest| manifest.crawled_at.is_none() || manifest.pages.is_empty();
        self.sources.iter().all(|source| source.fault.is_some() && is_lacking(&source.manifest))
    }

    /// How many pages the crawls under way have read.
    pub fn pages_read(&self) -> usize {
        self.sources.iter().map(|source| source.pages_read).sum()
    }

    /// How many pages they know of so far.
    pub fn pages_found(&self) -> usize {
        self.sources.iter().map(|source| source.pages_found).sum()
    }

    /// Why the last crawl of a source failed.
    pub fn fault(&self) -> Option<&str> {
        self.sources.iter().find_map(|source| source.fault.as_deref())
    }

    /// `None` if there is no embedder.
    pub fn vectors(&self) -> Option<VectorProgress> {
        let is_stalled = self.models.embeddings.as_ref()?.stall().is_some();
        let sum = |count: fn(&VectorStatus) -> usize| self.sources.iter().map(|source| count(&source.vectors)).sum();
        Some(VectorProgress {
            wanted: sum(|vectors| vectors.wanted),
            stored: sum(|vectors| vectors.stored),
            refused: sum(|vectors| vectors.refused),
            is_pending: !is_stalled && self.sources.iter().any(SourceStatus::awaits_vectors),
        })
    }

    /// Why passages lack their vectors, or why the last search did without a model. It is a sentence for the operator.
    pub fn model_fault(&self) -> Option<String> {
        let stall = || {
            self.models.embeddings.as_ref()?.stall().filter(|_| self.sources.iter().any(SourceStatus::awaits_vectors))
        };
        let of_fill = self.sources.iter().find_map(|source| source.vectors.fault.as_deref());
        of_fill.or_else(stall).map(str::to_owned).or_else(|| self.models.fault())
    }

    /// When the oldest index was last crawled whole, in Unix seconds. `None` if one never was.
    pub fn crawled_at(&self) -> Option<i64> {
        self.manifests().map(|manifest| manifest.crawled_at).min().flatten().map(|milliseconds| milliseconds / 1000)
    }

    /// `prefix` is as a model wrote it.
    pub fn has_pages_under(&self, prefix: &str) -> bool {
        self.manifests().any(|manifest| {
            manifest
                .resolve_prefix(prefix)
                .is_ok_and(|prefix| manifest.pages.keys().any(|path| path::below(path, &prefix).is_some()))
        })
    }

    /// For each source, the files that were read and then the others.
    pub fn files(&self) -> impl Iterator<Item = File<'_>> {
        self.manifests().enumerate().flat_map(move |(at, Manifest { pages, unread, .. })| {
            let paths = pages.keys().filter(|path| !unread.contains_key(*path)).chain(unread.keys());
            paths.filter_map(move |path| {
                let (indexed, mut earlier) = (pages.get(path), self.manifests().take(at));
                let name = match indexed {
                    Some(page) => name_of(earlier, path, page),
                    // It has no URL to be told apart by.
                    None if earlier.any(|other| other.has_path(path)) => return None,
                    None => path,
                };
                Some(File { path: name, indexed, unread: unread.get(path) })
            })
        })
    }

    /// The `include` and `exclude` rules that have matched no path.
    pub fn unmatched_rules(&self) -> Vec<&String> {
        self.manifests().flat_map(|manifest| &manifest.unmatched_rules).collect()
    }

    /// What a search cannot have seen, in sentences for the model or the user.
    pub fn shortfall(&self) -> Option<String> {
        self.sources.iter().filter_map(SourceStatus::shortfall).reduce(|notes, next| format!("{notes} {next}"))
    }
}

pub fn missing_source(fault: &str) -> String {
    format!("One of the sources could not be read: {fault}.")
}

fn in_words(age: Duration) -> String {
    let units = [(86_400, "days"), (3600, "hours"), (60, "minutes")];
    let (seconds, unit) = units.into_iter().find(|(seconds, _)| age.as_secs() >= 2 * seconds).unwrap_or((1, "seconds"));
    format!("{} {unit}", age.as_secs() / seconds)
}
