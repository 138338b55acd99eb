//! Pages that differ only by their query. A wiki's are all worth reading, and a calendar's have no end.

use std::collections::{HashMap, HashSet};

use crate::knowledge::path;

const MAX_VARIANTS: usize = 2000;
/// After this many in a row with no new word, no more with the same parameters are read.
const MAX_STALE: usize = 40;
/// One that has the very text of another counts as this many.
const DUPLICATE_WEIGHT: usize = 8;
const MAX_WORDS: usize = 200_000;

#[derive(Default)]
pub struct Variants {
    by_file: HashMap<String, Family>,
    /// The digests of the texts that each file has had, with or without a query.
    texts: HashSet<(String, u64)>,
}

#[derive(Default)]
struct Family {
    count: usize,
    words: HashSet<u64>,
    /// By the names of the parameters.
    stale: HashMap<String, usize>,
}

fn parameters(query: &str) -> String {
    let mut names: Vec<_> = query.split('&').map(|pair| pair.split_once('=').map_or("", |(name, _)| name)).collect();
    names.dedup();
    names.join("&")
}

impl Variants {
    /// Counts a visit to the path, unless its family is used up.
    pub fn admit(&mut self, path: &str) -> bool {
        let Some((file, query)) = path.split_once('?') else { return true };
        let family = self.by_file.entry(file.to_owned()).or_default();
        let is_admitted = family.count < MAX_VARIANTS && family.stale.get(&parameters(query)) < Some(&MAX_STALE);
        family.count += usize::from(is_admitted);
        is_admitted
    }

    /// Takes in a page's text, or `None` if it had none. Gives whether it is a variant that only repeats another.
    pub fn note(&mut self, path: &str, text: Option<u64>, words: &[u64]) -> bool {
        let name = path::bare(path::without_query(path));
        let is_repeat = text.is_some_and(|text| !self.texts.insert((name.to_owned(), text)));
        let Some((file, query)) = path.split_once('?') else { return false };
        let family = self.by_file.entry(file.to_owned()).or_default();
        let known = family.words.len();
        family.words.extend(words.iter().take(MAX_WORDS.saturating_sub(known)));
        let stale = family.stale.entry(parameters(query)).or_default();
        *stale = if family.words.len() > known { 0 } else { *stale + if is_repeat { DUPLICATE_WEIGHT } else { 1 } };
        is_repeat
    }

    /// Takes in a page that has not changed since the last crawl.
    pub fn note_unchanged(&mut self, path: &str, text: u64) {
        self.texts.insert((path::bare(path::without_query(path)).to_owned(), text));
    }
}
