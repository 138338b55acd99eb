//! A search's text as weighted stems.

use std::collections::BTreeMap;

use super::manifest::Manifest;
use crate::text::{self, Language};

/// They still count for a little: "with" and "for" are topics in a language's manual.
const MINOR_WEIGHT: f32 = 0.3;
/// Questions are full of these and manuals are not, so their rarity means nothing.
const QUESTION_WORDS: &[&str] = &["many", "most", "much", "one", "take"];
const MAX_TERMS: usize = 100;

/// The query's stems in every language of the base, with their weights.
pub fn terms(query: &str, manifest: &Manifest) -> BTreeMap<String, f32> {
    let languages: Vec<_> = manifest.languages.iter().filter_map(|code| Language::from_tag(code)).collect();
    let mut terms = BTreeMap::new();
    text::words(query, |word| {
        let weight = if text::is_stop_word(word) || QUESTION_WORDS.contains(&word) { MINOR_WEIGHT } else { 1.0 };
        if terms.len() < MAX_TERMS {
            terms.extend(languages.iter().map(|language| (language.stem(word), weight)));
        }
    });
    terms
}
