//! A passage's score: its own BM25, plus that of its heading and of its page.
//!
//! The weights were chosen on questions about four manuals, where any near them does about as well.

use std::collections::{HashMap, HashSet};

use tantivy::collector::TopDocs;
use tantivy::columnar::Column;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery, BoostQuery, ConstScoreQuery, Occur, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocAddress, Term};

use super::query::{Question, Terms};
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

pub struct Ranking<'s> {
    pub snapshots: &'s [Snapshot],
    pub fields: Fields,
    pub question: Question,
}

/// An entry of one of the indexes.
#[derive(Clone, Copy)]
pub struct Address {
    pub snapshot: usize,
    pub document: DocAddress,
}

pub struct Candidate {
    pub at: Address,
    passage_score: f32,
    page_score: f32,
    is_first_choice: bool,
}

impl Candidate {
    pub fn score(&self) -> f32 {
        self.passage_score + self.page_score
    }
}

impl Ranking<'_> {
    /// The passages in order, best first. There are at least `limit` if so many match.
    pub fn best(&self, limit: usize) -> tantivy::Result<Vec<Candidate>> {
        let (fields, Question { terms, pairs, language, .. }) = (self.fields, &self.question);
        let (page_id, text_id) = (self.column("page_id")?, self.column("text_id")?);
        let (precedence, language_id) = (self.column("precedence")?, self.column("language")?);
        let page_of = |at: Address| (at.snapshot, page_id.of(at));
        let wanted = language.map(|language| fingerprint(language.code));
        let manifests = || self.snapshots.iter().map(|snapshot| &snapshot.manifest);

        let of_pages = [(fields.page_words, terms, 1.0), (fields.topic_words, terms, TOPIC_WEIGHT)];
        let pages = self.top(&of_pages, manifests().map(|manifest| manifest.pages.len() as u64).sum(), CANDIDATES)?;
        let unranked = pages.get(CANDIDATES - 1).map_or(0.0, |(score, _)| *score);
        let pages: HashMap<_, _> = pages.into_iter().map(|(score, at)| (page_of(at), score)).collect();

        let candidate = |(score, at): (f32, Address)| {
            let is_copy = page_id.of(at).is_some_and(|id| self.snapshots[at.snapshot].manifest.copies.contains(&id));
            let is_foreign = wanted.is_some() && language_id.of(at) != wanted;
            let weight = SECOND_CHOICE_WEIGHT.powi(i32::from(is_copy) + i32::from(is_foreign));
            let page_score = weight * PAGE_WEIGHT * pages.get(&page_of(at)).unwrap_or(&unranked);
            Candidate { at, passage_score: weight * score, page_score, is_first_choice: !is_copy && !is_foreign }
        };
        let best_first = |a: &Candidate, b: &Candidate| {
            b.score().total_cmp(&a.score()).then_with(|| precedence.of(a.at).cmp(&precedence.of(b.at)))
        };
        let of_passages = [
            (fields.passage_words, terms, 1.0),
            (fields.heading_words, terms, HEADING_WEIGHT),
            (fields.passage_pairs, pairs, PAIR_WEIGHT),
        ];
        let (mut passages, passage_count) = (Vec::new(), manifests().map(|manifest| manifest.passages).sum());
        // A passage that every page repeats, or a page in many versions, can fill the first list by itself.
        for count in [CANDIDATES, 100 * CANDIDATES] {
            passages = self.top(&of_passages, passage_count, count)?.into_iter().map(candidate).collect();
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
            passage.page_score *=
                *shares.entry(page_of(passage.at)).and_modify(|share| *share *= SAME_PAGE_WEIGHT).or_insert(1.0);
        }
        passages.sort_by(best_first);
        Ok(passages)
    }

    /// The `count` best entries of all indexes. `entries` is how many there are of the kind that has these fields.
    fn top(&self, fields: &[(Field, &Terms, f32)], entries: u64, count: usize) -> tantivy::Result<Vec<(f32, Address)>> {
        let statistics = Statistics { snapshots: self.snapshots, entries };
        let (best, mut found) = (TopDocs::with_limit(count).order_by_score(), Vec::new());
        for (snapshot, Snapshot { searcher, prefix, .. }) in self.snapshots.iter().enumerate() {
            let scored =
                searcher.search_with_statistics_provider(&self.query(fields, prefix.as_deref()), &best, &statistics)?;
            found.extend(scored.into_iter().map(|(score, document)| (score, Address { snapshot, document })));
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.truncate(count);
        Ok(found)
    }

    fn query(&self, fields: &[(Field, &Terms, f32)], prefix: Option<&str>) -> BooleanQuery {
        let term = |field, text: &str, option| Box::new(TermQuery::new(Term::from_field_text(field, text), option));
        let clauses = fields.iter().flat_map(|(field, terms, boost)| {
            terms.iter().map(move |(text, weight)| {
                Box::new(BoostQuery::new(term(*field, text, IndexRecordOption::WithFreqs), weight * boost))
                    as Box<dyn Query>
            })
        });
        let query = BooleanQuery::union(clauses.collect());
        let Some(prefix) = prefix.map(|prefix| prefix.trim_end_matches('/')).filter(|prefix| !prefix.is_empty()) else {
            return query;
        };
        let within = ConstScoreQuery::new(term(self.fields.prefix, prefix, IndexRecordOption::Basic), 0.0);
        BooleanQuery::new(vec![(Occur::Must, Box::new(query)), (Occur::Must, Box::new(within))])
    }

    fn column(&self, name: &str) -> tantivy::Result<Columns> {
        let of_snapshot = |snapshot: &Snapshot| {
            snapshot.searcher.segment_readers().iter().map(|segment| segment.fast_fields().u64(name)).collect()
        };
        self.snapshots.iter().map(of_snapshot).collect::<Result<_, _>>().map(Columns)
    }
}

/// One field's values, by snapshot and segment.
struct Columns(Vec<Vec<Column<u64>>>);

impl Columns {
    fn of(&self, Address { snapshot, document }: Address) -> Option<u64> {
        self.0.get(snapshot)?.get(document.segment_ord as usize)?.first(document.doc_id)
    }
}

/// BM25's statistics, summed over all indexes so that their scores can be compared.
struct Statistics<'s> {
    snapshots: &'s [Snapshot],
    /// Passages and pages share an index, but each kind is weighed against its own.
    entries: u64,
}

impl Bm25StatisticsProvider for Statistics<'_> {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        self.snapshots.iter().map(|snapshot| snapshot.searcher.total_num_tokens(field)).sum()
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.entries.max(1))
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        let count: u64 =
            self.snapshots.iter().map(|snapshot| snapshot.searcher.doc_freq(term)).sum::<Result<_, _>>()?;
        // Deleted entries are counted until their segment is merged.
        Ok(count.min(self.entries))
    }
}
