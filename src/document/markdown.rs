//! Markdown as people write it: front matter, headings and links.

use std::collections::HashMap;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use url::Url;

use super::{Document, Section};
use crate::text;

const MAX_LINKS: usize = 50_000;

/// Unix line ends, and no control codes.
pub fn clean(text: &str) -> String {
    text::printable(&text.replace("\r\n", "\n").replace('\r', "\n")).trim_matches('\n').trim_end().to_owned()
}

pub fn read(text: &str, url: Option<&Url>) -> Document {
    let text = clean(text);
    let (front, body) = front_matter(&text).unwrap_or(("", &text));
    let field = |name: &str| {
        front
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
            .map(|value| value.trim().trim_matches(['"', '\'']))
    };
    let mut document = outline(body.to_owned(), url, slug);
    if let Some(title) = field("title").filter(|title| !title.is_empty()) {
        document.title = text::one_line(title, 200);
    }
    document.language = field("lang").map(str::to_owned);
    document
}

fn front_matter(text: &str) -> Option<(&str, &str)> {
    let (front, body) = text.strip_prefix("---\n")?.split_once("\n---")?;
    let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    front.lines().next()?.split_once(':').filter(|(key, _)| is_key(key)).map(|_| (front, body.trim_start_matches('\n')))
}

/// Finds the title, the sections and the links.
pub fn outline(markdown: String, url: Option<&Url>, slug: fn(&str) -> String) -> Document {
    let mut document = Document::default();
    let mut repeats: HashMap<String, usize> = HashMap::new();
    let (mut heading, mut title_level) = (None::<(String, Option<String>)>, None);
    for (event, range) in Parser::new_ext(&markdown, Options::ENABLE_HEADING_ATTRIBUTES).into_offset_iter() {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { id, .. }), _) => heading = Some((String::new(), id.map(String::from))),
            (Event::Text(more) | Event::Code(more), Some((words, _))) => words.push_str(&more),
            (Event::End(TagEnd::Heading(level)), Some((words, id))) => {
                let anchor = id.take().unwrap_or_else(|| {
                    let slug = slug(words);
                    match repeats.entry(slug.clone()).and_modify(|count| *count += 1).or_default() {
                        0 => slug,
                        count => format!("{slug}-{count}"),
                    }
                });
                if title_level.is_none_or(|best| level < best) {
                    (document.title, title_level) = (text::one_line(words, 200), Some(level));
                }
                document.sections.push(Section {
                    offset: range.start,
                    anchor: Some(anchor).filter(|anchor| !anchor.is_empty()),
                    level: level as usize,
                });
                heading = None;
            }
            (Event::Start(Tag::Link { dest_url, .. }), _) if document.links.len() < MAX_LINKS => {
                document.links.extend(url.and_then(|url| url.join(&dest_url).ok()));
            }
            _ => {}
        }
    }
    Document { markdown, ..document }
}

/// A heading's anchor as GitHub and most site generators make it.
pub fn slug(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
    kept.map(|c| if c == ' ' { '-' } else { c }).collect::<String>().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_get_their_anchors_and_front_matter_its_title() {
        let page = read(
            "---\r\ntitle: \"Leave\"\r\n---\r\n# A `b`, c\r\n```\r\n# no\r\n```\r\nA b c\r\n---\r\n## D {#own}\r\n",
            None,
        );
        let anchors: Vec<_> = page.sections.iter().filter_map(|section| section.anchor.as_deref()).collect();
        assert_eq!((page.title.as_str(), anchors), ("Leave", vec!["a-b-c", "a-b-c-1", "own"]));
        assert!(page.markdown.starts_with("# A"));
    }
}
