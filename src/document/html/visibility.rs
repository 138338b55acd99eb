//! Removing what no reader sees. What a click would open is seen.

use std::collections::HashSet;

use super::icons;
use super::measure::{Measure, prune, share};
use super::tree::{Element, Node};

/// The style sheet is not read, so these stand for the rules that frameworks give them.
const FOR_SCREEN_READERS: &[&str] = &["sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text"];
const LINE_NUMBER_CLASSES: &[&str] = &["linenos", "lineno", "gutter", "line-number", "line-numbers-wrapper"];

pub fn remove_unseen(page: &mut Element) {
    let targets = page.descendants().flat_map(opens).map(str::to_owned).collect();
    open_what_can_be_opened(page, &targets, Place::default());
    // If it is all that there is, a script will show it.
    prune(page, |element, inner, page| {
        is_hidden(element) && share(inner.prose, page.prose) < 0.8 && share(inner.text, page.text) < 0.7
    });
}

#[derive(Clone, Copy, Default)]
struct Place {
    in_code: bool,
    in_cell: bool,
}

fn open_what_can_be_opened(parent: &mut Element, targets: &HashSet<String>, outer: Place) {
    let place = Place { in_code: outer.in_code || parent.is("pre"), in_cell: outer.in_cell || parent.is("td") };
    // Of several that one template made, a switch shows one at a time.
    let kind = |element: &Element| Some((element.name.clone(), element.attr("class")?.split(' ').next()?.to_owned()));
    let has_hidden = parent.elements().any(is_hidden);
    let shown: HashSet<_> = parent
        .elements()
        .filter(|child| has_hidden && !is_hidden(child) && !child.is_inline())
        .filter_map(kind)
        .collect();
    let mut follows_control = false;
    parent.children.retain_mut(|child| {
        let Node::Element(child) = child else { return true };
        let is_line_number = child.has_class(LINE_NUMBER_CLASSES) && !child.text().contains(char::is_alphabetic);
        // In a cell, it is what an icon says.
        let is_spoken = child.has_class(FOR_SCREEN_READERS) && !place.in_cell && child.find("math").is_none();
        if child.is("head") || child.is("title") || is_line_number || is_spoken || place.in_code && child.is("button") {
            return false;
        }
        if is_hidden(child) {
            let is_target = child.attr("id").is_some_and(|id| targets.contains(id));
            let is_icon = place.in_cell && (child.text().chars().count() <= 2 || icons::mark(&child.text()).is_some());
            let is_twin = kind(child).is_some_and(|kind| shown.contains(&kind));
            if (follows_control || is_target || is_twin) && !child.is_inline() || is_icon || holds_specimen(child) {
                child.set_role("region");
            }
        }
        if !child.children.is_empty() {
            follows_control = is_control(child);
        }
        open_what_can_be_opened(child, targets, place);
        true
    });
}

/// The ids of the elements that a click on this one would show.
pub fn opens(element: &Element) -> impl Iterator<Item = &str> {
    let by_selector = ["href", "data-target", "data-bs-target"].into_iter();
    let by_selector = by_selector.filter_map(|name| element.attr(name)?.strip_prefix('#'));
    by_selector.chain(element.attr("aria-controls").into_iter().flat_map(str::split_ascii_whitespace))
}

/// It is, or starts with, something to click that opens what follows.
fn is_control(element: &Element) -> bool {
    let is_one = |inner: &Element| {
        matches!(&*inner.name, "button" | "summary" | "label" | "dt")
            || inner.heading_level() > Some(1)
            || inner.has_role(&["button"])
            || ["aria-expanded", "onclick"].iter().any(|name| inner.attr(name).is_some())
    };
    is_one(element) || !element.has_own_text() && element.elements().count() == 1 && element.elements().all(is_one)
}

/// Code, a table or a formula is never hidden for good: it is another language's, or stands behind its picture.
fn holds_specimen(element: &Element) -> bool {
    let is_specimen = |inner: &Element| matches!(&*inner.name, "pre" | "th" | "math");
    element.descendants().take(50).any(is_specimen)
        && (element.is_inline() || Measure::of(element).prose > 0 || element.find("math").is_some())
}

pub fn is_hidden(element: &Element) -> bool {
    let by_style = || {
        let style = element.attr("style").map(|style| style.replace(' ', ""));
        style.is_some_and(|style| style.contains("display:none") || style.contains("visibility:hidden"))
    };
    // `hidden md:block` shows on a wide screen.
    let by_class = element.has_class(&["hidden"]) && !element.attr("class").is_some_and(|class| class.contains(':'));
    let by_attribute =
        element.attr("hidden").is_some_and(|how| how != "until-found") || element.attr("aria-hidden") == Some("true");
    (by_attribute || by_class || by_style()) && !element.has_role(&["tabpanel", "region"])
}
