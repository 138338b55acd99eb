//! BM25 over several indexes, as if they were one.

use tantivy::Term;
use tantivy::collector::TopDocs;
use tantivy::query::{
    Bm25StatisticsProvider, BooleanQuery, BoostQuery, ConstScoreQuery, Occur, Query, TermQuery, TermSetQuery,
};
use tantivy::schema::{Field, IndexRecordOption};

use super::columns::Address;
use super::query::Terms;
use super::snapshot::Snapshot;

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
        self.collect(count, |_| vec![(Occur::Must, self.query())])
    }

    /// The `count` best entries that have one of these contents, whether or not they have a term.
    pub fn top_among(&self, contents: &[u64], count: usize) -> tantivy::Result<Vec<(f32, Address)>> {
        self.collect(count, |snapshot| {
            let ids = contents.iter().map(|content| Term::from_field_u64(snapshot.fields.content_id, *content));
            vec![filter(Box::new(TermSetQuery::new(ids))), (Occur::Should, self.query())]
        })
    }

    /// What a term scores in an entry of average length that has it once. One that no entry has scores the most.
    pub fn rarity(&self, field: Field, term: &str) -> tantivy::Result<f32> {
        let (holders, all) =
            (self.doc_freq(&Term::from_field_text(field, term))? as f32, self.total_num_docs()? as f32);
        Ok(((all - holders + 0.5) / (holders + 0.5)).ln_1p())
    }

    fn collect(
        &self,
        count: usize,
        clauses: impl Fn(&Snapshot) -> Vec<Clause>,
    ) -> tantivy::Result<Vec<(f32, Address)>> {
        let (best, mut found) = (TopDocs::with_limit(count).order_by_score(), Vec::new());
        for (number, snapshot) in self.snapshots.iter().enumerate() {
            let mut clauses = clauses(snapshot);
            clauses.extend(snapshot.scope().map(|scope| filter(Box::new(scope))));
            // A union that stands alone can skip the entries that cannot be among the best.
            let query = if clauses.len() == 1 { clauses.remove(0).1 } else { Box::new(BooleanQuery::new(clauses)) };
            let scored = snapshot.searcher.search_with_statistics_provider(&*query, &best, self)?;
            found.extend(scored.into_iter().map(|(score, document)| (score, Address { snapshot: number, document })));
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.truncate(count);
        Ok(found)
    }

    fn query(&self) -> Box<dyn Query> {
        let clauses = self.fields.iter().flat_map(|(field, terms, boost)| {
            terms.iter().map(move |(text, weight)| {
                let term = TermQuery::new(Term::from_field_text(*field, text), IndexRecordOption::WithFreqs);
                Box::new(BoostQuery::new(Box::new(term), weight * boost)) as Box<dyn Query>
            })
        });
        Box::new(BooleanQuery::union(clauses.collect()))
    }
}

type Clause = (Occur, Box<dyn Query>);

fn filter(query: Box<dyn Query>) -> Clause {
    (Occur::Must, Box::new(ConstScoreQuery::new(query, 0.0)))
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
