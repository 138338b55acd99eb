//! The texts of an index that get a vector. Each is known by its fingerprint, its content id, so equal ones share one.

use std::collections::HashMap;

use tantivy::{DocAddress, Searcher};

use super::open::Index;
use super::schema::Fields;
use crate::document::visible_text;
use crate::util::text;

/// Far more than a passage has, unless it is one long line or block of code.
const MAX_CHARS: usize = 4000;

/// A passage as an embedder or a reranker reads it: under its title and headings, and without its links' addresses.
pub fn text_for_models(title: &str, headings: &[String], markdown: &str) -> String {
    let (visible, _) = visible_text(markdown);
    let first_line = visible.trim().lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
    let above = headings.iter().map(String::as_str).filter(|heading| *heading != title);
    let trail: Vec<_> =
        [title].into_iter().chain(above).filter(|each| !each.is_empty() && *each != first_line).collect();
    text::clip(format!("{}\n\n{}", trail.join(" > "), visible.trim()).trim(), MAX_CHARS).to_owned()
}

/// Those of one commit.
pub struct Contents {
    searcher: Searcher,
    fields: Fields,
    /// An entry that has each content, and about how many words that is.
    entries: HashMap<u64, (DocAddress, u32)>,
}

impl Contents {
    /// It blocks.
    pub fn of(index: &Index) -> tantivy::Result<Self> {
        let (searcher, mut entries) = (index.reader.searcher(), HashMap::new());
        for (number, segment) in (0..).zip(searcher.segment_readers()) {
            let ids = segment.fast_fields().u64("content_id")?;
            let lengths = segment.get_fieldnorms_reader(index.fields.passage_words)?;
            let entry = |doc| Some((ids.first(doc)?, (DocAddress::new(number, doc), lengths.fieldnorm(doc))));
            entries.extend(segment.doc_ids_alive().filter_map(entry));
        }
        Ok(Self { searcher, fields: index.fields, entries })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.entries.keys().copied()
    }

    pub fn words(&self, id: u64) -> u32 {
        self.entries.get(&id).map_or(0, |(_, words)| *words)
    }

    /// It blocks.
    pub fn texts(&self, ids: &[u64]) -> tantivy::Result<Vec<String>> {
        let text = |(at, _): &(DocAddress, u32)| {
            let entry = self.fields.read(&self.searcher, *at)?;
            Ok(text_for_models(&entry.title, &entry.headings, &entry.text))
        };
        ids.iter().filter_map(|id| self.entries.get(id)).map(text).collect()
    }
}
