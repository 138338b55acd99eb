//! Gives each passage of a source its vector. It follows the crawl, so words are searchable first.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rand::seq::SliceRandom;
use tokio::time::Instant;

use super::embeddings::Embeddings;
use super::space::Space;
use super::vector::Vector;
use crate::knowledge::index::Contents;
use crate::knowledge::indexed_source::{IndexedSource, RETRY_INTERVAL};
use crate::knowledge::status::SourceStatus;
use crate::util::failure::Failure;
use crate::util::isolate::blocking;
use crate::util::text;

const LOAD_BATCH: usize = 1000;
const RUN_PASSAGES: usize = 256;
/// This often, all of a source's vectors are loaded again, which tells the database that they are still in use.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(7 * 86_400);
/// How long after its start a search waits for a fill. That is enough for a few changed pages.
const SEARCH_WAIT: Duration = Duration::from_secs(1);
/// A passage that the embedder refuses is halved until it is this short.
const MIN_PASSAGE_CHARS: usize = 200;
/// After this many passages in a row are refused, the fault is taken to be the embedder's.
const MAX_REFUSALS: usize = 8;

/// Starts a fill, unless one is under way or the vectors are those of the index as it is and will stay.
pub fn start_if_due(source: &Arc<IndexedSource>, embeddings: &Arc<Embeddings>) {
    let space = embeddings.known_space().map(|space| space.id);
    let starts = source.status.send_if_modified(|status| {
        let vectors = &mut status.vectors;
        let just_failed = vectors.fault.is_some() && vectors.failed_at.is_some_and(|at| at.elapsed() < RETRY_INTERVAL);
        if vectors.is_filling || just_failed {
            return false;
        }
        if vectors.space != space || vectors.fault.is_some() {
            vectors.revision = None;
        }
        vectors.is_filling =
            status.crawling || vectors.revision != Some(status.revision) || needs_renewal(vectors.loaded_at);
        vectors.is_filling
    });
    if starts {
        let (source, embeddings) = (source.clone(), embeddings.clone());
        tokio::spawn(async move { run(&source, &embeddings).await });
    }
}

fn needs_renewal(loaded_at: Option<Instant>) -> bool {
    loaded_at.is_none_or(|at| at.elapsed() > RENEWAL_INTERVAL)
}

/// Waits a little for vectors of pages that have only just been indexed or opened.
pub async fn wait_briefly(source: &IndexedSource) {
    let Some(revised_at) = source.status().revised_at else { return };
    let is_over = |status: &SourceStatus| !status.vectors.is_filling || !status.awaits_vectors();
    let _ = tokio::time::timeout_at(revised_at + SEARCH_WAIT, source.status.subscribe().wait_for(is_over)).await;
}

async fn run(source: &Arc<IndexedSource>, embeddings: &Embeddings) {
    let work = std::panic::AssertUnwindSafe(follow_crawl(source, embeddings)).catch_unwind();
    if !matches!(source.evicted.run_until_cancelled(work).await, Some(Ok(()))) {
        note_fault(source, "Embedding was stopped.".into());
        source.status.send_modify(|status| status.vectors.is_filling = false);
    }
}

/// Fills in each revision of the index, until no crawl can bring another.
async fn follow_crawl(source: &Arc<IndexedSource>, embeddings: &Embeddings) {
    loop {
        let SourceStatus { revision, vectors, .. } = source.status();
        let loads_all = needs_renewal(vectors.loaded_at);
        if vectors.revision != Some(revision) || loads_all {
            match async { Fill::new(source, embeddings).await?.run(loads_all).await }.await {
                Ok(()) => source
                    .status
                    .send_modify(|status| (status.vectors.revision, status.vectors.fault) = (Some(revision), None)),
                Err(fault) => note_fault(source, fault),
            }
        }
        // After a fault, only the crawl's last revision is worth another try.
        let is_due =
            |status: &SourceStatus| !status.crawling || status.revision != revision && status.vectors.fault.is_none();
        let _ = source.status.subscribe().wait_for(is_due).await;
        let has_ended = source.status.send_if_modified(|status| {
            status.vectors.is_filling = status.crawling || status.revision != revision;
            !status.vectors.is_filling
        });
        if has_ended {
            return;
        }
    }
}

fn note_fault(source: &IndexedSource, fault: String) {
    if source.status().vectors.fault.as_ref() != Some(&fault) {
        tracing::warn!(base = source.base_name, "{fault} Passages with no vector are found by their words.");
    }
    source
        .status
        .send_modify(|status| (status.vectors.fault, status.vectors.failed_at) = (Some(fault), Some(Instant::now())));
}

struct Fill<'f> {
    source: &'f IndexedSource,
    embeddings: &'f Embeddings,
    space: Arc<Space>,
    contents: Arc<Contents>,
    refusals_in_a_row: usize,
}

impl<'f> Fill<'f> {
    async fn new(source: &'f Arc<IndexedSource>, embeddings: &'f Embeddings) -> Result<Self, String> {
        let index = source.index().await.map_err(unreadable)?;
        let contents = Arc::new(blocking(move || Contents::of(&index)).await.map_err(unreadable)?);
        source.status.send_modify(|status| status.vectors.wanted = contents.len());
        Ok(Self { source, embeddings, space: embeddings.space().await?, contents, refusals_in_a_row: 0 })
    }

    async fn run(mut self, loads_all: bool) -> Result<(), String> {
        let wanted: HashSet<_> = self.contents.ids().collect();
        self.source.vectors.write().await.prepare(&self.space, &wanted);
        self.source.status.send_modify(|status| status.vectors.space = Some(self.space.id));
        self.add(&[]).await;

        let mut missing = Vec::from_iter(wanted);
        if !loads_all {
            self.drop_known(&mut missing).await;
        }
        missing.sort_unstable();
        for batch in missing.chunks(LOAD_BATCH) {
            self.load(batch).await?;
        }
        if loads_all {
            self.source.status.send_modify(|status| status.vectors.loaded_at = Some(Instant::now()));
        }
        self.drop_known(&mut missing).await;
        self.embed_all(missing).await
    }

    async fn embed_all(&mut self, missing: Vec<u64>) -> Result<(), String> {
        let mut grant =
            self.source.group.allowance.as_ref().map(|allowance| allowance.take(missing.len())).transpose()?;
        let mut missing = self.in_order(missing);
        while !missing.is_empty() {
            let mut pace = self.embeddings.pace.lock().await;
            let mut batch = missing.split_off(missing.len().saturating_sub(pace.passages()));
            self.load(&batch).await?;
            self.drop_known(&mut batch).await;
            if batch.is_empty() {
                continue;
            }
            let (contents, ids, began) = (self.contents.clone(), batch.clone(), Instant::now());
            let texts = blocking(move || contents.texts(&ids)).await.map_err(unreadable)?;
            match self.embed(&texts).await {
                Ok(vectors) => {
                    pace.succeeded(began.elapsed());
                    grant.iter_mut().for_each(|grant| grant.unused -= batch.len());
                    self.save(batch.into_iter().zip(vectors).collect()).await?;
                }
                Err(failure) if !may_blame_input(&failure) => return Err(failure.message),
                Err(_) if batch.len() > 1 => {
                    pace.refused(batch.len());
                    missing.append(&mut batch);
                }
                Err(failure) => self.pass_over(batch[0], failure).await?,
            }
        }
        Ok(())
    }

    /// Runs of passages of like length, as a server pads each text of a batch to its longest. The runs are shuffled, so that
    /// replicas that start together work on different ones, and find the others' vectors in the database.
    fn in_order(&self, mut contents: Vec<u64>) -> Vec<u64> {
        contents.sort_by_cached_key(|content| self.contents.words(*content));
        let mut runs: Vec<_> = contents.chunks(RUN_PASSAGES).collect();
        runs.shuffle(&mut rand::rng());
        runs.concat()
    }

    /// A passage that is refused alone is most likely too long for the model, so its start is tried.
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vector>, Failure> {
        let mut texts: Vec<_> = texts.iter().map(String::as_str).collect();
        loop {
            match (self.embeddings.passages(&self.space, &texts).await, &mut texts[..]) {
                (Err(failure), [only]) if may_blame_input(&failure) && only.chars().count() > MIN_PASSAGE_CHARS => {
                    *only = text::clip(only, only.chars().count() / 2);
                }
                (outcome, _) => return outcome,
            }
        }
    }

    /// Leaves a passage to be found by its words, if the embedder takes other text.
    async fn pass_over(&mut self, content: u64, refusal: Failure) -> Result<(), String> {
        self.refusals_in_a_row += 1;
        if self.refusals_in_a_row >= MAX_REFUSALS || self.embeddings.passages(&self.space, &[]).await.is_err() {
            return Err(refusal.message);
        }
        tracing::warn!(base = self.source.base_name, "a passage gets no vector: {refusal}");
        self.source.vectors.write().await.note_refusal(content);
        self.add(&[]).await;
        Ok(())
    }

    async fn drop_known(&self, contents: &mut Vec<u64>) {
        let table = self.source.vectors.read().await;
        contents.retain(|content| table.lacks(*content));
    }

    async fn load(&self, contents: &[u64]) -> Result<(), String> {
        self.add(&self.embeddings.store.load(self.space.id, contents).await?).await;
        Ok(())
    }

    async fn save(&mut self, vectors: Vec<(u64, Vector)>) -> Result<(), String> {
        self.refusals_in_a_row = 0;
        self.embeddings.store.save(self.space.id, &vectors).await?;
        self.source.status.send_modify(|status| status.vectors.fault = None);
        self.add(&vectors).await;
        Ok(())
    }

    async fn add(&self, vectors: &[(u64, Vector)]) {
        let mut table = self.source.vectors.write().await;
        vectors.iter().for_each(|(content, vector)| table.insert(*content, vector));
        self.source
            .status
            .send_modify(|status| (status.vectors.stored, status.vectors.refused) = (table.stored(), table.refused()));
    }
}

/// llama.cpp and Ollama answer 500 to a text that they cannot embed.
fn may_blame_input(failure: &Failure) -> bool {
    failure.refuses_input() || failure.status.as_u16() == 500
}

fn unreadable(cause: String) -> String {
    format!("The index could not be read ({cause}).")
}
