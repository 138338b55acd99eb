//! Removing what a page's structure shows to be furniture. No class or id is read here.

use std::collections::HashSet;

use super::measure::{Measure, prune, share};
use super::title;
use super::tree::{Element, Node};

const ROLES: &[&str] = &[
    "navigation",
    "banner",
    "contentinfo",
    "search",
    "dialog",
    "alertdialog",
    "menu",
    "menubar",
    "toolbar",
    "tooltip",
];
/// A block with more text than this is more than the label of its form or picture.
const MOST_LABEL: usize = 400;

/// Removes the landmarks that are not the body, and buttons that stand in no sentence.
pub fn remove_landmarks(page: &mut Element, is_article: bool) {
    let whole = Measure::of(page);
    walk(page, &whole, &whole, Place { is_article, ..Place::default() });
}

#[derive(Clone, Copy, Default)]
struct Place {
    is_article: bool,
    in_section: bool,
    in_sentence: bool,
}

fn walk(parent: &mut Element, measure: &Measure, page: &Measure, outer: Place) {
    let place = Place {
        is_article: outer.is_article,
        in_section: outer.in_section
            || matches!(&*parent.name, "main" | "article" | "section" | "blockquote" | "figure")
            || parent.has_role(&["main"]),
        in_sentence: outer.in_sentence && parent.is_inline()
            || matches!(&*parent.name, "p" | "td" | "th" | "dt" | "summary")
            || parent.heading_level().is_some()
            || parent.has_own_text(),
    };
    let is_flow = parent.elements().any(|child| matches!(&*child.name, "p" | "pre") || child.heading_level().is_some());
    let opens_next = parent.elements().any(|child| child.has_role(&["region"]));
    let mut measures = measure.children.iter();
    parent.children.retain_mut(|child| {
        let (Some(inner), Node::Element(child)) = (measures.next(), child) else { return true };
        // Documentation puts its warnings and footnotes in these, among its paragraphs.
        let in_manual = place.in_section && (!place.is_article || inner.reference_marks > 0);
        let is_note =
            inner.link_share() < 0.5 && (is_flow || in_manual) || is_flow && in_manual && inner.text < MOST_LABEL;
        let is_landmark = match &*child.name {
            "nav" | "dialog" => true,
            "footer" => !(place.in_section && is_note),
            "aside" => {
                !is_note && !child.has_role(&["note", "doc-footnote"]) && !child.elements().any(|note| note.is("aside"))
            }
            "button" => {
                !place.in_sentence && !opens_next && child.attr("aria-expanded").is_none() && !child.has_role(&["tab"])
            }
            _ => child.has_role(ROLES) || child.has_role(&["complementary"]) && !is_note,
        };
        // Sites misuse landmarks, and leave them unclosed.
        let holds_body = page.prose > 300 && share(inner.prose, page.prose) > 0.5
            || share(inner.text, page.text) > 0.7 && inner.link_share() < 0.5
            || inner.rank == 6 && share(inner.prose, page.prose) > 0.15;
        let stays = !is_landmark || holds_body;
        if stays {
            walk(child, inner, page, place);
        }
        stays
    });
}

/// Removes each list that only links to the page's own headings, by their own words.
pub fn remove_contents(body: &mut Element) {
    fn walk(parent: &mut Element, headings: &HashSet<String>) {
        parent
            .children
            .retain(|child| !matches!(child, Node::Element(list) if is_list(list) && repeats(list, headings)));
        parent.elements_mut().filter(|child| !is_list(child)).for_each(|child| walk(child, headings));
    }
    fn is_list(element: &Element) -> bool {
        element.is("ul") || element.is("ol")
    }
    fn repeats(element: &Element, headings: &HashSet<String>) -> bool {
        match element.attr("href") {
            Some(href) => href.starts_with('#') && headings.contains(&title::letters(&element.text())),
            None => {
                !element.has_own_text()
                    && !element.is("img")
                    && element.elements().all(|child| repeats(child, headings))
            }
        }
    }
    let headings = body.descendants().filter(|element| element.heading_level().is_some());
    let headings = headings.map(|heading| title::letters(&heading.text())).collect();
    walk(body, &headings);
}

/// In an article, a block of links leads elsewhere and a form asks for something. In a manual, both are content.
pub fn remove_inserts(article: &mut Element) {
    prune(article, |element, inner, article| {
        let is_block = matches!(&*element.name, "div" | "p" | "ul" | "ol" | "section" | "aside" | "form");
        let leads_away =
            article.link_share() < 0.3 && inner.prose == 0 && inner.linked > 30 && inner.link_share() > 0.7;
        let is_form = inner.fields > 0 && inner.text < MOST_LABEL;
        is_block && (leads_away || is_form) && share(inner.text, article.text) < 0.5
    });
}
