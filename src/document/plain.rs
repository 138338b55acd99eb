//! Plain-text docs, such as AsciiDoc and reStructuredText. The text stays as it is, and its headings are found.

use super::{Document, MAX_SECTIONS, Section, markdown};
use crate::util::text;

pub fn read(source: &str, name: &str) -> Document {
    let mut text = markdown::clean(source);
    if [".adoc", ".asciidoc"].iter().any(|ending| name.to_ascii_lowercase().ends_with(ending)) {
        text = without_comments(&text);
    }
    let (mut document, mut offset) = (Document::default(), 0);
    // An underline's rank is that of its first use.
    let mut underlines = Vec::new();
    let mut lines = text.split_inclusive('\n').peekable();
    let mut follows_text = false;
    while let Some(line) = lines.next() {
        let underlined = lines.peek().and_then(|next| underline(line.trim_end(), next.trim_end())).map(|mark| {
            underlines.extend((!underlines.contains(&mark)).then_some(mark));
            underlines.iter().position(|known| *known == mark).unwrap_or(0) + 1
        });
        if let Some(level) =
            marked(line).or(underlined).filter(|_| !follows_text && document.sections.len() < MAX_SECTIONS)
        {
            if document.sections.is_empty() {
                document.title = text::one_line(line.trim_matches(['=', ' ', '\n']), 200);
            }
            document.sections.push(Section { offset, anchor: None, level: level.min(6) });
        }
        follows_text = line.contains(char::is_alphanumeric) && !line.starts_with('[');
        offset += line.len();
    }
    Document { markdown: text, ..document }
}

/// The level of `== Title`.
fn marked(line: &str) -> Option<usize> {
    let title = line.trim_start_matches('=');
    let level = line.len() - title.len();
    (level > 0 && title.starts_with(' ') && title.contains(char::is_alphanumeric)).then_some(level)
}

fn underline(line: &str, next: &str) -> Option<char> {
    let mark = next.chars().next().filter(|mark| "=-~^*#+".contains(*mark))?;
    let fits = next.len() >= 3 && next.len() + 2 >= line.chars().count() && next.chars().all(|c| c == mark);
    (fits && line.contains(char::is_alphanumeric) && !line.starts_with([' ', '[', '.'])).then_some(mark)
}

/// AsciiDoc's comments, which are code within a listing.
fn without_comments(text: &str) -> String {
    let mut open = None;
    let is_shown = |line: &&str| {
        let is_line = |mark: &&str| line.trim_end() == *mark || *mark == "```" && line.starts_with(mark);
        let (was_open, delimiter) = (open, ["----", "....", "////", "```"].into_iter().find(is_line));
        open = if open.is_none() { delimiter } else { open.filter(|open| Some(*open) != delimiter) };
        was_open.map_or(!line.starts_with("//"), |delimiter| delimiter != "////")
    };
    text.split_inclusive('\n').filter(is_shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_are_found_and_comments_go() {
        let levels = |page: &Document| page.sections.iter().map(|section| section.level).collect::<Vec<_>>();
        let page =
            read("= Tides\r\n// secret\r\n\r\n== Oban\n\n[source]\n----\n// code\n----\n////\nsecret\n////", "a.ADOC");
        assert_eq!((&*page.title, levels(&page)), ("Tides", vec![1, 2]));
        assert!(page.markdown.contains("// code") && !page.markdown.contains("secret"));
        let page = read("=====\nTides\n=====\n\nOban\n----\n\nA line\nand more\n--------\n\nEnd\n===", "a.rst");
        assert_eq!((&*page.title, levels(&page)), ("Tides", vec![1, 2, 1]));
    }
}
