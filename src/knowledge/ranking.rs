//! Searching an index: BM25 of the passage, plus that of its heading and of its page.

use std::collections::{BTreeMap, HashMap, HashSet};

use tantivy::collector::TopDocs;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery, BoostQuery, ConstScoreQuery, Occur, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Value};
use tantivy::{DocAddress, Searcher, TantivyDocument, Term};

use super::index::Index;
use super::manifest::Manifest;
use super::query;

/// Chosen on SciFact's train split, where 0 to 4 all score within 0.005.
const PAGE_WEIGHT: f32 = 0.5;
/// It puts the entry for a name before the passages that only mention it.
const HEADING_WEIGHT: f32 = 0.25;
/// The BM25 sum that is shown as a score of 0.5.
const HALF_SCORE: f32 = 10.0;
const CANDIDATES: usize = 150;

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

impl Index {
    /// Any text is a query: it is read as words, never as syntax.
    pub fn search(
        &self,
        manifest: &Manifest,
        query: &str,
        prefix: Option<&str>,
        limit: usize,
    ) -> tantivy::Result<Vec<Hit>> {
        let (searcher, fields) = (self.reader.searcher(), self.fields);
        let terms = query::terms(query, manifest);
        // Passages that share only "the" with a question are no answer to it.
        let weightiest = terms.values().copied().fold(0.0, f32::max);
        let is_known =
            |stem| searcher.doc_freq(&Term::from_field_text(fields.passage_words, stem)).is_ok_and(|count| count > 0);
        if !terms.iter().any(|(stem, weight)| *weight == weightiest && is_known(stem)) {
            return Ok(Vec::new());
        }
        let top = |fields: &[(Field, f32)], entries: u64, count: usize| {
            let query = self.query(&terms, fields, prefix);
            searcher.search_with_statistics_provider(
                &query,
                &TopDocs::with_limit(count).order_by_score(),
                &Among { searcher: &searcher, entries },
            )
        };
        let ids = |name: &str| -> tantivy::Result<_> {
            let columns: Vec<_> = searcher
                .segment_readers()
                .iter()
                .map(|segment| segment.fast_fields().u64(name))
                .collect::<Result<_, _>>()?;
            Ok(move |at: DocAddress| columns.get(at.segment_ord as usize).and_then(|column| column.first(at.doc_id)))
        };
        let (page_id, text_id) = (ids("page_id")?, ids("text_id")?);
        let pages = top(&[(fields.page_words, 1.0)], manifest.pages.len() as u64, CANDIDATES)?;
        let unranked = pages.get(CANDIDATES - 1).map_or(0.0, |(score, _)| *score);
        let pages: HashMap<_, _> = pages.into_iter().map(|(score, at)| (page_id(at), score)).collect();

        let mut passages = Vec::new();
        // A passage that every page repeats can fill the first list by itself.
        for count in [CANDIDATES, 100 * CANDIDATES] {
            passages =
                top(&[(fields.passage_words, 1.0), (fields.heading_words, HEADING_WEIGHT)], manifest.passages, count)?;
            let is_all = passages.len() < count;
            passages
                .iter_mut()
                .for_each(|(score, at)| *score += PAGE_WEIGHT * pages.get(&page_id(*at)).unwrap_or(&unranked));
            passages.sort_by(|a, b| b.0.total_cmp(&a.0));
            let mut distinct = HashSet::new();
            passages.retain(|(_, at)| distinct.insert(text_id(*at)));
            if is_all || passages.len() >= limit {
                break;
            }
        }

        let mut hits = Vec::new();
        for (score, at) in passages.into_iter().take(limit) {
            let entry: TantivyDocument = searcher.doc(at)?;
            let stored = |field| entry.get_first(field).and_then(|value| value.as_str()).unwrap_or_default();
            hits.extend(manifest.pages.get(stored(fields.path)).map(|page| Hit {
                path: stored(fields.path).to_owned(),
                title: page.title.clone(),
                url: with_anchor(&page.url, stored(fields.anchor)),
                headings:
                    entry.get_all(fields.headings).filter_map(|value| value.as_str()).map(str::to_owned).collect(),
                text: stored(fields.text).to_owned(),
                score: score / (score + HALF_SCORE),
            }));
        }
        Ok(hits)
    }

    fn query(&self, terms: &BTreeMap<String, f32>, fields: &[(Field, f32)], prefix: Option<&str>) -> BooleanQuery {
        let term = |field, text: &str, option| Box::new(TermQuery::new(Term::from_field_text(field, text), option));
        let clauses = fields.iter().flat_map(|(field, boost)| {
            terms.iter().map(move |(stem, weight)| {
                Box::new(BoostQuery::new(term(*field, stem, IndexRecordOption::WithFreqs), weight * boost))
                    as Box<dyn Query>
            })
        });
        let any_word = BooleanQuery::union(clauses.collect());
        let Some(prefix) = prefix.map(|prefix| prefix.trim_end_matches('/')).filter(|prefix| !prefix.is_empty()) else {
            return any_word;
        };
        let within = ConstScoreQuery::new(term(self.fields.prefix, prefix, IndexRecordOption::Basic), 0.0);
        BooleanQuery::new(vec![(Occur::Must, Box::new(any_word)), (Occur::Must, Box::new(within))])
    }
}

fn with_anchor(page: &str, anchor: &str) -> String {
    let Some(mut url) = url::Url::parse(page).ok().filter(|_| !anchor.is_empty()) else { return page.to_owned() };
    url.set_fragment(Some(anchor));
    url.into()
}

/// Passages and pages share the index, but each kind is weighed against its own.
struct Among<'s> {
    searcher: &'s Searcher,
    entries: u64,
}

impl Bm25StatisticsProvider for Among<'_> {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        self.searcher.total_num_tokens(field)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.entries.max(1))
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        // Deleted entries are counted until their segment is merged.
        Ok(self.searcher.doc_freq(term)?.min(self.entries))
    }
}
