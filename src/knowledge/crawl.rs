//! Bringing an index up to date with its source.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tantivy::IndexWriter;
use tokio::time::Instant;

use super::base::{self, Base, Opened};
use super::index::digest;
use super::manifest::{Indexed, Manifest};
use super::scope::Standing;
use super::sources::{Catalog, Read};

const PAGES_AT_ONCE: usize = 8;
/// A first crawl shows what it has at these intervals, which double.
const FIRST_COMMIT: Duration = Duration::from_millis(1500);
const MAX_TEXT_BYTES: u64 = 1 << 30;
const MAX_UNREACHED: usize = 1000;
/// After this many failures in a row, the site is taken to be down.
const MAX_FAILURES: usize = 50;

pub async fn run(base: Arc<Base>, opened: Arc<Opened>) {
    let work = async {
        let _permit = base.shared.crawls(base.is_named).acquire().await;
        // A catalog that a tool call has only just read is as good as new.
        let catalog = base.catalog(Duration::from_millis(500)).await?;
        Crawl::new(&base, opened, &catalog).run().await
    };
    let outcome = base.closed.run_until_cancelled(std::panic::AssertUnwindSafe(work).catch_unwind()).await;
    let fault = outcome.and_then(Result::ok).unwrap_or_else(|| Err("its crawl was stopped".into())).err();
    if let Some(fault) = &fault {
        tracing::warn!(base = base.settings.name, "the knowledge base could not be read: {fault}");
    }
    base.status
        .send_modify(|status| (status.crawling, status.fault, status.ended_at) = (false, fault, Some(Instant::now())));
    if !base.is_named {
        base.shared.evict_least_used().await;
    }
}

/// Opened on the first change, as a writer takes threads and memory.
struct Writer {
    opened: Arc<Opened>,
    inner: Mutex<Option<IndexWriter>>,
}

impl Writer {
    fn with(&self, change: impl FnOnce(&IndexWriter) -> tantivy::Result<()>) -> tantivy::Result<()> {
        let mut inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner);
        match &mut *inner {
            Some(writer) => change(writer),
            None => change(inner.insert(self.opened.index.writer()?)),
        }
    }

    fn commit(&self, manifest: &Manifest, is_last: bool) -> tantivy::Result<()> {
        let mut inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner);
        inner.as_mut().map(IndexWriter::commit).transpose()?;
        inner.take_if(|_| is_last).map(IndexWriter::wait_merging_threads).transpose()?;
        self.opened.index.reader.reload()?;
        Ok(self.opened.storage.as_ref().map_or(Ok(()), |storage| storage.save(manifest))?)
    }
}

enum Visit {
    Indexed {
        page: Indexed,
        language: Option<&'static str>,
        links: Vec<String>,
    },
    Unchanged,
    /// It is no page to index, but may lead to some.
    Skipped(Vec<String>),
    /// The site refuses to show it.
    Closed(String),
    Failed(String),
}

struct Crawl<'c> {
    base: &'c Base,
    catalog: &'c Catalog,
    writer: Arc<Writer>,
    manifest: Manifest,
    queue: VecDeque<String>,
    queued: HashSet<String>,
    /// The pages that stay in the index.
    kept: HashSet<String>,
    reached: usize,
    failures_in_a_row: usize,
    last_fault: Option<String>,
    text_bytes: u64,
}

impl<'c> Crawl<'c> {
    fn new(base: &'c Base, opened: Arc<Opened>, catalog: &'c Catalog) -> Self {
        let manifest = Manifest {
            failed: 0,
            capped: false,
            root_path: catalog.root_path.clone(),
            ..Manifest::clone(&base.status().manifest)
        };
        Self {
            base,
            catalog,
            writer: Arc::new(Writer { opened, inner: Mutex::default() }),
            manifest,
            queue: VecDeque::new(),
            queued: HashSet::new(),
            kept: HashSet::new(),
            reached: 0,
            failures_in_a_row: 0,
            last_fault: None,
            text_bytes: 0,
        }
    }

    async fn run(mut self) -> Result<(), String> {
        let (base, catalog) = (self.base, self.catalog);
        let is_first = self.manifest.crawled_at.is_none();
        let mut paths: Vec<_> = catalog.pages.keys().cloned().collect();
        if let Some(entrance) = catalog.entrance.as_ref().filter(|path| !catalog.pages.contains_key(*path))
            && let Read::Page(page) = base.source.read(entrance, catalog, None).await?
        {
            paths.extend(page.links);
            paths.extend(base.scope.entrances());
        }
        if base.source.is_found_by_links() || catalog.incomplete {
            paths.extend(self.manifest.pages.keys().cloned());
        }
        paths.append(&mut self.manifest.unreached);
        self.enqueue(paths);

        let (mut visits, mut read) = (FuturesUnordered::new(), 0);
        let (mut interval, mut next_commit) = (FIRST_COMMIT, Instant::now() + FIRST_COMMIT);
        loop {
            while visits.len() < PAGES_AT_ONCE
                && let Some(path) = self.queue.pop_front()
            {
                let known = self.manifest.pages.get(&path).cloned();
                // A crawl that was cut short has not followed every link, so it must see them again.
                let is_conditional = !is_first || !base.source.is_found_by_links();
                visits.push(visit(base, catalog, self.writer.clone(), path, known, is_conditional));
            }
            tokio::select! {
                visit = visits.next() => match visit {
                    Some(visit) => self.record(visit?)?,
                    None => break,
                },
                () = tokio::time::sleep_until(next_commit), if is_first => {
                    self.commit(false).await?;
                    interval *= 2;
                    next_commit = Instant::now() + interval;
                    continue;
                }
            }
            read += 1;
            base.status.send_if_modified(|status| {
                (status.pages_read, status.pages_found) = (read, self.queued.len());
                false
            });
        }
        // A site that is down, or was deployed empty, keeps its last good index.
        if self.reached == 0 && !self.queued.is_empty() {
            return Err(self.last_fault.unwrap_or_else(|| "none of its pages has any text to index".into()));
        }
        let gone: Vec<_> =
            self.manifest.pages.extract_if(.., |path, _| !self.kept.contains(path)).map(|(path, _)| path).collect();
        if !gone.is_empty() {
            let writer = self.writer.clone();
            let remove = move || {
                writer.with(|open| {
                    gone.iter().for_each(|path| writer.opened.index.remove(open, path));
                    Ok(())
                })
            };
            blocking(remove).await?;
        }
        self.report_rules(is_first);
        self.manifest.crawled_at = Some(jiff::Timestamp::now().as_millisecond());
        self.commit(true).await?;
        if self.manifest.pages.is_empty() {
            Err("it has no Markdown, text, HTML or PDF pages, or include, exclude and .gitignore leave none".into())
        } else {
            Ok(())
        }
    }

    /// A refresh does not see the links of unchanged pages, so a rule that has ever matched is not reported.
    fn report_rules(&mut self, is_first: bool) {
        let mut unmatched = self.base.scope.unmatched();
        unmatched.retain(|rule| {
            is_first || !self.base.source.is_found_by_links() || self.manifest.unmatched_rules.contains(rule)
        });
        for rule in unmatched.iter().filter(|_| self.base.status().ended_at.is_none()) {
            tracing::warn!(base = self.base.settings.name, "the rule {rule} matches no page");
        }
        self.manifest.unmatched_rules = unmatched;
    }

    fn enqueue(&mut self, paths: Vec<String>) {
        let (scope, root_path) = (&self.base.scope, &self.catalog.root_path);
        let passes_through = scope.includes_by_glob() && self.base.source.is_found_by_links();
        let is_wanted = |path: &String| match scope.standing(path, root_path) {
            Standing::Covered => true,
            Standing::NotIncluded => passes_through,
            Standing::Excluded => false,
        };
        for path in paths.into_iter().filter(is_wanted) {
            let identity = self.base.source.identity(&path);
            if self.queued.contains(identity) {
                continue;
            }
            if self.queued.len() >= self.base.shared.settings.max_pages || self.text_bytes > MAX_TEXT_BYTES {
                self.manifest.capped = true;
                return;
            }
            self.queued.insert(identity.to_owned());
            self.queue.push_back(path);
        }
    }

    fn record(&mut self, (path, visit): (String, Visit)) -> Result<(), String> {
        self.failures_in_a_row =
            if matches!(visit, Visit::Closed(_) | Visit::Failed(_)) { self.failures_in_a_row + 1 } else { 0 };
        if matches!(visit, Visit::Skipped(_) | Visit::Closed(_) | Visit::Failed(_))
            && self.base.source.is_found_by_links()
            && self.manifest.unreached.len() < MAX_UNREACHED
        {
            self.manifest.unreached.push(path.clone());
        }
        match visit {
            Visit::Skipped(links) => {
                self.enqueue(links);
                return Ok(());
            }
            Visit::Indexed { page, language, links } => {
                self.manifest.languages.extend(language.map(str::to_owned));
                self.manifest.pages.insert(path.clone(), page);
                self.reached += 1;
                self.enqueue(links);
            }
            Visit::Unchanged => self.reached += 1,
            Visit::Closed(fault) | Visit::Failed(fault)
                if self.failures_in_a_row >= MAX_FAILURES && self.reached == 0 =>
            {
                return Err(fault);
            }
            // It leaves the index, unless the whole site turns out to be closed.
            Visit::Closed(fault) => {
                self.manifest.failed += 1;
                self.last_fault = Some(fault);
                return Ok(());
            }
            Visit::Failed(fault) => {
                self.manifest.failed += 1;
                self.last_fault = Some(fault);
            }
        }
        self.text_bytes += self.manifest.pages.get(&path).map_or(0, |page| page.bytes);
        if self.text_bytes > MAX_TEXT_BYTES {
            self.manifest.capped = true;
            self.queue.clear();
        }
        self.kept.insert(path);
        Ok(())
    }

    async fn commit(&mut self, is_last: bool) -> Result<(), String> {
        self.manifest.passages = self.manifest.pages.values().map(|page| page.passages).sum();
        let (writer, manifest) = (self.writer.clone(), Arc::new(self.manifest.clone()));
        let manifest = blocking(move || writer.commit(&manifest, is_last).map(|()| manifest)).await?;
        self.base.status.send_modify(|status| status.manifest = manifest);
        Ok(())
    }
}

/// An error is the index's, and ends the crawl; a page's own failure is a `Visit`.
async fn visit(
    base: &Base,
    catalog: &Catalog,
    writer: Arc<Writer>,
    path: String,
    known: Option<Indexed>,
    is_conditional: bool,
) -> Result<(String, Visit), String> {
    let url = base.source.public_url(&path, catalog);
    let version = known.as_ref().filter(|known| is_conditional && known.url == url).map(|known| &known.version);
    let page = match base.source.read(&path, catalog, version).await {
        Ok(Read::Page(page))
            if !base.scope.covers(&path, &catalog.root_path)
                || page.document.noindex
                || page.document.markdown.trim().is_empty() =>
        {
            return Ok((path, Visit::Skipped(page.links)));
        }
        Ok(Read::Page(page)) => *page,
        Ok(Read::Unchanged) => return Ok((path, Visit::Unchanged)),
        Ok(Read::Moved(next)) => return Ok((path, Visit::Skipped(vec![next]))),
        Ok(Read::Missing) => return Ok((path, Visit::Skipped(Vec::new()))),
        Ok(Read::Closed(fault)) => return Ok((path, Visit::Closed(fault))),
        Err(fault) => return Ok((path, Visit::Failed(fault))),
    };
    let title = base::title(&page.document, &path, catalog);
    let index = move || {
        let (document, index) = (&page.document, &writer.opened.index);
        let digest = digest(&document.markdown) ^ digest(&format!("{title} {:?}", document.sections));
        let (mut passages, mut language) = (known.as_ref().map_or(0, |known| known.passages), None);
        if known.is_none_or(|known| known.digest != digest) {
            let found = index.fields.entries(&path, &title, document);
            (passages, language) = (found.entries.len() as u64 - 1, Some(found.language.code));
            writer.with(|open| {
                index.remove(open, &path);
                found.entries.into_iter().try_for_each(|entry| open.add_document(entry).map(drop))
            })?;
        }
        let indexed =
            Indexed { title, url, version: page.version, digest, passages, bytes: document.markdown.len() as u64 };
        Ok((path, Visit::Indexed { page: indexed, language, links: page.links }))
    };
    base.shared.workers.in_thread(index).await.map_err(|error| error.to_string())?.map_err(unwritable)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> tantivy::Result<T> + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?.map_err(unwritable)
}

/// The cause names paths of the server, so it goes to the log alone.
fn unwritable(error: tantivy::TantivyError) -> String {
    tracing::error!("an index could not be written: {error}");
    "its index could not be written".into()
}
