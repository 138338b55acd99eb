//! What a page says of itself, and where it leads.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::tree::Element;
use crate::document::Document;
use crate::document::links::Resolver;
use crate::util::text;

const MAX_LINKS: usize = 20_000;
/// A larger page with a script that sets its address is an application, which does so only at times.
const MOST_SIGNPOST_BYTES: usize = 2000;

/// The document less its text, and the base of its links.
pub fn read(page: &Element, url: Option<&Url>) -> (Document, Option<Url>) {
    let declared_base = page.find("base").and_then(|base| Resolver::new(url).resolve(base.attr("href")?));
    let base = declared_base.or(url.cloned());
    let resolver = Resolver::new(base.as_ref());
    let is_canonical =
        |link: &&Element| link.is("link") && link.attr("rel").is_some_and(|rel| rel.eq_ignore_ascii_case("canonical"));
    let canonical = page.descendants().find(is_canonical).and_then(|link| link.attr("href"));
    let document = Document {
        title: title(page),
        is_html: true,
        language: page.find("html").and_then(|root| root.attr("lang")).map(|tag| text::one_line(tag, 40)),
        noindex: meta(page, "robots").is_some_and(|rules| rules.to_lowercase().contains("noindex")),
        canonical: canonical
            .map(|href| resolver.resolve(href).map_or_else(|| text::one_line(href, 2000), String::from)),
        links: if resolver.has_base() { links(page, &resolver) } else { Vec::new() },
        ..Document::default()
    };
    (document, base)
}

/// News and blogs give a date of publication, or a schema.org type in a script, which is not in the tree.
/// Open Graph's type says little: help pages have it too.
pub fn says_article(page: &Element, html: &str) -> bool {
    let is_typed = meta(page, "og:type").is_some_and(|kind| kind.eq_ignore_ascii_case("article"));
    meta(page, "article:published_time").is_some()
        || ["articleBody", "NewsArticle", "BlogPosting"].iter().any(|name| html.contains(&format!("{name}\"")))
        || is_typed && (html.contains("datePublished") || page.find("time").is_some())
}

fn meta<'e>(page: &'e Element, name: &str) -> Option<&'e str> {
    let is_named = |meta: &&Element| {
        ["name", "property", "http-equiv"]
            .iter()
            .any(|key| meta.attr(key).is_some_and(|value| value.eq_ignore_ascii_case(name)))
    };
    page.descendants().filter(|element| element.is("meta")).find(is_named)?.attr("content")
}

fn title(page: &Element) -> String {
    let text_of = |name| page.find(name).map(Element::text);
    let usable = |title: Option<String>| Some(text::one_line(&title?, 200)).filter(|title| !title.is_empty());
    usable(text_of("title"))
        .or_else(|| usable(meta(page, "og:title").map(str::to_owned)))
        .or_else(|| usable(text_of("h1")))
        .unwrap_or_default()
}

/// All of the page's links, those of its navigation too.
fn links(page: &Element, resolver: &Resolver) -> Vec<Url> {
    let targets = page.descendants().filter_map(|element| match &*element.name {
        "a" => element.attr("href"),
        "frame" | "iframe" => element.attr("src"),
        _ => None,
    });
    let mut distinct = std::collections::HashSet::new();
    let pages = targets
        .filter_map(|target| target.split('#').next())
        .filter(|target| !target.is_empty() && distinct.insert(*target));
    pages.filter_map(|target| resolver.resolve(target)).take(MAX_LINKS).collect()
}

/// The wait and the target of `0; url=next.html`, in a `<meta>` or a `Refresh` header.
pub fn parse_refresh(value: &str) -> Option<(&str, &str)> {
    let (wait, rest) = value.split_once([';', ','])?;
    let named = rest.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("url"));
    Some((wait.trim(), named.map_or(rest, |(_, target)| target).trim().trim_matches(['\'', '"'])))
}

/// Static hosts cannot redirect, so their pages do it with a `<meta>` or a script.
pub struct Redirect {
    pub target: String,
    /// It leaves no time to read the page, so it counts however much text that has.
    pub is_at_once: bool,
}

impl Redirect {
    pub fn of(page: &Element, html: &str) -> Option<Self> {
        Self::by_meta(page, html).or_else(|| Self::by_script(html))
    }

    fn by_meta(page: &Element, html: &str) -> Option<Self> {
        let (wait, target) = parse_refresh(meta(page, "refresh")?)?;
        // In `<noscript>`, it leads to a page that only asks for scripts, unless a script leads there too.
        let in_noscript =
            page.descendants().any(|element| element.is("noscript") && meta(element, "refresh").is_some());
        let counts = !target.is_empty() && (!in_noscript || html.matches(target).nth(1).is_some());
        counts.then(|| Self { target: target.to_owned(), is_at_once: !in_noscript && matches!(wait, "0" | "1") })
    }

    fn by_script(html: &str) -> Option<Self> {
        static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(
                r#"<script[^<]*?location(?:\.href)?(?: *= *|\.(?:replace|assign)\( *)["'`]([^"'`#$][^"'`$]*)["'`]"#,
            )
        });
        let found = Some(html).filter(|html| html.len() < MOST_SIGNPOST_BYTES && html.contains("location"));
        Some(Self { target: ASSIGNMENT.captures(found?)?[1].to_owned(), is_at_once: false })
    }
}
