//! Lists in the order of their numbers, a page at a time.

/// `after` and `before` are meant in the list's own order.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub after: Option<i64>,
    pub before: Option<i64>,
    pub limit: usize,
    pub newest_first: bool,
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub has_more: bool,
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(&T) -> U) -> Page<U> {
        Page { items: self.items.iter().map(convert).collect(), has_more: self.has_more }
    }
}

impl Cursor {
    /// Both are exclusive.
    fn bounds(self) -> (i64, i64) {
        let (low, high) = if self.newest_first { (self.before, self.after) } else { (self.after, self.before) };
        (low.unwrap_or(-1), high.unwrap_or(i64::MAX))
    }

    /// With only `before`, the page is the one that ends there.
    fn reads_backwards(self) -> bool {
        self.before.is_some() && self.after.is_none()
    }

    fn reads_downwards(self) -> bool {
        self.newest_first != self.reads_backwards()
    }

    /// The end of a query whose rows are enough for `page`.
    pub(super) fn sql(self) -> String {
        let ((low, high), direction) = (self.bounds(), if self.reads_downwards() { "DESC" } else { "ASC" });
        format!("AND number > {low} AND number < {high} ORDER BY number {direction} LIMIT {}", self.limit + 1)
    }

    /// The items come with their numbers, in any order.
    pub fn page<T>(self, numbered: impl IntoIterator<Item = (i64, T)>) -> Page<T> {
        let (low, high) = self.bounds();
        let mut within = Vec::from_iter(numbered.into_iter().filter(|(number, _)| low < *number && *number < high));
        within.sort_by_key(|(number, _)| if self.reads_downwards() { -number } else { *number });
        let has_more = within.len() > self.limit;
        let mut items = Vec::from_iter(within.into_iter().take(self.limit).map(|(_, item)| item));
        if self.reads_backwards() {
            items.reverse();
        }
        Page { items, has_more }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn pages_give_the_whole_list_in_either_direction(count in 1..12i64, limit in 1..5usize, newest_first: bool) {
            let page = |after, before| Cursor { after, before, limit, newest_first }.page((0..count).map(|n| (n, n)));
            let whole: Vec<_> = if newest_first { (0..count).rev().collect() } else { (0..count).collect() };
            let (mut forwards, mut backwards) = (Vec::new(), whole[whole.len() - 1..].to_vec());
            loop {
                let next = page(forwards.last().copied(), None);
                forwards.extend(next.items);
                if !next.has_more { break }
            }
            loop {
                let previous = page(None, Some(backwards[0]));
                backwards.splice(0..0, previous.items);
                if !previous.has_more { break }
            }
            prop_assert_eq!([&forwards, &backwards], [&whole; 2]);
        }
    }
}
