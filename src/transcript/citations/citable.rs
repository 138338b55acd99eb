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
    lists: OnceLock<HashSet<String>>,
}

impl<'a> Citable<'a> {
    pub fn new(sources: Vec<&'a Source>, question: &'a str, transcript: &'a [Entry]) -> Self {
        let by_number = sources.iter().map(|source| (source.number, *source)).collect();
        Self { sources, question, by_number, transcript, mentioned: OnceLock::new(), lists: OnceLock::new() }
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

    /// Whether a list such as `[S1, S2]` stands just so in what the model was given.
    pub(super) fn has_as_written(&self, list: &str) -> bool {
        list.contains(',') && self.lists.get_or_init(|| self.texts().flat_map(lists_in).collect()).contains(list)
    }

    fn texts(&self) -> impl Iterator<Item = &'a str> {
        let sources = self.sources.iter().copied().flat_map(|source| [source.title.as_str(), &source.text]);
        sources.chain([self.question]).chain(self.transcript.iter().flat_map(Entry::supplied_texts))
    }

    fn is_mentioned(&self, number: &u32) -> bool {
        let find = || {
            let words = self.texts().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
            words.filter_map(|word| word.strip_prefix(['S', 's'])?.parse().ok()).collect()
        };
        self.mentioned.get_or_init(find).contains(number)
    }
}

fn lists_in(text: &str) -> impl Iterator<Item = String> {
    text.split("[S")
        .skip(1)
        .filter_map(|rest| Some(format!("[S{}]", crate::util::text::clip(rest, 100).split_once(']')?.0)))
}
