//! BM25 over several indexes, as if they were one.

use tantivy::collector::TopDocs;
use tantivy::query::{
    Bm25StatisticsProvider, BooleanQuery, BoostQuery, ConstScoreQuery, EnableScoring, Query, TermQuery,
};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocAddress, Term};

use super::columns::Address;
use super::query::Terms;
use super::snapshot::{Snapshot, advance_to};

/// A search among the entries of one kind. Passages and pages share an index, but each is weighed against its own.
pub struct Bm25<'s> {
    pub snapshots: &'s [Snapshot],
    /// How many there are of that kind.
    pub entries: u64,
    /// The terms to look for in each field, and that field's weight.
    pub fields: Vec<(Field, &'s Terms, f32)>,
}

impl Bm25<'_> {
    /// The `count` best entries that have any of the terms.
    pub fn top(&self, count: usize) -> tantivy::Result<Vec<(f32, Address)>> {
        let (best, mut found) = (TopDocs::with_limit(count).order_by_score(), Vec::new());
        for (number, snapshot) in self.snapshots.iter().enumerate() {
            // A union that stands alone can skip the entries that cannot be among the best.
            let mut query: Box<dyn Query> = Box::new(BooleanQuery::union(self.term_queries().collect()));
            if let Some(scope) = snapshot.scope() {
                query = Box::new(BooleanQuery::intersection(vec![
                    query,
                    Box::new(ConstScoreQuery::new(Box::new(scope), 0.0)),
                ]));
            }
            let scored = snapshot.searcher.search_with_statistics_provider(&*query, &best, self)?;
            found.extend(scored.into_iter().map(|(score, document)| (score, Address { snapshot: number, document })));
        }
        Ok(keep_best(found, count))
    }

    /// The `count` best entries that have one of these contents, whether or not they have a term.
    ///
    /// Each term is sought in those few entries. A union would score thousands of others on its way to each.
    pub fn top_among(&self, contents: &[u64], count: usize) -> tantivy::Result<Vec<(f32, Address)>> {
        let mut found = Vec::new();
        for (number, snapshot) in self.snapshots.iter().enumerate() {
            let scoring = EnableScoring::enabled_from_statistics_provider(self, &snapshot.searcher);
            let terms = self.term_queries().map(|query| query.weight(scoring)).collect::<Result<Vec<_>, _>>()?;
            for (segment_number, entries) in (0..).zip(snapshot.entries_with(contents)?) {
                let (segment, mut scores) =
                    (snapshot.searcher.segment_reader(segment_number), vec![0.0; entries.len()]);
                for term in terms.iter().filter(|_| !entries.is_empty()) {
                    let mut holders = term.scorer(segment, 1.0)?;
                    for (entry, score) in entries.iter().zip(&mut scores) {
                        *score += if advance_to(&mut holders, *entry) { holders.score() } else { 0.0 };
                    }
                }
                let address = |entry| Address { snapshot: number, document: DocAddress::new(segment_number, entry) };
                found.extend(scores.into_iter().zip(entries.into_iter().map(address)));
            }
        }
        Ok(keep_best(found, count))
    }

    /// What a term scores in an entry of average length that has it once. One that no entry has scores the most.
    pub fn rarity(&self, field: Field, term: &str) -> tantivy::Result<f32> {
        let (holders, all) =
            (self.doc_freq(&Term::from_field_text(field, term))? as f32, self.total_num_docs()? as f32);
        Ok(((all - holders + 0.5) / (holders + 0.5)).ln_1p())
    }

    fn term_queries(&self) -> impl Iterator<Item = Box<dyn Query>> {
        self.fields.iter().flat_map(|(field, terms, boost)| {
            terms.iter().map(move |(text, weight)| {
                let term = TermQuery::new(Term::from_field_text(*field, text), IndexRecordOption::WithFreqs);
                Box::new(BoostQuery::new(Box::new(term), weight * boost)) as Box<dyn Query>
            })
        })
    }
}

fn keep_best(mut found: Vec<(f32, Address)>, count: usize) -> Vec<(f32, Address)> {
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.truncate(count);
    found
}

/// They are summed over all indexes, so that their scores can be compared.
impl Bm25StatisticsProvider for Bm25<'_> {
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
