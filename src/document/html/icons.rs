//! What an icon says, where it is a table cell's whole answer.

use super::tree::Element;
use crate::util::text;

const TICKS: &[&str] = &["check", "checkmark", "tick", "yes", "done", "true"];
const CROSSES: &[&str] = &["x", "xmark", "cross", "times", "close", "no", "cancel", "false", "blank", "unchecked"];

/// The icons of one table that have no name, in the order in which they were met.
#[derive(Default)]
pub struct Icons(Vec<String>);

impl Icons {
    /// For a cell with no text.
    pub fn describe(&mut self, cell: &Element) -> Option<String> {
        let labels = cell.descendants().flat_map(|inner| ["aria-label", "title"].map(|name| inner.attr(name)));
        if let Some(label) = labels.flatten().map(|label| text::one_line(label, 100)).find(|label| !label.is_empty()) {
            return Some(label);
        }
        if let Some(input) = cell.find("input").filter(|input| input.attr("type") == Some("checkbox")) {
            return Some(if input.attr("checked").is_some() { "✓" } else { "✗" }.into());
        }
        let Some(icon) = cell.descendants().find(|inner| is_icon(inner)) else {
            return mark(cell.attr("class")?).map(str::to_owned);
        };
        if let Some(mark) = mark_of(icon) {
            return Some(mark.into());
        }
        let shape = format!("{} {}", names(icon), text::clip(icon.attr("d").unwrap_or_default(), 300));
        let known = self.0.iter().position(|known| *known == shape);
        // Many different pictures are no set of marks.
        let number = known.or_else(|| {
            (self.0.len() < 9).then(|| {
                self.0.push(shape);
                self.0.len() - 1
            })
        })?;
        Some(format!("(icon {})", number + 1))
    }
}

pub fn is_icon(element: &Element) -> bool {
    let is_glyph =
        matches!(&*element.name, "i" | "span") && element.children.is_empty() && element.attr("class").is_some();
    is_glyph || element.is("svg") || element.is("img")
}

/// The tick or the cross that an icon is named for.
pub fn mark_of(icon: &Element) -> Option<&'static str> {
    mark(&names(icon))
}

pub fn mark(name: &str) -> Option<&'static str> {
    let name = text::clip(name.trim(), 600).to_lowercase();
    let has = |list: &[&str]| name.split(|c: char| !c.is_alphanumeric()).any(|word| list.contains(&word));
    [(CROSSES, "✗"), (TICKS, "✓")].into_iter().find_map(|(list, mark)| has(list).then_some(mark))
}

fn names(icon: &Element) -> String {
    let values = ["class", "data-icon", "href", "src"].map(|name| text::clip(icon.attr(name).unwrap_or_default(), 300));
    // A class such as `translate-x-1` is about the layout.
    let names = values.iter().flat_map(|value| value.rsplit('/').next().unwrap_or_default().split(' '));
    names.filter(|name| !name.contains("-x-") || name.ends_with(char::is_alphabetic)).collect::<Vec<_>>().join(" ")
}
