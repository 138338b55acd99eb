//! A passage's strength: its own BM25, plus that of its heading and of its page. With an embedder, `hybrid` adds its meaning.
//!
//! The weights were chosen on questions about four manuals, where any near them does about as well.

use std::collections::{HashMap, HashSet};

use super::Method;
use super::bm25::Bm25;
use super::columns::{Address, Columns};
use super::hybrid::Hybrid;
use super::query::Question;
use super::snapshot::Snapshot;
use crate::knowledge::index::Fields;
use crate::util::ids::fingerprint;

const PAGE_WEIGHT: f32 = 0.6;
const TOPIC_WEIGHT: f32 = 0.5;
/// It puts the entry for a name before the passages that only mention it.
const HEADING_WEIGHT: f32 = 0.25;
const PAIR_WEIGHT: f32 = 0.2;
/// For a page that is another's copy, or is in another language than the question.
const SECOND_CHOICE_WEIGHT: f32 = 0.5;
/// Each further passage of a page gets this much less of the page's score, so that other pages get their turn.
const SAME_PAGE_WEIGHT: f32 = 0.8;
const CANDIDATES: usize = 150;
const MAX_CANDIDATES: usize = 100 * CANDIDATES;

pub struct Ranking<'s> {
    snapshots: &'s [Snapshot],
    question: &'s Question,
    passages: Bm25<'s>,
    hybrid: Option<Hybrid<'s>>,
    /// The scores of the best pages, and what any other page is given.
    page_scores: HashMap<PageId, f32>,
    unranked_page_score: f32,
    page_id: Columns,
    text_id: Columns,
    precedence: Columns,
    language: Columns,
}

/// With its snapshot.
type PageId = (usize, Option<u64>);

pub struct Candidate {
    pub at: Address,
    pub strength: f32,
    /// The part of its strength that it owes to its page.
    of_page: f32,
    is_first_choice: bool,
}

impl<'s> Ranking<'s> {
    pub fn new(
        snapshots: &'s [Snapshot],
        fields: Fields,
        question: &'s Question,
        method: &'s Method,
    ) -> tantivy::Result<Self> {
        let (Question { terms, pairs, .. }, manifests) =
            (question, || snapshots.iter().map(|snapshot| &snapshot.manifest));
        let passages = Bm25 {
            snapshots,
            entries: manifests().map(|manifest| manifest.passages).sum(),
            fields: vec![
                (fields.passage_words, terms, 1.0),
                (fields.heading_words, terms, HEADING_WEIGHT),
                (fields.passage_pairs, pairs, PAIR_WEIGHT),
            ],
        };
        let pages = Bm25 {
            snapshots,
            entries: manifests().map(|manifest| manifest.pages.len() as u64).sum(),
            fields: vec![(fields.page_words, terms, 1.0), (fields.topic_words, terms, TOPIC_WEIGHT)],
        };
        let (pages, page_id) = (pages.top(CANDIDATES)?, Columns::open(snapshots, "page_id")?);
        Ok(Self {
            hybrid: match method {
                Method::Words => None,
                Method::Hybrid { vector, meaning_share } => {
                    Some(Hybrid::new(&passages, fields.passage_words, question, vector.as_ref(), *meaning_share)?)
                }
            },
            unranked_page_score: pages.get(CANDIDATES - 1).map_or(0.0, |(score, _)| *score),
            page_scores: pages.into_iter().map(|(score, at)| ((at.snapshot, page_id.of(at)), score)).collect(),
            text_id: Columns::open(snapshots, "text_id")?,
            precedence: Columns::open(snapshots, "precedence")?,
            language: Columns::open(snapshots, "language")?,
            snapshots,
            question,
            passages,
            page_id,
        })
    }

    /// The passages in order, best first. There are at least `limit` if so many match.
    pub fn best(&self, limit: usize) -> tantivy::Result<Vec<Candidate>> {
        let mut passages = Vec::new();
        // A passage that every page repeats, or a page in many versions, can fill the first list by itself.
        for count in [CANDIDATES, MAX_CANDIDATES] {
            let is_all;
            (passages, is_all) = self.candidates(count)?;
            self.sort(&mut passages);
            let mut distinct = HashSet::new();
            passages.retain(|passage| distinct.insert(self.text_id.of(passage.at)));
            if is_all || passages.iter().filter(|passage| passage.is_first_choice).count() >= limit {
                break;
            }
        }
        let mut shares = HashMap::new();
        for passage in &mut passages {
            let share =
                shares.entry(self.page_of(passage.at)).and_modify(|share| *share *= SAME_PAGE_WEIGHT).or_insert(1.0);
            passage.strength -= (1.0 - *share) * passage.of_page;
        }
        self.sort(&mut passages);
        Ok(passages)
    }

    /// The `count` best by words and as many by meaning, and whether there are no others.
    fn candidates(&self, count: usize) -> tantivy::Result<(Vec<Candidate>, bool)> {
        let (nearest, found) = std::thread::scope(|threads| {
            // In a large base, each of the two takes about as long as the other.
            let hybrid = self.hybrid.as_ref().filter(|hybrid| hybrid.has_vector());
            let by_meaning = hybrid.map(|hybrid| threads.spawn(move || hybrid.nearest(count)));
            let by_words = if self.question.is_answerable { self.passages.top(count) } else { Ok(Vec::new()) };
            (by_meaning.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))), by_words)
        });
        let (nearest, mut found) = (nearest.transpose()?.unwrap_or_default(), found?);
        let is_full = [found.len(), nearest.len()].map(|length| length >= count);
        if !nearest.is_empty() {
            found.extend(self.passages.top_among(&nearest, MAX_CANDIDATES)?);
        }
        let scored = found.len();
        let fitting: Vec<_> = found.into_iter().filter_map(|(score, at)| self.candidate(score, at)).collect();
        // Where some of the best do not fit, those after them hardly will.
        let is_all = is_full == [false; 2] || fitting.len() < scored / 2;
        Ok((fitting, is_all))
    }

    fn candidate(&self, own_score: f32, at: Address) -> Option<Candidate> {
        let page_score = PAGE_WEIGHT * self.page_scores.get(&self.page_of(at)).unwrap_or(&self.unranked_page_score);
        let (strength, of_page) = match &self.hybrid {
            Some(hybrid) => hybrid.strength(at, own_score, page_score)?,
            None => (own_score + page_score, page_score),
        };
        let is_copy = self.page_id.of(at).is_some_and(|id| self.snapshots[at.snapshot].manifest.copies.contains(&id));
        let is_foreign =
            self.question.language.is_some_and(|wanted| self.language.of(at) != Some(fingerprint(wanted.code)));
        let weight = SECOND_CHOICE_WEIGHT.powi(i32::from(is_copy) + i32::from(is_foreign));
        Some(Candidate {
            at,
            strength: weight * strength,
            of_page: weight * of_page,
            is_first_choice: !is_copy && !is_foreign,
        })
    }

    fn page_of(&self, at: Address) -> PageId {
        (at.snapshot, self.page_id.of(at))
    }

    fn sort(&self, passages: &mut [Candidate]) {
        passages.sort_by(|a, b| {
            b.strength.total_cmp(&a.strength).then_with(|| self.precedence.of(a.at).cmp(&self.precedence.of(b.at)))
        });
    }
}
