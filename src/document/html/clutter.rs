//! Telling a page's furniture from its content, by what the markup says of itself.

use super::tree::{Clutter, Element, Node};

const ROLES: &[&str] = &[
    "navigation",
    "banner",
    "contentinfo",
    "complementary",
    "search",
    "dialog",
    "alertdialog",
    "menu",
    "menubar",
    "toolbar",
    "tooltip",
];
const UNSEEN_CLASSES: &[&str] =
    &["sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text", "mw-editsection"];
const LINE_NUMBER_CLASSES: &[&str] = &["linenos", "lineno", "gutter", "line-number", "line-numbers-wrapper"];
/// Words of a class or id.
const FURNITURE: &[&str] = &[
    "ad",
    "ads",
    "adsbygoogle",
    "advert",
    "advertisement",
    "advertising",
    "avatar",
    "bio",
    "breadcrumb",
    "breadcrumbs",
    "byline",
    "caption",
    "consent",
    "cookie",
    "cookies",
    "credit",
    "cta",
    "dateline",
    "disclaimer",
    "dropdown",
    "expand",
    "extras",
    "feedback",
    "footer",
    "gdpr",
    "login",
    "masthead",
    "menu",
    "meta",
    "modal",
    "nav",
    "navbar",
    "navigation",
    "newsletter",
    "pager",
    "pagination",
    "popular",
    "popup",
    "promo",
    "reactions",
    "recommended",
    "related",
    "share",
    "sharedaddy",
    "sharing",
    "sidebar",
    "signature",
    "signup",
    "skip",
    "social",
    "sponsor",
    "sponsored",
    "subscribe",
    "subscription",
    "tags",
    "timestamp",
    "toc",
    "toolbar",
    "tooltip",
    "trending",
];
const DISCUSSION: &[&str] = &["comment", "comments", "disqus", "respond"];
/// A class such as `has-sidebar` or `tag-social` describes the element's surroundings or topic.
const QUALIFIERS: &[&str] = &["category", "has", "is", "no", "tag", "with", "without"];

/// Removes what is never content, and marks what may not be. Code, a table's data, and the words of a
/// sentence or a heading, are not judged by the names of their classes.
pub fn mark(parent: &mut Element, in_text: bool, in_data: bool) {
    let in_data = in_data || parent.has_table_head();
    let in_code = parent.is("pre") || parent.is("code");
    let in_text = in_text || parent.is("p") || parent.heading_level().is_some();
    parent.children.retain_mut(|child| {
        let Node::Element(child) = child else { return true };
        if in_code {
            child.children.retain(|inner| !matches!(inner, Node::Element(inner) if is_line_number(inner)));
            return !is_line_number(child);
        }
        let is_question = child.is("button")
            && child.attr("aria-expanded").is_some()
            && child.text().trim_end().ends_with(['?', '？']);
        let is_words = in_data || in_text && child.is_inline() || is_question;
        child.clutter =
            classify(child).filter(|clutter| !is_words || matches!(clutter, Clutter::Certain | Clutter::Hidden));
        mark(child, in_text, in_data);
        child.clutter != Some(Clutter::Certain)
    });
}

fn classify(element: &Element) -> Option<Clutter> {
    let class = element.attr("class").unwrap_or_default();
    if matches!(&*element.name, "head" | "title" | "input" | "dialog")
        || has_class(element, UNSEEN_CLASSES)
        || is_line_number(element)
    {
        return Some(Clutter::Certain);
    }
    // A quote of a post on a social network is part of the article, whatever its wrapper is called.
    let is_quote = element.elements().take(3).any(|child| child.is("blockquote"));
    if is_quote
        || matches!(&*element.name, "html" | "body" | "main" | "pre" | "code")
        || element.heading_level().is_some()
    {
        return None;
    }
    let is_landmark = matches!(&*element.name, "nav" | "footer" | "aside" | "button" | "figcaption");
    if is_landmark && !is_note(element) || element.attr("role").is_some_and(|role| ROLES.contains(&role)) {
        return Some(Clutter::Likely);
    }
    if is_hidden(element) {
        return Some(Clutter::Hidden);
    }
    // An id beside a heading is made from the heading's words.
    let names_a_topic = element.is("dt")
        || element
            .elements()
            .filter(|child| !child.children.is_empty())
            .take(2)
            .any(|child| child.heading_level().is_some())
            && (element.is("section") || has_class(element, &["section"]));
    let id = element.attr("id").filter(|id| !names_a_topic && id.len() < 30);
    let names = class.split_ascii_whitespace().chain(id).filter(|name| !name.contains([':', '[']));
    let words = names.flat_map(|name| words(name).take_while(|word| !is_among(word, QUALIFIERS)));
    words
        .filter_map(|word| match word {
            _ if is_among(word, FURNITURE) => Some(Clutter::Likely),
            _ if is_among(word, DISCUSSION) => Some(Clutter::Discussion),
            _ => None,
        })
        .min_by_key(|clutter| *clutter == Clutter::Discussion)
}

fn is_line_number(element: &Element) -> bool {
    has_class(element, LINE_NUMBER_CLASSES) && !element.text().contains(char::is_alphabetic)
}

fn has_class(element: &Element, names: &[&str]) -> bool {
    element.attr("class").is_some_and(|class| class.split_ascii_whitespace().any(|name| names.contains(&name)))
}

/// Documentation puts its warnings and footnotes in `<aside>`.
fn is_note(element: &Element) -> bool {
    let class = element.attr("class").unwrap_or_default();
    element.is("aside")
        && ["note", "warning", "tip", "caution", "callout", "admonition", "quote"]
            .iter()
            .any(|word| class.contains(word))
}

fn is_hidden(element: &Element) -> bool {
    let by_style = element
        .attr("style")
        .map(|style| style.replace(' ', ""))
        .is_some_and(|style| style.contains("display:none") || style.contains("visibility:hidden"));
    // A tab or an answer in an accordion is one click away.
    let is_folded = |class: &str| ["accordion", "answer", "faq", "tab-pane"].iter().any(|word| class.contains(word));
    let is_tab =
        matches!(element.attr("role"), Some("tabpanel" | "region")) || element.attr("class").is_some_and(is_folded);
    let by_class = element
        .attr("class")
        .is_some_and(|class| !class.contains(':') && class.split(' ').any(|name| name == "hidden"));
    let by_attribute =
        element.attr("hidden").is_some_and(|how| how != "until-found") || element.attr("aria-hidden") == Some("true");
    !is_tab && (by_attribute || by_class || by_style)
}

/// The list is in alphabetical order.
fn is_among(word: &str, list: &[&str]) -> bool {
    list.binary_search_by(|known| known.bytes().cmp(word.bytes().map(|byte| byte.to_ascii_lowercase()))).is_ok()
}

/// The words of `post-meta`, `post_meta` and `postMeta`.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let ends = |pair: &[u8]| {
            !pair[1].is_ascii_alphanumeric() || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
        };
        let (word, after) = rest.split_at(rest.as_bytes().windows(2).position(ends).map_or(rest.len(), |at| at + 1));
        rest = after;
        (!word.is_empty()).then_some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_word_can_be_found() {
        assert!(
            [FURNITURE, DISCUSSION, QUALIFIERS]
                .iter()
                .all(|list| list.iter().all(|word| is_among(&word.to_uppercase(), list)))
        );
    }
}
