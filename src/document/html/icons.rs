//! What an icon says, where it is a table cell's whole answer.

use super::tree::Element;
use crate::text;

const TICKS: &[&str] = &["check", "checkmark", "tick", "yes", "done", "true"];
const CROSSES: &[&str] = &["x", "xmark", "cross", "times", "close", "no", "cancel", "false"];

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
        let is_icon = |inner: &&Element| {
            matches!(&*inner.name, "svg" | "img")
                || matches!(&*inner.name, "i" | "span") && inner.children.is_empty() && inner.attr("class").is_some()
        };
        let icon = cell.descendants().find(is_icon)?;
        let names = ["class", "data-icon", "href", "src"].map(|name| icon.attr(name).unwrap_or_default());
        let file_names = names.map(|name| text::clip(name, 300).rsplit('/').next().unwrap_or_default().to_lowercase());
        let words: Vec<_> = file_names.iter().flat_map(|name| name.split(|c: char| !c.is_alphanumeric())).collect();
        let has = |list: &[&str]| words.iter().any(|word| list.contains(word));
        if has(TICKS) || has(CROSSES) {
            return Some(if has(TICKS) { "✓" } else { "✗" }.into());
        }
        let shape = format!("{} {}", file_names.concat(), text::clip(icon.attr("d").unwrap_or_default(), 300));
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
