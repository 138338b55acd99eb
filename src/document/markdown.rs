//! Markdown as people write it: front matter, headings and links.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use url::Url;

use super::front_matter::FrontMatter;
use super::links::Resolver;
use super::{Document, MAX_ANCHOR_BYTES, MAX_SECTIONS, Section};
use crate::util::text;
use crate::util::text::Code;

const MAX_LINKS: usize = 50_000;
/// The parser builds a tree of all that it is given, which can take a hundred bytes for each byte.
const PIECE_BYTES: usize = 512 << 10;

/// Unix line ends, and no control codes.
pub fn clean(text: &str) -> String {
    text::printable(&text.replace("\r\n", "\n").replace('\r', "\n")).trim_matches('\n').trim_end().to_owned()
}

pub fn read(text: &str, url: Option<&Url>) -> Document {
    let text = clean(text);
    let (front, body) = FrontMatter::split(&text).unwrap_or((FrontMatter::default(), &text));
    front.apply(outline(shown_text(body).trim_matches('\n').trim_end().to_owned(), url, slug))
}

/// The Markdown that a PDF or an office file was turned into. Their viewers cannot go to a heading.
pub fn of_converted(markdown: &str) -> Document {
    outline(clean(markdown), None, |_| String::new())
}

/// The parser's events with their places, from one piece of the text at a time.
fn events(markdown: &str, options: Options) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    let mut end = 0;
    let pieces = std::iter::from_fn(move || {
        let start = end;
        end += first_piece(&markdown[start..]);
        (end > start).then_some(start..end)
    });
    pieces.flat_map(move |piece| {
        let found = Parser::new_ext(&markdown[piece.clone()], options).into_offset_iter();
        found.map(move |(event, range)| (event, piece.start + range.start..piece.start + range.end))
    })
}

/// Its length. Where it can, it ends at a blank line that is not in code.
fn first_piece(markdown: &str) -> usize {
    if markdown.len() <= PIECE_BYTES {
        return markdown.len();
    }
    let (window, mut code, mut read) = (&markdown[..markdown.floor_char_boundary(PIECE_BYTES)], Code::default(), 0);
    let breaks = window.split_inclusive('\n').filter_map(|line| {
        code.read(line);
        read += line.len();
        (line == "\n" && !code.in_fence()).then_some(read)
    });
    breaks.last().unwrap_or(window.len())
}

/// The text less what no reader is shown: comments, and MDX's imports. In code, both stay.
fn shown_text(markdown: &str) -> String {
    static UNSHOWN: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r#"(?m)\\?<!--|\{/\*|^import (?:[\w*, ]|\{[\w\s,]*\})*['"][^'"\n]+['"];? *(?://.*)?$"#)
    });
    if !UNSHOWN.is_match(markdown) {
        return markdown.to_owned();
    }
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let code: Vec<_> =
        events(markdown, Options::empty()).filter(|(event, _)| is_code(event)).map(|(_, range)| range).collect();
    let (mut shown, mut copied) = (String::new(), 0);
    let is_prose =
        |at: usize| code.get(code.partition_point(|range| range.end <= at)).is_none_or(|range| at < range.start);
    let ends = ["-->", "*/}"].map(|closer| {
        markdown
            .match_indices(closer)
            .filter(|(at, _)| is_prose(*at))
            .map(|(at, _)| at + closer.len())
            .collect::<Vec<_>>()
    });
    for found in UNSHOWN.find_iter(markdown) {
        let first_of = |ends: &[usize]| ends.get(ends.partition_point(|end| *end <= found.end())).copied();
        let end = match found.as_str() {
            start if start.starts_with('\\') || !is_prose(found.start()) || found.start() < copied => None,
            "<!--" => first_of(&ends[0]),
            "{/*" => first_of(&ends[1]),
            _ => Some(found.end()),
        };
        if let Some(end) = end {
            shown.push_str(&markdown[copied..found.start()]);
            copied = end;
            // In MDX, a heading's own id is written as a comment.
            let id = markdown[found.start()..end].strip_prefix("{/* #").and_then(|rest| rest.strip_suffix(" */}"));
            shown.extend(id.filter(|id| !id.contains(' ')).map(|id| format!("{{#{id}}}")));
        }
    }
    shown + &markdown[copied..]
}

/// Finds the title, the sections and the links.
pub fn outline(markdown: String, url: Option<&Url>, slug: fn(&str) -> String) -> Document {
    let mut document = Document::default();
    let mut repeats: HashMap<String, usize> = HashMap::new();
    let (mut heading, mut title_level) = (None::<(String, Option<String>)>, None);
    let links = Resolver::new(url);
    for (event, range) in events(&markdown, Options::ENABLE_HEADING_ATTRIBUTES) {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { id, .. }), _) if document.sections.len() < MAX_SECTIONS => {
                heading = Some((String::new(), id.map(String::from)))
            }
            (Event::Text(more) | Event::Code(more), Some((words, _))) => words.push_str(&more),
            (Event::End(TagEnd::Heading(level)), Some((words, id))) => {
                let anchor = id.take().unwrap_or_else(|| {
                    let slug = slug(words);
                    match repeats.entry(slug.clone()).and_modify(|count| *count += 1).or_default() {
                        _ if slug.is_empty() => slug,
                        0 => slug,
                        count => format!("{slug}-{count}"),
                    }
                });
                if title_level.is_none_or(|best| level < best) {
                    (document.title, title_level) = (text::one_line(words, 200), Some(level));
                }
                document.sections.push(Section {
                    offset: range.start,
                    anchor: Some(anchor).filter(|anchor| (1..=MAX_ANCHOR_BYTES).contains(&anchor.len())),
                    level: level as usize,
                });
                heading = None;
            }
            (Event::Html(tags) | Event::InlineHtml(tags), _) => {
                static ID: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#" (?:id|name)=["']?([^"' >]{1,300})"#));
                let room = MAX_SECTIONS - document.anchors.len();
                document
                    .anchors
                    .extend(ID.captures_iter(&tags).take(room).map(|found| (found[1].to_owned(), range.start)));
            }
            (Event::Start(Tag::Link { dest_url, .. }), _) if links.has_base() && document.links.len() < MAX_LINKS => {
                document.links.extend(links.resolve(&dest_url));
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

    #[test]
    fn front_matter_is_parsed_and_a_rule_is_not_taken_for_it() {
        for front in [
            "---\n# ours\nTitle: >-\n  A: b\ndraft: yes\n---",
            "+++ \ntitle = 'A: b'\ndraft = true\ndate = 2026-01-02\n+++",
            "---\ntitle: 'A: b'\nnote: a: b\ndraft: true\n---",
        ] {
            let page = read(&format!("{front}\nText"), None);
            assert_eq!((&*page.title, page.is_draft, &*page.markdown), ("A: b", true, "Text"));
        }
        assert_eq!(read("---\nSome words\n---\nText", None).markdown, "---\nSome words\n---\nText");
    }

    #[test]
    fn a_long_text_has_the_same_outline_in_pieces() {
        let section = "# Title\n\nWords.\n\n```\n\n# code\n\n```\n\n";
        let count = 3 * PIECE_BYTES / section.len();
        let offsets = read(&section.repeat(count), None).sections.into_iter().map(|section| section.offset);
        assert!(offsets.eq((0..count).map(|at| at * section.len())));
    }

    #[test]
    fn comments_and_imports_go_but_not_from_code() {
        let code = "`<!-- a -->`\n\n```js\nimport A from 'a';\n```\n\nimport the \"data\" first \\<!-- or <!--\n\n```\nA --> B\n```";
        let page = read(&format!("import {{\n A }} from './a';\n\n<!-- no\n\n# no -->{{/* no */}}\n\n{code}"), None);
        assert_eq!(page.markdown, code);
    }
}
