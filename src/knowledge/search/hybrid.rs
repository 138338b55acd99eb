//! Words and meaning on one scale, which is the same for every query: 1 is a passage that has all the words
//! of the query and means the same.
//!
//! Scaling each list to its own best hit would rank about as well, but then a base would have a perfect answer to anything.

use std::collections::HashSet;

use tantivy::collector::DocSetCollector;
use tantivy::schema::Field;

use super::bm25::Bm25;
use super::columns::{Address, Columns};
use super::query::Question;
use super::snapshot::Snapshot;
use crate::knowledge::meaning::QueryVector;

/// It was chosen on the train split of SciFact.
const MEANING_SHARE: f32 = 0.6;
/// For a query that is only a name such as `work_mem`. To an embedder, `ERR_41` and `ERR_47` mean the same.
const MEANING_SHARE_OF_NAME: f32 = 0.2;
/// How much of its closeness a passage owes to the subject of its page. It is the share that a page has in a score by words.
const PAGE_SHARE_OF_MEANING: f32 = 0.375;
/// A passage with all of the query's words scores about this many times their rarity, with its heading and its page.
const FULL_MATCH: f32 = 2.0;
/// The closeness that goes with a full match by words. It stands in for a vector that is missing.
const USUAL_CLOSENESS: f32 = 0.6;
/// Under this, a passage has nothing to do with the query.
const LEAST_STRENGTH: f32 = 0.15;
/// It stretches the strengths that real hits have over the scores from 0 to 1.
const SCORE_SLOPE: f32 = 1.5;

pub struct Hybrid<'s> {
    snapshots: &'s [Snapshot],
    /// `None` if there is no embedder, or it has failed or has embedded nothing yet. Scores then keep to the same scale.
    vector: Option<&'s QueryVector>,
    content_id: Columns,
    full_match: f32,
    meaning_share: f32,
}

impl<'s> Hybrid<'s> {
    pub fn new(
        passages: &Bm25<'s>,
        words: Field,
        question: &Question,
        vector: Option<&'s QueryVector>,
        meaning_share: Option<f32>,
    ) -> tantivy::Result<Self> {
        let (mut all, mut of_names) = (f32::EPSILON, 0.0);
        for word in &question.words {
            let rarity = word.weight * passages.rarity(words, &word.term)?;
            all += rarity;
            of_names += if word.is_of_name { rarity } else { 0.0 };
        }
        // Squared, so that a question which mentions a name is still a question.
        let is_name = (of_names / all).powi(2);
        Ok(Self {
            snapshots: passages.snapshots,
            vector,
            content_id: Columns::open(passages.snapshots, "content_id")?,
            full_match: FULL_MATCH * all,
            meaning_share: meaning_share
                .filter(|_| vector.is_some())
                .unwrap_or(MEANING_SHARE + (MEANING_SHARE_OF_NAME - MEANING_SHARE) * is_name),
        })
    }

    pub fn has_vector(&self) -> bool {
        self.vector.is_some()
    }

    /// The contents of the `count` passages that are closest to the query, in each index.
    pub fn nearest(&self, count: usize) -> tantivy::Result<Vec<u64>> {
        let (Some(vector), mut contents) = (self.vector, Vec::new()) else { return Ok(Vec::new()) };
        for (number, snapshot) in self.snapshots.iter().enumerate() {
            let in_scope =
                snapshot.scope().map(|scope| snapshot.searcher.search(&scope, &DocSetCollector)).transpose()?;
            let content = |document| self.content_id.of(Address { snapshot: number, document });
            let among: Option<HashSet<_>> = in_scope.map(|entries| entries.into_iter().filter_map(content).collect());
            let close = snapshot.vectors.nearest(vector, count, among.as_ref()).into_iter();
            contents.extend(close.filter(|(closeness, _)| *closeness >= LEAST_STRENGTH).map(|(_, content)| content));
        }
        Ok(contents)
    }

    /// A passage's strength from its own BM25 and its page's, and the part that it owes to its page. `None` if it does not fit.
    pub fn strength(&self, at: Address, own_score: f32, page_score: f32) -> Option<(f32, f32)> {
        let closeness = |(vector, content)| self.snapshots[at.snapshot].vectors.closeness(vector, content);
        let closeness = self.vector.zip(self.content_id.of(at)).and_then(closeness);
        let (words, of_page) = ((own_score + page_score) / self.full_match, page_score / self.full_match);
        let meaning = closeness.unwrap_or(USUAL_CLOSENESS * words.min(1.0));
        let blend = |meaning: f32, words: f32| self.meaning_share * meaning + (1.0 - self.meaning_share) * words;
        // Few shared words say nothing against a passage whose meaning is not known.
        let fits = blend(meaning, words) >= LEAST_STRENGTH || closeness.is_none();
        fits.then(|| (blend(meaning, words), blend(PAGE_SHARE_OF_MEANING * meaning, of_page)))
    }

    pub fn score(strength: f32) -> f32 {
        (SCORE_SLOPE * strength).tanh()
    }
}
