//! The URLs that did not come from the model.
//!
//! A URL that the model makes up can carry private text to whoever serves it.

use std::collections::{HashMap, HashSet};

use url::Url;

use crate::net::parse_web_url;
use crate::transcript::{Content, Entry, Extent, Part, Source};
use crate::util::json;

const MAX_URLS_A_WORD: usize = 8;

#[derive(Debug, Default)]
pub struct SeenUrls(HashSet<String>);

impl SeenUrls {
    /// Those that the caller wrote, or that a page or a search gave.
    pub fn of(instructions: &[String], entries: &[Entry]) -> Self {
        let mut seen = Self::in_parts(entries, |part| !matches!(part, Part::Note(_)));
        instructions.iter().for_each(|text| seen.add_written(text));
        seen
    }

    /// For a model that can write files, and so could read its own URL back from one.
    pub fn outside_files(entries: &[Entry]) -> Self {
        Self::in_parts(entries, |part| matches!(part, Part::Source(_)))
    }

    fn in_parts(entries: &[Entry], counts: fn(&&Part) -> bool) -> Self {
        let mut seen = Self::default();
        let mut arguments = HashMap::new();
        for entry in entries {
            match entry {
                Entry::Instruction(text) => seen.add_written(text),
                Entry::User(content) => content.iter().for_each(|piece| match piece {
                    Content::Text(text) | Content::Image { url: text, .. } => seen.add_written(text),
                }),
                // The model wrote the summary, so only the URLs that had been seen before it count.
                Entry::Compaction(compaction) => {
                    let sources = compaction.sources.iter().map(|source| &source.url);
                    seen.0.extend(compaction.seen_urls.iter().chain(sources).filter_map(|url| key(url)));
                }
                Entry::Assistant(reply) => arguments.extend(reply.calls.iter().map(|call| (&call.id, &call.arguments))),
                Entry::ToolResult(result) => {
                    let echoes = arguments.get(&result.call_id).map(|arguments| echoes(arguments)).unwrap_or_default();
                    let texts = result.parts.iter().filter(counts).map(Part::text);
                    let links = texts.chain(result.sources().map(|source| source.url.as_str())).flat_map(urls_in);
                    seen.0.extend(links.filter_map(key).filter(|link| !echoes.contains(link)));
                    // To ask again for a page that was opened tells its site nothing new.
                    let opened = result.sources().filter(|source| source.extent == Extent::Page);
                    let addresses = opened.flat_map(|source| source.redirected_from.iter().chain([&source.url]));
                    seen.0.extend(addresses.filter_map(|url| key(url)));
                    seen.0.extend(result.sources().flat_map(relative_links).filter(|link| !echoes.contains(link)));
                }
            }
        }
        seen
    }

    pub fn contains(&self, url: &str) -> bool {
        key(url).is_some_and(|key| self.0.contains(&key))
    }

    /// Those of a text's URLs that have been seen.
    pub fn among<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        urls_in(text).filter(|url| self.contains(url))
    }

    /// People also write addresses without a scheme.
    fn add_written(&mut self, text: &str) {
        let words =
            text.split_whitespace().map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation() && c != '/'));
        let bare = words.filter(|word| word.contains('.') && !word.contains("://"));
        self.0.extend(urls_in(text).chain(bare).filter_map(key));
    }
}

/// The URLs in a call's arguments, which its result may only be repeating.
fn echoes(arguments: &str) -> HashSet<String> {
    // Written out again, so that JSON escapes hide nothing.
    let plain = json::parse::<serde_json::Value>(arguments).map(|value| value.to_string());
    let plain = plain.as_deref().unwrap_or(arguments).replace("\\n", " ");
    urls_in(&plain).filter_map(key).collect()
}

/// Each URL in a text. Where one ends is not plain, so it comes with and without what may be the text around it.
fn urls_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"<>`，。（）".contains(c));
    let urls = words.flat_map(|word| {
        word.match_indices("://").take(MAX_URLS_A_WORD).map(|(scheme_end, _)| {
            let before = word[..scheme_end].trim_end_matches(|c: char| c.is_ascii_alphabetic());
            balanced(&word[before.len()..])
        })
    });
    urls.flat_map(|url| {
        let ends = [url.find(['|', '\\', '[', ']']), url.find(",http"), url.find(|c: char| !c.is_ascii())];
        let readings = ends.into_iter().flatten().map(|end| &url[..end]).chain([url]);
        readings.flat_map(|url| [url, url.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '*', '_'])])
    })
}

/// A Markdown file's links are shown to the model as its author wrote them.
fn relative_links(page: &Source) -> impl Iterator<Item = String> {
    let base = Url::parse(&page.url).ok();
    let targets = page.text.split("](").skip(1).filter_map(|rest| rest.split([')', ' ']).next());
    targets
        .filter(|target| !target.contains("://"))
        .filter_map(move |target| key(base.as_ref()?.join(target).ok()?.as_str()))
}

/// Up to the parenthesis that closes what was opened before the URL.
fn balanced(url: &str) -> &str {
    let mut depth = 0;
    let closes = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth < 0
    };
    url.split(closes).next().unwrap_or(url)
}

/// One spelling for the URLs that name one page.
pub fn key(url: &str) -> Option<String> {
    let url = if url.starts_with("kb://") { Url::parse(url).ok()? } else { parse_web_url(url).ok()? };
    let rest = &url[url::Position::BeforeUsername..url::Position::AfterQuery];
    Some(rest.trim_end_matches('/').replace("%28", "(").replace("%29", ")"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::{Assistant, ToolCall, ToolResult};

    #[test]
    fn a_url_is_seen_however_it_is_written() {
        let page = Source { url: "https://e.test/md/a.md".into(), text: "[next](next.md)".into(), ..Source::default() };
        let written = Entry::user("https://a.test/?f[a]=1|2 https://b.test/,https://c.test/ https://d.test/pを読んで");
        let seen = SeenUrls::of(&[], &[written, Entry::ToolResult(ToolResult::new("a", vec![Part::Source(page)]))]);
        for url in ["a.test/?f[a]=1|2", "b.test", "c.test", "d.test/p", "e.test/md/a.md", "e.test/md/next.md"] {
            assert!(seen.contains(url), "{url}");
        }
    }

    #[test]
    fn only_what_others_wrote_is_seen() {
        let call = ToolCall {
            id: "a".into(),
            arguments: r#"{"query":"https:\/\/echo.test\/?q=secret"}"#.into(),
            ..ToolCall::default()
        };
        let text = "[a](https://b.test/x_(y)), https://echo.test/?q=secret".into();
        let parts = vec![Part::Note("https://note.test".into()), Part::Source(Source { text, ..Source::default() })];
        let seen = SeenUrls::of(
            &[],
            &[
                Entry::user("Read (HTTPS://A.test/p#top), then docs.test/guide."),
                Entry::Assistant(Assistant {
                    text: "https://model.test".into(),
                    calls: vec![call],
                    ..Assistant::default()
                }),
                Entry::ToolResult(ToolResult::new("a", parts)),
            ],
        );
        for url in ["https://a.test/p", "https://docs.test/guide/", "https://b.test/x_(y)"] {
            assert!(seen.contains(url), "{url}");
        }
        for url in ["https://a.test/p?x", "https://model.test", "https://note.test", "https://echo.test/?q=secret"] {
            assert!(!seen.contains(url), "{url}");
        }
    }
}
