//! Searching an index: BM25 of the passage, plus that of its heading and of its page.
//!
//! The weights were chosen on questions about four manuals, where any near them does about as well.

use std::collections::{HashMap, HashSet};

use tantivy::collector::TopDocs;
use tantivy::columnar::Column;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery, BoostQuery, ConstScoreQuery, Occur, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Value};
use tantivy::{DocAddress, Searcher, TantivyDocument, Term};

use super::index::{Index, digest};
use super::manifest::Manifest;
use super::path::with_anchor;
use super::query::{Question, Terms, Vocabulary};

const PAGE_WEIGHT: f32 = 0.6;
const TOPIC_WEIGHT: f32 = 0.5;
/// It puts the entry for a name before the passages that only mention it.
const HEADING_WEIGHT: f32 = 0.25;
const PAIR_WEIGHT: f32 = 0.2;
/// For a page that is another's copy, or is in another language than the question.
const SECOND_CHOICE_WEIGHT: f32 = 0.5;
/// Each further passage of a page gets this much less of the page's score, so that other pages get their turn.
const SAME_PAGE_WEIGHT: f32 = 0.8;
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
        let question = Vocabulary { searcher: &searcher, fields, manifest }.read(query);
        if !question.is_answerable {
            return Ok(Vec::new());
        }
        let search = Search { index: self, searcher: &searcher, manifest, question, prefix };
        let mut hits = Vec::new();
        for Candidate { at, own, page, .. } in search.ranked(limit)?.into_iter().take(limit) {
            let entry: TantivyDocument = searcher.doc(at)?;
            let stored = |field| entry.get_first(field).and_then(|value| value.as_str()).unwrap_or_default();
            hits.extend(manifest.pages.get(stored(fields.path)).map(|indexed| Hit {
                path: stored(fields.path).to_owned(),
                title: indexed.title.clone(),
                url: with_anchor(&indexed.url, stored(fields.anchor)),
                headings:
                    entry.get_all(fields.headings).filter_map(|value| value.as_str()).map(str::to_owned).collect(),
                text: stored(fields.text).to_owned(),
                score: (own + page) / (own + page + HALF_SCORE),
            }));
        }
        Ok(hits)
    }
}

struct Search<'s> {
    index: &'s Index,
    searcher: &'s Searcher,
    manifest: &'s Manifest,
    question: Question,
    prefix: Option<&'s str>,
}

struct Candidate {
    at: DocAddress,
    /// The two parts of its score.
    own: f32,
    page: f32,
    is_first_choice: bool,
}

impl Search<'_> {
    fn ranked(&self, limit: usize) -> tantivy::Result<Vec<Candidate>> {
        let (fields, Question { terms, pairs, language, .. }) = (self.index.fields, &self.question);
        let (page_id, text_id) = (self.column("page_id")?, self.column("text_id")?);
        let (precedence, language_id) = (self.column("precedence")?, self.column("language")?);
        let wanted = language.map(|language| digest(language.code));

        let of_pages = [(fields.page_words, terms, 1.0), (fields.topic_words, terms, TOPIC_WEIGHT)];
        let pages = self.top(&of_pages, self.manifest.pages.len() as u64, CANDIDATES)?;
        let unranked = pages.get(CANDIDATES - 1).map_or(0.0, |(score, _)| *score);
        let pages: HashMap<_, _> = pages.into_iter().map(|(score, at)| (page_id.of(at), score)).collect();
        let candidate = |(score, at): (f32, DocAddress)| {
            let is_copy = page_id.of(at).is_some_and(|id| self.manifest.copies.contains(&id));
            let is_foreign = wanted.is_some() && language_id.of(at) != wanted;
            let weight = SECOND_CHOICE_WEIGHT.powi(i32::from(is_copy) + i32::from(is_foreign));
            let page = weight * PAGE_WEIGHT * pages.get(&page_id.of(at)).unwrap_or(&unranked);
            Candidate { at, own: weight * score, page, is_first_choice: !is_copy && !is_foreign }
        };
        let best_first = |a: &Candidate, b: &Candidate| {
            (b.own + b.page).total_cmp(&(a.own + a.page)).then_with(|| precedence.of(a.at).cmp(&precedence.of(b.at)))
        };

        let of_passages = [
            (fields.passage_words, terms, 1.0),
            (fields.heading_words, terms, HEADING_WEIGHT),
            (fields.passage_pairs, pairs, PAIR_WEIGHT),
        ];
        let mut passages = Vec::new();
        // A passage that every page repeats, or a page in many versions, can fill the first list by itself.
        for count in [CANDIDATES, 100 * CANDIDATES] {
            passages = self.top(&of_passages, self.manifest.passages, count)?.into_iter().map(candidate).collect();
            let is_all = passages.len() < count;
            passages.sort_by(best_first);
            let mut distinct = HashSet::new();
            passages.retain(|passage| distinct.insert(text_id.of(passage.at)));
            if is_all || passages.iter().filter(|passage| passage.is_first_choice).count() >= limit {
                break;
            }
        }
        let mut shares = HashMap::new();
        for passage in &mut passages {
            passage.page *=
                *shares.entry(page_id.of(passage.at)).and_modify(|share| *share *= SAME_PAGE_WEIGHT).or_insert(1.0);
        }
        passages.sort_by(best_first);
        Ok(passages)
    }

    /// `entries` is how many there are of the kind that has these fields.
    fn top(
        &self,
        fields: &[(Field, &Terms, f32)],
        entries: u64,
        count: usize,
    ) -> tantivy::Result<Vec<(f32, DocAddress)>> {
        let term = |field, text: &str, option| Box::new(TermQuery::new(Term::from_field_text(field, text), option));
        let clauses = fields.iter().flat_map(|(field, terms, boost)| {
            terms.iter().map(move |(text, weight)| {
                Box::new(BoostQuery::new(term(*field, text, IndexRecordOption::WithFreqs), weight * boost))
                    as Box<dyn Query>
            })
        });
        let mut query = BooleanQuery::union(clauses.collect());
        if let Some(prefix) = self.prefix.map(|prefix| prefix.trim_end_matches('/')).filter(|prefix| !prefix.is_empty())
        {
            let within = ConstScoreQuery::new(term(self.index.fields.prefix, prefix, IndexRecordOption::Basic), 0.0);
            query = BooleanQuery::new(vec![(Occur::Must, Box::new(query)), (Occur::Must, Box::new(within))]);
        }
        let statistics = Statistics { searcher: self.searcher, entries };
        self.searcher.search_with_statistics_provider(&query, &TopDocs::with_limit(count).order_by_score(), &statistics)
    }

    fn column(&self, name: &str) -> tantivy::Result<Numbers> {
        let segments = self.searcher.segment_readers().iter();
        segments.map(|segment| segment.fast_fields().u64(name)).collect::<Result<_, _>>().map(Numbers)
    }
}

/// One field's values, by segment.
struct Numbers(Vec<Column<u64>>);

impl Numbers {
    fn of(&self, at: DocAddress) -> Option<u64> {
        self.0.get(at.segment_ord as usize)?.first(at.doc_id)
    }
}

/// Passages and pages share the index, but each kind is weighed against its own.
struct Statistics<'s> {
    searcher: &'s Searcher,
    entries: u64,
}

impl Bm25StatisticsProvider for Statistics<'_> {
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
