//! A claim beside the passage of a page that fits it best.

use std::ops::Range;

use super::claim::{Claim, TermSet};
use super::grounds::Grounds;
use super::page::Page;
use super::terms::{Kind, Term, Terms, Unit};
use super::{Support, Verdict};
use crate::transcript::{Extent, Source};

// These five were chosen on the claims that docs/measurements.md names.
/// What the best sentence counts for in a score. The rest is its whole passage.
const SENTENCE_SHARE: f32 = 1.0 / 3.0;
/// What is left of a score for each name that the whole page lacks.
const UNKNOWN_NAME_FACTOR: f32 = 0.6;
const SUPPORTED_SCORE: f32 = 0.5;
const MATCHED_SCORE: f32 = 0.4;
/// The share of the claim that a passage must have to be quoted.
const QUOTED_SHARE: f32 = 0.3;
/// How many of the best sentences have their passages compared.
const CANDIDATES: usize = 5;

pub struct Comparison<'c, 'a> {
    pub claim: &'c Claim<'c>,
    pub page: &'c Page<'a>,
    /// The claim's terms that each sentence has.
    pub found: Vec<TermSet>,
    pub best: usize,
    pub passage: Range<usize>,
    /// These two count the headings above.
    in_sentence: TermSet,
    in_passage: TermSet,
}

/// What speaks against a claim, whatever words it shares with the passage.
#[derive(Default)]
struct Faults {
    unmatched_numbers: TermSet,
    /// The claim denies what the passage does not.
    unconfirmed_denial: bool,
    /// The passage has another number in its place.
    has_wrong_number: bool,
    /// The passage says the opposite.
    is_contradicted: bool,
}

impl<'c, 'a> Comparison<'c, 'a> {
    /// `None` if the page has none of the claim's terms.
    pub fn best(claim: &'c Claim<'c>, page: &'c Page<'a>) -> Option<Self> {
        let mut found = vec![0; page.sentences.len()];
        for (bit, term) in claim.each(TermSet::MAX) {
            page.holders(&term.key).iter().for_each(|at| found[*at] |= bit);
        }
        let in_sentence = |at: usize| page.with_headings(at).fold(0, |set, at| set | found[at]);
        let in_passage = |at: usize| page.passage(at, claim.is_block).fold(in_sentence(at), |set, at| set | found[at]);
        // A number counts for less here, or a wrong one would choose the sentence that it came from.
        let numbers = claim.own_where(|term| matches!(term.kind, Kind::Number(_)));
        let fit = |set| {
            claim.weight(set & claim.own) - claim.weight(set & numbers) / 2.0 + claim.share(set, claim.asked) / 4.0
        };
        // Among equals, prose is better than a heading, and the page is better than a snippet.
        let rank = |at: usize| {
            let sentence = &page.sentences[at];
            (!sentence.is_heading, sentence.source.extent == Extent::Page, std::cmp::Reverse(at))
        };
        let order = |a: &(f32, usize), b: &(f32, usize)| a.0.total_cmp(&b.0).then_with(|| rank(a.1).cmp(&rank(b.1)));
        let holders = (0..found.len()).filter(|at| found[*at] != 0 && in_sentence(*at) & claim.own != 0);
        let mut candidates: Vec<_> = holders.map(|at| (fit(in_sentence(at)), at)).collect();
        candidates.sort_by(|a, b| order(b, a));
        let with_passage = |(alone, at): (f32, usize)| (alone + fit(in_passage(at)), at);
        let (_, best) = candidates.into_iter().take(CANDIDATES).map(with_passage).max_by(order)?;
        let (in_sentence, in_passage) = (in_sentence(best), in_passage(best));
        Some(Self { claim, page, best, passage: page.passage(best, claim.is_block), in_sentence, in_passage, found })
    }

    /// For a claim that shares no term with the page. Only a judge can tell whether its start says the same in other words.
    pub fn opening(claim: &'c Claim<'c>, page: &'c Page<'a>) -> Option<Self> {
        let best = page.sentences.iter().position(|sentence| !sentence.is_heading)?;
        let found = vec![0; page.sentences.len()];
        Some(Self { claim, page, found, best, passage: page.passage(best, false), in_sentence: 0, in_passage: 0 })
    }

    pub fn source(&self) -> &'a Source {
        self.page.sentences[self.best].source
    }

    /// `unquoted` is the extent to give if nothing is good enough to quote.
    pub fn verdict(&self, unquoted: Extent) -> Verdict {
        let (claim, faults) = (self.claim, self.faults());
        let shared = self.in_passage & claim.own;
        let is_quoted =
            shared.count_ones() >= claim.own.count_ones().min(2) && claim.share(shared, claim.own) >= QUOTED_SHARE;
        let is_sound = faults.unmatched_numbers == 0 && !faults.unconfirmed_denial && self.identifiers() & !shared == 0;
        Verdict {
            support: match () {
                () if !is_quoted || faults.has_wrong_number || faults.is_contradicted => Support::Unsupported,
                () if is_sound && self.score() >= SUPPORTED_SCORE => Support::Supported,
                () => Support::Partial,
            },
            quote: is_quoted.then(|| self.quote().to_owned()),
            extent: if is_quoted { self.source().extent } else { unquoted },
            unmatched_numbers: claim.numbers_in_digits(faults.unmatched_numbers),
            is_judged: false,
        }
    }

    pub fn grounds(&self, by_words: Verdict) -> Grounds {
        let (passage, faults) = (self.page.text(self.passage.start, self.passage.end - 1), self.faults());
        Grounds {
            by_words,
            score: self.score(),
            passage: (passage.to_owned(), self.source().extent),
            has_wrong_number: faults.has_wrong_number,
            lacks_detail: faults.unmatched_numbers != 0 || self.identifiers() & !self.in_passage != 0,
        }
    }

    /// How well the passage says the claim, if well enough to cite it unasked.
    pub fn match_score(&self) -> Option<f32> {
        let (claim, score) = (self.claim, self.score());
        let asked = claim.share(self.in_passage, claim.asked);
        let is_about_it = match claim.is_short() {
            true => claim.own & !self.in_passage == 0 && asked >= 0.5,
            false => self.identifiers() == 0 || self.identifiers() & self.in_passage != 0,
        };
        let faults = (is_about_it && score >= MATCHED_SCORE).then(|| self.faults())?;
        let is_sound = faults.unmatched_numbers == 0 && !faults.unconfirmed_denial && !faults.is_contradicted;
        is_sound.then_some(score + asked / 10.0)
    }

    fn identifiers(&self) -> TermSet {
        self.claim.own_where(|term| term.kind == Kind::Identifier)
    }

    /// The claim's names that are nowhere on the page.
    fn unknown_names(&self) -> TermSet {
        self.claim.own_where(|term| term.kind == Kind::Name && self.page.holders(&term.key).is_empty())
    }

    fn score(&self) -> f32 {
        let claim = self.claim;
        let share = SENTENCE_SHARE * claim.share(self.in_sentence, claim.own)
            + (1.0 - SENTENCE_SHARE) * claim.share(self.in_passage, claim.own);
        share * UNKNOWN_NAME_FACTOR.powi(self.unknown_names().count_ones() as i32)
    }

    fn faults(&self) -> Faults {
        let (claim, mut faults) = (self.claim, Faults::default());
        // A block has many sentences, so no one sentence can speak against it.
        let sentence = Terms::of(if claim.is_block { "" } else { self.page.sentences[self.best].text });
        for (bit, term) in claim.each(claim.own) {
            if let Kind::Number(unit) = term.kind {
                let is_same = |other: &Term| match (unit, other.kind) {
                    (Unit::Known(_), Kind::Number(Unit::Known(_))) => other.kind == term.kind,
                    _ => true,
                };
                let is_rival =
                    |other: &Term| other.kind == term.kind && claim.own_where(|own| own.key == other.key) == 0;
                let has_rival = !self.has(self.page.with_headings(self.best), bit, term, is_same)
                    && sentence.all.iter().any(is_rival);
                let is_near = self.has(self.whole_passage(), bit, term, is_same);
                // A page gives its date once, and a count in words is often the model's own.
                let is_excused = unit == Unit::Year && !self.page.holders(&term.key).is_empty()
                    || unit == Unit::None && !term.is_in_digits();
                faults.unmatched_numbers |= if has_rival || !is_near && !is_excused { bit } else { 0 };
                faults.has_wrong_number |= has_rival;
            }
            let mut uses = sentence.all.iter().filter(|other| other.key == term.key).peekable();
            if term.polarity().is_some() && uses.peek().is_some() {
                faults.is_contradicted |= uses.all(|other| other.polarity() != term.polarity());
                continue;
            }
            if term.is_negated && !claim.is_block && !sentence.has_negation() {
                let is_confirmed = self.has(self.whole_passage(), bit, term, |other| other.is_negated);
                faults.unconfirmed_denial |= !is_confirmed;
                faults.is_contradicted |= !is_confirmed && uses.peek().is_some();
            }
            faults.is_contradicted |=
                !claim.has_negation && uses.peek().is_some() && uses.all(|other| other.is_negated);
        }
        faults
    }

    fn whole_passage(&self) -> impl Iterator<Item = usize> {
        self.passage.clone().chain(self.page.with_headings(self.best))
    }

    /// Whether one of the sentences has the term in a use that passes the test.
    fn has(
        &self,
        sentences: impl Iterator<Item = usize>,
        bit: TermSet,
        term: &Term,
        test: impl Fn(&Term) -> bool,
    ) -> bool {
        let mut uses = sentences
            .filter(|at| self.found[*at] & bit != 0)
            .flat_map(|at| Terms::of(self.page.sentences[at].text).all);
        uses.any(|other| other.keys().any(|key| key == term.key) && test(&other))
    }

    fn quote(&self) -> &'a str {
        let (best, own) = (self.best, self.claim.own);
        let has = |at: usize| self.found[at] & own;
        if self.claim.is_block {
            let mut holders = self.passage.clone().filter(|at| has(*at) != 0);
            let first = holders.next().unwrap_or(best);
            return self.page.text(first, holders.next_back().unwrap_or(first));
        }
        // A sentence often sums up two neighbours.
        let pair = |other: usize| self.page.text(best.min(other), best.max(other));
        let gain = |other: &usize| (has(*other) & !has(best)).count_ones();
        let neighbours = [best.wrapping_sub(1), best + 1].into_iter().filter(|other| self.passage.contains(other));
        pair(
            neighbours
                .filter(|other| gain(other) >= 2 && !pair(*other).contains("\n\n"))
                .max_by_key(gain)
                .unwrap_or(best),
        )
    }
}
