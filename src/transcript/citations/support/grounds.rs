//! A judge's finding, weighed together with the check by words.
//!
//! A small classifier is seldom wrong when it is sure, but it calls most long claims neutral, true or not.
//! So it decides when it is sure, and otherwise its doubt counts against the words that claim and passage share.

use super::{Support, Verdict};
use crate::transcript::Extent;
use crate::util::probability::logit;

// These were chosen on half of the claims that docs/measurements.md names.
const SURE_ENTAILMENT: f32 = 0.97;
const SURE_CONTRADICTION: f32 = 0.98;
/// For a claim that is not supported, this is enough to choose between the other two verdicts.
const LIKELY: f32 = 0.9;
/// The score by words that a claim needs if the judge has no doubt.
const LEAST_SCORE: f32 = 0.35;
/// Doubt is how far the log-odds of entailment are below this.
const DOUBT_STARTS: f32 = -3.5;
/// What one unit of doubt, and a certain contradiction, add to the score that is needed.
const DOUBT_COST: f32 = 0.1;
const CONTRADICTION_COST: f32 = 0.2;

/// How likely it is that the passage says the claim, and that it says the opposite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    pub entailment: f32,
    pub contradiction: f32,
}

/// What the check by words has found.
pub struct Grounds {
    pub(super) by_words: Verdict,
    pub(super) score: f32,
    /// The quote, and its extent, for a claim that the judge finds in other words.
    pub(super) passage: (String, Extent),
    /// No judge makes up for these two. Models read `4MB` and `8MB`, or two names of settings, as much the same.
    pub(super) has_wrong_number: bool,
    pub(super) lacks_detail: bool,
}

impl Grounds {
    pub fn weigh(self, finding: Finding) -> Verdict {
        let verdict = Verdict { support: self.support(finding), is_judged: true, ..self.by_words };
        match (verdict.support, &verdict.quote) {
            (Support::Unsupported, _) | (_, Some(_)) => verdict,
            (_, None) => Verdict { quote: Some(self.passage.0), extent: self.passage.1, ..verdict },
        }
    }

    fn support(&self, Finding { entailment, contradiction }: Finding) -> Support {
        let doubt = (DOUBT_STARTS - logit(entailment)).max(0.0);
        let needed = LEAST_SCORE + DOUBT_COST * doubt + CONTRADICTION_COST * contradiction;
        let is_denied = self.by_words.support == Support::Unsupported;
        let is_said = entailment >= SURE_ENTAILMENT || !is_denied && self.score >= needed;
        match () {
            () if self.has_wrong_number || contradiction >= SURE_CONTRADICTION => Support::Unsupported,
            () if is_said && !self.lacks_detail => Support::Supported,
            () if entailment >= LIKELY || !is_denied && contradiction < LIKELY => Support::Partial,
            () => Support::Unsupported,
        }
    }
}
