//! A claim as weighted terms.

use super::terms::{Kind, Term, Terms};

/// Some of a claim's terms, one bit for each.
pub type TermSet = u128;

const MAX_OWN_TERMS: usize = 96;
const COMMON_WEIGHT: f32 = 0.4;
const SPECIFIC_WEIGHT: f32 = 1.5;
/// A claim that weighs less, such as "4MB.", means something only together with its question.
const SHORT_WEIGHT: f32 = 2.5;

pub struct Claim<'t> {
    /// Its own terms, and then those that only the question has.
    pub terms: Vec<Term<'t>>,
    weights: Vec<f32>,
    pub own: TermSet,
    pub asked: TermSet,
    pub has_negation: bool,
    pub is_block: bool,
}

impl<'t> Claim<'t> {
    pub fn new(text: &'t str, question: &'t str, is_block: bool) -> Self {
        let (said, mut terms) = (Terms::of(text), Vec::<Term>::new());
        let has_negation = said.has_negation();
        let mut add = |more: Terms<'t>, most: usize| {
            for term in more.all.into_iter().filter(|term| term.kind != Kind::Part) {
                if terms.len() < most && terms.iter().all(|known| known.key != term.key) {
                    terms.push(term);
                }
            }
            TermSet::MAX.checked_shr(TermSet::BITS - terms.len() as u32).unwrap_or(0)
        };
        let own = add(said, MAX_OWN_TERMS);
        let asked = add(Terms::of(question), TermSet::BITS as usize) & !own;
        let weight = |term: &Term| match term.kind {
            _ if term.is_common() => COMMON_WEIGHT,
            Kind::Word | Kind::Part => 1.0,
            Kind::Name | Kind::Identifier | Kind::Number(_) => SPECIFIC_WEIGHT,
        };
        Self { weights: terms.iter().map(weight).collect(), terms, own, asked, has_negation, is_block }
    }

    pub fn is_empty(&self) -> bool {
        self.own == 0
    }

    pub fn is_short(&self) -> bool {
        self.weight(self.own) < SHORT_WEIGHT
    }

    /// Each term of a set, with its bit.
    pub fn each(&self, set: TermSet) -> impl Iterator<Item = (TermSet, &Term<'t>)> {
        self.terms.iter().enumerate().map(|(at, term)| (1 << at, term)).filter(move |(bit, _)| set & bit != 0)
    }

    /// Those of its own terms that pass a test.
    pub fn own_where(&self, test: impl Fn(&Term) -> bool) -> TermSet {
        self.each(self.own).filter(|(_, term)| test(term)).map(|(bit, _)| bit).sum()
    }

    pub fn weight(&self, set: TermSet) -> f32 {
        self.weights.iter().enumerate().filter(|(at, _)| set >> at & 1 == 1).map(|(_, weight)| weight).sum()
    }

    /// How much of `whole`, by weight, is in `found`.
    pub fn share(&self, found: TermSet, whole: TermSet) -> f32 {
        if whole == 0 { 0.0 } else { self.weight(found & whole) / self.weight(whole) }
    }

    pub fn numbers_in_digits(&self, set: TermSet) -> Vec<String> {
        self.each(set & self.own).filter(|(_, term)| term.is_in_digits()).map(|(_, term)| term.written.into()).collect()
    }
}
