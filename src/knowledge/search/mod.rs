//! Searching a list of indexes as if they were one. `query` reads the question, and `ranking` scores the passages.

mod bm25;
mod columns;
mod hybrid;
mod query;
mod ranking;
mod snapshot;

use self::hybrid::Hybrid;
use self::query::Vocabulary;
use self::ranking::{Candidate, Ranking};
pub use self::snapshot::Snapshot;
use super::meaning::QueryVector;
use super::path::with_anchor;

/// The BM25 sum that is shown as a score of 0.5.
const HALF_SCORE: f32 = 10.0;

pub enum Method {
    Words,
    /// There is an embedder. It may have given no vector for this query.
    Hybrid(Option<QueryVector>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub path: String,
    pub title: String,
    /// With the passage's anchor.
    pub url: String,
    /// Those above the passage, outermost first.
    pub headings: Vec<String>,
    pub text: String,
    /// From 0 to 1. By words alone, it only orders the hits of one search.
    pub score: f32,
    /// Twice as much speaks for a hit with twice the strength of another in the same search.
    pub strength: f32,
}

/// Any text is a query: it is read as words, never as syntax. It blocks.
pub fn search(snapshots: &[Snapshot], query: &str, method: &Method, limit: usize) -> tantivy::Result<Vec<Hit>> {
    // Every index has the same schema.
    let Some(fields) = snapshots.first().map(|first| first.fields) else { return Ok(Vec::new()) };
    let question = Vocabulary::new(snapshots, fields).read(query);
    let mut hits = Vec::new();
    for Candidate { at, strength, .. } in
        Ranking::new(snapshots, fields, &question, method)?.best(limit)?.into_iter().take(limit)
    {
        let Snapshot { searcher, manifest, .. } = &snapshots[at.snapshot];
        let entry = fields.read(searcher, at.document)?;
        hits.extend(manifest.pages.get(&entry.path).map(|page| Hit {
            path: entry.path,
            title: page.title.clone(),
            url: with_anchor(&page.url, &entry.anchor),
            headings: entry.headings,
            text: entry.text,
            score: match method {
                Method::Words => strength / (strength + HALF_SCORE),
                Method::Hybrid(_) => Hybrid::score(strength),
            },
            strength,
        }));
    }
    Ok(hits)
}
