//! Searching a list of indexes as if they were one. `query` reads the question, and `ranking` scores the passages.

mod query;
mod ranking;
mod snapshot;

use tantivy::TantivyDocument;
use tantivy::schema::Value;

use self::query::Vocabulary;
use self::ranking::Ranking;
pub use self::snapshot::Snapshot;
use super::path::with_anchor;

/// The BM25 sum that is shown as a score of 0.5.
const HALF_SCORE: f32 = 10.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub path: String,
    pub title: String,
    /// With the passage's anchor.
    pub url: String,
    /// Those above the passage, outermost first.
    pub headings: Vec<String>,
    pub text: String,
    /// From 0 to 1. It orders the hits of one search, and means nothing across searches.
    pub score: f32,
}

impl Hit {
    /// Its BM25 sum as a share of another hit's.
    pub fn share_of(&self, other: &Self) -> f32 {
        let sum = |hit: &Self| hit.score / (1.0 - hit.score);
        sum(self) / sum(other)
    }
}

/// Any text is a query: it is read as words, never as syntax. It blocks.
pub fn search(snapshots: &[Snapshot], query: &str, limit: usize) -> tantivy::Result<Vec<Hit>> {
    // Every index has the same schema.
    let Some(fields) = snapshots.first().map(|first| first.fields) else { return Ok(Vec::new()) };
    let question = Vocabulary::new(snapshots, fields).read(query);
    if !question.is_answerable {
        return Ok(Vec::new());
    }
    let mut hits = Vec::new();
    for candidate in (Ranking { snapshots, fields, question }).best(limit)?.into_iter().take(limit) {
        let Snapshot { searcher, manifest, .. } = &snapshots[candidate.at.snapshot];
        let entry: TantivyDocument = searcher.doc(candidate.at.document)?;
        let stored = |field| entry.get_first(field).and_then(|value| value.as_str()).unwrap_or_default();
        hits.extend(manifest.pages.get(stored(fields.path)).map(|page| Hit {
            path: stored(fields.path).to_owned(),
            title: page.title.clone(),
            url: with_anchor(&page.url, stored(fields.anchor)),
            headings: entry.get_all(fields.headings).filter_map(|value| value.as_str()).map(str::to_owned).collect(),
            text: stored(fields.text).to_owned(),
            score: candidate.score() / (candidate.score() + HALF_SCORE),
        }));
    }
    Ok(hits)
}
