//! Searching a list of indexes as if they were one. `query` reads the question, and `ranking` scores the passages.

mod bm25;
mod columns;
mod filter;
mod hybrid;
mod query;
mod ranking;
mod snapshot;

use std::collections::HashSet;
use std::sync::Arc;

pub use self::filter::{Comparison, Filter};
use self::hybrid::Hybrid;
use self::query::Vocabulary;
use self::ranking::{Candidate, Ranking};
pub use self::snapshot::Snapshot;
use super::index::name_of;
use super::meaning::QueryVector;
use super::path::{with_anchor, with_pdf_page};
use crate::transcript::UploadedFile;

/// The BM25 sum that is shown as a score of 0.5.
const HALF_SCORE: f32 = 10.0;

/// What a caller can ask of every search of a base.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SearchOptions {
    /// Other pages can be neither found, listed nor read.
    pub filter: Option<Arc<Filter>>,
    pub least_score: f32,
    pub skips_reranker: bool,
    /// The part of meaning in a score, in place of ours.
    pub meaning_share: Option<f32>,
}

pub enum Method {
    Words,
    /// Scores are on the scale that all queries share, even if this one has no vector.
    Hybrid {
        vector: Option<QueryVector>,
        meaning_share: Option<f32>,
    },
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
    pub file: Option<Arc<UploadedFile>>,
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
        hits.extend(
            manifest.pages.get(&entry.path).map(|page| Hit {
                path: name_of(snapshots[..at.snapshot].iter().map(|earlier| &*earlier.manifest), &entry.path, page)
                    .to_owned(),
                title: page.title.clone(),
                url: with_pdf_page(with_anchor(&page.url, &entry.anchor), page.upload.as_ref().and(entry.pdf_page)),
                file: page.upload.as_ref().map(|upload| upload.at_page(entry.pdf_page)),
                headings: entry.headings,
                text: entry.text,
                score: match method {
                    Method::Words => strength / (strength + HALF_SCORE),
                    Method::Hybrid { .. } => Hybrid::score(strength),
                },
                strength,
            }),
        );
    }
    Ok(hits)
}

/// The hits of several queries as one list, in which a passage has the best of its scores.
pub fn merge(mut hits: Vec<Hit>) -> Vec<Hit> {
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut distinct = HashSet::new();
    hits.retain(|hit| distinct.insert((hit.url.clone(), hit.text.clone())));
    hits
}
