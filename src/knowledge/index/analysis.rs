//! Text as the terms of an index. Pages and queries both go through here.

use crate::util::text::{self, Language, Term};

/// Each is a list with a space after every term.
#[derive(Default)]
pub struct Analysis {
    pub terms: String,
    /// Each two words that stand side by side, stop words apart.
    pub pairs: String,
}

pub fn analyse(text: &str, language: Language) -> Analysis {
    let (mut found, mut previous) = (Analysis::default(), None::<String>);
    text::terms(text, |term| match term {
        Term::Name(name) => found.terms.extend([name, " "]),
        Term::Word(word) | Term::Part(word) => {
            let stem = language.stem(word);
            found.terms.extend([&stem, " "]);
            if !text::is_stop_word(word) && !word.contains('_') {
                previous.iter().for_each(|previous| found.pairs.extend([previous, "+", &stem, " "]));
                previous = Some(stem);
            }
        }
    });
    found
}
