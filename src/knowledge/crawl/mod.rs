//! Reads a source's pages, follows their links, and brings its index up to date.

mod outage;
mod variants;
mod visit;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use self::variants::Variants;
use self::visit::{Reading, Visit};
use super::archive::Publisher;
use super::index::Index;
use super::indexed_source::IndexedSource;
use super::path;
use super::scope::Standing;
use super::sources::{Catalog, Read};
use super::status::RefreshRequest;
use super::template::{Sample, Template};
use crate::knowledge::index::{IndexUpdater, Indexed, Manifest, Unread};
use crate::util::isolate::blocking;

const PAGES_AT_ONCE: usize = 8;
/// A first crawl shows what it has at these intervals, which double.
const FIRST_COMMIT: Duration = Duration::from_millis(1500);
/// How long the first pages wait for others to be compared with, before they are indexed.
const SAMPLE_TIME: Duration = Duration::from_secs(1);
const MAX_WAITING_BYTES: usize = 16 << 20;
const MAX_TEXT_BYTES: u64 = 1 << 30;
const MAX_UNREACHED: usize = 1000;
/// After this many failures in a row, the site is taken to be down.
const MAX_FAILURES: usize = 50;

/// Crawls once. With a `publisher`, the pages go to the database too.
pub async fn run(
    target: &IndexedSource,
    index: Arc<Index>,
    publisher: Option<&Publisher>,
    request: RefreshRequest,
) -> Result<(), String> {
    let updater = Arc::new(IndexUpdater::new(index));
    let _permit = target.group.crawl_slots.acquire().await;
    // A catalog that a tool call has only just read is as good as new, unless the site has said that it changed.
    let max_age = if target.status().is_requested { Duration::ZERO } else { Duration::from_millis(500) };
    let catalog = target.catalog(max_age).await?;
    let outcome = Crawl::new(target, updater.clone(), &catalog, publisher).run(request).await;
    if outcome.is_err() {
        let _ = tokio::task::spawn_blocking(move || updater.discard()).await;
    }
    outcome
}

enum Done {
    Visited(String, Visit),
    Indexed(String, Result<Indexed, String>),
}

struct Crawl<'c> {
    target: &'c IndexedSource,
    catalog: &'c Catalog,
    updater: Arc<IndexUpdater>,
    publisher: Option<&'c Publisher>,
    manifest: Manifest,
    is_first: bool,
    queue: VecDeque<String>,
    /// Paths with a query wait for all others, so that they can be told from the pages that they repeat.
    variant_queue: VecDeque<String>,
    queued: HashSet<String>,
    variants: Variants,
    /// Read, and not yet indexed.
    waiting: VecDeque<(String, Box<Reading>)>,
    sample: Sample,
    template: Arc<Template>,
    /// The pages that stay in the index.
    kept: HashSet<String>,
    visits: usize,
    reached: usize,
    failures_in_a_row: usize,
    text_bytes: u64,
}

impl<'c> Crawl<'c> {
    fn new(
        target: &'c IndexedSource,
        updater: Arc<IndexUpdater>,
        catalog: &'c Catalog,
        publisher: Option<&'c Publisher>,
    ) -> Self {
        let skipped =
            |(path, reason): (&String, &String)| (path.clone(), Unread { is_failure: false, reason: reason.clone() });
        let manifest = Manifest {
            unread: catalog.skipped.iter().map(skipped).collect(),
            capped: false,
            loss_seen_at: None,
            root_path: catalog.root_path.clone(),
            ..Manifest::clone(&target.status().manifest)
        };
        Self {
            target,
            catalog,
            updater,
            publisher,
            is_first: manifest.crawled_at.is_none(),
            template: Arc::new(manifest.template.clone()),
            manifest,
            queue: VecDeque::new(),
            variant_queue: VecDeque::new(),
            queued: HashSet::new(),
            variants: Variants::default(),
            waiting: VecDeque::new(),
            sample: Sample::default(),
            kept: HashSet::new(),
            visits: 0,
            reached: 0,
            failures_in_a_row: 0,
            text_bytes: 0,
        }
    }

    async fn run(mut self, request: RefreshRequest) -> Result<(), String> {
        self.enqueue_known().await?;
        self.visit_all().await?;
        // A site that is down, or was deployed empty, keeps its last good index.
        if self.reached == 0 && !self.queued.is_empty() {
            return Err(self.give_up());
        }
        let gone: Vec<_> = self.manifest.pages.extract_if(.., |path, _| !self.kept.contains(path)).collect();
        if !self.is_first && !request.accepts_loss {
            outage::judge(self.target, &self.updater, &mut self.manifest).await?;
        }
        let updater = self.updater.clone();
        blocking(move || gone.iter().try_for_each(|(path, _)| updater.remove(path))).await?;
        self.report_rules();
        self.report_cut_pages();
        self.manifest.template = Template::clone(&self.template);
        self.manifest.template.retain_kept_by(|path| self.kept.contains(path));
        self.manifest.crawled_at = Some(jiff::Timestamp::now().as_millisecond());
        self.commit(true).await?;
        if self.manifest.pages.is_empty() {
            Err("it has no Markdown, text, HTML, PDF or office files, or include, exclude and .gitignore leave none"
                .into())
        } else {
            Ok(())
        }
    }

    async fn enqueue_known(&mut self) -> Result<(), String> {
        let (target, catalog) = (self.target, self.catalog);
        let mut paths: Vec<_> = catalog.pages.keys().cloned().collect();
        if let Some(entrance) = catalog.entrance.as_ref().filter(|path| !catalog.pages.contains_key(*path))
            && let Read::Page(page) = target.source.read(entrance, catalog, None).await?
        {
            paths.extend(page.links);
            paths.extend(target.scope.entrances());
        }
        if target.source.is_found_by_links() || catalog.incomplete {
            paths.extend(self.manifest.pages.keys().cloned());
        }
        paths.append(&mut self.manifest.unreached);
        self.enqueue(paths);
        Ok(())
    }

    async fn visit_all(&mut self) -> Result<(), String> {
        let mut tasks = FuturesUnordered::new();
        let (mut interval, mut next_commit) = (FIRST_COMMIT, Instant::now() + FIRST_COMMIT);
        let sample_ends = Instant::now() + SAMPLE_TIME;
        loop {
            let waiting_bytes: usize = self.waiting.iter().map(|(_, read)| read.page.document.weight()).sum();
            let has_room = self.waiting.len() < 4 * PAGES_AT_ONCE && waiting_bytes < MAX_WAITING_BYTES;
            let is_sampling = !self.sample.is_full() && has_room && Instant::now() < sample_ends;
            while tasks.len() < PAGES_AT_ONCE {
                let indexing = (!is_sampling).then(|| self.start_indexing()).flatten();
                let task = indexing.or_else(|| self.start_visit(tasks.is_empty()));
                // With nothing left to read, there is nothing to wait for.
                let Some(task) = task.or_else(|| tasks.is_empty().then(|| self.start_indexing())?) else { break };
                tasks.push(task);
            }
            tokio::select! {
                done = tasks.next() => match done {
                    Some(Done::Visited(path, visit)) => self.record(path, visit)?,
                    Some(Done::Indexed(path, page)) => drop(self.manifest.pages.insert(path, page?)),
                    None => return Ok(()),
                },
                () = tokio::time::sleep_until(sample_ends), if is_sampling => {}
                () = tokio::time::sleep_until(next_commit), if self.is_first => {
                    self.commit(false).await?;
                    interval *= 2;
                    next_commit = Instant::now() + interval;
                }
            }
        }
    }

    fn start_visit(&mut self, is_idle: bool) -> Option<BoxFuture<'c, Done>> {
        if is_idle && self.queue.is_empty() {
            self.queue.append(&mut self.variant_queue);
        }
        let (target, catalog) = (self.target, self.catalog);
        loop {
            let path = self.queue.pop_front()?;
            let known = self.manifest.pages.get(&path);
            let is_admitted = !target.source.is_found_by_links() || self.variants.admit(&path);
            if !is_admitted && known.is_none() && !catalog.pages.contains_key(&path) {
                let reason = "its other queries gave no new words, or are too many".into();
                self.manifest
                    .unread
                    .insert(format!("{}?…", path::without_query(&path)), Unread { is_failure: false, reason });
                continue;
            }
            // A crawl that was cut short has not followed every link, so it must see them again.
            let known = self.known(&path).filter(|_| !self.is_first || !target.source.is_found_by_links());
            return Some(Box::pin(async move {
                let visit = visit::read(target, catalog, &path, known.as_ref()).await;
                Done::Visited(path, visit)
            }));
        }
    }

    /// What the index has of a page, unless the database lacks that and so needs it read again.
    fn known(&self, path: &str) -> Option<Indexed> {
        let is_shared = |page: &&Indexed| self.publisher.is_none_or(|publisher| !publisher.lacks(path, page.digest));
        self.manifest.pages.get(path).filter(is_shared).cloned()
    }

    fn start_indexing(&mut self) -> Option<BoxFuture<'c, Done>> {
        let (path, read) = self.waiting.pop_front()?;
        let (target, updater, template) = (self.target, self.updater.clone(), self.template.clone());
        let (name, known, publisher) = (path.clone(), self.known(&path), self.publisher);
        let wants_json = publisher.is_some();
        Some(Box::pin(async move {
            let index = move || visit::index(&updater, template, &name, *read, known, wants_json);
            let mut indexed =
                target.group.workers.in_thread(index).await.unwrap_or_else(|error| Err(error.to_string()));
            if let (Some(publisher), Ok((page, json))) = (publisher, &mut indexed)
                && let Some(json) = json.take()
            {
                publisher.save_page(&path, page.digest, json).await;
            }
            Done::Indexed(path, indexed.map(|(page, _)| page))
        }))
    }

    /// A refresh does not see the links of unchanged pages, so a rule that has ever matched is not reported.
    fn report_rules(&mut self) {
        let mut unmatched = self.target.scope.unmatched();
        unmatched.retain(|rule| {
            self.is_first || !self.target.source.is_found_by_links() || self.manifest.unmatched_rules.contains(rule)
        });
        for rule in unmatched.iter().filter(|_| self.target.status().ended_at.is_none()) {
            tracing::warn!(base = self.target.base_name, "the rule {rule} matches no page");
        }
        self.manifest.unmatched_rules = unmatched;
    }

    fn enqueue(&mut self, paths: Vec<String>) {
        let (scope, root_path) = (&self.target.scope, &self.catalog.root_path);
        let passes_through = scope.includes_by_glob() && self.target.source.is_found_by_links();
        let is_wanted = |path: &String| match scope.standing(path, root_path) {
            Standing::Covered => true,
            Standing::NotIncluded => passes_through,
            Standing::Excluded => false,
        };
        for path in paths.into_iter().filter(is_wanted) {
            let identity = self.target.source.identity(&path);
            if self.queued.contains(identity) {
                continue;
            }
            if self.queued.len() >= self.target.group.max_pages || self.text_bytes > MAX_TEXT_BYTES {
                self.manifest.capped = true;
                return;
            }
            self.queued.insert(identity.to_owned());
            let is_variant = path.contains('?') && self.target.source.is_found_by_links();
            if is_variant { &mut self.variant_queue } else { &mut self.queue }.push_back(path);
        }
    }

    fn record(&mut self, path: String, visit: Visit) -> Result<(), String> {
        let has_failed =
            matches!(visit, Visit::Failed(_) | Visit::Unread { why: Some(Unread { is_failure: true, .. }), .. });
        self.failures_in_a_row = if has_failed { self.failures_in_a_row + 1 } else { 0 };
        match visit {
            Visit::Read(read) => self.take_in(path, read),
            Visit::Unchanged => {
                self.reached += 1;
                self.manifest.pages.get(&path).iter().for_each(|page| self.variants.note_unchanged(&path, page.digest));
                self.keep(path, None);
            }
            Visit::Unread { why, links } => {
                self.variants.note(&path, None, &[]);
                self.note_unread(path, why);
                self.enqueue(links);
            }
            Visit::Failed(reason) => {
                self.variants.note(&path, None, &[]);
                self.note_unread(path.clone(), Some(Unread { is_failure: true, reason }));
                self.keep(path, None);
            }
        }
        self.visits += 1;
        self.target.status.send_if_modified(|status| {
            (status.pages_read, status.pages_found) = (self.visits, self.queued.len());
            false
        });
        let is_down = self.failures_in_a_row >= MAX_FAILURES && self.reached == 0;
        if is_down { Err(self.give_up()) } else { Ok(()) }
    }

    fn take_in(&mut self, path: String, mut read: Box<Reading>) {
        self.reached += 1;
        self.enqueue(std::mem::take(&mut read.page.links));
        if self.target.source.is_found_by_links() && self.variants.note(&path, Some(read.digest), &read.words) {
            return;
        }
        if !self.sample.is_full() && !read.blocks.is_empty() {
            self.sample.add(&path, &read.title, &read.blocks);
            self.template = Arc::new(self.sample.template(&self.manifest.template));
        }
        self.keep(path.clone(), Some(read.page.document.markdown.len() as u64));
        self.waiting.push_back((path, read));
    }

    /// Without `bytes`, it stays as it was.
    fn keep(&mut self, path: String, bytes: Option<u64>) {
        self.text_bytes += bytes.or(self.manifest.pages.get(&path).map(|page| page.bytes)).unwrap_or(0);
        if self.text_bytes > MAX_TEXT_BYTES {
            self.manifest.capped = true;
            (self.queue, self.variant_queue) = Default::default();
        }
        self.kept.insert(path);
    }

    fn report_cut_pages(&mut self) {
        let reason = "only its start was indexed, as its passages come to many times its size";
        let cut = self.manifest.pages.iter().filter(|(_, page)| page.is_cut);
        self.manifest
            .unread
            .extend(cut.map(|(path, _)| (path.clone(), Unread { is_failure: true, reason: reason.into() })));
    }

    fn note_unread(&mut self, path: String, why: Option<Unread>) {
        if self.target.source.is_found_by_links() && self.manifest.unreached.len() < MAX_UNREACHED {
            self.manifest.unreached.push(path.clone());
        }
        self.manifest.unread.extend(why.map(|why| (path, why)));
    }

    /// Why no page was reached. A base that has no pages shows what became of each.
    fn give_up(&mut self) -> String {
        let unread = std::mem::take(&mut self.manifest.unread);
        let tried = unread.iter().filter(|(path, _)| !self.catalog.skipped.contains_key(*path));
        let worst = tried.min_by_key(|(path, why)| (!why.is_failure, path.len()));
        let fault = worst
            .map_or("none of its pages has any text to index".into(), |(path, why)| format!("{path}: {}", why.reason));
        self.target.status.send_modify(|status| {
            if status.manifest.pages.is_empty() {
                Arc::make_mut(&mut status.manifest).unread = unread;
            }
        });
        fault
    }

    async fn commit(&mut self, is_last: bool) -> Result<(), String> {
        let (updater, mut manifest) = (self.updater.clone(), self.manifest.clone());
        manifest.edition = Some(rand::random());
        let commit = move || {
            manifest.update_totals();
            updater.commit(&manifest, is_last).map(|()| (Arc::new(manifest), updater.has_written()))
        };
        let (manifest, has_changed) = blocking(commit).await?;
        self.target.status.send_modify(|status| status.take_up(manifest.clone(), has_changed));
        if let Some(publisher) = self.publisher {
            publisher.publish(manifest, is_last).await;
        }
        Ok(())
    }
}
