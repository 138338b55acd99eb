//! Which page of a PDF each part of its text is on.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Document, markdown};
use crate::util::text;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PageStart {
    /// In bytes of the Markdown.
    pub offset: usize,
    /// Counted from 1. `None` where the parser does not tell.
    pub number: Option<u32>,
}

/// Reads the parser's Markdown, which has a comment before each page with prose. `pages` is how many the PDF has.
pub fn read(marked: &str, pages: u32) -> Document {
    static MARK: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?m)^<!-- Page (\d{1,9}) -->$"));
    let marks: Vec<_> = MARK.captures_iter(marked).filter_map(|found| found[1].parse::<u32>().ok()).collect();
    let numbers = || [0].into_iter().chain(marks.iter().copied()).chain([pages.saturating_add(1)]);
    let (mut whole, mut starts) = (String::new(), Vec::new());
    for (stretch, (number, next)) in MARK.split(marked).zip(numbers().zip(numbers().skip(1))) {
        // A page that has only tables gets no mark, so the tables before a gap may be on any page of it.
        let (own, doubtful) = stretch.split_at(if next == number + 1 { stretch.len() } else { last_tables(stretch) });
        for (text, number) in [(own, Some(number).filter(|number| *number > 0)), (doubtful, None)] {
            let text = markdown::clean(text);
            if !text.is_empty() {
                whole.push_str(if whole.is_empty() { "" } else { "\n\n" });
                starts.push(PageStart { offset: whole.len(), number: number.or((pages == 1).then_some(1)) });
                whole.push_str(&text);
            }
        }
    }
    Document { pages: starts, ..markdown::of_converted(&whole) }
}

/// Where the tables start that the text ends with.
fn last_tables(text: &str) -> usize {
    let rows = text.split_inclusive('\n').rev().take_while(|line| line.starts_with('|') || line.trim().is_empty());
    text.len() - rows.map(str::len).sum::<usize>()
}

impl Document {
    /// The number of the page that a place is on, and where that page ends.
    pub fn page_at(&self, offset: usize) -> (Option<u32>, usize) {
        let (before, after) = self.pages.split_at(self.pages.partition_point(|page| page.offset <= offset));
        (before.last().and_then(|page| page.number), after.first().map_or(self.markdown.len(), |next| next.offset))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn pages(marked: &str, count: u32) -> Vec<(String, Option<u32>)> {
        let document = read(marked, count);
        document.passages().iter().map(|passage| (passage.whole(&document), passage.page)).collect()
    }

    #[test]
    fn no_passage_spans_two_pages_and_a_table_before_a_gap_has_none() {
        let marked = "<!-- Page 1 -->\n\nOne.\n\n|a|\n\n<!-- Page 2 -->\n\nTwo.\n\n|b|\n\n<!-- Page 4 -->\n\nFour.";
        let expected = [("One.\n\n|a|", Some(1)), ("Two.", Some(2)), ("|b|", None), ("Four.", Some(4))];
        assert_eq!(pages(marked, 4), expected.map(|(text, page)| (text.to_owned(), page)));
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn every_word_is_kept_on_its_page(texts in prop::collection::vec("(# |é|\\r|\\n| |\u{1}){0,6}", 1..6)) {
            let page = |(number, text)| format!("<!-- Page {number} -->\n\n{text}w{number}{text}\n\n");
            let found = pages(&(1..).zip(&texts).map(page).collect::<String>(), texts.len() as u32);
            for number in 1..=texts.len() as u32 {
                let word = format!("w{number}");
                prop_assert!(found.iter().any(|(text, page)| text.contains(&word) && *page == Some(number)));
            }
        }
    }
}
