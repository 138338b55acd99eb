//! A search's text as weighted terms, with its language found and its misspellings corrected.

use std::collections::BTreeMap;

use tantivy::Term;
use tantivy::collector::Count;
use tantivy::query::{BooleanQuery, TermQuery};
use tantivy::schema::IndexRecordOption;

use super::snapshot::Snapshot;
use crate::knowledge::index::{Fields, analyse};
use crate::util::ids::fingerprint;
use crate::util::text::{self, Language};

/// They still count for a little: "with" and "for" are topics in a language's manual.
const MINOR_WEIGHT: f32 = 0.15;
/// Of the `work` in `work_mem`, so that a name does not count three times.
const PART_WEIGHT: f32 = 0.4;
/// Questions are full of these and manuals are not, so their rarity means nothing.
const QUESTION_WORDS: &str = "again already also am another any anyone anything because being both could d doesn don each else \
    even ever every everything get got he her his isn just know let ll m many most much need now one other our out own please \
    possible re really same she some someone something still t take than them those through too try us use ve very want way \
    while won yet";
const MAX_TERMS: usize = 100;
const MAX_CORRECTED_WORDS: usize = 8;

pub type Terms = BTreeMap<String, f32>;

pub struct Question {
    /// Its stems in every language of the base, and its names, with their weights.
    pub terms: Terms,
    pub pairs: Terms,
    /// What a passage must have to match it in full.
    pub words: Vec<Word>,
    /// Whether the base has any of the terms that say what it asks. To share only "the" with a question is no answer.
    pub is_answerable: bool,
    /// `None` if the base has only one.
    pub language: Option<Language>,
}

/// One of a question's words, spelt right and stemmed in that question's language.
pub struct Word {
    pub term: String,
    pub weight: f32,
    /// It is a name such as `work_mem`, a part of one, or a code such as `40001`.
    pub is_of_name: bool,
}

/// The words that the indexes have.
pub struct Vocabulary<'v> {
    snapshots: &'v [Snapshot],
    fields: Fields,
    pages_by_language: BTreeMap<&'v str, usize>,
}

impl<'v> Vocabulary<'v> {
    pub fn new(snapshots: &'v [Snapshot], fields: Fields) -> Self {
        let mut pages_by_language = BTreeMap::new();
        for (code, pages) in snapshots.iter().flat_map(|snapshot| &snapshot.manifest.languages) {
            *pages_by_language.entry(code.as_str()).or_default() += pages;
        }
        Self { snapshots, fields, pages_by_language }
    }

    pub fn read(&self, query: &str) -> Question {
        let mut languages: Vec<_> = self.pages_by_language.keys().filter_map(|code| Language::from_tag(code)).collect();
        languages.sort_by_key(|language| {
            std::cmp::Reverse((self.pages_by_language.get(language.code), *language == Language::ENGLISH))
        });
        let (mut words, names) = self.split(query);
        let language = self.language_of(query, &words, &languages);
        let mut terms = Terms::new();
        let mut add = |term: String, weight: f32| {
            let known = terms.entry(term).or_default();
            *known = known.max(weight);
        };
        let mut corrections_left = MAX_CORRECTED_WORDS;
        for Word { term, weight, .. } in &mut words {
            let stems: Vec<_> = languages.iter().map(|language| language.stem(term)).collect();
            let is_unknown = !is_minor(term) && stems.iter().all(|stem| self.passages_with(stem) == 0);
            stems.into_iter().for_each(|stem| add(stem, *weight));
            let Some(language) = language else { continue };
            let is_corrected = is_unknown && corrections_left > 0;
            corrections_left -= usize::from(is_corrected);
            let corrected = is_corrected.then(|| self.nearest(term, language)).flatten();
            corrected.iter().for_each(|stem| add(stem.clone(), 1.0));
            *term = corrected.unwrap_or_else(|| language.stem(term));
        }
        names.iter().for_each(|name| add(name.clone(), 1.0));
        words.extend(names.into_iter().map(|term| Word { term, weight: 1.0, is_of_name: true }));
        words.sort_by(|a, b| a.term.cmp(&b.term).then(b.weight.total_cmp(&a.weight)));
        words.dedup_by(|a, b| a.term == b.term);
        let pairs = analyse(query, language.unwrap_or(Language::ENGLISH)).pairs;
        let pairs = pairs.split_whitespace().take(MAX_TERMS).map(|pair| (pair.to_owned(), 1.0)).collect();
        let has_topic = terms.values().any(|weight| *weight > MINOR_WEIGHT);
        let is_answerable =
            terms.iter().any(|(term, weight)| (*weight > MINOR_WEIGHT || !has_topic) && self.passages_with(term) > 0);
        Question { terms, pairs, words, is_answerable, language: language.filter(|_| languages.len() > 1) }
    }

    /// The query's words as they are written, and its names.
    fn split(&self, query: &str) -> (Vec<Word>, Vec<String>) {
        let (mut words, mut names) = (Vec::new(), Vec::new());
        text::terms(query, |term| {
            let word = |term: &str, weight, is_of_name| Word { term: term.to_owned(), weight, is_of_name };
            match term {
                _ if words.len() + names.len() >= MAX_TERMS => {}
                text::Term::Name(name) => names.push(name.to_owned()),
                text::Term::Part(part) => words.push(word(part, PART_WEIGHT, true)),
                text::Term::Word(whole) => {
                    words.push(word(whole, if is_minor(whole) { MINOR_WEIGHT } else { 1.0 }, is_code(whole)))
                }
            }
        });
        // In a page, signs alone are mostly markup. In a question, they are what is asked about.
        let signs = query
            .split_whitespace()
            .filter(|chunk| chunk.len() > 1 && chunk.bytes().all(|byte| byte.is_ascii_punctuation()));
        let readings = signs.take(MAX_CORRECTED_WORDS).filter_map(|signs| {
            [signs, &signs[..signs.len() - 1]].into_iter().find(|name| self.passages_with(name) > 0)
        });
        names.extend(readings.map(str::to_owned));
        (words, names)
    }

    fn passages_with(&self, term: &str) -> u64 {
        let term = Term::from_field_text(self.fields.passage_words, term);
        self.snapshots.iter().map(|snapshot| snapshot.searcher.doc_freq(&term).unwrap_or(0)).sum()
    }

    /// The one whose pages have the most of its words. `languages` has the base's main one first.
    fn language_of(&self, query: &str, words: &[Word], languages: &[Language]) -> Option<Language> {
        if languages.len() < 2 {
            return languages.first().copied();
        }
        let mut votes = vec![0; languages.len()];
        for Word { term: word, .. } in words {
            let shares: Vec<_> = languages.iter().map(|language| self.share_of_pages(word, *language)).collect();
            // Translations keep bits of the main language, so a word must be usual in one to count for it.
            let usual = shares.iter().copied().fold(0.0, f32::max) / 3.0;
            for (at, (language, share)) in languages.iter().zip(shares).enumerate() {
                let is_own = share > 0.0 && (at == 0 || share >= usual);
                votes[at] += usize::from(is_own || *language == Language::ENGLISH && text::is_stop_word(word));
            }
        }
        let best: Vec<_> = languages
            .iter()
            .zip(&votes)
            .filter(|(_, count)| Some(*count) == votes.iter().max())
            .map(|(language, _)| *language)
            .collect();
        // A few bare terms are in no language.
        Language::guess(query, &best).filter(|_| words.len() > 3).or(best.first().copied())
    }

    fn share_of_pages(&self, word: &str, language: Language) -> f32 {
        let terms = [
            Term::from_field_u64(self.fields.language, fingerprint(language.code)),
            Term::from_field_text(self.fields.page_words, &language.stem(word)),
        ];
        let both = terms.map(|term| Box::new(TermQuery::new(term, IndexRecordOption::Basic)) as _);
        let query = BooleanQuery::intersection(both.into());
        let pages: usize =
            self.snapshots.iter().map(|snapshot| snapshot.searcher.search(&query, &Count).unwrap_or(0)).sum();
        pages as f32 / self.pages_by_language.get(language.code).map_or(1.0, |all| *all as f32)
    }

    /// The stem of the commonest word that is one typing mistake away.
    fn nearest(&self, word: &str, language: Language) -> Option<String> {
        let counted = typos(word).into_iter().map(|word| (self.passages_with(&language.stem(&word)), word));
        counted.filter(|(count, word)| *count > 0 && !is_minor(word)).max().map(|(_, word)| language.stem(&word))
    }
}

/// A small number is mostly a quantity, and one with four digits a year.
fn is_code(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    digits > 4 || digits > 2 && digits < word.len()
}

fn is_minor(word: &str) -> bool {
    text::is_stop_word(word) || QUESTION_WORDS.split(' ').any(|known| known == word)
}

/// The word with two letters swapped, or with one more, one fewer or another. People seldom get the first wrong,
/// and a short word is one letter away from too many others.
fn typos(word: &str) -> Vec<String> {
    let letters: Vec<_> = word.chars().collect();
    if !(4..=30).contains(&letters.len()) || !letters.iter().all(|letter| letter.is_lowercase()) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for at in 1..=letters.len() {
        let (head, tail) = letters.split_at(at);
        let mut put = |new: &[char], replaced: usize| {
            found.extend(tail.get(replaced..).map(|rest| String::from_iter([head, new, rest].concat())))
        };
        if let [one, other, ..] = *tail {
            put(&[other, one], 2);
        }
        for letter in ('a'..='z').chain(letters.iter().copied()).filter(|_| letters.len() > 4) {
            put(&[letter], 0);
            if letters.len() > 5 {
                put(&[letter], 1);
            }
        }
        if letters.len() > 5 {
            put(&[], 1);
        }
    }
    found
}
