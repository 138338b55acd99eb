//! Typed reading of a URL's query, with errors that name the parameter. A blank one counts as absent.

use std::collections::HashMap;
use std::ops::Range;

use crate::util::dates;
use crate::util::failure::Failure;

pub struct QueryFields<'q>(pub &'q HashMap<String, String>);

impl<'q> QueryFields<'q> {
    fn read<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&'q str) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let text = self.0.get(name).map(|text| text.trim()).filter(|text| !text.is_empty());
        text.map(|text| read(text).ok_or_else(|| Failure::invalid(name, format!("'{name}' must be {expected}."))))
            .transpose()
    }

    pub fn name(&self, name: &str) -> Result<Option<&'q str>, Failure> {
        self.read(name, "one line of text", |text| Some(text).filter(|text| !text.contains(char::is_control)))
    }

    /// One of `words`, in any letter case.
    pub fn word(&self, name: &str, words: &[&'static str]) -> Result<Option<&'static str>, Failure> {
        let find = |text: &str| words.iter().find(|word| word.eq_ignore_ascii_case(text)).copied();
        self.read(name, &format!("one of: {}", words.join(", ")), find)
    }

    /// The Unix milliseconds from `since` to `until`, which include their days.
    pub fn period(&self) -> Result<Range<i64>, Failure> {
        let time =
            |name| self.read(name, "a date such as 2026-03-01, or a time such as 2026-03-01T12:00:00Z", dates::parse);
        Ok(time("since")?.map_or(0, |since| since.start)..time("until")?.map_or(i64::MAX, |until| until.end))
    }
}
