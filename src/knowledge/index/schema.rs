//! The fields of an index. Words are stemmed before they get here, in each page's language, so it only splits at spaces.

use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions, Value,
};
use tantivy::{DocAddress, Searcher, TantivyDocument};

#[derive(Clone, Copy)]
pub struct Fields {
    pub path: Field,
    pub prefix: Field,
    /// The digest of the path, which joins a passage to its page.
    pub page_id: Field,
    pub text_id: Field,
    /// Joins a passage to its vector. See `Contents`.
    pub content_id: Field,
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
    pub title: Field,
    pub text: Field,
    pub headings: Field,
    pub anchor: Field,
    pub pdf_page: Field,
}

/// What is stored of a passage.
pub struct StoredEntry {
    pub path: String,
    pub title: String,
    pub anchor: String,
    pub pdf_page: Option<u32>,
    pub headings: Vec<String>,
    pub text: String,
}

impl Fields {
    pub fn read(&self, searcher: &Searcher, at: DocAddress) -> tantivy::Result<StoredEntry> {
        let entry: TantivyDocument = searcher.doc(at)?;
        let all = |field| entry.get_all(field).filter_map(|value| value.as_str()).map(str::to_owned);
        let [path, title, anchor, text] =
            [self.path, self.title, self.anchor, self.text].map(|field| all(field).next().unwrap_or_default());
        let pdf_page = entry.get_first(self.pdf_page).and_then(|number| number.as_u64()?.try_into().ok());
        Ok(StoredEntry { path, title, anchor, pdf_page, headings: all(self.headings).collect(), text })
    }
}

pub fn schema() -> (Schema, Fields) {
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
        content_id: schema.add_u64_field("content_id", FAST | INDEXED),
        precedence: schema.add_u64_field("precedence", FAST),
        language: schema.add_u64_field("language", FAST | INDEXED),
        passage_words: schema.add_text_field("passage_words", words()),
        heading_words: schema.add_text_field("heading_words", words()),
        page_words: schema.add_text_field("page_words", words()),
        topic_words: schema.add_text_field("topic_words", words()),
        passage_pairs: schema.add_text_field("passage_pairs", words()),
        title: schema.add_text_field("title", STORED),
        text: schema.add_text_field("text", STORED),
        headings: schema.add_text_field("headings", STORED),
        anchor: schema.add_text_field("anchor", STORED),
        pdf_page: schema.add_u64_field("pdf_page", STORED),
    };
    (schema.build(), fields)
}
