//! The full-text index: one entry for each passage, each row of a table and each whole page.
//!
//! Words are stemmed here, in each page's language, so the index only splits at spaces.

use std::path::Path;

use sha2::{Digest, Sha256};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{IndexReader, IndexWriter, ReloadPolicy, TantivyDocument, Term};

use super::analysis::{Analysis, analyse};
use super::path;
use crate::document::{Document, list_entries, table_rows, visible_text};
use crate::util::text::{
    Language, {self},
};

const OPENING_CHARS: usize = 300;
const WRITER_BYTES: usize = 32 << 20;

#[derive(Clone, Copy)]
pub struct Fields {
    pub path: Field,
    pub prefix: Field,
    /// The digest of the path, which joins a passage to its page.
    pub page_id: Field,
    pub text_id: Field,
    /// Of two equal passages, that with the lower one is shown.
    pub precedence: Field,
    pub language: Field,
    pub passage_words: Field,
    /// Those of the heading or the term that the passage stands right under.
    pub heading_words: Field,
    pub passage_pairs: Field,
    pub page_words: Field,
    /// Those of the page's title and opening, which say what it is about.
    pub topic_words: Field,
    pub text: Field,
    pub headings: Field,
    pub anchor: Field,
}

fn schema() -> (Schema, Fields) {
    let words = || {
        TextOptions::default().set_indexing_options(
            TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs),
        )
    };
    let mut schema = Schema::builder();
    let fields = Fields {
        path: schema.add_text_field("path", STRING | STORED),
        prefix: schema.add_text_field("prefix", STRING),
        page_id: schema.add_u64_field("page_id", FAST),
        text_id: schema.add_u64_field("text_id", FAST),
        precedence: schema.add_u64_field("precedence", FAST),
        language: schema.add_u64_field("language", FAST | INDEXED),
        passage_words: schema.add_text_field("passage_words", words()),
        heading_words: schema.add_text_field("heading_words", words()),
        page_words: schema.add_text_field("page_words", words()),
        topic_words: schema.add_text_field("topic_words", words()),
        passage_pairs: schema.add_text_field("passage_pairs", words()),
        text: schema.add_text_field("text", STORED),
        headings: schema.add_text_field("headings", STORED),
        anchor: schema.add_text_field("anchor", STORED),
    };
    (schema.build(), fields)
}

pub struct Index {
    index: tantivy::Index,
    pub reader: IndexReader,
    pub fields: Fields,
}

impl Index {
    pub fn create(folder: Option<&Path>) -> tantivy::Result<Self> {
        let builder = tantivy::Index::builder().schema(schema().0);
        Self::around(
            folder.map_or_else(
                || Ok(tantivy::Index::create_in_ram(schema().0)),
                |folder| builder.create_in_dir(folder),
            )?,
        )
    }

    /// `None` if there is no index there, or a damaged one.
    pub fn open(folder: &Path) -> Option<Self> {
        let open = || {
            let index = tantivy::Index::open_in_dir(folder).ok()?;
            let is_sound = index.schema() == schema().0 && index.validate_checksum().ok()?.is_empty();
            is_sound.then(|| Self::around(index).ok())?
        };
        std::panic::catch_unwind(open).ok()?
    }

    fn around(index: tantivy::Index) -> tantivy::Result<Self> {
        let reader =
            index.reader_builder().reload_policy(ReloadPolicy::Manual).doc_store_cache_num_blocks(16).try_into()?;
        Ok(Self { index, reader, fields: schema().1 })
    }

    pub fn writer(&self) -> tantivy::Result<IndexWriter> {
        self.index.writer_with_num_threads(1, WRITER_BYTES)
    }

    pub fn remove(&self, writer: &IndexWriter, path: &str) {
        writer.delete_term(Term::from_field_text(self.fields.path, path));
    }
}

/// A page's entries, ready to be added.
pub struct Entries {
    pub entries: Vec<TantivyDocument>,
    pub language: Language,
}

impl Fields {
    pub fn entries(&self, path: &str, title: &str, page: &Document) -> Entries {
        let language = language_of(page, path);
        let stems = |text: &str| analyse(text, language).terms;
        let (page_id, language_id) = (digest(path), digest(language.code));
        // A page that has not been translated yet stands in every language's folder.
        let is_untranslated = language_in(path).is_some_and(|named| named != language);
        let precedence = u64::from(is_untranslated) << 32 | path.len() as u64;
        let entry = || {
            let mut entry = TantivyDocument::new();
            entry.add_text(self.path, path);
            path::prefixes(path).for_each(|prefix| entry.add_text(self.prefix, prefix));
            entry.add_u64(self.page_id, page_id);
            entry.add_u64(self.precedence, precedence);
            entry.add_u64(self.language, language_id);
            entry
        };

        let title_words = stems(title);
        let (mut entries, mut whole) = (Vec::new(), entry());
        for passage in page.passages() {
            let markdown = &page.markdown[passage.range.clone()];
            let (visible, linked) = visible_text(markdown);
            if linked * 2 > visible.len() {
                continue;
            }
            let (found, heading_words) = (analyse(&visible, language), stems(&plain_heading(passage.heading)));
            let mut shared = entry();
            shared.add_text(self.heading_words, &heading_words);
            shared.add_u64(self.text_id, digest(markdown));
            shared.add_text(self.anchor, passage.anchor.unwrap_or_default());
            let mut add = |headings: &[&str], text: &str, lead: &str, found: &Analysis| {
                let mut entry = shared.clone();
                headings.iter().for_each(|heading| entry.add_text(self.headings, plain_heading(heading)));
                entry.add_text(
                    self.passage_words,
                    format!("{title_words}{heading_words}{}{}", stems(lead), found.terms),
                );
                entry.add_text(self.passage_pairs, &found.pairs);
                entry.add_text(self.text, text);
                entries.push(entry);
            };
            let text = passage.whole(page);
            add(&passage.above, &text, passage.lead, &found);
            // A row or an item is often the whole answer, and is lost among the others. It has its passage's id, so only the
            // better of the two is a hit.
            let mut above_rows = passage.above.clone();
            above_rows.extend(Some(passage.heading).filter(|own| !own.is_empty() && passage.above.last() != Some(own)));
            for row in table_rows(&text).into_iter().chain(list_entries(&text)) {
                add(&above_rows, &row, "", &analyse(&visible_text(&row).0, language));
            }
            whole.add_text(self.page_words, found.terms);
        }
        let (start, _) = visible_text(text::clip(&page.markdown, 8 * OPENING_CHARS));
        whole.add_text(self.topic_words, format!("{title_words}{}", stems(text::clip(&start, OPENING_CHARS))));
        whole.add_text(self.page_words, title_words);
        entries.push(whole);
        Entries { entries, language }
    }
}

fn language_in(path: &str) -> Option<Language> {
    let is_tag = |segment: &&str| segment.len() == 2 || segment.contains('-') && segment.len() == 5;
    path.split('/').take(3).filter(is_tag).find_map(Language::from_tag)
}

fn language_of(page: &Document, path: &str) -> Language {
    // Templates often declare English whatever the text is.
    let declared = page.language.as_deref().and_then(Language::from_tag);
    let language =
        declared.filter(|language| *language != Language::ENGLISH).or_else(|| Language::detect(&prose(page)));
    language.or(declared).or_else(|| language_in(path)).unwrap_or(Language::ENGLISH)
}

/// The start of its running text. Code, tables and lists of names are in no language.
fn prose(page: &Document) -> String {
    let (visible, _) = visible_text(text::clip(&page.markdown, 8000));
    let lines =
        visible.split("```").step_by(2).flat_map(str::lines).filter(|line| line.len() > 40 && !line.starts_with('|'));
    lines.flat_map(|line| line.split('`').step_by(2).chain([" "])).collect()
}

fn plain_heading(line: &str) -> String {
    visible_text(line.trim_start_matches(['#', ' '])).0.replace(['`', '*'], "")
}

pub fn digest(text: &str) -> u64 {
    Sha256::digest(text).iter().take(8).fold(0, |id, byte| id << 8 | u64::from(*byte))
}
