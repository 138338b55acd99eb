//! What in a source backs the sentence that cites it. A lexical check, not proof.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Citation;
use crate::text::{self, Language};
use crate::transcript::{Extent, Source};

/// The share of the sentence's words that a quote must have.
const MIN_OVERLAP: f32 = 0.3;
const MAX_PASSAGE_CHARS: usize = 400;
/// How far around a citation its sentence is looked for.
const MAX_SENTENCE_BYTES: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub url: String,
    pub span: Range<usize>,
    pub quote: Option<String>,
    /// Where the quote is from; with no quote, the most that the model saw.
    pub extent: Extent,
    pub unmatched_numbers: Vec<String>,
}

/// One entry for each citation of `message`.
pub fn evidence(message: &str, citations: &[Citation], sources: &[&Source]) -> Vec<Evidence> {
    let (prose, places) = without_citations(message, citations);
    let sentences = text::sentences(&prose);
    let mut shown = HashMap::new();
    let judge = |(citation, place): (&Citation, usize)| {
        // A marker after a full stop belongs to the sentence before it.
        let after =
            sentences.partition_point(|sentence| sentence.start < place + usize::from(citation.written_as_link));
        let range = sentences.get(after.saturating_sub(1)).cloned().unwrap_or_default();
        let start = prose.floor_char_boundary(place.saturating_sub(MAX_SENTENCE_BYTES)).clamp(range.start, range.end);
        let end = prose.floor_char_boundary(place + MAX_SENTENCE_BYTES).clamp(start, range.end);
        let sentence = without_urls(without_list_number(&prose[start..end]));

        let shown = shown.entry(citation.number).or_insert_with(|| Shown::new(sources, citation.number));
        let quote = shown.best_passage(&sentence);
        let mut unmatched: Vec<String> = Vec::new();
        for number in numbers(&sentence).filter(|number| !shown.numbers.contains(&canonical(number))) {
            if !unmatched.iter().any(|known| known == number) {
                unmatched.push(number.to_owned());
            }
        }
        Evidence {
            url: citation.url.clone(),
            span: citation.span.clone(),
            quote: quote.map(|(passage, _)| passage.to_owned()),
            extent: quote.map_or(shown.extent, |(_, extent)| extent),
            unmatched_numbers: unmatched,
        }
    };
    citations.iter().zip(places).map(judge).collect()
}

/// The model's own words, and where in them each citation stood.
fn without_citations(message: &str, citations: &[Citation]) -> (String, Vec<usize>) {
    let (mut prose, mut places, mut copied) = (String::new(), Vec::new(), 0);
    for citation in citations {
        let before = message.get(copied..citation.bytes.start).unwrap_or_default();
        if citation.written_as_link {
            prose.push_str(before);
            places.push(prose.len());
            // A link in parentheses names its source; any other is part of the sentence.
            let label = message.get(citation.bytes.clone()).and_then(|link| link.rsplit_once("]("));
            prose.push_str(
                label.filter(|_| !before.ends_with('(')).map_or("", |(label, _)| label.trim_start_matches('[')),
            );
        } else {
            prose.push_str(before.trim_end_matches(' '));
            places.push(prose.len());
        }
        copied = copied.max(citation.bytes.end);
    }
    prose.push_str(message.get(copied..).unwrap_or_default());
    (prose, places)
}

/// All that the model was shown of one source.
struct Shown<'a> {
    passages: Vec<(&'a Source, Range<usize>)>,
    passages_with: HashMap<String, Vec<usize>>,
    numbers: HashSet<String>,
    extent: Extent,
}

impl<'a> Shown<'a> {
    fn new(sources: &[&'a Source], number: u32) -> Self {
        let mut shown = Self {
            passages: Vec::new(),
            passages_with: HashMap::new(),
            numbers: HashSet::new(),
            extent: Extent::Snippet,
        };
        for source in sources.iter().filter(|source| source.number == number) {
            if source.extent == Extent::Page {
                shown.extent = Extent::Page;
            }
            for said in [&source.text, &source.title].into_iter().chain(&source.date) {
                for number in numbers(&without_urls(said)) {
                    // "3.11" is also found in "3.11.2", and "14" in a list such as "12,14".
                    let starts = number
                        .match_indices(['.', ':'])
                        .map(|(at, _)| &number[..at])
                        .filter(|start| start.contains(['.', ':']));
                    let listed = number.split(',').filter(|_| canonical(number).contains(','));
                    shown.numbers.extend(starts.chain(listed).chain([number]).map(canonical));
                }
            }
            for range in text::sentences(&source.text).into_iter().flat_map(|range| pieces(&source.text, range)) {
                for term in terms(&without_urls(&source.text[range.clone()])) {
                    shown.passages_with.entry(term).or_default().push(shown.passages.len());
                }
                shown.passages.push((source, range));
            }
        }
        shown
    }

    fn best_passage(&self, sentence: &str) -> Option<(&'a str, Extent)> {
        let wanted = terms(sentence);
        let holders: Vec<&[usize]> =
            wanted.iter().filter_map(|term| Some(self.passages_with.get(term)?.as_slice())).collect();
        let mut scores = vec![0.0f32; self.passages.len()];
        for holders in &holders {
            let rarity = (1.0 + self.passages.len() as f32 / holders.len() as f32).ln();
            holders.iter().for_each(|at| scores[*at] += rarity);
        }
        // Among equals, the page is better than a snippet and prose better than a heading.
        let rank = |at: usize| {
            (self.passages[at].0.extent == Extent::Page, !self.text(at..=at).starts_with('#'), std::cmp::Reverse(at))
        };
        let best =
            (0..scores.len()).max_by(|a, b| scores[*a].total_cmp(&scores[*b]).then_with(|| rank(*a).cmp(&rank(*b))))?;

        let matched = |first: usize, last: usize| {
            holders.iter().filter(|at| (first..=last).any(|n| at.binary_search(&n).is_ok())).count()
        };
        let alone = matched(best, best);
        // A sentence often sums up two neighbours.
        let pairs = [(best, best + 1), (best.wrapping_sub(1), best)]
            .into_iter()
            .filter(|(first, last)| self.are_neighbours(*first, *last));
        let better = pairs
            .filter(|(first, last)| matched(*first, *last) >= alone + 2)
            .max_by_key(|(first, last)| matched(*first, *last));
        let (first, last) = better.unwrap_or((best, best));
        let count = matched(first, last);
        let is_good = count >= wanted.len().clamp(1, 2) && count as f32 >= MIN_OVERLAP * wanted.len() as f32;
        is_good.then(|| (self.text(first..=last), self.passages[best].0.extent))
    }

    fn are_neighbours(&self, first: usize, last: usize) -> bool {
        let pair = self.passages.get(first).zip(self.passages.get(last));
        pair.is_some_and(|((one, _), (other, _))| {
            std::ptr::eq(*one, *other) && !self.text(first..=last).contains("\n\n")
        })
    }

    fn text(&self, passages: std::ops::RangeInclusive<usize>) -> &'a str {
        let ((source, first), (_, last)) = (&self.passages[*passages.start()], &self.passages[*passages.end()]);
        &source.text[first.start..last.end]
    }
}

/// A sentence in pieces short enough to quote.
fn pieces(text: &str, mut rest: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let window = text::clip(&text[rest.clone()], MAX_PASSAGE_CHARS);
        let length =
            if window.len() == rest.len() { window.len() } else { window.rfind(' ').map_or(window.len(), |at| at + 1) };
        rest.start += length;
        (length > 0).then(|| rest.start - length..rest.start)
    })
}

fn terms(text: &str) -> HashSet<String> {
    let mut terms: HashSet<String> = numbers(text).map(canonical).collect();
    text::words(text, |word| {
        if !text::is_stop_word(word) && !word.bytes().all(|byte| byte.is_ascii_digit()) {
            terms.insert(Language::ENGLISH.stem(word));
        }
    });
    terms
}

fn numbers(text: &str) -> impl Iterator<Item = &str> {
    static NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[0-9]+(?:[.,:][0-9]+)*").ok());
    NUMBER.iter().flat_map(move |number| number.find_iter(text)).map(|found| found.as_str())
}

/// One spelling for `1,200` and `1200`, `06:42` and `6:42`, `3.50` and `3.5`.
fn canonical(number: &str) -> String {
    let whole_part = number.split('.').next().unwrap_or(number);
    let is_grouped = whole_part.split(',').skip(1).all(|group| group.len() == 3);
    let plain = if is_grouped { number.replace(',', "") } else { number.to_owned() };
    let is_decimal = plain.split_once('.').is_some_and(|(_, fraction)| fraction.len() < 3);
    let plain = if is_decimal { plain.trim_end_matches('0').trim_end_matches('.') } else { &plain };
    plain.trim_start_matches('0').to_owned()
}

fn without_urls(text: &str) -> std::borrow::Cow<'_, str> {
    static URL: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[a-z]+://[^ \n)]+").ok());
    URL.as_ref().map_or(text.into(), |url| url.replace_all(text, ""))
}

fn without_list_number(sentence: &str) -> &str {
    let rest = sentence.trim_start_matches(['#', ' ']).trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(". ").or(rest.strip_prefix(") ")).unwrap_or(sentence)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::citations::Rewriter;

    fn check(answer: &str) -> Vec<(Option<String>, Vec<String>)> {
        let text = "# Ferry\n\nThe ferry carries 1,200 cars. It leaves Oban at 06:42.\n\nTickets cost 30 pounds in version 3.11.2.";
        let source = Source { number: 1, url: "https://a.test/77".into(), text: text.into(), ..Source::default() };
        let mut rewriter = Rewriter::new([&source].into_iter(), None);
        rewriter.push(answer, &mut |_| {});
        let (message, citations) = rewriter.finish(&mut |_| {});
        evidence(&message, &citations, &[&source])
            .into_iter()
            .map(|found| (found.quote, found.unmatched_numbers))
            .collect()
    }

    #[test]
    fn each_sentence_gets_its_own_quote_and_numbers() {
        let found =
            check("2. Ferries carry 1200 cars. [S1] By [S1], a 3.11 ticket costs 45 pounds. Herons nest in 1999 [S1].");
        let tickets = "Tickets cost 30 pounds in version 3.11.2.";
        assert_eq!(found[0], (Some("The ferry carries 1,200 cars.".into()), vec![]));
        assert_eq!(found[1], (Some(tickets.into()), vec!["45".into()]));
        assert_eq!(found[2], (None, vec!["1999".into()]));
    }

    #[test]
    fn a_summary_of_two_sentences_quotes_both() {
        let found = check("The [ferry](https://a.test/77) carries cars and leaves Oban at 6:42.");
        assert_eq!(found, [(Some("The ferry carries 1,200 cars. It leaves Oban at 06:42.".into()), vec![])]);
    }
}
