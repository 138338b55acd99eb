//! A page as index entries: one for each passage, one for each row of a table or list, and one for the whole page.

use tantivy::TantivyDocument;

use super::analysis::{Analysis, analyse};
use super::schema::Fields;
use crate::document::{Document, list_entries, table_rows, visible_text};
use crate::knowledge::path;
use crate::util::ids::fingerprint;
use crate::util::text::{self, Language};

const OPENING_CHARS: usize = 300;

/// A page's entries, ready to be added.
pub struct Entries {
    pub entries: Vec<TantivyDocument>,
    pub language: Language,
}

impl Fields {
    pub fn entries(&self, path: &str, title: &str, page: &Document) -> Entries {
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
            shared.add_u64(self.text_id, fingerprint(markdown));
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
