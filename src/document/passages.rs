//! A document in pieces of a size that can be ranked and quoted.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Document;
use super::table::MAX_HEAD_BYTES;
use crate::util::text::{self, Code};

const TARGET_CHARS: usize = 1200;
/// A section this short is kept whole rather than left with a stub.
const MOST_CHARS: usize = 1600;
const MAX_HEADING_CHARS: usize = 200;
/// No tokenizer is at hand, and this is about right for English.
const CHARS_PER_TOKEN: usize = 4;

/// The size of passages, where a caller has chosen it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunking {
    pub max_tokens: usize,
    /// How much of a passage repeats the end of the one before it. At most half of `max_tokens`.
    pub overlap_tokens: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Passage<'d> {
    /// In bytes of the Markdown.
    pub range: Range<usize>,
    /// The nearest place at or above it that can be linked to.
    pub anchor: Option<&'d str>,
    /// The first line of its section.
    pub heading: &'d str,
    /// The headings that it stands under and does not hold, outermost first.
    pub above: Vec<&'d str>,
    /// What it needs in front if it starts amid a table or code: the header, or the opening fence.
    pub lead: &'d str,
    /// Its page in a PDF.
    pub page: Option<u32>,
}

impl Document {
    pub fn passages(&self) -> Vec<Passage<'_>> {
        self.passages_by(None)
    }

    pub fn passages_by(&self, chunking: Option<Chunking>) -> Vec<Passage<'_>> {
        let (target, most, overlap) = chunking.map_or((TARGET_CHARS, MOST_CHARS, 0), |own| {
            let fresh = CHARS_PER_TOKEN * own.max_tokens.saturating_sub(own.overlap_tokens).max(1);
            (fresh, fresh, CHARS_PER_TOKEN * own.overlap_tokens)
        });
        let markdown = &self.markdown;
        let sections = self.sections.iter().map(|section| (section.offset, section.anchor.as_deref(), section.level));
        let ends = self.sections.iter().map(|section| section.offset).chain([markdown.len()]);
        let (mut passages, mut nearest, mut carried) = (Vec::new(), None, None);
        // The level, the place and the text of each heading that is in force.
        let mut trail: Vec<(usize, usize, &str)> = Vec::new();
        for ((start, anchor, level), end) in [(0, None, 0)].into_iter().chain(sections).zip(ends) {
            nearest = anchor.or(nearest);
            let body = markdown[start..end].trim();
            let heading =
                if level == 0 { "" } else { text::clip(body.lines().next().unwrap_or_default(), MAX_HEADING_CHARS) };
            trail.retain(|(above, ..)| (1..level).contains(above));
            trail.push((level, start, heading));
            let (mut from, mut lead) = (carried.take().unwrap_or(start), "");
            // A heading with nothing under it belongs to what follows.
            if body == heading && end < markdown.len() && end - from < target {
                carried = Some(from);
                continue;
            }
            let mut before = "";
            while from < end {
                let (page, page_end) = self.page_at(from);
                let piece = &markdown[from..from + first_piece(&markdown[from..end.min(page_end)], target, most)];
                let trimmed = piece.trim_start_matches('\n');
                let at = from + piece.len() - trimmed.len();
                if !trimmed.trim().is_empty() {
                    let above = trail.iter().filter(|(level, start, _)| *level > 0 && *start < from);
                    let repeated = if lead.is_empty() { last_words(before, overlap).len() } else { 0 };
                    let range = if repeated > 0 { from - repeated } else { at }..at + trimmed.trim_end().len();
                    let above = above.map(|(.., text)| *text).collect();
                    passages.push(Passage { range, anchor: nearest, heading, above, lead, page });
                }
                from += piece.len();
                before = if from < page_end { piece } else { "" };
                lead = lead_after(lead, piece, &markdown[from..end]);
            }
        }
        passages
    }
}

impl Passage<'_> {
    /// Its Markdown, fit to be read alone: a table has its header, and code has both fences.
    pub fn whole(&self, page: &Document) -> String {
        let mut whole = [self.lead, &page.markdown[self.range.clone()]].concat();
        let mut code = Code::default();
        code.read(&whole);
        whole.extend(code.closing_fence().map(|fence| format!("\n{fence}")));
        whole
    }
}

/// Each item of a list that starts with the name of what it describes, such as an option.
pub fn list_entries(markdown: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    let mut is_open = false;
    for line in markdown.lines() {
        let starts =
            line.strip_prefix(['-', '*']).is_some_and(|rest| rest.starts_with(" `") || rest.starts_with(" **"));
        is_open = starts || is_open && (line.is_empty() || line.starts_with(' '));
        match entries.last_mut() {
            _ if starts => entries.push(line.to_owned()),
            Some(entry) if is_open => entry.extend(["\n", line]),
            _ => {}
        }
    }
    // A bare name is a link or a value, and a list of two is short enough.
    entries.retain(|entry| entry.split_whitespace().count() > 4);
    if entries.len() > 2 { entries } else { Vec::new() }
}

/// The lead of the text that follows a piece, given the piece's own.
fn lead_after<'d>(lead: &'d str, piece: &'d str, rest: &str) -> &'d str {
    let mut code = Code::default();
    code.read(lead);
    let (mut fence, mut header) = if code.in_fence() { (lead, "") } else { ("", lead) };
    let (mut at, mut previous) = (0, 0);
    for line in piece.split_inclusive('\n') {
        let was_in_fence = code.in_fence();
        code.read(line);
        fence = if was_in_fence { fence } else { line };
        if text::is_table_rule(line) {
            header = &piece[previous..at + line.len()];
        } else if !line.starts_with('|') {
            header = "";
        }
        (previous, at) = (at, at + line.len());
    }
    let lead = if code.in_fence() {
        fence
    } else if rest.starts_with('|') {
        header
    } else {
        ""
    };
    if lead.len() <= MAX_HEAD_BYTES && lead.ends_with('\n') { lead } else { "" }
}

fn first_piece(section: &str, target_chars: usize, most_chars: usize) -> usize {
    if text::clip(section, most_chars).len() == section.len() {
        section.len()
    } else {
        natural_end(text::clip(section, target_chars), 2)
    }
}

/// The end of a piece in whole words, unless that is amid a table or code.
fn last_words(piece: &str, max_chars: usize) -> &str {
    let start = piece.char_indices().rev().take(max_chars).last().map_or(piece.len(), |(at, _)| at);
    let words = piece[start..].trim_start_matches(|c: char| start > 0 && c.is_ascii_graphic()).trim_start();
    if words.contains(['|', '`', '~']) { "" } else { words }
}

/// Where to end a piece: at the best break within the last `1/part` of it.
pub(super) fn natural_end(piece: &str, part: usize) -> usize {
    let least = piece.len() - piece.len() / part;
    let after = |mark: &&str| piece.rfind(mark).map(|at| at + mark.len()).filter(|end| *end >= least);
    ["\n\n", "\n", ". ", "。", " "].iter().find_map(after).unwrap_or(piece.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::document::markdown;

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

    #[test]
    fn a_passage_knows_the_headings_above_it() {
        let long = "Nine days, as a rule.\n\n".repeat(80);
        let page = markdown::read(&format!("# Billing\n\nAll.\n\n## Tax\n\nNone.\n\n## Refunds\n\n{long}"), None);
        let above: Vec<_> = page.passages().into_iter().map(|passage| passage.above.join(" ")).collect();
        assert_eq!(above, ["", "# Billing", "# Billing", "# Billing ## Refunds"]);
    }

    #[test]
    fn a_piece_of_a_table_or_of_code_can_be_read_alone() {
        for (start, line, end) in
            [("| Deck | Seats |\n| --- | --- |\n", "| Upper | 80 |", ""), ("```sh\n", "book --pay", "\n```")]
        {
            let page = markdown::read(&format!("{start}{}{end}", [line; 300].join("\n")), None);
            let passages = page.passages();
            assert!(passages.len() > 2);
            for whole in passages.iter().map(|passage| passage.whole(&page)) {
                assert!(
                    whole.starts_with(&format!("{start}{line}")) && whole.ends_with(&format!("{line}{end}")),
                    "{whole}"
                );
            }
        }
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn passages_are_bounded_and_lose_nothing(text in "(\n# h\n|\n\n|中{1,900}|word |\\. ){0,30}") {
            let page = markdown::read(&text, None);
            let pieces: Vec<_> = page.passages().into_iter().map(|passage| &page.markdown[passage.range]).collect();
            prop_assert!(pieces.iter().all(|piece| piece.chars().count() <= MOST_CHARS));
            prop_assert_eq!(pieces.concat().replace([' ', '\n'], ""), page.markdown.replace([' ', '\n'], ""));
        }
    }

    #[test]
    fn passages_of_a_chosen_size_overlap() {
        let markdown: String = (0..400).map(|number| format!("word{number} ")).collect();
        let page = Document { markdown, ..Document::default() };
        let passages = page.passages_by(Some(Chunking { max_tokens: 100, overlap_tokens: 20 }));
        let texts: Vec<_> = passages.iter().map(|passage| passage.whole(&page)).collect();
        assert!(texts.len() > 8 && texts.iter().all(|text| text.len() <= 400 && text.starts_with("word")));
        assert!(passages.windows(2).all(|pair| (60..=80).contains(&(pair[0].range.end - pair[1].range.start))));
    }
}
