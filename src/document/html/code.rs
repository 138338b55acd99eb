//! Code as highlighters mark it up.

use super::tree::{Element, Node};

const LANGUAGE_PREFIXES: &[&str] = &["language-", "lang-", "highlight-source-", "highlight-", "brush:"];
const BARE_LANGUAGES: &[&str] = &[
    "bash",
    "c",
    "cpp",
    "css",
    "go",
    "html",
    "java",
    "javascript",
    "js",
    "json",
    "python",
    "ruby",
    "rust",
    "sql",
    "xml",
    "yaml",
];

/// The language that an element's attributes name.
pub fn language(element: &Element) -> Option<&str> {
    let classes = || element.attr("class").unwrap_or_default().split_ascii_whitespace();
    let is_code = element.is("pre") || element.is("code");
    let stated = element.attr("data-language").or(element.attr("data-lang")).or(element.attr("language"));
    let prefixed =
        || classes().find_map(|class| LANGUAGE_PREFIXES.iter().find_map(|prefix| class.strip_prefix(prefix)));
    let bare = || classes().find(|class| is_code && BARE_LANGUAGES.contains(class));
    let is_name = |name: &&str| {
        (1..=20).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "+#_".contains(c))
    };
    // On the page's outer elements, these attributes name a human language.
    let is_outer = element.is("html") || element.is("body");
    stated
        .or_else(prefixed)
        .or_else(bare)
        .filter(is_name)
        .filter(|name| !is_outer && !matches!(*name, "default" | "none" | "text" | "en"))
}

/// The text with its whitespace, also where each line is an element of its own.
pub fn source(element: &Element) -> String {
    fn collect(element: &Element, out: &mut String) {
        for child in &element.children {
            match child {
                Node::Text(text) => out.extend(text.chars().map(|c| if c == '\u{a0}' { ' ' } else { c })),
                Node::Element(child) if child.is("br") => out.push('\n'),
                Node::Element(child) => {
                    out.extend((child.is("sup") && child.find("a").is_none()).then_some('^'));
                    let before = out.len();
                    collect(child, out);
                    if !child.is_inline() && !child.is("td") && (out.len() == before || !out.ends_with('\n')) {
                        out.push('\n');
                    }
                }
            }
        }
    }
    let mut out = String::new();
    collect(element, &mut out);
    out
}
