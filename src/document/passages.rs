//! A document in pieces of a size that can be ranked and quoted.

use std::ops::Range;

use super::Document;
use crate::text;

const TARGET_CHARS: usize = 1200;
/// A section this short is kept whole rather than left with a stub.
const MOST_CHARS: usize = 1600;

#[derive(Clone, Debug, PartialEq)]
pub struct Passage<'d> {
    /// In bytes of the Markdown.
    pub range: Range<usize>,
    /// The nearest place at or above it that can be linked to.
    pub anchor: Option<&'d str>,
    /// The first line of its section.
    pub heading: &'d str,
}

impl Document {
    pub fn passages(&self) -> Vec<Passage<'_>> {
        let markdown = &self.markdown;
        let starts = [(0, None)]
            .into_iter()
            .chain(self.sections.iter().map(|section| (section.offset, section.anchor.as_deref())));
        let ends = self.sections.iter().map(|section| section.offset).chain([markdown.len()]);
        let (mut passages, mut nearest, mut carried) = (Vec::new(), None, None);
        for (n, ((start, anchor), end)) in starts.zip(ends).enumerate() {
            nearest = anchor.or(nearest);
            let body = markdown[start..end].trim();
            let heading = if n == 0 { "" } else { text::clip(body.lines().next().unwrap_or_default(), 200) };
            let mut from = carried.take().unwrap_or(start);
            // A heading with nothing under it belongs to what follows.
            if body == heading && end < markdown.len() && end - from < TARGET_CHARS {
                carried = Some(from);
                continue;
            }
            while from < end {
                let piece = &markdown[from..from + first_piece(&markdown[from..end])];
                let trimmed = piece.trim_start_matches('\n');
                let at = from + piece.len() - trimmed.len();
                if !trimmed.trim().is_empty() {
                    passages.push(Passage { range: at..at + trimmed.trim_end().len(), anchor: nearest, heading });
                }
                from += piece.len();
            }
        }
        passages
    }
}

fn first_piece(section: &str) -> usize {
    if text::clip(section, MOST_CHARS).len() == section.len() {
        section.len()
    } else {
        natural_end(text::clip(section, TARGET_CHARS), 2)
    }
}

/// Where to end a piece: at the best break within the last `1/part` of it.
pub(super) fn natural_end(piece: &str, part: usize) -> usize {
    let least = piece.len() - piece.len() / part;
    let after = |mark: &&str| piece.rfind(mark).map(|at| at + mark.len()).filter(|end| *end >= least);
    ["\n\n", "\n", ". ", "。", " "].iter().find_map(after).unwrap_or(piece.len())
}

/// The text less the targets of its links, and how many of its bytes are link labels.
pub fn visible_text(markdown: &str) -> (String, usize) {
    let (mut text, mut linked, mut rest) = (String::with_capacity(markdown.len()), 0, markdown);
    while let Some((before, after)) = rest.split_once("](") {
        let target = after.find([')', '\n']).unwrap_or(after.len());
        let (plain, label) = before.rsplit_once('[').unwrap_or((before, ""));
        text.extend([plain, label]);
        linked += label.len();
        rest = after[target..].strip_prefix(')').unwrap_or(&after[target..]);
    }
    text.push_str(rest);
    (text, linked)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::markdown;
    use proptest::prelude::*;

    #[test]
    fn a_bare_heading_joins_the_section_below_it() {
        let page = markdown::read("# Billing\n\n## Refunds\n\nNine days.\n\n## Tax\n\nNone.", None);
        let found: Vec<_> =
            page.passages().into_iter().map(|passage| (&page.markdown[passage.range], passage.anchor)).collect();
        assert_eq!(
            found,
            [("# Billing\n\n## Refunds\n\nNine days.", Some("refunds")), ("## Tax\n\nNone.", Some("tax"))]
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn passages_are_bounded_and_lose_nothing(text in "(\n# h\n|\n\n|中{1,900}|word |\\. ){0,30}") {
            let page = markdown::read(&text, None);
            let pieces: Vec<_> = page.passages().into_iter().map(|passage| &page.markdown[passage.range]).collect();
            prop_assert!(pieces.iter().all(|piece| piece.chars().count() <= MOST_CHARS));
            prop_assert_eq!(pieces.concat().replace([' ', '\n'], ""), page.markdown.replace([' ', '\n'], ""));
        }
    }
}
