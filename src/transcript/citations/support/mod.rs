//! Whether a source says what a claim says, going by their words and by a judge's finding. It is a check, not proof.

mod claim;
mod comparison;
mod english;
mod grounds;
mod page;
mod premise;
mod terms;

use std::collections::{HashMap, HashSet};

use self::claim::Claim;
use self::comparison::Comparison;
pub use self::grounds::{Finding, Grounds};
use self::page::Page;
use super::Case;
use crate::transcript::{Extent, Source};

/// How much of the newest sources is searched for a sentence that has no marker.
const MAX_SEARCHED_BYTES: usize = 500_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub support: Support,
    pub quote: Option<String>,
    /// Where the quote is from; with no quote, the most that the model saw.
    pub extent: Extent,
    pub unmatched_numbers: Vec<String>,
    /// A judge has had its say.
    pub is_judged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    Supported,
    Partial,
    Unsupported,
}

impl Support {
    pub fn name(self) -> &'static str {
        match self {
            Self::Supported => "supported",
            Self::Partial => "partial",
            Self::Unsupported => "unsupported",
        }
    }
}

/// A source is read only once a claim needs it.
pub struct Checker<'a> {
    sources: &'a [&'a Source],
    question: &'a str,
    pages: HashMap<u32, Page<'a>>,
}

impl<'a> Checker<'a> {
    pub fn new(sources: &'a [&'a Source], question: &'a str) -> Self {
        Self { sources, question, pages: HashMap::new() }
    }

    pub fn headings_above(&self, number: u32, quote: Option<&str>) -> Vec<String> {
        let mut texts = self.sources.iter().filter(|source| source.number == number);
        let quoted = texts.clone().find_map(|source| Some((source, source.text.find(quote?)?)));
        quoted.or(texts.next().map(|source| (source, 0))).map(|(source, at)| source.headings_at(at)).unwrap_or_default()
    }

    /// A block is a table or code, which is compared as a whole.
    pub fn check(&mut self, claim: &str, is_block: bool, number: u32) -> Verdict {
        let claim = Claim::new(claim, self.question, is_block);
        let is_page = self.sources.iter().any(|source| source.number == number && source.extent == Extent::Page);
        let unquoted = || Verdict {
            support: Support::Unsupported,
            quote: None,
            extent: if is_page { Extent::Page } else { Extent::Snippet },
            unmatched_numbers: claim.numbers_in_digits(u128::MAX),
            is_judged: false,
        };
        Comparison::best(&claim, self.page(number)).map_or_else(unquoted, |found| found.verdict(unquoted().extent))
    }

    /// What to ask a judge about a claim, and what to weigh its finding with. `None` if there is nothing to read.
    pub fn case(&mut self, text: &str, number: u32, with_passage: bool) -> Option<(Case, Grounds)> {
        let (question, verdict) = (self.question, self.check(text, false, number));
        let (claim, page) = (Claim::new(text, question, false), self.page(number));
        let found = Comparison::best(&claim, page)
            .or_else(|| Comparison::opening(&claim, page))
            .filter(|_| !claim.is_empty())?;
        let case = Case {
            premise: premise::of(&found, with_passage),
            hypothesis: premise::hypothesis(text, Some(question).filter(|_| claim.is_short())),
        };
        Some((case, found.grounds(verdict)))
    }

    /// The source that says a sentence best, if any says it.
    pub fn find_source(&mut self, sentence: &str) -> Option<(&'a Source, Verdict)> {
        let claim = Claim::new(sentence, self.question, false);
        let end = sentence.trim_end_matches(['*', '_', '"', ')']);
        let only_leads_in = end.ends_with(':') && claim.numbers_in_digits(claim.own).is_empty();
        if claim.is_empty() || only_leads_in || end.ends_with(['?', '？']) {
            return None;
        }
        let (mut bytes, mut numbers) = (0, HashSet::new());
        let mut best: Option<(f32, &'a Source, Verdict)> = None;
        for source in self.sources.iter().rev() {
            bytes += source.text.len();
            if bytes > MAX_SEARCHED_BYTES {
                break;
            }
            if numbers.insert(source.number)
                && let Some(found) = Comparison::best(&claim, self.page(source.number))
                && let Some(score) = found.match_score()
                // A search lists its best hits first, so among equals the earlier source wins.
                && best.as_ref().is_none_or(|(most, ..)| score >= *most)
            {
                best = Some((score, found.source(), found.verdict(source.extent)));
            }
        }
        best.map(|(_, source, verdict)| (source, verdict))
    }

    fn page(&mut self, number: u32) -> &Page<'a> {
        let shown = self.sources.iter().copied().filter(|source| source.number == number);
        self.pages.entry(number).or_insert_with(|| Page::new(shown))
    }
}

#[cfg(test)]
mod tests;
