//! What a message can cite, and whether its `[S3]` means a source or a word of the conversation.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use crate::transcript::{Entry, Source};

pub struct Citable<'a> {
    pub(super) sources: Vec<&'a Source>,
    /// What the message answers.
    pub(super) question: &'a str,
    pub(super) by_number: HashMap<u32, &'a Source>,
    transcript: &'a [Entry],
    /// The numbers that the conversation has in a word such as `S3`.
    mentioned: OnceLock<HashSet<u32>>,
}

impl<'a> Citable<'a> {
    pub fn new(sources: Vec<&'a Source>, question: &'a str, transcript: &'a [Entry]) -> Self {
        let by_number = sources.iter().map(|source| (source.number, *source)).collect();
        Self { sources, question, by_number, transcript, mentioned: OnceLock::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// For a form that ordinary text has too: each number is a source's, and nothing else explains it.
    pub(super) fn means_sources(&self, numbers: &[u32]) -> bool {
        numbers.iter().all(|number| self.by_number.contains_key(number) && !self.is_mentioned(number))
    }

    /// For the plain form. One that the model made up is a marker too, and is dropped.
    pub(super) fn is_marker(&self, numbers: &[u32], is_glued: bool) -> bool {
        if is_glued {
            return self.means_sources(numbers);
        }
        numbers.iter().any(|number| self.by_number.contains_key(number) || !self.is_mentioned(number))
    }

    fn is_mentioned(&self, number: &u32) -> bool {
        let find = || {
            let sources = self.sources.iter().flat_map(|source| [source.title.as_str(), &source.text]);
            let texts = sources.chain([self.question]).chain(self.transcript.iter().flat_map(Entry::supplied_texts));
            let words = texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
            words.filter_map(|word| word.strip_prefix(['S', 's'])?.parse().ok()).collect()
        };
        self.mentioned.get_or_init(find).contains(number)
    }
}
