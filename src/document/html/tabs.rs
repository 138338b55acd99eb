//! Tabs: each name moves from the row of names to the head of its own panel.

use super::tree::{Element, Node};
use super::visibility::{is_hidden, opens};
use crate::util::text;

const MAX_TABS: usize = 32;
/// How deep a name lies in its row, or a panel in its wrapper.
const MAX_DEPTH: usize = 3;

pub fn name_panels(parent: &mut Element) {
    parent.elements_mut().for_each(name_panels);
    let mut children: Vec<_> = parent.elements_mut().filter(|child| !child.children.is_empty()).collect();
    for at in 0..children.len() {
        let [row, after @ ..] = &mut children[at..] else { continue };
        let mut names = Vec::new();
        if !collect_names(row, 0, &mut names) || !(2..=MAX_TABS).contains(&names.len()) {
            continue;
        }
        let mut panels = panels(after, names.len());
        // Buttons do many things, and are tabs only if there is something for them to show.
        let switches = names.iter().any(|tab| !tab.is_button) || panels.iter().any(|panel| is_hidden(panel));
        if panels.len() == names.len() && switches {
            row.children.clear();
            let place = |panel: &Element| {
                names.iter().position(|tab| tab.target.is_some() && tab.target.as_deref() == panel.attr("id"))
            };
            if panels.iter().all(|panel| place(panel).is_some()) {
                panels.sort_by_key(|panel| place(panel));
            }
            for (panel, tab) in panels.into_iter().zip(&names) {
                let content = std::mem::replace(panel, Element::with_text("div", ""));
                panel.children = [Element::with_text("b", &tab.name), shown(content)].map(Node::Element).into();
            }
        }
    }
}

struct Tab {
    name: String,
    /// The id of its panel.
    target: Option<String>,
    is_button: bool,
}

fn shown(mut panel: Element) -> Element {
    panel.set_role("tabpanel");
    panel
}

/// False if the element has any text that is not a tab's name.
fn collect_names(element: &Element, depth: usize, names: &mut Vec<Tab>) -> bool {
    let toggles = ["data-toggle", "data-bs-toggle", "data-tab"].iter().any(|name| element.attr(name).is_some());
    let is_tab = element.has_role(&["tab"]) || element.is("label") || toggles && element.elements().count() < 2;
    if is_tab || element.is("button") {
        let (name, target) = (text::one_line(&element.text(), 100), opens(element).next().map(str::to_owned));
        names.extend((!name.is_empty()).then_some(Tab { name, target, is_button: !is_tab }));
        return true;
    }
    !element.has_own_text()
        && (element.children.is_empty()
            || depth < MAX_DEPTH && element.elements().all(|child| collect_names(child, depth + 1, names)))
}

/// Those that say that they are panels, or else the children of the next element, or else the next elements.
fn panels<'e>(after: &'e mut [&mut Element], count: usize) -> Vec<&'e mut Element> {
    fn declared<'e>(element: &'e mut Element, depth: usize, found: &mut Vec<&'e mut Element>) {
        if element.has_role(&["tabpanel"]) {
            found.push(element);
        } else if depth < MAX_DEPTH {
            element.elements_mut().for_each(|child| declared(child, depth + 1, found));
        }
    }
    let is_panel = |element: &Element| element.is("div") || element.is("section") || element.is("pre");
    let mut found = Vec::new();
    after.iter_mut().take(count).for_each(|next| declared(next, 0, &mut found));
    let says_so = !found.is_empty();
    let is_wrapped =
        after.first().is_some_and(|next| next.elements().count() == count && next.elements().all(is_panel));
    let next = after.get(..count).filter(|next| next.iter().all(|next| is_panel(next)));
    let stand_alone = next.is_some_and(|next| after.len() == count || next.iter().any(|next| is_hidden(next)));

    let (mut found, next) = (Vec::new(), after.iter_mut().take(count).map(|next| &mut **next));
    if says_so {
        next.for_each(|next| declared(next, 0, &mut found));
    } else if is_wrapped && !stand_alone {
        found.extend(next.take(1).flat_map(Element::elements_mut));
    } else if stand_alone {
        found.extend(next);
    }
    found.truncate(count);
    found
}
