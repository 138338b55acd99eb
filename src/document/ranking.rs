//! Ranking passages that are in memory, with no index.

use std::collections::HashMap;

use crate::util::text::{self, Language};

/// Stems are remembered for this many distinct words, which is more than a language has in common use.
const MAX_KNOWN_WORDS: usize = 100_000;

/// BM25, with the passages that hold the very phrase put above all others.
pub fn scores(phrase: &str, passages: &[String], language: Language) -> Vec<f32> {
    let mut terms: HashMap<String, usize> = HashMap::new();
    text::words(phrase, |word| {
        if !text::is_stop_word(word) {
            let next = terms.len();
            terms.entry(language.stem(word)).or_insert(next);
        }
    });
    let mut term_of: HashMap<String, Option<usize>> = HashMap::new();
    let count = |passage: &String| {
        let mut counts = vec![0.0f32; terms.len()];
        text::words(passage, |word| {
            let term = term_of.get(word).copied().unwrap_or_else(|| {
                let term = terms.get(&language.stem(word)).copied();
                term_of.extend((term_of.len() < MAX_KNOWN_WORDS).then(|| (word.to_owned(), term)));
                term
            });
            term.into_iter().for_each(|term| counts[term] += 1.0);
        });
        counts
    };
    let counts: Vec<_> = passages.iter().map(count).collect();
    let total = passages.len() as f32;
    let holders = |term: usize| counts.iter().filter(|counts| counts[term] > 0.0).count() as f32;
    let rarities: Vec<_> = (0..terms.len()).map(holders).map(|n| (1.0 + (total - n + 0.5) / (n + 0.5)).ln()).collect();
    let mean_length = passages.iter().map(String::len).sum::<usize>() as f32 / total;
    let plain =
        |text: &str| text.to_lowercase().replace(['*', '`', '\\'], "").split_whitespace().collect::<Vec<_>>().join(" ");
    let (phrase, exact_bonus) = (plain(phrase.trim_matches('"')), 1.0 + 2.2 * rarities.iter().sum::<f32>());
    let score = |(passage, counts): (&String, &Vec<f32>)| {
        let damping = 1.2 * (0.25 + 0.75 * passage.len() as f32 / mean_length);
        let words: f32 =
            counts.iter().zip(&rarities).map(|(count, rarity)| rarity * 2.2 * count / (count + damping)).sum();
        if plain(passage).contains(&phrase) { words + exact_bonus } else { words }
    };
    passages.iter().zip(&counts).map(score).collect()
}
