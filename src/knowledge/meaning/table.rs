//! The vectors of one source, in memory and by content.
//!
//! A search compares the query with every row. At the size of a manual that takes milliseconds, misses nothing, and
//! needs no graph that would have to be built at each start and mended at each refresh.

use std::collections::{HashMap, HashSet};

use super::space::{QueryVector, Space};
use super::vector::Vector;

#[derive(Default)]
pub struct Table {
    /// The id of the space that all its vectors are in.
    space: Option<i64>,
    dimensions: usize,
    /// Row after row.
    values: Vec<i8>,
    /// The content and the scale of each row.
    rows: Vec<(u64, f32)>,
    row_of: HashMap<u64, usize>,
    /// The contents that the embedder would not take.
    refused: HashSet<u64>,
}

impl Table {
    /// Drops every row that is not wanted or is of another space, and makes room for the rest.
    pub(super) fn prepare(&mut self, space: &Space, wanted: &HashSet<u64>) {
        if self.space != Some(space.id) {
            *self = Self { space: Some(space.id), dimensions: space.dimensions(), ..Self::default() };
        }
        for row in (0..self.rows.len()).rev() {
            if !wanted.contains(&self.rows[row].0) {
                self.remove(row);
            }
        }
        self.refused.retain(|content| wanted.contains(content));
        self.values.shrink_to(wanted.len() * self.dimensions);
        self.values.reserve_exact((wanted.len() - self.rows.len()) * self.dimensions);
    }

    /// The last row takes its place.
    fn remove(&mut self, row: usize) {
        self.row_of.remove(&self.rows.swap_remove(row).0);
        let last = self.rows.len() * self.dimensions;
        self.values.copy_within(last.., row * self.dimensions);
        self.values.truncate(last);
        if let Some((moved, _)) = self.rows.get(row) {
            self.row_of.insert(*moved, row);
        }
    }

    pub(super) fn insert(&mut self, content: u64, vector: &Vector) {
        if vector.dimensions() == self.dimensions && !self.row_of.contains_key(&content) {
            self.row_of.insert(content, self.rows.len());
            self.rows.push((content, vector.scale));
            self.values.extend_from_slice(&vector.values);
        }
    }

    pub(super) fn note_refusal(&mut self, content: u64) {
        self.refused.insert(content);
    }

    pub(super) fn lacks(&self, content: u64) -> bool {
        !self.row_of.contains_key(&content) && !self.refused.contains(&content)
    }

    pub fn stored(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn refused(&self) -> usize {
        self.refused.len()
    }

    /// Whether it has vectors that the query can be compared with.
    pub fn serves(&self, query: &QueryVector) -> bool {
        self.space == Some(query.space.id) && !self.rows.is_empty()
    }

    /// `None` if that content has no vector yet.
    pub fn closeness(&self, query: &QueryVector, content: u64) -> Option<f32> {
        self.row_of.get(&content).filter(|_| self.serves(query)).map(|row| self.closeness_of_row(query, *row))
    }

    fn closeness_of_row(&self, query: &QueryVector, row: usize) -> f32 {
        let values = &self.values[row * self.dimensions..][..self.dimensions];
        query.space.closeness(query.vector.cosine_with(values, self.rows[row].1))
    }

    /// The `count` contents that are closest to the query, in no order. With `among`, only those are looked at.
    pub fn nearest(&self, query: &QueryVector, count: usize, among: Option<&HashSet<u64>>) -> Vec<(f32, u64)> {
        if !self.serves(query) {
            return Vec::new();
        }
        let mut found: Vec<_> = match among {
            Some(among) => {
                among.iter().filter_map(|content| Some((self.closeness(query, *content)?, *content))).collect()
            }
            None => (0..self.rows.len()).map(|row| (self.closeness_of_row(query, row), self.rows[row].0)).collect(),
        };
        if found.len() > count {
            found.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            found.truncate(count);
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;

    use super::*;

    /// The higher the content, the further it turns from that of 0.
    fn vector(content: u64) -> Vector {
        Vector::new(&[20.0, content as f32]).unwrap()
    }

    fn query(space: i64) -> QueryVector {
        QueryVector { space: Arc::new(Space { id: space, landmark: vector(0), baseline: 0.0 }), vector: vector(0) }
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn rows_keep_their_vectors_while_others_come_and_go(rounds in prop::collection::vec(prop::collection::hash_set(0..20u64, 1..12), 1..5)) {
            let (mut table, query) = (Table::default(), query(1));
            for wanted in rounds {
                table.prepare(&query.space, &wanted);
                wanted.iter().for_each(|content| table.insert(*content, &vector(*content)));
                for content in 0..20 {
                    let expected = wanted.contains(&content).then(|| query.space.closeness(query.vector.cosine(&vector(content))));
                    prop_assert_eq!(table.closeness(&query, content), expected);
                }
                prop_assert_eq!(table.nearest(&query, 1, None)[0].1, wanted.into_iter().min().unwrap());
            }
        }
    }

    #[test]
    fn a_query_of_another_space_is_compared_with_nothing() {
        let mut table = Table::default();
        table.prepare(&query(1).space, &[3].into());
        table.insert(3, &vector(3));
        assert_eq!((table.closeness(&query(2), 3), table.nearest(&query(2), 1, None)), (None, Vec::new()));
    }
}
