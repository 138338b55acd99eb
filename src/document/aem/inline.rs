//! AEM's prose, less what only a browser needs.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser};
use regex::{Captures, Regex};
use url::Url;

use super::SITE_HOSTS;
use crate::util::text;

const MAX_FRAGMENT: usize = 80;

/// No part may run on past its own opener. Otherwise each of many unclosed ones would be scanned to the end of the line.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(concat!(
        r"(?<code>`[^`]+`)",
        r"|!\[(?<alt>(?:\\.|[^\]\[\\])*)\](?:\[[^\]\[]*\]|\([^)\[]*\))",
        r"|(?<url><https?://[^\s<>]+>|https?://[^\s)\]]+)",
        r"|(?<kept>urn:\S+|\w*::\w+(?:::\w+)*|\w+:[\w-]+:[\w:][\w:-]*)",
        r"|(?<icon>:#?[a-z][a-z0-9_-]*:)",
        r"|\\(?<escaped>[[:punct:]])",
        r"|(?<entity>&#?\w{1,31};)",
        r"|(?<gap><br>)",
        r"|</?u>|\\$",
    ))
});

pub fn is_image_definition(line: &str) -> bool {
    line.strip_prefix("[image")
        .and_then(|rest| rest.split_once("]: "))
        .is_some_and(|(number, _)| number.parse::<u32>().is_ok())
}

/// One line that is not code.
pub fn tidy(line: &str) -> String {
    let tidied = MARKUP.replace_all(line, |found: &Captures| {
        let part = |name| found.name(name).map(|part| part.as_str());
        if let Some(url) = part("url") {
            return shorten(&url.replace('\\', ""));
        }
        if let Some(entity) = part("entity") {
            return character(entity);
        }
        let space = part("gap").map(|_| " ");
        part("code")
            .map(unescape_edges)
            .or(part("alt").or(part("kept")).or(part("escaped")).or(space).map(str::to_owned))
            .unwrap_or_default()
    });
    // An icon or image that led the line leaves a space behind.
    if line.starts_with(' ') { tidied.trim_end() } else { tidied.trim() }.to_owned()
}

/// What a character reference such as `&#x31;` stands for.
fn character(reference: &str) -> String {
    let texts =
        Parser::new(reference).filter_map(|event| if let Event::Text(text) = event { Some(text) } else { None });
    texts.map(|text| text.replace(|c: char| c.is_whitespace() || c.is_control(), " ")).collect()
}

/// The targets of a tidied line's links. A bare address is one only if it is the whole line.
pub fn links(line: &str) -> impl Iterator<Item = &str> {
    let bare =
        Some(line.trim()).filter(|line| (line.starts_with('/') || line.starts_with("http")) && !line.contains(' '));
    line.split("](").skip(1).filter_map(|rest| rest.split([')', ' ']).next()).chain(bare)
}

pub fn is_one_link(line: &str) -> bool {
    !line.contains("](") || line.starts_with('[') && line.ends_with(')') && line.matches("](").count() == 1
}

/// In a cell, even code has its bars and plus signs escaped.
pub fn unescape_edges(code: &str) -> String {
    code.replace("\\|", "|").replace("\\+", "+")
}

/// A link into the site becomes its path, and a fragment that is really data goes.
fn shorten(link: &str) -> String {
    let Ok(mut url) = Url::parse(link.trim_matches(['<', '>'])) else { return link.to_owned() };
    if url.fragment().is_some_and(|fragment| {
        fragment.len() > MAX_FRAGMENT || fragment.starts_with("width=") || fragment.starts_with('_')
    }) {
        url.set_fragment(None);
    }
    let is_own = url
        .host_str()
        .is_some_and(|host| host.contains("--") && SITE_HOSTS.iter().any(|ending| host.ends_with(ending)));
    if is_own { url[url::Position::BeforePath..].to_owned() } else { url.into() }
}
