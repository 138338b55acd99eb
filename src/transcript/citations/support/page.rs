//! All that the model was shown of one source, as sentences under their headings.

use std::collections::HashMap;
use std::ops::Range;

use super::terms::Terms;
use crate::transcript::Source;
use crate::util::text;

const MAX_SENTENCE_CHARS: usize = 400;
/// How far a passage reaches to each side of its best sentence.
const PASSAGE_REACH_BYTES: usize = 1000;
const MAX_TERM_BYTES: usize = 120;
/// Below Markdown's six levels of headings come a definition's term, and then a table's header.
const TERM_LEVEL: usize = 7;
const HEADER_LEVEL: usize = 8;

pub struct Sentence<'a> {
    pub text: &'a str,
    pub source: &'a Source,
    /// Where it starts in the source's text. The title and the headings above the text have no place there.
    pub offset: Option<usize>,
    /// The position of the heading that it stands under.
    pub heading: Option<usize>,
    pub is_heading: bool,
    /// Each row of a table is about a thing of its own.
    is_row: bool,
}

#[derive(Default)]
pub struct Page<'a> {
    pub sentences: Vec<Sentence<'a>>,
    /// The positions of the sentences that have each term.
    holders: HashMap<String, Vec<usize>>,
}

impl<'a> Page<'a> {
    pub fn new(sources: impl Iterator<Item = &'a Source>) -> Self {
        let mut page = Self::default();
        sources.for_each(|source| page.add_source(source));
        page
    }

    pub fn holders(&self, key: &str) -> &[usize] {
        self.holders.get(key).map_or(&[], Vec::as_slice)
    }

    /// The sentence, and then each heading above it.
    pub fn with_headings(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |at| self.sentences[*at].heading)
    }

    /// The sentence with those near it in its section. With `joins_rows`, a table counts as one text.
    pub fn passage(&self, at: usize, joins_rows: bool) -> Range<usize> {
        let centre = &self.sentences[at];
        let belongs = |other: &&Sentence| {
            let is_near = centre.offset.zip(other.offset).is_some_and(|(a, b)| a.abs_diff(b) <= PASSAGE_REACH_BYTES);
            let is_in_section = !other.is_heading && (other.heading == centre.heading || other.heading == Some(at));
            is_near && is_in_section && (joins_rows || !centre.is_row && !other.is_row)
        };
        let before = self.sentences[..at].iter().rev().take_while(belongs).filter(|_| !centre.is_heading).count();
        at - before..at + 1 + self.sentences[at + 1..].iter().take_while(belongs).count()
    }

    /// The source's own text from one sentence to another of the same passage.
    pub fn text(&self, first: usize, last: usize) -> &'a str {
        let (first, last) = (&self.sentences[first], &self.sentences[last]);
        first
            .offset
            .zip(last.offset)
            .map_or(first.text, |(start, end)| &first.source.text[start..end + last.text.len()])
    }

    fn add_source(&mut self, source: &'a Source) {
        let sentence = |text, offset| Sentence { text, source, offset, heading: None, is_heading: true, is_row: false };
        // The level and the position of each heading that is in force.
        let mut trail: Vec<(usize, usize)> = Vec::new();
        for above in [&source.title].into_iter().chain(&source.date).chain(&source.headings) {
            trail.push((0, self.add(sentence(above, None), &trail)));
        }
        let (mut code, mut read, mut heading_end) = (text::Code::default(), 0, 0);
        for range in text::sentences(&source.text) {
            if range.start < heading_end {
                continue;
            }
            code.read(&source.text[read..range.start]);
            read = range.start;
            let (before, rest) = source.text.split_at(range.start);
            let starts_line = before.is_empty() || before.ends_with('\n');
            let line = if starts_line && !code.in_fence() { rest.lines().next().unwrap_or(rest) } else { "" };
            let is_row = line.starts_with('|');
            if !is_row && starts_line {
                trail.pop_if(|(level, _)| *level == HEADER_LEVEL);
            }
            if let Some(level) = heading_level(before, line, &rest[line.len()..]) {
                trail.retain(|(above, _)| *above < level);
                let heading = sentence(text::clip(line, MAX_SENTENCE_CHARS), Some(range.start));
                trail.push((level, self.add(heading, &trail)));
                heading_end = range.start + line.len();
                continue;
            }
            let range = if is_row { range.start..range.start + line.len() } else { range };
            heading_end = range.end;
            for piece in pieces(&source.text, range) {
                let plain = sentence(&source.text[piece.clone()], Some(piece.start));
                self.add(Sentence { is_heading: false, is_row, ..plain }, &trail);
            }
        }
    }

    fn add(&mut self, sentence: Sentence<'a>, trail: &[(usize, usize)]) -> usize {
        let at = self.sentences.len();
        for key in Terms::of(sentence.text).all.iter().flat_map(|term| term.keys()) {
            let holders = self.holders.entry(key).or_default();
            if holders.last() != Some(&at) {
                holders.push(at);
            }
        }
        self.sentences.push(Sentence { heading: trail.last().map(|(_, at)| *at), ..sentence });
        at
    }
}

fn heading_level(before: &str, line: &str, after: &str) -> Option<usize> {
    let marks = line.len() - line.trim_start_matches('#').len();
    let is_paragraph = (before.is_empty() || before.ends_with("\n\n")) && after.starts_with("\n\n");
    // Manuals write the name of a setting or an option on a line of its own, as code or in bold.
    let is_term = line.starts_with(['`', '*']) && !line.starts_with("* ") && line.ends_with(['`', '*', ')']);
    match () {
        () if (1..=6).contains(&marks) && line[marks..].starts_with(' ') => Some(marks),
        () if is_paragraph && is_term && line.len() <= MAX_TERM_BYTES => Some(TERM_LEVEL),
        () if line.starts_with('|') && text::is_table_rule(after.lines().nth(1).unwrap_or_default()) => {
            Some(HEADER_LEVEL)
        }
        () => None,
    }
}

/// A sentence in pieces short enough to quote.
fn pieces(text: &str, mut rest: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let window = text::clip(&text[rest.clone()], MAX_SENTENCE_CHARS);
        let length =
            if window.len() == rest.len() { window.len() } else { window.rfind(' ').map_or(window.len(), |at| at + 1) };
        rest.start += length;
        (length > 0).then(|| rest.start - length..rest.start)
    })
}
