use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const MAX_WORD_BYTES: usize = 80;

/// ISO 639-1 and 639-3 codes. A language that has no stemmer gets that of English, whose rules leave its words alone.
const LANGUAGES: &[(&str, &str, Algorithm)] = &[
    ("ar", "ara", Algorithm::Arabic),
    ("da", "dan", Algorithm::Danish),
    ("de", "deu", Algorithm::German),
    ("el", "ell", Algorithm::Greek),
    ("en", "eng", Algorithm::English),
    ("es", "spa", Algorithm::Spanish),
    ("fi", "fin", Algorithm::Finnish),
    ("fr", "fra", Algorithm::French),
    ("hu", "hun", Algorithm::Hungarian),
    ("it", "ita", Algorithm::Italian),
    ("nb", "nob", Algorithm::Norwegian),
    ("nl", "nld", Algorithm::Dutch),
    ("no", "nor", Algorithm::Norwegian),
    ("pt", "por", Algorithm::Portuguese),
    ("ro", "ron", Algorithm::Romanian),
    ("ru", "rus", Algorithm::Russian),
    ("sv", "swe", Algorithm::Swedish),
    ("ta", "tam", Algorithm::Tamil),
    ("tr", "tur", Algorithm::Turkish),
    ("cs", "ces", Algorithm::English),
    ("fa", "pes", Algorithm::English),
    ("he", "heb", Algorithm::English),
    ("hi", "hin", Algorithm::English),
    ("id", "ind", Algorithm::English),
    ("ja", "jpn", Algorithm::English),
    ("ko", "kor", Algorithm::English),
    ("pl", "pol", Algorithm::English),
    ("th", "tha", Algorithm::English),
    ("uk", "ukr", Algorithm::English),
    ("vi", "vie", Algorithm::English),
    ("zh", "cmn", Algorithm::English),
];

/// A language that we can tell from others. Those that we cannot count as English.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Language {
    pub code: &'static str,
    algorithm: Algorithm,
}

impl Language {
    pub const ENGLISH: Self = Self { code: "en", algorithm: Algorithm::English };

    /// From a tag such as `de` or `pt-BR`.
    pub fn from_tag(tag: &str) -> Option<Self> {
        let tag = tag.trim().split(['-', '_']).next()?.to_ascii_lowercase();
        let &(code, _, algorithm) = LANGUAGES.iter().find(|(short, long, _)| tag == *short || tag == *long)?;
        Some(Self { code, algorithm })
    }

    /// The language of a text, if it is plain to see.
    pub fn detect(text: &str) -> Option<Self> {
        let sample = super::clip(text, 1500);
        // Trigram detection costs a millisecond, which a large English site would pay on every page.
        let common = |word: &&str| matches!(*word, "the" | "of" | "and" | "with" | "that" | "is" | "are");
        if sample.split(' ').filter(common).count() * 120 > sample.len() {
            return Some(Self::ENGLISH);
        }
        let found = whatlang::detect(sample).filter(whatlang::Info::is_reliable)?;
        Self::from_tag(found.lang().code())
    }

    /// The likeliest of a few, for a text that is too short to be sure of.
    pub fn guess(text: &str, among: &[Self]) -> Option<Self> {
        let codes = LANGUAGES.iter().filter(|(short, ..)| among.iter().any(|language| language.code == *short));
        let allowed = codes.filter_map(|(_, long, _)| whatlang::Lang::from_code(*long)).collect();
        Self::from_tag(whatlang::Detector::with_allowlist(allowed).detect_lang(text)?.code())
            .filter(|found| among.contains(found))
    }

    /// The form in which a word is compared: its stem, less accents.
    pub fn stem(self, word: &str) -> String {
        let stem = Stemmer::create(self.algorithm).stem(word);
        if stem.is_ascii() || stem.starts_with(|c| c > '\u{052f}') {
            return stem.into_owned();
        }
        stem.nfd().filter(|c| !is_combining_mark(*c)).collect()
    }
}

/// Calls `each` with every word in lower case.
///
/// `snake_case` gives its parts and itself. Scripts written without spaces give every character
/// and every pair of neighbours.
pub fn words(text: &str, mut each: impl FnMut(&str)) {
    let lower = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().filter(|c| *c != '\u{ad}').collect::<String>().to_lowercase()
    };
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || (!c.is_ascii() && is_combining_mark(c));
    for run in lower.split(|c| !in_word(c)) {
        let mut rest = run;
        while let Some(first) = rest.chars().next() {
            let dense = is_dense_script(first);
            let end = rest.find(|c| is_dense_script(c) != dense).unwrap_or(rest.len());
            let (piece, after) = rest.split_at(end);
            if dense {
                characters_and_pairs(piece, &mut each);
            } else {
                word_and_parts(piece.trim_matches('_'), &mut each);
            }
            rest = after;
        }
    }
}

fn word_and_parts(word: &str, each: &mut impl FnMut(&str)) {
    if word.is_empty() || word.len() > MAX_WORD_BYTES {
        return;
    }
    each(word);
    if word.contains('_') {
        word.split('_').filter(|part| !part.is_empty()).for_each(each);
    }
}

fn characters_and_pairs(run: &str, each: &mut impl FnMut(&str)) {
    let mut previous = None;
    for (at, c) in run.char_indices() {
        let end = at + c.len_utf8();
        each(&run[at..end]);
        if let Some(start) = previous.replace(at) {
            each(&run[start..end]);
        }
    }
}

/// Thai, Lao, Khmer, kana, Han and Hangul (whose words carry their particles).
fn is_dense_script(c: char) -> bool {
    matches!(c as u32, 0x0e00..=0x0eff | 0x1780..=0x17ff | 0x3040..=0x30ff | 0x3400..=0x9fff | 0xac00..=0xd7af | 0x20000..=0x2fa1f)
}

/// English words that say nothing about a topic.
pub fn is_stop_word(word: &str) -> bool {
    const WORDS: &[&str] = &[
        "a", "about", "an", "and", "are", "as", "at", "be", "been", "but", "by", "can", "did", "do", "does", "for",
        "from", "had", "has", "have", "how", "i", "if", "in", "into", "is", "it", "its", "me", "my", "of", "on", "or",
        "s", "should", "so", "such", "that", "the", "their", "then", "there", "these", "they", "this", "to", "was",
        "we", "were", "what", "when", "where", "which", "who", "why", "will", "with", "would", "you", "your",
    ];
    WORDS.binary_search(&word).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_of_every_script_are_found() {
        let mut found = Vec::new();
        words("Use __ensure_ascii__: ＡPI返金は", |word| found.push(word.to_owned()));
        assert_eq!(found, ["use", "ensure_ascii", "ensure", "ascii", "api", "返", "金", "返金", "は", "金は"]);
    }

    #[test]
    fn stems_follow_the_language() {
        let german = Language::from_tag("DE-ch").unwrap();
        assert_eq!(german.stem("häuser"), german.stem("haus"));
        assert_eq!(Language::ENGLISH.stem("cafés"), Language::ENGLISH.stem("cafe"));
        let french = "Les entreprises cherchent à réduire le gaspillage dans leurs usines et leurs bureaux.";
        assert_eq!(Language::detect(french).map(|language| language.code), Some("fr"));
    }
}
