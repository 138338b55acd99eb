//! A page as index entries: one for each passage, one for each row of a table or list, and one for the whole page.

use tantivy::TantivyDocument;
use tantivy::schema::Value;

use super::analysis::{Analysis, analyse};
use super::contents::text_for_models;
use super::manifest::Upload;
use super::schema::Fields;
use crate::document::{Chunking, Document, Passage, list_entries, table_rows, visible_text};
use crate::knowledge::path;
use crate::util::ids::fingerprint;
use crate::util::text::{self, Language};

const OPENING_CHARS: usize = 300;

/// Every entry repeats the page's path and the headings above it, so a page's entries are bounded by its size.
const MAX_GROWTH: usize = 32;
const FREE_BYTES: usize = 1 << 20;

pub struct NewPage<'p> {
    pub path: &'p str,
    pub title: &'p str,
    pub document: &'p Document,
    pub upload: Option<&'p Upload>,
}

pub struct PageFacts {
    pub passages: u64,
    pub language: Language,
    /// Its later passages were past the bound.
    pub is_cut: bool,
}

impl Fields {
    /// Gives `emit` one entry at a time, since a large page's would not fit in memory together.
    pub fn entries(
        &self,
        NewPage { path, title, document: page, upload }: NewPage,
        mut emit: impl FnMut(TantivyDocument),
    ) -> PageFacts {
        let language = language_of(page, path);
        let stems = |text: &str| analyse(text, language).terms;
        let (page_id, language_id) = (fingerprint(path), fingerprint(language.code));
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
        let (mut facts, mut whole) = (PageFacts { passages: 0, language, is_cut: false }, entry());
        let (max_bytes, mut bytes) = (FREE_BYTES + MAX_GROWTH * page.markdown.len(), 0);
        for passage in page.passages_by(upload.and_then(|upload| upload.chunking)) {
            if bytes > max_bytes {
                facts.is_cut = true;
                break;
            }
            let markdown = &page.markdown[passage.range.clone()];
            let (visible, linked) = visible_text(markdown);
            if linked * 2 > visible.len() {
                continue;
            }
            let (found, heading_words) = (analyse(&visible, language), stems(&plain_heading(passage.heading)));
            let mut shared = entry();
            shared.add_text(self.title, title);
            shared.add_text(self.heading_words, &heading_words);
            // A site repeats itself, but two uploads that say the same are two hits.
            shared.add_u64(self.text_id, fingerprint(markdown) ^ upload.map_or(0, |_| page_id));
            passage.page.iter().for_each(|number| shared.add_u64(self.pdf_page, u64::from(*number)));
            shared.add_text(self.anchor, passage.anchor.unwrap_or_default());
            let mut add = |headings: &[&str], text: &str, lead: &str, found: &Analysis| {
                let mut entry = shared.clone();
                let headings: Vec<_> = headings.iter().map(|heading| plain_heading(heading)).collect();
                headings.iter().for_each(|heading| entry.add_text(self.headings, heading));
                let content = text_for_models(title, &headings, text);
                // Embedders refuse an empty text.
                if !content.is_empty() {
                    entry.add_u64(self.content_id, fingerprint(&content));
                }
                entry.add_text(
                    self.passage_words,
                    format!("{title_words}{heading_words}{}{}", stems(lead), found.terms),
                );
                entry.add_text(self.passage_pairs, &found.pairs);
                entry.add_text(self.text, text);
                bytes += text_bytes(&entry);
                facts.passages += 1;
                emit(entry);
                bytes
            };
            let text = passage.whole(page);
            let mut spent = add(&passage.above, &text, passage.lead, &found);
            // A row or an item is often the whole answer, and is lost among the others. It has its passage's id, so only the
            // better of the two is a hit.
            let above_rows = above_rows(&passage);
            for row in rows(&text) {
                // Their passage has their words too, so they are the first to be left out.
                if spent > max_bytes / 2 {
                    break;
                }
                spent = add(&above_rows, &row, "", &analyse(&visible_text(&row).0, language));
            }
            whole.add_text(self.page_words, found.terms);
        }
        let (start, _) = visible_text(text::clip(&page.markdown, 8 * OPENING_CHARS));
        whole.add_text(self.topic_words, format!("{title_words}{}", stems(text::clip(&start, OPENING_CHARS))));
        whole.add_text(self.page_words, title_words);
        emit(whole);
        facts
    }
}

fn rows(passage: &str) -> impl Iterator<Item = String> {
    table_rows(passage).into_iter().chain(list_entries(passage))
}

fn above_rows<'d>(passage: &Passage<'d>) -> Vec<&'d str> {
    let own = Some(passage.heading).filter(|own| !own.is_empty() && passage.above.last() != Some(own));
    passage.above.iter().copied().chain(own).collect()
}

/// The contents that an upload's entries will have, under which its vectors are kept. It blocks.
pub fn contents_of_upload(name: &str, page: &Document, chunking: Option<Chunking>) -> Vec<u64> {
    let (title, mut contents, mut bytes) = (Upload::title_for(name), Vec::new(), 0);
    for passage in page.passages_by(chunking) {
        let text = passage.whole(page);
        let of_rows = rows(&text).map(|row| (above_rows(&passage), row));
        for (above, text) in [(passage.above.clone(), text.clone())].into_iter().chain(of_rows) {
            let content = text_for_models(&title, &Vec::from_iter(above.into_iter().map(plain_heading)), &text);
            contents.push(fingerprint(&content));
            bytes += content.len();
        }
        if bytes > FREE_BYTES + MAX_GROWTH * page.markdown.len() {
            break;
        }
    }
    contents
}

fn text_bytes(entry: &TantivyDocument) -> usize {
    entry.field_values().filter_map(|(_, value)| value.as_str()).map(str::len).sum()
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::document::{Format, Raw};

    #[test]
    fn an_uploads_contents_are_known_before_it_is_indexed() {
        let markdown =
            "# Fares\n\nSee [the list](a).\n\n## Cars\n\n|Port|Fare|\n|-|-|\n|Oban|10|\n|Mull|20|\n|Iona|30|\n";
        let document =
            Document::from_text(&Raw { bytes: markdown.into(), ..Raw::default() }, &Format::Markdown).unwrap();
        let (fields, mut indexed) = (super::super::schema::schema().1, Vec::new());
        let page = NewPage { path: "/a", title: "a.md", document: &document, upload: None };
        fields.entries(page, |entry| indexed.extend(entry.get_first(fields.content_id).and_then(|id| id.as_u64())));
        assert!(indexed.len() == 5 && indexed == contents_of_upload("a.md", &document, None), "{indexed:?}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..crate::util::testing::seeded() })]
        #[test]
        fn entries_grow_no_faster_than_their_page(folders in 0..1000usize, unit in r"(\|a\|\n|#### b\nc\n|- `d` e f g h\n){1,2}") {
            let headings: String = (1..4).map(|level| format!("{} {}\n", "#".repeat(level), "中".repeat(200))).collect();
            let raw = Raw { bytes: format!("{headings}|h|\n|-|\n{}", unit.repeat(2000)).into(), ..Raw::default() };
            let (page, mut bytes) = (Document::from_text(&raw, &Format::Markdown).unwrap(), 0);
            let page = NewPage { path: &"/f".repeat(folders), title: "", document: &page, upload: None };
            super::super::schema::schema().1.entries(page, |entry| bytes += text_bytes(&entry));
            // The last passage, its first row and the entry for the whole page can each have a megabyte of prefixes.
            prop_assert!(bytes < MAX_GROWTH * raw.bytes.len() + 4 * FREE_BYTES);
        }
    }
}
