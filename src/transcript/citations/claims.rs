//! What each of the model's citations is about: a sentence, a table or a code block.

use std::ops::Range;

use super::blocks::{Block, Blocks, Kind, without_bullet};
use super::{Citation, Origin};
use crate::util::text;

/// How far around a citation its claim is looked for.
const MAX_CLAIM_BYTES: usize = 1000;
/// How many lines that say nothing can stand between a claim and its marker.
const MAX_SKIPPED: usize = 4;
/// A line of only these words introduces markers.
const LABELS: &[&str] = &["citation", "citations", "reference", "references", "see", "source", "sources"];

/// The model's own words: the message less the links that stand for markers.
pub struct Claims {
    prose: String,
    /// Where in `prose` each citation stood.
    places: Vec<usize>,
    sentences: Vec<Range<usize>>,
    blocks: Vec<Block>,
}

impl Claims {
    pub fn new(message: &str, citations: &[Citation]) -> Self {
        let (mut prose, mut places, mut copied) = (String::new(), Vec::new(), 0);
        for citation in citations {
            let before = message.get(copied..citation.bytes.start).unwrap_or_default();
            if citation.origin == Origin::Link {
                // A link in parentheses names its source; any other is part of the sentence.
                let label = message.get(citation.bytes.clone()).and_then(|link| link.rsplit_once("]("));
                let label = label.filter(|_| !before.ends_with('(')).map_or("", |(label, _)| label);
                prose.extend([before, label.trim_start_matches('[')]);
            } else {
                prose.push_str(before.trim_end_matches(' '));
            }
            places.push(prose.len());
            copied = copied.max(citation.bytes.end);
        }
        prose.push_str(message.get(copied..).unwrap_or_default());
        Self { sentences: text::sentences(&prose), blocks: Blocks::of(&prose), prose, places }
    }

    /// The claim of each citation, and whether it is a whole block.
    pub fn iter(&self) -> impl Iterator<Item = (&str, bool)> {
        self.places.iter().map(|place| {
            let (range, is_block) = self.around(*place).unwrap_or_default();
            let claim = &self.prose[self.near(range, *place)];
            (if is_block { claim } else { without_bullet(claim) }.trim_end(), is_block)
        })
    }

    fn around(&self, place: usize) -> Option<(Range<usize>, bool)> {
        let is_on_its_line =
            |sentence: &&Range<usize>| !self.prose[sentence.end.min(place)..sentence.start.max(place)].contains('\n');
        // A marker after a full stop belongs to the sentence before it.
        let (before, after) = self.sentences.split_at(self.sentences.partition_point(|found| found.start < place));
        let beside = before.last().into_iter().chain(after.first()).filter(is_on_its_line).map(|found| (found, true));
        let above = before.iter().rev().take(MAX_SKIPPED).map(|found| (found, false));
        beside.chain(above).find_map(|(sentence, is_beside)| {
            let block = self.blocks.get(self.blocks.partition_point(|block| block.range.end <= sentence.start))?;
            // A line with only the mark of a quote is in no block.
            let is_in_block = block.range.start < sentence.end;
            if is_in_block && (block.kind == Kind::Code || block.kind == Kind::Table && !is_beside) {
                return Some((block.range.clone(), true));
            }
            says_something(text::clip(&self.prose[sentence.clone()], 100)).then(|| (sentence.clone(), false))
        })
    }

    /// The part of a long claim that is nearest to its citation.
    fn near(&self, range: Range<usize>, place: usize) -> Range<usize> {
        let place = place.clamp(range.start, range.end);
        let start = self.prose.floor_char_boundary(place.saturating_sub(MAX_CLAIM_BYTES)).max(range.start);
        start..self.prose.floor_char_boundary(place + MAX_CLAIM_BYTES).min(range.end)
    }
}

fn says_something(sentence: &str) -> bool {
    let mut says = false;
    text::words(without_bullet(sentence), |word| says |= !LABELS.contains(&word) && !text::is_stop_word(word));
    says
}
