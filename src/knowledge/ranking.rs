//! Searching an index: BM25 of the passage, plus that of its page.

use std::collections::{BTreeMap, HashMap, HashSet};

use tantivy::collector::TopDocs;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery, BoostQuery, ConstScoreQuery, Occur, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Value};
use tantivy::{DocAddress, Searcher, TantivyDocument, Term};

use super::index::Index;
use super::manifest::Manifest;
use crate::text::{self, Language};

/// Chosen on SciFact's train split, where 0 to 4 all score within 0.005.
const PAGE_WEIGHT: f32 = 0.5;
const STOP_WORD_WEIGHT: f32 = 0.3;
const CANDIDATES: usize = 150;
const MAX_TERMS: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub path: String,
    pub title: String,
    /// With the passage's anchor.
    pub url: String,
    pub text: String,
    /// From 0 to 1. It orders the hits of one search, and means nothing across searches.
    pub score: f32,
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
        let terms = terms(query, manifest);
        let top = |field: Field, entries: u64, count: usize| {
            let query = self.query(&terms, field, prefix);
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
        let pages = top(fields.page_words, manifest.pages.len() as u64, CANDIDATES)?;
        let unranked = pages.get(CANDIDATES - 1).map_or(0.0, |(score, _)| *score);
        let pages: HashMap<_, _> = pages.into_iter().map(|(score, at)| (page_id(at), score)).collect();

        let mut passages = Vec::new();
        // A passage that every page repeats can fill the first list by itself.
        for count in [CANDIDATES, 100 * CANDIDATES] {
            passages = top(fields.passage_words, manifest.passages, count)?;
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
                text: stored(fields.text).to_owned(),
                score: score / (score + 10.0),
            }));
        }
        Ok(hits)
    }

    fn query(&self, terms: &BTreeMap<String, f32>, field: Field, prefix: Option<&str>) -> BooleanQuery {
        let term = |field, text: &str, option| Box::new(TermQuery::new(Term::from_field_text(field, text), option));
        let clauses = terms.iter().map(|(stem, weight)| {
            Box::new(BoostQuery::new(term(field, stem, IndexRecordOption::WithFreqs), *weight)) as Box<dyn Query>
        });
        let any_word = BooleanQuery::union(clauses.collect());
        let Some(prefix) = prefix.map(|prefix| prefix.trim_end_matches('/')).filter(|prefix| !prefix.is_empty()) else {
            return any_word;
        };
        let within = ConstScoreQuery::new(term(self.fields.prefix, prefix, IndexRecordOption::Basic), 0.0);
        BooleanQuery::new(vec![(Occur::Must, Box::new(any_word)), (Occur::Must, Box::new(within))])
    }
}

/// The query's stems in every language of the base, with their weights.
fn terms(query: &str, manifest: &Manifest) -> BTreeMap<String, f32> {
    let languages: Vec<_> = manifest.languages.iter().filter_map(|code| Language::from_tag(code)).collect();
    let mut terms = BTreeMap::new();
    text::words(query, |word| {
        // They still count for a little: "with" and "for" are topics in a language's manual.
        let weight = if text::is_stop_word(word) { STOP_WORD_WEIGHT } else { 1.0 };
        if terms.len() < MAX_TERMS {
            terms.extend(languages.iter().map(|language| (language.stem(word), weight)));
        }
    });
    terms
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
