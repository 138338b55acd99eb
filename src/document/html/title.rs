//! Finding the heading that is a page's title. A site's name is often an `<h1>` too.

use super::tree::{Element, Node};
use crate::text;

/// The positions that lead down to the heading that `<title>` starts with or holds, or else to the first of the highest.
pub fn find(root: &Element, title: &str) -> Option<Vec<usize>> {
    let mut best = None;
    look_in(root, &letters(title), &mut Vec::new(), &mut best);
    best.map(|(_, path)| path)
}

type Fitness = (usize, usize);

fn look_in(element: &Element, title: &str, path: &mut Vec<usize>, best: &mut Option<(Fitness, Vec<usize>)>) {
    if let Some(level) = element.heading_level() {
        let words = letters(&element.text());
        let likeness = match title.find(&words) {
            Some(0) if level <= 2 || words.len() * 2 > title.len() => 2,
            Some(_) if words.len() * 2 > title.len() => 1,
            _ => 0,
        };
        if !words.is_empty() && best.as_ref().is_none_or(|(top, _)| (likeness, 6 - level) > *top) {
            *best = Some(((likeness, 6 - level), path.clone()));
        }
        return;
    }
    for (at, child) in element.children.iter().enumerate() {
        if let Node::Element(child) = child {
            path.push(at);
            look_in(child, title, path, best);
            path.pop();
        }
    }
}

pub fn letters(text: &str) -> String {
    text::clip(text.trim(), 300).chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
